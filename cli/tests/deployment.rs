//! Surgery, the storage of weights, and targets.

mod common;

use grapline_ir::{Constant, DType, Op};
use grapline_optimizer::{Model, ReadOptions};
use serde_json::json;

use common::{Folder, binary};

const FLOAT: &str = "attr { key: 'T' value { type: DT_FLOAT } }";

fn node(name: &str, op: &str, inputs: &[&str], more: &str) -> String {
    format!("node {{ name: '{name}' op: '{op}' input: {inputs:?} {more} }}\n")
}

fn placeholder(name: &str, dtype: &str, dims: &[i64]) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }}")).collect();
    let attrs = format!(
        "attr {{ key: 'dtype' value {{ type: {dtype} }} }} attr {{ key: 'shape' value {{ shape {{ {dims} }} }} }}"
    );
    node(name, "Placeholder", &[], &attrs)
}

/// A constant of 32 by 32 elements.
fn matrix(name: &str, element: impl Fn(usize) -> f32) -> String {
    let values = Vec::from_iter((0..1024).map(element));
    let tensor =
        format!("dtype: DT_FLOAT tensor_shape {{ dim {{ size: 32 }} dim {{ size: 32 }} }} float_val: {values:?}");
    let attrs = format!(
        "attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"
    );
    node(name, "Const", &[], &attrs)
}

fn with_graph(nodes: &[String]) -> Folder {
    Folder::with("in.pbtxt", nodes.concat() + "versions { producer: 27 }")
}

/// `x` is split in two, and `y` is the sine of one half, or in training its cosine, plus the other half.
fn branching() -> Folder {
    let stated = "attr { key: '_output_shapes' value { list { shape { dim { size: 2 } } } } }";
    with_graph(&[
        placeholder("x", "DT_FLOAT", &[2, 2]),
        placeholder("is_training", "DT_BOOL", &[]),
        node("halves", "Unpack", &["x"], &format!("{FLOAT} attr {{ key: 'num' value {{ i: 2 }} }}")),
        node("switch", "Switch", &["halves", "is_training"], FLOAT),
        node("sin", "Sin", &["switch"], &format!("{FLOAT} device: '/gpu:0'")),
        node("cos", "Cos", &["switch:1"], FLOAT),
        node("merge", "Merge", &["sin", "cos"], &format!("{FLOAT} attr {{ key: 'N' value {{ i: 2 }} }}")),
        node("y", "AddV2", &["merge", "halves:1"], &format!("{FLOAT} {stated}")),
    ])
}

fn read(folder: &Folder, name: &str) -> Model {
    Model::read(&folder.path(name).into(), &ReadOptions::default()).unwrap()
}

/// Optimizes `in.pbtxt`, and gives each node of the result as `name=Op`, sorted.
#[track_caller]
fn nodes_after(folder: &Folder, flags: &str) -> String {
    folder.succeed(&format!("optimize in.pbtxt -o out.pbtxt {flags}"));
    let model = read(folder, "out.pbtxt");
    let mut nodes =
        Vec::from_iter(model.program().graph.nodes().map(|(_, it)| format!("{}={}", it.name(), it.op_name())));
    nodes.sort();
    nodes.join(" ")
}

fn written(folder: &Folder) -> String {
    String::from_utf8(folder.read("out.pbtxt")).unwrap()
}

#[test]
fn a_bound_predicate_takes_its_dead_branch_with_it() {
    let folder = branching();
    assert_eq!(nodes_after(&folder, "--bind is_training=false"), "halves=Unpack sin=Sin x=Placeholder y=AddV2");
    assert_eq!(nodes_after(&folder, "--bind is_training=true --bind x=0"), "y=Const");
    let unread = with_graph(&[placeholder("flag", "DT_BOOL", &[]), node("y", "NoOp", &[], "")]);
    assert_eq!(nodes_after(&unread, "--bind flag=true"), "y=NoOp");
}

