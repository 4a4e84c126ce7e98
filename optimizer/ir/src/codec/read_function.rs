//! Reads a `FunctionDef`, and turns its body into a graph where that can be done.

use std::sync::Arc;

use grapline_proto::{pb, wire::WireError};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{
    DecodeError,
    field::function,
    read_node::{Reader, Unlinked, each_field, reject_cycles, string_pair},
};
use crate::{
    Attr, AttrValue, Body, DType, Function, Graph, NodeId, Op,
    Opaque::{self, Invalid, Unsupported},
    Operation, Signature, Value,
};

/// A `FunctionDef` whose nodes are not decoded yet.
pub(super) struct Parts<'a> {
    pub signature: Arc<Signature>,
    message: &'a [u8],
    attrs: Vec<Arc<Attr>>,
    nodes: Vec<&'a [u8]>,
    results: FxHashMap<&'a str, &'a str>,
    control_results: Vec<(&'a str, &'a str)>,
}

impl<'a> Parts<'a> {
    pub fn split(reader: &mut Reader<'a>, message: &'a [u8]) -> Result<Self, DecodeError> {
        let mut definition = pb::OpDef::default();
        let (mut attrs, mut nodes, mut results, mut control_results) = (vec![], vec![], FxHashMap::default(), vec![]);
        each_field(reader.file, message, |field| {
            match field.number {
                function::SIGNATURE => definition.merge(field.bytes()?).map_err(|_| WireError::Malformed)?,
                function::ATTR => attrs.push(reader.attr(field.bytes()?)?),
                function::NODE => nodes.push(field.bytes()?),
                function::RET => results.extend([string_pair(field.bytes()?)?]),
                function::CONTROL_RET => control_results.push(string_pair(field.bytes()?)?),
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self { signature: Arc::new(Signature::new(definition)), message, attrs, nodes, results, control_results })
    }

    /// TensorFlow accepts duplicate definitions of a function if they are equal, ignoring the order of map entries.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        let canonical = |parts: &Self| pb::FunctionDef::decode(parts.message).ok().map(|def| def.encode_to_vec());
        self.message == other.message || canonical(self).is_some_and(|own| Some(own) == canonical(other))
    }

    pub fn into_function(self, reader: &mut Reader<'a>) -> Result<Function, DecodeError> {
        let in_function = |error| DecodeError::InFunction(self.signature.definition().name.clone(), Box::new(error));
        let mut graph = Graph::new(reader.producer_version);
        let args = self.add_args(&mut graph);
        let unlinked = match reader.add_nodes(&mut graph, &self.nodes) {
            // The file may give a node the name of an argument. It only clashes here, where arguments are nodes.
            Err(DecodeError::DuplicateNode(name)) if graph.find(&name).is_some_and(|id| id.index() < args.len()) => {
                graph = Graph::new(reader.producer_version);
                reader.add_nodes(&mut graph, &self.nodes).map_err(in_function)?;
                Err(Unsupported(format!("a node has the name of the argument {name:?}")))
            }
            unlinked => Ok(unlinked.map_err(in_function)?),
        };
        let ends = unlinked.and_then(|unlinked| self.connect(reader, &mut graph, &args, unlinked));
        let mut opaque_operations = Vec::new();
        let body = match ends {
            Ok((results, control_results)) => {
                reject_cycles(&graph).map_err(in_function)?;
                let side_effects =
                    graph.nodes().filter(|(_, node)| Body::runs_for_side_effects(node)).map(|(id, _)| id);
                let named = args.iter().chain(&results).chain(control_results.iter().map(|(_, id)| id)).copied();
                for id in side_effects.chain(named).collect::<Vec<_>>() {
                    graph.preserve(id);
                }
                Ok(Body { graph, args, results, control_results })
            }
            Err(reason) => {
                let own = graph.nodes().filter(|(_, node)| !node.op().is_arg_or_retval());
                opaque_operations.extend(own.map(|(_, node)| node.operation().clone()));
                Err(reason)
            }
        };
        Ok(Function {
            signature: self.signature,
            attrs: self.attrs,
            origin_revision: body.as_ref().ok().map(|body| body.graph.revision()),
            body,
            opaque_operations,
            is_exported: false,
            origin: reader.file.slice_ref(self.message),
        })
    }

    fn add_args(&self, graph: &mut Graph) -> Vec<NodeId> {
        let args = self.signature.definition().input_arg.iter().enumerate();
        args.filter_map(|(index, arg)| graph.add_named(&arg.name, arg_or_retval(Op::_Arg, index, arg))).collect()
    }

    /// Links the nodes and adds the results, or says why the body cannot be a graph.
    fn connect(
        &self,
        reader: &Reader<'a>,
        graph: &mut Graph,
        args: &[NodeId],
        unlinked: Unlinked<'a>,
    ) -> Result<(Vec<NodeId>, ControlResults), Opaque> {
        let definition = self.signature.definition();
        let is_generic = !definition.attr.is_empty();
        let is_list = |arg: &&pb::op_def::ArgDef| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
        if let Some(arg) =
            definition.input_arg.iter().chain(&definition.output_arg).find(|arg| is_list(arg) || arg.is_ref)
        {
            return Err(Unsupported(format!("its argument {:?} is a list or a reference", arg.name)));
        }
        if args.len() != definition.input_arg.len() || self.results.len() != definition.output_arg.len() {
            return Err(Invalid("its arguments or results do not match its signature".to_owned()));
        }
        if graph.nodes().any(|(id, node)| node.op().is_arg_or_retval() && id.index() >= args.len()) {
            return Err(Unsupported("it has _Arg or _Retval nodes of its own".to_owned()));
        }
        reader.link(graph, unlinked, |graph, id, input| {
            match input.strip_prefix('^') {
                Some(name) => graph.add_control(id, node_named(graph, name)?),
                None => graph.push_input(id, value_named(graph, input, is_generic)?),
            }
            Ok::<(), Opaque>(())
        })?;
        let control_results = self.control_results.iter();
        let control_results = control_results.map(|&(name, node)| Ok((name.to_owned(), node_named(graph, node)?)));
        let control_results = control_results.collect::<Result<_, Opaque>>()?;
        let mut results = Vec::new();
        for (index, arg) in definition.output_arg.iter().enumerate() {
            let name = self
                .results
                .get(arg.name.as_str())
                .ok_or_else(|| Invalid(format!("its result {:?} is missing from ret", arg.name)))?;
            let value = value_named(graph, name, is_generic)?;
            results.push(graph.add(&format!("{}_RetVal", arg.name), arg_or_retval(Op::_Retval, index, arg), &[value]));
        }
        Ok((results, control_results))
    }
}

type ControlResults = Vec<(String, NodeId)>;

fn arg_or_retval(op: Op, index: usize, arg: &pb::op_def::ArgDef) -> Operation {
    let dtype =
        DType::from_number(arg.r#type).map_or_else(|| AttrValue::Placeholder(arg.type_attr.clone()), Into::into);
    Operation::new(op).with("T", dtype).with("index", index as i64)
}

fn node_named(graph: &Graph, name: &str) -> Result<NodeId, Opaque> {
    graph.find(name).ok_or_else(|| Invalid(format!("it names a node {name:?} that it does not have")))
}

/// Resolves `arg`, `node:output` or `node:output:index`.
fn value_named(graph: &Graph, text: &str, is_generic: bool) -> Result<Value, Opaque> {
    let (name, output) = text.split_once(':').unwrap_or((text, ""));
    let id = node_named(graph, name)?;
    let node = &graph[id];
    if node.signature().is_none() {
        return Err(Unsupported(format!("the outputs of the op {:?} are unknown", node.op_name())));
    }
    let port = match output.split_once(':') {
        _ if node.op() == Op::_Arg => matches!(output, "" | "0").then_some(0),
        Some((arg, index)) => index.parse().ok().and_then(|index| node.output_port(arg, index)),
        // Without an index, the name stands for the whole list.
        None => node.output_port(output, 0).filter(|_| node.output_port(output, 1).is_none()),
    };
    port.map(|port| id.output(port)).ok_or_else(|| {
        // A whole list is valid, and in a generic function the callers decide how many outputs a node has.
        let kind = if is_generic || text.matches(':').count() == 1 { Unsupported } else { Invalid };
        kind(format!("{text:?} does not name one output"))
    })
}
