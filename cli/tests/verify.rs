//! `grapline run`, `grapline verify` and `optimize --verify`, from end to end.

mod common;

use common::{Folder, GRAPH};
use serde_json::Value;

/// A vector as NumPy saves it.
fn npy(description: &str, count: usize, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{description}', 'fortran_order': False, 'shape': ({count},), }}");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

/// Expects this exit code, and gives standard error.
#[track_caller]
fn fail(folder: &Folder, arguments: &str, code: i32) -> String {
    String::from_utf8(folder.command(arguments).assert().code(code).get_output().stderr.clone()).unwrap()
}

#[test]
fn run_takes_arrays_and_saves_them() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    folder.write("x.npy", npy("<f8", 2, &[1.5f64.to_le_bytes(), (-2f64).to_le_bytes()].concat()));
    assert_eq!(folder.succeed("run in.pbtxt --inputs x.npy").stdout, "y: float32[2]\n[-1.5, 2.0]\n");
    assert_eq!(folder.succeed("run in.pbtxt --inputs x:0=x.npy -o y.npy --save-inputs x.npz").stdout, "");
    folder.refuse("run in.pbtxt -o both.npz --save-inputs ./both.npz", "name the same file");
    assert_eq!(folder.succeed("run in.pbtxt --inputs y.npy").stdout, "y: float32[2]\n[1.5, -2.0]\n");
    assert_eq!(folder.succeed("run in.pbtxt --inputs x.npz --fetch x").stdout, "x: float32[2]\n[1.5, -2.0]\n");
}

#[test]
fn random_inputs_follow_from_the_seed() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    let [a, again, b] = [1, 1, 2].map(|seed| folder.succeed(&format!("run in.pbtxt --seed {seed}")).stdout);
    assert!(a == again && a != b);
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let folder = Folder::with_fixtures();
    folder.write("three.npy", npy("<f4", 3, &[0; 12]));
    folder.write("text.npy", npy("|S1", 2, b"ab"));
    folder.write("short.npy", npy("<f4", 2, &[0; 7]));
    folder.refuse("run module --inputs three.npy", "is [3], and the model takes [2]");
    folder.refuse("run module --inputs x=text.npy", "does not fit the model's float32");
    folder.refuse("run module --inputs nothing=three.npy", "no input \"nothing\"");
    folder.refuse("run module --inputs short.npy", "short.npy: it is truncated");
    folder.refuse("run module -o out.txt", "end its name in .npz");
    folder.refuse("optimize module -o out --seed 1", "need --verify");
}

#[test]
fn variables_and_tables_are_loaded_as_tensorflow_would() {
    let folder = Folder::with_fixtures();
    folder.succeed("optimize training/ckpt.meta -o frozen.pb --freeze --checkpoint training --fetch y,text --verify");
    folder.succeed("convert training/ckpt.meta -o graph.pb");
    folder.write("x.npy", npy("|i1", 4, &[2; 4]));
    for model in ["training/ckpt.meta", "graph.pb --checkpoint training", "frozen.pb"] {
        let printed = folder.succeed(&format!("run {model} --fetch y,text --inputs x.npy")).stdout;
        assert_eq!(
            printed,
            "y: float32[4]
[3.0, 5.0, 7.0, 9.0]
text: string[]
\"seven\"
"
        );
    }
    folder.succeed("run module --signature find");
}

#[test]
fn a_saved_model_is_verified_in_each_form_that_it_can_take() {
    let folder = Folder::with_fixtures();
    for (output, flags) in [("out", ""), ("frozen", "--freeze"), ("frozen.pbtxt", "--freeze"), ("plain.pb", "")] {
        folder.succeed(&format!("optimize module -o {output} {flags} --verify"));
        folder.succeed(&format!("verify module {output}"));
    }
    folder.succeed("optimize module -o find.pb --freeze --signature find --verify");
    folder.succeed("optimize module -o one --signature find");
    assert!(fail(&folder, "verify module one", 1).contains("the signature \"count\" is gone"));
    folder.succeed("verify module one --signature find");
    std::fs::remove_dir_all(folder.path("out/variables")).unwrap();
    fail(&folder, "verify module out", 1);
}

#[test]
fn a_mismatch_is_exit_1_with_the_worst_error() {
    let folder = Folder::with("a.pbtxt", GRAPH);
    folder.write("b.pbtxt", GRAPH.replace("Neg", "Identity"));
    let output = folder.command("verify a.pbtxt b.pbtxt --json").assert().code(1).get_output().clone();
    let account: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&account["outcome"], &account["first_difference"]], ["mismatch", "y"]);
    assert_eq!(account["outputs"][0]["relative_error"], 2.0);
    assert!(folder.succeed("verify a.pbtxt b.pbtxt --rtol 2 --runs 5").stdout.contains("Verified in 5 runs"));
}

#[test]
fn a_model_that_cannot_be_run_is_exit_4_and_is_not_written() {
    let folder = Folder::with("in.pbtxt", GRAPH.replace("Neg", "MatrixSquareRoot"));
    for command in ["run in.pbtxt", "verify in.pbtxt in.pbtxt", "optimize in.pbtxt -o out.pb --verify"] {
        assert!(fail(&folder, command, 4).contains("no kernel for MatrixSquareRoot"));
    }
    assert_eq!(folder.names(), ["in.pbtxt"]);
}

#[test]
fn surgery_is_the_starting_point_and_lost_precision_is_measured() {
    let folder = Folder::with("in.pb", include_bytes!("../../examples/classifier.pb"));
    folder.write("in.pbtxt", GRAPH);
    folder.succeed("optimize in.pbtxt -o out.pb --fetch y --bind x=2 --rename y=z --verify");
    let stored = "optimize in.pb -o out.pb --store-weights int8 --verify";
    assert!(folder.succeed(stored).stderr.contains("before the weights lose precision"));
    assert!(fail(&folder, &format!("{stored} --rtol 2e-5"), 1).contains("The cause is --store-weights"));
}

