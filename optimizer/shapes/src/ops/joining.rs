//! Ops that join tensors along an axis, or take one apart.

use grapline_eval::geometry::normalize_axis;
use grapline_ir::Op;

use super::{
    ShapeFunction,
    context::{Context, Shape, unify},
    elementwise::common_shape,
};
use crate::{Dim, Fact};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        ConcatV2 => |c| concat(c, 0..c.inputs.len() - 1, c.inputs.len() - 1),
        Concat => |c| concat(c, 1..c.inputs.len(), 0),
        QuantizedConcat => |c| c.emit_then_scalars(|c| concat(c, 1..1 + c.inputs.len() / 3, 0)),
        ConcatOffset => |c| (1..c.inputs.len()).try_for_each(|index| c.emit_like(index)),
        Pack => pack,
        Unpack => unpack,
        Split => split,
        SplitV => split_v,
        _ => return None,
    })
}

type Inputs = std::ops::Range<usize>;

fn concat(c: &mut Context, parts: Inputs, axis_input: usize) -> Option<()> {
    let rank = parts.clone().find_map(|index| c.input(index).rank())?;
    let Some(axis) = c.int(axis_input) else { return c.emit_holes(rank) };
    let axis = normalize_axis(axis, rank)?;
    let mut dims = c.ranked(parts.start, rank)?;
    for index in parts.clone().skip(1) {
        let part = c.ranked(index, rank)?;
        for (position, (size, other)) in dims.iter_mut().zip(part).enumerate() {
            *size = if position == axis { c.add(*size, other) } else { unify(*size, other)? };
        }
    }
    emit_joined(c, parts, &dims, axis)
}

fn pack(c: &mut Context) -> Option<()> {
    let mut dims = common_shape(c.inputs)?;
    let axis = normalize_axis(c.node.int("axis")?, dims.len() + 1)?;
    dims.insert(axis, Dim::of_count(c.inputs.len()));
    emit_joined(c, 0..c.inputs.len(), &dims, axis)
}

fn emit_joined(c: &mut Context, parts: Inputs, dims: &[Dim], axis: usize) -> Option<()> {
    let fact = Fact::of_dims(dims);
    let is_tracked = parts.clone().any(|index| c.elements(index).is_some());
    let elements = || {
        fact.small_count().filter(|&count| count > 0)?;
        let rows = c.product(&dims[..axis]).known_count()?;
        let parts: Vec<Shape> = parts.map(|index| c.values(index)).collect::<Option<_>>()?;
        let row =
            |row| parts.iter().flat_map(move |part| &part[row * part.len() / rows..(row + 1) * part.len() / rows]);
        Some((0..rows).flat_map(row).copied().collect())
    };
    let elements = is_tracked.then(elements).flatten();
    c.emit_valued(fact, elements)
}

/// Emits consecutive parts of an input, with these sizes along `axis`.
fn emit_parts(c: &mut Context, index: usize, axis: usize, sizes: &[Dim], keeps_axis: bool) -> Option<()> {
    let mut dims = Shape::from(c.dims(index)?);
    let mut rest = c.elements(index).filter(|_| dims[..axis].iter().all(|&size| size == Dim::ONE));
    if !keeps_axis {
        dims.remove(axis);
    }
    for &size in sizes {
        if keeps_axis {
            dims[axis] = size;
        }
        let fact = Fact::of_dims(&dims);
        let taken = rest.and_then(|rest| rest.split_at_checked(fact.small_count()?));
        rest = taken.map(|(_, rest)| rest);
        c.emit_valued(fact, taken.map(|(part, _)| part.into()));
    }
    Some(())
}

fn unpack(c: &mut Context) -> Option<()> {
    let axis = normalize_axis(c.node.int("axis")?, c.input(0).rank()?)?;
    emit_parts(c, 0, axis, &vec![Dim::ONE; c.output_count()?], false)
}

fn split(c: &mut Context) -> Option<()> {
    let (dims, count) = (c.dims(1)?, c.output_count().filter(|&count| count > 0)?);
    let Some(axis) = c.int(0) else { return c.emit_rest(&vec![Dim::HOLE; dims.len()]) };
    let axis = normalize_axis(axis, dims.len())?;
    let size = c.floor_div(dims[axis], Dim::of_count(count));
    emit_parts(c, 1, axis, &vec![size; count], true)
}

fn split_v(c: &mut Context) -> Option<()> {
    let (dims, count) = (c.dims(0)?, c.output_count()?);
    let Some(axis) = c.int(2) else { return (0..count).try_for_each(|_| c.emit_holes(dims.len())) };
    let axis = normalize_axis(axis, dims.len())?;
    let mut sizes = c.values_counted(1, count)?;
    let mut unsure = (0..count).filter(|&part| !c.is_nonnegative(sizes[part]));
    if let (Some(part), None) = (unsure.next(), unsure.next()) {
        // Whether or not it is -1, it must be the remaining size.
        sizes[part] = Dim::ZERO;
        sizes[part] = sizes.iter().fold(dims[axis], |left, &size| c.sub(left, size));
    } else {
        sizes.iter_mut().filter(|size| !c.is_nonnegative(**size)).for_each(|size| *size = Dim::HOLE);
    }
    emit_parts(c, 0, axis, &sizes, true)
}
