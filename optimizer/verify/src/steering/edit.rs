//! Changes the elements or the sizes of inputs.

use grapline_eval::{Limits, evaluate};
use grapline_ir::{DType, Op, Operation, Tensor};

use crate::run::{
    Feeds, Inputs,
    numbers::{Random, from_numbers, integer_range, is_inexact, to_numbers},
};

/// For an input that is resized.
const MAX_ELEMENTS: usize = 1 << 20;

/// `feeds` with `change` applied to each number of one input, and its index. Results are fitted to the dtype.
pub(super) fn with_numbers(feeds: &Feeds, input: usize, mut change: impl FnMut(usize, f64) -> f64) -> Option<Feeds> {
    let tensor = feeds[input].as_ref()?;
    let (dtype, mut numbers) = (tensor.dtype(), to_numbers(tensor)?);
    let (least, most) = match dtype {
        DType::F16 => (half::f16::MIN.into(), half::f16::MAX.into()),
        _ if is_inexact(dtype) => (f32::MIN.into(), f32::MAX.into()),
        _ => integer_range(dtype),
    };
    for (at, number) in numbers.iter_mut().enumerate() {
        *number = match change(at, *number) {
            new if is_inexact(dtype) && !new.is_finite() => new,
            new if is_inexact(dtype) => new.clamp(least, most),
            new if new.is_nan() => *number,
            new => new.round().clamp(least, most),
        };
    }
    Some(with_tensor(feeds, input, from_numbers(dtype, tensor.shape(), numbers)?))
}

pub(super) fn with_tensor(feeds: &Feeds, input: usize, tensor: Tensor) -> Feeds {
    let mut feeds = feeds.clone();
    feeds[input] = Some(tensor);
    feeds
}

/// An axis of an input whose size may change.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OpenAxis {
    input: usize,
    axis: usize,
    pub size: usize,
}

pub(super) fn open_axes(inputs: &Inputs, feeds: &Feeds) -> Vec<OpenAxis> {
    let of_input = |(input, tensor): (usize, &Option<Tensor>)| {
        let shape = tensor.as_ref().map_or(&[][..], Tensor::shape);
        let open = (0..shape.len()).filter(|&axis| inputs.is_open(input, axis, shape.len()));
        Vec::from_iter(open.map(|axis| OpenAxis { input, axis, size: shape[axis] }))
    };
    feeds.iter().enumerate().flat_map(of_input).collect()
}

/// A random open axis, alone or with those that may have to keep its size.
pub(super) fn choose_axes(inputs: &Inputs, feeds: &Feeds, random: &mut Random) -> Option<Vec<OpenAxis>> {
    let mut axes = open_axes(inputs, feeds);
    let (chosen, kind) = (*random.pick(&axes)?, random.below(3));
    axes.retain(|it| match kind {
        0 => *it == chosen,
        1 => (it.axis, it.size) == (chosen.axis, chosen.size),
        _ => it.size == chosen.size,
    });
    Some(axes)
}

/// Slices are repeated or dropped.
pub(super) fn resized(feeds: &Feeds, axes: &[OpenAxis], new: usize) -> Option<Feeds> {
    let mut feeds = feeds.clone();
    for &OpenAxis { input, axis, size } in axes {
        let tensor = feeds[input].as_mut()?;
        tensor.count().checked_div(size)?.max(1).checked_mul(new).filter(|&count| count <= MAX_ELEMENTS)?;
        let indices = Tensor::vector((0..new).map(|at| (at % size) as i64).collect());
        let gather = Operation::new(Op::GatherV2).with("Tparams", tensor.dtype());
        let gather = gather.with("Tindices", DType::I64).with("Taxis", DType::I64);
        let limits = Limits { max_bytes: isize::MAX as usize, max_work: u64::MAX };
        *tensor = evaluate(&gather, &[tensor.clone(), indices, Tensor::scalar(axis as i64)], limits).ok()?.pop()?;
    }
    Some(feeds)
}