#[test]
fn what_a_run_leaves_in_a_table_is_not_taken_for_rounding() {
    let graph = |stored: &str| {
        let (float, long) = ("value { type: DT_FLOAT }", "value { type: DT_INT64 }");
        let types = format!(r#"attr {{ key: "Tin" {long} }} attr {{ key: "Tout" {float} }}"#);
        format!(
            r#"node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" {float} }}
                      attr {{ key: "shape" value {{ shape {{}} }} }} }}
            node {{ name: "key" op: "Const" attr {{ key: "dtype" {long} }}
                    attr {{ key: "value" value {{ tensor {{ dtype: DT_INT64 int64_val: 1 }} }} }} }}
            node {{ name: "table" op: "MutableHashTableV2"
                    attr {{ key: "key_dtype" {long} }} attr {{ key: "value_dtype" {float} }} }}
            node {{ name: "old" op: "LookupTableFindV2" input: ["table", "key", "x"] {types} }}
            node {{ name: "{stored}" op: "{stored}" input: "x" attr {{ key: "T" {float} }} }}
            node {{ name: "insert" op: "LookupTableInsertV2" input: ["table", "key", "{stored}", "^old"] {types} }}
            node {{ name: "y" op: "Identity" input: ["old", "^insert"] attr {{ key: "T" {float} }} }}"#
        )
    };
    let folder = Folder::with("a.pbtxt", graph("Sin"));
    folder.write("b.pbtxt", graph("Cos"));
    folder.succeed("verify a.pbtxt a.pbtxt --fetch y");
    assert!(fail(&folder, "verify a.pbtxt b.pbtxt --fetch y", 1).contains("in run 2"));
    assert!(fail(&folder, "verify a.pbtxt b.pbtxt --fetch y --runs 1 --rtol 1e-4", 1).contains("earlier calls"));
}

/// A meta graph with a signature `sN` of `op(xN)` for each of the `ops`, all through the key `x`.
fn with_signatures(ops: &[&str]) -> String {
    let (mut nodes, mut signatures) = (String::new(), String::new());
    for (n, op) in ops.iter().enumerate() {
        let [dtype, t] = ["dtype", "T"].map(|key| format!("attr {{ key: '{key}' value {{ type: DT_FLOAT }} }}"));
        nodes += &format!("node {{ name: 'x{n}' op: 'Placeholder' {dtype} }}");
        nodes += &format!("node {{ name: 'y{n}' op: '{op}' input: 'x{n}' {t} }}");
        let tensors = format!(
            "inputs {{ key: 'x' value {{ name: 'x{n}:0' }} }} outputs {{ key: 'y' value {{ name: 'y{n}:0' }} }}"
        );
        signatures += &format!("signature_def {{ key: 's{n}' value {{ {tensors} }} }}");
    }
    format!("graph_def {{ {nodes} }} {signatures}")
}

#[test]
fn each_of_many_signatures_is_held_to_account() {
    let mut ops = ["Sin"; 70];
    // It gives NaN for some inputs, and so needs runs of its own.
    ops[3] = "Acosh";
    let before = with_signatures(&ops);
    let folder = Folder::with("before.meta", &before);
    let account: serde_json::Value =
        serde_json::from_str(&folder.succeed("verify before.meta before.meta --json").stdout).unwrap();
    let outputs = account["outputs"].as_array().unwrap();
    let signatures = std::collections::BTreeSet::from_iter(outputs.iter().map(|it| it["signature"].as_str().unwrap()));
    assert_eq!((outputs.len(), signatures.len()), (70, 70));

    ops[50] = "Cos";
    folder.write("after.meta", with_signatures(&ops));
    assert!(folder.exit_with(1, "verify before.meta after.meta").stderr.contains("the signature \"s50\""));
    // Run together, the two would be fed the same.
    folder.write("after.meta", before.replace("input: 'x50'", "input: 'x51'"));
    assert!(folder.exit_with(1, "verify before.meta after.meta").stderr.contains("the signature \"s50\""));
}

#[test]
fn only_missing_state_is_answered_with_the_checkpoint_flag() {
    let graph = "
        node { name: 'v' op: 'VariableV2' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'shape' value { shape {} } } }
        node { name: 'read' op: 'Neg' input: 'v' attr { key: 'T' value { type: DT_FLOAT } } }
        node { name: 'no' op: 'Const' attr { key: 'dtype' value { type: DT_BOOL } }
               attr { key: 'value' value { tensor { dtype: DT_BOOL tensor_shape {} bool_val: false } } } }
        node { name: 'switch' op: 'Switch' input: 'no' input: 'no' attr { key: 'T' value { type: DT_BOOL } } }";
    let folder = Folder::with("in.pbtxt", graph);
    assert!(fail(&folder, "run in.pbtxt --fetch read", 4).contains("--checkpoint"));
    let dead = fail(&folder, "run in.pbtxt --fetch switch:1", 4);
    assert!(dead.contains("not taken") && !dead.contains("--checkpoint"), "{dead}");
}

#[test]
fn a_signature_that_cannot_be_run_is_named_as_it_is() {
    let meta = "graph_def { node { name: 'y' op: 'Mystery' } }
        signature_def { key: 'sum of rows' value { outputs { key: 'y' value { name: 'y:0' } } } }";
    let printed = Folder::with("in.pbtxt", meta).exit_with(4, "verify in.pbtxt in.pbtxt");
    let said = printed.stdout + &printed.stderr;
    assert!(said.contains("cannot be run through the signature \"sum of rows\""), "{said}");
}
