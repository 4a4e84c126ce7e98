//! Bar charts, made of plain elements.

use grapline_support::human;
use grapline_verify::{Benchmark, Figure};

use super::escape;
use crate::{
    document::Document,
    tables::{Measure, duration},
};

const BARS: usize = 12;
const LEGEND: &str = "<span class=legend><i class=before></i>before <i class=after></i>after</span>";

pub fn totals(document: &Document) -> String {
    let card = |total: &Measure| {
        let (change, largest) = (total.change(), total.values[0].max(total.values[1]));
        let change = if change.is_empty() { "no change" } else { &change };
        let ([before, after], bars) = (total.values.map(total.show), pair(total, largest));
        format!(
            "<section class=card><h2>{}</h2><p class=figure><span class=muted>{before} →</span> {after}</p>\
             <p class=muted>{change}</p>{bars}</section>\n",
            total.label
        )
    };
    format!("<div class=totals>{}</div>\n", document.totals().iter().map(card).collect::<String>())
}

pub fn ops_and_passes(document: &Document) -> String {
    let mut ops = document.ops();
    ops.retain(|op| op.values[0] != op.values[1]);
    ops.truncate(BARS);
    let largest = ops.iter().flat_map(|op| op.values).max().unwrap_or(0);
    let ops = ops.iter().map(|op| {
        let [before, after] = op.values.map(op.show);
        row(op.label, &pair(op, largest), &format!("{before} → <b>{after}</b>"))
    });
    let longest = document.passes.iter().map(|pass| pass.seconds).fold(0.0, f64::max);
    let passes = document.passes.iter().map(|pass| {
        let (class, result) = match pass.failure {
            Some(_) => ("failed", "failed".to_owned()),
            None => ("after", human::counted(pass.changes, "change")),
        };
        let bar = format!("<div>{}</div>", bar(class, pass.seconds, longest));
        row(&pass.name, &bar, &format!("{result}, <b>{}</b>", duration(pass.seconds)))
    });
    let charts =
        [chart(&format!("Ops that changed most {LEGEND}"), ops.collect()), chart("Time by pass", passes.collect())];
    format!("<div class=charts>{}</div>\n", charts.concat())
}

pub fn speed(benchmark: &Benchmark) -> String {
    let bars = |values: &[f64], largest: f64| {
        let each = ["before", "after"].into_iter().zip(values).map(|(class, &value)| bar(class, value, largest));
        format!("<div>{}</div>", each.collect::<String>())
    };
    let figures = benchmark.figures().map(|Figure { label, values, speedup, .. }| {
        let largest = values.iter().copied().fold(0.0, f64::max);
        row(label, &bars(&values, largest), &format!("<b>{}</b>", speedup.unwrap_or_default()))
    });
    let ops = benchmark.ops();
    let longest = ops.iter().flat_map(|(_, seconds)| *seconds).fold(0.0, f64::max);
    let ops = ops.iter().take(BARS).map(|(op, seconds)| {
        let [before, after] = seconds.map(human::seconds);
        row(op, &bars(seconds, longest), &format!("{before} → <b>{after}</b>"))
    });
    let charts = [chart(&format!("Time and memory {LEGEND}"), figures.concat()), chart("Time by op", ops.collect())];
    format!("<div class=charts>{}</div>\n", charts.concat())
}

fn chart(title: &str, rows: String) -> String {
    if rows.is_empty() {
        rows
    } else {
        format!("<section class=card><h2>{title}</h2><div class=chart>\n{rows}</div></section>")
    }
}

fn row(label: &str, bars: &str, figures: &str) -> String {
    format!("<span class=name title=\"{0}\">{0}</span>{bars}<span class=number>{figures}</span>\n", escape(label))
}

fn pair(measure: &Measure, largest: u64) -> String {
    let [before, after] = measure.values.map(|value| value as f64);
    format!("<div>{}{}</div>", bar("before", before, largest as f64), bar("after", after, largest as f64))
}

/// Any nonzero value gets a visible width.
fn bar(class: &str, value: f64, largest: f64) -> String {
    let width = if value > 0.0 { (100.0 * value / largest).max(0.5) } else { 0.0 };
    format!("<div class=\"bar {class}\" style=\"width:{width:.1}%\"></div>")
}
