//! `docs/passes.md` is made from the passes themselves. With `UPDATE_EXPECTED=1`, this writes it.

use std::{
    env,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use grapline_optimizer::{Config, Numerics, Pipeline};
use grapline_passes::{PASSES, registry};
use grapline_tests::cases;

const INTRODUCTION: &str = "# Passes and rules

<!-- Generated: UPDATE_EXPECTED=1 cargo test --test manual -->

Passes run in rounds, on the top graph and on function bodies, until nothing changes. `--skip` turns off a pass or a
rule by its name. Each name links to the rule's examples.

A rule runs at the [numerics level](numerics.md) in its row, and at every higher one: `exact`, then `safe`, then `fast`.
The last column says what more it does at those. `fast` also lifts the [guard on integers](numerics.md#integers) for all rules.
";

const TABLE_HEAD: &str = "| Rule | Lowest level | What it does | At higher levels |\n| --- | --- | --- | --- |";

fn docs(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page)
}

fn manual() -> String {
    let registry = registry();
    let pipeline = Pipeline::new(&registry, &Config::default()).unwrap();
    let position = |name: &str| pipeline.schedule().position(|(pass, _)| pass == name);
    let mut passes: Vec<_> = registry.passes().iter().collect();
    passes.sort_by_key(|pass| position(pass.name()).unwrap_or(usize::MAX));

    let mut text = INTRODUCTION.to_owned();
    for pass in passes {
        let (name, summary) = (pass.name(), pass.summary());
        let when = match position(name) {
            Some(_) => "On by default.",
            None if pass.has_role(grapline_pipeline::PassRole::LowersForTarget) => {
                "Runs with [`--target`](deployment.md#targets)."
            }
            None => "Runs only when asked for.",
        };
        let toggle = pass.toggle().map(|field| format!(" Config field: `{field}`.")).unwrap_or_default();
        writeln!(text, "\n## `{name}`\n\n{summary}\n{when}{toggle}\n\n{TABLE_HEAD}").unwrap();
        for rule in pass.rules() {
            let link = format!("[`{0}`](../tests/cases/{name}/{0}.graph)", rule.name);
            let summary = rule.summary.replace('|', "\\|");
            let (always, more) = summary.split_at(summary.find(" At `").unwrap_or(summary.len()));
            writeln!(text, "| {link} | {} | {always} |{more} |", rule.numerics).unwrap();
        }
    }
    text
}

#[test]
fn the_manual_lists_every_pass_and_rule() {
    let path = docs("passes.md");
    if env::var_os("UPDATE_EXPECTED").is_some() {
        fs::write(&path, manual()).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == manual(), "run UPDATE_EXPECTED=1 cargo test --test manual");
}

#[test]
fn the_page_on_numerics_names_every_rule_that_safe_enables_or_extends() {
    let page = fs::read_to_string(docs("numerics.md")).unwrap();
    let rules = PASSES.iter().flat_map(|pass| pass.rules);
    for rule in rules.filter(|rule| rule.numerics == Numerics::Safe || rule.summary.contains("At `safe`,")) {
        assert!(page.contains(&format!("`{}`", rule.name)), "docs/numerics.md does not name {}", rule.name);
    }
}

/// Runs each rule's cases at every level.
#[test]
fn a_rule_that_does_more_at_a_higher_level_says_so() {
    let mut failures = Vec::new();
    for mut case in cases::files().unwrap().into_iter().flat_map(|file| file.cases) {
        let Some((_, rule)) = case.rule else { continue };
        let (input, graph_def) = (case.input.clone(), case.parsed().unwrap().graph_def);
        let mut optimized = |level: Numerics| {
            case.input = format!("numerics {level}\n{input}");
            case.optimize(&graph_def).unwrap()
        };
        let mut before = optimized(rule.numerics);
        for level in [Numerics::Safe, Numerics::Fast].into_iter().filter(|&level| level > rule.numerics) {
            let after = optimized(level);
            if after != before && !rule.summary.contains(&format!("At `{level}`,")) {
                failures.push(format!("{} at {level}:\n{input}", rule.name));
            }
            before = after;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
