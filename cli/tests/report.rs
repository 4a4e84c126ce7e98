//! Where `--report` writes, and when. The conformance suite reads the three formats with other people's parsers.

mod common;

use common::{Folder, GRAPH};
use serde_json::{Value, json};

fn json_in(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

#[test]
fn a_report_changes_nothing_of_the_output() {
    let folder = Folder::with_fixtures();
    folder.succeed("optimize module -o plain.pb --freeze --signature serving_default");
    folder.succeed("optimize module -o told.pb --freeze --signature serving_default --report r.json --report r.HTML");
    assert_eq!(folder.read("plain.pb"), folder.read("told.pb"));
    let report = json_in(&folder, "r.json");
    assert_eq!([&report["outcome"], &report["output_written"]], [&json!("success"), &json!(true)]);
    assert_eq!(report["after"]["bytes"], folder.read("told.pb").len());
    assert_eq!(report["checkpoint"][1]["path"], "module/variables/variables.index");
    assert!(folder.text("r.HTML").starts_with("<!doctype html>"));
}

#[test]
fn the_config_of_a_report_reads_back() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    let flags = "--set debug_stripper=ON --skip layout";
    folder.succeed(&format!("optimize in.pbtxt --dry-run --report r.json {flags}"));
    folder.write("config.json", json_in(&folder, "r.json")["config"]["rewriter_config"].to_string());
    let printed = |flags: &str| folder.succeed(&format!("optimize --print-config {flags}")).stdout;
    assert_eq!(printed("--config config.json"), printed(flags));
}

#[test]
fn a_run_that_ends_badly_says_so_in_each_format() {
    let folder = Folder::with("in.pbtxt", GRAPH.replace("Neg", "Custom"));
    let runs = [
        ("in.pbtxt --deny-warnings", 1, "finding", "Finding", "deny-warnings is given"),
        ("in.pbtxt --fetch z", 2, "failure", "Failed", "the graph has no node of this name"),
        ("in.pbtxt --passes none", 2, "failure", "Failed", "there is no pass named"),
        ("absent.pb", 2, "failure", "Failed", "cannot read absent.pb"),
    ];
    for (arguments, code, outcome, word, cause) in runs {
        folder
            .exit_with(code, &format!("optimize {arguments} -o out.pb --report r.json --report r.md --report r.html"));
        let report = json_in(&folder, "r.json");
        assert_eq!([&report["exit_code"], &report["outcome"]], [&json!(code), &json!(outcome)]);
        for text in [report["error"].to_string(), folder.text("r.md"), folder.text("r.html")] {
            assert!(text.contains(cause), "{cause:?} is not in {text}");
        }
        assert!(
            ["r.md", "r.html"]
                .map(|name| folder.text(name))
                .iter()
                .all(|it| it.contains(word) && it.contains("No model was written"))
        );
        assert_eq!(folder.names(), ["in.pbtxt", "r.html", "r.json", "r.md"]);
    }
}

#[test]
fn a_bad_path_is_refused_before_the_work() {
    let folder = Folder::with_fixtures();
    folder.write("model.json", GRAPH);
    folder.write("model", GRAPH);
    folder.write("config.json", "{}");
    let links =
        "ln -s model link.md && ln model hard.md && ln -s new.pb next.md && ln -s module/saved_model.pb part.md";
    folder.shell(&format!("{links} && cp -R module old")).assert().success();
    let names = folder.names();
    let refusals = [
        ("absent.pb -o new.pb --report r.txt", "its format is unknown"),
        ("absent.pb -o new.pb --report r", "its format is unknown"),
        ("absent.pb -o new.pb --report training", "it names a folder"),
        ("absent.pb -o new.pb --report r.md --report no/r.json", "the folder no does not exist"),
        ("model.json -o new.pb --report ./training/../model.json", "it is the model"),
        ("training/ckpt.meta -o new.pb --report training/checkpoint", "it is a file that the run reads"),
        ("model -o new.pb --report model", "it is the model"),
        ("model -o new.pb --report link.md", "it is the model"),
        ("model -o new.pb --report hard.md", "it is the model"),
        ("module -o new --report part.md", "it is the model"),
        ("module/saved_model.pb -o new --report module/assets/r.json", "it is inside the model"),
        ("model -o new.pb --report next.md", "it is the output"),
        ("model -o new.json --format pb --report new.json", "it is the output"),
        ("module -o old --report old/r.json", "it is inside the output"),
        ("model -o - --report /dev/stdout", "it is the output"),
        ("model -o new.pb --config config.json --report config.json", "it is a file that the run reads"),
    ];
    for (arguments, cause) in refusals {
        folder.refuse(&format!("optimize {arguments}"), cause);
    }
    assert_eq!((folder.names(), folder.text("model")), (names, GRAPH.to_owned()));
}

#[test]
fn a_step_summary_is_appended_to_within_its_limit() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    let run = || {
        folder.command("optimize in.pbtxt --dry-run --report summary").env("GITHUB_STEP_SUMMARY", "summary").assert()
    };
    run().success();
    folder.succeed("optimize in.pbtxt --dry-run --report summary --report ./summary");
    assert_eq!(folder.text("summary").matches("### grapline optimize").count(), 2);

    let earlier = "x".repeat((1 << 20) - 500);
    folder.write("summary", &earlier);
    run().success();
    let added = folder.text("summary").strip_prefix(&earlier).unwrap().to_owned();
    assert!(added.len() <= 500 && added.starts_with("\n\n###") && added.contains("left out"), "{added}");
    folder.write("summary", "x".repeat(1 << 20));
    run().code(2);
    assert_eq!(folder.read("summary").len(), 1 << 20);
}

#[test]
fn markdown_fits_in_a_comment_whatever_the_model() {
    let long = "<|".repeat(2000);
    let nodes: String = (0..500).map(|n| format!("node {{ name: '{n}{long}/a' op: 'Op{n}{long}' }}")).collect();
    let folder = Folder::with("in.pbtxt", format!("{GRAPH}{nodes}"));
    folder.exit_with(1, "optimize in.pbtxt --dry-run --fetch y --keep 1* --target tf2 --report r.md");
    let text = folder.text("r.md");
    assert!(text.len() <= 60_000 && text.contains("more."), "{} bytes", text.len());
    assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
}

#[test]
fn no_report_has_a_bound_value() {
    let input = |name: &str, dtype: &str| {
        format!("node {{ name: '{name}' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: {dtype} }} }} }}")
    };
    let folder = Folder::with("in.pbtxt", format!("{GRAPH} {}", input("token", "DT_STRING")));
    for (code, binding) in [
        (0, "--bind token=SECRET --fetch token"),
        (0, "--bind=token=[SECRET,b] --fetch token"),
        // The constant that is folded from it tells as much.
        (0, "--bind x=7.125e3 --fetch y"),
        (2, "--bind x=SECRET"),
        (2, "--bind absent=SECRET"),
        (2, "--bind SECRET"),
        (2, "--plugin-option absent.key=SECRET"),
    ] {
        folder.exit_with(
            code,
            &format!("optimize in.pbtxt -o out.pb {binding} --report r.json --report r.md --report r.html"),
        );
        for text in ["r.json", "r.md", "r.html"].map(|name| folder.text(name)) {
            assert!(["SECRET", "7.125e3", "7125.0"].iter().all(|value| !text.contains(value)), "{binding}: {text}");
        }
    }
    assert_eq!(json_in(&folder, "r.json")["arguments"][5], "absent.key=***");
}
