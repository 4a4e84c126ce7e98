//! The axis order in which OpenCV stores a tensor, and the TensorFlow layout that it assumes for it.

use grapline_ir::{NodeId, Op, Value};

use super::{Cause, Encoding, Importer};

/// The axes of an NHWC image, in OpenCV's NCHW order.
pub(super) const CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
/// Undoes [`CHANNELS_FIRST`].
pub(super) const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// The layout that the importer assumes a tensor has in TensorFlow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Layout {
    #[default]
    Unknown,
    ChannelsLast,
    ChannelsFirst,
    Matrix,
    Volume,
}

/// A tensor in OpenCV.
#[derive(Debug, Clone, Default)]
pub(super) struct Blob {
    /// For each of its axes, the axis in TensorFlow.
    pub order: Vec<usize>,
    pub layout: Layout,
    /// If the order differs from that of model inputs and outputs, the node that changed it.
    pub reordered_by: Option<NodeId>,
    /// Whether its layer folds a following scale or shift into its weights.
    pub absorbs_scales: bool,
    /// A bit for each of the model's inputs that this layer or one before it reads.
    pub inputs_read: u64,
}

/// What the importer knows of the inputs' shapes, from which it works out those of some operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InputShapes {
    Unknown,
    Known,
    /// It treats an unknown batch size as 1.
    BatchOfOne,
    /// It knows more of some inputs than of others.
    Partial,
}

pub(super) fn permuted<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis]).collect()
}

/// Whether two axis orders differ only in axes of size 1.
pub(super) fn is_same_order(a: &[usize], b: &[usize], sizes: &[Option<i64>]) -> bool {
    a.iter().zip(b).all(|(&a, &b)| a == b || sizes[a] == Some(1) && sizes[b] == Some(1))
}

/// Whether the elements have the same memory order as in TensorFlow.
pub(super) fn is_flat(order: &[usize], sizes: &[Option<i64>]) -> bool {
    order.iter().filter(|&&axis| sizes[axis] != Some(1)).is_sorted()
}

