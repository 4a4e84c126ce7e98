//! The FFT ops, over the last one, two or three axes. They compute in `complex128`.

use grapline_ir::{Dims, Op, Tensor};
use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use crate::{
    Call,
    buffer::checked_count,
    call::{dims, product},
    elementwise::complex::part_type,
    error::{BAD_SHAPES, NO_DTYPE, Result, require_shapes},
    view::View,
};

/// Transforms each line along an axis, in place. `values` must not be empty.
pub(super) fn transform(
    call: &Call,
    values: &mut [Complex64],
    shape: &[usize],
    axis: usize,
    direction: FftDirection,
) -> Result<()> {
    let (length, inner) = (shape[axis], product(&shape[axis + 1..]));
    // A plan for an awkward length holds several buffers of twice that length.
    call.reserve(length, 8 * size_of::<Complex64>())?;
    call.charge(values.len(), 4 * (length.ilog2() as usize + 1))?;
    let plan = FftPlanner::new().plan_fft(length, direction);
    if inner == 1 {
        plan.process(values);
        return Ok(());
    }
    let (mut line, mut scratch) = (Vec::new(), vec![Complex64::ZERO; plan.get_inplace_scratch_len()]);
    for number in 0..values.len() / length {
        let values = &mut values[number / inner * length * inner + number % inner..];
        line.clear();
        line.extend(values.iter().step_by(inner).take(length));
        plan.process_with_scratch(&mut line, &mut scratch);
        values.iter_mut().step_by(inner).zip(&line).for_each(|(value, result)| *value = *result);
    }
    Ok(())
}

/// The outer axes of the input, and those that are transformed.
fn split_axes<'a>(call: &Call<'a>) -> Result<(&'a [usize], &'a [usize])> {
    use Op::*;
    let count = match call.op() {
        FFT | IFFT | RFFT | IRFFT => 1,
        FFT2D | IFFT2D | RFFT2D | IRFFT2D => 2,
        _ => 3,
    };
    let shape = call.inputs[0].shape();
    Ok(shape.split_at(shape.len().checked_sub(count).ok_or(BAD_SHAPES)?))
}

fn normalize(values: &mut [Complex64], lengths: &[usize]) {
    let count = product(lengths) as f64;
    values.iter_mut().for_each(|value| *value /= count);
}

/// `FFT` and `IFFT`.
pub(crate) fn of_complex(call: &Call) -> Result<Tensor> {
    let (x, (outer, lengths)) = (&call.inputs[0], split_axes(call)?);
    let (is_forward, mut values) = (matches!(call.op(), Op::FFT | Op::FFT2D | Op::FFT3D), call.complex(x)?);
    let direction = if is_forward { FftDirection::Forward } else { FftDirection::Inverse };
    for axis in (outer.len()..x.rank()).filter(|_| x.count() > 0) {
        transform(call, &mut values, x.shape(), axis, direction)?;
    }
    if !is_forward {
        normalize(&mut values, lengths);
    }
    call.complex_tensor(x.dtype(), x.shape(), values)
}

fn cropped(call: &Call, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    call.viewed(x, &(0..shape.len()).fold(View::of(x.shape()), |view, axis| view.narrowed(axis, 0, shape[axis])))
}

/// `RFFT` and `IRFFT`. A longer input is cropped to `fft_length`. A shorter one is an error, unless it is empty.
pub(crate) fn of_real(call: &Call) -> Result<Tensor> {
    let (x, (outer, given), lengths) = (&call.inputs[0], split_axes(call)?, call.shape(1)?);
    require_shapes(lengths.len() == given.len())?;
    if part_type(call.dtype("Tcomplex")?) != call.dtype("Treal")? {
        return Err(NO_DTYPE);
    }
    let (signal, last) = (dims(&[outer, &lengths]), x.rank() - 1);
    let (mut spectrum, length): (Dims, _) = (signal.clone(), signal[last]);
    spectrum[last] = if length == 0 { 0 } else { length / 2 + 1 };
    let is_forward = !x.dtype().is_complex();
    let (from, to) = if is_forward { (&signal, &spectrum) } else { (&spectrum, &signal) };
    require_shapes(x.shape().iter().zip(from).all(|(&size, &needed)| size == 0 || size >= needed))?;
    let dtype = call.operation.output_type(0).ok_or(NO_DTYPE)?;
    if x.count() == 0 || checked_count(to)? == 0 {
        return call.zeros(dtype, to)?.finish();
    }
    let mut values = call.complex(&cropped(call, x, from)?)?;
    if is_forward {
        (outer.len()..=last).try_for_each(|axis| transform(call, &mut values, &signal, axis, FftDirection::Forward))?;
        return cropped(call, &call.complex_tensor(dtype, &signal, values)?, &spectrum);
    }
    (outer.len()..last).try_for_each(|axis| transform(call, &mut values, &spectrum, axis, FftDirection::Inverse))?;
    call.reserve(checked_count(&signal)?, size_of::<Complex64>())?;
    let mut whole = Vec::new();
    for half in values.chunks(spectrum[last]) {
        whole.extend((0..length).map(|at| half.get(at).copied().unwrap_or_else(|| half[length - at].conj())));
    }
    transform(call, &mut whole, &signal, last, FftDirection::Inverse)?;
    normalize(&mut whole, &lengths);
    call.float_tensor(dtype, &signal, whole.iter().map(|value| value.re).collect())
}
