//! Adds the nodes that take one node's place.

use grapline_ir::{DType, Graph, NodeId, Op, Operation, Tensor, Value};

/// New nodes are named after the `root`, and share its device.
pub(crate) struct Builder<'a> {
    pub graph: &'a mut Graph,
    pub root: NodeId,
}

impl Builder<'_> {
    pub fn add(&mut self, role: &str, operation: Operation, inputs: &[Value]) -> Value {
        let id = self.graph.add(&format!("{}/{role}", self.graph[self.root].name()), operation, inputs);
        self.graph.set_device(id, self.graph[self.root].device().cloned());
        id.into()
    }

    pub fn constant(&mut self, role: &str, value: Tensor) -> Value {
        self.add(role, Operation::of_constant(value), &[])
    }

    /// A constant that stands for the `original`, whose control inputs keep it in its TF1 branch or loop.
    pub fn constant_for(&mut self, original: NodeId, role: &str, value: Tensor) -> Value {
        let (new, controls) = (self.constant(role, value), Vec::from_iter(self.graph[original].controls()));
        controls.into_iter().for_each(|source| self.graph.add_control(new.node, source));
        new
    }

    pub fn ints(&mut self, role: &str, values: &[i64]) -> Value {
        self.constant(role, Tensor::vector(values.iter().map(|&value| value as i32).collect()))
    }

    pub fn with_number(&mut self, role: &str, op: Op, tensor: Value, number: f32) -> Value {
        let number = self.constant(&format!("{role}/y"), Tensor::scalar(number));
        self.add(role, float(op), &[tensor, number])
    }

    pub fn reshape(&mut self, role: &str, dtype: DType, tensor: Value, shape: &[i64]) -> Value {
        let shape = self.ints(&format!("{role}/shape"), shape);
        self.add(role, reshape(dtype), &[tensor, shape])
    }

    /// The shape of the tensor, with `sizes` in place of its last `replaced` axes.
    pub fn shape_ending_in(&mut self, (tensor, dtype): (Value, DType), replaced: usize, sizes: &[i64]) -> Value {
        let int = |op: Op| Operation::new(op).with("T", DType::I32);
        let mut inputs = vec![self.add("shape", Operation::new(Op::Shape).with("T", dtype), &[tensor])];
        inputs.extend(
            [("begin", 0), ("end", -(replaced as i64)), ("strides", 1)].map(|(role, it)| self.ints(role, &[it])),
        );
        let batch = self.add("batch", int(Op::StridedSlice).with("Index", DType::I32), &inputs);
        let parts = [batch, self.ints("sizes", sizes), self.constant("axis", Tensor::scalar(0i32))];
        self.add("result_shape", int(Op::ConcatV2).with("N", 2).with("Tidx", DType::I32), &parts)
    }

    /// The root keeps its name and its internal attrs. Inputs that nothing else needs are removed.
    pub fn finish(self, mut operation: Operation, inputs: &[Value]) {
        let Self { graph, root } = self;
        let former = Vec::from_iter(graph[root].inputs().iter().map(|input| input.node));
        let internal = graph[root].attrs().iter().filter(|attr| attr.name().starts_with('_'));
        internal.for_each(|attr| operation.set_attr(attr.clone()));
        graph.set_operation(root, operation);
        graph.set_inputs(root, inputs);
        for id in former {
            if !graph[id].is_removed() && graph[id].op() == Op::Const {
                remove_if_unused(graph, id);
            }
        }
    }
}

pub(crate) fn remove_if_unused(graph: &mut Graph, id: NodeId) {
    if graph[id].is_unused() && !graph[id].is_preserved() {
        graph.remove(id);
    }
}

pub(crate) fn float(op: Op) -> Operation {
    Operation::new(op).with("T", DType::F32)
}

pub(crate) fn cast(from: DType, to: DType) -> Operation {
    Operation::new(Op::Cast).with("SrcT", from).with("DstT", to)
}

pub(crate) fn reshape(dtype: DType) -> Operation {
    Operation::new(Op::Reshape).with("T", dtype).with("Tshape", DType::I32)
}

/// The operation without the attrs that describe a node rather than what it computes.
pub(crate) fn bare(operation: &Operation) -> Operation {
    let mut operation = operation.clone();
    operation.retain_attrs(|attr| !attr.name().starts_with('_'));
    operation
}

/// The value of a constant that is not fed.
pub(crate) fn constant_of(graph: &Graph, value: Value) -> Option<Tensor> {
    let constant = graph[value.node].constant().filter(|_| !graph[value.node].is_fed())?;
    constant.to_tensor(8 * constant.stored_size().max(1 << 16)).ok()
}

pub(crate) fn compute(operation: &Operation, inputs: &[Tensor]) -> Option<Tensor> {
    let mut limits = grapline_eval::Limits { max_bytes: usize::MAX, max_work: u64::MAX };
    grapline_eval::run(operation, inputs, &mut limits).ok()?.pop()
}
