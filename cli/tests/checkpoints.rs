//! Checkpoints that TensorFlow would not write at a test's size: compressed ones, and those too large to freeze.

mod common;

use grapline_proto::{pb, wire::put_varint};
use prost::Message;

use common::Folder;

fn masked_crc(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Appends a block that Snappy has compressed, and gives its handle.
fn put_block(file: &mut Vec<u8>, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let (mut block, mut handle) = (Vec::new(), Vec::new());
    for (key, value) in entries {
        [0, key.len(), value.len()].into_iter().for_each(|size| put_varint(size as u64, &mut block));
        block.extend([key.as_bytes(), value].concat());
    }
    block.extend([0u32, 1].into_iter().flat_map(u32::to_le_bytes));
    let mut packed = snap::raw::Encoder::new().compress_vec(&block).unwrap();
    [file.len(), packed.len()].into_iter().for_each(|size| put_varint(size as u64, &mut handle));
    packed.push(1);
    file.extend([&packed[..], &masked_crc(&packed).to_le_bytes()].concat());
    handle
}

/// A checkpoint of one vector `w`, and a graph that joins as many nodes of that variable as `copies`.
fn with_variable(data: &[u8], copies: usize) -> Folder {
    let dim = vec![pb::tensor_shape_proto::Dim { size: data.len() as i64, ..Default::default() }];
    let entry = pb::BundleEntryProto {
        dtype: pb::DataType::DtUint8.into(),
        shape: Some(pb::TensorShapeProto { dim, unknown_rank: false }),
        size: data.len() as i64,
        crc32c: masked_crc(data),
        ..Default::default()
    };
    let (header, mut index) = (pb::BundleHeaderProto { num_shards: 1, ..Default::default() }, Vec::new());
    let tensors = put_block(&mut index, &[("", header.encode_to_vec()), ("w", entry.encode_to_vec())]);
    let mut footer = [put_block(&mut index, &[]), put_block(&mut index, &[("x", tensors)])].concat();
    footer.resize(40, 0);
    let folder = Folder::with("ckpt.index", [&index[..], &footer, b"\x57\xfb\x80\x8b\x24\x75\x47\xdb"].concat());
    folder.write("ckpt.data-00000-of-00001", data);

    let names = Vec::from_iter((0..copies).map(|copy| if copy == 0 { "w".to_owned() } else { format!("w{copy}") }));
    let attr = |key: &str, value: &str| format!("attr {{ key: '{key}' value {{ {value} }} }}");
    let shape = format!("shape {{ dim {{ size: {} }} }}", data.len());
    let attrs = [attr("dtype", "type: DT_UINT8"), attr("shape", &shape), attr("shared_name", "s: 'w'")].concat();
    let variables: String =
        names.iter().map(|name| format!("node {{ name: '{name}' op: 'VariableV2' {attrs} }}")).collect();
    let attrs = [attr("T", "type: DT_UINT8"), attr("N", &format!("i: {copies}"))].concat();
    folder.write("in.pbtxt", format!("{variables} node {{ name: 'y' op: 'Pack' input: {names:?} {attrs} }}"));
    folder
}

const FREEZE: &str = "optimize in.pbtxt --freeze --checkpoint ckpt --fetch y --passes=";

#[test]
fn an_index_may_be_compressed() {
    let folder = with_variable(b"weights", 1);
    folder.succeed(&format!("{FREEZE} -o out.pbtxt"));
    assert!(String::from_utf8(folder.read("out.pbtxt")).unwrap().contains("tensor_content: \"weights\""));

    let mut index = folder.read("ckpt.index");
    index[3] ^= 1;
    folder.write("ckpt.index", index);
    folder.refuse(&format!("{FREEZE} -o out.pbtxt"), "ckpt.index: it is truncated or damaged");
}

#[test]
fn more_than_2_gib_of_weights_can_be_frozen_only_into_a_checkpoint() {
    let folder = with_variable(&b"ab".repeat(2 << 20), 513);
    let before = folder.names();
    for output in ["out.pb", "out.pbtxt", "out.meta", "out --embed-weights"] {
        folder.refuse(&format!("{FREEZE} -o {output}"), "past protobuf's limit of 2 GiB; write a SavedModel folder");
    }
    assert_eq!(folder.names(), before);
    folder.succeed(&format!("{FREEZE} -o out"));
    assert_eq!(folder.read("out/variables/variables.data-00000-of-00001"), b"ab".repeat(2 << 20));
}
