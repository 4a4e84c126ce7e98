//! Small files that ask for too much. Each is tried with memory capped, so that giving in would fail the test.

#![cfg(target_os = "linux")]

mod common;

use grapline_proto::wire::put_delimited;

use common::{Folder, GRAPH, gzip};

const CAPS: [&str; 2] = ["ulimit -v 1048576", "ulimit -d 1048576"];
const T: &str = "attr { key: 'T' value { type: DT_FLOAT } }";

impl Folder {
    /// Expects the exit code, and `words` in what is printed.
    #[track_caller]
    fn under(&self, cap: &str, arguments: &str, code: i32, words: &str) {
        let run = self.shell(&format!(r#"{cap}; "$grapline" {arguments} 2>&1"#)).assert().code(code);
        let printed = String::from_utf8_lossy(&run.get_output().stdout);
        assert!(printed.contains(words), "{arguments}: {words:?} is not in {printed:?}");
    }

    #[track_caller]
    fn capped(&self, arguments: &str, code: i32, words: &str) {
        for cap in CAPS {
            self.under(cap, arguments, code, words);
        }
    }
}

#[test]
fn an_ordinary_model_needs_far_less_than_the_cap() {
    let folder = Folder::with_fixtures();
    folder.capped("optimize module -o out --verify", 0, "");
    folder.capped("optimize module -o out.pb --freeze --verify", 0, "");
}

#[test]
fn input_that_is_too_large_is_refused() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    folder.capped("inspect - < /dev/zero", 2, "past the limit of 512 MiB, half the memory cap, for a pipe or gzip");
    // A debug build unpacks slowly, so this cap is lower.
    folder.write("in.gz", gzip(&[0; 1 << 16]).repeat(1 << 15));
    folder.under("ulimit -d 65536", "inspect in.gz", 2, "past the limit of 32 MiB, half the memory cap");

    let hole = |name, size| std::fs::File::create(folder.path(name)).unwrap().set_len(size).unwrap();
    hole("huge.pb", 3 << 30);
    folder.under(CAPS[0], "inspect huge.pb", 2, "its 3072 MiB do not fit within the memory cap of 1024 MiB");
    hole("huge.yaml", 17 << 20);
    for command in ["optimize in.pbtxt -o out.pb --config", "check in.pbtxt --policy", "check in.pbtxt --target"] {
        folder.capped(&format!("{command} huge.yaml"), 2, "larger than 16 MiB");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let folder = Folder::with("in.pbtxt", format!("node {{ {}", "attr { value { func { ".repeat(50_000)));
    folder.capped("inspect in.pbtxt", 2, "nest deeper than the limit of 100");

    let within = |inner: Vec<u8>, &number: &u32| {
        let mut outer = Vec::new();
        put_delimited(&mut outer, number, &inner);
        outer
    };
    // An attr that holds a function, with an attr that holds a function, and so on.
    let value = [2, 2, 10].repeat(2000).iter().fold(Vec::new(), within);
    let attr = [within(b"f".into(), &1), within(value, &2)].concat();
    let node = [within(b"x".into(), &1), within(b"NoOp".into(), &2), within(attr, &5)].concat();
    folder.write("in.pb", within(node, &1));
    for command in ["inspect in.pb", "optimize in.pb -o out.pbtxt"] {
        folder.capped(command, 2, "nest past the limit of 100 levels");
    }
}

#[test]
fn yaml_that_unfolds_too_far_is_refused() {
    let level = |level| format!("a{}: &a{0} [{}]\n", level + 1, format!("*a{level}, ").repeat(8));
    let cases = [
        (format!("a:\n  {}", "[".repeat(100_000)), "nests past the limit of 128 levels"),
        ("- ".repeat(10_000), "nests past the limit of 128 levels"),
        (format!("a0: &a0 x\n{}", String::from_iter((0..20).map(level))), "past the limit of 100 times"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(20_000)), "past the limit of 32 MiB"),
    ];
    let folder = Folder::with("in.pbtxt", GRAPH);
    for (yaml, words) in cases {
        folder.write("in.yaml", yaml);
        folder.under(CAPS[0], "optimize in.pbtxt -o out.pb --config in.yaml", 2, words);
        folder.under(CAPS[1], "check in.pbtxt --policy in.yaml", 2, words);
    }
}

#[test]
fn a_tensor_with_too_many_axes_is_a_finding() {
    let value = format!("tensor {{ dtype: DT_FLOAT tensor_shape {{ {} }} }}", "dim { size: 1 } ".repeat(255));
    let attrs =
        format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{ key: 'value' value {{ {value} }} }}");
    Folder::with("in.pbtxt", format!("node {{ name: 'w' op: 'Const' {attrs} }}")).capped("check in.pbtxt", 1, "254");
}

