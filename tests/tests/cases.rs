//! Runs the files in `tests/cases`. With `UPDATE_EXPECTED=1`, it records what happens instead.

use std::{env, fs};

use grapline_passes::PASSES;
use grapline_tests::cases;

#[test]
fn each_case_turns_out_as_recorded() {
    let is_updating = env::var_os("UPDATE_EXPECTED").is_some();
    let mut failures = Vec::new();
    for mut file in cases::files().unwrap() {
        let before = file.text();
        for case in &mut file.cases {
            let location = format!("{}: {}", file.path.display(), case.title);
            match case.outcome() {
                Err(error) => failures.push(format!("{location}\n{error}")),
                Ok(outcome) if is_updating => case.expected = outcome,
                Ok(outcome) if outcome == case.expected => {}
                Ok(outcome) => failures.push(format!("{location}\nexpected:\n{}\nfound:\n{outcome}", case.expected)),
            }
        }
        if file.text() != before {
            fs::write(&file.path, file.text()).unwrap();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    // Not a test of its own, which would race with the recording.
    assert_each_rule_fires_and_declines();
}

fn assert_each_rule_fires_and_declines() {
    let files = cases::files().unwrap();
    for (pass, rule) in PASSES.iter().flat_map(|pass| pass.rules.iter().map(move |rule| (pass.name, rule.name))) {
        let file = files.iter().find(|file| file.path.ends_with(format!("{pass}/{rule}.graph")));
        let cases = file.map_or(&[][..], |file| &file.cases);
        let fired = cases.iter().filter(|case| case.expected.starts_with("-- becomes")).count();
        assert!(
            0 < fired && fired < cases.len(),
            "{pass}/{rule} fires in {fired} of {} cases; it needs one that fires and one that does not",
            cases.len()
        );
    }
}
