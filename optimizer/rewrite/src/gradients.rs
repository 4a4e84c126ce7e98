//! Keeps the gradients of a model that is still to be trained.
//!
//! Equal values do not make equal gradients. They do if both sides of a rewrite are made of smooth ops, and read the
//! same tensors. So a patch must leave every other op on a gradient's path as it is, and may cut no such path.

use grapline_ir::{DType, Effect, Function, Node, NodeId, Op, Operation, Value};
use smallvec::SmallVec;

use crate::{Editor, Miss, Operand, Patch, ensure};

/// How many nodes one patch may stand for.
const SEARCH_LIMIT: usize = 64;
const RESULTS_APART: &str = "gradients need each result of a function to be a tensor of its own";

impl Editor<'_> {
    /// Whether the model is still to be trained. Patches, inlining and merging see to that by themselves. A rule that
    /// changes what a function or a loop takes or gives must ask.
    pub fn keeps_gradients(&self) -> bool {
        self.library().keeps_gradients()
    }

    /// Whether a gradient that has to be kept may flow back through the tensor.
    pub fn carries_gradient(&self, value: Value) -> bool {
        self.traits.get(value.node).carries_gradient && is_differentiable(self.dtype_of(value))
    }

    /// Whether the node is there for its gradient, whatever it does to values.
    pub(super) fn shapes_gradient(&self, id: NodeId) -> bool {
        let node = &self[id];
        let blocks_one = || {
            matches!(node.op(), Op::StopGradient | Op::PreventGradient)
                && node.inputs().iter().any(|&input| self.carries_gradient(input))
        };
        self.keeps_gradients() && (blocks_one() || has_custom_gradient(node))
    }

    /// Part of [`Self::apply`], for a rule that must know before it edits anything else.
    pub fn check_gradients(&self, root: NodeId, patch: &Patch) -> Result<(), Miss> {
        if !self.keeps_gradients() {
            return Ok(());
        }
        self.check_results_stay_apart(root, patch)?;
        self.check_captures_stay_apart(root, |port| patch.outputs.get(port).copied().flatten())?;
        let outputs = patch.outputs.iter().enumerate().filter(|&(port, _)| self.carries_gradient(root.output(port)));
        let outputs: SmallVec<[Operand; 2]> = outputs.filter_map(|(_, output)| *output).collect();
        if outputs.is_empty() {
            return Ok(());
        }
        let op = self[root].op();
        ensure(!matches!(op, Op::While | Op::StatelessWhile), "TensorFlow derives the loop's gradient from its form")?;
        if op.is_call() || self[root].output_count() > Some(1) {
            self.check_stays_connected(root, patch)?;
        }
        let (mut added, reached) = self.paths_in_patch(patch, &outputs);
        // Only in a function does TensorFlow's loader give a call its gradient.
        let adds_call = added.iter().any(|new| new.op().is_call() && new.op() != op);
        ensure(!adds_call || self.library().lent_body().is_some(), "`tf.gradients` may have no gradient for a call")?;
        // These join paths that have nothing to do with each other.
        let replaced = if op == Op::IdentityN || op.is_call() { Vec::new() } else { self.paths_to(root, &reached)? };
        for operation in replaced.into_iter().map(|id| self[id].operation()).filter(|it| !is_smooth(it)) {
            let twin = added.iter().position(|new| new.op() == operation.op() && dilates(new) == dilates(operation));
            added.swap_remove(twin.ok_or(Miss("the gradient could change, as at a tie or at zero"))?);
        }
        ensure(added.into_iter().all(is_smooth), "a new op has no gradient, or not the same one everywhere")
    }

    /// The new ops that a gradient passes from `outputs` on, and the tensors of the graph where it arrives.
    fn paths_in_patch<'p>(&self, patch: &'p Patch, outputs: &[Operand]) -> (Vec<&'p Operation>, Vec<Value>) {
        let mut carries = Vec::with_capacity(patch.nodes.len());
        for node in &patch.nodes {
            let is_reached = node.inputs.iter().any(|&input| match input {
                Operand::Existing(value) => self.carries_gradient(value),
                Operand::New { index, .. } => carries[index],
            });
            carries.push(is_reached && passes_gradient(&node.operation));
        }
        let (mut added, mut reached, mut pending) = (Vec::new(), Vec::new(), outputs.to_vec());
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Existing(value) => reached.push(value),
                Operand::New { index, .. } if std::mem::take(&mut carries[index]) => {
                    added.push(&patch.nodes[index].operation);
                    pending.extend(&patch.nodes[index].inputs);
                }
                Operand::New { .. } => {}
            }
        }
        reached.sort_unstable();
        (added, reached)
    }

    /// The nodes that a gradient passes from `root` back to `ends`, which are sorted. Each path must lead to one.
    fn paths_to(&self, root: NodeId, ends: &[Value]) -> Result<Vec<NodeId>, Miss> {
        let (mut passed, mut next) = (vec![root], 0);
        while let Some(&id) = passed.get(next) {
            next += 1;
            let is_source = id != root && (!self.is_plain(id) || self[id].op() == Op::_Arg);
            ensure(!is_source && next <= SEARCH_LIMIT, "the gradient would no longer reach an input")?;
            for input in self[id].inputs().iter().filter(|&&input| self.carries_gradient(input)) {
                if ends.binary_search(input).is_err() && passed.len() <= SEARCH_LIMIT && !passed.contains(&input.node) {
                    passed.push(input.node);
                }
            }
        }
        Ok(passed)
    }

    /// TensorFlow tells a function's arguments and results apart by their tensors. The gradient of a loop even takes
    /// an argument that is also a result for one that never changes.
    fn check_results_stay_apart(&self, root: NodeId, patch: &Patch) -> Result<(), Miss> {
        let results = self[root].uses().iter().filter(|used| self[used.node].op() == Op::_Retval);
        let mut given: SmallVec<[Operand; 4]> = SmallVec::new();
        for output in results.filter_map(|&used| *patch.outputs.get(self.value_read_by(used).port())?) {
            let is_taken = |value: Value| self[value.node].op() == Op::_Arg || self.is_result(value.node);
            let is_taken = given.contains(&output) || matches!(output, Operand::Existing(value) if is_taken(value));
            ensure(!is_taken, RESULTS_APART)?;
            given.push(output);
        }
        Ok(())
    }

    /// The gradient of an `If` or a `Case` tells its inputs apart by their tensors too. `successor` says what is to
    /// stand for each output of `id`.
    fn check_captures_stay_apart(&self, id: NodeId, successor: impl Fn(usize) -> Option<Operand>) -> Result<(), Miss> {
        let mut branches: SmallVec<[NodeId; 2]> =
            self[id].uses().iter().map(|used| used.node).filter(|&reader| is_branch(self[reader].op())).collect();
        branches.dedup();
        for captures in branches.into_iter().filter_map(|branch| self[branch].inputs().get(1..)) {
            let after = |value: Value| successor(value.port()).filter(|_| value.node == id).unwrap_or(value.into());
            let meets_another = |&own: &Value| captures.iter().any(|&other| other != own && after(other) == after(own));
            let any_meets = captures.iter().filter(|value| value.node == id).any(meets_another);
            ensure(!any_meets, "gradients need each input of a branch to be a tensor of its own")?;
        }
        Ok(())
    }

    pub(super) fn check_merging_keeps_gradients(&self, duplicate: NodeId, original: NodeId) -> Result<(), Miss> {
        if !self.keeps_gradients() {
            return Ok(());
        }
        ensure(!(self.is_result(duplicate) && self.is_result(original)), RESULTS_APART)?;
        self.check_captures_stay_apart(duplicate, |port| Some(original.output(port).into()))
    }

    fn is_result(&self, id: NodeId) -> bool {
        self[id].uses().iter().any(|used| self[used.node].op() == Op::_Retval)
    }

    /// A custom gradient belongs to one function, or looks at tensors inside it.
    pub(super) fn check_gradient_is_derived(&self, function: &Function) -> Result<(), Miss> {
        let has_own = || {
            self.library().gradients().any(|(of_function, _)| of_function == Some(function.name()))
                || function.operations().any(has_custom_gradient)
                || function.body().is_some_and(|body| body.graph.nodes().any(|(_, node)| node.is_fed()))
        };
        ensure(!self.keeps_gradients() || !has_own(), "the function has a custom gradient")
    }
}

