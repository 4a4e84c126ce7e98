//! Ops that give the same elements another shape.

use grapline_eval::geometry::normalize_axis;
use grapline_ir::Op;

use super::{
    ShapeFunction,
    context::{Context, Shape},
};
use crate::{
    Dim,
    algebra::{Bounds, Function},
};

const INFERRED: Dim = Dim::of(-1);

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    Some(match op {
        Op::Reshape => reshape,
        Op::QuantizedReshape => |c| c.emit_then_scalars(reshape),
        Op::ExpandDims => expand_dims,
        Op::Squeeze => squeeze,
        Op::Bitcast => bitcast,
        _ => return None,
    })
}

fn reshape(c: &mut Context) -> Option<()> {
    let mut target = c.values(1)?;
    let inferred = target.iter().position(|&value| value == INFERRED);
    if let Some(inferred) = inferred {
        // Only one may be -1, so the others are sizes.
        for (_, value) in target.iter_mut().enumerate().filter(|(axis, _)| *axis != inferred) {
            *value = c.max(*value, Dim::ZERO);
        }
    }
    let mut dims = target.clone();
    for (axis, size) in dims.iter_mut().enumerate().filter(|(_, size)| size.known_count().is_none()) {
        let is_size = c.is_nonnegative(*size);
        let Some(input) = c.dims(0) else {
            *size = if is_size { *size } else { Dim::HOLE };
            continue;
        };
        let others: Shape = target[..axis].iter().chain(&target[axis + 1..]).copied().collect();
        if inferred == Some(axis) || others.iter().all(|&other| c.is_positive(other)) {
            let missing = missing_size(c, input, &others);
            *size = if is_size && missing.known().is_none() { *size } else { missing };
        } else if !is_size {
            let arguments = [&[Dim::of_count(axis), Dim::of_count(target.len())], &target[..], input].concat();
            *size = c.apply(Function::Reshaped, &arguments, Bounds::SIZE);
        }
    }
    c.emit_reshaped(0, &dims)
}

/// The size that -1 resolves to. If one of the `others` is 0, the kernel leaves the zeros out of both element counts.
fn missing_size(c: &mut Context, input: &[Dim], others: &[Dim]) -> Dim {
    let may_be_zero: Shape = others.iter().copied().filter(|&other| !c.is_positive(other)).collect();
    let zero_if_any_is = c.product(&may_be_zero);
    let (mut remaining, mut divisor) = (Shape::from(input), Dim::ONE);
    for &other in others {
        match remaining.iter().position(|&size| size == other) {
            Some(position) => drop(remaining.remove(position)),
            None => {
                let factor = c.max(other, Dim::ONE);
                divisor = c.mul(divisor, factor);
            }
        }
    }
    remaining.iter_mut().for_each(|size| *size = c.one_if_both_zero(*size, zero_if_any_is));
    let count = c.product(&remaining);
    c.floor_div(count, divisor)
}

fn expand_dims(c: &mut Context) -> Option<()> {
    let mut dims = Shape::from(c.dims(0)?);
    let Some(axis) = c.int(1) else { return c.emit_holes(dims.len() + 1) };
    dims.insert(normalize_axis(axis, dims.len() + 1)?, Dim::ONE);
    c.emit_reshaped(0, &dims)
}

fn squeeze(c: &mut Context) -> Option<()> {
    let (dims, axes) = (c.dims(0)?, c.node.ints("squeeze_dims")?);
    let axes: Vec<_> = axes.iter().map(|&axis| normalize_axis(axis, dims.len())).collect::<Option<_>>()?;
    let mut kept = Shape::new();
    for (axis, &size) in dims.iter().enumerate() {
        let may_be_one = Bounds::between(1, 1).is_within(c.bounds(size));
        match (axes.is_empty(), axes.contains(&axis)) {
            (true, _) if size == Dim::ONE => {}
            (true, _) if may_be_one => return None,
            (_, true) => may_be_one.then_some(())?,
            _ => kept.push(size),
        }
    }
    c.emit_reshaped(0, &kept)
}

fn bitcast(c: &mut Context) -> Option<()> {
    let (from, to, dims) = (c.node.dtype("T")?.size()?, c.node.dtype("type")?.size()?, c.dims(0)?);
    match from.cmp(&to) {
        std::cmp::Ordering::Less => c.emit(dims.split_last()?.1),
        std::cmp::Ordering::Equal => c.emit_like(0),
        std::cmp::Ordering::Greater => c.emit_parts(&[dims, &[Dim::of_count(from / to)]]),
    }
}
