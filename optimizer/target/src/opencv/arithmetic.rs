//! Elementwise ops, MatMul and Softmax.

use grapline_ir::{Constant, Op, Value};

use super::{
    Cause,
    layer::{Layer, Operand, Verdict, normalized},
    layout::{InputShapes, Layout},
    require,
};

impl Layer<'_> {
    pub fn arithmetic(&mut self) -> Verdict {
        let network = &self.importer.network;
        let inputs = network.inputs(self.id);
        match (inputs.iter().position(|&input| network.is_constant(input)), inputs.len()) {
            (Some(index), 2) => self.with_constant(self.operand(1 - index)?, inputs[index]),
            (None, 2..) => self.elementwise(&inputs),
            _ => Err(Cause::Constants),
        }
    }

    /// The axes of `data` along which the constant varies; `None` if the result may be larger than `data`.
    pub fn varying_axes(&self, constant: &Constant, data: &Operand) -> Option<Vec<usize>> {
        let is_bias_add = self.node.op() == Op::BiasAdd;
        let is_channel_bias = is_bias_add && self.node.is_channels_first();
        let first = if is_channel_bias { 1 } else { data.sizes.len().checked_sub(constant.shape().len())? };
        let varying = (first..).zip(constant.shape()).filter(|&(_, &size)| size != 1);
        let fits = |size: usize, own: Option<i64>| own == Some(size as i64) || own.is_none() && is_bias_add;
        varying.map(|(axis, &size)| fits(size, *data.sizes.get(axis)?).then_some(axis)).collect()
    }

    /// OpenCV aligns the constant with the leading axes of its blob. For a scale, it skips the batch axis.
    fn with_constant(&mut self, data: Operand, value: Value) -> Verdict {
        let (network, source) = (&self.importer.network, data.value.node);
        let constant = network.constant(value).ok_or(Cause::Constants)?;
        let varying = self.varying_axes(constant, &data).ok_or(Cause::Broadcast)?;
        let is_absorbed = self.importer.blobs[source.index()].absorbs_scales && network.has_one_reader(source);
        if self.stored_count(constant) > 1 {
            self.weights(value)?;
            let lies_along = |axes: &[usize]| {
                axes.iter().filter(|&&axis| data.sizes[axis] != Some(1)).take(varying.len()).eq(&varying)
            };
            match self.node.op() {
                _ if is_absorbed => require(varying == [data.order[1]], Cause::Broadcast)?,
                Op::Mul | Op::RealDiv => require(lies_along(&data.order[1..]), Cause::Broadcast)?,
                _ if lies_along(&data.order) => {}
                _ if lies_along(&data.order[1..]) && data.sizes[data.order[0]].is_none() => return Err(Cause::Batch),
                _ => return Err(Cause::Broadcast),
            }
        }
        self.blob.absorbs_scales = is_absorbed;
        self.like(data)
    }

    /// Operands have one shape, or a single element for each channel.
    fn elementwise(&mut self, inputs: &[Value]) -> Verdict {
        let operands = inputs.iter().map(|&input| self.operand_of(input)).collect::<Result<Vec<_>, _>>()?;
        let (sizes, order) = (self.sizes(), operands[0].order.clone());
        for operand in &operands {
            require(operand.sizes.len() == sizes.len(), Cause::Broadcast)?;
            require(operand.order == order, Cause::Axes)?;
            let is_whole = |&axis: &usize| (operand.sizes[axis] == Some(1)) == (sizes[axis] == Some(1));
            let is_per_channel = order[2..].iter().all(|&axis| operand.sizes[axis] == Some(1));
            require(order[..if is_per_channel { 2 } else { order.len() }].iter().all(is_whole), Cause::Broadcast)?;
        }
        let is_mul_or_div = matches!(self.node.op(), Op::Mul | Op::RealDiv);
        self.blob.order = order;
        if !is_mul_or_div
            || self.importer.input_shapes == InputShapes::Unknown
            || self.importer.can_infer_operands(self.id)
        {
            return Ok(());
        }
        let fed = inputs.iter().position(|input| self.importer.network.op(input.node) == Some(Op::Placeholder));
        Err(fed.map_or(Cause::Untested, Cause::UnreadInput))
    }

    pub fn matmul(&mut self) -> Verdict {
        let left = self.operand(0)?;
        if let Some(weights) = self.importer.network.constant(self.input(1)) {
            self.blob.layout = Layout::Matrix;
            require(weights.shape().len() == 2 && left.order == [0, 1], Cause::Axes)?;
            return self.check_own_weights(1);
        }
        let (right, rank) = (self.operand(1)?, left.order.len());
        require(left.order == right.order && left.order[rank - 2..] == [rank - 2, rank - 1], Cause::Axes)?;
        self.like(left)
    }

    /// OpenCV applies it along the blob's last axis, or along axis 1 in a graph without a producer version.
    pub fn softmax(&mut self, logits: Operand, axis: i64) -> Verdict {
        let rank = logits.order.len();
        let own = if self.importer.network.graph.producer_version() >= 2 { rank - 1 } else { 1 };
        require(logits.order[own] == normalized(axis, rank)?, Cause::Axes)?;
        self.like(logits)
    }

    /// OpenCV computes `exp(x)` first, which overflows for large inputs.
    pub fn softplus(&mut self) -> Verdict {
        const OVERFLOWS_FROM: f64 = 88.0;
        let (network, data) = (&self.importer.network, self.operand(0)?);
        let is_bounded = match (network.op(data.value.node), &network.inputs(data.value.node)[..]) {
            (Some(Op::ClipByValue), &[_, _, high]) => self.number(high).is_some_and(|high| high < OVERFLOWS_FROM),
            _ => false,
        };
        self.like(data)?;
        require(is_bounded, Cause::Overflow)
    }

    pub fn clip(&mut self, data: Operand, low: Value, high: Value) -> Verdict {
        let are_in_order = self.number(low).zip(self.number(high)).is_some_and(|(low, high)| low <= high);
        require(are_in_order && data.sizes.len() == self.sizes().len(), Cause::Broadcast)?;
        self.like(data)
    }
}
