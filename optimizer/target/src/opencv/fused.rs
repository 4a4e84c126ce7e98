//! The layers into which OpenCV fuses subgraphs.

use grapline_ir::{Op, Value};

use super::{
    Cause,
    layer::{Layer, Operand, Verdict, normalized, to_nchw_axis},
    layout::{CHANNELS_FIRST, Layout},
    require,
    subgraphs::{Kind, Subgraph},
};

/// Inserting any node before the first input of a subgraph's last node prevents the fusion.
const WRONGLY_FUSED: Cause = Cause::Merged(0);
/// The importer matches the `Exp` through either operand, but the `Sum` only as the divisor.
const WRONGLY_FUSED_SOFTMAX: Cause = Cause::Merged(1);
/// What OpenCV adds to a sum of squares, whatever the graph says.
const NORM_EPSILON: f64 = 1.1e-10;

impl Layer<'_> {
    pub fn fused(&mut self, subgraph: &Subgraph) -> Verdict {
        self.importer.check_dtype(self.id)?;
        let data = self.operand_of(subgraph.input.ok_or(Cause::Untested)?)?;
        // The importer forgets which output of a node a subgraph reads.
        let wrongly_fused = if subgraph.kind == Kind::Softmax { WRONGLY_FUSED_SOFTMAX } else { WRONGLY_FUSED };
        require(data.value.port() == 0 && !subgraph.overwrites_shared && !subgraph.has_stray_input, wrongly_fused)?;
        let is_activation = matches!(subgraph.kind, Kind::BatchNorm | Kind::Clip | Kind::LeakyRelu | Kind::PRelu);
        require(!is_activation || !self.drops_activation(data.value), WRONGLY_FUSED)?;
        // With a fused activation, an elementwise layer finds the channel axis only in a 4-D tensor.
        let follows_elementwise =
            self.importer.network.has_one_reader(data.value.node) && self.is_elementwise(data.value);
        let has_channels = matches!(subgraph.kind, Kind::BatchNorm | Kind::PRelu);
        require(!has_channels || !follows_elementwise || data.order.len() == 4, WRONGLY_FUSED)?;
        match (subgraph.kind, &subgraph.parameters[..]) {
            (Kind::BatchNorm, parameters) => {
                self.blob.absorbs_scales = true;
                let is_per_channel = |&vector: &Value| self.is_per_channel(vector, &data);
                require(parameters.iter().all(is_per_channel), WRONGLY_FUSED)?;
                self.like(data)
            }
            (Kind::Clip, &[high, low]) => {
                // After a Relu, a bound of 6 makes it a Relu6, whatever the other bound is.
                let follows_relu = self.importer.network.op(data.value.node) == Some(Op::Relu);
                let is_relu6 = follows_relu && self.number(high) == Some(6.0);
                require(!is_relu6 || self.number(low).is_some_and(|low| low <= 0.0), WRONGLY_FUSED)?;
                self.clip(data, low, high)
            }
            (Kind::LeakyRelu, &[slope]) => {
                let is_alone = self.importer.network.graph[subgraph.members[1]].uses().len() == 1;
                require(is_alone && self.number(slope).is_some_and(|slope| slope <= 1.0), WRONGLY_FUSED)?;
                self.like(data)
            }
            (Kind::L2Normalize, &[axes, epsilon]) => self.l2_normalize(subgraph, data, axes, epsilon),
            (Kind::PRelu, &[slopes]) => {
                let (constant, sizes) = (self.weights(slopes)?, &data.sizes);
                let is_run_apart = !follows_elementwise && !self.importer.blobs[data.value.node.index()].absorbs_scales;
                let is_whole = is_run_apart
                    && data.order == CHANNELS_FIRST
                    && constant.shape().iter().map(|&size| Some(size as i64)).eq(sizes[1..].iter().copied())
                    && constant.shape().iter().filter(|&&size| size > 1).count() > 1;
                require(is_whole || self.is_per_channel(slopes, &data), WRONGLY_FUSED)?;
                self.like(data)
            }
            (Kind::Softmax, &[peak_axes, sum_axes]) => {
                let sum = self.input(1).node;
                let is_sum_of_powers = self.importer.network.inputs(sum).first() == Some(&self.input(0));
                match (&self.ints(peak_axes)?[..], &self.ints(sum_axes)?[..]) {
                    (&[axis], &[other]) if axis == other && is_sum_of_powers && self.keeps_axes(subgraph) => {
                        self.softmax(data, axis).map_err(|_| wrongly_fused)
                    }
                    _ => Err(wrongly_fused),
                }
            }
            (Kind::Flatten, _) => {
                self.blob.layout = Layout::Matrix;
                Err(Cause::ComputedShape)
            }
            (Kind::ComputedShape, _) => Err(Cause::ComputedShape),
            _ => Err(Cause::Untested),
        }
    }

    /// Whether the tensor comes from an elementwise op on several non-constant tensors.
    fn is_elementwise(&self, value: Value) -> bool {
        let network = &self.importer.network;
        match network.op(value.node) {
            Some(Op::Add | Op::AddN | Op::Sub | Op::Mul | Op::RealDiv) => {
                network.computed_inputs(value.node).count() > 1
            }
            op => op == Some(Op::Square),
        }
    }

    fn is_per_channel(&self, value: Value, data: &Operand) -> bool {
        let varying = self.weights(value).ok().and_then(|constant| self.varying_axes(constant, data));
        varying.is_some_and(|axes| axes.iter().all(|&axis| axis == data.order[1]))
    }

    fn keeps_axes(&self, subgraph: &Subgraph) -> bool {
        subgraph.members.iter().all(|&member| self.importer.network.graph[member].keep_dims() != Some(false))
    }

    fn l2_normalize(&mut self, subgraph: &Subgraph, data: Operand, axes: Value, epsilon: Value) -> Verdict {
        let (axes, rank) = (self.ints(axes)?, data.order.len());
        let is_transposed = self.blob.layout == Layout::ChannelsLast;
        let own = axes.iter().map(|&axis| if is_transposed { to_nchw_axis(axis) } else { Some(axis) });
        let own = own.collect::<Option<Vec<_>>>().ok_or(WRONGLY_FUSED)?;
        // It sorts the axes, so they must all be counted from the same end.
        let is_run = own.iter().all(|axis| (*axis < 0) == (own[0] < 0))
            && own.iter().max().zip(own.iter().min()).is_some_and(|(high, low)| high - low + 1 == own.len() as i64);
        let held = own.iter().map(|&axis| normalized(axis, rank).map(|axis| data.order[axis]));
        let (held, wanted): (Vec<_>, Vec<_>) = held.zip(axes.iter().map(|&axis| normalized(axis, rank))).unzip();
        let is_correct = is_run && held.iter().all(|axis| axis.is_ok() && wanted.contains(axis));
        require(is_correct || is_transposed || rank != 4, Cause::Layout)?;
        require(is_correct && self.keeps_axes(subgraph), WRONGLY_FUSED)?;
        self.like(data)?;
        require(self.number(epsilon).is_some_and(|epsilon| epsilon <= NORM_EPSILON), Cause::Epsilon)
    }
}
