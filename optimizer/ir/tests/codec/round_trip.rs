//! Whatever was not edited is written back unchanged.

use bytes::Bytes;
use grapline_ir::{Op, Operation};
use grapline_proto::{descriptor, pb, wire};
use prost::Message;
use prost_reflect::{Kind, MessageDescriptor};

use crate::{SAMPLE, binary, decode, touch_every_node};

/// Adds an unknown field to `message` and to every message in it, each with a unique marker.
fn with_unknown_fields(schema: &MessageDescriptor, message: &[u8], marks: &mut Vec<String>) -> Vec<u8> {
    let mut out = Vec::new();
    for field in wire::fields(message).map(Result::unwrap) {
        match schema.get_field(field.number).unwrap().kind() {
            Kind::Message(inner) => {
                wire::put_delimited(
                    &mut out,
                    field.number,
                    &with_unknown_fields(&inner, field.bytes().unwrap(), marks),
                );
            }
            _ => out.extend_from_slice(field.raw),
        }
    }
    // A map entry never gains fields.
    if !schema.is_map_entry() {
        let mark = format!("<{} {}>", schema.name(), marks.len());
        wire::put_delimited(&mut out, 1000, mark.as_bytes());
        marks.push(mark);
    }
    out
}

#[test]
fn an_unedited_graph_keeps_its_bytes() {
    let file = with_unknown_fields(&descriptor("GraphDef"), &binary(SAMPLE), &mut Vec::new()).into();
    assert_eq!(decode(&file).unwrap().encode().into_bytes(), file);
}

#[test]
fn edited_nodes_and_functions_keep_every_field_known_or_not() {
    let mut marks = Vec::new();
    let file = Bytes::from(with_unknown_fields(&descriptor("GraphDef"), &binary(SAMPLE), &mut marks));
    let mut program = decode(&file).unwrap();
    assert!(program.function("halves").unwrap().body().is_some());
    touch_every_node(&mut program);
    let written = program.encode().into_bytes();

    assert_ne!(written, file);
    for mark in marks {
        assert_eq!(String::from_utf8_lossy(&written).matches(&mark).count(), 1, "{mark}");
    }
    assert_eq!(pb::GraphDef::decode(written).unwrap(), pb::GraphDef::decode(file).unwrap());
}

#[test]
fn a_node_that_becomes_another_op_loses_only_its_full_type() {
    let mut program = decode(&binary(SAMPLE)).unwrap();
    program.graph.set_operation(program.graph.find("x").unwrap(), Operation::new(Op::NoOp));
    let node = pb::GraphDef::decode(program.encode().into_bytes()).unwrap().node.remove(0);
    assert_eq!((node.op.as_str(), node.device.as_str(), node.experimental_type), ("NoOp", "/cpu:0", None));
    assert_eq!(node.experimental_debug_info.unwrap().original_node_names, ["input"]);
}

#[test]
fn a_dropped_function_takes_only_its_own_gradient_entry_along() {
    let mut program = decode(&binary(SAMPLE)).unwrap();
    program.retain_functions(|function| function.name() != "halves");
    let library = pb::GraphDef::decode(program.encode().into_bytes()).unwrap().library.unwrap();
    assert_eq!((library.function.len(), library.gradient.len(), library.registered_gradients.len()), (1, 0, 1));
}

#[test]
fn the_weight_of_an_edited_node_is_not_copied() {
    let tensor =
        format!("dtype: DT_UINT8 tensor_shape {{ dim {{ size: 50000 }} }} tensor_content: '{}'", "w".repeat(50_000));
    let file =
        binary(&format!("node {{ name: 'w' op: 'Const' attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}"));
    let mut program = decode(&file).unwrap();
    touch_every_node(&mut program);
    let weight = program.encode().into_pieces().into_iter().find(|piece| piece.len() >= 50_000).unwrap();
    assert!(file.as_ptr_range().contains(&weight.as_ptr()));
}
