//! The side table of shapes that passes query.

use grapline_ir::{Graph, NodeId, Op, Program, Value};

use crate::{
    Arguments, Dim, Fact,
    algebra::Symbols,
    flow::{Inference, Scope, Variables, functions_keep_values, values_are_stable},
    table::Table,
};

/// The facts of one graph.
///
/// Within a TF1 loop, equal symbols are equal in the same iteration.
#[derive(Debug, Clone, Default)]
pub struct Shapes {
    pub(crate) table: Table,
    symbols: Symbols,
    values_are_stable: bool,
    has_unknown_batch: bool,
}

impl Shapes {
    /// Infers a top graph, or a function's body for any arguments. Only the functions of `library` are read.
    pub fn infer(graph: &Graph, library: &Program) -> Self {
        Self::infer_given(graph, library, &Arguments::default())
    }

    /// Infers a function's body for the calls that [`CallSites`](crate::CallSites) saw.
    pub fn infer_given(graph: &Graph, library: &Program, given: &Arguments) -> Self {
        let mut start = Symbols::default();
        let arguments = given.instantiate(&mut start);
        let fits = arguments.is_empty() || arguments.len() == graph.nodes_of(|op| op == Op::_Arg).count();
        let scope = &Scope { arguments: if fits { &arguments } else { &[] }, ..Scope::of(graph) };
        let values_are_stable =
            values_are_stable(graph) && (given.functions_keep_values || functions_keep_values(library));
        let mut variables = Variables::scan(scope.graph, library);
        loop {
            let mut symbols = start.clone();
            let mut inference = Inference::new(&mut symbols, library, &mut variables, values_are_stable);
            inference.has_unknown_batch = given.has_unknown_batch;
            inference.allow_calls_from(scope.graph);
            let table = inference.graph(scope);
            if variables.drop_distrusted() {
                return Self { table, symbols, values_are_stable, has_unknown_batch: given.has_unknown_batch };
            }
        }
    }

    /// Unknown for a node that was added after inference and not refreshed.
    #[inline]
    pub fn of(&self, value: Value) -> &Fact {
        self.table.of(value)
    }

    /// Infers one new or rewritten node from its inputs' current facts. True if its facts changed.
    ///
    /// If the values of the node's outputs have changed, it must be [forgotten](Self::forget) first. Its facts keep
    /// their symbols and only become more precise, so repeating this terminates. A call's functions are inferred only
    /// if the node is new or forgotten.
    pub fn refresh(&mut self, graph: &Graph, library: &Program, id: NodeId) -> bool {
        let mut variables = Variables::default();
        let mut inference = Inference::new(&mut self.symbols, library, &mut variables, self.values_are_stable);
        inference.has_unknown_batch = self.has_unknown_batch;
        if self.table.outputs(id).is_empty() {
            inference.allow_one_call(graph);
        }
        let inferred = inference.node(&Scope::of(graph), &self.table, id);
        let outputs = self.table.outputs_mut(id);
        outputs.resize(inferred.len().max(outputs.len()), Fact::unknown());
        outputs.iter_mut().zip(inferred).fold(false, |changed, (old, new)| old.refine(new) | changed)
    }

    /// Drops the facts of a node whose outputs have changed meaning.
    pub fn forget(&mut self, id: NodeId) {
        self.table.outputs_mut(id).clear();
    }

    /// True of every size. A value may be negative, as the -1 in a `Reshape`'s target is.
    pub fn is_nonnegative(&self, dim: Dim) -> bool {
        self.symbols.is_nonnegative(dim)
    }

    pub fn is_positive(&self, dim: Dim) -> bool {
        self.symbols.is_positive(dim)
    }

    /// `a - b`, if that is known.
    pub fn difference(&self, a: Dim, b: Dim) -> Option<i64> {
        self.symbols.difference(a, b)
    }
}
