//! `docs/passes.md` is made from the passes themselves. With `UPDATE_EXPECTED=1`, this writes it.

use std::{env, fmt::Write, fs, path::Path};

use grapline_optimizer::{Config, Pipeline};
use grapline_passes::registry;

const INTRODUCTION: &str = "# Passes and rules

<!-- Generated: UPDATE_EXPECTED=1 cargo test --test manual -->

Passes run in rounds, on the top graph and on function bodies, until nothing changes. `--skip` turns off a pass or a
rule by its name. A rule runs from the [numerics level](numerics.md) in its row on; each name links to its examples.
";

fn manual() -> String {
    let registry = registry();
    let pipeline = Pipeline::new(&registry, &Config::default()).unwrap();
    let place = |name: &str| pipeline.schedule().position(|(pass, _)| pass == name);
    let mut passes: Vec<_> = registry.passes().iter().collect();
    passes.sort_by_key(|pass| place(pass.name()).unwrap_or(usize::MAX));

    let mut text = INTRODUCTION.to_owned();
    for pass in passes {
        let (name, summary) = (pass.name(), pass.summary());
        let when = match place(name) {
            Some(_) => "On by default.",
            None if pass.has_role(grapline_pipeline::PassRole::LowersForTarget) => {
                "Runs with [`--target`](deployment.md#targets)."
            }
            None => "Runs only when asked for.",
        };
        let toggle = pass.toggle().map(|field| format!(" Config field: `{field}`.")).unwrap_or_default();
        writeln!(
            text,
            "\n## `{name}`\n\n{summary}\n{when}{toggle}\n\n| Rule | Level | What it does |\n| --- | --- | --- |"
        )
        .unwrap();
        for rule in pass.rules() {
            let link = format!("[`{0}`](../tests/cases/{name}/{0}.graph)", rule.name);
            writeln!(text, "| {link} | {} | {} |", rule.numerics, rule.summary.replace('|', "\\|")).unwrap();
        }
    }
    text
}

#[test]
fn the_manual_lists_every_pass_and_rule() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/passes.md");
    if env::var_os("UPDATE_EXPECTED").is_some() {
        fs::write(&path, manual()).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == manual(), "run UPDATE_EXPECTED=1 cargo test --test manual");
}
