//! A plugin's failure is contained, explained, and leaves nothing behind.

use std::{fs, process::Stdio, thread, time::Duration};

use super::*;

/// Exit 3 with the cause and no output; or, with `--keep-going`, the graph as it was.
#[track_caller]
fn assert_fails(folder: &Folder, act: &str, flags: &str, cause: &str) {
    folder.write("out.pb", "earlier");
    let arguments = format!("{OPTIMIZE} --passes scripted {flags}");
    let message = folder.act(act, &arguments, 3).stderr;
    assert_has(&message, "the plugin \"scripted\" failed: ");
    assert_has(&message, cause);
    assert_eq!(folder.read("out.pb"), b"earlier");
    assert_all_ended(folder);

    assert_has(&folder.act(act, &format!("{arguments} --keep-going"), 0).stderr, cause);
    assert_eq!(folder.read("out.pb"), folder.read("in.pb"));
}

fn eventually(is_true: impl Fn() -> bool) -> bool {
    (0..3000).any(|_| is_true() || (thread::sleep(Duration::from_millis(10)), false).1)
}

#[track_caller]
fn assert_all_ended(folder: &Folder) {
    for (call, pid) in folder.calls() {
        let has_ended = || fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"));
        assert!(eventually(has_ended), "the process that called {call} lives on");
    }
}

#[test]
fn crashes_errors_and_nonsense_are_contained() {
    let folder = Folder::scripted(&negation());
    for (act, cause) in [
        ("segfault", "it crashed with signal 11 (SIGSEGV)"),
        ("fork segfault", "SIGSEGV"),
        ("abort", "SIGABRT"),
        ("exit", "it exited with code 0"),
        ("error", "it reported INTERNAL: out of \\u{1b}[1mluck"),
        ("nothing", "it returned nothing"),
        ("garbage", "it returned no valid graph"),
        ("wild", "SIGSEGV"),
        ("huge", "past protobuf's limit"),
        ("close", ""),
    ] {
        assert_fails(&folder, act, "", cause);
    }
}

#[test]
fn a_hang_ends_at_the_timeout() {
    let folder = Folder::scripted(&negation());
    assert_fails(&folder, "fork hang", "--plugin-timeout 1.5", "it timed out after 1.5s");
    assert_has(&folder.act("stop", &format!("{OPTIMIZE} --plugin-timeout 1"), 3).stderr, "it timed out");
    assert_has(
        &folder.act("init-wait", &format!("{OPTIMIZE} --plugin-timeout 0.2"), 3).stderr,
        "loading: it timed out",
    );
    let arguments = format!("{OPTIMIZE} --set meta_optimizer_timeout_ms=300");
    assert_has(&folder.act("hang", &arguments, 3).stderr, "meta_optimizer_timeout_ms (300) ran out");
    assert_all_ended(&folder);
}

#[test]
fn a_result_that_breaks_the_graph_is_refused() {
    let (folder, x) = (Folder::scripted(&negation()), placeholder("x", &[-1, 3]));
    let int = "attr { key: 'T' value { type: DT_INT32 } }";
    let call = "attr { key: 'f' value { func { name: 'new' } } }";
    for (nodes, cause) in [
        (node("z", "Neg", "x", T), "it dropped the preserved node \"y\""),
        (node("y", "Neg", "gone", T), "node \"y\" reads \"gone\", which is not in the graph"),
        (node("y", "Neg", "x:1", T), "reads output 1 of \"x\""),
        (node("y", "Neg", "x x", T), "has 2 inputs"),
        (node("y", "Neg", "x", ""), "lacks the attr \"T\""),
        (node("y", "Neg", "x", int), "the fetched node \"y\" no longer gives float32"),
        (node("y", "NoOp", "", ""), "no longer gives float32 as output 0"),
        (node("y", "Neg", "z", T) + &node("z", "Neg", "y", T), "form a cycle"),
        (node("y", "Neg", "x", T).repeat(2), "two nodes are named \"y\""),
        (node("y", "Neg", "x", &format!("device: 'here' {T}")), "not a valid device name"),
        (node("y", "Custom", "x", call), "a plugin cannot add functions"),
    ] {
        folder.reply(0, &format!("{x}{nodes}"));
        assert_fails(&folder, "", "", cause);
    }
    folder.reply(0, "versions { producer: 1 }");
    assert_fails(&folder, "", "", "there is no node in it");
}

