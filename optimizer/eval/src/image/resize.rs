//! Resizing and cropping. Coordinates are computed in `f32` as in TensorFlow, since the last bit can decide the pixel.

use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call,
    buffer::{checked_count, for_rows, typed},
    call::index,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, decline_if, require, require_shapes},
    index::gather::take,
};

/// Pixels of one axis, with their weights.
type Taps = Vec<(usize, f32)>;

/// One axis of an image that is resized.
#[derive(Clone, Copy)]
struct Scale {
    input: usize,
    output: usize,
    aligns_corners: bool,
    has_half_pixels: bool,
}

impl Scale {
    /// For the height and the width.
    fn of(call: &Call) -> Result<[Self; 2]> {
        Self::between(call, &call.inputs[0], &call.shape(1)?)
    }

    fn between(call: &Call, x: &Tensor, sizes: &[usize]) -> Result<[Self; 2]> {
        require_shapes(x.rank() == 4 && sizes.len() == 2 && !sizes.contains(&0) && !x.shape()[1..].contains(&0))?;
        let (aligns_corners, has_half_pixels) =
            (call.flag("align_corners")?, call.flag("half_pixel_centers") == Ok(true));
        require(!(aligns_corners && has_half_pixels), "both align_corners and half_pixel_centers are set")?;
        call.charge(x.shape()[1] + x.shape()[2], 16)?;
        call.reserve(sizes[0] + sizes[1], size_of::<[(usize, f32); 4]>())?;
        Ok([0, 1].map(|axis| Self { input: x.shape()[axis + 1], output: sizes[axis], aligns_corners, has_half_pixels }))
    }

    fn ratio(self) -> f32 {
        let ends = usize::from(self.aligns_corners && self.output > 1);
        (self.input - ends) as f32 / (self.output - ends) as f32
    }

    /// The input coordinate of each output pixel. With half-pixel centers, `shift` is subtracted.
    fn positions(self, shift: f32) -> impl Iterator<Item = f32> {
        let ratio = self.ratio();
        let (center, shift) = if self.has_half_pixels { (0.5, shift) } else { (0.0, 0.0) };
        (0..self.output).map(move |at| (at as f32 + center) * ratio - shift)
    }

    fn clamped(self, position: f32) -> usize {
        (position as usize).min(self.input - 1)
    }

    fn nearest(self) -> Vec<usize> {
        self.positions(0.0)
            .map(|position| self.clamped(if self.aligns_corners { position.round() } else { position }))
            .collect()
    }

    fn linear(self) -> Vec<Lerp> {
        self.positions(0.5).map(|position| Lerp::at(position, self.input)).collect()
    }

    /// For `ResizeArea`: the input pixels that each output pixel covers, and their weights.
    fn covered(self) -> Vec<Taps> {
        let taps = |at: usize| {
            let (from, to) = (at as f32 * self.ratio(), (at + 1) as f32 * self.ratio());
            let share = |pixel: f32| (self.clamped(pixel), (to.min(pixel + 1.0) - from.max(pixel)) / self.ratio());
            (from as usize..to.ceil() as usize).map(|pixel| share(pixel as f32)).collect()
        };
        (0..self.output).map(taps).collect()
    }

    /// Four pixels and their weights. TensorFlow takes the weights from a table of 1024 steps.
    fn cubic(self) -> Vec<Taps> {
        let slope = if self.has_half_pixels { -0.5 } else { -0.75 };
        let weight = |x: f32| match x <= 1.0 {
            true => ((slope + 2.0) * x - (slope + 3.0)) * x * x + 1.0,
            false => ((x - 5.0) * x + 8.0) * x * slope - 4.0 * slope,
        };
        let taps = |position: f32| {
            let fraction = ((position - position.floor()) * 1024.0).round_ties_even() / 1024.0;
            let taps = [-1.0, 0.0, 1.0, 2.0].map(|step: f32| {
                let (wanted, pixel) = (position.floor() + step, self.clamped(position.floor() + step));
                let is_dropped = self.has_half_pixels && pixel as f32 != wanted;
                (pixel, if is_dropped { 0.0 } else { weight((step - fraction).abs()) })
            });
            let total = if self.has_half_pixels { taps.iter().map(|(_, weight)| weight).sum() } else { 1.0 };
            taps.map(|(pixel, weight)| (pixel, weight / total)).into()
        };
        self.positions(0.5).map(taps).collect()
    }
}

/// Linear interpolation between two pixels of one axis.
#[derive(Clone, Copy)]
struct Lerp {
    pixels: [usize; 2],
    fraction: f32,
}

impl Lerp {
    fn at(position: f32, size: usize) -> Self {
        let pixels = [position.floor(), position.ceil()].map(|pixel| (pixel as usize).min(size - 1));
        Self { pixels, fraction: position - position.floor() }
    }

    fn mix(self, values: [f32; 2]) -> f32 {
        values[0] + (values[1] - values[0]) * self.fraction
    }
}

struct Images<'a> {
    values: &'a [f32],
    shape: &'a [usize],
}

impl Images<'_> {
    fn pixel(&self, image: usize, row: usize, column: usize) -> &[f32] {
        &self.values[((image * self.shape[1] + row) * self.shape[2] + column) * self.shape[3]..][..self.shape[3]]
    }

    fn bilinear(&self, image: usize, row: Lerp, column: Lerp, out: &mut [f32]) {
        let corners = row.pixels.map(|row| column.pixels.map(|column| self.pixel(image, row, column)));
        for (channel, value) in out.iter_mut().enumerate() {
            *value = row.mix(corners.map(|pair| column.mix(pair.map(|pixel| pixel[channel]))));
        }
    }
}

