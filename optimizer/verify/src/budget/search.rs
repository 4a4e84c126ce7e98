//! Finds the fewest layers that must stay in `float32`.

use super::Accuracy;

pub(super) struct Choice {
    /// All false if no layer meets the bound.
    pub is_converted: Vec<bool>,
    /// With those layers, or else with the best single one.
    pub accuracy: Accuracy,
    /// The error of each layer alone. Empty if all layers together meet the bound.
    pub shares: Vec<f64>,
}

/// The most layers that are tried again one by one, since each try runs the model.
const MAX_RETRIES: usize = 4;
/// Enough to rank the layers.
const RUNS_FOR_ONE_LAYER: usize = 4;

/// `measure` runs the model with some of its `count` layers converted, of which there is at least one, and on at most
/// so many sets of inputs.
pub(super) fn choose<E>(
    count: usize,
    bound: f64,
    mut measure: impl FnMut(&[bool], usize) -> Result<Accuracy, E>,
) -> Result<Choice, E> {
    let only = |layers: &[usize]| {
        let mut is_converted = vec![false; count];
        layers.iter().for_each(|&at| is_converted[at] = true);
        is_converted
    };
    let accuracy = measure(&vec![true; count], usize::MAX)?;
    if accuracy.error <= bound {
        return Ok(Choice { is_converted: vec![true; count], accuracy, shares: Vec::new() });
    }
    let shares = (0..count).map(|at| Ok(measure(&only(&[at]), RUNS_FOR_ONE_LAYER)?.error));
    let (shares, mut order) = (shares.collect::<Result<Vec<_>, _>>()?, Vec::from_iter(0..count));
    order.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
    let mut measure = |is_converted: &[bool]| measure(is_converted, usize::MAX);
    let mut accuracy = measure(&only(&order[..1]))?;
    if accuracy.error > bound {
        return Ok(Choice { is_converted: vec![false; count], accuracy, shares });
    }
    // Bisects for how many of the most harmless layers fit.
    let (mut fitting, mut too_many) = (1, count);
    while fitting + 1 < too_many {
        let middle = fitting.midpoint(too_many);
        match measure(&only(&order[..middle]))? {
            found if found.error <= bound => (fitting, accuracy) = (middle, found),
            _ => too_many = middle,
        }
    }
    // Errors partly cancel, so a layer that is worse alone may still fit.
    let mut is_converted = only(&order[..fitting]);
    for &at in order.iter().skip(fitting + 1).filter(|&&at| shares[at] <= bound).take(MAX_RETRIES) {
        is_converted[at] = true;
        match measure(&is_converted)? {
            found if found.error <= bound => accuracy = found,
            _ => is_converted[at] = false,
        }
    }
    Ok(Choice { is_converted, accuracy, shares })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    fn chosen(errors: &[f64], bound: f64) -> Vec<bool> {
        let measure = |is_converted: &[bool], _| {
            let error = errors.iter().zip(is_converted).filter(|it| *it.1).map(|it| it.0).sum::<f64>().abs();
            Ok::<_, Infallible>(Accuracy { error, output: String::new(), cosine: None, top_class_agreement: None })
        };
        choose(errors.len(), bound, measure).unwrap().is_converted
    }

    #[test]
    fn the_most_harmful_layers_stay() {
        assert_eq!(chosen(&[1.0, 8.0, 2.0, 4.0], 15.0), [true; 4]);
        assert_eq!(chosen(&[1.0, 8.0, 2.0, 4.0], 6.0), [true, false, true, false]);
        assert_eq!(chosen(&[1.0, 8.0, 2.0, 4.0], 0.5), [false; 4]);
        assert_eq!(chosen(&[2.0, 3.0, -3.5, 9.0], 4.0), [true, false, true, false]);
    }
}
