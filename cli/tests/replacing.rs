//! A run deletes only what it replaces, and opens nothing to more readers than it had.

#![cfg(target_os = "linux")]

mod common;

use std::{
    fs::{self, File},
    os::unix::fs::{MetadataExt, chown},
};

use common::{Folder, GRAPH};

const DATA: &str = "variables/variables.data-00000-of-00001";

impl Folder {
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        String::from_utf8(self.shell(&format!("umask 022; {script}")).assert().success().get_output().stdout.clone())
            .unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().mode() & 0o7777
    }

    /// Expects a refusal that leaves every file as it was.
    #[track_caller]
    fn refuse_harmlessly(&self, arguments: &str, cause: &str) {
        let state = || self.sh("find . -type f -exec cksum {} + | sort");
        let before = state();
        self.refuse(arguments, cause);
        assert_eq!(state(), before, "{arguments}");
    }
}

#[test]
fn a_file_that_was_added_to_an_output_keeps_it_from_being_replaced() {
    let folder = Folder::with_fixtures();
    folder.succeed("optimize module -o out");
    let added = [
        "assets.extra/tf_serving_warmup_requests",
        "assets/mine",
        "variables/variables.data-00000-of-00001_epoch3",
        "variables/best.index",
        "debug/log",
        "saved_model.pbtxt",
    ];
    for name in added {
        folder.write(&format!("out/{name}"), "mine");
        for command in ["optimize", "optimize --freeze", "optimize --dry-run", "convert"] {
            folder.refuse_harmlessly(
                &format!("{command} module -o out"),
                &format!("it holds {name:?} besides a SavedModel"),
            );
        }
        fs::remove_file(folder.path(&format!("out/{name}"))).unwrap();
    }
    // The earlier model's own assets and weights go with it.
    folder.write("plain.pbtxt", GRAPH);
    folder.succeed("optimize plain.pbtxt -o out --freeze --fetch y");
    assert_eq!(folder.sh("find out -mindepth 1"), "out/saved_model.pb\n");
    assert_eq!(folder.names(), ["module", "out", "plain.pbtxt", "training"]);
}

#[test]
fn no_output_takes_the_place_of_a_file_that_the_run_reads() {
    let folder = Folder::with_fixtures();
    folder.sh("cp -R module newer; cp -R module out; mkdir out/assets.extra d; cp -R module out/assets.extra/original");
    folder.write("in.pbtxt", GRAPH);
    folder.write("config.pbtxt", "constant_folding: OFF");
    folder.write("ops.pbtxt", "op { name: 'Custom' }");
    folder.succeed("run in.pbtxt --save-inputs x.npz");
    folder.succeed("convert in.pbtxt -o d/001-pruning.pb");
    folder.sh("ln -s x.npz x.json");
    for (arguments, cause) in [
        ("optimize module --freeze --checkpoint newer -o newer", "a file that the run reads, which would be lost"),
        ("optimize module --verify --checkpoint newer -o newer", "a file that the run reads, which would be lost"),
        ("optimize out/assets.extra/original -o out --freeze", "a part of the model, which would be lost"),
        ("convert out/assets.extra/original -o out", "a part of the model, which would be lost"),
        ("convert module -o module/fingerprint.pb", "it is the model"),
        ("convert module -o module/variables/graph.pb", "it is inside the model"),
        ("convert training/ckpt.meta -o training/ckpt.index --format pb", "it is the model"),
        ("optimize in.pbtxt -o config.pbtxt --config config.pbtxt", "it is a file that the run reads"),
        ("optimize in.pbtxt -o ops.pbtxt --op-defs ops.pbtxt", "it is a file that the run reads"),
        ("optimize in.pbtxt --dry-run --verify --inputs x.npz --report x.json", "it is a file that the run reads"),
        ("run in.pbtxt --inputs x.npz -o x.npz", "it is a file that the run reads"),
        ("optimize d/001-pruning.pb --dry-run --dump-dir d", "a part of the model, which would be lost"),
        ("optimize in.pbtxt -o d/000-input.pb --dump-dir d", "the output, which would be lost"),
        ("optimize module -o newer --dump-dir newer/dumps", "it is inside the output"),
    ] {
        folder.refuse_harmlessly(arguments, cause);
    }
}