/// Builds `count` images of this size from the first input. `fill` receives the image, row and column.
fn sampled(
    call: &Call,
    [count, height, width]: [usize; 3],
    fill: impl Fn(&Images, [usize; 3], &mut [f32]) + Sync,
) -> Result<Tensor> {
    let x = converted(call, &call.inputs[0], DType::F32)?;
    let (images, shape) = (Images { values: &typed(&x)?, shape: x.shape() }, [count, height, width, x.shape()[3]]);
    call.charge(checked_count(&shape)?, 8)?;
    let mut out = call.zeroed::<f32>(&shape)?;
    for_rows(&mut out, shape[3], 8, |at, out| {
        fill(&images, [at / width / height, at / width % height, at % width], out)
    });
    Ok(Tensor::new(&shape, out))
}

pub(crate) fn resize(call: &Call) -> Result<Tensor> {
    let (x, scales) = (&call.inputs[0], Scale::of(call)?);
    let is_flat = |scale: &Scale| scale.ratio() == 0.0;
    decline_if(call.op() == Op::ResizeArea && scales.iter().any(is_flat), "it divides by an area of 0")?;
    let sizes = [x.shape()[0], scales[0].output, scales[1].output];
    match call.op() {
        Op::ResizeNearestNeighbor => take(call, &take(call, x, 2, &scales[1].nearest())?, 1, &scales[0].nearest()),
        Op::ResizeBilinear if sizes == x.shape()[..3] => converted(call, x, DType::F32),
        Op::ResizeBilinear => {
            let [rows, columns] = scales.map(Scale::linear);
            sampled(call, sizes, |images, [image, row, column], out| {
                images.bilinear(image, rows[row], columns[column], out)
            })
        }
        _ => {
            let [rows, columns] = scales.map(if call.op() == Op::ResizeArea { Scale::covered } else { Scale::cubic });
            call.charge(x.count(), 4)?;
            sampled(call, sizes, |images, [image, row, column], out| {
                for ((row, a), (column, b)) in
                    rows[row].iter().flat_map(|&it| columns[column].iter().map(move |&to| (it, to)))
                {
                    out.iter_mut().zip(images.pixel(image, row, column)).for_each(|(sum, value)| *sum += a * b * value);
                }
            })
        }
    }
}

pub(crate) fn crop_and_resize(call: &Call) -> Result<Tensor> {
    let (x, boxes, outside) = (&call.inputs[0], typed::<f32>(&call.inputs[1])?, call.float("extrapolation_value")?);
    let (&[batch, height, width, _], &[rows, columns]) = (x.shape(), &call.shape(3)?[..]) else {
        return Err(BAD_SHAPES);
    };
    require_shapes(![height, width, rows, columns].contains(&0))?;
    let owners = call.ints(2)?.into_iter().map(|owner| index(owner, batch)).collect::<Result<Vec<_>>>()?;
    let fit = call.inputs[1].shape() == [owners.len(), 4] && call.inputs[2].rank() == 1;
    require_shapes(fit || owners.is_empty() && boxes.is_empty())?;
    let is_nearest = call.text("method")? == "nearest";
    let position = |from: f32, to: f32, size: usize, at: usize, count: usize| {
        let last = (size - 1) as f32;
        let position = match count {
            1 => 0.5 * (from + to) * last,
            _ => from * last + at as f32 * ((to - from) * last / (count - 1) as f32),
        };
        (0.0..=last).contains(&position).then(|| Lerp::at(if is_nearest { position.round() } else { position }, size))
    };
    sampled(call, [owners.len(), rows, columns], |images, [number, row, column], out| {
        let [top, left, bottom, right] = boxes.as_chunks().0[number];
        match position(top, bottom, height, row, rows).zip(position(left, right, width, column, columns)) {
            Some((y, x)) if is_nearest => out.copy_from_slice(images.pixel(owners[number], y.pixels[0], x.pixels[0])),
            Some((y, x)) => images.bilinear(owners[number], y, x, out),
            None => out.fill(outside),
        }
    })
}

/// `ResizeBilinearGrad` and `ResizeBicubicGrad`: a pixel's gradient is shared among those that it was mixed from.
pub(crate) fn gradient(call: &Call) -> Result<Tensor> {
    let (&[batch, height, width, channels], x) = (call.inputs[0].shape(), &call.inputs[1]) else {
        return Err(BAD_SHAPES);
    };
    let shares = |lerp: Lerp| lerp.pixels.into_iter().zip([1.0 - lerp.fraction, lerp.fraction]).collect();
    let [rows, columns] = Scale::between(call, x, &[height, width])?.map(|scale| match call.op() {
        Op::ResizeBicubicGrad => scale.cubic(),
        _ => scale.linear().into_iter().map(shares).collect(),
    });
    let shape = [batch, x.shape()[1], x.shape()[2], channels];
    let mut out = call.zeroed::<f32>(&shape)?;
    call.charge(call.inputs[0].count(), 32)?;
    for (number, slopes) in typed::<f32>(&call.inputs[0])?.chunks(channels.max(1)).enumerate() {
        for &(row, vertical) in &rows[number / width % height] {
            for &(column, horizontal) in &columns[number % width] {
                let sums = &mut out[((number / width / height * shape[1] + row) * shape[2] + column) * channels..];
                sums.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope * vertical * horizontal);
            }
        }
    }
    converted(call, &Tensor::new(&shape, out), x.dtype())
}
