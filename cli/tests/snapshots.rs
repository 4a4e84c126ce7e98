//! What the main commands print. `scripts/regenerate` updates the snapshots.

mod common;

use common::Folder;

fn example() -> Folder {
    Folder::with("classifier.pb", include_bytes!("../../examples/classifier.pb"))
}

#[test]
fn commands_print_what_they_did() {
    let folder = example();
    let commands = [
        ("help", 0, "--help"),
        ("inspect", 0, "inspect classifier.pb"),
        ("optimize", 0, "optimize classifier.pb -o small.pb"),
        ("diff", 1, "diff classifier.pb small.pb"),
        ("check", 0, "check small.pb"),
    ];
    for (name, exit_code, arguments) in commands {
        let printed = folder.exit_with(exit_code, arguments);
        insta::with_settings!({filters => vec![(r" +(time\b|[\d.]+ (µs|ms|s)\b)", " TIME")], omit_expression => true}, {
            insta::assert_snapshot!(name, printed.stdout + &printed.stderr);
        });
    }
}

#[test]
fn the_log_names_each_pass_and_a_bad_level() {
    let log_at = |level: &str| {
        let run = example().command("optimize classifier.pb --dry-run").env("GRAPLINE_LOG", level).assert().success();
        String::from_utf8_lossy(&run.get_output().stderr).into_owned()
    };
    assert!(log_at("debug").contains(r#"round=1 pass="constfold""#));
    assert!(log_at("loud").contains(r#"GRAPLINE_LOG="loud" is ignored"#));
}
