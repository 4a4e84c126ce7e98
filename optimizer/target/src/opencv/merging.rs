//! The importer fuses some pairs of nodes into one layer without checking that this is valid.

use grapline_ir::{NodeId, Op, Padding, Value};

use super::{
    Cause, Importer,
    layer::{Layer, Verdict},
    require,
};

impl Importer<'_> {
    /// Finds the readers that the importer fuses into this node's layer.
    pub(super) fn note_merges(&mut self, id: NodeId) {
        let network = &self.network;
        let readers = |op| Vec::from_iter(network.readers(id).iter().copied().filter(|&it| network.op(it) == Some(op)));
        let either =
            |first, second| Some(readers(first)).filter(|it| !it.is_empty()).unwrap_or_else(|| readers(second));
        let if_one = |readers: Vec<NodeId>| if readers.len() == 1 { readers } else { Vec::new() };
        let layer = Layer { importer: self, id, node: &network.graph[id], blob: Default::default() };
        let constant = network.inputs(id).into_iter().find_map(|input| network.constant(input));
        let merged = match (network.op(id), constant) {
            (Some(Op::Conv2D | Op::DepthwiseConv2dNative | Op::Conv2DBackpropInput), _) => if_one(readers(Op::BiasAdd)),
            (Some(Op::MatMul | Op::BatchMatMul), Some(_)) => if_one(either(Op::BiasAdd, Op::Add)),
            (Some(Op::Mul | Op::RealDiv), Some(scale)) if layer.stored_count(scale) > 1 => readers(Op::Add),
            (Some(Op::Pad), _) => match layer.ints(layer.input(1)).as_deref() {
                Ok([_, _, top, bottom, left, right, _, _]) if (top, left) == (bottom, right) => {
                    either(Op::Conv2D, Op::DepthwiseConv2dNative)
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        self.merges.extend(merged.into_iter().map(|reader| (id, reader)));
    }
}

impl Layer<'_> {
    /// `None` if the node becomes a layer of its own.
    pub fn merged(&mut self) -> Option<Verdict> {
        let Importer { network, merges, blobs, .. } = self.importer;
        if let Some(index) = self.activated().filter(|&index| self.drops_activation(self.input(index))) {
            return Some(Err(Cause::Merged(index)));
        }
        let index = (0..self.node.inputs().len()).find(|&index| merges.contains(&(self.input(index).node, self.id)))?;
        let first = self.input(index).node;
        let is_pad = network.op(first) == Some(Op::Pad);
        let is_correct =
            network.has_one_reader(first) && if is_pad { self.takes_pad(first) } else { self.is_bias(index) };
        if is_correct && !is_pad {
            self.blob = blobs[first.index()].clone();
        }
        Some(require(is_correct, Cause::Merged(index)).and_then(|()| if is_pad { self.convolution() } else { Ok(()) }))
    }

    /// A MatMul of two non-constant tensors absorbs the following activation, but does not apply it.
    pub fn drops_activation(&self, input: Value) -> bool {
        let network = &self.importer.network;
        matches!(network.op(input.node), Some(Op::MatMul | Op::BatchMatMul))
            && network.has_one_reader(input.node)
            && network.computed_inputs(input.node).count() == 2
    }

    /// If the node becomes an activation that changes its input, the index of that input.
    fn activated(&self) -> Option<usize> {
        let (network, inputs) = (&self.importer.network, self.importer.network.inputs(self.id));
        let is_scalar = |&input: &Value| network.constant(input).is_some_and(|it| self.stored_count(it) == 1);
        match (network.op(self.id)?, &inputs[..]) {
            (Op::Mul, &[_, factor]) if self.number(factor) == Some(1.0) => None,
            (Op::Add | Op::BiasAdd | Op::Sub | Op::Mul | Op::RealDiv, [_, _]) => {
                inputs.iter().position(is_scalar).map(|index| 1 - index)
            }
            (Op::Square | Op::Softmax | Op::Squeeze | Op::Pack | Op::LRN | Op::MaxPool | Op::AvgPool, _) => None,
            (Op::ClipByValue | Op::FusedBatchNorm | Op::FusedBatchNormV3, _) | (_, [_]) => Some(0),
            _ => None,
        }
    }

    /// The `Pad`'s height and width padding replaces the convolution's own.
    fn takes_pad(&self, pad: NodeId) -> bool {
        let margins = self.ints(self.importer.network.inputs(pad)[1]);
        let is_thin = matches!(
            (&self.importer.sizes(self.importer.network.inputs(pad)[0])[..], margins.as_deref()),
            ([_, Some(1), _, _], Ok([_, _, 1, ..])) | ([_, _, Some(1), _], Ok([_, _, _, _, 1, ..]))
        );
        matches!(margins.as_deref(), Ok([0, 0, _, _, _, _, 0, 0]))
            && !(is_thin && self.is_small_depthwise(self.id))
            && self.node.padding() == Some(Padding::Valid)
            && self.node.is_channels_last()
    }

    /// Whether the other input has a number for each weight or channel of the layer at `index`.
    fn is_bias(&self, index: usize) -> bool {
        let (network, first) = (&self.importer.network, self.input(index));
        let (Ok(bias), Ok(data)) = (self.weights(self.input(1 - index.min(1))), self.operand_of(first)) else {
            return false;
        };
        let Some(varying) = self.varying_axes(bias, &data) else { return false };
        match network.op(first.node) {
            Some(Op::Mul | Op::RealDiv) if bias.count() == 1 => self.importer.blobs[first.node.index()].absorbs_scales,
            Some(Op::Mul | Op::RealDiv) => {
                let scale = network.inputs(first.node).into_iter().find_map(|input| network.constant(input));
                // Unlike the scale, a bias of four axes is put channels first.
                scale.and_then(|scale| self.varying_axes(scale, &data)).is_some_and(|axes| axes == varying)
                    && (bias.shape().len() != 4 || varying.len() == 1)
            }
            _ => {
                let channel = data.order[1];
                varying == [channel] || varying.is_empty() && data.sizes[channel] == Some(1)
            }
        }
    }
}
