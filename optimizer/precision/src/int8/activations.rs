//! What a layer's input was seen to hold, and the use of 8 bits that follows. A poor guess costs precision, but never
//! clips a value.

use std::collections::BTreeMap;

use grapline_ir::Tensor;

use super::form::Kind;
use crate::Layer;

/// Moving less of a scale into the weights is not worth another op.
const MIN_SMOOTHING: f32 = 2.0;
/// Nor is taking off a mean that has a smaller share of the input's energy, or that fewer rows gave.
const MIN_SHARE_OF_MEAN: f64 = 0.6;
const MIN_ROWS_FOR_MEAN: f32 = 16.0;

/// Sums over the rows or pixels that a layer was given. But for `raw`, each is first scaled to a largest magnitude of 1.
#[derive(Debug, Clone, Default)]
pub struct Activations {
    count: f32,
    /// For each channel.
    sums: Vec<f32>,
    squares: Vec<f32>,
    /// For each channel, its sum and that of its squares.
    raw: Vec<[f64; 2]>,
    /// Of the most negative and the most positive values, as magnitudes.
    extremes: [f32; 2],
}

impl Activations {
    pub fn add(&mut self, layer: &Layer, input: &Tensor) {
        let Some(form) = layer.form.as_ref().filter(|_| !layer.is_lookup()) else { return };
        let (values, width) = (input.elements::<f32>().unwrap_or_default(), form.weights.shape()[2]);
        if self.sums.len() != width {
            *self = Self {
                sums: vec![0.0; width],
                squares: vec![0.0; width],
                raw: vec![[0.0; 2]; width],
                ..Self::default()
            };
        }
        for row in values.chunks_exact(width).filter(|row| row.iter().all(|value| value.is_finite())) {
            let [low, high] = row.iter().fold([0f32; 2], |[low, high], &value| [low.max(-value), high.max(value)]);
            let factor = low.max(high).max(f32::MIN_POSITIVE).recip();
            for ((sum, square), value) in self.sums.iter_mut().zip(&mut self.squares).zip(row) {
                (*sum, *square) = (*sum + value * factor, *square + (value * factor).powi(2));
            }
            self.extremes = [self.extremes[0] + low * factor, self.extremes[1] + high * factor];
            for (raw, value) in self.raw.iter_mut().zip(row.iter().copied().map(f64::from)) {
                *raw = [raw[0] + value, raw[1] + value * value];
            }
            self.count += 1.0;
        }
    }

    /// The mean row and each channel's variance, if the rows are mostly that mean.
    fn center(&self) -> Option<(Vec<f32>, Vec<f32>)> {
        let each = self.raw.iter().map(|sums| sums.map(|sum| sum / f64::from(self.count)));
        let [of_mean, total] = each.clone().fold([0.0; 2], |[a, b], [mean, square]| [a + mean * mean, b + square]);
        (self.count >= MIN_ROWS_FOR_MEAN && of_mean > MIN_SHARE_OF_MEAN * total)
            .then(|| each.map(|[mean, square]| (mean as f32, (square - mean * mean).max(0.0) as f32)).unzip())
    }

    /// Each channel's mean and variance. A few inputs tell little, so the variances are drawn toward their mean.
    fn moments(&self) -> Vec<[f32; 2]> {
        let each = self.sums.iter().zip(&self.squares).map(|(sum, square)| {
            let mean = sum / self.count;
            [mean, (square / self.count - mean * mean).max(0.0)]
        });
        let typical = each.clone().map(|[_, variance]| variance).sum::<f32>() / self.sums.len() as f32;
        each.filter(|_| typical > 1e-10).map(|[mean, variance]| [mean, variance.midpoint(typical)]).collect()
    }
}

/// How an input becomes `quint8`. The layers that read one input have the same.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct InputRange {
    /// The level that stands for 0.
    pub zero_point: u8,
    /// A row that is taken off the input first. Its product is added to the result in `float32`.
    pub center: Option<Vec<f32>>,
    /// For each channel, a divisor of the input that the weights are multiplied by.
    pub smoothing: Option<Vec<f32>>,
    /// Each channel's mean and variance before smoothing, or none if they are not known.
    pub moments: Vec<[f32; 2]>,
}

pub(crate) const SYMMETRIC: u8 = 128;

pub(crate) fn input_ranges(layers: &[Layer], seen: &[&Activations]) -> Vec<InputRange> {
    let (mut ranges, mut groups) = (vec![InputRange::default(); layers.len()], BTreeMap::<_, Vec<_>>::new());
    for (at, (layer, form)) in layers.iter().enumerate().filter_map(|(at, it)| Some((at, (it, it.form.as_ref()?)))) {
        match &form.kind {
            Kind::Rows { .. } => {
                groups
                    .entry((layer.function, layer.input, form.weights.shape()[2]))
                    .or_default()
                    .push((at, &form.weights));
            }
            Kind::Convolution(window) => {
                let zero_point = if window.is_nonnegative { 0 } else { SYMMETRIC };
                ranges[at] = InputRange { zero_point, moments: seen[at].moments(), ..Default::default() };
            }
            Kind::Lookup { .. } => {}
        }
    }
    for group in groups.into_values() {
        let input @ Activations { squares, extremes: [low, high], .. } = seen[group[0].0];
        // After a GELU or a Relu, few levels are needed for negative values.
        let zero_point = if 4.0 * low < *high { (255.0 * low / (low + high)).max(8.0) as u8 } else { SYMMETRIC };
        let weights = Vec::from_iter(group.iter().map(|&(_, weights)| weights));
        let range = match input.center() {
            Some((mean, variances)) => InputRange {
                zero_point: SYMMETRIC,
                center: Some(mean),
                smoothing: smoothing(&variances, &weights),
                moments: Vec::new(),
            },
            None => InputRange {
                zero_point,
                center: None,
                smoothing: smoothing(squares, &weights),
                moments: input.moments(),
            },
        };
        group.into_iter().for_each(|(at, _)| ranges[at] = range.clone());
    }
    ranges
}

/// As in SmoothQuant, a channel whose values stand out shares that with its weights. None is scaled up, since a channel
/// that stayed quiet on a few inputs need not on others.
fn smoothing(squares: &[f32], filters: &[&Tensor]) -> Option<Vec<f32>> {
    let mut of_weights = vec![0f32; squares.len()];
    for filter in filters {
        (filter.shape()[2] == squares.len()).then_some(())?;
        let values = filter.elements::<f32>()?;
        let rows = of_weights.iter_mut().zip(values.chunks(filter.shape()[3]));
        rows.for_each(|(sum, row)| *sum += row.iter().map(|value| value * value).sum::<f32>());
    }
    let mean = |values: &[f32]| values.iter().map(|value| value.sqrt()).sum::<f32>() / values.len() as f32;
    let (typical_input, typical_weight) = (mean(squares), mean(&of_weights));
    let divisors = Vec::from_iter(squares.iter().zip(&of_weights).map(|(input, weight)| {
        let (input, weight) = (input.sqrt() / typical_input, weight.sqrt() / typical_weight);
        Some((input / weight).sqrt().min(input)).filter(|divisor| divisor.is_finite()).map_or(1.0, |it| it.max(1.0))
    }));
    divisors.iter().any(|&divisor| divisor >= MIN_SMOOTHING).then_some(divisors)
}
