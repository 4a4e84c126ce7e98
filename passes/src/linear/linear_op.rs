//! A common view of convolutions, MatMuls and Einsums: data times weights, from input channels to output channels.

use grapline_eval::geometry::{Einsum, Label};
use grapline_ir::Padding;

use super::channels::{self, Axes, UNKNOWN};
use crate::prelude::*;

pub(super) fn is_linear_op(op: Op) -> bool {
    op.is_convolution() || op.is_conv_backprop_input() || op.is_matmul() || op == Op::Einsum
}

/// Far more than any layer has, and few enough to keep a number for each.
pub(super) const MAX_CHANNELS: usize = 1 << 20;

/// Where the input or the output channels are: in the weights, and in the op's input or output tensor.
pub(super) struct ChannelAxes {
    pub in_weights: Axes,
    pub in_tensor: Axes,
}

pub(super) struct LinearOp {
    pub node: NodeId,
    pub dtype: DType,
    data_index: usize,
    weights_index: usize,
    pub input: ChannelAxes,
    pub output: ChannelAxes,
    /// Whether each output uses all the weights of its channel, so that a shift of the data shifts all outputs equally.
    pub uses_every_weight: bool,
}

impl LinearOp {
    pub fn of(graph: &Editor, node: NodeId) -> Result<Self, Miss> {
        let dtype = graph.dtype(node.into())?;
        let linear = match graph[node].op() {
            op if op.is_matmul() || op == Op::Einsum => Self::of_matrices(graph, node, dtype),
            _ => Self::of_convolution(graph, node, dtype),
        };
        let mut linear = linear.or_miss("the ranks or axes of the convolution or MatMul are unknown")?;
        let is_of_type = |value| graph.dtype(value) == Ok(dtype);
        let is_float = dtype.is_float() && is_of_type(linear.data(graph)) && is_of_type(linear.weights(graph));
        ensure(is_float, "the convolution or MatMul is not on real floats")?;
        let (data, weights) = (linear.data(graph), linear.weights(graph));
        linear.input.confirm(graph, weights, data);
        linear.output.confirm(graph, weights, node.into());
        ensure(!linear.output.in_tensor.is_empty(), "the channels of the convolution or MatMul are unknown")?;
        Ok(linear)
    }

    fn of_convolution(graph: &Editor, node: NodeId, dtype: DType) -> Option<Self> {
        use Op::*;
        let (op, format) = (graph[node].op(), graph[node].text("data_format")?);
        let rank = if matches!(op, Conv3D | Conv3DBackpropInputV2) { 5 } else { 4 };
        let filter =
            graph.fact(graph[node].inputs()[1]).dims().filter(|dims| dims.len() == rank && format.len() == rank)?;
        let (channel, from, to) = (format.find('C')?, rank - 2, rank - 1);
        let (data_index, input, output) = match op {
            Conv2D | Conv3D => (0, from..to, to..rank),
            DepthwiseConv2dNative => (0, from..to, from..rank),
            DepthwiseConv2dNativeBackpropInput => (2, from..rank, from..to),
            _ => (2, to..rank, from..to),
        };
        let is_unpadded = match graph[node].padding()? {
            Padding::Same => channels::count(&filter[..from]) == Some(1),
            other => other == Padding::Valid,
        };
        let [input, output] =
            [input, output].map(|in_weights| ChannelAxes { in_weights, in_tensor: channel..channel + 1 });
        let uses_every_weight = data_index == 0 && is_unpadded;
        Some(Self { node, dtype, data_index, weights_index: 1, input, output, uses_every_weight })
    }

    fn of_matrices(graph: &Editor, node: NodeId, dtype: DType) -> Option<Self> {
        let operands: [Value; 2] = graph.operands(node).ok()?;
        let ranks = [graph.fact(operands[0]).rank(), graph.fact(operands[1]).rank()];
        let equation = Einsum::parse(equation(&graph[node])?)?;
        let axes = equation.axes(&[ranks[0].or(equation.input_rank(0))?, ranks[1].or(equation.input_rank(1))?])?;
        let weights_index = usize::from(graph.constant(operands[0]).is_err() || graph.constant(operands[1]).is_ok());
        let (weights, data, result) = (&axes.inputs[weights_index], &axes.inputs[1 - weights_index], &axes.output);
        let has_diagonal = |labels: &[Label]| (1..labels.len()).any(|at| labels[..at].contains(&labels[at]));
        if [weights, data, result].into_iter().any(|labels| has_diagonal(labels)) {
            return None;
        }
        let (input, output) = (ChannelAxes::shared(weights, data, result), ChannelAxes::shared(weights, result, data));
        let uses_every_weight = input.in_weights.len() + output.in_weights.len() == weights.len()
            && data.iter().all(|label| weights.contains(label) || result.contains(label));
        Some(Self { node, dtype, data_index: 1 - weights_index, weights_index, input, output, uses_every_weight })
    }

    pub fn data(&self, graph: &Editor) -> Value {
        graph[self.node].inputs()[self.data_index]
    }

    pub fn weights(&self, graph: &Editor) -> Value {
        graph[self.node].inputs()[self.weights_index]
    }

    /// The sizes of the axes that index the output channels.
    pub fn output_sizes(&self, graph: &Editor) -> Result<Vec<usize>, Miss> {
        let dims = graph.dims(self.node.into())?.get(self.output.in_tensor.clone());
        dims.and_then(channels::sizes).or_miss("the channels of the convolution or MatMul are unknown")
    }