#[test]
fn a_cut_leaves_nothing_of_what_came_before_it() {
    let folder = branching();
    let cut = nodes_after(&folder, "--input merge=float32[?] --input halves:1=[?]");
    assert_eq!(cut, "halves_1=Placeholder merge=Placeholder y=AddV2");
    assert!(!written(&folder).contains("_output_shapes"));
    let first = nodes_after(&folder, "--input halves:0=float32 --fetch halves:1,y --bind is_training=0");
    assert_eq!(first, "halves/source=Unpack halves=Placeholder sin=Sin x=Placeholder y=AddV2");
}

#[test]
fn only_a_shape_that_may_be_wrong_now_is_forgotten() {
    let folder = branching();
    for (dims, is_kept) in [("2,2", true), ("2,?", false), ("2,3", false), ("*", false)] {
        nodes_after(&folder, &format!("--passes= --input x=float32[{dims}]"));
        assert_eq!(written(&folder).contains("_output_shapes"), is_kept, "{dims}");
    }
    nodes_after(&folder, "--input x=[2,?]");
    assert_eq!(folder.inspect("out.pbtxt")["inputs"][0]["shape"], json!([2, null]));
}

#[test]
fn an_input_that_the_graph_lacks_can_be_declared() {
    let folder = with_graph(&[node("y", "Neg", &["lost:1"], FLOAT)]);
    assert_eq!(nodes_after(&folder, "--input lost:1=float32[3]"), "lost_1=Placeholder y=Neg");
    folder.refuse("optimize in.pbtxt -o out.pb --input lost:1=[3]", "its dtype is unknown, so give that too");
}

#[test]
fn names_may_be_swapped_and_fetched_as_they_were_or_will_be() {
    let folder = branching();
    let renamed = |flags: &str| nodes_after(&folder, &format!("--bind is_training=false {flags}"));
    assert_eq!(renamed("--rename x=y --rename y=x --fetch y"), "halves=Unpack sin=Sin x=AddV2 y=Placeholder");
    assert_eq!(renamed("--rename y=sin"), "halves=Unpack sin=AddV2 sin_1=Sin x=Placeholder");
    assert_eq!(renamed("--rename halves:1=second --fetch second"), "halves=Unpack second=Identity x=Placeholder");
}

#[test]
fn an_edit_that_cannot_be_made_says_why() {
    let folder = branching();
    for (flags, cause) in [
        ("--bind is_training", "write NAME=VALUE"),
        ("--bind is_trainng=false", "did you mean \"is_training\"?"),
        ("--bind is_training=no", "expected true or false, not \"no\""),
        ("--bind x=[1,2]", "it has the shape [2,2], and the value [2]"),
        ("--bind x=0 --input x=[2,2]", "another --bind or --input names the same tensor"),
        ("--bind x=0 --feed x", "--feed names it too"),
        ("--bind sin=0", "it is inside a branch or a loop"),
        ("--input x=int32[2,2]", "its dtype is float32, not int32"),
        ("--input x=float[2,2]", "\"float\" is not a dtype; did you mean"),
        ("--input x=[2,a]", "\"a\" is neither a size nor ?"),
        ("--input halves:2=[2]", "this Unpack has outputs 0 to 1"),
        ("--rename y=", "the new name is empty"),
        ("--rename y=_y", "a node's name must start with"),
        ("--rename y=x", "has that name; rename that one too"),
        ("--rename y=a --rename x=a", "another --rename has the same old or new name"),
        ("--rename y=a --rename y:0=b", "another --rename names the same tensor"),
        ("--set-device gpu", "\"gpu\" is not a valid device name"),
        ("--target opencv4", "did you mean \"opencv\"?"),
        ("--target in.pbtxt", "cannot read in.pbtxt: "),
    ] {
        folder.refuse(&format!("optimize in.pbtxt -o out.pb {flags}"), cause);
    }
    assert_eq!(folder.names(), ["in.pbtxt"]);
}

