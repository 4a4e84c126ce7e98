//! The channels-last form of one node, built up input by input.

use grapline_eval::geometry;
use grapline_ir::Attr;

use crate::prelude::*;

/// The permutation that moves the channels last.
pub(super) fn to_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

pub(super) fn to_first(rank: usize) -> Vec<usize> {
    [0, rank - 1].into_iter().chain(1..rank - 1).collect()
}

/// The channels-last tensor that `value` is a `Transpose` of, and its rank.
pub(super) fn untransposed(graph: &Editor, value: Value) -> Option<(Value, usize)> {
    let transpose = graph.producer(value, &[Op::Transpose]).ok()?;
    let order = perm::of_transpose(graph, transpose).ok()?;
    let is_to_first = (3..=5).contains(&order.len()) && order[..] == to_first(order.len());
    is_to_first.then(|| (graph[transpose].inputs()[0], order.len()))
}

pub(super) struct Conversion<'a> {
    pub graph: &'a Editor<'a>,
    pub root: NodeId,
    pub rank: usize,
    operation: Operation,
    inputs: Vec<Operand>,
    patch: Patch,
}

impl<'a> Conversion<'a> {
    pub fn new(graph: &'a Editor, root: NodeId, rank: usize) -> Self {
        let mut operation = graph[root].operation().clone();
        operation.forget_shapes();
        let inputs = graph[root].inputs().iter().map(|&input| input.into()).collect();
        Self { graph, root, rank, operation, inputs, patch: Patch::new() }
    }

    pub fn input(&self, index: usize) -> Value {
        self.graph[self.root].inputs()[index]
    }

    /// Moves the channels of an input that has the full rank.
    pub fn move_tensor(&mut self, index: usize) -> Result<(), Miss> {
        let value = self.input(index);
        self.inputs[index] = match untransposed(self.graph, value) {
            Some((source, rank)) if rank == self.rank && self.inputs[index] == value.into() => source.into(),
            _ => self.transposed(self.inputs[index], self.graph.dtype(value)?, &to_last(self.rank)),
        };
        Ok(())
    }

    /// Moves the channels of an input that is broadcast.
    pub fn move_operand(&mut self, index: usize) -> Result<(), Miss> {
        let (value, dims) = (self.input(index), self.graph.dims(self.input(index))?);
        ensure(dims.len() <= self.rank, "another operand has a higher rank")?;
        if dims.len() < self.rank && dims.iter().all(|dim| dim.known() == Some(1)) {
            return Ok(());
        }
        for _ in dims.len()..self.rank {
            let expand = Operation::new(Op::ExpandDims).with("T", self.graph.dtype(value)?).with("Tdim", DType::I32);
            let axis = self.patch.constant("axis", Tensor::scalar(0));
            self.inputs[index] = self.patch.add("expanded", expand, [self.inputs[index], axis]);
        }
        self.move_tensor(index)
    }

    /// Reorders an input that has an entry, or a row, for each axis.
    pub fn move_entries(&mut self, index: usize) -> Result<(), Miss> {
        self.pick_entries(index, &to_last(self.rank))
    }

    pub fn pick_entries(&mut self, index: usize, order: &[usize]) -> Result<(), Miss> {
        let value = self.input(index);
        let (gather, [order, axis]) = gather(self.graph.dtype(value)?, order);
        self.inputs[index] = match self.graph.tensor(value) {
            Ok(entries) => self.patch.constant("entries", constants::compute(&gather, &[entries, order, axis])?),
            Err(_) => {
                let inputs = [value.into(), self.patch.constant("order", order), self.patch.constant("axis", axis)];
                self.patch.add("entries", gather, inputs)
            }
        };
        Ok(())
    }

