//! Reductions.

use grapline_eval::geometry::normalize_axis;
use grapline_ir::{Dims, Op};
use smallvec::smallvec;

use super::{
    ShapeFunction,
    context::{Context, Shape},
    values,
};
use crate::{Dim, Fact};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        _ if op.is_reduction() || matches!(op, EuclideanNorm | ReduceJoin) => |c| reduce(c, c.node.keep_dims()?),
        ArgMax | ArgMin => |c| reduce(c, false),
        BiasAddGrad => |c| {
            let dims = c.dims(0).unwrap_or_default();
            c.emit(&[*if c.channels_first()? { dims.get(1) } else { dims.last() }.unwrap_or(&Dim::HOLE)])
        },
        _ => return None,
    })
}

fn reduce(c: &mut Context, keeps_dims: bool) -> Option<()> {
    let input = c.dims(0)?;
    let Some(axes) = c.input(1).known_elements() else {
        let has_one_axis = c.input(1).small_count() == Some(1) || matches!(c.node.op(), Op::ArgMax | Op::ArgMin);
        return match keeps_dims {
            true => c.emit(&input.iter().map(|size| size.join(Dim::ONE)).collect::<Shape>()),
            false => c.emit_holes(input.len().checked_sub(1).filter(|_| has_one_axis)?),
        };
    };
    let axes: Dims = axes.iter().map(|&axis| normalize_axis(axis, input.len())).collect::<Option<_>>()?;
    let size = |(axis, &size)| if axes.contains(&axis) { keeps_dims.then_some(Dim::ONE) } else { Some(size) };
    let fact = Fact::of_dims(&input.iter().enumerate().filter_map(size).collect::<Shape>());
    let total = c.elements(0).filter(|_| fact.small_count() == Some(1)).and_then(|elements| total(c, elements));
    c.emit_valued(fact, total.map(|total| smallvec![total]))
}

fn total(c: &mut Context, elements: &[Dim]) -> Option<Dim> {
    let (op, start) = match c.node.op() {
        Op::Sum => (Op::Add, Dim::ZERO),
        Op::Prod => (Op::Mul, Dim::ONE),
        Op::Max => (Op::Maximum, *elements.first()?),
        Op::Min => (Op::Minimum, *elements.first()?),
        Op::All => (Op::LogicalAnd, Dim::ONE),
        Op::Any => (Op::LogicalOr, Dim::ZERO),
        _ => return None,
    };
    elements.iter().try_fold(start, |total, &element| values::combine(c, op, total, element))
}
