//! Queries for rules. None looks through a fed tensor or a side effect.

use grapline_ir::{Constant, DType, Effect, NodeId, Op, Tensor, Value};
use grapline_shapes::Dim;
use grapline_target::{Encoding, ImportProblem, is_in_fused_subgraph};
use smallvec::SmallVec;

use crate::{
    Editor, Miss, OpSet, OrMiss, asks_for_xla,
    checks::{
        gradients::overrides_gradient,
        growth::{MAX_REMOVED_NODES, SMALL_WORK, room_after},
        target::{REFUSED, target_allows},
    },
    ensure, is_differentiable,
};

/// Axes, permutations and the like are never longer.
const SMALL_BYTES: usize = 4096;

impl Editor<'_> {
    /// The data inputs of a node that has exactly `N`.
    pub fn operands<const N: usize>(&self, id: NodeId) -> Result<[Value; N], Miss> {
        self[id].inputs().try_into().or_miss("it has the wrong number of inputs")
    }

    /// Whether the node's outputs depend only on its inputs: it has no side effect, is not fed, and overrides no
    /// gradient.
    pub fn is_pure(&self, id: NodeId) -> bool {
        self.effect(id) == Effect::Pure && !self[id].is_fed() && !overrides_gradient(self, id)
    }

    /// Whether XLA compiles the node, which then needs a kernel there.
    pub fn is_compiled(&self, id: NodeId) -> bool {
        asks_for_xla(self[id].attrs())
            || self.library().edited_function().is_some_and(|body| self.calls().is_compiled(body))
    }

    /// The producer of `value`, if it is pure and one of `ops`.
    pub fn producer(&self, value: Value, ops: impl OpSet) -> Result<NodeId, Miss> {
        ensure(ops.has(self[value.node].op()), "its input's op does not match")?;
        ensure(self.is_pure(value.node), "its input may be fed, or has a side effect")?;
        Ok(value.node)
    }

    /// Like [`Self::producer`], for a node with one consumer, which is removed with that consumer.
    pub fn sole_producer(&self, value: Value, ops: impl OpSet) -> Result<NodeId, Miss> {
        let id = self.producer(value, ops)?;
        ensure(self.has_one_consumer(id), "its input has other users")?;
        Ok(id)
    }

    /// Whether the node has exactly one consumer, and is not preserved.
    pub fn has_one_consumer(&self, id: NodeId) -> bool {
        let mut consumers = self[id].uses().iter().map(|used| used.node);
        !self[id].is_preserved() && consumers.next().is_some_and(|first| consumers.all(|consumer| consumer == first))
    }

    /// The value of a constant, looking through loop-invariant `Enter` nodes.
    pub fn constant(&self, mut value: Value) -> Result<&Constant, Miss> {
        while self[value.node].op() == Op::Enter && self.is_pure(value.node) && self[value.node].is_constant_enter() {
            value = self[value.node].inputs()[0];
        }
        let constant = self[value.node].constant().filter(|_| self.is_pure(value.node) && value.port() == 0);
        constant.or_miss("an input is not a constant")
    }

    /// A constant as a dense tensor, if it is small or is stored densely.
    pub fn tensor(&self, value: Value) -> Result<Tensor, Miss> {
        self.constant(value)?.to_tensor(SMALL_BYTES).or_miss("a constant is damaged, or too large to materialize")
    }

    /// The elements of a short integer constant.
    pub fn ints(&self, value: Value) -> Result<Vec<i64>, Miss> {
        ensure(self.constant(value)?.count() <= SMALL_BYTES / 8, "a constant is too long")?;
        self.tensor(value)?.to_ints().or_miss("a constant does not hold integers")
    }

    /// The one element of an integer constant.
    pub fn int(&self, value: Value) -> Result<i64, Miss> {
        let [only] = self.ints(value)?[..] else { return Err(Miss("a constant has more than one element")) };
        Ok(only)
    }

    pub fn dtype(&self, value: Value) -> Result<DType, Miss> {
        self.dtype_of(value).or_miss("a dtype is unknown")
    }

    pub fn dims(&self, value: Value) -> Result<&[Dim], Miss> {
        self.fact(value).dims().or_miss("a rank is unknown")
    }

    /// The value of an integer or boolean scalar that is constant, or known from shape inference.
    pub fn known_scalar(&self, value: Value) -> Result<i64, Miss> {
        let fact = self.fact(value);
        let elements = fact.known_elements().filter(|_| fact.rank() == Some(0) && !self.is_volatile(value));
        elements.and_then(|elements| elements.first().copied()).ok_or(Miss("its predicate is not a known scalar"))
    }

    pub fn truth(&self, predicate: Value) -> Result<bool, Miss> {
        Ok(self.known_scalar(predicate)? != 0)
    }

    /// For the `Merge` of a loop variable, its `Enter` and its `NextIteration`.
    pub fn enter_and_next(&self, merge: NodeId) -> Option<(NodeId, NodeId)> {
        let &[a, b] = self[merge].inputs() else { return None };
        let (enter, next) = if self[a.node].op().is_enter() { (a.node, b.node) } else { (b.node, a.node) };
        let enters_once = self[enter].op().is_enter() && !self[enter].is_constant_enter();
        (enters_once && self.is_back_edge(next, merge)).then_some((enter, next))
    }

    /// Whether the model is still to be trained. The editor checks replacements, inlining and merging itself. A rule
    /// that changes the signature of a function or a loop must check this.
    pub fn keeps_gradients(&self) -> bool {
        self.library().keeps_gradients()
    }

    /// Whether a gradient that has to be kept may flow back through the tensor.
    pub(crate) fn carries_gradient(&self, value: Value) -> bool {
        self.node_info.get(value.node).carries_gradient && is_differentiable(self.dtype_of(value))
    }

    /// The scalar operations that folding may still take.
    pub fn work_left(&self) -> u64 {
        self.budget.work.get().max(SMALL_WORK)
    }

    pub fn spend_work(&self, work: u64) {
        self.budget.work.update(|left| left.saturating_sub(work));
    }

    /// The most bytes of constants that a patch for `root` may add, if it has no inputs.
    pub fn room_for_constants(&self, root: NodeId) -> usize {
        room_after(self, &self.removed_with(root, &[]))
    }

    /// `root`, and the nodes that become unused once it is replaced by something that reads only `kept`.
    pub fn removed_with(&self, root: NodeId, kept: &[NodeId]) -> SmallVec<[NodeId; 8]> {
        let mut removed: SmallVec<[NodeId; 8]> = [root].into_iter().collect();
        let mut next = 0;
        while let Some(&id) = removed.get(next) {
            next += 1;
            for source in self[id].predecessors().take(MAX_REMOVED_NODES) {
                let node = &self[source];
                if removed.len() < MAX_REMOVED_NODES
                    && self.effect(source) <= Effect::Reads
                    && !node.is_preserved()
                    && !node.op().is_control_flow()
                    && node
                        .successors()
                        .take(MAX_REMOVED_NODES + 1)
                        .enumerate()
                        .all(|(i, user)| i < MAX_REMOVED_NODES && removed.contains(&user))
                    && !removed.contains(&source)
                    && !kept.contains(&source)
                {
                    removed.push(source);
                }
            }
        }
        removed
    }

    /// Whether there is a target, and it does not accept the node.
    pub fn is_refused(&self, id: NodeId) -> bool {
        let is_opencv = || self.context.target().is_some_and(|target| target.is_opencv());
        !(target_allows(self, &self[id], self[id].inputs()) || is_opencv() && is_in_fused_subgraph(self, id))
    }

    /// The nodes that OpenCV would misread, if it is the target. Empty until the other passes have converged.
    pub fn problems(&self) -> Vec<ImportProblem> {
        let target = self.context.target().filter(|target| target.is_opencv() && self.context.is_at_fixed_point);
        let reading = target.map(|target| target.simulate_opencv_import(self, self.shapes(), Encoding::Finished));
        reading.map(|reading| reading.problems).unwrap_or_default()
    }

    pub fn check_target_has(&self, op: Op) -> Result<(), Miss> {
        ensure(self.context.target().is_none_or(|target| target.accepts(op.name())), REFUSED)
    }
}