impl Importer<'_> {
    pub(super) fn declared_layout(&self, id: NodeId) -> Layout {
        let node = &self.network.graph[id];
        let is_written = self.encoding == Encoding::Finished || node.explicit_attr("data_format").is_some();
        match node.text("data_format").filter(|_| is_written) {
            Some("NHWC") => Layout::ChannelsLast,
            Some("NCHW") => Layout::ChannelsFirst,
            Some(_) => Layout::Volume,
            None => Layout::Unknown,
        }
    }

    /// Before it creates any layer, the importer propagates each `data_format` to all upstream nodes, whatever their
    /// rank.
    pub(super) fn spread_layouts(&mut self) {
        let joined = |known: Layout, new: Layout| match (known, new) {
            (Layout::Unknown, only) | (only, Layout::Unknown) => only,
            _ if known == new => known,
            _ => Layout::Unknown,
        };
        for &id in self.network.order.iter().rev() {
            let layout = joined(self.blobs[id.index()].layout, self.declared_layout(id));
            self.blobs[id.index()].layout = layout;
            for input in self.network.inputs(id) {
                let known = &mut self.blobs[input.node.index()].layout;
                *known = joined(*known, layout);
            }
        }
        let inputs = self.placeholders();
        self.input_bits = (0..).zip(&inputs).map(|(place, &id)| (id, 1u64.checked_shl(place).unwrap_or(0))).collect();
        self.is_channels_first = inputs.iter().any(|&id| {
            let mut declared = self.network.readers(id).iter().map(|&reader| self.declared_layout(reader));
            self.blobs[id.index()].layout == Layout::ChannelsFirst || declared.any(|it| it == Layout::ChannelsFirst)
        });
        let known_of = |&id: &NodeId| match self.declared_sizes(id)[..] {
            [None, Some(_), Some(_), Some(_)] if self.blobs[id.index()].layout == Layout::ChannelsLast => {
                InputShapes::BatchOfOne
            }
            ref sizes if sizes.contains(&None) => InputShapes::Unknown,
            _ => InputShapes::Known,
        };
        let common = |a, b| if a == b { a } else { InputShapes::Partial };
        self.input_shapes = inputs.iter().map(known_of).reduce(common).unwrap_or(InputShapes::Unknown);
    }

    /// The importer relies on a declared batch size, which the passes do not.
    fn declared_sizes(&self, placeholder: NodeId) -> Vec<Option<i64>> {
        let graph = self.network.graph;
        let declared = graph[placeholder].declared_shape(graph.producer_version());
        declared.map_or(vec![None], |sizes| sizes.iter().map(|&size| (size >= 0).then_some(size)).collect())
    }

    pub(super) fn placeholders(&self) -> Vec<NodeId> {
        self.network.order.iter().copied().filter(|&id| self.network.op(id) == Some(Op::Placeholder)).collect()
    }

    pub(super) fn inputs_read_by(&self, id: NodeId) -> u64 {
        let bits =
            |input: Value| self.input_bits.get(&input.node).unwrap_or(&self.blobs[input.node.index()].inputs_read);
        self.network.computed_inputs(id).fold(0, |all, input| all | bits(input))
    }

    /// Whether the importer can work out the shapes of the node's operands: some layer must read each input by then.
    pub(super) fn can_infer_operands(&self, id: NodeId) -> bool {
        let read =
            self.network.computed_inputs(id).fold(0, |all, input| all | self.blobs[input.node.index()].inputs_read);
        self.input_shapes != InputShapes::Partial && read.count_ones() as usize == self.input_bits.len()
    }

    /// The importer infers shapes for some nodes, and transposes an input's shape only if it knows that the input is
    /// NHWC.
    pub(super) fn check_input_shapes(&mut self) {
        let needs_shapes = |&id: &NodeId| match self.network.op(id) {
            Some(Op::Mul | Op::RealDiv) => self.network.computed_inputs(id).count() == 2,
            op => op == Some(Op::ExpandDims),
        };
        let Some(first_needing) = self.network.order.iter().copied().find(needs_shapes) else { return };
        for id in self.placeholders() {
            let is_unmarked = self.blobs[id.index()].layout != Layout::ChannelsLast && !self.is_channels_first;
            if is_unmarked && matches!(self.declared_sizes(id)[..], [Some(_), Some(_), Some(_), Some(_)]) {
                self.note(first_needing, Cause::UnmarkedInput(id.into()));
            }
        }
    }

    pub(super) fn usual_order(&self, rank: usize) -> Vec<usize> {
        if rank == 4 && !self.is_channels_first { CHANNELS_FIRST.into() } else { (0..rank).collect() }
    }

    /// The result of a node whose layer does nothing special to it.
    pub(super) fn usual_blob(&self, id: NodeId) -> Blob {
        let of_input = |input: Value| Some(self.blobs[input.node.index()].layout).filter(|&it| it != Layout::Unknown);
        let given = Vec::from_iter(self.network.inputs(id).into_iter().filter_map(of_input));
        let layout = match (self.declared_layout(id), &given[..]) {
            (Layout::Unknown, []) => self.blobs[id.index()].layout,
            (Layout::Unknown, [first, rest @ ..]) if rest.iter().all(|other| other == first) => *first,
            (declared, _) => declared,
        };
        Blob { order: self.usual_order(self.sizes(id.into()).len()), layout, ..Blob::default() }
    }

    /// Records which node reordered the result's axes, unless only axes of size 1 moved.
    pub(super) fn normalize_order(&mut self, id: NodeId) {
        let sizes = self.sizes(id.into());
        let usual = self.usual_order(sizes.len());
        let earlier = self.network.computed_inputs(id).find_map(|input| self.blobs[input.node.index()].reordered_by);
        let blob = &mut self.blobs[id.index()];
        if blob.order.len() != usual.len() || is_same_order(&blob.order, &usual, &sizes) {
            (blob.order, blob.reordered_by) = (usual, None);
        } else {
            blob.reordered_by = earlier.or(Some(id));
        }
    }
}
