//! Ops that change the shape of a tensor, or the order of its axes.

use grapline_eval::geometry::permutation;
use grapline_ir::NodeId;

use super::{
    Cause, Importer,
    layer::{Layer, Operand, Verdict, normalized},
    layout::{CHANNELS_FIRST, CHANNELS_LAST, InputShapes, Layout, is_flat, permuted},
    require,
};

impl Importer<'_> {
    /// Whether a layer that nothing reads puts the result of this `Reshape` channels first.
    pub(super) fn has_dangling_permute(&self, reshape: NodeId) -> bool {
        let source = self.network.inputs(reshape).first().map(|source| self.blobs[source.node.index()].layout);
        self.sizes(reshape.into()).len() == 4 && matches!(source, Some(Layout::Unknown | Layout::Matrix))
    }
}

impl Layer<'_> {
    /// The axis order in which the elements are flattened. The importer first transposes a presumed image back to NHWC.
    fn flat_order(&self, data: &Operand) -> Result<Vec<usize>, Cause> {
        let order = match data.layout {
            Layout::ChannelsLast if data.order.len() != 4 => return Err(Cause::TakenForImage),
            Layout::ChannelsLast => permuted(&data.order, &CHANNELS_LAST),
            _ => data.order.clone(),
        };
        require(is_flat(&order, &data.sizes), Cause::Layout)?;
        Ok(order)
    }

    pub fn reshape(&mut self) -> Verdict {
        let (data, target, sizes) = (self.operand(0)?, self.ints(self.input(1))?, self.sizes());
        // The importer treats such a target shape as one pixel, and only moves its channels.
        let is_pixel = matches!(target[..], [1 | -1, 1 | -1, _, _]);
        let is_image = data.layout == Layout::ChannelsLast;
        self.blob.layout = match target.len() {
            2 => Layout::Matrix,
            3 if is_image => Layout::ChannelsFirst,
            4 if !is_pixel && data.layout != Layout::Volume => Layout::ChannelsFirst,
            _ => data.layout,
        };
        self.flat_order(&data)?;
        require(!is_pixel || sizes.len() == 4 && is_flat(&CHANNELS_FIRST, &sizes), Cause::ImageShape)?;
        let is_transposed = is_pixel || is_image && target.len() == 4;
        self.blob.order = if is_transposed { CHANNELS_FIRST.into() } else { (0..target.len()).collect() };
        Ok(())
    }

    /// The importer flattens a run of axes into the axis before them.
    pub fn squeeze(&mut self) -> Verdict {
        let (data, mut axes) = (self.operand(0)?, self.node.ints("squeeze_dims").unwrap_or_default().to_vec());
        self.blob.layout = Layout::Matrix;
        axes.sort_unstable();
        let run = match axes[..] {
            [0] => [0, 1],
            [first, ..] if first != 0 && axes.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1) => {
                [first.saturating_sub(1), axes[axes.len() - 1]]
            }
            _ => return Err(Cause::Axes),
        };
        let held = permuted(&data.sizes, &self.flat_order(&data)?);
        let (first, last) = (normalized(run[0], held.len())?, normalized(run[1], held.len())?);
        let long = Vec::from_iter(held.get(first..=last).ok_or(Cause::Axes)?.iter().filter(|&&size| size != Some(1)));
        let joined = [&held[..first], &[long.first().map_or(Some(1), |&&size| size)], &held[last + 1..]].concat();
        require(long.len() < 2 && joined == self.sizes(), Cause::Layout)?;
        self.blob.order = (0..joined.len()).collect();
        Ok(())
    }

    /// The importer turns it into a reshape to the sizes that it infers at load time.
    pub fn expansion(&mut self) -> Verdict {
        let (data, axis) = (self.operand(0)?, self.axis(self.input(1))?);
        let (axis, rank) = (normalized(axis, data.order.len() + 1)?, data.order.len());
        self.blob.layout = if rank == 3 { Layout::ChannelsFirst } else { data.layout };
        require(self.importer.input_shapes != InputShapes::Unknown, Cause::Axes)?;
        require(rank < 4 && self.importer.can_infer_operands(self.id), Cause::Untested)?;
        require(data.order.is_sorted() && (rank == 2 || axis > 0 || data.sizes[0] == Some(1)), Cause::Axes)?;
        self.blob.order = if rank == 3 { CHANNELS_FIRST.into() } else { vec![0, 1, 2] };
        require(self.importer.input_shapes == InputShapes::Known, Cause::Batch)
    }

    /// In a 4-D tensor, OpenCV only ever swaps height and width. Other permutations at most change the assumed layout.
    pub fn transpose(&mut self) -> Verdict {
        let (data, order) = (self.operand(0)?, self.ints(self.input(1))?);
        let wanted = permutation(&order).filter(|it| it.len() == data.order.len() && order.iter().all(|&it| it >= 0));
        let wanted = wanted.ok_or(Cause::Reordered)?;
        let (done, layout): (&[usize], _) = match (&wanted[..], data.layout) {
            (all, _) if all.len() != 4 => (all, Layout::Unknown),
            ([0, 3, 1, 2], Layout::ChannelsLast) => (&[0, 1, 2, 3], Layout::ChannelsFirst),
            ([0, 3, 2, 1], Layout::ChannelsLast) => (&[0, 1, 3, 2], Layout::ChannelsFirst),
            ([0, 2, 3, 1], Layout::ChannelsFirst) => (&[0, 1, 2, 3], Layout::ChannelsLast),
            ([0, 1, 2, 3], layout @ (Layout::ChannelsLast | Layout::ChannelsFirst)) => (&[0, 1, 2, 3], layout),
            (_, Layout::ChannelsLast | Layout::ChannelsFirst) => return Err(Cause::Reordered),
            _ => (&[0, 1, 2, 3], self.blob.layout),
        };
        let place = |axis: usize| wanted.iter().position(|&it| it == axis).unwrap_or_default();
        self.blob.order = permuted(&data.order, done).into_iter().map(place).collect();
        self.blob.layout = layout;
        Ok(())
    }

    pub fn pack(&mut self) -> Verdict {
        self.blob.layout = Layout::Unknown;
        let order = self.operand(0)?.order;
        for index in 0..self.node.inputs().len() {
            require(self.operand(index)?.order == order && self.node.int("axis") == Some(0), Cause::Axes)?;
        }
        self.blob.order = [0].into_iter().chain(order.iter().map(|axis| axis + 1)).collect();
        Ok(())
    }
}
