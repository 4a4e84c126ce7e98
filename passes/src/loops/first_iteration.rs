//! Evaluates a loop condition on the initial values of the loop variables.

use grapline_ir::Graph;

use crate::prelude::*;

/// Bounds the nodes that are evaluated, and so the depth of the recursion.
const MAX_STEPS: usize = 64;
const MAX_BYTES: usize = 256;

/// Checks that `condition` is false. `start` returns the initial value for a loop variable's node, and `is_pure` says
/// whether a node may be evaluated.
pub(super) fn check_false(
    graph: &Graph,
    condition: Value,
    start: &dyn Fn(NodeId) -> Option<Tensor>,
    is_pure: &dyn Fn(NodeId) -> bool,
) -> Result<(), Miss> {
    let result = Evaluation { graph, start, is_pure, steps: 0 }.of(condition).filter(|result| result.rank() == 0);
    let is_true = result.and_then(|result| Some(result.elements::<Bool>()?[0].get()));
    ensure(!is_true.or_miss("the first value of the loop condition is unknown")?, "the loop runs")
}

/// The value of a small constant, looking through `Switch` and `Enter` nodes.
pub(super) fn initial(graph: &Editor, value: Value) -> Option<Tensor> {
    Evaluation { graph, start: &|_| None, is_pure: &|id| graph.is_pure(id), steps: 0 }.of(value)
}

struct Evaluation<'a> {
    graph: &'a Graph,
    start: &'a dyn Fn(NodeId) -> Option<Tensor>,
    is_pure: &'a dyn Fn(NodeId) -> bool,
    steps: usize,
}

impl Evaluation<'_> {
    fn of(&mut self, value: Value) -> Option<Tensor> {
        let node = &self.graph[value.node];
        self.steps += 1;
        (self.steps <= MAX_STEPS && (self.is_pure)(value.node)).then_some(())?;
        match node.op() {
            Op::Identity | Op::Switch | Op::Enter | Op::LoopCond => self.of(*node.inputs().first()?),
            _ if value.port() > 0 => None,
            Op::Const => node.constant()?.to_tensor(MAX_BYTES).ok(),
            Op::Merge | Op::_Arg => (self.start)(value.node),
            // Float kernels may round differently from TensorFlow's.
            _ if !node.output_type(0).is_some_and(|dtype| dtype.is_integer() || dtype == DType::Bool) => None,
            _ => constants::compute(
                node,
                &node.inputs().iter().map(|&input| self.of(input)).collect::<Option<Vec<_>>>()?,
            )
            .ok(),
        }
    }
}