#[test]
fn a_tiny_file_with_a_huge_tensor_allocates_nothing() {
    for rows in [1_u64 << 14, 1 << 40] {
        let shape = format!("tensor_shape {{ dim {{ size: {rows} }} dim {{ size: 65536 }} }}");
        let value = format!("tensor {{ dtype: DT_FLOAT {shape} float_val: [1, 2] }}");
        let attrs =
            format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{ key: 'value' value {{ {value} }} }}");
        let graph = format!(
            "{GRAPH} node {{ name: 'w' op: 'Const' {attrs} }} node {{ name: 'v' op: 'Neg' input: 'w' {T} }}
             node {{ name: 'z' op: 'MatMul' input: ['y', 'w'] {T} }}"
        );
        let folder = Folder::with("in.pbtxt", &graph);
        folder.write("other.pbtxt", graph.replace("[1, 2]", "[1, 3]"));
        folder.capped("inspect in.pbtxt", 0, "Const");
        folder.capped("check in.pbtxt", 0, "");
        folder.capped("diff in.pbtxt other.pbtxt", 1, "w");
        folder.capped("run in.pbtxt --fetch v", 4, "too much memory or work (a run may take 256 MiB for one op");
        for flags in ["", "--numerics fast", "--store-weights float16", "--store-weights int8"] {
            folder.capped(&format!("optimize in.pbtxt -o out.pb {flags}"), 0, "");
            assert!(folder.read("out.pb").len() < graph.len());
        }
    }
}

/// A graph that calls `f0`. Each function calls the one that `callee` gives twice, or negates if there is none.
fn calls(count: usize, callee: impl Fn(usize) -> Option<usize>) -> Folder {
    let function = |number| {
        let tensors = "input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT }";
        let (op, attr) = callee(number).map_or(("Neg".to_owned(), T), |callee| (format!("f{callee}"), ""));
        let nodes = [("b", "a"), ("c", "b:y:0")]
            .map(|(name, input)| format!("node_def {{ name: '{name}' op: '{op}' input: '{input}' {attr} }}"));
        let body = format!("{} ret {{ key: 'y' value: 'c:y:0' }}", nodes.concat());
        format!("function {{ signature {{ name: 'f{number}' {tensors} }} {body} }}")
    };
    let library = String::from_iter((0..count).map(function));
    Folder::with("in.pbtxt", format!("{GRAPH} node {{ name: 'z' op: 'f0' input: 'y' }} library {{ {library} }}"))
}

#[test]
fn calls_that_go_on_too_long_stay_calls_and_are_not_run() {
    for folder in [calls(1, |_| Some(0)), calls(150, |number| Some(number + 1).filter(|&next| next < 150))] {
        folder.under(CAPS[0], "optimize in.pbtxt -o out.pb", 0, "");
        assert!(folder.read("out.pb").len() < 1 << 20);
        folder.capped("run in.pbtxt", 4, "100");
    }
}

#[test]
fn a_graph_past_2_gib_is_a_finding() {
    use std::io::Write;
    // A hole in the file, as a field that no reader looks into.
    let (mut head, length) = (common::binary("GraphDef", GRAPH), 1 << 31);
    grapline_proto::wire::put_header(&mut head, 100, length);
    let folder = Folder::new();
    let mut file = std::fs::File::create(folder.path("huge.pb")).unwrap();
    file.write_all(&head).and_then(|()| file.set_len((head.len() + length) as u64)).unwrap();
    folder.under("true", "check huge.pb", 1, "past protobuf's limit of 2 GiB");
}

#[test]
fn every_command_runs_where_no_thread_can_start() {
    use std::os::unix::fs::MetadataExt;
    let folder = Folder::with_fixtures();
    // No limit holds for root, and another user may not be able to reach the build folder.
    folder.shell(r#"cp "$grapline" grapline; chmod -R a+rX ."#).assert().success();
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    let user = if is_root { "setpriv --reuid=65534 --regid=65534 --clear-groups" } else { "" };
    for arguments in [
        "verify module module",
        "diff module module",
        "check module",
        "optimize module --dry-run --freeze --verify --threads 2",
    ] {
        folder.shell(&format!("{user} prlimit --nproc=1 ./grapline {arguments}")).assert().success();
    }
}
