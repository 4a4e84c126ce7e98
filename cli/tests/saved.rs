//! SavedModels, meta graphs and freezing. `scripts/generate_fixtures.py` wrote the models in `data`.

mod common;

use std::fs;

use common::{Folder, GRAPH, binary};
use serde_json::{Value, json};

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle)
}

/// A meta graph of `y = -x`, in text.
fn meta_graph(tag: &str, more: &str) -> String {
    let signature = "inputs { key: 'in' value { name: 'x:0' } } outputs { key: 'out' value { name: 'y:0' } }";
    let signature = format!("signature_def {{ key: 'f' value {{ {signature} }} }}");
    format!("meta_info_def {{ tags: '{tag}' }} graph_def {{ {GRAPH} }} {signature} {more}")
}

#[test]
fn inspect_lists_tags_signatures_and_assets() {
    let folder = Folder::with_fixtures();
    let model = folder.inspect("module");
    let meta = &model["meta_graphs"][0];
    assert_eq!(
        [&model["format"], &meta["tags"], &meta["assets"]],
        [&json!("saved-model"), &json!(["serve"]), &json!(["words.txt"])]
    );
    assert_eq!(each(&meta["signatures"], "key"), json!(["count", "find", "serving_default"]));
    let input = json!([{ "key": "x", "tensor": "serving_default_x:0", "dtype": "float32", "shape": [2] }]);
    assert_eq!(meta["signatures"][2]["inputs"], input);
    assert_eq!(folder.inspect("module/saved_model.pb"), model);
    assert_eq!(folder.inspect("training/ckpt.meta")["format"], "meta");
    assert!(folder.succeed("inspect module").stdout.contains("Signatures for the tags serve"));
}

#[test]
fn files_come_along_but_for_a_stale_fingerprint() {
    let folder = Folder::with_fixtures();
    folder.write("module/assets.extra/notes", "mine");
    // Only freezing reads the checkpoint.
    folder.write("module/variables/variables.index", "junk");
    folder.succeed("optimize module -o out");
    folder.succeed("convert module -o same");
    for file in ["assets/words.txt", "assets.extra/notes", "variables/variables.index"] {
        assert_eq!(folder.read(&format!("out/{file}")), folder.read(&format!("module/{file}")));
    }
    assert!(!folder.path("out/fingerprint.pb").exists());
    for file in ["saved_model.pb", "fingerprint.pb"] {
        assert_eq!(folder.read(&format!("same/{file}")), folder.read(&format!("module/{file}")));
    }
}

#[test]
fn optimizing_a_result_again_changes_nothing() {
    let folder = Folder::with_fixtures();
    for flags in ["", "--freeze"] {
        folder.succeed(&format!("optimize module -o once {flags}"));
        folder.succeed("optimize once -o twice");
        assert_eq!(folder.inspect("once"), folder.inspect("twice"), "{flags}");
    }
}

#[test]
fn fields_from_a_newer_tensorflow_are_kept() {
    let meta = [&binary("MetaGraphDef", &meta_graph("serve", ""))[..], b"\x7a\x05inner"].concat();
    let mut model = b"\x08\x01\x7a\x05outer".to_vec();
    grapline_proto::wire::put_delimited(&mut model, 2, &meta);
    let folder = Folder::with("in/saved_model.pb", model);
    for flags in ["", "--freeze"] {
        folder.succeed(&format!("optimize in -o out {flags}"));
        let out = folder.read("out/saved_model.pb");
        assert!(contains(&out, b"\x7a\x05inner") && contains(&out, b"\x7a\x05outer"));
    }
}

