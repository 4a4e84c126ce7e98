//! `grapline diff`.

mod common;

use common::{Folder, GRAPH};

const BEFORE: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "a" op: "NoOp" }
node { name: "b" op: "NoOp" device: "/cpu:0" }
node { name: "dense/w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value { tensor {
  dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 3 } } float_val: [1, 2] } } } }
node { name: "dense/y" op: "MatMul" input: ["x", "dense/w", "^a", "^b"] attr { key: "T" value { type: DT_FLOAT } } }
"#;

/// What `diff` prints once `old` is replaced in a text model.
#[track_caller]
fn after_edit(model: &str, old: &str, new: &str) -> String {
    let folder = Folder::with("before", model);
    folder.write("after", model);
    folder.edit("after", old, new);
    folder.exit_with(1, "diff before after").stdout
}

#[test]
fn encoding_and_order_are_not_differences() {
    let folder = Folder::with("before.pbtxt", BEFORE);
    folder.write(
        "after.pbtxt",
        r#"
node { name: "dense/y" op: "MatMul" input: ["x:0", "dense/w:0", "^b", "^a", "^b"]
  attr { key: "transpose_a" value { b: false } } attr { key: "T" value { type: DT_FLOAT } } }
node { name: "dense/w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value { tensor {
  dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 3 } }
  tensor_content: "\0\0\200?\0\0\0@\0\0\0@\0\0\0@\0\0\0@\0\0\0@" } } } }
node { name: "b" op: "NoOp" device: "/device:CPU:0" }
node { name: "a" op: "NoOp" }
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { unknown_rank: true } } } }
versions { producer: 27 }"#,
    );
    folder.succeed("convert after.pbtxt -o after.pb");
    for models in ["before.pbtxt after.pbtxt", "after.pb before.pbtxt"] {
        let printed = folder.succeed(&format!("diff {models}"));
        assert_eq!(printed.stdout, "");
        assert!(printed.stderr.contains("producer version"), "{}", printed.stderr);
    }
}

#[test]
fn each_kind_of_change_to_a_node_is_shown() {
    let changes = [
        (
            "[1, 2]",
            "[1.5, 2]",
            "dense/w (Const)  value: float32[2,3], 1 of 6 values differs, by at most 0.5 (the largest was 2)",
        ),
        ("size: 3", "size: 4", "dense/w (Const)  value: float32[2,3] -> float32[2,4]"),
        ("\"MatMul\"", "\"AddV2\"", "dense/y (AddV2)  op: MatMul -> AddV2"),
        (
            "\"^b\"]",
            "\"^b\"] attr { key: 'transpose_b' value { b: true } }",
            "dense/y (MatMul)  transpose_b: false -> true",
        ),
        ("[\"x\",", "[\"x:1\",", "dense/y (MatMul)  input 0: x -> x:1"),
        (", \"^b\"", "", "dense/y (MatMul)  control inputs removed: [b]"),
        ("/cpu:0", "/gpu:0", "b (NoOp)  device: /cpu:0 -> /gpu:0"),
    ];
    for (old, new, line) in changes {
        assert_eq!(after_edit(BEFORE, old, new), format!("Graph: 1 changed\n  ~ {line}\n"));
    }
    assert_eq!(
        after_edit(BEFORE, "name: \"dense/y\"", "name: \"dense/\\033z\""),
        "Graph: 1 added, 1 removed\n  dense/  1 added, 1 removed\n    + \\u{1b}z (MatMul)\n    - y (MatMul)\n"
    );
}

#[test]
fn an_empty_shape_means_what_the_version_says() {
    let scalar = GRAPH.replacen("attr {", "attr { key: 'shape' value { shape {} } } attr {", 1);
    assert!(after_edit(&scalar, "producer: 27", "producer: 21").contains("shape: [] -> [*]"));
}

#[test]
fn a_long_list_is_cut_but_keeps_its_one_changed_weight() {
    let unused: String = (0..3000).map(|n| format!("node {{ name: 'block{}/n{n}' op: 'NoOp' }}", n % 100)).collect();
    let folder = Folder::with("before", format!("{BEFORE}{unused}"));
    folder.write("after", BEFORE.replace("[1, 2]", "[1, 3]"));
    let short = folder.exit_with(1, "diff before after").stdout;
    assert!(short.lines().count() < 80 && short.contains("5 of 6 values differ") && short.contains("--all"), "{short}");
    assert!(short.contains("and 2,730 more in other scopes: -2,730 NoOp"), "{short}");
    assert_eq!(folder.exit_with(1, "diff before after --all").stdout.matches("(NoOp)").count(), 3000);
}

