//! Changes the elements or the sizes of inputs.

use grapline_eval::{Limits, evaluate};
use grapline_ir::{DType, Op, Operation, Tensor};

use crate::run::{
    Feeds, Inputs,
    numbers::{from_numbers, integer_range, is_inexact, to_numbers},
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

/// The sizes that the open axes have.
pub(super) fn open_sizes(inputs: &Inputs, feeds: &Feeds) -> Vec<usize> {
    let mut sizes = Vec::from_iter(feeds.iter().enumerate().flat_map(|(input, tensor)| {
        let shape = tensor.as_ref().map_or(&[][..], Tensor::shape);
        (0..shape.len()).filter(move |&axis| inputs.is_open(input, axis, shape.len())).map(|axis| shape[axis])
    }));
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Resizes all the open axes that have the size `old`, so that the inputs still fit each other. Slices are repeated.
pub(super) fn resized(inputs: &Inputs, feeds: &Feeds, old: usize, new: usize) -> Option<Feeds> {
    let mut feeds = feeds.clone();
    for (input, tensor) in feeds.iter_mut().enumerate().filter_map(|(input, it)| Some((input, it.as_mut()?))) {
        for axis in 0..tensor.rank() {
            if tensor.shape()[axis] == old && inputs.is_open(input, axis, tensor.rank()) {
                tensor.count().checked_div(old)?.max(1).checked_mul(new).filter(|&count| count <= MAX_ELEMENTS)?;
                let indices = Tensor::vector((0..new).map(|at| (at % old) as i64).collect());
                let gather = Operation::new(Op::GatherV2).with("Tparams", tensor.dtype());
                let gather = gather.with("Tindices", DType::I64).with("Taxis", DType::I64);
                let limits = Limits { max_bytes: isize::MAX as usize, max_work: u64::MAX };
                *tensor =
                    evaluate(&gather, &[tensor.clone(), indices, Tensor::scalar(axis as i64)], limits).ok()?.pop()?;
            }
        }
    }
    Some(feeds)
}
