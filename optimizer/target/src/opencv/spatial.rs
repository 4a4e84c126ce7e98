//! Convolutions, pools, reductions and the other ops that OpenCV runs only on images.

use grapline_ir::{NodeId, Op, Padding};

use super::{
    Cause, Encoding,
    layer::{Layer, Operand, Verdict, normalized, to_nchw_axis},
    layout::{CHANNELS_FIRST, Layout, is_same_order},
    require,
};

impl Layer<'_> {
    /// The layer treats axis 1 of the blob as the channels.
    pub fn image(&mut self, data: Operand) -> Verdict {
        let wanted = if self.node.is_channels_first() { [0, 1, 2, 3] } else { CHANNELS_FIRST };
        require(data.order.len() == 4 && is_same_order(&data.order, &wanted, &data.sizes), Cause::Axes)?;
        self.blob.order = wanted.into();
        Ok(())
    }

    /// The height and the width among four items.
    fn spatial<T: Copy>(&self, items: &[T]) -> Result<[T; 2], Cause> {
        match *items {
            [_, _, height, width] if self.node.is_channels_first() => Ok([height, width]),
            [_, height, width, _] => Ok([height, width]),
            _ => Err(Cause::Axes),
        }
    }

    /// Where the stride is longer than the window, OpenCV's `SAME` puts nothing before the first element.
    fn check_padding(&self, sizes: &[Option<i64>], window: [i64; 2]) -> Verdict {
        let (sizes, strides) = (self.spatial(sizes)?, self.spatial(self.node.strides().unwrap_or_default())?);
        let has_no_leading_pad = |axis: usize| match (sizes[axis], window[axis], strides[axis]) {
            (_, window, stride) if stride <= window || window <= 2 => true,
            (size, window, stride) => size.is_some_and(|size| window - 1 - (size - 1) % stride < 2),
        };
        require(self.node.padding() != Some(Padding::Same) || (0..2).all(has_no_leading_pad), Cause::Padding)
    }

    fn kernel_size(&self) -> Result<[i64; 2], Cause> {
        match *self.weights(self.input(1))?.shape() {
            [height, width, _, _] => Ok([height as i64, width as i64]),
            _ => Err(Cause::Axes),
        }
    }

    pub fn convolution(&mut self) -> Verdict {
        let data = self.operand(0)?;
        self.blob.absorbs_scales = true;
        if self.blob.layout == Layout::Unknown {
            self.blob.layout = Layout::ChannelsLast;
        }
        self.check_own_weights(1)?;
        self.check_padding(&data.sizes, self.kernel_size()?)?;
        let is_thin = self.node.padding() == Some(Padding::Same) && self.spatial(&data.sizes)?.contains(&Some(1));
        require(!is_thin || !self.is_small_depthwise(self.id), Cause::Padding)?;
        self.image(data)
    }

    /// OpenCV's 3x3 depthwise kernel handles a padding of 1 on at most one side of a window, and only next to its
    /// centre.
    pub fn is_small_depthwise(&self, convolution: NodeId) -> bool {
        let network = &self.importer.network;
        let filter = network.inputs(convolution).get(1).and_then(|&filter| network.constant(filter));
        let is_depthwise = network.op(convolution) == Some(Op::DepthwiseConv2dNative);
        matches!(
            (filter.map(|it| it.shape()), is_depthwise),
            (Some([3, 3, (2..), 1]), true) | (Some([3, 3, 1, (2..)]), false)
        ) && (is_depthwise || self.importer.sizes(network.inputs(convolution)[0]).get(3) != Some(&Some(1)))
    }

    pub fn deconvolution(&mut self) -> Verdict {
        self.blob.absorbs_scales = true;
        let sizes = Vec::from_iter(self.ints(self.input(0))?.into_iter().map(Some));
        require(!matches!(self.node.padding(), Some(Padding::Explicit(_))), Cause::Untested)?;
        self.check_padding(&sizes, self.kernel_size()?)?;
        let (channels, kernel) =
            (sizes[if self.node.is_channels_first() { 1 } else { 3 }], self.weights(self.input(1))?);
        require(channels == Some(kernel.shape()[2] as i64), Cause::Axes)?;
        self.image(self.operand(2)?)
    }

    /// OpenCV has this op only as the start of a dilated convolution, which it pads equally on both sides.
    pub fn dilation(&mut self) -> Verdict {
        let network = &self.importer.network;
        let next = |id: NodeId, ops: &[Op]| {
            let reader = network.has_one_reader(id).then(|| network.readers(id)[0]);
            reader.filter(|&reader| network.op(reader).is_some_and(|op| ops.contains(&op)))
        };
        let convolution = next(self.id, &[Op::Conv2D, Op::DepthwiseConv2dNative]).ok_or(Cause::Axes)?;
        let end = next(next(convolution, &[Op::BiasAdd]).unwrap_or(convolution), &[Op::BatchToSpaceND]);
        let &[_, block, crops] = &network.inputs(end.ok_or(Cause::Axes)?)[..] else { return Err(Cause::Axes) };
        let node = &network.graph[convolution];
        let is_plain = node.padding() == Some(Padding::Valid) && node.strides() == Some(&[1; 4]);
        require(is_plain && self.ints(block)? == self.ints(self.input(1))?, Cause::Axes)?;
        let (rates, sides) = (self.ints(block)?, self.spatial(&self.operand(0)?.sizes)?);
        let is_missed = |((&margin, &rate), side)| margin == 1 && (rate > 1 || side == Some(1));
        let is_missed = self.ints(self.input(2))?.iter().step_by(2).zip(&rates).zip(sides).any(is_missed);
        require(!is_missed || !self.is_small_depthwise(convolution), Cause::Padding)?;
        match (&self.ints(self.input(2))?[..], &self.ints(crops)?[..]) {
            (&[top, bottom, left, right], &[0, rows, 0, columns])
                if (top + rows, left + columns) == (bottom, right) =>
            {
                self.image(self.operand(0)?)
            }
            _ => Err(Cause::Padding),
        }
    }

    pub fn end_of_dilation(&mut self) -> Verdict {
        let (network, data) = (&self.importer.network, self.operand(0)?);
        let before = std::iter::successors(Some(data.value), |value| network.inputs(value.node).first().copied());
        let ops = Vec::from_iter(before.take(3).map(|value| network.op(value.node).filter(|&op| op != Op::BiasAdd)));
        require(ops.into_iter().flatten().nth(1) == Some(Op::SpaceToBatchND), Cause::Axes)?;
        self.blob = self.importer.blobs[data.value.node.index()].clone();
        Ok(())
    }

    pub fn pool(&mut self) -> Verdict {
        let data = self.operand(0)?;
        for name in ["ksize", "strides"] {
            let all = self.node.ints(name).unwrap_or_default();
            let (spatial, is_long) = (self.spatial(all)?, |size: &&i64| **size != 1);
            require(all.iter().filter(is_long).count() == spatial.iter().filter(is_long).count(), Cause::Axes)?;
        }
        self.check_padding(&data.sizes, self.spatial(self.node.ints("ksize").unwrap_or_default())?)?;
        self.image(data)
    }

    /// The importer ignores a scale or an offset that is not stored in `tensor_content`.
    pub fn batch_norm(&mut self) -> Verdict {
        self.blob.absorbs_scales = true;
        for index in 1..5 {
            let vector = self.weights(self.input(index))?;
            let is_raw = vector.has_raw_bytes() || self.importer.encoding == Encoding::Finished && vector.count() > 1;
            let is_no_op = self.number(self.input(index)) == Some(if index == 1 { 1.0 } else { 0.0 });
            require(index > 2 || is_raw || is_no_op, Cause::Storage)?;
        }
        self.image(self.operand(0)?)
    }

    pub fn resize(&mut self) -> Verdict {
        let data = self.operand(0)?;
        let (before, after) = (self.spatial(&data.sizes)?, self.spatial(&self.sizes())?);
        self.weights(self.input(1))?;
        self.image(data)?;
        let is_nearest = self.node.op() == Op::ResizeNearestNeighbor && self.node.flag("align_corners") != Some(true);
        let has_centers = self.node.flag("half_pixel_centers") == Some(true);
        let agree = |axis: usize| before[axis].zip(after[axis]).is_some_and(|it| picks_same_pixels(it, has_centers));
        require(!is_nearest || (0..2).all(agree), Cause::Rounding)
    }

    /// A pool over the height, the width, both or the channels.
    pub fn reduction(&mut self) -> Verdict {
        let (data, axes) = (self.operand(0)?, self.ints(self.input(1))?);
        let keeps_axes = self.node.keep_dims() == Some(true);
        match axes[..] {
            [0] => return Err(Cause::Untested),
            [axis] if data.order.len() == 4 && (keeps_axes || data.order == CHANNELS_FIRST) => {
                let own = to_nchw_axis(axis).ok_or(Cause::Axes)? as usize;
                require(data.order[own] == normalized(axis, 4)?, Cause::Axes)?;
            }
            [1, 2] if data.order == CHANNELS_FIRST && !keeps_axes => self.blob.layout = Layout::Matrix,
            [1, 2] if data.order == CHANNELS_FIRST => {}
            _ => return Err(Cause::Axes),
        }
        if keeps_axes { self.like(data) } else { Ok(()) }
    }
}

/// Whether the nearest neighbours along an axis are the same, although the two round differently.
fn picks_same_pixels((before, after): (i64, i64), has_centers: bool) -> bool {
    const MAX_SIZE: i64 = 1 << 16;
    let (scale, last) = (before as f32 / after as f32, before - 1);
    let is_same = |at: i64| {
        let (wanted, picked) = match has_centers {
            true => ((at as f32 + 0.5) * scale, (at as f32 * scale + 0.5 * scale) as i64),
            false => (at as f32 * scale, (at as f64 * (1.0 / (after as f64 / before as f64))) as i64),
        };
        (wanted as i64).min(last) == picked.min(last)
    };
    after <= MAX_SIZE && (0..after).all(is_same)
}