    /// Renumbers a constant input that names axes, and returns the original axes.
    pub fn move_axes(&mut self, index: usize) -> Result<Vec<usize>, Miss> {
        let (axes, moved) = self.moved_axes(&self.graph.ints(self.input(index))?)?;
        self.set_ints(index, self.graph.constant(self.input(index))?.shape(), &moved)?;
        Ok(axes)
    }

    /// The axes counted from the front, and their new numbers.
    pub fn moved_axes(&self, axes: &[i64]) -> Result<(Vec<usize>, Vec<i64>), Miss> {
        let axes = axes.iter().map(|&axis| geometry::normalize_axis(axis, self.rank));
        let axes: Vec<_> = axes.collect::<Option<_>>().or_miss("an axis is out of range")?;
        let moved = axes.iter().map(|&axis| to_first(self.rank)[axis] as i64).collect();
        Ok((axes, moved))
    }

    pub fn set_ints(&mut self, index: usize, shape: &[usize], values: &[i64]) -> Result<(), Miss> {
        let tensor = Tensor::from_ints(self.graph.dtype(self.input(index))?, shape, values);
        self.inputs[index] = self.patch.constant("entries", tensor.or_miss("a constant is of an unusual type")?);
        Ok(())
    }

    pub fn set_attr(&mut self, name: &str, value: impl Into<AttrValue>) {
        self.operation.set_attr(Attr::new(name, value.into()));
    }

    /// Ends the patch. The first `moved` outputs get their channels back in front.
    pub fn finish(self, moved: usize) -> Result<Patch, Miss> {
        let order = to_first(self.rank);
        self.finish_with(moved, &order)
    }

    /// Ends the patch of an op whose output lacks these axes of the input.
    pub fn finish_without(self, dropped: &[usize]) -> Result<Patch, Miss> {
        let kept: Vec<_> = to_last(self.rank).into_iter().filter(|axis| !dropped.contains(axis)).collect();
        let mut order: Vec<_> = (0..kept.len()).collect();
        order.sort_by_key(|&at| kept[at]);
        self.finish_with(usize::from(!perm::is_identity(&order)), &order)
    }

    /// Ends the patch of an op that outputs an entry for each axis.
    pub fn finish_with_entries(mut self) -> Result<Patch, Miss> {
        let entries = self.patch.add("channels_last", self.operation, self.inputs);
        let (gather, [order, axis]) = gather(self.graph.dtype(self.root.into())?, &to_first(self.rank));
        let inputs = [entries, self.patch.constant("order", order), self.patch.constant("axis", axis)];
        Ok(self.patch.replace_root(gather, inputs))
    }

    pub fn finish_with(mut self, moved: usize, order: &[usize]) -> Result<Patch, Miss> {
        if moved == 0 {
            return Ok(self.patch.replace_root(self.operation, self.inputs));
        }
        let (graph, root) = (self.graph, self.root);
        let converted = self.patch.add("channels_last", self.operation.clone(), self.inputs.iter().copied());
        let last_read = graph[root].uses().iter().map(|&used| graph.value_read_by(used).port()).max().unwrap_or(0);
        let mut outputs = Vec::new();
        for port in 0..=last_read {
            let (output, dtype) = (converted.at_port(port), graph.dtype(root.output(port))?);
            outputs.push(Some(if port < moved { self.transposed(output, dtype, order) } else { output }));
        }
        Ok(self.patch.with_outputs(outputs))
    }

    fn transposed(&mut self, tensor: Operand, dtype: DType, order: &[usize]) -> Operand {
        let order = self.patch.constant("perm", perm::to_tensor(order));
        self.patch.add("transposed", ops::transpose(dtype), [tensor, order])
    }
}

/// The op that picks entries in this order, and its last two inputs.
fn gather(dtype: DType, order: &[usize]) -> (Operation, [Tensor; 2]) {
    let gather = Operation::new(Op::GatherV2).with("Tparams", dtype).with("Tindices", DType::I32);
    (gather.with("Taxis", DType::I32), [perm::to_tensor(order), Tensor::scalar(0)])
}
