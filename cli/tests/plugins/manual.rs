//! Runs the commands of the README and of `docs/`, each block in a fresh folder with the files that they name.

use std::{fs, path::PathBuf};

use super::*;

/// These build, test or measure grapline itself, or need what `cargo test` may not ask for.
const NOT_RUN: &[&str] = &[
    "cargo run",
    "cargo test",
    "cargo install",
    "--release -p",
    "pip ",
    "python ",
    "venvs",
    "jq -e",
    "TF_DIR",
    "gelu",
    "://",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn page(name: &str) -> String {
    fs::read_to_string(root().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A line that starts with a flag goes on with the one before it, as in a folded YAML string.
fn commands(block: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in block.replace("\\\n", "").lines().map(str::trim) {
        match commands.last_mut().filter(|_| line.starts_with("--")) {
            Some(command) => *command += &format!(" {line}"),
            None => commands.push(line.trim_start_matches("- ").to_owned()),
        }
    }
    commands.retain(|command| !NOT_RUN.iter().any(|part| command.contains(part)));
    commands
}

/// The commands of each shell block, and those of each CI job that concern the model.
fn scripts(page: &str) -> Vec<Vec<String>> {
    let of_job = |job| {
        commands(job).into_iter().filter(|line| line.starts_with("grapline ") || line.starts_with("mkdir ")).collect()
    };
    let scripts = blocks(page, "sh").map(commands).chain(blocks(page, "yaml").map(of_job));
    scripts.filter(|script| !script.is_empty()).collect()
}

fn files() -> Folder {
    let folder = Folder::new();
    let copy = format!(
        "cp -R '{0}/cli/tests/data/manual/.' . && ln -s '{0}/plugin-abi' '{0}/tests' '{0}/examples' .",
        root().display()
    );
    folder.shell(&copy).assert().success();
    folder.write("policy.yaml", blocks(&page("docs/diff-and-check.md"), "yaml").next().unwrap());
    folder.write("rewriter.yaml", blocks(&page("docs/configuration.md"), "yaml").next().unwrap());
    folder.write("scaled_weights.yaml", blocks(&page("docs/rules.md"), "yaml").nth(1).unwrap());
    folder.add_rust_example();
    fs::rename(folder.path("librust.so"), folder.path("libvendor.so")).unwrap();
    folder
}

/// A command must succeed, unless its comment gives another exit code.
fn checked(command: &str) -> String {
    let code = command.split_once("# exits with ").map_or("0", |(_, rest)| &rest[..1]);
    let without_viewer = ["| less", "| jq"].iter().fold(command, |it, viewer| it.split(viewer).next().unwrap());
    format!("{without_viewer}\n[ $? = {code} ] || exit 1\n")
}

#[test]
fn every_command_works_as_it_is_written() {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = docs.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    let (mut count, mut failures) = (0, String::new());
    for name in names.chain(["README.md".to_owned()]) {
        for script in scripts(&page(&name)) {
            count += script.len();
            let lines: String = script.iter().map(|command| checked(command)).collect();
            let folder = files();
            if lines.contains("grapline build") {
                // Only TensorFlow runs the first two.
                let earlier = if lines.contains("grapline init") { "" } else { "&& $grapline init && $grapline build" };
                folder.shell(&format!("rm -r graph.pb model.ckpt.* saved {earlier}")).assert().success();
            }
            let mut shell = folder.shell(&format!("PATH=\"${{grapline%/*}}:$PATH\"; set -x\n{lines}"));
            let output = shell.env("GITHUB_STEP_SUMMARY", "summary").env_remove("CARGO_TARGET_DIR").output().unwrap();
            if !output.status.success() {
                failures += &format!("== {name}\n{}", String::from_utf8_lossy(&output.stderr));
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
    assert!(count >= 50, "only {count} commands were found");
}
