//! Ops that make, repeat, pad and rearrange tensors.

use grapline_eval::geometry::permutation;
use grapline_ir::Op;
use smallvec::smallvec;

use super::{
    ShapeFunction,
    context::{Context, Shape},
    elementwise::broadcast,
};
use crate::{Dim, Fact};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        Fill => |c| fill(c, 0, 1),
        BroadcastTo => |c| fill(c, 1, 0),
        Range => range,
        Tile => tile,
        _ if op.is_pad() => |c| {
            let dims = padded(c, 0, 1)?;
            c.emit(&dims)
        },
        _ if op.is_transpose() => transpose,
        ReverseV2 => |c| {
            let elements = c.elements(0).filter(|_| c.input(0).rank() == Some(1) && c.int(1).is_some());
            c.emit_valued(c.input(0).shape_only(), elements.map(|all| all.iter().rev().copied().collect()))
        },
        BroadcastArgs => broadcast_args,
        SpaceToBatchND => |c| c.values(1).and_then(|block| space_to_batch(c, &block, 2)),
        BatchToSpaceND => |c| c.values(1).and_then(|block| batch_to_space(c, &block, 2)),
        SpaceToBatch => |c| space_to_batch(c, &[Dim::of(c.node.int("block_size")?); 2], 1),
        BatchToSpace => |c| batch_to_space(c, &[Dim::of(c.node.int("block_size")?); 2], 1),
        SpaceToDepth | DepthToSpace => space_to_depth_or_back,
        _ => return None,
    })
}

fn fill(c: &mut Context, shape_input: usize, value_input: usize) -> Option<()> {
    let fact = Fact::of_dims(&c.values(shape_input)?);
    let elements = match c.elements(value_input) {
        Some(&[value]) => fact.small_count().map(|count| smallvec![value; count]),
        _ => None,
    };
    c.emit_valued(fact, elements)
}

fn range(c: &mut Context) -> Option<()> {
    let Some((delta, step)) = c.int(2).and_then(|delta| Some((delta, delta.checked_abs().filter(|&step| step > 0)?)))
    else {
        return c.emit_holes(1);
    };
    let (start, limit) = (c.value(0), c.value(1));
    let distance = if delta > 0 { c.sub(limit, start) } else { c.sub(start, limit) };
    let fact = Fact::of_dims(&[c.ceil_div(distance, step)]);
    let element = |index| {
        let offset = c.mul(Dim::of_count(index), Dim::of(delta));
        c.add(start, offset)
    };
    let elements = fact.small_count().map(|count| (0..count).map(element).collect());
    c.emit_valued(fact, elements)
}

fn tile(c: &mut Context) -> Option<()> {
    let rank = c.input(0).rank().or(c.input(1).small_count())?;
    let (input, multiples) = (c.ranked(0, rank)?, c.values_counted(1, rank)?);
    let fact = Fact::of_dims(&input.iter().zip(multiples).map(|(&size, times)| c.mul(size, times)).collect::<Shape>());
    let elements = c.elements(0).filter(|_| rank == 1);
    let elements = elements.and_then(|all| Some(all.iter().copied().cycle().take(fact.small_count()?).collect()));
    c.emit_valued(fact, elements)
}

/// The total of a paddings or crops input on each axis.
pub(super) fn pads(c: &mut Context, index: usize, rank: usize) -> Option<Shape> {
    let values = c.values_counted(index, 2 * rank)?;
    Some(values.chunks_exact(2).map(|pair| c.add(pair[0], pair[1])).collect())
}

fn padded(c: &mut Context, index: usize, paddings: usize) -> Option<Shape> {
    let rank = c.input(index).rank().or_else(|| c.dims(paddings)?.first()?.known_count())?;
    let input = c.ranked(index, rank)?;
    Some(input.into_iter().zip(pads(c, paddings, rank)?).map(|(size, pad)| c.add(size, pad)).collect())
}

fn transpose(c: &mut Context) -> Option<()> {
    let rank = c.input(0).rank().or(c.input(1).small_count())?;
    let input = c.ranked(0, rank)?;
    let Some(mut axes) = c.input(1).known_elements() else {
        return if rank < 2 { c.emit(&input) } else { c.emit_holes(rank) };
    };
    axes.iter_mut().filter(|axis| **axis < 0).for_each(|axis| *axis += rank as i64);
    let axes = permutation(&axes).filter(|axes| axes.len() == rank)?;
    c.emit(&axes.iter().map(|&axis| input[axis]).collect::<Shape>())
}

fn broadcast_args(c: &mut Context) -> Option<()> {
    let Some((a, b)) = c.values(0).zip(c.values(1)) else { return c.emit_holes(1) };
    let fact = Fact::of_dims(&[Dim::of_count(a.len().max(b.len()))]);
    let are_sizes = a.iter().chain(&b).all(|&value| c.is_nonnegative(value));
    let elements = are_sizes.then(|| broadcast(c, &a, &b)).flatten();
    c.emit_valued(fact, elements)
}

fn space_to_batch(c: &mut Context, block: &[Dim], paddings: usize) -> Option<()> {
    let mut dims = Shape::from(c.dims(0).filter(|dims| dims.len() > block.len())?);
    for (axis, pad) in pads(c, paddings, block.len())?.into_iter().enumerate() {
        let padded = c.add(dims[axis + 1], pad);
        (dims[0], dims[axis + 1]) = (c.mul(dims[0], block[axis]), c.floor_div(padded, block[axis]));
    }
    c.emit(&dims)
}

fn batch_to_space(c: &mut Context, block: &[Dim], crops: usize) -> Option<()> {
    let mut dims = Shape::from(c.dims(0).filter(|dims| dims.len() > block.len())?);
    for (axis, pad) in pads(c, crops, block.len())?.into_iter().enumerate() {
        let uncropped = c.mul(dims[axis + 1], block[axis]);
        dims[axis + 1] = c.sub(uncropped, pad);
    }
    let blocks = c.product(block);
    dims[0] = c.floor_div(dims[0], blocks);
    c.emit(&dims)
}

fn space_to_depth_or_back(c: &mut Context) -> Option<()> {
    let (block, depth_axis) = (Dim::of(c.node.int("block_size")?), if c.channels_first()? { 1 } else { 3 });
    let (mut dims, area) = (c.ranked(0, 4)?, c.mul(block, block));
    for (axis, size) in dims.iter_mut().enumerate().skip(1) {
        let factor = if axis == depth_axis { area } else { block };
        let grows = (axis == depth_axis) == (c.node.op() == Op::SpaceToDepth);
        *size = if grows { c.mul(*size, factor) } else { c.floor_div(*size, factor) };
    }
    c.emit(&dims)
}
