//! What the executable says about itself.

mod common;

use common::Folder;

#[test]
fn it_tells_its_version() {
    assert_eq!(Folder::new().succeed("--version").stdout, format!("grapline {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn each_command_has_examples() {
    for command in ["", "optimize", "inspect", "convert", "run", "verify", "diff", "check", "passes", "plugin"] {
        let help = Folder::new().succeed(&format!("{command} --help")).stdout;
        assert!(help.contains(&format!("Examples:\n  grapline {command}")), "{help}");
    }
}

#[test]
fn completions_know_the_commands_and_flags() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.succeed(&format!("completions {shell}")).stdout;
        assert!(["optimize", "numerics", "freeze"].iter().all(|word| script.contains(word)), "{shell}");
    }
    folder.refuse("completions cmd", "possible values: bash");
}
