//! Moves nodes out of a function, to each of its calls.

use grapline_ir::{DType, NodeId, Op, PartialShape, Program, Value};
use rustc_hash::FxHashMap;

use super::{
    call_edits::append_argument,
    call_group::{CallGroup, body_mut, body_of},
};

/// Nodes that the callers are to compute.
pub struct Hoisted {
    pub function: usize,
    /// In topological order. They read only each other and arguments, which must be invariant in a loop. Their control
    /// inputs are not copied.
    pub nodes: Vec<NodeId>,
    /// Their outputs that become arguments.
    pub values: Vec<(Value, DType, PartialShape)>,
}

impl CallGroup {
    /// Whether its calls can take new inputs. In a TF1 loop, those would have to be placed in the call's frame.
    pub fn can_hoist(&self, program: &Program) -> bool {
        self.sites.iter().all(|site| site.graph(program).nodes_of(Op::is_enter).next().is_none())
    }

    /// Returns the new argument of the function for each value. The nodes stay in it, for the caller to replace.
    pub(super) fn hoist(&self, program: &mut Program, hoisted: &Hoisted) -> Vec<Value> {
        let body = body_of(program, hoisted.function);
        let (args, nodes) = (body.args.clone(), Vec::from_iter(hoisted.nodes.iter().map(|&id| body.graph[id].clone())));
        for site in &self.sites {
            let graph = site.graph_mut(program);
            let passed = graph[site.node].inputs().iter().rev().copied();
            let mut copies = FxHashMap::from_iter(args.iter().rev().map(|&arg| Value::from(arg)).zip(passed));
            for (&id, node) in hoisted.nodes.iter().zip(&nodes) {
                let mut operation = node.operation().clone();
                operation.forget_shapes();
                operation.retain_attrs(|attr| attr.name() != grapline_ir::Node::COLOCATION_ATTR);
                let inputs = Vec::from_iter(node.inputs().iter().map(|input| copies[input]));
                // TensorFlow names an inlined node `CALL/NODE`, and fails if that name is taken.
                let name = format!("{}_hoisted/{}", graph[site.node].name(), node.name());
                let copy = graph.add(&name, operation, &inputs);
                graph.set_device(copy, node.device().or(graph[site.node].device()).cloned());
                copies.extend((0..node.output_count().unwrap_or(1)).map(|port| (id.output(port), copy.output(port))));
            }
            for (value, dtype, shape) in &hoisted.values {
                append_argument(graph, site.node, copies[value], *dtype, shape);
            }
        }
        hoisted
            .values
            .iter()
            .map(|(_, dtype, shape)| self.push_argument(program, hoisted.function, *dtype, shape))
            .collect()
    }

    /// Adds an argument to all the functions, which a loop forwards unchanged. Returns that of `function`.
    pub(super) fn push_argument(
        &self,
        program: &mut Program,
        function: usize,
        dtype: DType,
        shape: &PartialShape,
    ) -> Value {
        let mut own = None;
        for position in self.functions() {
            let edited = &mut program.functions_mut()[position];
            let argument = edited.push_argument("hoisted", dtype, shape.clone()).expect("it has a body").into();
            if self.is_loop && self.bodies.contains(&position) {
                edited.push_result("unchanged", dtype, argument);
            }
            own = own.or((position == function).then_some(argument));
        }
        own.expect("the function is one of the group's")
    }

    /// Hoists the nodes, and turns the source of each value into an `Identity` of its argument. Those have one output.
    pub(super) fn replace_with_arguments(&self, program: &mut Program, hoisted: &Hoisted) {
        let arguments = self.hoist(program, hoisted);
        let graph = &mut body_mut(program, hoisted.function).graph;
        for (&(value, dtype, _), argument) in hoisted.values.iter().zip(arguments) {
            graph.set_operation(value.node, grapline_ir::Operation::new(Op::Identity).with("T", dtype));
            graph.set_inputs(value.node, &[argument]);
        }
    }
}