#[test]
fn a_broken_body_undoes_the_top_graph_too() {
    let folder = Folder::scripted(&sample("function"));
    folder.reply(0, &sample("function").replace("\"Identity\"", "\"Neg\""));
    let boundary =
        |name, op, input, index| node(name, op, input, &format!("{T} attr {{ key: 'index' value {{ i: {index} }} }}"));
    for (op, index, cause) in [
        ("Neg", 1, "in function \"body\", it broke the graph: node \"a\" changes the function's arguments"),
        ("Custom", 0, "give its signature with --op-defs"),
    ] {
        folder.reply(
            1,
            &[boundary("a", "_Arg", "", index), node("n", op, "a", T), boundary("b_RetVal", "_Retval", "n", 0)]
                .concat(),
        );
        assert_fails(&folder, "", "", cause);
    }
}

#[test]
fn a_process_address_is_not_handed_over() {
    let folder = Folder::scripted(&negation());
    for act in ["address-int", "address-raw", "address-text"] {
        assert_fails(&folder, act, "", "an address of its own process in the attr \"meta\" of node \"stamp\"");
    }
}

#[test]
fn printing_and_reading_leave_the_standard_streams_alone() {
    let folder = Folder::scripted(&negation());
    let mut command = folder.command("optimize - -o - --format pb --plugin libscripted.so");
    let run =
        command.env("ACT", "print").write_stdin(folder.read("in.pb")).assert().success().stdout(folder.read("in.pb"));
    assert_has(&String::from_utf8_lossy(&run.get_output().stderr), "chatter, having read -1");
}

#[test]
fn no_process_outlives_the_host() {
    let folder = Folder::scripted(&negation());
    folder.act("fork", OPTIMIZE, 0);
    assert_all_ended(&folder);

    folder.write("calls.txt", "");
    let mut host = folder.process(OPTIMIZE).env("ACT", "fork hang").stderr(Stdio::null()).spawn().unwrap();
    let has_forked = eventually(|| folder.count_calls("fork") == 1);
    host.kill().unwrap();
    host.wait().unwrap();
    assert!(has_forked);
    assert_all_ended(&folder);
}

#[test]
fn no_process_outlives_a_signal_at_any_moment() {
    let folder = Folder::scripted(&negation());
    let place = folder.path("").canonicalize().unwrap();
    let works_here = |process: fs::DirEntry| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == place);
    common::signals::at_random_moments(folder.process(OPTIMIZE).env("ACT", "fork"), 30, |status| {
        assert!(eventually(|| !fs::read_dir("/proc").unwrap().flatten().any(works_here)), "after {status}");
    });
}

#[test]
fn other_plugins_go_on_after_one_is_undone() {
    let folder = Folder::scripted(&negation());
    folder.add_rust_example();
    let flags = "--plugin librust.so --plugin-option swap_op.from=Neg --plugin-option swap_op.to=Abs --keep-going";
    assert_has(&folder.act("abort", &format!("{OPTIMIZE} {flags}"), 0).stderr, "scripted (failed)");
    assert_eq!(ops(&folder.graph("out.pb")), ["Placeholder", "Abs"]);
}

#[test]
fn no_report_has_the_value_of_an_option() {
    let folder = Folder::with("in.pbtxt", negation());
    folder.add_rust_example();
    // The plugin's own error quotes an op that it does not know.
    for (code, value) in [(0, "Softsign"), (3, "SECRET")] {
        let flags = format!("--plugin librust.so --plugin-option swap_op.from={value} --plugin-option swap_op.to=Abs");
        folder.exit_with(
            code,
            &format!("optimize in.pbtxt --dry-run {flags} --report r.json --report r.md --report r.html"),
        );
        for text in ["r.json", "r.md", "r.html"].map(|name| folder.text(name)) {
            assert!(text.contains("swap_op.from=") && !text.contains(value), "{text}");
        }
    }
}

#[test]
fn a_process_that_was_stopped_ends_with_the_host() {
    let folder = Folder::scripted(&negation());
    folder.write("calls.txt", "");
    let mut host = folder.process(OPTIMIZE).env("ACT", "stop").stderr(Stdio::null()).spawn().unwrap();
    let is_stopped = |(_, pid): &(String, String)| {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") T"))
    };
    let has_stopped = eventually(|| folder.calls().iter().any(is_stopped));
    host.kill().unwrap();
    host.wait().unwrap();
    assert!(has_stopped);
    assert_all_ended(&folder);
}
