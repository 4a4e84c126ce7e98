//! Counts a model's nodes by op.

use std::collections::BTreeMap;

use grapline_ir::{Function, Operation, Program};
use rustc_hash::FxHashMap;

use crate::Model;

/// The nodes of a model, by op.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpCounts {
    pub graph: BTreeMap<String, usize>,
    /// Each function body is counted once.
    pub in_functions: BTreeMap<String, usize>,
    pub function_count: usize,
}

impl OpCounts {
    pub(crate) fn of_model(model: &Model) -> Self {
        let mut total = Self::default();
        model.graphs().for_each(|model| total.add(Self::of(model.program())));
        total
    }

    /// All nodes, in the top graph and in functions.
    pub fn total(&self) -> u64 {
        self.graph.values().chain(self.in_functions.values()).sum::<usize>() as u64
    }

    /// All nodes, counted by op.
    pub fn by_op(&self) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for (op, &count) in self.graph.iter().chain(&self.in_functions) {
            *counts.entry(op.as_str()).or_default() += count as u64;
        }
        counts
    }

    #[doc(hidden)]
    pub fn add(&mut self, other: Self) {
        for (total, more) in [(&mut self.graph, other.graph), (&mut self.in_functions, other.in_functions)] {
            more.into_iter().for_each(|(op, count)| *total.entry(op).or_default() += count);
        }
        self.function_count += other.function_count;
    }

    #[doc(hidden)]
    pub fn of(program: &Program) -> Self {
        let nodes = program.graph.present_nodes();
        Self {
            graph: count(nodes.map(|(_, node)| node.operation())),
            in_functions: count(program.functions().iter().flat_map(operations_in)),
            function_count: program.functions().len(),
        }
    }
}

fn count<'a>(operations: impl Iterator<Item = &'a Operation>) -> BTreeMap<String, usize> {
    let mut counts = FxHashMap::default();
    operations.for_each(|operation| *counts.entry(operation.op_name()).or_default() += 1);
    counts.into_iter().map(|(op, count)| (op.to_owned(), count)).collect()
}

/// The operations that a function has in the file, so without `_Arg` and `_Retval`.
pub fn operations_in(function: &Function) -> impl Iterator<Item = &Operation> {
    function.operations().filter(|operation| !operation.op().is_arg_or_retval())
}

pub fn operations(program: &Program) -> impl Iterator<Item = &Operation> {
    let top = program.graph.present_nodes().map(|(_, node)| node.operation());
    top.chain(program.functions().iter().flat_map(operations_in))
}