/// Whether a gradient may flow back through the node, given whether one does through any of its inputs.
pub(super) fn may_carry_gradient(node: &Node, effect: Effect, any_input_does: bool) -> bool {
    let is_source = node.is_fed() || node.op() == Op::_Arg || effect != Effect::Pure && node.op() != Op::RandomUniform;
    (is_source || any_input_does) && passes_gradient(node)
}

fn is_branch(op: Op) -> bool {
    matches!(op, Op::If | Op::StatelessIf | Op::Case | Op::StatelessCase)
}

/// The gradient of such a node rewrites its functions under fixed names, so no two nodes may share them.
pub(super) fn owns_its_functions(op: Op) -> bool {
    is_branch(op) || matches!(op, Op::While | Op::StatelessWhile)
}

pub(super) fn passes_gradient(operation: &Operation) -> bool {
    let is_blocked = matches!(operation.op(), Op::StopGradient | Op::ZerosLike | Op::OnesLike);
    let has_output = |count| (0..count).any(|port| is_differentiable(operation.output_type(port)));
    (!is_blocked || has_custom_gradient(operation)) && operation.output_count().is_none_or(has_output)
}

pub fn is_differentiable(dtype: Option<DType>) -> bool {
    dtype.is_none_or(|it| it.is_float() || it.is_complex() || matches!(it, DType::Resource | DType::Variant))
}