#[test]
fn functions_are_compared_even_when_opaque_or_renumbered() {
    for op in ["Neg", "Custom"] {
        let library = format!(
            "{GRAPH} library {{ function {{ signature {{ name: 'f_1' input_arg {{ name: 'a' type: DT_FLOAT }} \
             output_arg {{ name: 'r' type: DT_FLOAT }} }} ret {{ key: 'r' value: 'n:y:0' }} \
             node_def {{ name: 'n' op: '{op}' input: 'a' attr {{ key: 'T' value {{ type: DT_FLOAT }} }} }} }} }}"
        );
        let body = after_edit(&library, "input: 'a'", "input: 'a' device: '/gpu:0'");
        assert_eq!(body, format!("Function f_1: 1 changed\n  ~ n ({op})  device added: /gpu:0\n"));
        assert!(after_edit(&library, "'n:y:0'", "'a'").ends_with(" -> a\n"));
        assert_eq!(
            after_edit(&library, "f_1", "f_20"),
            "Functions: 1 changed\n  ~ f_1 (function)  name: f_1 -> f_20\n"
        );
        assert!(after_edit(&library, "f_1", "g").starts_with("Functions: 1 added, 1 removed\n"));
        let marked = after_edit(&library, "ret {", "attr { key: '_noinline' value { b: true } } ret {");
        assert!(marked.contains("_noinline added: true"), "{marked}");
        assert!(after_edit(&library, "name: 'f_1'", "name: 'f_1' control_output: 'c'").contains("control output c"));
        assert!(after_edit(&library, "name: 'a'", "name: 'a' handle_data { dtype: DT_INT32 }").contains("of int32"));
    }
}

#[test]
fn saved_models_differ_in_signatures_assets_and_variables() {
    let folder = Folder::with_fixtures();
    folder.succeed("convert module -o text --format saved-model-text");
    folder.succeed("diff module text");
    folder.edit("text/saved_model.pbtxt", "key: \"line\"", "key: \"row\"");
    folder.write("text/assets/words.txt", "a\nc\n");
    let printed = folder.exit_with(1, "diff module text").stdout;
    for line in ["~ find (signature)", "output line removed", "assets/words.txt (file)  its contents differ"] {
        assert!(printed.contains(line), "{line:?} is not in {printed}");
    }
    folder.succeed("optimize module -o frozen --freeze");
    assert!(folder.exit_with(1, "diff module frozen").stdout.contains("- scale (variable)  float32[2] [2.0, 3.0]"));
}

#[test]
fn a_meta_graph_has_the_checkpoint_that_it_is_named_after() {
    let folder = Folder::with_fixtures();
    folder.shell("cp training/ckpt.meta alone.meta && cp -R training damaged").assert().success();
    assert!(folder.succeed("diff training/ckpt.meta alone.meta").stderr.contains("variables are not compared"));
    assert!(folder.succeed("diff alone.meta alone.meta").stderr.contains("neither model has a checkpoint"));
    folder.succeed("diff training/ckpt.meta damaged/ckpt.meta");
    folder.write("damaged/ckpt.data-00000-of-00002", [0; 64]);
    folder.refuse("diff training/ckpt.meta damaged/ckpt.meta", "does not match its checksum");
    folder.refuse("diff alone.meta absent.pb", "cannot read absent.pb");
    folder.refuse("diff - -", "only one of the models");
}

#[test]
fn the_last_of_a_repeated_attr_counts_however_many_attrs_there_are() {
    let node = |first: &str, last: usize| {
        let attrs = String::from_iter((0..100).map(|n| format!("attr {{ key: '_a{n}' value {{ i: {n} }} }}")));
        format!("node {{ name: 'y' op: 'NoOp' {first} {attrs} attr {{ key: '_z' value {{ i: {last} }} }} }}")
    };
    let folder = Folder::with("a.pbtxt", node("", 1));
    folder.write("b.pbtxt", node("attr { key: '_a7' value { i: 0 } }", 2));
    assert!(folder.exit_with(1, "diff a.pbtxt b.pbtxt").stdout.ends_with("y (NoOp)  _z: 1 -> 2\n"));
}
