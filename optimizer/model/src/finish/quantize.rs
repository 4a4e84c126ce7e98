//! Quantizes a weight, and measures the error.

use grapline_ir::{DType, Tensor};
use half::f16;

use super::weight_uses::Channels;

/// A scale must cover this many elements to be worth its four bytes.
const MIN_PER_SCALE: usize = 8;

/// A quantized weight.
pub(super) enum Quantized {
    /// `float16`, with no scale.
    Half(Tensor),
    /// Symmetric `int8`, with a scale for each channel.
    Scaled { steps: Tensor, scales: Tensor },
    /// `quint8` over the range from the minimum to the maximum, as `Dequantize` takes it.
    Ranged { steps: Tensor, min: f32, max: f32 },
}

/// The quantization error of one weight.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Error {
    pub largest: f64,
    squares: f64,
    squares_of_weight: f64,
}

impl Error {
    fn add(&mut self, original: f32, restored: f32) {
        let (original, difference) = (f64::from(original), f64::from(original) - f64::from(restored));
        self.largest = self.largest.max(difference.abs());
        self.squares += difference * difference;
        self.squares_of_weight += original * original;
    }

    /// The root mean square of the error, over that of the weight.
    pub fn relative(&self) -> f64 {
        if self.squares == 0.0 { 0.0 } else { (self.squares / self.squares_of_weight).sqrt() }
    }
}

impl Quantized {
    pub fn byte_size(&self) -> usize {
        match self {
            Self::Half(values) => values.byte_size(),
            Self::Scaled { steps, scales } => steps.byte_size() + scales.byte_size(),
            Self::Ranged { steps, .. } => steps.byte_size() + 2 * size_of::<f32>(),
        }
    }

    pub fn half(values: &[f32], shape: &[usize]) -> (Self, Error) {
        let (halves, mut error) = (Vec::from_iter(values.iter().map(|&value| f16::from_f32(value))), Error::default());
        values.iter().zip(&halves).for_each(|(&value, half)| error.add(value, half.to_f32()));
        (Self::Half(Tensor::new(shape, halves)), error)
    }

    pub fn scaled(values: &[f32], shape: &[usize], channels: Channels) -> (Self, Error) {
        let rank = shape.len();
        let (scale_shape, run) = match channels {
            Channels::First => ([&shape[..1], &vec![1; rank - 1]].concat(), values.len() / shape[0]),
            Channels::Last => (shape[rank - 1..].to_vec(), 1),
            Channels::LastTwo => (shape[rank - 2..].to_vec(), 1),
        };
        let is_worth_it = scale_shape.iter().product::<usize>() * MIN_PER_SCALE <= values.len();
        let scale_shape = if is_worth_it { scale_shape } else { Vec::new() };
        let mut scales = vec![0f32; scale_shape.iter().product()];
        let channel_of = (0..scales.len()).flat_map(|channel| std::iter::repeat_n(channel, run)).cycle();
        for (value, channel) in values.iter().zip(channel_of.clone()) {
            scales[channel] = scales[channel].max(value.abs());
        }
        // TensorFlow flushes a smaller scale to zero.
        scales.iter_mut().for_each(|scale| *scale = (*scale / 127.0).max(f32::MIN_POSITIVE));
        let mut error = Error::default();
        let steps = values.iter().zip(channel_of).map(|(&value, channel)| {
            let step = (value / scales[channel]).round_ties_even() as i8;
            error.add(value, f32::from(step) * scales[channel]);
            step
        });
        let steps = Tensor::new(shape, steps.collect());
        (Self::Scaled { steps, scales: Tensor::new(&scale_shape, scales) }, error)
    }

    /// The range includes zero and ends on whole steps, so that consumers agree however they round its bounds.
    pub fn ranged(values: &[f32], shape: &[usize]) -> (Self, Error) {
        let (low, high) = values.iter().fold((0f32, 0f32), |(low, high), &value| (low.min(value), high.max(value)));
        let scale = ((high - low) / 254.0).max(f32::MIN_POSITIVE);
        let (first, mut error) = ((low / scale).floor(), Error::default());
        let steps = values.iter().map(|&value| {
            let step = ((value / scale).round_ties_even() - first) as u8;
            error.add(value, (f32::from(step) + first) * scale);
            step
        });
        let steps = Tensor::from_words(DType::QU8, shape, steps.collect()).expect("there is a step for each element");
        (Self::Ranged { steps, min: first * scale, max: (first + 255.0) * scale }, error)
    }
}
