//! Lets freezing follow variables through functions that contain ops without an `OpDef`.
//!
//! A body names each output that it reads, which is enough to decode it and to write it back. It does not give the
//! order of an op's outputs, which inlining needs, so these functions are made opaque again before the passes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use grapline_ir::{AttrValue, CustomOp, CustomOps, Function, Operation, Program};
use grapline_proto::pb;
use prost::Message;

/// The unknown ops that temporarily have a stub signature.
pub(super) struct StubSignatures(BTreeSet<String>);

impl StubSignatures {
    /// Decodes each function that is opaque only because it reads the outputs of unknown ops.
    pub fn add(program: &mut Program) -> Result<Self, String> {
        let list = signatures_from_use(program);
        let stubs = Self(list.op.iter().map(|op| op.name.clone()).collect());
        let mut ops = program.custom_ops().clone();
        ops.add(list);
        let holds_one = |function: &Function| function.operations().any(|it| stubs.0.contains(it.op_name()));
        read_again(program, &ops, |function| function.body().is_none() && holds_one(function))?;
        Ok(stubs)
    }

    pub fn remove(self, program: &mut Program) -> Result<(), String> {
        if self.0.is_empty() {
            return Ok(());
        }
        let is_stub = |it: &Operation| it.signature().is_some() && self.0.contains(it.op_name());
        let ops = program.custom_ops().clone();
        read_again(program, &ops, |function| function.operations().any(is_stub))?;
        // The op that restores a resource is copied into the top graph.
        let graph = &mut program.graph;
        for id in Vec::from_iter(graph.nodes().filter(|(_, node)| is_stub(node)).map(|(id, _)| id)) {
            let name = graph[id].op_name().to_owned();
            let mut operation = Operation::custom(Arc::new(CustomOp { name, signature: None }));
            graph[id].attrs().iter().for_each(|attr| operation.set_attr(attr.clone()));
            graph.set_operation(id, operation);
        }
        Ok(())
    }
}

/// For each unknown op, a signature with a list of outputs for each name that an opaque function reads.
fn signatures_from_use(program: &Program) -> pb::OpList {
    let opaque = Vec::from_iter(program.functions().iter().filter(|function| function.body().is_none()));
    let unknown = if opaque.is_empty() { BTreeSet::new() } else { program.unknown_ops() };
    let (mut lengths, mut unknown_length) = (BTreeMap::<&str, BTreeMap<String, i64>>::new(), BTreeSet::new());
    for function in opaque.into_iter().filter(|it| it.operations().any(|it| unknown.contains(it.op_name()))) {
        let Ok(function) = pb::FunctionDef::decode(function.encode().into_bytes()) else { continue };
        let ops = function.node_def.iter().filter_map(|node| Some((node.name.as_str(), *unknown.get(&*node.op)?)));
        let ops = BTreeMap::from_iter(ops);
        for text in function.node_def.iter().flat_map(|node| &node.input).chain(function.ret.values()) {
            let Some((&op, output)) = text.split_once(':').and_then(|(node, rest)| Some((ops.get(node)?, rest))) else {
                continue;
            };
            match output.split_once(':').and_then(|(name, index)| Some((name, index.parse::<u32>().ok()?))) {
                Some((name, index)) => {
                    let length = lengths.entry(op).or_default().entry(name.to_owned()).or_default();
                    *length = (*length).max(i64::from(index) + 1);
                }
                // A reference to a whole list, whose length is unknown.
                None => _ = unknown_length.insert(op),
            }
        }
    }
    let known = lengths.into_iter().filter(|(op, _)| !unknown_length.contains(op));
    pb::OpList { op: known.map(|(op, outputs)| signature(op, outputs)).collect() }
}

fn signature(op: &str, outputs: BTreeMap<String, i64>) -> pb::OpDef {
    let mut definition = pb::OpDef { name: op.to_owned(), is_stateful: true, ..Default::default() };
    for (name, length) in outputs {
        // The colon avoids a clash with any real attr.
        let (number_attr, default_value) = (format!("{name}:length"), Some(AttrValue::from(length).to_proto()));
        let r#type = "int".to_owned();
        let attr = pb::op_def::AttrDef { name: number_attr.clone(), r#type, default_value, ..Default::default() };
        definition.attr.push(attr);
        definition.output_arg.push(pb::op_def::ArgDef { name, number_attr, ..Default::default() });
    }
    definition
}

/// Decodes the functions that `is_chosen` accepts again, with the signatures in `ops`.
fn read_again(program: &mut Program, ops: &CustomOps, is_chosen: impl Fn(&Function) -> bool) -> Result<(), String> {
    let chosen = Vec::from_iter(program.functions().iter().map(is_chosen));
    if !chosen.contains(&true) {
        return Ok(());
    }
    let parts = program.functions().iter().zip(&chosen);
    let library =
        program.encode_library(parts.map(|(it, &whole)| if whole { it.encode() } else { it.encode_signature() }));
    let library = Program::decode(&library.into_bytes(), ops).map_err(|error| format!("in its graph, {error}"))?;
    for at in (0..chosen.len()).filter(|&at| chosen[at]) {
        program.functions_mut()[at] = library.functions()[at].clone();
    }
    Ok(())
}
