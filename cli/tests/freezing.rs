//! Freezing keeps a model's state or refuses, and takes models as their exporters write them.

mod common;

use common::{Folder, GRAPH};
use serde_json::json;

fn with_models() -> Folder {
    let folder = Folder::new();
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/freezing");
    folder.shell(&format!("cp -R '{data}/.' .")).assert().success();
    folder
}

/// A SavedModel of `y = -x`, in text, with a meta graph for each of `tags`.
fn negation(tags: &[&str], in_signature: &str, more: &str) -> Folder {
    let tensors = "inputs { key: 'x' value { name: 'x:0' } } outputs { key: 'y' value { name: 'y:0' } }";
    let signature = format!("signature_def {{ key: 'f' value {{ {tensors} {in_signature} }} }}");
    let meta = |tags: &&str| {
        format!("meta_graphs {{ meta_info_def {{ {tags} }} graph_def {{ {GRAPH} }} {signature} {more} }}")
    };
    Folder::with("in/saved_model.pbtxt", String::from_iter(tags.iter().map(meta)))
}

#[test]
fn variables_that_the_saver_misses_come_from_the_object_graph() {
    let folder = with_models();
    let want = folder.succeed("run keras3-saved-directly").stdout;
    folder.succeed("optimize keras3-saved-directly -o unfrozen --verify");
    for model in ["keras3-saved-directly", "unfrozen"] {
        folder.succeed(&format!("optimize {model} -o frozen --freeze --verify"));
        assert_eq!(folder.inspect("frozen")["variables"]["tensors"], 0);
        assert_eq!(folder.succeed("run frozen").stdout, want);
    }
}

#[test]
fn a_variable_is_followed_past_an_op_without_a_signature() {
    let folder = with_models();
    folder.succeed("optimize custom-op-in-a-function -o out.pbtxt --freeze");
    let out = folder.text("out.pbtxt");
    assert!(out.contains("\"CaseFoldUTF8/CaseFoldUTF8:output:0\"") && out.contains("op: \"GatherV2\""), "{out}");
    assert!(!out.contains("DT_RESOURCE") && !out.contains(":length"), "{out}");
}

#[test]
fn the_initializer_of_a_needed_table_stays() {
    let folder = with_models();
    for flags in ["", "--freeze"] {
        folder.succeed(&format!("optimize with-a-table.pb -o out.pbtxt --fetch y {flags}"));
        assert!(folder.text("out.pbtxt").contains("name: \"init_all_tables\""), "{flags}");
    }
    folder.succeed("optimize with-a-table.pb -o out.pbtxt --fetch x");
    assert!(!folder.text("out.pbtxt").contains("LookupTable"));
}

#[test]
fn a_meta_graph_without_tags_is_chosen_by_none_and_gets_none() {
    let folder = negation(&["", "tags: 'train'"], "", "");
    folder.succeed("optimize in -o all --freeze");
    let graphs = &folder.inspect("all")["meta_graphs"];
    assert_eq!([&graphs[0]["tags"], &graphs[1]["tags"]], [&json!([]), &json!(["train"])]);
    folder.succeed("optimize in -o one.meta --tags=");
    assert_eq!(folder.inspect("one.meta")["meta_graphs"][0]["tags"], json!([]));
    folder.succeed("optimize one.meta -o served --freeze");
    assert_eq!(folder.inspect("served")["meta_graphs"][0]["tags"], json!(["serve"]));
}

#[test]
fn the_train_op_is_no_signature() {
    let key = "__saved_model_train_op";
    let train =
        format!("signature_def {{ key: '{key}' value {{ outputs {{ key: '{key}' value {{ name: 'y' }} }} }} }}");
    let folder = negation(&["tags: 'train'"], "", &train);
    assert_eq!(folder.inspect("in")["meta_graphs"][0]["signatures"].as_array().unwrap().len(), 1);
    folder.succeed("run in");
    folder.succeed("optimize in -o out.pb --freeze");
    for (flags, stays) in [("--signature f", true), ("--freeze", false)] {
        folder.succeed(&format!("optimize in -o out --format saved-model-text {flags}"));
        assert_eq!(folder.text("out/saved_model.pbtxt").contains(key), stays);
    }
}

#[test]
fn a_run_takes_the_default_of_an_input_that_is_not_given() {
    let folder = negation(&[""], "defaults { key: 'x' value { dtype: DT_FLOAT float_val: 2.5 } }", "");
    let ran = folder.succeed("run in");
    assert!(ran.stdout.contains("-2.5") && !ran.stderr.contains("random"), "{}{}", ran.stdout, ran.stderr);
    folder.succeed("run in -o y.npy");
    for given in ["y.npy", "x=y.npy"] {
        let printed = folder.succeed(&format!("run in --inputs {given}")).stdout;
        assert!(printed.contains("2.5") && !printed.contains("-2.5"), "{printed}");
    }
}

#[test]
fn variables_that_must_stay_suggest_binding() {
    Folder::with_fixtures().refuse("optimize module -o out.pb --freeze --signature count", "--bind");
}
