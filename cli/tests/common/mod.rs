//! Runs the executable in a folder of its own.

// Each test program uses a part of this.
#![allow(dead_code)]

#[cfg(target_os = "linux")]
pub mod signals;

use std::{fs, io::Write, path::PathBuf, process};

use assert_cmd::Command;
use grapline_proto::text;
use tempfile::TempDir;

/// `y = -x`, as it is printed.
pub const GRAPH: &str = r#"node {
  name: "x"
  op: "Placeholder"
  attr {
    key: "dtype"
    value {
      type: DT_FLOAT
    }
  }
}
node {
  name: "y"
  op: "Neg"
  input: "x"
  attr {
    key: "T"
    value {
      type: DT_FLOAT
    }
  }
}
versions {
  producer: 27
}
"#;

/// The binary encoding of a `message`, such as `"GraphDef"`, that is given as text.
pub fn binary(message: &'static str, text: &str) -> Vec<u8> {
    text::parse(message, text.as_bytes()).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Too large for a pipe's buffer, with a weight that is large enough to be copied from file to file.
pub fn large_graph() -> Vec<u8> {
    let content: String = (0..50_000).map(|number| format!("{number:06}")).collect();
    let tensor = format!("dtype: DT_UINT8 tensor_shape {{ dim {{ size: 300000 }} }} tensor_content: '{content}'");
    let attrs = format!(
        "attr {{ key: 'dtype' value {{ type: DT_UINT8 }} }} attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"
    );
    binary("GraphDef", &format!("node {{ name: 'w' op: 'Const' {attrs} }} {GRAPH}"))
}

/// No server can listen on port 0. With these, a bucket's URL reaches neither a cloud nor a metadata address.
const NO_CLOUD: [(&str, &str); 5] = [
    ("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:0"),
    ("AWS_ACCESS_KEY_ID", "test-key-id"),
    ("AWS_SECRET_ACCESS_KEY", "test-secret"),
    ("AWS_MAX_ATTEMPTS", "1"),
    ("STORAGE_EMULATOR_HOST", "http://127.0.0.1:0"),
];

pub struct Folder(TempDir);

/// What a run printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, contents);
        folder
    }

    /// With the SavedModel `module`, and with a meta graph and its checkpoint in `training`.
    pub fn with_fixtures() -> Self {
        let folder = Self::new();
        let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");
        folder.shell(&format!("cp -R '{data}/module' '{data}/training' .")).assert().success();
        folder
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Replaces the first `old` in a text file.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        assert!(text.contains(old), "{old:?} is not in {name}");
        self.write(name, text.replacen(old, new, 1));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `grapline` with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.process(arguments).into()
    }

    /// The same, for a test that sets up its streams or signals it.
    pub fn process(&self, arguments: &str) -> process::Command {
        let mut command = process::Command::new(env!("CARGO_BIN_EXE_grapline"));
        command.current_dir(&self.0).envs(NO_CLOUD).env_remove("CLICOLOR_FORCE").args(arguments.split_whitespace());
        command
    }

    /// A shell script in which `$grapline` is the executable.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .current_dir(&self.0)
            .envs(NO_CLOUD)
            .env("grapline", env!("CARGO_BIN_EXE_grapline"))
            .args(["-c", script]);
        command
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> Printed {
        self.exit_with(0, arguments)
    }

    #[track_caller]
    pub fn exit_with(&self, code: i32, arguments: &str) -> Printed {
        let output = self.command(arguments).assert().code(code).get_output().clone();
        Printed { stdout: String::from_utf8(output.stdout).unwrap(), stderr: String::from_utf8(output.stderr).unwrap() }
    }

    /// The JSON of `grapline inspect`.
    #[track_caller]
    pub fn inspect(&self, model: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeed(&format!("inspect {model} --json")).stdout).unwrap()
    }

    /// Expects exit code 2, no result, and a message that has `cause` in it.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, cause: &str) {
        let run = self.command(arguments).assert().code(2).stdout("");
        let message = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(message.contains(cause), "{cause:?} is not in {message:?}");
    }
}
