//! `grapline inspect`.

mod common;

use common::{Folder, GRAPH};
use serde_json::{Value, json};

const TRAINING: &str = include_str!("data/training.pbtxt");

fn inspect(graph: &str) -> Value {
    Folder::with("in", graph).inspect("in")
}

#[test]
fn the_json_is_as_documented() {
    let manual = include_str!("../../docs/inspect.md");
    let example = manual.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let expected: Value = serde_json::from_str(example).unwrap();
    assert_eq!(inspect(GRAPH), expected);
}

#[test]
fn the_report_covers_a_training_graph() {
    let report = Folder::with("in", TRAINING).succeed("inspect in").stdout;
    assert_eq!(report, include_str!("data/training.txt"));
}

#[test]
fn a_result_that_waits_for_an_update_is_a_result() {
    let graph = "node { name: 'x' op: 'Placeholder' } node { name: 'state' op: 'VariableV2' }
        node { name: 'update' op: 'AssignAdd' input: ['state', 'x'] }
        node { name: 'y' op: 'Identity' input: ['x', '^update'] }";
    assert_eq!(inspect(graph)["outputs"], json!([{"name": "y", "op": "Identity", "dtypes": [null], "role": "result"}]));
}

#[test]
fn an_empty_shape_is_unknown_in_an_old_graph() {
    let graph = |producer| {
        format!(
            "node {{ name: 'x' op: 'Placeholder' attr {{ key: 'shape' value {{ shape {{}} }} }} }} versions {{ producer: {producer} }}"
        )
    };
    assert_eq!(inspect(&graph(21))["inputs"][0]["shape"], Value::Null);
    assert_eq!(inspect(&graph(22))["inputs"][0]["shape"], json!([]));
}

#[test]
fn huge_declared_tensors_are_counted_and_not_allocated() {
    let huge = "dim { size: 1000000000 } dim { size: 1000000000 }";
    let graph = format!(
        "node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ tensor {{ dtype: DT_INT8 tensor_shape {{ dim {{ size: 1000000000000 }} }} }} }} }} }}
        node {{ name: 'v' op: 'VariableV2' attr {{ key: 'shape' value {{ shape {{ {huge} {huge} }} }} }} }}"
    );
    let found = inspect(&graph);
    assert_eq!(
        (&found["constants"]["bytes"], &found["variables"]["elements"]),
        (&json!(10u64.pow(12)), &json!(u64::MAX))
    );
}

#[test]
fn names_cannot_command_the_terminal() {
    let graph = r#"node { name: "a\033[2J\u009b" op: "B\007" input: "gone\033" device: "\033" }"#;
    let folder = Folder::with("in", graph);
    for flag in ["", "--json"] {
        let run =
            folder.command(&format!("inspect in {flag}")).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").unwrap();
        let printed = String::from_utf8([run.stdout, run.stderr].concat()).unwrap();
        let unstyled = ["\x1b[1m", "\x1b[33m", "\x1b[0m", "\n"].iter().fold(printed, |text, own| text.replace(own, ""));
        assert!(unstyled.contains("the graph lacks") && !unstyled.contains(char::is_control), "{unstyled:?}");
    }
    assert_eq!(inspect(graph)["outputs"][0]["name"], "a\x1b[2J\u{9b}");
}

#[test]
fn no_color_wins() {
    let run = Folder::with("in", GRAPH).command("inspect in").env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").unwrap();
    assert!(!run.stdout.contains(&0x1b));
}
