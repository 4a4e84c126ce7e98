//! Images, boxes, audio and quantization, where attrs decide the shape.

use grapline_ir::Op;

use super::{ShapeFunction, context::Context};
use crate::{Dim, algebra::Bounds};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        // `DecodeJpeg`, `DecodePng` and `DecodeBmp` are left out: they accept any format, and WebP has rank 4.
        DecodeWav => |c| {
            c.emit(&[positive_attr(c, "desired_samples"), positive_attr(c, "desired_channels")])?;
            c.emit(&[])
        },
        AudioSpectrogram => spectrogram,
        Mfcc => |c| {
            let input = c.ranked(0, 3)?;
            c.emit(&[input[0], input[1], positive_attr(c, "dct_coefficient_count")])
        },
        RFFT => |c| real_fft(c, 1, true),
        RFFT2D => |c| real_fft(c, 2, true),
        IRFFT => |c| real_fft(c, 1, false),
        IRFFT2D => |c| real_fft(c, 2, false),
        NonMaxSuppressionV4 | NonMaxSuppressionV5 => |c| {
            let count = if c.node.flag("pad_to_max_output_size")? { c.value(2) } else { c.size() };
            (1..c.output_count()?).try_for_each(|_| c.emit(&[count]))?;
            c.emit(&[])
        },
        CombinedNonMaxSuppression => combined_nms,
        QuantizeV2 => |c| {
            c.emit_like(0)?;
            let axis = c.node.int("axis")?;
            let slices = c.dims(0).zip(usize::try_from(axis).ok()).and_then(|(dims, axis)| dims.get(axis));
            match slices {
                // A single slice gives scalars too.
                _ if axis == -1 || slices == Some(&Dim::ONE) => c.emit_rest(&[]),
                Some(&slices) if c.bounds(slices).low > 1 => c.emit_rest(&[slices]),
                _ => None,
            }
        },
        _ => return None,
    })
}

fn positive_attr(c: &Context, name: &str) -> Dim {
    c.node.int(name).filter(|&size| size > 0).map_or(Dim::HOLE, Dim::of)
}

fn spectrogram(c: &mut Context) -> Option<()> {
    let attr = |name| c.node.int(name).filter(|value| (1..1 << 30).contains(value));
    let (window, stride, input) = (attr("window_size")?, attr("stride")?, c.ranked(0, 2)?);
    let starts = c.add(input[0], Dim::of(1 - window));
    let frames = c.ceil_div(starts, stride);
    let frames = c.max(frames, Dim::ZERO);
    c.emit(&[input[1], frames, Dim::of_count((window as usize).next_power_of_two() / 2 + 1)])
}

fn real_fft(c: &mut Context, rank: usize, is_forward: bool) -> Option<()> {
    let (input, mut lengths) = (c.dims(0)?, c.values_counted(1, rank)?);
    if is_forward {
        // A length of 0 gives an empty result.
        let length = lengths[rank - 1];
        let (half, unless_empty) = (c.floor_div(length, Dim::of(2)), c.min(length, Dim::ONE));
        lengths[rank - 1] = c.add(half, unless_empty);
    }
    c.emit_parts(&[&input[..input.len().checked_sub(rank)?], &lengths])
}

fn combined_nms(c: &mut Context) -> Option<()> {
    let (batch, classes, mut count) = (c.ranked(0, 4)?[0], c.ranked(1, 3)?[2], c.value(3));
    if c.node.flag("pad_per_class")? {
        let per_class = c.value(2);
        let of_all_classes = c.mul(per_class, classes);
        // The kernel multiplies in 32 bits.
        let of_all_classes = c.wrap(of_all_classes, Bounds::INT32);
        count = c.min(count, of_all_classes);
    }
    c.emit(&[batch, count, Dim::of(4)])?;
    c.emit(&[batch, count])?;
    c.emit(&[batch, count])?;
    c.emit(&[batch])
}