#[test]
fn tags_and_signatures_choose_and_say_what_there_is() {
    let text = format!("meta_graphs {{ {} }} meta_graphs {{ {} }}", meta_graph("serve", ""), meta_graph("eval", ""));
    let folder = Folder::with("in/saved_model.pbtxt", text);
    folder.succeed("optimize in -o all");
    assert_eq!(each(&folder.inspect("all")["meta_graphs"], "tags"), json!([["serve"], ["eval"]]));
    folder.succeed("optimize in -o one.meta --tags eval");
    assert_eq!(each(&folder.inspect("one.meta")["meta_graphs"], "tags"), json!([["eval"]]));
    folder.refuse("optimize in -o one.pb", "choose among \"serve\" and \"eval\" with --tags");
    folder.refuse("inspect in --tags serve,gpu", "no meta graph has exactly the tags \"serve,gpu\"");
    folder.refuse("inspect in --signature predict", "it has no signature \"predict\", only [\"f\"]");
    assert!(folder.succeed("convert one.meta -o one.pb").stderr.contains("a GraphDef holds no signatures"));
    folder.refuse("inspect one.pb --tags eval", "it is a GraphDef, which has no tags");
    folder.refuse("optimize one.pb -o one.onnx", "its name implies a SavedModel");
}

#[test]
fn only_a_saved_model_is_replaced_and_only_whole() {
    let folder = Folder::with_fixtures();
    folder.refuse("optimize module -o training", "it is a folder that holds no SavedModel");
    folder.succeed("optimize module -o out");
    let earlier = folder.read("out/saved_model.pb");
    folder.write("out/thesis.tex", "");
    folder.refuse("optimize module -o out --freeze", "it holds \"thesis.tex\" besides a SavedModel");
    assert_eq!(folder.read("out/saved_model.pb"), earlier);
    fs::remove_file(folder.path("out/thesis.tex")).unwrap();
    folder.succeed("optimize module -o out/ --freeze");
    assert!(!folder.path("out/variables").exists());

    folder.succeed("optimize module -o module/inner");
    folder.succeed("optimize module -o module/inner");
    assert!(!folder.path("module/inner/inner").exists());
    folder.succeed("optimize module -o module");
    assert_eq!(folder.read("module/saved_model.pb"), earlier);
    assert_eq!(folder.read("module/assets/words.txt"), b"a\nb\n");
    assert_eq!(folder.names(), ["module", "out", "training"]);
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_folder_is_copied() {
    let asset = "asset_file_def { tensor_info { name: 'x:0' } filename: '../../outside' }";
    let folder = Folder::with("in/saved_model.pbtxt", format!("meta_graphs {{ {} }}", meta_graph("serve", asset)));
    folder.write("outside", "not the model's");
    fs::create_dir(folder.path("in/assets")).unwrap();
    std::os::unix::fs::symlink("../../outside", folder.path("in/assets/link")).unwrap();
    std::os::unix::fs::symlink(".", folder.path("in/assets/loop")).unwrap();
    let said = folder.succeed("optimize in -o out").stderr;
    assert!(said.contains("the asset \"../../outside\" is missing from the input's folder"), "{said}");
    assert!(said.contains("\"assets/link\" is a link to"), "{said}");
    assert!(folder.path("out/assets/link").is_symlink() && folder.path("out/assets/loop").is_symlink());
}

#[test]
fn no_name_in_a_model_leads_outside_its_folder() {
    let folder = Folder::with_fixtures();
    folder.succeed("convert module -o text --format saved-model-text");
    folder.succeed("run text");
    folder.write("words.txt", folder.read("text/assets/words.txt"));
    let model = folder.text("text/saved_model.pbtxt");
    for name in ["../../words.txt".into(), folder.path("words.txt")] {
        folder.write("text/saved_model.pbtxt", model.replace("\"words.txt\"", &format!("{name:?}")));
        assert!(folder.exit_with(1, "check text").stdout.contains("is not in the folder `assets`"));
        assert!(folder.exit_with(4, "run text").stderr.contains("it needs a value, and none was fed"));
    }

    // A shard's name is made of numbers, so this file holds the only path that a checkpoint has.
    folder.write("empty/checkpoint", "model_checkpoint_path: \"../training/ckpt\"");
    let freeze = "optimize training/ckpt.meta -o out.pb --fetch y --freeze --checkpoint";
    folder.refuse(&format!("{freeze} empty"), "there is no checkpoint there");
    folder.succeed(&format!("{freeze} training"));
}

#[test]
fn freezing_leaves_only_what_a_kept_signature_writes() {
    let folder = Folder::with_fixtures();
    let said = folder.succeed("optimize module -o all --freeze").stderr;
    assert!(said.contains("these stay variables") && said.contains("\"calls\" (AssignAddVariableOp in"), "{said}");
    assert_eq!(folder.inspect("all")["variables"]["tensors"], 1);
    folder.succeed("optimize module -o some --freeze --signature serving_default,find");
    assert_eq!(folder.inspect("some")["variables"]["tensors"], 0);
    folder.refuse("optimize module -o out.pb --freeze --signature count", "which only a SavedModel can hold");
    folder.refuse("optimize module -o out.pb --freeze --signature count,find", "a GraphDef holds one signature");

    folder.succeed("optimize module -o out.pb --freeze");
    let graph = folder.inspect("out.pb");
    assert_eq!((&graph["inputs"][0]["name"], &graph["outputs"][0]["name"]), (&json!("x"), &json!("y")));
    assert!(contains(&folder.read("out.pb"), &[2f32, 3.0].map(f32::to_le_bytes).concat()));
}

#[test]
fn keys_become_valid_names_that_no_other_node_has() {
    let signature = "inputs { key: 'y' value { name: 'x:0' } } outputs { key: 'y' value { name: 'y:0' } }
        outputs { key: '_a b' value { name: 'x:0' } }";
    let folder =
        Folder::with("in.meta", format!("graph_def {{ {GRAPH} }} signature_def {{ value {{ {signature} }} }}"));
    let said = folder.succeed("optimize in.meta -o out.pb --freeze").stderr;
    assert!(said.contains(r#"inputs are ["y"], and its outputs ["key_a_b", "y_1"]"#), "{said}");
    let graph = folder.inspect("out.pb");
    assert_eq!(
        (each(&graph["inputs"], "name"), each(&graph["outputs"], "name")),
        (json!(["y"]), json!(["y_1", "key_a_b"]))
    );
}

#[test]
fn a_checkpoint_is_found_by_any_of_its_names() {
    let folder = Folder::with_fixtures();
    folder.succeed("convert training/ckpt.meta -o graph.pb");
    for model in ["training/ckpt.meta", "graph.pb"] {
        for checkpoint in ["training", "training/ckpt", "training/ckpt.index", "training/ckpt.data-00001-of-00002"] {
            folder.succeed(&format!("optimize {model} -o out.pb --freeze --fetch y,text --checkpoint {checkpoint}"));
            let out = folder.read("out.pb");
            assert!(
                contains(&out, &[1.5f32, 2.5, 3.5, 4.5].map(f32::to_le_bytes).concat()) && contains(&out, b"seven")
            );
        }
        let freeze = format!("optimize {model} -o out.pb --freeze");
        folder.refuse(&format!("{freeze} --checkpoint training"), "name its outputs with --fetch");
        folder.refuse(&format!("{freeze} --fetch text"), "\"label\" needs a checkpoint; give one with --checkpoint");
        folder.refuse(&format!("{freeze} --fetch y --checkpoint training/other"), "such as training/ckpt");
        folder.refuse(&format!("{freeze} --fetch text --checkpoint module"), "for the variable \"label\"");
    }
}

#[test]
fn no_damage_to_a_checkpoint_goes_unnoticed() {
    let folder = Folder::with_fixtures();
    let freeze = "optimize training/ckpt.meta -o out.pb --freeze --fetch y,text --checkpoint training";
    folder.succeed(freeze);
    let intact = folder.read("out.pb");
    for (ending, step) in [("index", 11), ("data-00000-of-00002", 3), ("data-00001-of-00002", 2)] {
        let file = format!("training/ckpt.{ending}");
        let bytes = folder.read(&file);
        let cause = if ending == "index" { "truncated or damaged" } else { "for the variable" };
        for place in (0..bytes.len()).step_by(step) {
            folder.write(&file, &bytes[..place]);
            folder.refuse(freeze, cause);
            folder.write(&file, [&bytes[..place], &[bytes[place] ^ 0x41], &bytes[place + 1..]].concat());
            // An index has padding, and a block that nothing reads.
            let code = folder.command(freeze).output().unwrap().status.code();
            assert!(code == Some(2) || code == Some(0) && ending == "index", "{file} at {place}");
            assert_eq!(folder.read("out.pb"), intact);
        }
        folder.write(&file, bytes);
    }
}
