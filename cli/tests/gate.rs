//! `--dry-run` and `--deny-warnings`.

mod common;

use common::{Folder, GRAPH};

const MODULE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/module");

#[test]
fn a_dry_run_gives_the_size_of_a_real_one_and_writes_nothing() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    let size = |arguments: &str| {
        let summary = folder.succeed(&format!("optimize {arguments}")).stderr;
        summary.lines().find(|line| line.contains("size")).unwrap().to_owned()
    };
    let saved = format!("{MODULE} -o out");
    let runs = ["in.pbtxt -o out.pb", "in.pbtxt -o out.pbtxt", &saved];
    let dry = runs.map(|run| size(&format!("{run} --dry-run")));
    assert_eq!(size("in.pbtxt --dry-run"), dry[1]);
    assert_eq!(folder.succeed("optimize in.pbtxt -o - --dry-run").stdout, "");
    assert_eq!(folder.names(), ["in.pbtxt"]);
    assert_eq!(runs.map(size), dry);
    folder.refuse("optimize in.pbtxt -o absent/out.pb --dry-run", "the folder absent does not exist");
}

#[test]
fn a_denied_warning_of_any_stage_keeps_the_model_from_being_written() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    folder.write("custom.pbtxt", GRAPH.replace("Neg", "Custom"));
    folder.write("out.pb", "earlier");
    for arguments in ["in.pbtxt --plugin-timeout 1", "custom.pbtxt", "in.pbtxt --explain z", MODULE] {
        for dry in ["", "--dry-run"] {
            let run = folder.command(&format!("optimize {arguments} -o out.pb --deny-warnings {dry}")).assert().code(1);
            assert_eq!(String::from_utf8_lossy(&run.get_output().stderr).matches("warning:").count(), 1);
            assert_eq!(folder.read("out.pb"), b"earlier");
        }
    }
    folder.succeed("optimize in.pbtxt -o out.pb --deny-warnings");
    assert_ne!(folder.read("out.pb"), b"earlier");
}