/// TensorFlow itself marks calls in this way, and drops the mark when it loads them.
fn has_custom_gradient(operation: &Operation) -> bool {
    let name = operation.given_attr("_gradient_op_type").and_then(|_| operation.bytes("_gradient_op_type"));
    name.is_some_and(|name| !(operation.op().is_call() && name.starts_with(b"PartitionedCall")))
}

/// TensorFlow has no gradient kernels for these on a CPU.
fn dilates(operation: &Operation) -> bool {
    operation.ints("dilations").is_some_and(|rates| rates.iter().any(|&rate| rate != 1))
}

/// Whether TensorFlow's gradient of the op is its true derivative, wherever the op is defined.
fn is_smooth(operation: &Operation) -> bool {
    use Op::*;
    let op = operation.op();
    match op {
        Conv2D | Conv3D | DepthwiseConv2dNative | Conv2DBackpropInput => !dilates(operation),
        FusedBatchNorm | FusedBatchNormV2 | FusedBatchNormV3 => operation.flag("is_training") == Some(false),
        Identity | IdentityN | Snapshot | EnsureShape | CheckNumerics | CheckNumericsV2 | Cast | Conj => true,
        Add | AddV2 | AddN | BiasAdd | Sub | Neg | Mul | Div | RealDiv | Reciprocal | Square | SquaredDifference => {
            true
        }
        Sqrt | Rsqrt | Pow | Exp | Expm1 | Log | Log1p | Sigmoid | Tanh | Erf | Softmax | LogSoftmax | Softplus => true,
        MatMul | BatchMatMul | BatchMatMulV2 | BatchMatMulV3 | Einsum | Sum | Mean | AvgPool => true,
        Reshape | Squeeze | ExpandDims | Transpose | ConjugateTranspose | BroadcastTo | Fill | Tile | ReverseV2 => true,
        Slice | StridedSlice | Split | SplitV | Unpack | Pack | Concat | ConcatV2 | Pad | MirrorPad => true,
        Select | SelectV2 | SpaceToBatchND | BatchToSpaceND | SpaceToDepth | DepthToSpace => true,
        _ => op.is_call(),
    }
}
