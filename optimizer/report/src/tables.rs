//! The tables that the Markdown and HTML reports share.

use std::{cmp::Reverse, collections::BTreeMap};

use grapline_inspect::diff::{Entry, Scope, Section, Subject, Tally};
use grapline_support::human;
use grapline_verify::{Benchmark, Figure, Verification};

use self::Cell::{Label, Number};
use crate::document::{Document, File, Outcome, Size};

pub struct Table {
    pub title: String,
    /// Empty for a list, whose rows have one cell each.
    pub head: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn has_rows(&self) -> bool {
        !self.rows.is_empty()
    }
}

pub enum Cell {
    /// Our own text, which needs no escaping.
    Label(String),
    Number(String),
    /// Untrusted text, from a model, a path or a plugin.
    Text(String),
}

pub fn text(text: impl ToString) -> Cell {
    Cell::Text(text.to_string())
}

fn count(count: u64) -> Cell {
    Number(human::count(count))
}

pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
}

pub fn table(title: impl ToString, head: &'static [&'static str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Table {
    Table { title: title.to_string(), head, rows: rows.into_iter().collect() }
}

pub fn list<T: ToString>(title: &str, lines: impl IntoIterator<Item = T>) -> Table {
    table(title, &[], lines.into_iter().map(|line| vec![text(line)]))
}

/// One statistic of a model, before and after.
pub struct Measure<'a> {
    pub label: &'a str,
    pub values: [u64; 2],
    pub show: fn(u64) -> String,
}

impl Measure<'_> {
    /// Such as `-12 (-40%)`; empty if there is none.
    pub fn change(&self) -> String {
        let ([before, after], sign) = (self.values, if self.values[1] < self.values[0] { '-' } else { '+' });
        match (before.abs_diff(after), before) {
            (0, _) => String::new(),
            (change, 0) => format!("{sign}{}", (self.show)(change)),
            (change, _) => {
                format!("{sign}{} ({sign}{:.1}%)", (self.show)(change), 100.0 * change as f64 / before as f64)
            }
        }
    }

    pub fn row(&self, label: Cell) -> Vec<Cell> {
        let [before, after] = self.values.map(self.show);
        vec![label, Number(before), Number(after), Number(self.change())]
    }
}

impl Document {
    /// How the run ended, in a word or two and then in a sentence.
    pub fn verdict(&self) -> (&'static str, String) {
        let (word, start) = match self.outcome {
            Outcome::Success => ("Done", String::new()),
            Outcome::Finding => ("Finding", "The run ended in a finding, with exit code 1. ".to_owned()),
            Outcome::Failure => ("Failed", format!("The run failed, with exit code {}. ", self.exit_code)),
        };
        let end = match (self.output_written, self.dry_run) {
            (true, _) => "The model was written.",
            (false, true) => "It was a dry run, so no model was written.",
            (false, false) => "No model was written.",
        };
        (word, start + end)
    }

    fn sizes(&self) -> Option<[&Size; 2]> {
        Some([self.before.as_ref()?, self.after.as_ref()?])
    }