#[test]
fn a_model_that_replaces_itself_leaves_the_rest_of_its_folder_alone() {
    let folder = Folder::with_fixtures();
    let others = [".git/config", "README", "variables/best.index", "assets/mine", "saved_model.pbtxt"];
    others.iter().for_each(|name| folder.write(&format!("module/{name}"), "mine"));
    let inode = |name: &str| folder.path(name).metadata().unwrap().ino();
    let before = [inode("module"), inode(&format!("module/{DATA}"))];
    folder.succeed("optimize module -o module --deny-warnings");
    assert_eq!([inode("module"), inode(&format!("module/{DATA}"))], before);
    folder.succeed("optimize module/saved_model.pb -o module --freeze --deny-warnings");
    assert!(others.iter().all(|name| folder.text(&format!("module/{name}")) == "mine"));
    assert!(!folder.path(&format!("module/{DATA}")).exists() && !folder.path("module/fingerprint.pb").exists());
    folder.succeed("check module");

    folder.succeed("convert module -o module --format saved-model-text");
    assert!(!folder.path("module/saved_model.pb").exists());
    folder.write("module/saved_model.pb", "mine");
    folder.refuse_harmlessly(
        "convert module/saved_model.pbtxt -o module --format saved-model-text",
        "would load its saved_model.pb",
    );
}