#[test]
fn a_signature_follows_its_keys_and_shapes() {
    let folder = Folder::with_fixtures();
    for flags in ["", "--freeze"] {
        folder.succeed(&format!(
            "optimize module -o out --signature serving_default --input x=[?] --rename x=rows {flags}"
        ));
        let input = json!([{ "key": "rows", "tensor": "serving_default_x:0", "dtype": "float32", "shape": [null] }]);
        assert_eq!(folder.inspect("out")["meta_graphs"][0]["signatures"][0]["inputs"], input);
        folder.succeed(&format!("optimize module -o out --signature serving_default --bind x=[1,2] {flags}"));
        assert_eq!(folder.inspect("out")["meta_graphs"][0]["signatures"][0]["inputs"], json!([]));
    }
    folder.refuse("optimize module -o out --bind StatefulPartitionedCall=1", "would not see the change; add --freeze");
    folder.refuse("optimize module -o out --bind saver_filename=a", "the saver or the init op needs it");
    folder
        .refuse("optimize module -o out --bind wordz=a", "it is neither a signature key nor a node name; did you mean");
}

#[test]
fn devices_are_cleared_or_set() {
    let folder = branching();
    nodes_after(&folder, "--clear-devices");
    assert!(!written(&folder).contains("device"));
    let count = nodes_after(&folder, "--set-device /device:TPU:1").split(' ').count();
    assert_eq!(written(&folder).matches("device: \"/device:TPU:1\"").count(), count);
}

#[test]
fn default_attrs_and_debug_info_are_stripped_in_functions_too() {
    let flag = |name, value| format!("attr {{ key: '{name}' value {{ b: {value} }} }}");
    let matmul = format!(
        "name: 'y' op: 'MatMul' input: ['x', 'x'] {FLOAT} {} {} experimental_debug_info {{ original_node_names: 'old' }}",
        flag("transpose_a", true),
        flag("grad_a", false)
    );
    let tensors = "input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'z' type: DT_FLOAT }";
    let function =
        format!("signature {{ name: 'f' {tensors} }} node_def {{ {matmul} }} ret {{ key: 'z' value: 'y:product:0' }}");
    let rest = format!("node {{ {matmul} }} library {{ function {{ {function} }} }} debug_info {{ files: 'old.py' }}");
    let folder = with_graph(&[placeholder("x", "DT_FLOAT", &[2, 2]), rest]);
    let counts = |flags: &str| {
        nodes_after(&folder, &format!("--passes= {flags}"));
        ["transpose_a", "grad_a", "\"old"].map(|word| written(&folder).matches(word).count())
    };
    assert_eq!(["", "--strip-default-attrs", "--strip-debug-info"].map(counts), [[2, 2, 3], [2, 0, 3], [2, 2, 0]]);
    assert_eq!(counts("--target tf1.15"), [2, 0, 3]);

    let folder = Folder::with_fixtures();
    folder.write("module/debug/saved_model_debug_info.pb", "");
    folder.succeed("optimize module -o out --strip-debug-info");
    assert!(!folder.path("out/debug").exists() && folder.path("out/assets").exists());
}

