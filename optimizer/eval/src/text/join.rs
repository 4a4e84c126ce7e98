//! Joining strings: along axes, by segment, and into n-grams.

use std::iter::repeat_n;

use bytes::Bytes;
use grapline_ir::{Dims, Tensor};

use crate::{
    Call,
    buffer::{checked_count, typed},
    call::{BAD_ATTR, axis, dims, index, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    features::ragged::{row_splits, splits_of},
    view::View,
};

/// `ReduceJoin`. The first axis that is listed varies fastest.
pub(crate) fn reduce(call: &Call) -> Result<Tensor> {
    let (x, strings, separator) = (&call.inputs[0], call.strings(0)?, call.bytes("separator")?);
    let reduced = call.ints(1)?.into_iter().rev().map(|it| axis(it, x.rank())).collect::<Result<Dims>>()?;
    let kept: Dims = (0..x.rank()).filter(|axis| !reduced.contains(axis)).collect();
    require(kept.len() + reduced.len() == x.rank(), "an axis is repeated")?;
    let keeps_dims = call.flag("keep_dims")?;
    let size = |axis| if kept.contains(&axis) { Some(x.shape()[axis]) } else { keeps_dims.then_some(1) };
    let shape: Dims = (0..x.rank()).filter_map(size).collect();
    let positions = Tensor::vector((0..x.count() as u64).collect());
    let positions = call.viewed(&positions, &View::of(x.shape()).permuted(&dims(&[&kept, &reduced])))?;
    let (positions, count) = (typed::<u64>(&positions)?, checked_count(&shape)?);
    let terms = x.count() / count.max(1);
    let parts = |at: usize| positions[at * terms..][..terms].iter().map(|&it| &strings[it as usize][..]);
    Ok(Tensor::from_strings(&shape, (0..count).map(|at| call.join(parts(at), separator)).collect::<Result<_>>()?)?)
}

/// `UnsortedSegmentJoin`.
pub(crate) fn segments(call: &Call) -> Result<Tensor> {
    let (strings, count, separator) = (call.strings(0)?, size(call.scalar(2)?)?, call.bytes("separator")?);
    require_shapes(call.inputs[1].rank() > 0)?;
    let slice = call.inputs[0].shape().strip_prefix(call.inputs[1].shape()).ok_or(BAD_SHAPES)?;
    let (shape, width) = (dims(&[&[count], slice]), checked_count(slice)?);
    call.reserve(checked_count(&shape)?, size_of::<Vec<&[u8]>>())?;
    let mut parts = vec![Vec::new(); count * width];
    for (number, id) in call.ints(1)?.into_iter().enumerate() {
        let targets = &mut parts[index(id, count)? * width..][..width];
        for (parts, string) in targets.iter_mut().zip(&strings[number * width..]) {
            // TensorFlow writes no separator until the result has some text.
            if !parts.is_empty() || !string.is_empty() {
                parts.push(&string[..]);
            }
        }
    }
    let joined = parts.iter().map(|parts| call.join(parts.iter().copied(), separator));
    Ok(Tensor::from_strings(&shape, joined.collect::<Result<_>>()?)?)
}

/// `StringNGrams`.
pub(crate) fn ngrams(call: &Call) -> Result<Vec<Tensor>> {
    require_shapes(call.inputs[0].rank() == 1)?;
    let (words, separator) = (call.strings(0)?, call.bytes("separator")?);
    let (left, right, pad) = (call.bytes("left_pad")?, call.bytes("right_pad")?, call.int("pad_width")?);
    let widths = call.int_list("ngram_widths")?.iter().map(|&it| size(it).ok().filter(|&width| width > 0));
    let (widths, mut grams, mut lengths) =
        (widths.collect::<Option<Vec<_>>>().ok_or(BAD_ATTR)?, Vec::new(), Vec::new());
    let splits = row_splits(call, 1, words.len())?;
    require_shapes(splits.last() == Some(&words.len()))?;
    for row in splits.windows(2) {
        let (row, before) = (&words[row[0]..row[1]], grams.len());
        let add = |grams: &mut Vec<Bytes>, width: usize| {
            let pad = size(pad).unwrap_or(usize::MAX).min(width - 1);
            call.reserve(pad + row.len(), 2 * size_of::<&[u8]>())?;
            let padded: Vec<_> =
                repeat_n(left, pad).chain(row.iter().map(|it| &it[..])).chain(repeat_n(right, pad)).collect();
            padded
                .windows(width)
                .try_for_each(|gram| call.join(gram.iter().copied(), separator).map(|it| grams.push(it)))
        };
        widths.iter().filter(|_| !words.is_empty()).try_for_each(|&width| add(&mut grams, width))?;
        if grams.len() == before && !row.is_empty() && call.flag("preserve_short_sequences")? {
            add(&mut grams, size(pad)?.saturating_mul(2).saturating_add(row.len()))?;
        }
        lengths.push(grams.len() - before);
    }
    Ok(vec![Tensor::from_strings(&[grams.len()], grams)?, splits_of(call, call.dtype("Tsplits")?, &lengths)?])
}
