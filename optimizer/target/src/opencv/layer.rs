//! Checks the import of one node as an OpenCV layer.

use grapline_ir::{Constant, DType, Node, NodeId, Op, Value};

use super::{
    Cause, Encoding, Importer,
    layout::{Blob, Layout},
    network::source,
    require,
};

pub(super) type Verdict = Result<(), Cause>;

pub(super) struct Layer<'a> {
    pub importer: &'a Importer<'a>,
    pub id: NodeId,
    pub node: &'a Node,
    /// Its result. The order is set only once the node is known to import correctly.
    pub blob: Blob,
}

/// A non-constant input.
pub(super) struct Operand {
    pub value: Value,
    pub sizes: Vec<Option<i64>>,
    pub order: Vec<usize>,
    pub layout: Layout,
}

impl<'a> Layer<'a> {
    pub fn read(&mut self) -> Verdict {
        use Op::*;
        if let Some(subgraph) = self.importer.network.subgraph(self.id) {
            return self.fused(subgraph);
        }
        self.importer.check_dtype(self.id)?;
        let sizes = self.sizes();
        require(sizes.len() > 1 && !sizes.contains(&Some(0)), Cause::TooSmall)?;
        if let Some(verdict) = self.merged() {
            return verdict;
        }
        match self.node.op() {
            Placeholder => Ok(()),
            Add | AddV2 | AddN | Sub | BiasAdd | Mul | RealDiv => self.arithmetic(),
            MatMul | BatchMatMul => self.matmul(),
            Softmax => self.softmax(self.operand(0)?, -1),
            Softplus => self.softplus(),
            ClipByValue => self.clip(self.operand(0)?, self.input(1), self.input(2)),
            Conv2D | DepthwiseConv2dNative => self.convolution(),
            Conv2DBackpropInput => self.deconvolution(),
            SpaceToBatchND => self.dilation(),
            BatchToSpaceND => self.end_of_dilation(),
            MaxPool | AvgPool => self.pool(),
            FusedBatchNorm | FusedBatchNormV3 => self.batch_norm(),
            LRN => self.image(self.operand(0)?),
            ResizeBilinear | ResizeNearestNeighbor => self.resize(),
            Mean | Sum | Max => self.reduction(),
            Reshape => self.reshape(),
            Squeeze => self.squeeze(),
            ExpandDims => self.expansion(),
            Transpose => self.transpose(),
            Pack => self.pack(),
            Pad | MirrorPad => self.pad(),
            Concat | ConcatV2 => self.concat(),
            Split => self.split(),
            Slice | StridedSlice => self.slice(),
            _ if self.node.inputs().len() == 1 && self.node.attr("ksize").is_none() => self.like(self.operand(0)?),
            _ => Err(Cause::Untested),
        }?;
        self.check_attrs()
    }

    fn check_attrs(&self) -> Verdict {
        let is_written = |name| self.node.explicit_attr(name).is_some() == self.node.attr(name).is_some();
        let mut needed = ["alpha", "axis", "beta", "bias", "depth_radius", "end_mask", "epsilon"].into_iter();
        require(self.importer.encoding == Encoding::Finished || needed.all(is_written), Cause::Unwritten)
    }

    /// The result keeps the operand's axis order.
    pub fn like(&mut self, operand: Operand) -> Verdict {
        self.blob.order = operand.order;
        Ok(())
    }

    pub fn sizes(&self) -> Vec<Option<i64>> {
        self.importer.sizes(self.id.into())
    }

    pub fn input(&self, index: usize) -> Value {
        source(self.importer.network.graph, self.node.inputs()[index])
    }

    pub fn operand(&self, index: usize) -> Result<Operand, Cause> {
        self.operand_of(self.input(index))
    }

    pub fn operand_of(&self, value: Value) -> Result<Operand, Cause> {
        let Importer { network, blobs, .. } = self.importer;
        require(!network.is_constant(value), Cause::Constants)?;
        require(value.port() == 0 || network.op(value.node) == Some(Op::Split), Cause::LaterOutput)?;
        let (blob, sizes) = (&blobs[value.node.index()], self.importer.sizes(value));
        require(sizes.len() > 1 && blob.order.len() == sizes.len(), Cause::TooSmall)?;
        Ok(Operand { value, sizes, order: blob.order.clone(), layout: blob.layout })
    }

    /// A constant that stores each of its elements.
    pub fn weights(&self, value: Value) -> Result<&'a Constant, Cause> {
        let constant = self.importer.network.constant(value).ok_or(Cause::Untested)?;
        require(self.stored_count(constant) == constant.count(), Cause::Storage)?;
        Ok(constant)
    }

    pub fn stored_count(&self, constant: &Constant) -> usize {
        match self.importer.encoding == Encoding::Finished || constant.has_raw_bytes() {
            true => constant.count(),
            false => constant.leading_values().map_or(0, |values| values.count()),
        }
    }

    pub fn ints(&self, value: Value) -> Result<Vec<i64>, Cause> {
        const MAX_COUNT: usize = 64;
        let constant = Some(self.weights(value)?).filter(|it| it.dtype() == DType::I32 && it.count() <= MAX_COUNT);
        constant.and_then(|constant| constant.head(MAX_COUNT).ok()?.to_ints()).ok_or(Cause::Untested)
    }

    /// The importer reads a scalar axis only from `int_val`, not from `tensor_content`.
    pub fn axis(&self, value: Value) -> Result<i64, Cause> {
        require(!self.weights(value)?.has_raw_bytes(), Cause::Storage)?;
        self.ints(value)?.first().copied().ok_or(Cause::Axes)
    }

    pub fn number(&self, value: Value) -> Option<f64> {
        let constant = self.importer.network.graph[value.node].constant().filter(|it| it.count() == 1)?;
        constant.head(1).ok()?.to_floats()?.first().copied()
    }

    /// The importer frees the weights of a convolution or MatMul, so only nodes of the same op can share them.
    pub fn check_own_weights(&self, index: usize) -> Verdict {
        let (network, weights) = (&self.importer.network, self.input(index));
        self.weights(weights)?;
        require(!network.has_mixed_readers(weights.node), Cause::SharedConstant(index))
    }
}

/// The NCHW axis to which the importer maps this NHWC axis, which may be negative.
pub(super) fn to_nchw_axis(axis: i64) -> Option<i64> {
    match axis {
        0 => Some(0),
        -4..4 => Some(axis.rem_euclid(4) % 3 + 1),
        _ => None,
    }
}

pub(super) fn normalized(axis: i64, rank: usize) -> Result<usize, Cause> {
    grapline_eval::geometry::normalize_axis(axis, rank).ok_or(Cause::Axes)
}