#[test]
fn only_what_belongs_to_a_model_is_copied_and_the_rest_is_named() {
    let folder = Folder::with_fixtures();
    let foreign = [".env", ".git/config", "assets/.secret", "notes.txt"];
    foreign.iter().chain(&["tfhub_module.pb"]).for_each(|name| folder.write(&format!("module/{name}"), "key"));
    for command in ["optimize module/saved_model.pb --freeze -q", "convert module"] {
        let said = folder.succeed(&format!("{command} -o public")).stderr;
        assert!(said.contains(r#"are not copied: ".env", ".git", "notes.txt", "assets/.secret""#), "{said}");
        assert_eq!(folder.sh("grep -rlx key public"), "public/tfhub_module.pb\n");
    }
    folder.exit_with(1, "optimize module -o denied --deny-warnings");
}

#[test]
fn outputs_inside_the_input_are_not_copied_into_each_other() {
    let folder = Folder::with_fixtures();
    let said = ["a", "b", "c"].map(|name| folder.succeed(&format!("optimize module -o module/{name} --deny-warnings")));
    assert_eq!(folder.sh("find module -mindepth 2 -name saved_model.pb").lines().count(), 3);
    assert!(said[2].stderr.contains(r#"other models in the input's folder are not copied: "a", "b""#));
}

#[test]
fn a_missing_checkpoint_shard_or_asset_is_a_warning() {
    for (gone, word) in [("variables", "checkpoint"), (DATA, "checkpoint"), ("assets", "asset \"words.txt\"")] {
        let folder = Folder::with_fixtures();
        folder.sh(&format!("rm -r module/{gone}"));
        let said = folder.exit_with(1, "optimize module -o out --deny-warnings").stderr;
        assert!(said.contains(&format!("warning: the {word}")), "{said}");
    }
}

#[test]
fn what_is_replaced_keeps_its_mode() {
    let folder = Folder::with_fixtures();
    let modes = |name: &str| folder.sh(&format!("find {name} -printf '%m %y\\n' | sort -u"));
    folder.sh("chmod -R u=rwX,go=rX module; cp -R module private; chmod -R go= private");
    for arguments in
        ["module -o private", "private -o private --freeze", "module -o private --freeze --format saved-model-text"]
    {
        folder.sh(&format!(r#""$grapline" optimize {arguments}"#));
        assert_eq!(modes("private"), "600 f\n700 d\n", "{arguments}");
    }
}

#[test]
fn what_is_replaced_keeps_its_owner() {
    const OTHER: u32 = 4321;
    let folder = Folder::with_fixtures();
    folder.succeed("convert module -o out.pb");
    if chown(folder.path("out.pb"), Some(OTHER), Some(OTHER)).is_err() {
        return eprintln!("only root can give a file away");
    }
    folder.succeed("optimize module -o out --freeze");
    folder.sh(&format!("chown -R {OTHER}:{OTHER} out"));
    for arguments in ["module -o out.pb", "module -o out", "out -o out --freeze"] {
        folder.succeed(&format!("optimize {arguments}"));
        assert_eq!(folder.sh("find out out.pb -printf '%U:%G\\n' | sort -u"), format!("{OTHER}:{OTHER}\n"));
    }
}

#[test]
fn a_file_that_is_replaced_keeps_its_access_control_list() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    const NAME: &str = "system.posix_acl_access";
    // The owner writes, user 4321 reads, and the group and all others do nothing.
    let entries = [(1u16, 6u16, u32::MAX), (2, 4, 4321), (4, 0, u32::MAX), (16, 4, u32::MAX), (32, 0, u32::MAX)];
    let entries =
        entries.map(|(tag, may, id)| [&tag.to_le_bytes()[..], &may.to_le_bytes(), &id.to_le_bytes()].concat());
    let (acl, folder) = ([&2u32.to_le_bytes()[..], &entries.concat()].concat(), Folder::with("m.pbtxt", GRAPH));
    if setxattr(folder.path("m.pbtxt"), NAME, &acl, XattrFlags::empty()).is_err() {
        return eprintln!("this file system has no access control lists");
    }
    folder.succeed("optimize m.pbtxt -o m.pbtxt");
    let mut now = [0; 64];
    let size = getxattr(folder.path("m.pbtxt"), NAME, &mut now[..]).unwrap();
    assert_eq!(now[..size], acl);
}

#[test]
fn a_new_output_is_closed_to_those_who_cannot_read_its_input() {
    for (closed, expected) in [
        ("", 0o644),
        ("module", 0o600),
        ("module/saved_model.pb", 0o600),
        ("module/variables", 0o600),
        (&format!("module/{DATA}"), 0o600),
    ] {
        let folder = Folder::with_fixtures();
        folder.sh(&format!("chmod -R u=rwX,go=rX module; chmod go= training {closed}"));
        folder.sh(r#""$grapline" optimize module --freeze -o out.pb --dump-dir d && "$grapline" optimize module --freeze -o out"#);
        assert_eq!(
            [folder.mode("out.pb"), folder.mode("d/000-input.pb"), folder.mode("out") & 0o666],
            [expected; 3],
            "{closed}"
        );
    }
    let folder = Folder::with_fixtures();
    folder.sh(r#"chmod -R u=rwX,go=rX module; chmod o= module/variables; "$grapline" optimize module -o out"#);
    assert_eq!([folder.mode("out"), folder.mode("out/variables")], [0o755, 0o750]);
    folder.succeed("optimize module -o module --freeze");
    assert_eq!(folder.mode("module/saved_model.pb"), 0o640);
}

#[test]
fn a_folder_that_another_run_is_replacing_is_left_to_it() {
    let folder = Folder::with_fixtures();
    folder.succeed("convert module -o out");
    let lock = File::open(folder.path("out")).unwrap();
    lock.lock().unwrap();
    for input in ["module", "out"] {
        folder.refuse_harmlessly(&format!("optimize {input} -o out --freeze"), "another run is replacing it");
    }
    lock.unlock().unwrap();
    folder.succeed("optimize module -o out --freeze");
}

#[test]
fn a_folder_that_cannot_be_renamed_is_filled_where_it_is() {
    let folder = Folder::with_fixtures();
    let twice = |model: &str, output: &str| {
        let write = format!(r#""$grapline" optimize {model} -o {output}"#);
        format!(r#"{write} && {write} --freeze && "$grapline" check {output} && ls -A {output}"#)
    };
    assert_eq!(folder.sh(&format!("mkdir here; cd here; {}", twice("../module", "."))), "assets\nsaved_model.pb\n");

    // The mount is seen by this one shell, and is gone with it.
    let mounted = |script: &str| {
        let script = format!("mkdir -p disk; mount -t tmpfs tmpfs disk && mkdir disk/lost+found && {script}");
        folder.shell(r#"unshare --map-root-user --mount sh -c "$script""#).env("script", script).assert()
    };
    if mounted("true").try_success().is_err() {
        return eprintln!("nothing can be mounted here");
    }
    mounted(&twice("module", "disk")).success().stdout("assets\nlost+found\nsaved_model.pb\n");
    let onto_file = r#"touch disk/a out.pb; mount --bind disk/a out.pb; "$grapline" convert absent -o out.pb 2>&1"#;
    let said = mounted(onto_file).code(2).get_output().stdout.clone();
    assert!(String::from_utf8(said).unwrap().contains("mount its folder instead"));
}

#[test]
fn an_output_that_a_chain_of_the_inputs_links_leads_through_is_not_replaced() {
    let folder = Folder::with_fixtures();
    folder.sh("cp -r module out; mv module/variables store; rm -r out/variables");
    folder.sh("ln -s ../store out/variables; ln -s ../out/variables module/variables");
    folder.refuse_harmlessly("optimize module -o out --freeze", "which would be lost");
    assert!(folder.path("module").join(DATA).is_file());
}

#[test]
fn freezing_in_place_loses_no_weights_that_it_did_not_freeze() {
    let folder = Folder::with_fixtures();
    folder.sh("cp -r module/variables other");
    folder.refuse_harmlessly("optimize module -o module --freeze --checkpoint other/variables", "would be lost");
    folder.succeed("optimize module -o module --freeze --checkpoint module/variables/variables");
}

#[test]
fn a_model_that_the_target_refuses_does_not_replace_its_input() {
    let folder = Folder::with_fixtures();
    folder.sh("echo '{version: 1, ops: [Const]}' > none.yaml");
    let said = folder.sh("$grapline optimize module -o module --freeze --target none.yaml 2>&1; echo exit $?");
    assert!(said.contains("the model is not replaced") && said.ends_with("exit 1\n"), "{said}");
    assert!(folder.path("module").join(DATA).is_file());
}
