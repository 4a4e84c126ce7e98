//! Names the inputs and outputs of a frozen `GraphDef` after the keys of its signature.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use grapline_ir::{Graph, NodeId, Op, Operation, Value};

use crate::saved::{INIT_KEY, MetaGraph, Part, parts, tensor_info, value_of};

/// A node for each input and output of the one signature, with the name that it is to have.
pub(super) struct Names {
    inputs: Vec<(String, NodeId)>,
    outputs: Vec<(String, NodeId)>,
}

impl Names {
    /// Adds the missing nodes. The others keep their names for now, so that errors show names that the user knows.
    pub fn prepare(graph: &mut Graph, meta: &mut MetaGraph) -> Option<Self> {
        let (_, signature) = meta.signatures().next()?;
        let resolve = |infos| {
            let named = |part: Part| Some((node_name(&part.key), value_of(graph, part.tensor)?));
            Vec::from_iter(parts(infos).into_iter().filter_map(named))
        };
        let (inputs, outputs) = (resolve(&signature.inputs), resolve(&signature.outputs));
        let (mut names, mut cuts) = (Self { inputs: Vec::new(), outputs: Vec::new() }, BTreeMap::new());
        for (name, value) in inputs {
            if let Entry::Vacant(slot) = cuts.entry(value) {
                names.inputs.push((name, *slot.insert(cut(graph, value))));
            }
        }
        for (name, value) in outputs {
            let id = add_output(graph, &name, cuts.get(&value).map_or(value, |&input| input.into()));
            names.outputs.push((name, id));
        }
        let mut taken = BTreeSet::new();
        for (name, _) in names.inputs.iter_mut().chain(&mut names.outputs) {
            while !taken.insert(name.clone()) {
                name.push_str("_1");
            }
        }
        names.update_signature(graph, meta);
        Some(names)
    }

    /// Renames the nodes. Returns a note that lists the new names.
    pub fn apply(self, graph: &mut Graph, meta: &mut MetaGraph) -> String {
        self.inputs.iter().chain(&self.outputs).for_each(|(name, id)| graph.rename(*id, name));
        self.update_signature(graph, meta);
        let list =
            |endpoints: &[(String, NodeId)]| format!("{:?}", Vec::from_iter(endpoints.iter().map(|(name, _)| name)));
        format!("the graph's inputs are {}, and its outputs {}", list(&self.inputs), list(&self.outputs))
    }

    fn update_signature(&self, graph: &Graph, meta: &mut MetaGraph) {
        let infos = |endpoints: &[(String, NodeId)]| {
            endpoints.iter().map(|(name, id)| (name.clone(), tensor_info(graph, (*id).into()))).collect()
        };
        for (_, signature) in meta.def.signature_def.iter_mut().filter(|(key, _)| *key != INIT_KEY) {
            (signature.inputs, signature.outputs) = (infos(&self.inputs), infos(&self.outputs));
        }
    }
}

/// The placeholder for an input. If the graph computes that tensor, it is cut there.
fn cut(graph: &mut Graph, value: Value) -> NodeId {
    let Some(dtype) = graph.dtype_of(value).filter(|_| !graph[value.node].op().is_placeholder()) else {
        return value.node;
    };
    let input = graph.add("input", Operation::new(Op::Placeholder).with("dtype", dtype), &[]);
    let mut readers: Vec<_> = graph.uses_of(value).collect();
    readers.retain(|used| graph[used.node].input_arg(used.index()).is_none_or(|(arg, _)| !arg.is_ref));
    readers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), input.into()));
    input
}

fn add_output(graph: &mut Graph, name: &str, value: Value) -> NodeId {
    let is_named = graph[value.node].name() == name && value.port() == 0 && !graph[value.node].is_fed();
    match graph.dtype_of(value) {
        Some(dtype) if !is_named => graph.add(name, Operation::new(Op::Identity).with("T", dtype), &[value]),
        _ => value.node,
    }
}

/// Makes a valid node name from a signature key, which may be any text.
pub fn node_name(key: &str) -> String {
    let name: String =
        key.chars().map(|c| if c.is_ascii_alphanumeric() || "_./-".contains(c) { c } else { '_' }).collect();
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { name } else { format!("key{name}") }
}
