//! Concat, Split, slices and padding.

use grapline_ir::Op;

use super::{
    Cause,
    layer::{Layer, Verdict, normalized, to_nchw_axis},
    layout::{CHANNELS_FIRST, Layout, permuted},
    require,
};

/// Begin, end (`None` for the end of the axis) and stride.
type Range = (i64, Option<i64>, i64);
const WHOLE: Range = (0, None, 1);

impl Layer<'_> {
    /// Checks that the importer maps `axis` to the blob axis that really holds it.
    fn check_axis(&self, axis: i64, order: &[usize]) -> Verdict {
        let own = if self.blob.layout == Layout::ChannelsLast { to_nchw_axis(axis) } else { Some(axis) };
        let held = own.and_then(|own| normalized(own, order.len()).ok()).map(|own| order[own]);
        require(held == Some(normalized(axis, order.len())?), Cause::Layout)
    }

    pub fn concat(&mut self) -> Verdict {
        let network = &self.importer.network;
        let mut inputs = network.inputs(self.id);
        let axis = self.axis(inputs.remove(if self.node.op() == Op::Concat { 0 } else { inputs.len() - 1 }))?;
        let mut orders = Vec::new();
        for (index, &input) in (usize::from(self.node.op() == Op::Concat)..).zip(&inputs) {
            if network.is_constant(input) {
                // It becomes a layer, which its other readers would treat as their data input.
                require(!network.has_mixed_readers(input.node), Cause::SharedConstant(index))?;
                let constant = self.weights(input)?;
                require(constant.count() > 0, Cause::TooSmall)?;
                let rank = constant.shape().len();
                orders.push(if rank == 4 { CHANNELS_FIRST.into() } else { (0..rank).collect() });
            } else {
                orders.push(self.operand_of(input)?.order);
            }
        }
        require(!orders.is_empty() && orders.iter().all(|order| *order == orders[0]), Cause::Axes)?;
        self.check_axis(axis, &orders[0])?;
        self.blob.order = orders.swap_remove(0);
        Ok(())
    }

    pub fn split(&mut self) -> Verdict {
        let data = self.operand(1)?;
        self.check_axis(self.axis(self.input(0))?, &data.order)?;
        self.like(data)
    }

    pub fn slice(&mut self) -> Verdict {
        let (data, mut ranges) = (self.operand(0)?, self.ranges()?);
        let is_transposed = ranges.len() == 4 && self.blob.layout == Layout::ChannelsLast;
        let is_short = ranges.len() < data.order.len();
        ranges.resize(data.order.len(), WHOLE);
        let own = if is_transposed && ranges.len() == 4 { permuted(&ranges, &CHANNELS_FIRST) } else { ranges.clone() };
        let on_axis = |(begin, end, step): Range, axis: usize| {
            (begin, end.filter(|&end| data.sizes[axis].is_none_or(|size| end < size)), step)
        };
        let is_correct = own.iter().zip(&data.order).all(|(&own, &it)| on_axis(own, it) == on_axis(ranges[it], it));
        require(is_correct && !(is_transposed && is_short), if is_short { Cause::Axes } else { Cause::Layout })?;
        self.like(data)
    }

    /// The importer reads only `end_mask`, and does not support negative strides.
    fn ranges(&self) -> Result<Vec<Range>, Cause> {
        let (begins, limits) = (self.ints(self.input(1))?, self.ints(self.input(2))?);
        if self.node.op() == Op::Slice {
            let range = |(&begin, &size): (&i64, &i64)| (begin, (size >= 0).then(|| begin.saturating_add(size)), 1);
            return Ok(begins.iter().zip(&limits).map(range).collect());
        }
        let steps = self.ints(self.input(3))?;
        let is_masked = |name, axis: usize| self.node.int(name).is_some_and(|mask| mask >> axis & 1 == 1);
        let range = |(axis, ((&begin, &end), &step)): (usize, ((&i64, &i64), &i64))| {
            let end = (!is_masked("end_mask", axis)).then_some(end);
            let is_forward = step > 0 && end.is_none_or(|end| end < 0 || end > begin);
            require(is_forward && (begin == 0 || !is_masked("begin_mask", axis)), Cause::Axes)?;
            Ok((begin, end, step))
        };
        begins.iter().zip(&limits).zip(&steps).enumerate().map(range).collect()
    }

    /// The importer treats any 4-D tensor as an image, and reflects only along its height and width.
    pub fn pad(&mut self) -> Verdict {
        let (data, margins) = (self.operand(0)?, self.ints(self.input(1))?);
        let (margins, _) = margins.as_chunks::<2>();
        require(margins.len() == data.order.len(), Cause::Axes)?;
        let own = if margins.len() == 4 { permuted(margins, &CHANNELS_FIRST) } else { margins.to_vec() };
        require(own == permuted(margins, &data.order), Cause::Axes)?;
        require(self.node.op() == Op::Pad || matches!(own[..], [[0, 0], [0, 0], _, _]), Cause::Axes)?;
        self.like(data)
    }
}
