//! The side table that passes ask.

use grapline_ir::{Graph, NodeId, Op, Program, Value};

use crate::{
    Arguments, Dim, Fact,
    algebra::Symbols,
    flow::{Inference, Scope, Variables, functions_leave_values, values_are_stable},
    table::Table,
};

/// The facts of one graph.
///
/// Within a first-generation loop, equal symbols are equal in the same iteration.
#[derive(Debug, Clone, Default)]
pub struct Shapes {
    pub(crate) table: Table,
    symbols: Symbols,
    values_are_stable: bool,
    has_open_batch: bool,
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
            values_are_stable(graph) && (given.functions_leave_values || functions_leave_values(library));
        let mut variables = Variables::survey(scope.graph, library);
        loop {
            let mut symbols = start.clone();
            let mut inference = Inference::new(&mut symbols, library, &mut variables, values_are_stable);
            inference.has_open_batch = given.has_open_batch;
            inference.allow_calls_from(scope.graph);
            let table = inference.graph(scope);
            if variables.settle() {
                return Self { table, symbols, values_are_stable, has_open_batch: given.has_open_batch };
            }
        }
    }

    /// Unknown for a node that was added since, and not refreshed.
    #[inline]
    pub fn of(&self, value: Value) -> &Fact {
        self.table.of(value)
    }

    /// Infers one new or rewritten node from its inputs' present facts. True if something was learnt.
    ///
    /// The node's outputs must have the values that they had, or else it must be [forgotten](Self::forget) first.
    /// Its facts keep their symbols and only gain knowledge, so repeating this comes to an end. A call is followed
    /// into its functions only if its node is new or forgotten.
    pub fn refresh(&mut self, graph: &Graph, library: &Program, id: NodeId) -> bool {
        let mut variables = Variables::default();
        let mut inference = Inference::new(&mut self.symbols, library, &mut variables, self.values_are_stable);
        inference.has_open_batch = self.has_open_batch;
        if self.table.outputs(id).is_empty() {
            inference.allow_one_call(graph);
        }
        let inferred = inference.node(&Scope::of(graph), &self.table, id);
        let outputs = self.table.outputs_mut(id);
        outputs.resize(inferred.len().max(outputs.len()), Fact::unknown());
        outputs.iter_mut().zip(inferred).fold(false, |learnt, (old, new)| old.refine(new) | learnt)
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

    /// The product in exact arithmetic.
    pub fn product(&mut self, dims: &[Dim]) -> Dim {
        self.symbols.product(dims)
    }

    /// A dim whose product with `divisor` is `dividend`. Mind that a symbolic divisor may be 0.
    pub fn exact_quotient(&mut self, dividend: Dim, divisor: Dim) -> Option<Dim> {
        self.symbols.exact_quotient(dividend, divisor)
    }
}
