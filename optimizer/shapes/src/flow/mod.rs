//! Propagates facts through a graph, its loops and the functions that it calls.

mod call_sites;
mod calls;
mod loops;
mod variables;

use grapline_ir::{AttrValue, Graph, NodeId, Op, Operation, Program};
use smallvec::{SmallVec, smallvec};

pub use call_sites::{Arguments, CallSites};
pub(crate) use variables::{Variables, functions_keep_values, values_are_stable};

use crate::{
    Fact,
    algebra::Symbols,
    ops,
    table::{Outputs, Table},
};

/// A graph, with the arguments and attr values from its caller.
pub(crate) struct Scope<'a> {
    pub graph: &'a Graph,
    pub arguments: &'a [Fact],
    /// The values of a generic function's attrs.
    pub bindings: &'a [(String, AttrValue)],
}

impl<'a> Scope<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        Self { graph, arguments: &[], bindings: &[] }
    }
}

pub(crate) struct Inference<'a> {
    symbols: &'a mut Symbols,
    library: &'a Program,
    variables: &'a mut Variables,
    values_are_stable: bool,
    /// Placeholders may be fed another batch size than they declare.
    pub has_unknown_batch: bool,
    calls: calls::Calls,
}

impl<'a> Inference<'a> {
    pub fn new(
        symbols: &'a mut Symbols,
        library: &'a Program,
        variables: &'a mut Variables,
        values_are_stable: bool,
    ) -> Self {
        Self {
            symbols,
            library,
            variables,
            values_are_stable,
            has_unknown_batch: false,
            calls: calls::Calls::default(),
        }
    }

    pub fn graph(&mut self, scope: &Scope) -> Table {
        let graph = scope.graph;
        let mut table = Table::with_capacity(graph.id_bound());
        let is_sorted = graph.nodes().all(|(id, node)| node.inputs().iter().all(|input| input.node < id));
        if is_sorted {
            graph.nodes().for_each(|(id, _)| self.record(scope, &mut table, id));
        } else if graph.nodes_of(Op::is_next_iteration).next().is_some() {
            self.graph_with_loops(scope, &mut table);
        } else {
            graph.topological_order().into_iter().for_each(|id| self.record(scope, &mut table, id));
        }
        table
    }

    fn record(&mut self, scope: &Scope, table: &mut Table, id: NodeId) {
        *table.outputs_mut(id) = self.node(scope, table, id);
    }

    /// Infers a node from the facts of its inputs.
    pub fn node(&mut self, scope: &Scope, table: &Table, id: NodeId) -> Outputs {
        let node = &scope.graph[id];
        let bound = node.bound(scope.bindings);
        let operation = bound.as_ref().unwrap_or(node);
        let inputs: SmallVec<[&Fact; 6]> = node.inputs().iter().map(|&input| table.of(input)).collect();
        let fits = operation.input_count() == Some(inputs.len()) && operation.missing_attr().is_none();
        let outputs = if fits { self.outputs(scope, table, id, operation, &inputs) } else { None };
        self.variables.observe(scope.graph, node, operation, &inputs, outputs.is_some());
        let mut outputs = outputs.unwrap_or_default();
        if outputs.is_empty() || node.is_fed() && !operation.op().is_placeholder() {
            // A visited node has at least one fact.
            outputs = smallvec![Fact::unknown()];
        }
        for fact in &mut outputs {
            if self.has_unknown_batch && operation.op().is_placeholder() {
                *fact = fact.with_unknown_batch();
            }
            if !self.values_are_stable {
                fact.drop_elements();
            }
            fact.complete(self.symbols);
        }
        outputs
    }

    /// `None` if the node has no shape function, or calls a function that cannot be inferred.
    fn outputs(
        &mut self,
        scope: &Scope,
        table: &Table,
        id: NodeId,
        operation: &Operation,
        inputs: &[&Fact],
    ) -> Option<Outputs> {
        let graph = scope.graph;
        Some(match operation.op() {
            Op::_Arg => smallvec![scope.arguments.get(usize::try_from(operation.int("index")?).ok()?)?.clone()],
            op if op.is_variable() => {
                smallvec![self.variables.fact_of(id, operation, self.calls.is_inside_one())]
            }
            op if op.is_merge() => loops::merge_outputs(loops::merged(graph, table, id), self.symbols, inputs.len()),
            op if op.is_exit() => smallvec![loops::exited(graph, table, id)],
            // Its output belongs to the next iteration, in which the symbols of this one mean something else.
            op if op.is_next_iteration() => smallvec![inputs[0].without_symbols()],
            op if op.is_call() || op == Op::Other => self.call(operation, inputs)?,
            _ => ops::infer(self.symbols, operation, inputs, graph.producer_version())?,
        })
    }
}