    pub fn totals(&self) -> Vec<Measure<'static>> {
        let Some(sizes) = self.sizes() else { return Vec::new() };
        let counted = |label, get: fn(&Size) -> u64| Measure { label, values: sizes.map(get), show: human::count };
        let mut totals = vec![counted("Nodes", |size| size.nodes)];
        if sizes.iter().any(|size| size.functions > 0) {
            totals.push(counted("Nodes in functions", |size| size.nodes_in_functions));
            totals.push(counted("Functions", |size| size.functions));
        }
        let bytes = sizes[0].bytes.zip(sizes[1].bytes);
        totals.extend(bytes.map(|bytes| Measure { label: "Size", values: bytes.into(), show: human::bytes }));
        totals
    }

    /// Those whose count changed most come first.
    pub fn ops(&self) -> Vec<Measure<'_>> {
        let mut ops = BTreeMap::<&str, [u64; 2]>::new();
        for (side, size) in self.sizes().into_iter().flatten().enumerate() {
            size.ops.iter().for_each(|(op, &count)| ops.entry(op).or_default()[side] = count);
        }
        let mut ops: Vec<_> =
            ops.into_iter().map(|(label, values)| Measure { label, values, show: human::count }).collect();
        ops.sort_by_key(|op| Reverse((op.values[0].abs_diff(op.values[1]), op.values[0])));
        ops
    }

    pub fn totals_table(&self) -> Table {
        table("", &["", "Before", "After", "Change"], self.totals().iter().map(|it| it.row(Label(it.label.into()))))
    }

    /// The tables that are always shown.
    pub fn findings(&self) -> impl Iterator<Item = Table> {
        let mut tables = vec![list("Warnings", &self.warnings)];
        tables.extend(
            self.verification.iter().flat_map(|it| verification(it, self.error.as_deref().unwrap_or_default())),
        );
        tables.extend(self.benchmark.iter().flat_map(benchmark));
        if let Some(target) = &self.target {
            let verdict = match target.refusals.len() as u64 {
                0 => format!("{} accepts the model", target.name),
                places => format!("{} does not accept it in {}", target.name, human::counted(places, "place")),
            };
            tables.push(list("Target", [verdict].into_iter().chain(target.refusals.iter().map(ToString::to_string))));
        }
        tables.push(list("Notes", &self.notes));
        tables.into_iter().filter(Table::has_rows)
    }

    /// The tables that are collapsed by default.
    pub fn details(&self, sections: &[Section]) -> impl Iterator<Item = Table> {
        let passes = self.passes.iter().map(|pass| {
            let name = text(if pass.is_plugin { format!("{} (plugin)", pass.name) } else { pass.name.clone() });
            let failure = pass.failure.as_ref().map_or(Label(String::new()), |cause| text(format!("failed: {cause}")));
            vec![name, count(pass.runs.into()), count(pass.changes), Number(duration(pass.seconds)), failure]
        });
        let rules = self.passes.iter().flat_map(|pass| pass.rules.iter().map(move |rule| (pass, rule)));
        let mut rules: Vec<_> = rules.filter(|(_, rule)| rule.changes > 0).collect();
        rules.sort_by_key(|(_, rule)| Reverse(rule.changes));
        let rules = rules.into_iter().map(|(pass, rule)| {
            let time = Number(rule.seconds.map(duration).unwrap_or_default());
            vec![text(rule.name), text(&pass.name), count(rule.changes), time]
        });
        let files = [("Input", &self.input)].into_iter().chain(self.checkpoint.iter().map(|file| ("Checkpoint", file)));
        let files =
            files.chain(self.plugins.iter().map(|it| ("Plugin", &it.library))).chain([("Output", &self.output)]);
        let op_times = self.benchmark.iter().flat_map(Benchmark::ops).map(|(op, seconds)| {
            [text(op)].into_iter().chain(seconds.map(|seconds| Number(human::seconds(seconds)))).collect()
        });
        let float_layers = self.precision.iter().flat_map(|it| &it.float_layers).map(|layer| {
            let error = layer.error.map(|error| format!("{error:.1e}")).unwrap_or_default();
            vec![text(&layer.name), text(&layer.op), Label(layer.reason.clone()), Number(error)]
        });
        let tables = [
            table("Layers that stay float32", &["Layer", "Op", "Why", "Error alone"], float_layers),
            node_changes(sections),
            other_changes(sections),
            table("Ops", &["Op", "Before", "After", "Change"], self.ops().iter().map(|op| op.row(text(op.label)))),
            table("Time by op in TensorFlow", &["Op", "Before", "After"], op_times),
            table("Passes", &["Pass", "Runs", "Changes", "Time", ""], passes),
            table("Rules", &["Rule", "Pass", "Changes", "Time"], rules),
            table("Files", &["", "Path", "Size", "SHA-256"], files.filter_map(|(role, file)| file_row(role, file))),
            list("Command", [format!("grapline {}", self.arguments.join(" "))]),
        ];
        tables.into_iter().filter(Table::has_rows)
    }
}

