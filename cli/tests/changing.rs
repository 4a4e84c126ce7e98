//! An input that changes during a run. A named pipe holds each run still, so the timing is certain.

#![cfg(target_os = "linux")]

mod common;

use std::{
    fs::{self, File},
    io::{self, Write},
    process::Stdio,
};

use common::{Folder, GRAPH, large_graph};

const CHANGED: &str = "it changed during the run";

impl Folder {
    /// Runs until the model is read and the `pipe` is opened, and goes on after `change`, whatever it does with that.
    #[track_caller]
    fn interrupted(
        &self,
        arguments: &str,
        pipe: &str,
        is_read: bool,
        change: impl FnOnce(&mut File),
    ) -> (Option<i32>, String) {
        self.shell(&format!("mkdir -p d; rm -f {pipe}; mkfifo {pipe}")).assert().success();
        let run = self.process(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = File::options().read(!is_read).write(is_read).open(self.path(pipe)).unwrap();
        change(&mut pipe);
        if !is_read {
            io::copy(&mut pipe, &mut io::sink()).unwrap();
        }
        drop(pipe);
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.stdout, b"", "{arguments}");
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }

    /// `optimize --verify` reads its inputs between the model and the weights.
    #[track_caller]
    fn optimize_while(&self, arguments: &str, inputs: &[u8], script: &str) -> (Option<i32>, String) {
        self.interrupted(&format!("optimize {arguments} --verify --inputs pipe"), "pipe", true, |pipe| {
            self.shell(script).assert().success();
            pipe.write_all(inputs).unwrap();
        })
    }
}

#[track_caller]
fn assert_changed((code, said): (Option<i32>, String)) {
    assert!(code == Some(2) && said.contains(CHANGED) && !said.contains("panicked"), "{code:?}: {said}");
}

fn with_graph() -> (Folder, Vec<u8>) {
    let folder = Folder::with("m.pb", large_graph());
    folder.write(
        "other.pb",
        large_graph().iter().map(|&byte| if byte == b'7' { b'8' } else { byte }).collect::<Vec<_>>(),
    );
    folder.succeed("run m.pb --save-inputs x.npz");
    let inputs = folder.read("x.npz");
    (folder, inputs)
}

#[test]
fn a_graph_that_is_overwritten_cut_short_or_replaced_gives_no_output() {
    let same_time = "touch -r m.pb other.pb; sleep 0.05; cp -p other.pb m.pb";
    for change in ["cp other.pb m.pb", same_time, ": > m.pb", "truncate -s 5000 m.pb", "mv other.pb m.pb"] {
        for output in ["-o out.pb", "-o m.pb", "-o -", "--dry-run"] {
            let (folder, inputs) = with_graph();
            let script = format!("{change}; cp m.pb expected");
            assert_changed(folder.optimize_while(&format!("m.pb {output} --report r.json"), &inputs, &script));
            assert!(!folder.path("out.pb").exists() && folder.read("m.pb") == folder.read("expected"));
            assert!(folder.text("r.json").contains(CHANGED));
        }
    }
}

#[test]
fn a_graph_that_is_only_linked_or_removed_is_still_written() {
    for change in ["ln m.pb link.pb", "chmod u-w m.pb", "rm m.pb"] {
        let (folder, inputs) = with_graph();
        assert_eq!(folder.optimize_while("m.pb -o out.pb -q", &inputs, change), (Some(0), String::new()));
        assert!(folder.read("out.pb") == large_graph());
    }
}

#[test]
fn a_change_while_the_output_is_written_fails_the_run() {
    let (folder, _) = with_graph();
    assert_changed(
        folder.interrupted("convert m.pb -o d/out.pbtxt", "d/out.pbtxt", false, |_| folder.write("m.pb", "")),
    );
}

#[test]
fn no_command_gives_a_verdict_on_a_file_that_was_cut_short() {
    for arguments in ["run m.pb --inputs pipe", "verify m.pb other.pb --inputs pipe"] {
        let (folder, inputs) = with_graph();
        assert_changed(folder.interrupted(arguments, "pipe", true, |pipe| {
            folder.write("m.pb", "");
            pipe.write_all(&inputs).unwrap();
        }));
    }
}

#[test]
fn a_saved_model_whose_files_change_is_not_mixed_with_them() {
    let freeze = r#""$grapline" optimize module -o module --freeze"#;
    let changes = [freeze, "echo c >> module/assets/words.txt", "rm module/variables/variables.index"];
    for (change, output) in changes.into_iter().flat_map(|change| [(change, "module"), (change, "out")]) {
        let folder = Folder::with_fixtures();
        folder.succeed("run module --save-inputs x.npz");
        let (arguments, script) =
            (format!("module -o {output} --signature serving_default"), format!("{change}; cp -R module expected"));
        let (code, said) = folder.optimize_while(&arguments, &folder.read("x.npz"), &script);
        assert!(
            matches!(code, Some(2 | 4)) && (said.contains(CHANGED) || change.starts_with("rm")),
            "{change}: {said}"
        );
        folder.shell("diff -r module expected").assert().success();
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn the_library_refuses_a_changed_input_and_not_its_own_output() {
    use grapline_optimizer::{Destination, FreezeOptions, Interface, Model, ReadOptions};
    let folder = Folder::with_fixtures();
    folder.write("m.pbtxt", GRAPH);
    let read = |name| Model::read(&folder.path(name).into(), &ReadOptions::default()).unwrap();
    let to = |name| Destination::new(folder.path(name).into(), None).unwrap();
    let refusal = |model: &Model, name| model.write(&to(name)).unwrap_err().to_string();
    for name in ["m.pbtxt", "module"] {
        let (model, stale) = (read(name), read(name));
        model.write(&to(name)).unwrap();
        model.write(&to(name)).unwrap();
        assert!(refusal(&stale, name).contains(CHANGED));
    }

    read("module").write(&to("newer")).unwrap();
    let (mut frozen, options) =
        (read("module"), FreezeOptions::new(to("newer").format()).checkpoint(folder.path("newer")));
    frozen.freeze(&Interface::default(), &options).unwrap();
    assert!(refusal(&frozen, "newer").contains("which the run reads"));

    let model = read("module");
    fs::remove_file(folder.path("module/variables/variables.index")).unwrap();
    assert!(refusal(&model, "out").contains(CHANGED));
}
