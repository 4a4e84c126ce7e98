//! Reductions, scans and sorting.

pub(crate) mod log_sum_exp;
pub(crate) mod order;
pub(crate) mod rounding;
pub(crate) mod scan;
pub(crate) mod selection;
pub(crate) mod softmax;
pub(crate) mod sum;

use grapline_ir::{Bool, DType, Dims, Op, Tensor};

use crate::{
    Call, Mode,
    array::generate::one,
    buffer::{RawBytes, for_blocks},
    call::{BAD_ATTR, axis, product},
    elementwise::{
        Loop,
        binary::{self, ZERO_TIE},
        cast::converted,
    },
    error::{NO_DTYPE, Result, decline_if, require},
    number::{Float, Real, with_type},
    view::{BLOCK, View},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reducer {
    Sum,
    Mean,
    Norm,
    Prod,
    Max,
    Min,
    All,
    Any,
}

impl Reducer {
    /// The reducer of a reduction, scan, segment or scatter op.
    pub fn of(op: Op) -> Self {
        match op {
            Op::Mean | Op::SegmentMean => Self::Mean,
            Op::EuclideanNorm => Self::Norm,
            Op::Prod | Op::Cumprod | Op::SegmentProd | Op::UnsortedSegmentProd => Self::Prod,
            Op::Max | Op::SegmentMax | Op::UnsortedSegmentMax | Op::TensorScatterMax => Self::Max,
            Op::Min | Op::SegmentMin | Op::UnsortedSegmentMin | Op::TensorScatterMin => Self::Min,
            Op::All => Self::All,
            Op::Any => Self::Any,
            _ => Self::Sum,
        }
    }

    /// The function that accumulates one element.
    pub fn step(self, dtype: DType, mode: Mode) -> Result<Loop> {
        let op = match self {
            Self::Sum | Self::Mean | Self::Norm => Op::AddV2,
            Self::Prod => Op::Mul,
            Self::Max => Op::Maximum,
            Self::Min => Op::Minimum,
            Self::All => Op::LogicalAnd,
            Self::Any => Op::LogicalOr,
        };
        binary::function(op, dtype, mode)
    }

    /// The initial value. For `Max` and `Min` it is finite.
    pub fn start(self, call: &Call, dtype: DType) -> Result<Tensor> {
        Ok(match self {
            Self::Sum | Self::Mean | Self::Norm | Self::Any => call.zeros(dtype, &[])?.finish()?,
            Self::Prod => one(dtype)?,
            Self::All => Tensor::scalar(Bool::from(true)),
            Self::Max => with_type!(dtype, T in reals => Tensor::scalar(T::LOWEST)),
            Self::Min => with_type!(dtype, T in reals => Tensor::scalar(T::HIGHEST)),
        })
    }
}

pub(crate) fn reduction(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let mut is_reduced = vec![false; x.rank()];
    for value in call.ints(1)? {
        require(!std::mem::replace(&mut is_reduced[axis(value, x.rank())?], true), "an axis is repeated")?;
    }
    // Only these two ops accumulate `bfloat16` in `float32`.
    let is_widened = x.dtype() == DType::BF16 && matches!(call.op(), Op::Sum | Op::Mean);
    let terms = converted(call, x, if is_widened { DType::F32 } else { x.dtype() })?;
    let result = converted(call, &reduce(call, Reducer::of(call.op()), &terms, &is_reduced)?, x.dtype())?;
    if !call.operation.keep_dims().ok_or(BAD_ATTR)? {
        return Ok(result);
    }
    let shape: Dims = x.shape().iter().zip(is_reduced).map(|(&size, gone)| if gone { 1 } else { size }).collect();
    Ok(result.reshaped(&shape)?)
}

/// The axes of a tensor, split into those that stay and those that are reduced.
pub(crate) struct Split {
    kept: Dims,
    reduced: Dims,
    /// The shape of the result.
    shape: Dims,
    /// The number of elements reduced into each result.
    terms: usize,
}

impl Split {
    fn new(x: &Tensor, is_reduced: &[bool]) -> Self {
        let (reduced, kept): (Dims, Dims) = (0..x.rank()).partition(|&axis| is_reduced[axis]);
        let sizes = |axes: &Dims| axes.iter().map(|&axis| x.shape()[axis]).collect::<Dims>();
        Self { shape: sizes(&kept), terms: product(&sizes(&reduced)), kept, reduced }
    }
}

/// Reduces and drops the axes for which `is_reduced` is true.
pub(crate) fn reduce(call: &Call, reducer: Reducer, x: &Tensor, is_reduced: &[bool]) -> Result<Tensor> {
    let (split, dtype) = (Split::new(x, is_reduced), x.dtype());
    call.charge(x.count(), 1)?;
    match reducer {
        Reducer::Norm if !dtype.is_float() => Err(NO_DTYPE),
        _ if split.terms == 1 && reducer != Reducer::Norm => Ok(x.reshaped(&split.shape)?),
        _ if split.shape.contains(&0) => call.zeros(dtype, &split.shape)?.finish(),
        Reducer::Sum | Reducer::Mean | Reducer::Norm | Reducer::Prod if !dtype.is_integer() => match call.mode {
            Mode::Run if dtype.is_float() && split.terms > 1 => float_total(call, reducer, x, &split),
            _ => sum::of_floats(call, reducer, x, is_reduced),
        },
        Reducer::Max | Reducer::Min if split.terms == 0 && dtype.is_float() => {
            let bound = if reducer == Reducer::Max { f64::NEG_INFINITY } else { f64::INFINITY };
            call.filled(&with_type!(dtype, T in floats => Tensor::scalar(T::from_double(bound))), &split.shape)?
                .finish()
        }
        _ if split.terms == 0 => call.filled(&reducer.start(call, dtype)?, &split.shape)?.finish(),
        Reducer::Mean => integer_mean(call, x, &split),
        _ => in_any_order(call, &reducer.step(dtype, call.mode)?, x, &split),
    }
}

/// A sum or product with no error estimate. Long sums accumulate in `f64`, so their order matters little.
fn float_total(call: &Call, reducer: Reducer, x: &Tensor, split: &Split) -> Result<Tensor> {
    let is_long = split.terms > 1024 && reducer != Reducer::Prod;
    let wide = if is_long || x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let terms = if reducer == Reducer::Norm { call.apply(Op::Square, &[x])? } else { x.clone() };
    let total = in_any_order(call, &reducer.step(wide, call.mode)?, &converted(call, &terms, wide)?, split)?;
    let total = match reducer {
        Reducer::Mean => {
            call.apply(Op::Div, &[&total, &converted(call, &Tensor::scalar(split.terms as i64), wide)?])?
        }
        Reducer::Norm => call.apply(Op::Sqrt, &[&total])?,
        _ => total,
    };
    converted(call, &total, x.dtype())
}

/// TensorFlow sums in 64 bits.
fn integer_mean(call: &Call, x: &Tensor, split: &Split) -> Result<Tensor> {
    let wide = if x.dtype().is_signed_integer() { DType::I64 } else { DType::U64 };
    let sums = in_any_order(call, &Reducer::Sum.step(wide, call.mode)?, &converted(call, x, wide)?, split)?;
    let count = converted(call, &Tensor::scalar(split.terms as i64), wide)?;
    converted(call, &binary::function(Op::Div, wide, call.mode)?.apply(call, &[&sums, &count], wide)?, x.dtype())
}

/// Reduces with an associative, commutative function. Both strategies read memory sequentially.
fn in_any_order(call: &Call, step: &Loop, x: &Tensor, split: &Split) -> Result<Tensor> {
    let (mut out, width, terms) = (call.zeros(x.dtype(), &split.shape)?, x.width(), split.terms);
    let totals = out.bytes.len() / width;
    let is_by_rows = totals >= terms.min(64) && (split.kept.last() > split.reduced.last() || terms < 64);
    let order = if is_by_rows { [&split.reduced[..], &split.kept] } else { [&split.kept[..], &split.reduced] };
    let view = View::of(x.shape()).permuted(&order.concat()).simplified();
    let read = |first: usize, out: &mut [u8]| view.read(x.data(), width, first, out);
    // Accumulates `count` elements, starting at `first`, into the partial results.
    let take = |partials: &mut [u8], next: &mut [u8], first: usize, count: usize| {
        read(first, &mut next[..count * width]);
        step.update(&mut partials[..count * width], &next[..count * width]).is_ok()
    };
    let is_done = if is_by_rows {
        for_blocks(&mut out.bytes, BLOCK * width, x.count(), &|number, out| {
            let (mut next, count) = (out.to_vec(), out.len() / width);
            read(number * BLOCK, out);
            (1..terms).all(|term| take(out, &mut next, term * totals + number * BLOCK, count))
        })
    } else {
        for_blocks(&mut out.bytes, width, x.count(), &|number, out| {
            let lanes = terms.min(BLOCK);
            let (mut partials, mut next) = (vec![0; lanes * width], vec![0; lanes * width]);
            read(number * terms, &mut partials);
            let mut starts = (lanes..terms).step_by(lanes);
            starts.all(|at| take(&mut partials, &mut next, number * terms + at, lanes.min(terms - at)))
                && fold_in_halves(step, &mut partials, out).is_ok()
        })
    };
    decline_if(!is_done, ZERO_TIE)?;
    out.finish()
}

/// Combines `partials` into the one element `out`.
fn fold_in_halves(step: &Loop, mut partials: &mut [u8], out: &mut [u8]) -> Result<()> {
    let width = out.len();
    while partials.len() > width {
        let (front, back) = partials.split_at_mut((partials.len() / width).div_ceil(2) * width);
        step.update(&mut front[..back.len()], back)?;
        partials = front;
    }
    out.copy_from_slice(partials);
    Ok(())
}
