//! `grapline check`. The conformance suite asks TensorFlow about the same errors.

mod common;

use common::{Folder, GRAPH};

#[track_caller]
fn finds(folder: &Folder, arguments: &str, finding: &str) {
    let printed = folder.exit_with(1, &format!("check {arguments}")).stdout;
    assert!(printed.contains(finding), "{finding:?} is not in {printed:?}");
}

#[test]
fn each_error_in_a_graph_is_a_finding() {
    let cases = include_str!("data/faults.txt").split("\n== ").collect::<Vec<_>>();
    let folder = Folder::with("in.pbtxt", cases[0]);
    assert_eq!(folder.succeed("check in.pbtxt --deny-warnings").stdout, "");
    assert!(cases.len() > 20);
    for case in &cases[1..] {
        let (expected, nodes) = case.split_once('\n').unwrap();
        folder.write("in.pbtxt", format!("{}{nodes}", cases[0]));
        match expected.strip_prefix("warning: ") {
            Some(warning) => {
                let printed = folder.succeed("check in.pbtxt").stderr;
                assert!(printed.contains(warning), "{warning:?} is not in {printed:?}");
                folder.exit_with(1, "check in.pbtxt --deny-warnings");
            }
            None => finds(&folder, "in.pbtxt", expected),
        }
    }
}

#[test]
fn what_only_the_loader_of_objects_refuses_is_a_finding() {
    let folder = Folder::with_fixtures();
    folder.succeed("convert module -o text --format saved-model-text");
    folder
        .write("text/saved_model.pbtxt", folder.text("text/saved_model.pbtxt").replace("node_id: 1", "node_id: 9991"));
    finds(&folder, "text", "is not in the object graph");
    let renamed = folder.text("text/saved_model.pbtxt").replace("control_output: \"", "control_output: \"other_");
    folder.write("text/saved_model.pbtxt", renamed);
    finds(&folder, "text", "gives no node for its control output");
}

#[test]
fn a_file_that_is_no_model_is_bad_input() {
    let folder = Folder::with("cut.pb", &common::binary("GraphDef", GRAPH)[..30]);
    folder.refuse("check cut.pb", "truncated");
    folder.write("in.pbtxt", GRAPH);
    folder.refuse("check in.pbtxt --checkpoint absent", "there is no checkpoint there");
}

#[test]
fn findings_are_cut_short_unless_all_are_asked_for() {
    let nodes: String = (0..30).map(|n| format!("node {{ name: 'n{n}' op: 'NoOp' input: '^\\033{n}' }}")).collect();
    let folder = Folder::with("in.pbtxt", nodes);
    finds(&folder, "in.pbtxt", "and 20 more");
    assert_eq!(folder.exit_with(1, "check in.pbtxt --all").stdout.matches("reads \"\\u{1b}").count(), 30);
}

#[test]
fn what_a_saved_model_names_must_be_there() {
    let folder = Folder::with_fixtures();
    folder.succeed("check module --deny-warnings");
    let damaged = |script: &str, finding| {
        folder.succeed("convert module -o text --format saved-model-text");
        folder.shell(&format!("cd text && {script}")).assert().success();
        finds(&folder, "text", finding);
    };
    damaged("sed -i 's/\"find_word:0\"/\"find_ward:0\"/' *.pbtxt", "is not in the graph; did you mean \"find_word\"?");
    damaged("sed -i 's/\"find_word:0\"/\"find_word:1\"/' *.pbtxt", "is not an output of that Placeholder");
    damaged("sed -i 's/function_name: \"__/function_name: \"/' *.pbtxt", "a saved object calls \"inference_");
    damaged("rm assets/words.txt", "the asset \"words.txt\" is not in");
    damaged("rm -r variables", "it has no variables/variables.index");
    damaged("rm variables/*.data-*", "cannot be read");
    damaged("truncate -s 100 variables/variables.index", "truncated or damaged");
    damaged("printf x | dd of=variables/variables.data-00000-of-00001 conv=notrunc", "does not match its checksum");
    damaged("truncate -s -1 variables/*.data-*", "ends before \"_CHECKPOINTABLE_OBJECT_GRAPH\"");
    damaged("sed -i 's/size: 2$/size: 3/' *.pbtxt", "is float32[2], and the model wants float32[3]");
    finds(&folder, "module --checkpoint training", "it has no tensor \"scale/.ATTRIBUTES/VARIABLE_VALUE\"");
}

#[test]
fn a_meta_graph_or_a_graph_is_held_to_a_checkpoint() {
    let folder = Folder::with_fixtures();
    folder.succeed("check training/ckpt.meta --deny-warnings");
    folder.succeed("convert training/ckpt.meta -o alone.meta");
    folder.succeed("convert training/ckpt.meta -o alone.pb");
    assert!(folder.succeed("check alone.meta").stderr.contains("its variables are not checked"));
    for model in ["alone.meta", "alone.pb"] {
        folder.succeed(&format!("check {model} --checkpoint training --deny-warnings"));
        finds(&folder, &format!("{model} --checkpoint module"), "it has no tensor \"label\"");
    }
}

