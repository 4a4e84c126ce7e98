//! Holds a replacement's results to the pattern's, element by element, as strictly as the rule's level asks.

use grapline_ir::Tensor;
use grapline_rewrite::Numerics;
use grapline_rules::Instance;

use crate::{
    distance::{Distance, least_difference},
    run::{
        numbers::{epsilon, is_inexact, number_at, number_count},
        print::{element_formatter, tensor_type},
    },
    tolerance::safe_tolerance,
};

pub(super) struct Difference {
    /// The element of the result.
    pub at: Option<usize>,
    pub text: String,
}

pub(super) fn largest_magnitude(tensors: &[Tensor]) -> f64 {
    let numbers = tensors
        .iter()
        .filter(|it| is_inexact(it.dtype()))
        .flat_map(|it| (0..number_count(it)).map(|at| number_at(it, at).abs()));
    numbers.filter(|number| number.is_finite()).fold(0.0, f64::max)
}

/// A result below `scale` may be what cancellation has left, so its tolerance is that of `scale`.
pub(super) fn difference(instance: &Instance, scale: f64, want: &[Tensor], got: &[Tensor]) -> Option<Difference> {
    let (want, got) = want.iter().zip(got).find(|(want, got)| first_wrong(instance, scale, want, got).is_some())?;
    if (want.dtype(), want.shape()) != (got.dtype(), got.shape()) {
        let text = format!("the pattern gives {}, and the replacement {}", tensor_type(want), tensor_type(got));
        return Some(Difference { at: None, text });
    }
    let at = first_wrong(instance, scale, want, got)?;
    let [want_text, got_text] = [want, got].map(|tensor| element_formatter(tensor)(at));
    let place = if want.count() > 1 { format!("for element {at} of the result, ") } else { String::new() };
    Some(Difference {
        at: Some(at),
        text: format!("{place}the pattern gives {want_text}, and the replacement {got_text}"),
    })
}

fn first_wrong(instance: &Instance, scale: f64, want: &Tensor, got: &Tensor) -> Option<usize> {
    if want == got {
        return None;
    } else if !is_inexact(want.dtype()) || (want.dtype(), want.shape()) != (got.dtype(), got.shape()) {
        return Some(Distance::between(want, got, Numerics::Exact).at);
    }
    let nodes =
        || [&instance.before, &instance.after].into_iter().flat_map(|it| it.graph.nodes()).map(|(_, node)| node);
    let dtypes = instance.before.graph.nodes().filter_map(|(_, node)| node.output_type(0));
    let tolerances = dtypes.map(|dtype| match instance.numerics {
        Numerics::Exact => 0.0,
        Numerics::Safe => (safe_tolerance(dtype) / 10.0).max(8.0 * epsilon(dtype)),
        Numerics::Fast => (safe_tolerance(dtype) * 10.0).min(0.1).max(32.0 * epsilon(dtype)),
    });
    let (tolerance, least) = (tolerances.fold(0.0, f64::max), least_difference(want.dtype()));
    let keeps_zero_sign = instance.numerics == Numerics::Exact && !nodes().any(|node| node.op().picks_either_zero());
    let is_right = |&at: &usize| match (number_at(want, at), number_at(got, at)) {
        (a, b) if a == b => !keeps_zero_sign || a.to_bits() == b.to_bits(),
        (a, b) if a.is_finite() && b.is_finite() => (a - b).abs() < least.max(tolerance * a.abs().max(scale)),
        (a, b) => a.is_nan() && b.is_nan() || instance.numerics == Numerics::Fast && !a.is_finite(),
    };
    (0..number_count(want)).find(|at| !is_right(at)).map(|at| at / (1 + usize::from(want.dtype().is_complex())))
}
