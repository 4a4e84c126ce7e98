//! However a run is interrupted, the output is either the earlier one or the complete new one.

#![cfg(target_os = "linux")]

mod common;

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::{
        fs::MetadataExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::Command,
};

use assert_cmd::assert::OutputAssertExt;
use common::{Folder, GRAPH, large_graph, signals::at_random_moments};
use rustix::process::Signal;

/// A file in each format and a folder, each after the input that it is made from.
const OUTPUTS: [(&str, &str); 3] = [("large.pb", "out.pb"), ("large.pb", "out.pbtxt"), ("module", "out")];

/// With large inputs, and a small earlier version of each output.
fn folder() -> Folder {
    let folder = Folder::with_fixtures();
    folder.write("large.pb", large_graph());
    folder.write("small.pbtxt", GRAPH);
    folder.succeed("convert small.pbtxt -o out.pb");
    folder.succeed("convert small.pbtxt -o out.pbtxt");
    folder.succeed("convert module -o out --format saved-model-text");
    folder.write("module/assets/large", large_graph());
    (0..200).for_each(|number| folder.write(&format!("module/assets/{number}"), "small"));
    folder
}

/// Every file at or below `root`, and every folder with no contents.
fn snapshot(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        pending.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let contents = if path.is_dir() { Vec::new() } else { fs::read(&path).unwrap() };
        files.insert(path.strip_prefix(root).unwrap().to_owned(), contents);
    }
    files
}

#[track_caller]
fn assert_refused(run: assert_cmd::assert::Assert, output: &str, cause: &str) {
    let message = String::from_utf8(run.code(2).get_output().stderr.clone()).unwrap();
    assert!(message.contains(&format!("error: cannot write {output}: ")) && message.contains(cause), "{message}");
}

#[test]
fn a_write_that_fails_half_way_changes_nothing() {
    let folder = folder();
    let before = snapshot(&folder.path(""));
    for (input, output) in OUTPUTS.into_iter().chain([("large.pb", "new.pb"), ("module", "new")]) {
        let script = format!(r#"ulimit -c 0; ulimit -f 64; exec "$grapline" convert {input} -o {output}"#);
        assert_refused(folder.shell(&format!("trap '' XFSZ; {script}")).assert(), output, "File too large");
        folder.shell(&script).assert().failure();
        assert!(snapshot(&folder.path("")) == before, "{output}");
    }
}

#[test]
fn a_full_disk_changes_nothing() {
    let folder = folder();
    for output in ["/dev/full", "-"] {
        let run = folder.shell(&format!(r#""$grapline" convert large.pb -o {output} > /dev/full"#)).assert();
        assert_refused(run, if output == "-" { "standard output" } else { output }, "No space left");
    }

    // The disk is seen by this one shell, and is gone with it.
    let on_small_disk = |script: &str| {
        let script = format!("mkdir -p disk; mount -t tmpfs -o size=256k tmpfs disk && {script}");
        folder.shell(r#"unshare --map-root-user --mount sh -c "$script""#).env("script", script).assert()
    };
    if on_small_disk("true").try_success().is_err() {
        return eprintln!("no small disk can be mounted here, so only /dev/full was tried");
    }
    for (input, output) in OUTPUTS {
        let convert = format!(r#""$grapline" convert {input} -o disk/{output}"#);
        let compare = format!("diff -r {output} disk/{output}; ls -A disk");
        let script = format!("cp -R {output} disk; {convert}; code=$?; {compare}; exit $code");
        let run = on_small_disk(&script).stdout(format!("{output}\n"));
        assert_refused(run, &format!("disk/{output}"), "No space left");
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_may_hold_the_input() {
    const NOBODY: u32 = 65534;
    let folder = folder();
    // Another user may not be able to reach the build folder.
    let prepare = r#"cp "$grapline" grapline; mkdir open; ln -s module link; chmod -R a=rX .; chmod a+w open"#;
    folder.shell(prepare).assert().success();
    let run = |input: &str, output: &str| {
        let mut command = Command::new(folder.path("grapline"));
        // Root may write anywhere.
        if folder.path("").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(folder.path("")).args(["optimize", input, "-o", output]).assert()
    };
    let before = OUTPUTS.map(|(_, output)| snapshot(&folder.path(output)));
    for (input, output) in OUTPUTS {
        assert_refused(run(input, output), output, ": Permission denied (os error 13)\n");
        run(input, &format!("open/{output}")).success();
    }
    run("link", "open/out").success();
    assert!(OUTPUTS.map(|(_, output)| snapshot(&folder.path(output))) == before);
    folder.shell("chmod -R u+w .").assert().success();
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = folder();
    let commands = [
        "convert large.pb -o -",
        "optimize large.pb -o - --format pbtxt",
        "optimize module -o piped",
        "optimize small.pbtxt -o piped.pb",
        "optimize --print-config",
        "inspect large.pb --json",
        "diff large.pb large.pb",
        "check small.pbtxt",
        "run small.pbtxt",
        "passes",
        "completions bash",
        "--help",
    ];
    for arguments in commands {
        let (_, closed) = io::pipe().unwrap();
        let status = folder.process(arguments).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert!(status.success(), "{arguments}: {status}");
    }
    folder.succeed("check piped");
    folder.succeed("check piped.pb");
}

#[test]
fn a_signal_at_any_moment_leaves_the_earlier_output_or_the_new_one() {
    let folder = folder();
    let names = folder.names();
    for (input, output) in OUTPUTS {
        let arguments = format!("convert {input} -o {output}");
        let earlier = snapshot(&folder.path(output));
        folder.shell(&format!("cp -R {output} training/{output}")).assert().success();
        let restore = || folder.shell(&format!("rm -rf {output} .grapline-*; cp -R training/{output} .")).assert();
        folder.succeed(&arguments);
        let new = snapshot(&folder.path(output));
        at_random_moments(&mut folder.process(&arguments), 18, |status| {
            let now = snapshot(&folder.path(output));
            assert!(now == new || now == earlier && !status.success(), "{output} is damaged after {status}");
            let mut left = folder.names();
            left.retain(|name| status.signal() != Some(Signal::KILL.as_raw()) || !name.starts_with(".grapline-"));
            assert_eq!(left, names, "after {status}");
            restore().success();
        });
    }
}
