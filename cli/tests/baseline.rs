//! `grapline check --baseline`, and the reports of `check`.

mod common;

use common::Folder;
use serde_json::Value;

const OLD: &str = r#"meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def {
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "n" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
  }
  signature_def { key: "classify" value {
    inputs { key: "image" value { name: "x:0" dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 3 } } } }
    outputs { key: "scores" value { name: "y:0" dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 5 } } } }
    method_name: "tensorflow/serving/classify"
  } }
}"#;
const NEW_INPUT: &str = r#"inputs { key: "noise" value { name: "n:0" dtype: DT_FLOAT } } "#;

/// Those about compatibility.
fn findings(folder: &Folder, arguments: &str) -> Vec<String> {
    let output = folder.command(&format!("check {arguments} --compatible --json")).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let all = report["findings"].as_array().unwrap();
    assert_eq!(output.status.code(), Some((!all.is_empty()).into()), "{report}");
    all.iter()
        .filter(|it| it["topic"] == "compatibility")
        .map(|it| it["message"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_change_to_a_signature_is_a_finding_only_if_a_caller_could_break() {
    let folder = Folder::with("old/saved_model.pbtxt", OLD);
    let with_default =
        format!(r#"{NEW_INPUT} defaults {{ key: "noise" value {{ dtype: DT_FLOAT float_val: 0 }} }} outputs"#);
    for (old, new, finding) in [
        (
            r#"key: "classify""#,
            r#"key: "clasify""#,
            Some(r#"the signature "classify" is gone; did you mean "clasify""#),
        ),
        (r#""serve""#, r#""gpu""#, Some("tags [\"serve\"] is gone")),
        ("serving/classify", "serving/predict", Some("has the method")),
        (r#""image""#, r#""pixels""#, Some(r#"the input "image" of the signature "classify" is gone"#)),
        (r#""scores""#, r#""logits""#, Some(r#"the output "scores" of the signature "classify" is gone"#)),
        (r#""x:0" dtype: DT_FLOAT"#, r#""x:0" dtype: DT_HALF"#, Some("is float16, and was float32")),
        ("size: -1", "size: 1", Some("takes only [1,3], and took [?,3]")),
        ("size: 5", "size: 6", Some("has the shape [?,6], and had [?,5]")),
        (
            "outputs",
            &format!("{NEW_INPUT} outputs"),
            Some(r#"the input "noise" of the signature "classify" is newly required"#),
        ),
        ("outputs", &with_default, None),
        ("size: 3", "size: -1", None),
        ("outputs", r#"outputs { key: "more" value { name: "x:0" } } outputs"#, None),
        ("signature_def", r#"signature_def { key: "more" value {} } signature_def"#, None),
    ] {
        folder.write("new/saved_model.pbtxt", OLD.replacen(old, new, 1));
        let found = findings(&folder, "new --baseline old --signature classify");
        assert!(
            finding.map_or(found.is_empty(), |it| found.first().is_some_and(|found| found.contains(it))),
            "{new}: {found:?}"
        );
    }
}

#[test]
fn a_graph_def_is_held_to_its_placeholders_and_outputs() {
    let folder = Folder::with("model/saved_model.pbtxt", OLD);
    folder.succeed("convert model -o old.pbtxt");
    assert!(findings(&folder, "old.pbtxt --baseline model")[0].contains("callers load a SavedModel"));
    for (flags, expected) in [
        ("--fetch y", &[][..]),
        ("--fetch y --bind x=1", &["the input \"x\" is gone"]),
        ("--fetch y --rename y=z", &["the output \"y\" is gone"]),
        ("--fetch y --input x=float32[2]", &["the input \"x\" takes only [2], and took any shape"]),
    ] {
        folder.succeed(&format!("optimize old.pbtxt -o new.pb {flags}"));
        assert_eq!(findings(&folder, "new.pb --baseline old.pbtxt"), expected, "{flags}");
    }
    folder.write("new.pbtxt", folder.text("old.pbtxt").replace("input: \"x\"", "input: \"n\""));
    assert_eq!(findings(&folder, "new.pbtxt --baseline old.pbtxt --fetch y"), ["the input \"n\" is newly required"]);
}

#[test]
fn every_output_of_a_last_node_counts() {
    let folder = Folder::with("old.pbtxt", common::GRAPH.replace("Neg", "Unique"));
    folder.write("new.pbtxt", common::GRAPH);
    assert_eq!(findings(&folder, "new.pbtxt --baseline old.pbtxt"), ["the output \"y:1\" is gone"]);
}

#[test]
fn growth_is_bounded_by_a_flag_or_a_policy_and_is_reported() {
    let folder = Folder::with("old/saved_model.pbtxt", OLD);
    folder
        .write("new/saved_model.pbtxt", OLD.replace("graph_def {", r#"graph_def { node { name: "more" op: "NoOp" }"#));
    folder.succeed("check new --baseline old --max-growth 34%");
    folder.succeed("check old --baseline new --max-growth 0%");
    folder.write("policies/strict.yaml", "version: 1\nbaseline: ../old\ncompatible: true\nmax_growth: 33%\n");
    let printed = folder.exit_with(1, "check new --policy policies/strict.yaml --report r.md --report r.xml");
    assert!(printed.stdout.contains("it has 4 ops, 33.3% more than the baseline's 3"));
    assert!(folder.text("r.md").contains("**Failed.** 1 finding") && folder.text("r.xml").contains(r#"failures="1""#));

    folder.refuse("check new --baseline old --max-growth 0.05", "a percentage with its sign");
    folder.refuse("check new --compatible", "need --baseline");
    folder.refuse("check new --baseline old", "needs --compatible or --max-growth");
    folder.refuse("check new --baseline old --compatible --report old/assets.extra", "the report");
    folder.refuse("check absent --report r.json", "no such file");
    assert!(folder.text("r.json").contains(r#""outcome": "failure""#));
}
