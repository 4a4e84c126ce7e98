//! The examples, `plugin check` and `plugin new`.

use super::*;

#[test]
fn the_examples_rewrite_by_shapes_and_parameters() {
    let folder = Folder::with_plugin("drop_reshapes", &sample("shapes"));
    folder.add_rust_example();
    let optimize = "optimize in.pb -o out.pb --plugin librust.so --plugin libdrop_reshapes.so --passes drop_reshapes";
    for (flags, expected) in [
        ("", ["Reshape", "Identity", "Reshape"]),
        ("--plugin-option transpose_to_reshape.min_rank=4", ["Transpose", "Identity", "Reshape"]),
        ("--plugin-option drop_reshapes.scope=other/", ["Reshape", "Reshape", "Reshape"]),
    ] {
        folder.succeed(&format!("{optimize} {flags}"));
        let after = folder.graph("out.pb");
        assert_eq!(["turned", "same", "y"].map(|name| named(&after, name).op.as_str()), expected);
    }
}

#[test]
fn check_shows_what_is_registered_and_passes_a_valid_plugin() {
    let folder = Folder::new();
    folder.add_rust_example();
    let check = "plugin check librust.so --plugin-option swap_op.from=Identity --plugin-option swap_op.to=Snapshot";
    let words = folder.succeed(check).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["swap_op CPU yes remap", "swap_op dense 1 Snapshot", "follows the plugin API"] {
        assert_has(&words, part);
    }
}

#[test]
fn check_compares_results_on_the_samples_and_on_the_authors_models() {
    let folder = Folder::with("mine.pbtxt", placeholder("x", &[-1, 3]) + &node("y", "Cosh", "x", T));
    folder.add_rust_example();
    let swap = |from: &str| {
        format!("plugin check librust.so --plugin-option swap_op.from={from} --plugin-option swap_op.to=Tanh")
    };
    assert_has(&folder.exit_with(1, &swap("Relu")).stdout, "swap_op on the sample \"dense\"");
    folder.succeed(&swap("Cosh"));
    assert_has(&folder.exit_with(1, &(swap("Cosh") + " mine.pbtxt")).stdout, "swap_op on the sample \"mine.pbtxt\"");
}

#[test]
fn check_finds_api_violations_and_nondeterminism() {
    let folder = Folder::scripted("");
    for (act, fault) in [
        ("pid", "two runs give different results: node \"stamp\" (NoOp) differs in the attr \"meta\""),
        ("address-raw", "the attr \"meta\" of node \"stamp\""),
        ("segfault", "scripted on the sample \"dense\": it crashed"),
        ("nothing", "it returned nothing"),
        ("leak", "a create_func and no destroy_func"),
    ] {
        assert_has(&folder.act(act, "plugin check libscripted.so", 1).stdout, fault);
    }
    assert_has(&folder.act("", "plugin check libscripted.so", 0).stderr, "changed nothing");
    assert_eq!(folder.count_calls("init"), 2);
}

#[test]
fn a_new_plugin_builds_and_works_and_its_panic_is_a_status() {
    let folder = Folder::with("in.pb", binary("GraphDef", &sample("function")));
    assert_has(&folder.succeed("plugin new My-Plugin").stdout, "libmy_plugin.so");
    folder.refuse("plugin new My-Plugin", "the folder is not empty");
    let build = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(folder.path("My-Plugin")).args(["build", "--offline", "--quiet", "--target-dir", "../built"]);
        assert_cmd::Command::from_std(cargo).assert().success().stderr("");
    };
    build();
    assert_has(&folder.succeed("plugin check built/debug/libmy_plugin.so").stdout, "Square");
    let optimize = "optimize in.pb -o out.pbtxt --plugin built/debug/libmy_plugin.so --passes my_plugin";
    for (rank, op) in [(2, "\"Square\""), (3, "\"Mul\"")] {
        folder.succeed(&format!("{optimize} --plugin-option my_plugin.min_rank={rank}"));
        assert_has(&folder.text("out.pbtxt"), op);
    }

    let source = folder.text("My-Plugin/src/lib.rs");
    folder.write("My-Plugin/src/lib.rs", source.replace("node.inputs.remove(1)", "node.inputs.remove(7)"));
    build();
    assert_has(&folder.act("", optimize, 3).stderr, "it reported INTERNAL: panicked: removal index (is 7)");
}