#[test]
fn only_weights_that_bear_it_are_stored_in_fewer_bits() {
    let wave = |index: usize| (index as f32).sin();
    let constants = [
        matrix("plain", wave),
        matrix("huge", |index| 1e5 * wave(index + 2)),
        matrix("tiny", |index| 1e-8 * wave(index + 3)),
        matrix("infinite", |index| if index == 7 { f32::INFINITY } else { wave(index) }),
        matrix("ids", |index| (index * 5) as f32),
        matrix("anchors", |index| wave(index + 1)),
    ];
    let mut nodes = vec![placeholder("x", "DT_FLOAT", &[32, 32]), node("shifted", "Sub", &["x", "anchors"], FLOAT)];
    let matmul = |name| node(&format!("times_{name}"), "MatMul", &["x", name], FLOAT);
    nodes.extend(["plain", "huge", "tiny", "infinite", "ids"].map(matmul).into_iter().chain(constants));
    let folder = with_graph(&nodes);
    let stored_as = |file: &str, dtype: DType| {
        let model = read(&folder, file);
        let is_stored = |value: &Constant| value.dtype() == dtype && value.count() == 1024;
        let stored = model.program().graph.nodes().filter(|(_, node)| node.constant().is_some_and(is_stored));
        let mut names = Vec::from_iter(stored.map(|(_, node)| node.name().replace("/stored", "")));
        names.sort();
        names.join(" ")
    };

    let said = folder.succeed("optimize in.pbtxt -o half.pb --store-weights float16").stderr;
    for line in [
        "storing 1 weight as float16 saves 2.0 kB, from 4.1 kB to 2.0 kB",
        "the largest error is 2.44e-4 in one element",
        "would overflow: \"huge\"",
        "would lose too much precision: \"tiny\"",
        "hold NaN or an infinity: \"infinite\"",
        "may be ids: \"ids\"",
        "read by ops other than MatMuls, convolutions and lookups: \"anchors\"",
    ] {
        assert!(said.contains(line), "{line:?} is not in {said}");
    }
    folder.succeed("optimize in.pbtxt -o bytes.pb --store-weights int8");
    folder.succeed("optimize in.pbtxt -o ranged.pb --store-weights int8 --target opencv");
    for (file, dtype, expected) in [
        ("half.pb", DType::F16, "plain"),
        ("bytes.pb", DType::I8, "huge plain tiny"),
        ("ranged.pb", DType::QU8, "huge plain tiny"),
    ] {
        folder.succeed(&format!("optimize {file} -o again.pb --numerics fast"));
        assert_eq!([stored_as(file, dtype), stored_as("again.pb", dtype)], [expected; 2]);
    }
    let said = folder.succeed("optimize in.pbtxt -o out.pb -q --store-weights float16 --target opencv").stderr;
    assert!(
        said.contains("the target has no op to dequantize float16 weights, so they stay as they are; it takes int8")
    );
}

#[test]
fn storing_the_weights_of_variables_points_to_freezing() {
    let said = Folder::with_fixtures().succeed("optimize module -o out -q --store-weights int8").stderr;
    assert!(said.contains("no large float32 constant that can be stored as int8; --freeze makes"), "{said}");
}

#[test]
fn what_a_target_refuses_is_listed_by_node_and_the_rest_is_lowered() {
    let folder = branching();
    folder.write("mine.yaml", "version: 1\nops:\n- Add\n- Unpack: {axis: [0]}\n- Cos: {T: [float64]}\n- Sin");
    let run = folder.command("optimize in.pbtxt -o out.pbtxt -q --target mine.yaml").assert().code(1);
    let said = String::from_utf8_lossy(&run.get_output().stderr);
    let listed = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("  ")));
    let expected = [
        "\"switch\" (Switch): the target has no such op",
        "\"cos\" (Cos): T is float32, and the target takes only float64",
        "\"merge\" (Merge): the target has no such op",
    ];
    assert_eq!(listed, expected);
    assert!(said.contains("the target mine.yaml does not accept it in the 3 places above"), "{said}");
    assert!(read(&folder, "out.pbtxt").program().graph.nodes().any(|(_, node)| node.op() == Op::Add));

    let bound = "--target mine.yaml --bind is_training=false";
    assert_eq!(nodes_after(&folder, bound), "halves=Unpack sin=Sin x=Placeholder y=Add");
    assert!(written(&folder).contains("\"axis\""));
    for flags in ["--skip lower", "--passes pruning,loop --skip lower", "--skip older-op"] {
        folder.command(&format!("optimize in.pbtxt -o out.pb {bound} {flags}")).assert().code(1);
    }
    let said = folder.succeed("optimize in.pbtxt -o out.pb -q --passes lower").stderr;
    assert!(said.contains("there is no --target, so the pass \"lower\" does not run"));
}

#[test]
fn a_graph_that_is_too_new_for_the_target_is_refused() {
    for (versions, reason) in [("min_consumer: 135", "needs graph version 135"), ("bad_consumers: 134", "rules out")] {
        let folder = Folder::with(
            "in.pb",
            binary("GraphDef", &format!("{} versions {{ {versions} }}", node("y", "NoOp", &[], ""))),
        );
        folder.succeed("optimize in.pb -o out.pb --target tf2");
        let run = folder.command("optimize in.pb -o out.pb --target tf1.15").assert().code(1);
        assert!(String::from_utf8_lossy(&run.get_output().stderr).contains(&format!("the graph: it {reason}")));
    }
}
