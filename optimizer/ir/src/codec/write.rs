//! Writes a `GraphDef`.

use std::{io::Write, sync::Arc};

use grapline_proto::{Rope, pb, wire};
use prost::Message;

use super::edit_function::copy;
use super::field::{function, graph, library, node};
use crate::{Attr, Body, Function, Graph, Node, NodeId, Op, Program, Signature, Value};

/// The format of input names: `node:0` in a graph, and `node:arg:0` in a function.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Graph,
    Function,
}

impl Program {
    /// The binary `GraphDef`. An edited graph is written in topological order.
    pub fn encode(&self) -> Rope {
        let order = match self.origin_revision == Some(self.graph.revision()) {
            true => self.graph.nodes().map(|(id, _)| id).collect(),
            false => self.graph.topological_order(),
        };
        let mut out = Rope::default();
        put_nodes(&mut out, graph::NODE, &self.graph, order, Scope::Graph);

        let mut functions = Rope::default();
        for each in &self.functions {
            functions.put_message(library::FUNCTION, each.encode());
        }
        let gradients = self.gradients.iter().map(|gradient| &gradient.field);
        gradients.chain(&self.library_rest).for_each(|field| functions.share(field));
        if self.has_library || functions.size() > 0 {
            out.put_message(graph::LIBRARY, functions);
        }
        self.rest.iter().for_each(|field| out.share(field));
        out
    }

    /// A `GraphDef` with no nodes, these `FunctionDef`s and the program's versions.
    pub fn encode_library(&self, functions: impl Iterator<Item = Rope>) -> Rope {
        let (mut out, mut all) = (Rope::default(), Rope::default());
        functions.for_each(|function| all.put_message(library::FUNCTION, function));
        out.put_message(graph::LIBRARY, all);
        wire::put_delimited(out.tail(), graph::VERSIONS, &self.versions.encode_to_vec());
        out
    }
}

impl Graph {
    /// Each node as a field of a `GraphDef`. For a function's body, those are the `_Arg` and `_Retval` nodes too.
    pub fn encode_nodes(&self) -> impl Iterator<Item = Rope> {
        let mut scratch = Scratch::default();
        self.topological_order().into_iter().filter(|&id| !self[id].is_absent()).map(move |id| {
            let mut out = Rope::default();
            put_node(&mut out, graph::NODE, self, &self[id], Scope::Graph, &mut scratch);
            out
        })
    }
}

impl Function {
    /// A new function with this `body`, and with this function's signature and attrs as modified by `edit`.
    pub fn variant(&self, body: Body, edit: impl FnOnce(&mut pb::FunctionDef)) -> Self {
        let (mut header, mut unknown) = (pb::FunctionDef::default(), Vec::new());
        for field in wire::fields(&self.origin).flatten() {
            match field.number {
                function::NODE | function::RET | function::CONTROL_RET => {}
                ..=function::LAST_KNOWN if header.merge(field.raw).is_ok() => {}
                _ => unknown.extend_from_slice(field.raw),
            }
        }
        edit(&mut header);
        Self {
            origin: [header.encode_to_vec(), unknown].concat().into(),
            signature: Arc::new(Signature::new(header.signature.unwrap_or_default())),
            attrs: header.attr.into_iter().map(|(name, value)| Attr::new(&name, value.into())).collect(),
            body: Ok(body),
            opaque_operations: Vec::new(),
            origin_revision: None,
            is_exported: false,
        }
    }

    /// A `FunctionDef` with the signature and the attrs, and no body.
    pub fn encode_signature(&self) -> Rope {
        let mut out = Rope::default();
        *out.tail() = self.without_body(copy);
        out
    }

    /// The binary `FunctionDef`.
    pub fn encode(&self) -> Rope {
        let Some(Body { graph, results, control_results, .. }) =
            self.body().filter(|body| self.origin_revision != Some(body.graph.revision()))
        else {
            return self.origin.clone().into();
        };
        let mut out = self.encode_signature();
        let mut order = graph.topological_order();
        order.retain(|&id| !graph[id].op().is_arg_or_retval());
        put_nodes(&mut out, function::NODE, graph, order, Scope::Function);
        for (arg, &result) in self.signature.definition().output_arg.iter().zip(results) {
            let mut name = Vec::new();
            put_input_name(&mut name, graph, graph[result].inputs()[0], Scope::Function);
            put_string_pair(out.tail(), function::RET, arg.name.as_bytes(), &name);
        }
        for (name, id) in control_results {
            put_string_pair(out.tail(), function::CONTROL_RET, name.as_bytes(), graph[*id].name().as_bytes());
        }
        out
    }
}

fn put_string_pair(out: &mut Vec<u8>, number: u32, key: &[u8], value: &[u8]) {
    wire::put_header(out, number, wire::delimited_size(1, key.len()) + wire::delimited_size(2, value.len()));
    wire::put_delimited(out, 1, key);
    wire::put_delimited(out, 2, value);
}

#[derive(Default)]
struct Scratch {
    head: Vec<u8>,
    input: Vec<u8>,
}

fn put_nodes(out: &mut Rope, number: u32, graph: &Graph, order: Vec<NodeId>, scope: Scope) {
    let mut scratch = Scratch::default();
    for node in order.into_iter().map(|id| &graph[id]).filter(|node| !node.is_absent()) {
        if node.is_pristine() {
            wire::put_header(out.tail(), number, node.origin().len());
            out.share(node.origin());
        } else {
            put_node(out, number, graph, node, scope, &mut scratch);
        }
    }
}

fn put_node(out: &mut Rope, number: u32, graph: &Graph, node: &Node, scope: Scope, scratch: &mut Scratch) {
    let Scratch { head, input } = scratch;
    head.clear();
    wire::put_delimited(head, node::NAME, node.name().as_bytes());
    wire::put_delimited(head, node::OP, node.op_name().as_bytes());
    for &value in node.inputs() {
        input.clear();
        put_input_name(input, graph, value, scope);
        wire::put_delimited(head, node::INPUT, input);
    }
    for name in node.controls().map(|source| graph[source].name()) {
        wire::put_header(head, node::INPUT, 1 + name.len());
        head.push(b'^');
        head.extend_from_slice(name.as_bytes());
    }
    if let Some(device) = node.device() {
        wire::put_delimited(head, node::DEVICE, device.as_bytes());
    }
    let kept = wire::fields(node.origin())
        .flatten()
        .filter(|field| field.number > node::ATTR && !(field.number == node::FULL_TYPE && node.is_retyped()));
    let attrs_size: usize = node.attrs().iter().map(|attr| wire::delimited_size(node::ATTR, attr.entry_size())).sum();
    let kept_size: usize = kept.clone().map(|field| field.raw.len()).sum();

    wire::put_header(out.tail(), number, head.len() + attrs_size + kept_size);
    out.tail().extend_from_slice(head);
    node.attrs().iter().for_each(|attr| attr.put_entry(out, node::ATTR));
    kept.for_each(|field| out.tail().extend_from_slice(field.raw));
}

fn put_input_name(out: &mut Vec<u8>, graph: &Graph, value: Value, scope: Scope) {
    let source = &graph[value.node];
    out.extend_from_slice(source.name().as_bytes());
    let written = match scope {
        Scope::Graph if value.port() > 0 => write!(out, ":{}", value.port()),
        Scope::Function if source.op() != Op::_Arg => {
            let (arg, index) = source.output_arg(value.port()).expect("a body only reads outputs that are known");
            write!(out, ":{}:{index}", arg.name)
        }
        _ => Ok(()),
    };
    written.expect("writing to memory succeeds");
}
