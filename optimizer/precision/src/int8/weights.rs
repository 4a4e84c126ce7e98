//! Quantizes a filter, with a scale for each output channel.

use grapline_ir::{DType, Tensor};

use super::activations::InputRange;

/// Without VNNI, oneDNN adds two products in 16 bits, which saturate above this level of a weight.
const MAX_LEVEL: f32 = 64.0;

pub(crate) struct Filter {
    /// `qint8`.
    pub levels: Tensor,
    pub scales: Tensor,
    /// `qint32`. It takes the input's zero point off each sum.
    pub bias: Tensor,
}

impl Filter {
    pub fn of(filter: &Tensor, input: &InputRange) -> Self {
        let (values, outputs) = (filter.elements::<f32>().unwrap_or_default(), filter.shape()[3]);
        let factor = |row: usize| input.smoothing.as_ref().map_or(1.0, |factors| factors[row]);
        let rows = || values.chunks(outputs).enumerate().map(|(at, row)| (row, factor(at)));
        let mut scales = vec![0f32; outputs];
        for (row, factor) in rows() {
            scales.iter_mut().zip(row).for_each(|(scale, value)| *scale = scale.max((value * factor).abs()));
        }
        scales.iter_mut().for_each(|scale| *scale = (*scale / MAX_LEVEL).max(f32::MIN_POSITIVE));
        let (mut levels, mut bias) = (vec![0i8; values.len()], vec![0i32; outputs]);
        for ((row, factor), levels) in rows().zip(levels.chunks_mut(outputs)) {
            for ((level, bias), (value, scale)) in levels.iter_mut().zip(&mut bias).zip(row.iter().zip(&scales)) {
                *level = (value * factor / scale).round_ties_even() as i8;
                *bias -= i32::from(*level) * i32::from(input.zero_point);
            }
        }
        Self {
            levels: Tensor::from_words(DType::QI8, filter.shape(), levels).expect("there is one for each weight"),
            scales: Tensor::vector(scales),
            bias: Tensor::from_words(DType::QI32, &[outputs], bias).expect("there is one for each output"),
        }
    }
}
