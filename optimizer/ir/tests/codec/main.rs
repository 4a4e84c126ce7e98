//! Binary `GraphDef` to the IR and back.

mod invalid;
mod properties;
mod round_trip;
mod signatures;

use bytes::Bytes;
use grapline_ir::{CustomOps, DecodeError, Program};
use grapline_proto::text;

/// Has something in every part of a `GraphDef`.
const SAMPLE: &str = include_str!("sample.pbtxt");

fn binary(graph: &str) -> Bytes {
    text::parse("GraphDef", graph.as_bytes()).unwrap().into()
}

fn decode(binary: &Bytes) -> Result<Program, DecodeError> {
    Program::decode(binary, &CustomOps::default())
}

/// Forces every node to be re-encoded, without changing it.
fn touch_every_node(program: &mut Program) {
    for graph in program.graphs_mut() {
        for id in graph.nodes().map(|(id, _)| id).collect::<Vec<_>>() {
            graph.edit_attrs(id, |_| {});
        }
    }
}
