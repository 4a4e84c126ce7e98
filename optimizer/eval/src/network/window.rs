//! How the window of a convolution or a pool moves over its input.

use std::{borrow::Cow, ops::Range};

use grapline_ir::{Dims, Padding};

use super::Layout;
use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::{dims, product},
    error::{Result, decline_if, require, require_shapes},
};

pub(super) const SHIFTED: &str = "its CPU kernel misplaces windows that have gaps between them";

/// One spatial axis.
#[derive(Clone, Copy)]
struct WindowAxis {
    input: usize,
    size: usize,
    stride: usize,
    dilation: usize,
    padding_before: usize,
    output: usize,
}

impl WindowAxis {
    const NONE: Self = Self { input: 1, size: 1, stride: 1, dilation: 1, padding_before: 0, output: 1 };

    /// The taps of the window at `position` that are not padding, and the input index of the first one.
    #[inline]
    fn inside(&self, position: usize) -> (Range<usize>, usize) {
        let start = position * self.stride;
        let first = self.padding_before.saturating_sub(start).div_ceil(self.dilation);
        let end = (self.padding_before + self.input).saturating_sub(start).div_ceil(self.dilation).min(self.size);
        (first..end, start + first * self.dilation - self.padding_before)
    }
}

/// Taps that are adjacent both in the window and in the input. `tap` and `pixel` are row-major indices.
pub(super) struct Run {
    pub tap: usize,
    pub pixel: usize,
    pub count: usize,
}

pub(super) struct Window {
    batch: usize,
    /// Padded at the front with `NONE` if the op has fewer spatial axes.
    slides: [WindowAxis; 3],
    spatial_rank: usize,
}

/// The spatial entries of a per-axis list. The batch and channel entries must be 1.
pub(super) fn spatial(list: &[i64], layout: Layout, rank: usize) -> Result<Dims> {
    require(list.len() == rank, "a list does not have an entry for each axis")?;
    require(list.iter().all(|entry| (1..=i32::MAX.into()).contains(entry)), "a size or a stride is out of range")?;
    let list = layout.reordered(list);
    if list[0] != 1 || list[rank - 1] != 1 {
        return Err(EvalError::Unsupported("a window that moves over the batch or the channels"));
    }
    Ok(list[1..rank - 1].iter().map(|&entry| entry as usize).collect())
}

impl Window {
    /// `input` is a shape with channels last, and `sizes` has an entry for each spatial axis.
    pub fn new(call: &Call, layout: Layout, input: &[usize], sizes: &[usize], strides: &[i64]) -> Result<Self> {
        let (rank, operation) = (input.len(), call.operation);
        require_shapes((3..=5).contains(&rank) && sizes.len() + 2 == rank && !sizes.contains(&0))?;
        checked_count(sizes)?;
        let strides = spatial(strides, layout, rank)?;
        let dilations = match operation.dilations().or(operation.ints("rates")) {
            None | Some([]) => Dims::from_elem(1, rank - 2),
            Some(dilations) => spatial(dilations, layout, rank)?,
        };
        let padding = operation.padding().ok_or(EvalError::Invalid("padding is invalid"))?;
        let (explicit, mut slides) = (explicit_paddings(call, padding, layout, rank)?, [WindowAxis::NONE; 3]);
        for (axis, slide) in slides[5 - rank..].iter_mut().enumerate() {
            let (input, size, stride, dilation) = (input[axis + 1], sizes[axis], strides[axis], dilations[axis]);
            let reach = checked_count(&[size - 1, dilation])? + 1;
            let [before, after] = explicit[axis + 1].map(|pad| pad as usize);
            let (padding_before, output) = match padding {
                Padding::Same => {
                    let output = input.div_ceil(stride);
                    // The 3-D kernels pad negatively if the last window ends 2 or more short of the input.
                    decline_if(rank == 5 && output * stride + reach + 2 <= input + stride, SHIFTED)?;
                    ((output * stride + reach).saturating_sub(input + stride) / 2, output)
                }
                Padding::Valid | Padding::Explicit(_) => {
                    // TensorFlow's division rounds towards zero.
                    let output = ((before + input + after + stride) as i64 - reach as i64) / stride as i64;
                    (before, usize::try_from(output).map_err(|_| EvalError::Invalid("the window is too large"))?)
                }
            };
            *slide = WindowAxis { input, size, stride, dilation, padding_before, output };
        }
        Ok(Self { batch: input[0], slides, spatial_rank: rank - 2 })
    }

    pub fn output_shape(&self, channels: usize) -> Dims {
        dims(&[&[self.batch], &self.slides.map(|slide| slide.output)[3 - self.spatial_rank..], &[channels]])
    }

    pub fn tap_count(&self) -> usize {
        product(&self.slides.map(|slide| slide.size))
    }

    /// Whether each output pixel reads only the input pixel with the same index.
    pub fn is_pointwise(&self) -> bool {
        self.slides.iter().all(|slide| slide.size == 1 && slide.stride == 1 && slide.output == slide.input)
    }

