//! Gives a loop a new argument, which its callers compute in place of work in its body.

use grapline_ir::{DType, Graph, NodeId, Op, PartialShape, Program, Value};

use super::{
    call_edits::append_argument,
    call_group::{CallGroup, Site, body_mut, body_of},
};
use crate::{Operand, Patch};

pub struct Precomputed<'a> {
    pub function: usize,
    /// For each call, a patch whose last node computes the argument.
    pub values: Vec<Patch>,
    pub argument: (DType, PartialShape),
    /// The node of the function that becomes the last node of the patch which `reader` returns for the argument.
    pub replaced: NodeId,
    pub reader: &'a dyn Fn(Value) -> Patch,
    /// Invariant arguments, which are removed if nothing reads them any more.
    pub unneeded: Vec<usize>,
}

impl CallGroup {
    pub(super) fn precompute(&mut self, program: &mut Program, precomputed: Precomputed) {
        let Precomputed { function, values, argument: (dtype, shape), replaced, reader, unneeded } = precomputed;
        for (site, patch) in self.sites.iter().zip(values) {
            let graph = site.graph_mut(program);
            let value = add_nodes(graph, site.node, patch);
            append_argument(graph, site.node, value.into(), dtype, &shape);
        }
        let argument = self.push_argument(program, function, dtype, &shape);
        (self.argument_count, self.result_count) = (self.argument_count + 1, self.result_count + 1);

        let graph = &mut body_mut(program, function).graph;
        let (last, former) = (add_nodes(graph, replaced, reader(argument)), graph[replaced].inputs().to_vec());
        let (operation, inputs) = (graph[last].operation().clone(), graph[last].inputs().to_vec());
        graph.remove(last);
        graph.set_operation(replaced, operation);
        graph.set_inputs(replaced, &inputs);
        for input in former {
            let node = &graph[input.node];
            if !node.is_removed() && node.is_unused() && !node.is_preserved() && node.op() != Op::_Arg {
                graph.remove(input.node);
            }
        }
        let is_kept =
            Vec::from_iter((0..self.argument_count).map(|it| !unneeded.contains(&it) || self.is_read(program, it)));
        if is_kept.contains(&false) {
            self.retain(program, &is_kept, &is_kept);
            self.argument_count = is_kept.iter().filter(|&&is_kept| is_kept).count();
            self.result_count = self.argument_count;
        }
    }

    /// Whether a loop's functions or its callers need the variable.
    fn is_read(&self, program: &Program, variable: usize) -> bool {
        let is_used = |function: usize| {
            let body = body_of(program, function);
            !self.consumers(program, function, variable).is_empty()
                || body.graph[body.args[variable]].control_users().len() > 0
        };
        let is_output = |site: &Site| {
            site.is_fetched(program) || site.graph(program).uses_of(site.node.output(variable)).next().is_some()
        };
        // TensorFlow makes the whole loop depend on its first variable.
        variable == 0 || self.functions().any(is_used) || self.sites.iter().any(is_output)
    }
}

/// Adds the nodes on the device of `owner`, and named after it. Returns the last.
fn add_nodes(graph: &mut Graph, owner: NodeId, patch: Patch) -> NodeId {
    let mut added: Vec<NodeId> = Vec::new();
    for node in patch.nodes {
        let inputs = node.inputs.iter().map(|&input| match input {
            Operand::Existing(value) => value,
            Operand::New { index, port } => added[index].output(port),
        });
        let id = graph.add(&format!("{}/{}", graph[owner].name(), node.role), node.operation, &Vec::from_iter(inputs));
        graph.set_device(id, graph[owner].device().cloned());
        added.push(id);
    }
    added.pop().expect("the patch has a node")
}
