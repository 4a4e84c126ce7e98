//! `ScaleAndTranslate`, which resizes with antialiasing or with a Lanczos, Gaussian or cubic kernel.

use std::f32::consts::PI;

use grapline_ir::{DType, Tensor};

use crate::{
    Call,
    buffer::{for_rows, typed},
    call::{BAD_ATTR, product},
    elementwise::cast::converted,
    error::{Result, require, require_shapes},
};

fn lanczos(x: f32, radius: f32) -> f32 {
    if x <= 1e-3 { 1.0 } else { radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x) }
}

/// The weight at a distance within the radius, given both.
type Weight = fn(f32, f32) -> f32;

fn kernel(call: &Call) -> Result<(f32, Weight)> {
    Ok(match &call.text("kernel_type")?.to_lowercase()[..] {
        "lanczos1" => (1.0, lanczos),
        "lanczos3" => (3.0, lanczos),
        "lanczos5" => (5.0, lanczos),
        "gaussian" => (1.5, |x, _| (-2.0 * x * x).exp()),
        "box" => (1.0, |x, _| if x == 0.5 { 0.5 } else { f32::from(x < 0.5) }),
        "triangle" => (1.0, |x, _| 1.0 - x),
        "keyscubic" => {
            (2.0, |x, _| if x < 1.0 { (1.5 * x - 2.5) * x * x + 1.0 } else { ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0 })
        }
        "mitchellcubic" => (2.0, |x, _| match x < 1.0 {
            true => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
            false => ((2.0 - 7.0 / 18.0 * x) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
        }),
        _ => return Err(BAD_ATTR),
    })
}

fn resampled(call: &Call, x: &Tensor, axis: usize, size: usize, scale: f32, shift: f32) -> Result<Tensor> {
    let ((radius, weight), length, inner) = (kernel(call)?, x.shape()[axis], product(&x.shape()[axis + 1..]));
    let (step, mut shape) = (1.0 / scale, x.shape().to_vec());
    let stretch = if call.flag("antialias")? { step.max(1.0) } else { 1.0 };
    let reach = ((2.0 * radius * stretch + 2.0) as usize).min(length);
    call.reserve(size, size_of::<Vec<f32>>() + reach * size_of::<(usize, f32)>())?;
    let taps = |at: usize| {
        let center = (at as f32 + 0.5) * step - step * shift;
        let [first, last] = [(center - radius * stretch - 0.5).ceil(), (center + radius * stretch - 0.5).floor()];
        let tap = |pixel: usize| {
            let distance = ((pixel as f32 + 0.5 - center) * (1.0 / stretch)).abs();
            (pixel, if distance < radius { weight(distance, radius) } else { 0.0 })
        };
        let pixels = (first as usize..=(last as usize).min(length - 1)).take(reach);
        let taps: Vec<_> = pixels.filter(|_| (0.0..=length as f32).contains(&center)).map(tap).collect();
        let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
        taps.into_iter().filter(|_| total.is_normal()).map(|(pixel, weight)| (pixel, weight / total)).collect()
    };
    shape[axis] = size;
    let (taps, values): (Vec<Vec<_>>, _) = ((0..size).map(taps).collect(), typed::<f32>(x)?);
    let mut out = call.zeroed::<f32>(&shape)?;
    call.charge(out.len(), reach)?;
    for_rows(&mut out, inner, reach, |number, sums| {
        for &(pixel, weight) in &taps[number % size] {
            let terms = &values[(number / size * length + pixel) * inner..];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
    });
    Ok(Tensor::new(&shape, out))
}

pub(crate) fn scale_and_translate(call: &Call) -> Result<Tensor> {
    let (x, sizes) = (&call.inputs[0], call.shape(1)?);
    let (scales, shifts) = (typed::<f32>(&call.inputs[2])?, typed::<f32>(&call.inputs[3])?);
    require_shapes(x.rank() == 4 && !x.shape()[1..].contains(&0) && !sizes.contains(&0))?;
    require_shapes(call.inputs[1..].iter().all(|input| input.shape() == [2]))?;
    require(scales.iter().all(|&scale| scale > 0.0), "a scale is not positive")?;
    let along = |x: Tensor, at: usize| resampled(call, &x, at + 1, sizes[at], scales[at], shifts[at]);
    (0..2).try_fold(converted(call, x, DType::F32)?, along)
}
