//! Pooling.

use grapline_ir::{DType, Op, Tensor};

use super::{
    Layout,
    window::{Window, spatial},
};
use crate::{
    Call,
    buffer::{for_rows, typed},
    call::product,
    elementwise::cast::converted,
    error::{Result, require_shapes},
    index::gather::take,
    linalg::gemm::{GemmFloat, compute_type, with_compute_type},
    number::{Float, Real, with_type},
};

pub(crate) fn pool(call: &Call) -> Result<Tensor> {
    pooled(call, &call.inputs[0])
}

/// Pools `x` with the attrs of `call`. Padding is excluded, also from averages.
pub(crate) fn pooled(call: &Call, x: &Tensor) -> Result<Tensor> {
    let (layout, window) = window_of(call, x)?;
    let dtype = x.dtype();
    let wide = if dtype.is_float() { compute_type(dtype) } else { DType::I64 };
    let x = converted(call, &layout.to_channels_last(call, x)?, wide)?;
    let result = match call.op() {
        Op::AvgPool | Op::AvgPool3D => with_compute_type!(wide, T => each_window(call, &window, &x, average::<T>)?),
        _ if !dtype.is_float() => each_window(call, &window, &x, maximum(i64::MIN, i64::max))?,
        _ => with_type!(wide, T, float_maximum::<T>(call, &window, &x, dtype)?, F32 f32, F64 f64),
    };
    layout.restored(call, &converted(call, &result, dtype)?)
}

fn window_of(call: &Call, x: &Tensor) -> Result<(Layout, Window)> {
    let (sizes, strides) = match call.op() {
        Op::MaxPoolV2 => (call.vector(1)?, call.vector(2)?),
        _ => (call.int_list("ksize")?.to_vec(), call.strides()?.to_vec()),
    };
    let layout = Layout::of(call, x.rank())?;
    let sizes = spatial(&sizes, layout, x.rank())?;
    Ok((layout, Window::new(call, layout, &layout.reordered(x.shape()), &sizes, &strides)?))
}

/// `MaxPoolWithArgmax`. On a tie, the first element wins.
pub(crate) fn pool_with_argmax(call: &Call) -> Result<Vec<Tensor>> {
    let x = &call.inputs[0];
    require_shapes(x.rank() == 4 && Layout::of(call, 4)? == Layout::ChannelsLast)?;
    let (peaks, (_, window), channels) = (pooled(call, x)?, window_of(call, x)?, x.shape()[3]);
    let period = if call.flag("include_batch_in_index")? { x.count() } else { product(&x.shape()[1..]) };
    let (wide, mut positions) = (converted(call, x, DType::F64)?, call.zeroed::<i64>(peaks.shape())?);
    let values = typed::<f64>(&wide)?;
    for_rows(&mut positions, channels, window.tap_count(), |number, positions| {
        for (channel, position) in positions.iter_mut().enumerate() {
            let mut best = None;
            window.for_each_tap(number, |_, pixel| {
                let at = pixel * channels + channel;
                best = Some(best.map_or(at, |best: usize| if values[best] < values[at] { at } else { best }));
            });
            *position = best.unwrap_or(0) as i64;
        }
    });
    // Unlike in `MaxPool`, a NaN that comes first wins.
    let peaks = take(call, &x.reshaped(&[x.count()])?, 0, &Vec::from_iter(positions.iter().map(|&at| at as usize)))?
        .reshaped(peaks.shape())?;
    positions.iter_mut().for_each(|at| *at %= period as i64);
    let positions = call.int_tensor(call.dtype("Targmax")?, peaks.shape(), &positions)?;
    Ok(vec![peaks, positions])
}

fn each_window<T: Real>(
    call: &Call,
    window: &Window,
    x: &Tensor,
    fill: impl Fn(&Window, usize, &[T], &mut [T]) + Sync,
) -> Result<Tensor> {
    let channels = x.shape()[x.rank() - 1];
    let (shape, cost) = (window.output_shape(channels), window.tap_count().min(x.count() / channels.max(1)));
    let (mut out, x) = (call.zeroed::<T>(&shape)?, typed::<T>(x)?);
    call.charge(out.len(), cost)?;
    for_rows(&mut out, channels, cost, |number, out| fill(window, number, &x, out));
    Ok(Tensor::new(&shape, out))
}

/// TensorFlow's kernels start from different initial values, and so treat NaN and negative infinity differently.
fn float_maximum<T: Float + PartialOrd>(call: &Call, window: &Window, x: &Tensor, dtype: DType) -> Result<Tensor> {
    let lowest = T::from_double(with_type!(dtype, U in floats => U::LOWEST.double()));
    let start = if matches!(call.op(), Op::MaxPool3D | Op::MaxPoolWithArgmax) {
        T::from_double(f64::NEG_INFINITY)
    } else {
        lowest
    };
    match call.op() {
        Op::MaxPool3D => each_window(call, window, x, maximum(start, |peak, new| if peak > new { peak } else { new })),
        _ => each_window(call, window, x, maximum(start, |peak, new| if new > peak { new } else { peak })),
    }
}

fn maximum<T: Real>(start: T, larger: impl Fn(T, T) -> T + Sync) -> impl Fn(&Window, usize, &[T], &mut [T]) + Sync {
    move |window, number, x, peaks| {
        peaks.fill(start);
        window.for_each_tap(number, |_, pixel| {
            let values = &x[pixel * peaks.len()..];
            peaks.iter_mut().zip(values).for_each(|(peak, &value)| *peak = larger(*peak, value));
        });
    }
}

fn average<T: GemmFloat>(window: &Window, number: usize, x: &[T], sums: &mut [T]) {
    let mut count = T::zero();
    window.for_each_tap(number, |_, pixel| {
        let values = &x[pixel * sums.len()..];
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
        count += T::one();
    });
    sums.iter_mut().for_each(|sum| *sum /= count);
}