    /// The size of each spatial axis with its padding.
    fn padded_sizes(&self) -> [usize; 3] {
        self.slides.map(|it| {
            let last_window_end = it.output.saturating_sub(1) * it.stride + (it.size - 1) * it.dilation + 1;
            last_window_end.max(it.padding_before + it.input)
        })
    }

    /// `x`, whose pixels have `width` items, with zeros for its padding.
    pub fn padded<'x>(&self, call: &Call, x: &'x [f32], width: usize) -> Result<Cow<'x, [f32]>> {
        let ([planes, rows, columns], sizes) = (&self.slides, self.padded_sizes());
        if sizes == self.slides.map(|slide| slide.input) {
            return Ok(x.into());
        }
        let mut padded = call.zeroed(&dims(&[&[self.batch, width], &sizes]))?;
        for (number, line) in x.chunks((columns.input * width).max(1)).enumerate() {
            let (sheet, row) = (number / rows.input, number % rows.input + rows.padding_before);
            let sheet = sheet / planes.input * sizes[0] + sheet % planes.input + planes.padding_before;
            padded[((sheet * sizes[1] + row) * sizes[2] + columns.padding_before) * width..][..line.len()]
                .copy_from_slice(line);
        }
        Ok(padded.into())
    }

    /// The first pixel of a window in the padded input.
    pub fn padded_start(&self, number: usize) -> usize {
        let ([planes, rows, columns], sizes) = (&self.slides, self.padded_sizes());
        let (line, column) = (number / columns.output, number % columns.output);
        let (sheet, row) = (line / rows.output, line % rows.output);
        let sheet = sheet / planes.output * sizes[0] + sheet % planes.output * planes.stride;
        (sheet * sizes[1] + row * rows.stride) * sizes[2] + column * columns.stride
    }

    /// The offsets of a window's runs of adjacent pixels in the padded input, and their common length.
    pub fn padded_runs(&self) -> (Vec<usize>, usize) {
        let ([planes, rows, columns], sizes) = (&self.slides, self.padded_sizes());
        let length = if columns.dilation == 1 { columns.size } else { 1 };
        let offset = |tap: usize| {
            let (line, column) = (tap / columns.size, tap % columns.size);
            let line = line / rows.size * planes.dilation * sizes[1] + line % rows.size * rows.dilation;
            line * sizes[2] + column * columns.dilation
        };
        ((0..self.tap_count()).step_by(length).map(offset).collect(), length)
    }

    /// Visits the window of output pixel `number`, skipping padding.
    #[inline]
    pub fn for_each_run(&self, number: usize, mut visit: impl FnMut(Run)) {
        let [planes, rows, columns] = &self.slides;
        let (line, column) = (number / columns.output, number % columns.output);
        let (sheet, row) = (line / rows.output, line % rows.output);
        let (member, plane) = (sheet / planes.output, sheet % planes.output);
        let ((plane_taps, z), (row_taps, y), (taps, x)) =
            (planes.inside(plane), rows.inside(row), columns.inside(column));
        let count = if columns.dilation == 1 { taps.len().max(1) } else { 1 };
        for (step, plane_tap) in plane_taps.enumerate() {
            let sheet = member * planes.input + z + step * planes.dilation;
            for (step, row_tap) in row_taps.clone().enumerate() {
                let first_pixel = (sheet * rows.input + y + step * rows.dilation) * columns.input + x;
                let first_tap = (plane_tap * rows.size + row_tap) * columns.size;
                for (step, tap) in taps.clone().step_by(count).enumerate() {
                    visit(Run { tap: first_tap + tap, pixel: first_pixel + step * columns.dilation, count });
                }
            }
        }
    }

    /// Like [`Self::for_each_run`], one tap and its pixel at a time.
    #[inline]
    pub fn for_each_tap(&self, number: usize, mut visit: impl FnMut(usize, usize)) {
        self.for_each_run(number, |run| (0..run.count).for_each(|step| visit(run.tap + step, run.pixel + step)));
    }

    /// Copies a window of `input`, whose pixels have `width` items, into `patch`. Padding is left as it was.
    #[inline]
    pub fn read<T: Copy>(&self, number: usize, input: &[T], width: usize, patch: &mut [T]) {
        self.for_each_run(number, |Run { tap, pixel, count }| {
            patch[tap * width..][..count * width].copy_from_slice(&input[pixel * width..][..count * width]);
        });
    }
}

/// The padding before and after each axis, with channels last.
fn explicit_paddings(call: &Call, padding: Padding, layout: Layout, rank: usize) -> Result<Vec<[i64; 2]>> {
    const INVALID: &str = "explicit_paddings is invalid";
    let given = call.operation.ints("explicit_paddings").unwrap_or(&[]);
    if !matches!(padding, Padding::Explicit(_)) {
        return require(given.is_empty(), INVALID).map(|()| vec![[0; 2]; rank]);
    }
    require(given.len() == 2 * rank && given.iter().all(|pad| (0..=i32::MAX.into()).contains(pad)), INVALID)?;
    let pairs = layout.reordered(given.as_chunks().0);
    require(pairs[0] == [0; 2] && pairs[rank - 1] == [0; 2], INVALID).map(|()| pairs)
}
