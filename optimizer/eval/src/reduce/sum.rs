//! Sums and products of floats.

use grapline_ir::{DType, Tensor};

use super::{
    Reducer, Split,
    rounding::{Terms, lowest_bit, scale, tolerance},
};
use crate::{
    Call, Mode,
    array::join::stacked,
    buffer::RawBytes,
    elementwise::{
        cast::{conversion, converted},
        complex::{as_parts, retyped},
    },
    error::{NO_DTYPE, Result, decline_if, require_shapes},
    number::FloatFormat,
    view::{BLOCK, View},
};

/// TensorFlow usually adds this many terms or fewer in order, so doing the same tends to match its bits.
const FEW: usize = 16;
/// TensorFlow sums longer runs of neighbouring elements as a tree.
const LEAF: usize = 1024;

pub(crate) fn add_n(call: &Call) -> Result<Tensor> {
    let (first, dtype) = (&call.inputs[0], call.inputs[0].dtype());
    require_shapes(call.inputs.iter().all(|input| input.shape() == first.shape()))?;
    let step = Reducer::Sum.step(dtype, call.mode)?;
    if call.inputs.len() == 1 || first.count() == 0 {
        return Ok(first.clone());
    }
    if call.inputs.len() > 2 && !dtype.is_integer() && call.mode == Mode::Fold {
        // TensorFlow starts with whichever input's buffer it can reuse, so check that the order does not matter.
        let terms = stacked(call, call.inputs, 0)?;
        of_floats(call, Reducer::Sum, &terms, &(0..terms.rank()).map(|axis| axis == 0).collect::<Vec<_>>())?;
    }
    call.charge(first.count(), call.inputs.len())?;
    let mut total = call.copy(first)?;
    call.inputs[1..].iter().try_for_each(|input| step.update(&mut total.bytes, input.data()))?;
    total.finish()
}

pub(super) fn of_floats(call: &Call, reducer: Reducer, x: &Tensor, is_reduced: &[bool]) -> Result<Tensor> {
    let split = Split::new(x, is_reduced);
    if x.dtype().is_complex() {
        if reducer != Reducer::Sum {
            return Err(NO_DTYPE);
        }
        let sum = if call.mode == Mode::Run { super::reduce } else { of_floats };
        let parts = sum(call, reducer, &as_parts(x)?, &[is_reduced, &[false]].concat())?;
        return retyped(&parts, x.dtype(), &split.shape);
    }
    let format = FloatFormat::of(x.dtype())?;
    call.reserve(split.shape.iter().product(), size_of::<f64>())?;
    call.charge(x.count(), 4)?;
    let totals =
        if reducer == Reducer::Prod { products(x, &split, &format)? } else { sums(reducer, x, &split, &format)? };
    converted(call, &Tensor::new(&split.shape, totals), x.dtype())
}

/// Every element as an `f64`, grouped by the result that it is reduced into.
fn terms<'a>(x: &'a Tensor, split: &Split) -> Result<impl Iterator<Item = f64> + 'a> {
    let widen = conversion(x.dtype(), DType::F64)?;
    let view = View::of(x.shape()).permuted(&[&split.kept[..], &split.reduced].concat());
    Ok((0..x.count()).step_by(BLOCK).flat_map(move |first| {
        let count = BLOCK.min(x.count() - first);
        let (mut run, mut values) = (vec![0; count * x.width()], vec![0.0; count]);
        view.simplified().read(x.data(), x.width(), first, &mut run);
        widen.run(&[&run], bytemuck::cast_slice_mut(&mut values)).expect("every float is an f64");
        values
    }))
}

fn sums(reducer: Reducer, x: &Tensor, split: &Split, format: &FloatFormat) -> Result<Vec<f64>> {
    let (mut values, mut all_terms) = (terms(x, split)?, Terms::NONE);
    let mut total = || {
        let (mut sum, mut lost, mut terms) = (0.0, 0.0, Terms::NONE);
        for value in values.by_ref().take(split.terms) {
            let term = if reducer == Reducer::Norm { format.round(value * value) } else { value };
            terms.take(term);
            let next = sum + term;
            if split.terms <= FEW {
                sum = format.round(next);
            } else {
                lost += if f64::abs(sum) >= term.abs() { sum - next + term } else { term - next + sum };
                sum = next;
            }
        }
        all_terms = all_terms.or(terms);
        format.round(if sum.is_finite() && lost != 0.0 { sum + lost } else { sum })
    };
    let mut totals: Vec<f64> = (0..split.shape.iter().product()).map(|_| total()).collect();
    if split.terms > 2 {
        let is_innermost = split.kept.iter().all(|axis| Some(axis) < split.reduced.first());
        let depth = if is_innermost { split.terms.min(LEAF) } else { split.terms };
        all_terms.check(format, depth, scale(totals.iter().copied()))?;
    }
    let count = format.round(split.terms as f64);
    match reducer {
        Reducer::Mean => totals.iter_mut().for_each(|total| *total /= count),
        Reducer::Norm => totals.iter_mut().for_each(|total| *total = total.sqrt()),
        _ => {}
    }
    Ok(totals)
}

fn products(x: &Tensor, split: &Split, format: &FloatFormat) -> Result<Vec<f64>> {
    let mut values = terms(x, split)?;
    let mut total = || {
        // Every partial product lies between that of the small factors and that of the large ones.
        let (mut product, mut min, mut max, mut roundings) = (1.0, 1.0, 1.0, 0.0);
        for factor in values.by_ref().take(split.terms) {
            product = format.round(product * factor);
            if factor.is_normal() {
                *(if factor.abs() < 1.0 { &mut min } else { &mut max }) *= factor.abs();
                roundings += f64::from(lowest_bit(factor.abs()) != factor.abs());
            }
        }
        if split.terms > 2 {
            let min_normal = format.smallest / if format.dtype == DType::F16 { format.epsilon } else { 1.0 };
            decline_if(min < 2.0 * min_normal || max > format.largest / 2.0, "a partial product may overflow")?;
            decline_if(roundings * format.epsilon / 2.0 > tolerance(format), "a product depends on its order")?;
        }
        Ok(product)
    };
    (0..split.shape.iter().product()).map(|_| total()).collect()
}
