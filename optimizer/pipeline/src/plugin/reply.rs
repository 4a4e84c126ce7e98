//! Sends a plugin's result to the parent process, omitting unchanged weights.

use std::borrow::Cow;

use bytes::Bytes;
use grapline_ir::{
    Program,
    field::{graph, node},
};
use grapline_model::{
    Model,
    graph_def::{merge::Changes, view::View},
};
use grapline_proto::wire::{self, Field, WireError};
use rustc_hash::FxHashMap;

/// A smaller attr is not worth leaving out.
const LARGE: usize = 4096;

/// The names of a node and of its attr, for each attr that is left out.
type Omitted = Vec<(String, String)>;
type Slimmed<'a> = (Vec<Cow<'a, [u8]>>, Omitted);

/// The nodes of `result`, in pieces. An invalid graph is sent whole, so that the parent can report the error.
pub fn slim<'a>(input: &[u8], result: &'a [u8]) -> Slimmed<'a> {
    try_slim(input, result).unwrap_or_else(|_| (vec![result.into()], Vec::new()))
}

/// Puts back what [`slim`] left out, and compares the result with the plugin's input.
pub(super) fn changes(view: &View, program: &Program, nodes: &Bytes, omitted: &Omitted) -> Result<Changes, String> {
    let mut result = program.decode_nodes(nodes).map_err(|error| format!("it returned no valid graph: {error}"))?;
    if result.node_count() == 0 {
        return Err("it returned no valid graph: there is no node in it".to_owned());
    }
    for (node, attr) in omitted {
        let shown = view.graph.find(node).and_then(|id| view.graph[id].attrs().iter().find(|it| it.name() == attr));
        let (id, attr) = result.find(node).zip(shown).ok_or("its process sent an invalid reply")?;
        result.edit_attrs(id, |operation| operation.set_attr(attr.clone()));
    }
    Ok(Changes::between(view, result))
}

/// Applies `result` as if a plugin had returned it for the top graph, so that the fuzzer needs no child process.
pub fn adopt(model: &mut Model, result: &[u8]) -> Result<(), String> {
    let program = model.program();
    let view = View::new(&program.graph, "CPU", &FxHashMap::default());
    let input: Vec<u8> = view.encode(program).flat_map(|field| field.into_bytes()).collect();
    let (pieces, omitted) = slim(&input, result);
    let changes = changes(&view, program, &pieces.concat().into(), &omitted)?;
    changes.check(&view, model.fetches(), program, false)?;
    changes.apply(&view, &mut model.program_mut().graph);
    Ok(())
}

fn try_slim<'a>(input: &[u8], result: &'a [u8]) -> Result<Slimmed<'a>, WireError> {
    let mut given = FxHashMap::default();
    for whole in nodes(input)?.into_iter().filter(|whole| whole.raw.len() >= LARGE) {
        given.insert(text_in(whole.bytes()?, node::NAME)?, whole.bytes()?);
    }
    let (mut pieces, mut omitted) = (Vec::new(), Vec::new());
    for whole in nodes(result)? {
        let message = whole.bytes()?;
        let name = text_in(message, node::NAME)?;
        let Some(&before) = given.get(name) else {
            pieces.push(whole.raw.into());
            continue;
        };
        let mut kept = Vec::new();
        for field in wire::fields(message) {
            let field = field?;
            let is_large_attr = field.number == node::ATTR && field.raw.len() >= LARGE;
            if is_large_attr && wire::fields(before).flatten().any(|old| old.raw == field.raw) {
                omitted.push((name.to_owned(), text_in(field.bytes()?, 1)?.to_owned()));
            } else {
                kept.push(Cow::Borrowed(field.raw));
            }
        }
        let mut header = Vec::new();
        wire::put_header(&mut header, graph::NODE, kept.iter().map(|field| field.len()).sum());
        pieces.extend([header.into()].into_iter().chain(kept));
    }
    Ok((pieces, omitted))
}

fn nodes(message: &[u8]) -> Result<Vec<Field<'_>>, WireError> {
    wire::fields(message).filter(|field| field.map_or(true, |field| field.number == graph::NODE)).collect()
}

fn text_in(message: &[u8], number: u32) -> Result<&str, WireError> {
    wire::fields(message).flatten().filter(|field| field.number == number).last().map_or(Ok(""), |field| field.text())
}