/// `error` is shown above, and is not repeated.
fn verification(verification: &Verification, error: &str) -> [Table; 2] {
    let Verification { engine, runs, steered_runs, seed, inner_tensors, gradients, .. } = verification;
    let outcome = format!("{:?}", verification.outcome).to_lowercase();
    let counts = [
        (u64::from(*runs), "run"),
        (u64::from(*steered_runs), "steered run"),
        (*inner_tensors as u64, "inner tensor"),
        (*gradients as u64, "gradient"),
    ];
    let counts = counts.into_iter().filter(|&(count, _)| count > 0);
    let counts: String = counts.map(|(count, noun)| format!(", {}", human::counted(count, noun))).collect();
    let mut lines = Vec::from_iter(verification.problem.clone().filter(|problem| !error.contains(problem)));
    lines.extend(verification.first_difference.iter().map(|node| format!("first difference: {node}")));
    lines.extend(verification.culprit.iter().map(|pass| format!("caused by: {pass}")));
    let blamed = Some(verification.blamed_ops.join(", ")).filter(|ops| !ops.is_empty());
    lines.extend(blamed.map(|ops| format!("ops to blame: {ops}")));
    lines.push(format!("engine: {engine}, seed {seed}{counts}"));
    lines.extend(verification.coverage.sentence());
    lines.extend_from_slice(&verification.notes);

    let mut outputs = Vec::from_iter(&verification.outputs);
    outputs.sort_by_key(|output| output.passed);
    let number = |value: f64| if value.is_finite() { human::number(value) } else { "n/a".to_owned() };
    let rows = outputs.into_iter().map(|output| {
        let signature = output.signature.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
        let [absolute, relative] = [output.absolute_tolerance, output.relative_tolerance].map(number);
        vec![
            text(signature + &output.name),
            text(&output.dtype),
            Number(number(output.absolute_error)),
            Number(number(output.relative_error)),
            Number(format!("{absolute} + {relative} relative")),
            Label(if output.passed { "passed" } else { "failed" }.to_owned()),
        ]
    });
    let head = &["Output", "Type", "Worst error", "Relative", "Tolerance", ""];
    [list(&format!("Verification: {outcome}"), lines), table("Verified outputs", head, rows)]
}

fn benchmark(benchmark: &Benchmark) -> [Table; 2] {
    let row = |Figure { label, texts, speedup, .. }| {
        [Label(label.to_owned())].into_iter().chain(texts.into_iter().chain(speedup).map(Number)).collect()
    };
    [
        table("Speed in TensorFlow", &["", "Before", "After", "Gain"], benchmark.figures().map(row)),
        list("How it was measured", [&benchmark.sentence()].into_iter().chain(&benchmark.notes)),
    ]
}

fn file_row(role: &str, file: &File) -> Option<Vec<Cell>> {
    let path = file.path.as_ref().map_or(Label(String::new()), text);
    Some(vec![Label(role.to_owned()), path, Number(human::bytes(file.bytes?)), text(file.sha256.as_ref()?)])
}

/// Signatures, functions and everything else that is not a node.
fn other_changes(sections: &[Section]) -> Table {
    let entries = sections.iter().filter(|section| !has_nodes(section)).flat_map(|section| &section.entries);
    entry_table(format!("Functions, signatures and the rest: {}", Tally::of(entries.clone())), entries)
}

/// Lists changed nodes individually if there are few, and by scope otherwise.
fn node_changes(sections: &[Section]) -> Table {
    const FEW: usize = 40;
    const SCOPES: usize = 25;
    let graphs: Vec<_> = sections.iter().filter(|section| has_nodes(section)).collect();
    let entries = graphs.iter().flat_map(|section| &section.entries);
    let title = format!("Nodes: {}", Tally::of(entries.clone()));
    if matches!(graphs[..], [only] if only.subject == Subject::Graph && only.entries.len() <= FEW) {
        return entry_table(title, entries);
    }
    let row = |scope: Cell, entries: &[&Entry]| {
        let Tally { added, removed, changed } = Tally::of(entries.iter().copied());
        vec![scope, count(added), count(removed), count(changed), text(Scope::commonest_kinds(entries))]
    };
    let mut rows = Vec::new();
    for section in graphs {
        if section.subject == Subject::Body {
            rows.push(row(text(&section.title), &Vec::from_iter(&section.entries)));
            continue;
        }
        let (scopes, rest) = section.outer_scopes(SCOPES);
        let name = |prefix: &str| if prefix.is_empty() { Label("No scope".to_owned()) } else { text(prefix) };
        rows.extend(scopes.iter().map(|scope| row(name(scope.prefix), &scope.entries)));
        rows.extend((!rest.is_empty()).then(|| row(Label("Other scopes".to_owned()), &rest)));
    }
    table(title, &["Scope", "Added", "Removed", "Changed", "Most common"], rows)
}

fn has_nodes(section: &Section) -> bool {
    matches!(section.subject, Subject::Graph | Subject::Body)
}

fn entry_table<'a>(title: String, entries: impl Iterator<Item = &'a Entry>) -> Table {
    let row = |entry: &Entry| {
        vec![
            Label(entry.change.verb().to_owned()),
            text(&entry.name),
            text(&entry.kind),
            text(entry.details.join("; ")),
        ]
    };
    table(title, &["", "Name", "Kind", "Details"], entries.map(row))
}
