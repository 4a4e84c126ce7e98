//! Pooling.

use grapline_ir::{DType, Op, Tensor};

use super::{
    Layout,
    window::{Window, spatial},
};
use crate::{
    Call,
    buffer::{for_rows, typed},
    elementwise::cast::converted,
    error::Result,
    linear::gemm::{Lane, lane_type, with_lane},
    number::{Real, with_type},
};

pub(crate) fn pool(call: &Call) -> Result<Tensor> {
    pooled(call, &call.inputs[0])
}

/// By the attrs of the call. Padding takes no part, in an average either.
pub(crate) fn pooled(call: &Call, x: &Tensor) -> Result<Tensor> {
    let (sizes, strides) = match call.op() {
        Op::MaxPoolV2 => (call.vector(1)?, call.vector(2)?),
        _ => (call.int_list("ksize")?.to_vec(), call.int_list("strides")?.to_vec()),
    };
    let (layout, dtype) = (Layout::of(call, x.rank())?, x.dtype());
    let sizes = spatial(&sizes, layout, x.rank())?;
    let window = Window::new(call, layout, &layout.reordered(x.shape()), &sizes, &strides)?;
    let wide = if dtype.is_float() { lane_type(dtype) } else { DType::I64 };
    let x = converted(call, &layout.to_channels_last(call, x)?, wide)?;
    let result = match call.op() {
        Op::AvgPool | Op::AvgPool3D => with_lane!(wide, T => each_window(call, &window, &x, average::<T>)?),
        _ => with_type!(wide, T, each_window(call, &window, &x, maximum::<T>)?, F32 f32, F64 f64, I64 i64),
    };
    layout.restored(call, &converted(call, &result, dtype)?)
}

fn each_window<T: Real>(
    call: &Call,
    window: &Window,
    x: &Tensor,
    fill: impl Fn(&Window, usize, &[T], &mut [T]) + Sync,
) -> Result<Tensor> {
    let channels = x.shape()[x.rank() - 1];
    let (shape, cost) = (window.output_shape(channels), window.tap_count().min(x.count() / channels.max(1)));
    let (mut out, x) = (call.blank::<T>(&shape)?, typed::<T>(x)?);
    call.spend(out.len(), cost)?;
    for_rows(&mut out, channels, cost, |number, out| fill(window, number, &x, out));
    Ok(Tensor::new(&shape, out))
}

fn maximum<T: Real + PartialOrd>(window: &Window, number: usize, x: &[T], peaks: &mut [T]) {
    peaks.fill(T::LOWEST);
    window.for_each_tap(number, |_, pixel| {
        let values = &x[pixel * peaks.len()..];
        for (peak, &value) in peaks.iter_mut().zip(values) {
            let is_nan = value.partial_cmp(&value).is_none();
            *peak = if value > *peak || is_nan { value } else { *peak };
        }
    });
}

fn average<T: Lane>(window: &Window, number: usize, x: &[T], sums: &mut [T]) {
    let mut count = T::zero();
    window.for_each_tap(number, |_, pixel| {
        let values = &x[pixel * sums.len()..];
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
        count += T::one();
    });
    sums.iter_mut().for_each(|sum| *sum /= count);
}
