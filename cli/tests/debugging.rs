//! `--explain`, `--stop-after` and `--dump-dir`.

mod common;

use common::Folder;

/// `y = Abs(Neg(Neg(Identity(x))))`, and a node that nothing needs.
fn folder() -> Folder {
    let node = |name: &str, op: &str, input: &str| {
        format!(
            "node {{ name: '{name}' op: '{op}' input: '{input}' attr {{ key: 'T' value {{ type: DT_FLOAT }} }} }}\n"
        )
    };
    let mut graph = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n".to_owned();
    let chain =
        [("read", "Identity", "x"), ("a", "Neg", "read"), ("b", "Neg", "a"), ("y", "Abs", "b"), ("spare", "Exp", "x")];
    graph.extend(chain.map(|(name, op, input)| node(name, op, input)));
    Folder::with("in.pbtxt", graph)
}

#[test]
fn explain_names_the_rule_that_removed_a_node_and_those_that_declined() {
    let printed = folder().succeed("optimize in.pbtxt -o out.pb --fetch y -q --explain a --explain y:0 --explain spar");
    let expected = [
        "\"a\" is gone\n  rewrite 2, pruning/pass-through at \"read\": changed its inputs or attrs\n",
        "  rewrite 3, arithmetic/involution at \"b\": removed it, a Neg\n",
        "\"y\" stays\n",
        "  arithmetic/repeated-function declined: ",
        "cannot explain \"spar\"",
        "\"spare\"",
    ];
    for text in expected {
        assert!(printed.stderr.contains(text), "{text:?} is not in {}", printed.stderr);
    }
}

#[test]
fn stop_after_takes_one_rewrite_at_a_time() {
    let folder = folder();
    let run = |count: u32| {
        folder.succeed(&format!("optimize in.pbtxt -o - --format pbtxt --fetch y -q --stop-after {count}"))
    };
    assert_eq!([0, 1, 2, 3, 9].map(|count| run(count).stdout.matches("node {").count()), [6, 5, 4, 2, 2]);
    assert_eq!(run(2).stderr, "Stopped after rewrite 2, pruning/pass-through at \"read\".\n");
    assert_eq!(run(9).stderr, "The run finished before the limit, after 3 rewrites.\n");
}

#[test]
fn dump_dir_has_the_graph_after_each_pass_that_changed_it() {
    let folder = folder();
    folder.succeed("optimize in.pbtxt -o out.pb --fetch y --dump-dir dumps/run");
    let files = std::fs::read_dir(folder.path("dumps/run")).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["000-input.pb", "001-pruning.pb", "002-arithmetic.pb"]);
    assert_eq!(folder.read("dumps/run/002-arithmetic.pb"), folder.read("out.pb"));
    folder.refuse("optimize in.pbtxt -o other.pb --dump-dir out.pb", "cannot make the folder");
}

#[test]
fn dump_dir_has_the_dumps_of_one_run_and_keeps_other_files() {
    let folder = folder();
    folder.succeed("optimize in.pbtxt --dry-run --fetch y --dump-dir .");
    folder.write("007-mine.pb", "");
    let said = folder.succeed("optimize in.pbtxt --dry-run --fetch y --dump-dir . --passes arithmetic").stderr;
    assert_eq!(folder.names(), ["000-input.pb", "001-arithmetic.pb", "007-mine.pb", "in.pbtxt"]);
    assert!(said.contains("007-mine.pb\" is not a dump of this run"), "{said}");
}