    /// Adds a copy of the op with other data and weights.
    pub fn add_to(&self, graph: &Editor, patch: &mut Patch, data: Operand, weights: Operand) -> Operand {
        let mut inputs: Vec<Operand> = graph[self.node].inputs().iter().map(|&input| input.into()).collect();
        (inputs[self.data_index], inputs[self.weights_index]) = (data, weights);
        patch.add("product", graph[self.node].operation().clone(), inputs)
    }

    /// The op that adds a bias to the output, and the shape that the bias needs.
    pub fn bias_operation(&self, graph: &Editor) -> Result<(Operation, Vec<usize>), Miss> {
        let (rank, axes) = (graph.dims(self.node.into())?.len(), &self.output.in_tensor);
        let (mut shape, bias_add) = (self.output_sizes(graph)?, Operation::new(Op::BiasAdd).with("T", self.dtype));
        Ok(match (axes.start, axes.len()) {
            (axis, 1) if axis + 1 == rank && !self.survives_fusion(graph) => (bias_add.with_op(Op::AddV2), shape),
            (axis @ 1..shapes::MAX_BIAS_ADD_RANK, 1) if axis + 1 == rank => {
                (bias_add.with("data_format", "NHWC"), shape)
            }
            (1, 1) if graph[self.node].attr("data_format").is_some() => (bias_add.with("data_format", "NCHW"), shape),
            _ => {
                shape.resize(rank - axes.start, 1);
                (bias_add.with_op(Op::AddV2), shape)
            }
        })
    }

    /// Grappler's remapper fuses a Conv2D or MatMul with a `BiasAdd`, though the fused kernels have no grouped
    /// convolution, and return zeros without the bias when the inner dimension is empty. An op that it already fuses
    /// has neither problem.
    fn survives_fusion(&self, graph: &Editor) -> bool {
        let node = &graph[self.node];
        let size = |input: usize, axis: usize| graph.fact(node.inputs()[input]).dims()?.get(axis).copied();
        let is_fused = |consumer: Op| consumer == Op::BiasAdd || consumer.is_batch_norm();
        let is_safe = match node.op() {
            Op::Conv2D => size(0, 3).is_some() && size(0, 3) == size(1, 2),
            Op::MatMul => {
                let [left, right] = node.transposes().unwrap_or_default();
                let inner = [size(0, (!left).into()), size(1, right.into())];
                inner.into_iter().flatten().any(|size| graph.shapes().is_positive(size))
            }
            _ => true,
        };
        is_safe || matches!(node.uses(), [only] if is_fused(graph[only.node].op()))
    }

    /// Adds `bias`, which has a number for each output channel, to a tensor of the op's output shape.
    pub fn add_bias(&self, graph: &Editor, patch: &mut Patch, to: Operand, bias: Vec<f64>) -> Result<Operand, Miss> {
        let (operation, shape) = self.bias_operation(graph)?;
        let cast = ops::cast(DType::F64, self.dtype);
        let bias = constants::compute(&cast, &[Tensor::new(&shape, bias)])?;
        let is_finite = bias.to_floats().is_some_and(|numbers| numbers.iter().all(|number| number.is_finite()));
        ensure(is_finite, "the bias would not be finite")?;
        let bias = patch.constant("bias", bias);
        Ok(patch.add("biased", operation, [to, bias]))
    }
}

/// The `Einsum` equation of an Einsum or of any MatMul.
fn equation(operation: &Operation) -> Option<&str> {
    if operation.op() == Op::Einsum {
        return operation.text("equation");
    }
    Some(match (operation.op().is_batch_matmul(), operation.transposes()?) {
        (false, [false, false]) => "ij,jk->ik",
        (false, [false, true]) => "ij,kj->ik",
        (false, [true, false]) => "ji,jk->ik",
        (false, [true, true]) => "ji,kj->ik",
        (true, [false, false]) => "...ij,...jk->...ik",
        (true, [false, true]) => "...ij,...kj->...ik",
        (true, [true, false]) => "...ji,...jk->...ik",
        (true, [true, true]) => "...ji,...kj->...ik",
    })
}

impl ChannelAxes {
    /// The last run of axes that the weights share with `tensor` and not with `other`.
    fn shared(weights: &[Label], tensor: &[Label], other: &[Label]) -> Self {
        let is_channel = |label: &Label| matches!(label, Label::Letter(_)) && !other.contains(label);
        let axis_in_tensor = |axis: usize| tensor.iter().position(|label| *label == weights[axis] && is_channel(label));
        let Some((last, there)) = (0..weights.len()).rev().find_map(|axis| Some((axis, axis_in_tensor(axis)?))) else {
            return Self { in_weights: UNKNOWN, in_tensor: UNKNOWN };
        };
        let more = (1..=last.min(there)).take_while(|back| axis_in_tensor(last - back) == Some(there - back)).count();
        Self { in_weights: last - more..last + 1, in_tensor: there - more..there + 1 }
    }

    /// Marks the channels as unknown unless both tensors have the same number, which fails for a grouped convolution.
    fn confirm(&mut self, graph: &Editor, weights: Value, tensor: Value) {
        let count = |value, axes: &Axes| channels::count(graph.fact(value).dims()?.get(axes.clone())?);
        let channels = count(weights, &self.in_weights).filter(|count| (1..=MAX_CHANNELS).contains(count));
        if channels.is_none() || channels != count(tensor, &self.in_tensor) {
            *self = Self { in_weights: UNKNOWN, in_tensor: UNKNOWN };
        }
    }
}
