//! Inverses, determinants, factorizations and linear systems, for batches of small real matrices.

use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call,
    buffer::typed,
    call::dims,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
    geometry::broadcast_shapes,
    view::View,
};

/// The batch shape of the first input, and the side of its square matrices.
fn square<'a>(call: &Call<'a>) -> Result<(&'a [usize], usize)> {
    let (batch, &[rows, side]) = call.inputs[0].shape().split_last_chunk().ok_or(BAD_SHAPES)?;
    require_shapes(rows == side)?;
    call.charge(call.inputs[0].count(), side).map(|()| (batch, side))
}

/// The matrices of an input, broadcast to `batch`.
fn matrices(call: &Call, input: usize, batch: &[usize], transposes: bool) -> Result<Vec<f64>> {
    let (x, mut view) = (&call.inputs[input], View::of(call.inputs[input].shape()));
    if transposes {
        view.axes.swap(x.rank() - 2, x.rank() - 1);
    }
    let view = view.broadcast(&dims(&[batch, &view.shape()[x.rank() - 2..]]));
    let wide = converted(call, &call.viewed(x, &view)?, DType::F64)?;
    call.reserve(wide.count(), size_of::<f64>())?;
    Ok(typed(&wide)?.into_owned())
}

fn subtract_row(matrix: &mut [f64], width: usize, [target, source]: [usize; 2], factor: f64) {
    (0..width).for_each(|at| matrix[target * width + at] -= factor * matrix[source * width + at]);
}

/// Makes `a` upper triangular with partial pivoting, applying each row operation to `b` too. Returns -1 after an odd
/// number of swaps, and otherwise 1.
fn eliminate(a: &mut [f64], side: usize, b: &mut [f64]) -> f64 {
    let (width, mut sign) = (b.len() / side.max(1), 1.0);
    for step in 0..side {
        let size = |row: usize| a[row * side + step].abs();
        let pivot = (step..side).fold(step, |best, row| if size(row) > size(best) { row } else { best });
        if pivot != step {
            (0..side).for_each(|at| a.swap(step * side + at, pivot * side + at));
            (0..width).for_each(|at| b.swap(step * width + at, pivot * width + at));
            sign = -sign;
        }
        let diagonal = a[step * side + step];
        for row in (step + 1..side).filter(|_| diagonal != 0.0) {
            let factor = a[row * side + step] / diagonal;
            subtract_row(a, side, [row, step], factor);
            subtract_row(b, width, [row, step], factor);
        }
    }
    sign
}

/// Replaces `b` with the solution, reading only one triangle of `a`.
fn substitute(a: &[f64], side: usize, b: &mut [f64], is_lower: bool) {
    let (width, ordered) = (b.len() / side, |step: usize| if is_lower { step } else { side - 1 - step });
    for (step, row) in (0..side).map(ordered).enumerate() {
        (0..step).map(ordered).for_each(|known| subtract_row(b, width, [row, known], a[row * side + known]));
        b[row * width..][..width].iter_mut().for_each(|value| *value /= a[row * side + row]);
    }
}

/// `MatrixInverse`, `MatrixSolve` and `MatrixTriangularSolve`.
pub(crate) fn solve(call: &Call) -> Result<Tensor> {
    let ((own, side), is_adjoint, last) = (square(call)?, call.flag("adjoint")?, call.inputs.len() - 1);
    let (other, &[rows, width]) = call.inputs[last].shape().split_last_chunk().ok_or(BAD_SHAPES)?;
    let is_triangular = call.op() == Op::MatrixTriangularSolve;
    require_shapes(rows == side && (is_triangular || own == other))?;
    let batch = broadcast_shapes(own, other).ok_or(BAD_SHAPES)?;
    let (mut a, mut b) = (matrices(call, 0, &batch, is_adjoint)?, matrices(call, last, &batch, false)?);
    call.charge(b.len(), 2 * side)?;
    if call.op() == Op::MatrixInverse {
        b.iter_mut().enumerate().for_each(|(at, value)| *value = f64::from(at / side % side == at % side));
    }
    for (a, b) in a.chunks_mut((side * side).max(1)).zip(b.chunks_mut((side * width).max(1))) {
        if !is_triangular {
            eliminate(a, side, b);
            require(a.iter().step_by(side + 1).all(|pivot| pivot.abs() > 0.0), "a matrix is not invertible")?;
        }
        substitute(a, side, b, is_triangular && call.flag("lower")? != is_adjoint);
    }
    call.float_tensor(call.inputs[0].dtype(), &dims(&[&batch, &[side, width]]), b)
}

/// `MatrixDeterminant`, and `LogMatrixDeterminant`, which returns a sign and a logarithm.
pub(crate) fn determinant(call: &Call) -> Result<Vec<Tensor>> {
    let ((batch, side), mut a) = (square(call)?, call.floats(0)?);
    let (mut signs, mut logs) = (call.zeroed::<f64>(batch)?, call.zeroed::<f64>(batch)?);
    for (number, (sign, log)) in signs.iter_mut().zip(&mut logs).enumerate() {
        let a = &mut a[number * side * side..][..side * side];
        *sign = eliminate(a, side, &mut []);
        a.iter().step_by(side + 1).for_each(|pivot| (*sign, *log) = (*sign * pivot.signum(), *log + pivot.abs().ln()));
        if !log.is_finite() {
            (*sign, *log) = (0.0, if *log > 0.0 { f64::INFINITY } else { f64::NEG_INFINITY });
        }
    }
    let results = match call.op() {
        Op::MatrixDeterminant => vec![signs.iter().zip(logs).map(|(sign, log)| sign * log.exp()).collect()],
        _ => vec![signs, logs],
    };
    results.into_iter().map(|values| call.float_tensor(call.inputs[0].dtype(), batch, values)).collect()
}

/// Reads only the lower triangle. For a matrix that is not positive definite, that triangle of the result is NaN.
pub(crate) fn cholesky(call: &Call) -> Result<Tensor> {
    let ((_, side), mut all) = (square(call)?, call.floats(0)?);
    for a in all.chunks_mut((side * side).max(1)) {
        let mut is_definite = true;
        for (row, column) in (0..side).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            let rest =
                a[row * side + column] - (0..column).map(|at| a[row * side + at] * a[column * side + at]).sum::<f64>();
            is_definite &= row != column || rest > 0.0;
            a[row * side + column] = if row == column { rest.sqrt() } else { rest / a[column * side + column] };
        }
        for (at, value) in a.iter_mut().enumerate() {
            *value = if at % side > at / side {
                0.0
            } else if is_definite {
                *value
            } else {
                f64::NAN
            };
        }
    }
    call.float_tensor(call.inputs[0].dtype(), call.inputs[0].shape(), all)
}
