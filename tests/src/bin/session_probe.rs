//! Runs whole graphs in the built-in engine for the conformance suite, with state kept from run to run.
//!
//! A request with a `graph` starts a session, and each one after it is a run: it names `feeds`, `fetches` and
//! `targets`, and holds the fed tensors in `_inputs`. With `--list`, it prints the ops that the engine runs.

use std::{env, error::Error, fs};

use grapline_execute::{Files, Session, supports};
use grapline_ir::{CustomOps, Op, Operation, Program, Tensor};
use grapline_tests::probe::{self, Answer};
use prost::bytes::Bytes;

struct AnyFile;

impl Files for AnyFile {
    fn saved_tensor(&self, _: &[u8], _: &str) -> Result<Tensor, String> {
        Err("the probe reads no checkpoint".to_owned())
    }

    fn asset(&self, path: &[u8]) -> Result<Bytes, String> {
        fs::read(&*String::from_utf8_lossy(path)).map(Bytes::from).map_err(|error| error.to_string())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    if env::args().any(|argument| argument == "--list") {
        Op::all().iter().filter(|&&op| supports(op)).for_each(|op| println!("{}", op.name()));
        return Ok(());
    }
    probe::serve(|requests| requests.chunk_by(|_, next| next.bytes("graph").is_none()).flat_map(session).collect())
}

fn session(requests: &[Operation]) -> Vec<Result<Answer, String>> {
    let graph = requests[0].bytes("graph").expect("the first request has a graph");
    let program = Program::decode(graph, &CustomOps::default()).expect("the graph is well formed");
    let mut session = Session::new(&program).with_files(&AnyFile);
    let answer = |request: &Operation| {
        let value = |name: &Bytes| {
            let (node, port) = grapline_ir::split_tensor_name(str::from_utf8(name).expect("a name is text"));
            program.graph.find(node).expect("the node is there").output(port.unwrap_or(0) as usize)
        };
        let values = |attr| request.strings(attr).unwrap_or_default().iter().map(value);
        let feeds: Vec<_> = values("feeds").zip(probe::inputs(request).expect("the tensors are whole")).collect();
        let targets: Vec<_> = values("targets").map(|value| value.node).collect();
        let outputs = session.run(&feeds, &values("fetches").collect::<Vec<_>>(), &targets);
        outputs.map(probe::outputs).map_err(|error| format!("{:?}: {error}", error.kind))
    };
    requests.iter().map(answer).collect()
}
