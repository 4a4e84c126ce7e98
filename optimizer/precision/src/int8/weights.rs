//! Quantizes a filter, with a scale for each output channel.

use grapline_ir::{DType, Tensor};

use super::activations::InputRange;

/// Without VNNI, oneDNN adds two products in 16 bits, which saturate above this level of a weight.
const MAX_LEVEL: f32 = 64.0;

#[derive(Clone)]
pub(crate) struct Filter {
    /// `qint8`.
    pub levels: Tensor,
    pub scales: Tensor,
    /// `qint32`. It takes the input's zero point off each sum.
    pub bias: Tensor,
    /// The product of the input's center.
    pub offset: Option<Tensor>,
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
        // For each output, what the rounding so far adds to its mean.
        let mut drifts = vec![0f32; outputs];
        for (((row, factor), levels), [mean, gain]) in
            rows().zip(levels.chunks_mut(outputs)).zip(corrections(input, values.len() / outputs))
        {
            let columns = levels.iter_mut().zip(&mut bias).zip(&mut drifts).zip(row.iter().zip(&scales));
            for (((level, bias), drift), (value, scale)) in columns {
                let exact = value * factor / scale;
                let rounded = (exact - gain * *drift).round_ties_even().clamp(-MAX_LEVEL, MAX_LEVEL);
                *drift += mean * (rounded - exact);
                *level = rounded as i8;
                *bias -= i32::from(*level) * i32::from(input.zero_point);
            }
        }
        let product = |center: &Vec<f32>| {
            let mut sums = vec![0f64; outputs];
            for (row, &factor) in values.chunks(outputs).zip(center) {
                sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value) * f64::from(factor));
            }
            Tensor::vector(sums.into_iter().map(|sum| sum as f32).collect())
        };
        Self {
            offset: input.center.as_ref().map(product),
            levels: Tensor::from_words(DType::QI8, filter.shape(), levels).expect("there is one for each weight"),
            scales: Tensor::vector(scales),
            bias: Tensor::from_words(DType::QI32, &[outputs], bias).expect("there is one for each output"),
        }
    }

    /// One with the outputs of all. They are for the same input.
    pub fn join(filters: &[&Self]) -> Self {
        if let [only] = filters {
            return (*only).clone();
        }
        let joined = |part: fn(&Self) -> Option<&Tensor>| {
            let parts = filters.iter().map(|filter| part(filter)).collect::<Option<Vec<_>>>()?;
            let mut shape = parts[0].shape().to_vec();
            shape.pop();
            let (rows, mut bytes) = (shape.iter().product(), Vec::new());
            for (row, part) in (0..rows).flat_map(|row| parts.iter().map(move |part| (row, part))) {
                bytes.extend_from_slice(part.bytes()?.chunks(part.byte_size() / rows).nth(row)?);
            }
            shape.push(filters.iter().map(|filter| filter.scales.count()).sum());
            Tensor::from_bytes(parts[0].dtype(), &shape, bytes.into()).ok()
        };
        let required = |part| joined(part).expect("the filters have the same rows");
        Self {
            levels: required(|filter| Some(&filter.levels)),
            scales: required(|filter| Some(&filter.scales)),
            bias: required(|filter| Some(&filter.bias)),
            offset: joined(|filter| filter.offset.as_ref()),
        }
    }
}

/// Rounding errors that the inputs' mean multiplies are the same in every row, so nothing averages them out. As in GPTQ,
/// the later weights make up for them. For each of a filter's rows: its input's mean, and its share of that work.
fn corrections(input: &InputRange, rows: usize) -> Vec<[f32; 2]> {
    let (mut corrections, mut later) = (vec![[0.0; 2]; rows], 1.0);
    for (row, correction) in corrections.iter_mut().enumerate().rev().filter(|_| !input.moments.is_empty()) {
        let [mean, variance] = input.moments[row % input.moments.len()];
        let divisor = input.smoothing.as_ref().map_or(1.0, |divisors| divisors[row]);
        later += mean * mean / variance;
        *correction = [mean / divisor, mean * divisor / variance / later];
    }
    corrections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_errors_cancel_along_the_mean_input() {
        let values = Vec::from_iter((0..256).map(|at| if at == 0 { 64.0 } else { 10.4f32 }));
        let sum_of_levels = |moments| {
            let filter = Filter::of(
                &Tensor::new(&[1, 1, 256, 1], values.clone()),
                &InputRange { moments, ..Default::default() },
            );
            filter.levels.words::<i8>().unwrap().iter().map(|&level| f32::from(level)).sum::<f32>()
        };
        let exact = values.iter().sum::<f32>();
        assert!((sum_of_levels(Vec::new()) - exact).abs() > 100.0);
        assert!((sum_of_levels(vec![[1.0, 0.1]; 256]) - exact).abs() < 1.0);
    }
}