#[test]
fn a_policy_comes_from_flags_or_a_file() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    folder.write("ci/tiny.yaml", "version: 1\nops: [Relu]");
    let (size, less) = (GRAPH.len(), GRAPH.len() - 1);
    let limits = [
        ("--ban PyFunc,N?g", "banned_ops: [PyFunc, N?g]", "Neg is banned, and it has 1 node: \"y\""),
        ("--max-ops 1", "max_ops: 1", "it has 2 ops, and the limit is 1"),
        (&format!("--max-bytes {less}"), "max_bytes: 0.1kB", &format!("it takes {size} bytes")),
        ("--target ci/tiny.yaml", "target: tiny.yaml", "\"y\" (Neg): the target has no such op"),
        ("--optimized --fetch x", "", "it is not optimized: the passes take it from 2 to 1 ops, by pruning/"),
    ];
    for (flags, line, finding) in limits {
        finds(&folder, &format!("in.pbtxt {flags}"), finding);
        folder
            .write("ci/policy.yaml", format!("version: 1\n{}", if line.is_empty() { "optimized: true" } else { line }));
        finds(&folder, "in.pbtxt --policy ci/policy.yaml --fetch x", finding);
    }
    folder.write("ci/policy.yaml", "version: 1\nmax_ops: 1\ntarget: tiny.yaml\noptimized: true");
    folder.succeed(&format!("check in.pbtxt --policy ci/policy.yaml --max-ops 2 --target tf2 --max-bytes {size}"));
    assert!(folder.succeed("check in.pbtxt --ban PyFunk").stderr.contains("did you mean \"PyFunc\""));
    assert!(folder.succeed("check in.pbtxt --fetch y").stderr.contains("are ignored without --optimized"));
}

#[test]
fn a_saved_model_is_measured_whole_and_is_optimized_after_one_run() {
    let folder = Folder::with_fixtures();
    finds(&folder, &format!("module --max-bytes {}", folder.read("module/saved_model.pb").len()), "it takes");
    finds(&folder, "module --ban SaveV2", "in the function \"__inference__traced_save");
    finds(&folder, "module --optimized", "it is not optimized");
    folder.succeed("optimize module -o small");
    folder.succeed("check small --optimized --deny-warnings");
}

#[test]
fn folding_that_only_a_second_run_has_room_for_is_no_finding() {
    let int = |name: &str, value: usize| {
        let tensor = format!("attr {{ key: 'value' value {{ tensor {{ dtype: DT_INT32 int_val: {value} }} }} }}");
        format!("node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_INT32 }} }} {tensor} }}")
    };
    let range = |n: usize| {
        int(&format!("end{n}"), 7000 + n)
            + &format!("node {{ name: 'range{n}' op: 'Range' input: ['one', 'end{n}', 'one'] }}")
    };
    let folder = Folder::with("in.pbtxt", int("one", 1) + &(0..12).map(range).collect::<String>());
    folder.succeed("optimize in.pbtxt -o once.pb");
    folder.succeed("optimize once.pb -o twice.pb");
    folder.exit_with(1, "diff once.pb twice.pb");
    folder.succeed("check once.pb --optimized");
}

#[test]
fn a_function_with_many_callers_is_inlined_everywhere_or_nowhere() {
    let float = "attr { key: 'T' value { type: DT_FLOAT } }";
    let step = |n| format!("node_def {{ name: 'n{n}' op: 'Sin' input: 'n{}:y:0' {float} }}", n - 1);
    let tensors = "input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'r' type: DT_FLOAT }";
    let body =
        format!("node_def {{ name: 'n0' op: 'Sin' input: 'a' {float} }}{}", (1..300).map(step).collect::<String>());
    let function = format!("signature {{ name: 'f' {tensors} }} ret {{ key: 'r' value: 'n299:y:0' }} {body}");
    for (count, calls_left) in [(4, 0), (80, 80)] {
        let input = |n| if n == 0 { "x".into() } else { format!("c{}", n - 1) };
        let calls: String =
            (0..count).map(|n| format!("node {{ name: 'c{n}' op: 'f' input: '{}' }}", input(n))).collect();
        let folder = Folder::with("in.pbtxt", format!("{GRAPH}{calls} library {{ function {{ {function} }} }}"));
        folder.succeed("optimize in.pbtxt -o once.pbtxt");
        assert_eq!(folder.text("once.pbtxt").matches("op: \"f\"").count(), calls_left);
        folder.succeed("optimize once.pbtxt -o twice.pbtxt");
        assert!(folder.read("once.pbtxt") == folder.read("twice.pbtxt"));
    }
}

#[test]
fn a_bad_policy_is_refused_with_its_line() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    let policies = [
        ("max_ops: 1", "it has no version"),
        ("version: 2", "reads version 1, not 2"),
        ("version: 1\nmax_opts: 1", "line 2: there is no key \"max_opts\"; did you mean \"max_ops\"?"),
        ("version: 1\nmax_ops: 1\nmax_ops: 2", "line 3: max_ops is given twice"),
        ("version: 1\nmax_ops: -1", "line 2: max_ops takes a whole number"),
        ("version: 1\nmax_bytes: 3 apples", "line 2: max_bytes takes a size"),
        ("version: 1\nbanned_ops: PyFunc", "line 2: banned_ops takes a list"),
        ("version: 1\noptimized: 1", "line 2: optimized takes true or false"),
        ("version: 1\ntarget: opencw", "did you mean \"opencv\"?"),
        ("", "a policy is a map"),
    ];
    for (text, cause) in policies {
        folder.write("policy.yaml", text);
        folder.refuse("check in.pbtxt --policy policy.yaml", cause);
    }
}

#[test]
fn a_policy_and_a_profile_may_be_saved_in_any_usual_way() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    for (flag, line) in [("--policy", "banned_ops: [Neg]"), ("--target", "ops: [Placeholder]")] {
        let windows = format!("\u{feff}version: 1\r\n{line}\r\n");
        for contents in [
            windows.clone().into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [b"# caf\xe9\nversion: '1'\n", line.as_bytes()].concat(),
        ] {
            folder.write("file.yaml", contents);
            finds(&folder, &format!("in.pbtxt {flag} file.yaml"), "Neg");
        }
    }
}
