//! Resolves the name in a request to tensors.

use grapline_ir::{Value, split_tensor_name};
use grapline_proto::{did_you_mean, pb::tensor_info::Encoding};

use super::Kind;
use crate::{
    Model,
    interface::find_tensor,
    saved::{MetaGraph, value_of},
};

pub(super) struct Found {
    /// For a signature key, its tensor in each signature that has it, unless that is sparse or composite.
    pub values: Vec<Value>,
    pub is_key: bool,
}

pub(super) fn find(model: &Model, kind: Kind, name: &str) -> Result<Found, String> {
    let graph = &model.program.graph;
    let signatures = model.meta.iter().flat_map(MetaGraph::signatures);
    let entries =
        signatures.flat_map(|(_, it)| it.inputs.iter().chain(it.outputs.iter().filter(|_| kind == Kind::Rename)));
    let entries: Vec<_> = entries.collect();

    let mut found = Found { values: Vec::new(), is_key: false };
    for (_, info) in entries.iter().filter(|(key, _)| *key == name) {
        found.is_key = true;
        match &info.encoding {
            Some(Encoding::Name(tensor)) => {
                found.values.push(value_of(graph, tensor).ok_or(format!("its tensor {tensor:?} is not in the graph"))?);
            }
            _ if kind == Kind::Rename => {}
            _ => return Err("it is a sparse or composite tensor, which cannot be changed".to_owned()),
        }
    }
    found.values.sort_unstable();
    found.values.dedup();
    if found.is_key {
        return Ok(found);
    }

    let (node, port) = split_tensor_name(name);
    let port = port.unwrap_or(0) as usize;
    let id = match (graph.find(node), find_tensor(graph, name)) {
        (Some(id), _) if graph[id].is_absent() && kind == Kind::Input => id,
        (Some(id), Ok(_)) if kind == Kind::Rename || graph[id].output_count() != Some(0) => id,
        (Some(id), Ok(_)) => return Err(format!("this {} has no outputs", graph[id].op_name())),
        (Some(_), Err(problem)) => return Err(problem),
        (None, outcome) => {
            let key_hint = did_you_mean(name, entries.iter().map(|(key, _)| key));
            return Err(match outcome {
                _ if model.program.graphs().skip(1).any(|body| body.find(node).is_some()) => {
                    "it is inside a function; optimize the model once, which inlines it, and then edit the result"
                        .into()
                }
                Err(problem) if key_hint.is_empty() => problem,
                _ => format!("it is neither a signature key nor a node name{key_hint}"),
            });
        }
    };
    Ok(Found { values: vec![id.output(port)], is_key: false })
}
