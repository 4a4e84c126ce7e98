//! Plugins from end to end, with no TensorFlow. Those in C are compiled here.

#![cfg(target_os = "linux")]

mod authoring;
#[path = "../common/mod.rs"]
mod common;
mod failures;
mod graphs;
mod host_functions;
mod loading;
mod manual;
mod schedule;
mod verification;

use std::{path::Path, process::Command};

use grapline_proto::pb;
use prost::Message;

use common::{Folder, Printed, binary};

const T: &str = "attr { key: 'T' value { type: DT_FLOAT } }";
const OPTIMIZE: &str = "optimize in.pb -o out.pb --plugin libscripted.so";

/// A node in text format. `inputs` are separated by spaces.
fn node(name: &str, op: &str, inputs: &str, rest: &str) -> String {
    let inputs: String = inputs.split_whitespace().map(|input| format!("input: '{input}' ")).collect();
    format!("node {{ name: '{name}' op: '{op}' {inputs}{rest} }}\n")
}

fn placeholder(name: &str, sizes: &[i64]) -> String {
    let dims: String = sizes.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let shape = format!("attr {{ key: 'shape' value {{ shape {{ {dims} }} }} }}");
    node(name, "Placeholder", "", &format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} {shape}"))
}

/// `y = -x`.
fn negation() -> String {
    placeholder("x", &[-1, 3]) + &node("y", "Neg", "x", T)
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/../optimizer/pipeline/src/plugin/samples/{name}.pbtxt",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn ops(graph: &pb::GraphDef) -> Vec<&str> {
    graph.node.iter().map(|node| node.op.as_str()).collect()
}

fn named<'a>(graph: &'a pb::GraphDef, name: &str) -> &'a pb::NodeDef {
    graph.node.iter().find(|node| node.name == name).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

impl Folder {
    /// Has `graph` as `in.pb`, and `libNAME.so` built from `tests/plugins/c/NAME.c`.
    fn with_plugin(name: &str, graph: &str) -> Self {
        let folder = Self::with("in.pb", binary("GraphDef", graph));
        folder.compile(&format!("lib{name}.so"), &format!("C/{name}.c"));
        folder
    }

    fn scripted(graph: &str) -> Self {
        Self::with_plugin("scripted", graph)
    }

    /// In `arguments`, `C/` is the folder of the C plugins.
    fn compile(&self, library: &str, arguments: &str) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let arguments = arguments.split(' ').map(|argument| match argument.strip_prefix("C/") {
            Some(file) => root.join("tests/plugins/c").join(file),
            None => argument.into(),
        });
        let mut cc = Command::new("cc");
        cc.current_dir(self.path(""))
            .args(["-shared", "-fPIC", "-o", library, "-I"])
            .arg(root.join("plugin-abi/include"));
        assert!(cc.args(arguments).status().unwrap().success());
    }

    /// The Rust example, which Cargo has built beside this test, as `librust.so`.
    fn add_rust_example(&self) {
        let built = std::env::current_exe().unwrap().with_file_name("libgrapline_example_plugin.so");
        std::os::unix::fs::symlink(built, self.path("librust.so")).unwrap();
    }

    /// What the scripted plugin is to return for the graph of this number.
    fn reply(&self, number: usize, graph: &str) {
        self.write(&format!("reply{number}.pb"), binary("GraphDef", graph));
    }

    fn graph(&self, name: &str) -> pb::GraphDef {
        pb::GraphDef::decode(&self.read(name)[..]).unwrap()
    }

    /// Runs with the scripted plugin told to do `act`, and expects this exit code.
    #[track_caller]
    fn act(&self, act: &str, arguments: &str, code: i32) -> Printed {
        self.write("calls.txt", "");
        let output = self.command(arguments).env("ACT", act).assert().code(code).get_output().clone();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Printed { stdout, stderr }
    }

    /// The scripted plugin's calls in the last [`Self::act`], each with its process.
    fn calls(&self) -> Vec<(String, String)> {
        let text = self.text("calls.txt");
        text.lines().filter_map(|line| line.split_once(' ')).map(|(call, pid)| (call.into(), pid.into())).collect()
    }

    fn count_calls(&self, name: &str) -> usize {
        self.calls().iter().filter(|(call, _)| call == name).count()
    }
}
