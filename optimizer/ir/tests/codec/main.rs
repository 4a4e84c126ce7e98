//! Binary `GraphDef` to the IR and back.

mod keeps;
mod properties;
mod refuses;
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

/// Makes every node be encoded anew, though it means the same.
fn touch_every_node(program: &mut Program) {
    for graph in program.graphs_mut() {
        for id in graph.nodes().map(|(id, _)| id).collect::<Vec<_>>() {
            graph.edit_attrs(id, |_| {});
        }
    }
}
