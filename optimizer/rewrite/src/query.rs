//! The questions that rules ask of a graph. None looks through a fed tensor or an effect.

use grapline_ir::{Constant, DType, Effect, NodeId, Op, Tensor, Value};
use grapline_shapes::Dim;

use crate::{Editor, Miss, OrMiss, asks_for_xla, ensure};

/// Axes, permutations and the like are never longer.
const SMALL_BYTES: usize = 4096;

impl Editor<'_> {
    /// The data inputs of a node that has exactly `N`.
    pub fn operands<const N: usize>(&self, id: NodeId) -> Result<[Value; N], Miss> {
        self[id].inputs().try_into().or_miss("it has another number of inputs")
    }

    /// Whether the node's outputs are just what its op makes of its inputs.
    pub fn is_plain(&self, id: NodeId) -> bool {
        self.effect(id) == Effect::Pure && !self[id].is_fed() && !self.shapes_gradient(id)
    }

    /// Whether XLA compiles the node, which then needs a kernel there.
    pub fn is_compiled(&self, id: NodeId) -> bool {
        asks_for_xla(self[id].attrs()) || self.library().lent_body().is_some_and(|body| self.calls().is_compiled(body))
    }

    /// The node that gives `value`, if it is a plain one of these ops.
    pub fn producer(&self, value: Value, ops: &[Op]) -> Result<NodeId, Miss> {
        ensure(ops.contains(&self[value.node].op()), "its input comes from another kind of op")?;
        ensure(self.is_plain(value.node), "its input may be fed, or has an effect")?;
        Ok(value.node)
    }

    /// Like [`Self::producer`], for a node that goes away with its one reader.
    pub fn sole_producer(&self, value: Value, ops: &[Op]) -> Result<NodeId, Miss> {
        let id = self.producer(value, ops)?;
        ensure(self.has_one_reader(id), "its input is needed elsewhere too")?;
        Ok(id)
    }

    /// Whether one node alone reads this one, and it is not preserved.
    pub fn has_one_reader(&self, id: NodeId) -> bool {
        let mut readers = self[id].uses().iter().map(|used| used.node);
        !self[id].is_preserved() && readers.next().is_some_and(|first| readers.all(|reader| reader == first))
    }

    /// The value of a constant, which may have come into a loop unchanged.
    pub fn constant(&self, mut value: Value) -> Result<&Constant, Miss> {
        while self[value.node].op() == Op::Enter
            && self.is_plain(value.node)
            && self[value.node].flag("is_constant") == Some(true)
        {
            value = self[value.node].inputs()[0];
        }
        let constant = self[value.node].constant().filter(|_| self.is_plain(value.node) && value.port() == 0);
        constant.or_miss("an input is not a constant")
    }

    /// A constant with all its elements, if it is small or stores them all.
    pub fn tensor(&self, value: Value) -> Result<Tensor, Miss> {
        self.constant(value)?.to_tensor(SMALL_BYTES).or_miss("a constant is damaged, or too large to spell out")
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
        self.dtype_of(value).or_miss("a type is unknown")
    }

    pub fn dims(&self, value: Value) -> Result<&[Dim], Miss> {
        self.fact(value).dims().or_miss("a rank is unknown")
    }
}
