//! Random elements for an input.

use bytes::Bytes;
use grapline_ir::{DType, Tensor};

use super::{keys::Keys, parts, slot::Slot, text};
use crate::run::numbers::{Random, from_numbers, integer_range, is_inexact, storage_dtype};

/// A range of values. Each finds errors that the others hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ValueRange {
    /// Floats from 0 to 1, and small positive integers.
    Unit,
    Signed,
    /// Large enough to saturate, as pixels from 0 to 255 are.
    Wide,
    /// These three are fallbacks, for when no other range works.
    Ones,
    Zeros,
    Bits,
}

/// How one input is made in one run.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Choice {
    pub shape: Vec<usize>,
    pub range: ValueRange,
    /// For a boolean with one element.
    pub truth: bool,
    pub is_fed: bool,
    /// For a part of a sparse tensor, the size of each axis after the first.
    pub width: usize,
}

/// What the elements may be drawn from, besides the input's own hints.
pub(super) struct Sources<'a> {
    pub words: &'a [Bytes],
    pub keys: &'a Keys,
    /// Indices that the values should include.
    pub rows: &'a [usize],
    /// The longest valid sequence length.
    pub length: usize,
    /// The size of the unknown first axes.
    pub batch: usize,
    pub run: usize,
}

pub(super) fn make(slot: &Slot, choice: &Choice, sources: &Sources, random: &mut Random) -> Option<Tensor> {
    let count: usize = choice.shape.iter().product();
    if slot.dtype == DType::String {
        let strings = (0..count).map(|at| {
            let turn = at + sources.run;
            let keys = sources.keys.pools(turn).map(|pool| &pool.words[..]).find(|words| !words.is_empty());
            // An integer feature may also be an index, so table keys are used for it only where the models differ.
            let numbers = if turn.is_multiple_of(3) { &sources.keys.differing.numbers[..] } else { &[] };
            text::make(slot.hints.text.as_ref(), keys.unwrap_or(sources.words), numbers, random)
        });
        return Tensor::from_strings(&choice.shape, strings.collect()).ok();
    }
    if let Some(part) = slot.hints.part {
        let (shape, numbers) = parts::make(part, slot, &choice.shape, [sources.batch, choice.width], random);
        return from_numbers(slot.dtype, &shape, numbers.into_iter().map(|number| number as f64).collect());
    }
    let (low, high, is_whole) = bounds(slot, choice, count, sources.length);
    let draw = |_| if is_whole { random.between(low, high + 1.0).floor() } else { random.between(low, high) };
    let mut numbers: Vec<_> = (0..count * (1 + usize::from(slot.dtype.is_complex()))).map(draw).collect();
    if slot.hints.bound.is_some() && high > low && !slot.dtype.is_complex() {
        // Include the last index: it is the likeliest to be lost, while index 0 is often padding.
        if let [_, .., last] = &mut numbers[..] {
            *last = if choice.range == ValueRange::Signed { low } else { high };
        }
        let start = random.below(sources.rows.len());
        let rows = sources.rows.iter().cycle().skip(start).take(sources.rows.len().min(count.div_ceil(2)));
        numbers.iter_mut().step_by(2).zip(rows).for_each(|(number, &row)| *number = (row as f64).min(high));
    }
    if let (&[_, length], ValueRange::Unit | ValueRange::Signed) = (&choice.shape[..], choice.range)
        && slot.is_named(&["mask"])
        && is_whole
        && length > 0
    {
        // A tokenizer pads at the end, and never pads the longest sequence.
        for (row, mask) in numbers.chunks_mut(length).enumerate() {
            let tokens = if row == 0 { length } else { 1 + random.below(length) };
            mask.iter_mut().enumerate().for_each(|(at, number)| *number = f64::from(at < tokens));
        }
    }
    let keys = draw_keys(slot, choice, sources, random);
    if slot.dtype == DType::I64 && !keys.is_empty() {
        // A float would round a key that is a hash.
        let mut numbers = Vec::from_iter(numbers.into_iter().map(|number| number as i64));
        keys.into_iter().for_each(|(at, key)| numbers[at] = key);
        return Some(Tensor::new(&choice.shape, numbers));
    }
    keys.into_iter().for_each(|(at, key)| numbers[at] = key as f64);
    from_numbers(slot.dtype, &choice.shape, numbers)
}

/// Pairs of an element index and the table key to put there.
fn draw_keys(slot: &Slot, choice: &Choice, sources: &Sources, random: &mut Random) -> Vec<(usize, i64)> {
    let (hints, keys) = (&slot.hints, sources.keys);
    // It may reach a table by a path that the hints do not follow, which is worth a try if the tables differ.
    let may_be_key = slot.dtype.is_integer() && hints.bound.is_none() && !keys.differing.numbers.is_empty();
    let is_free = matches!(choice.range, ValueRange::Unit | ValueRange::Signed | ValueRange::Wide);
    let count =
        if is_free && (hints.is_key || may_be_key && !hints.controls_size) { choice.shape.iter().product() } else { 0 };
    let draw = |at: usize| {
        let pool = keys.pools(at + sources.run).find(|pool| !pool.numbers.is_empty())?;
        let key = pool.numbers[random.below(pool.numbers.len())];
        hints.bound.is_none_or(|bound| (0..bound as i64).contains(&key)).then_some((at, key))
    };
    (0..count).filter_map(draw).collect()
}

/// The least and the greatest value, and whether all are whole numbers.
fn bounds(slot: &Slot, choice: &Choice, count: usize, length: usize) -> (f64, f64, bool) {
    let dtype = storage_dtype(slot.dtype);
    let whole = |low: f64, high: f64| {
        let (least, most) = if dtype.is_integer() { integer_range(dtype) } else { (low, high) };
        (low.max(least), high.min(most), true)
    };
    match (choice.range, slot.hints.bound) {
        _ if dtype == DType::Bool && count == 1 => whole(f64::from(choice.truth), f64::from(choice.truth)),
        _ if slot.hints.is_sample_rate => whole(16_000.0, 16_000.0),
        // A factor of 1 or more may keep a loop running forever.
        (range, None) if is_inexact(dtype) && count <= 4 && slot.hints.controls_size => match range {
            _ if slot.is_named(&["size", "width", "height"]) => whole(16.0, 32.0),
            ValueRange::Zeros => (0.0, 1e-6, false),
            _ => (0.5, 0.9, false),
        },
        (ValueRange::Zeros, _) => whole(0.0, 0.0),
        (ValueRange::Ones, _) => whole(1.0, 1.0),
        (ValueRange::Bits, _) => whole(0.0, 1.0),
        _ if dtype == DType::Bool => whole(0.0, 1.0),
        (_, Some(bound)) => whole(0.0, bound as f64 - 1.0),
        _ if is_inexact(dtype) => match choice.range {
            _ if count <= 4 && slot.is_rate() => (0.5, 0.9, false),
            ValueRange::Signed => (-2.0, 2.0, false),
            // Half precision overflows too soon for more.
            ValueRange::Wide if dtype == DType::F16 => (-8.0, 8.0, false),
            ValueRange::Wide => (-255.0, 255.0, false),
            _ => (0.0, 1.0, false),
        },
        _ if slot.is_named(&["mask"]) => whole(0.0, 1.0),
        _ if slot.hints.controls_size || slot.is_named(&["len"]) => whole(1.0, length.clamp(1, 8) as f64),
        _ if dtype == DType::U8 => whole(0.0, 255.0),
        (ValueRange::Signed, _) => whole(-4.0, 4.0),
        (ValueRange::Wide, _) => whole(-100.0, 100.0),
        _ => whole(1.0, 4.0),
    }
}
