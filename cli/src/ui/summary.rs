//! The before and after tables that `grapline optimize` ends with.

use std::{borrow::Borrow, cmp::Reverse, collections::BTreeMap, fmt};

use grapline_optimizer::{OpCounts, Report, Stop};

use crate::ui::terminal::{
    Align::{self, Left, Right},
    BOLD, counted, escape, human_bytes, human_count, table,
};

pub struct Summary<'a> {
    pub report: &'a Report,
    pub notes: &'a [String],
    pub signatures: &'a [&'a str],
    /// The outputs, if neither the user nor a signature named any.
    pub default_outputs: Option<&'a [String]>,
    /// The sizes of the input and the output.
    pub bytes: [u64; 2],
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(f, "{BOLD}note:{BOLD:#} {}", escape(note)))?;
        if !self.signatures.is_empty() {
            writeln!(f, "Signatures: {}\n", first_few(self.signatures))?;
        }
        if let Some(outputs) = self.default_outputs {
            writeln!(f, "Outputs (no --fetch, so every node that nothing reads): {}\n", first_few(outputs))?;
        }
        if !self.report.passes.is_empty() {
            self.write_passes(f)?;
        }
        writeln!(f, "  {}\n", self.ending())?;
        self.write_changes(f)
    }
}

impl Summary<'_> {
    fn write_passes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.report.passes.iter().map(|pass| {
            [
                if pass.failure.is_some() { format!("{} (failed)", pass.name) } else { pass.name.clone() },
                pass.runs.to_string(),
                human_count(pass.changes.values().sum()),
                format!("{:.1} ms", pass.time.as_secs_f64() * 1e3),
            ]
        });
        write_table(f, ["pass", "runs", "changes", "time"], rows)
    }

    fn ending(&self) -> String {
        let Report { rounds, stop, passes, .. } = self.report;
        let rounds = counted((*rounds).into(), "round");
        match stop {
            _ if passes.is_empty() => "No pass is scheduled.".to_owned(),
            Stop::Settled => format!("Reached a fixed point after {rounds}."),
            Stop::Iterations => format!("Stopped after {rounds}, the limit set by meta_optimizer_iterations."),
            Stop::Rewrites => format!("Stopped after {rounds}, at the limit set by --stop-after."),
            Stop::TooFewNodes => format!("Stopped after {rounds}: no graph has min_graph_nodes nodes."),
            _ => format!("Stopped after {rounds}, before reaching a fixed point."),
        }
    }

    fn write_changes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = [&self.report.before, &self.report.after];
        let mut ops: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        for (side, counts) in sides.into_iter().enumerate() {
            counts.by_op().into_iter().for_each(|(op, count)| ops.entry(op).or_default()[side] = count);
        }
        let mut counts: Vec<_> = ops.into_iter().filter(|(_, [before, after])| before != after).collect();
        counts.sort_by_key(|&(_, [before, after])| Reverse(before.abs_diff(after)));
        let mut rows: Vec<_> = counts.into_iter().map(|(op, counts)| row(op, counts, human_count)).collect();
        if !rows.is_empty() {
            rows.push(Default::default());
        }

        let total = |label, count: fn(&OpCounts) -> usize| row(label, sides.map(|it| count(it) as u64), human_count);
        rows.push(row("nodes", sides.map(OpCounts::total), human_count));
        if self.report.before.function_count + self.report.after.function_count > 0 {
            rows.push(total("  in functions", |counts| counts.in_functions.values().sum()));
            rows.push(total("functions", |counts| counts.function_count));
        }
        rows.push(row("size", self.bytes, human_bytes));
        write_table(f, ["", "before", "after", "change"], rows.into_iter())
    }
}

fn row(label: &str, [before, after]: [u64; 2], show: fn(u64) -> String) -> [String; 4] {
    let change = match before.abs_diff(after) {
        0 => String::new(),
        difference => format!("{}{}", if after < before { '-' } else { '+' }, show(difference)),
    };
    [label.to_owned(), show(before), show(after), change]
}

fn write_table(f: &mut fmt::Formatter<'_>, head: [&str; 4], rows: impl Iterator<Item = [String; 4]>) -> fmt::Result {
    const COLUMNS: [Align; 4] = [Left, Right, Right, Right];
    let text = table(COLUMNS, [head.map(str::to_owned)].into_iter().chain(rows));
    let (head, body) = text.split_once('\n').unwrap_or_default();
    write!(f, "{BOLD}{head}{BOLD:#}\n{body}")
}

fn first_few(names: &[impl Borrow<str>]) -> String {
    const SHOWN: usize = 8;
    let shown = escape(&names[..names.len().min(SHOWN)].join(", "));
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", human_count((count - SHOWN) as u64)),
    }
}
