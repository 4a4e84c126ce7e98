//! Gathers, and other ops that are driven by indices.

use grapline_eval::geometry::normalize_axis;
use grapline_ir::Op;

use super::{
    ShapeFunction,
    context::{Context, Shape, unify_all},
};
use crate::{Dim, Fact, Handle};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        Gather => |c| gather(c, c.input(0), Some(0), 0),
        GatherV2 => |c| gather(c, c.input(0), c.int(2), c.node.int("batch_dims")?),
        GatherNd => |c| gather_nd(c, c.input(0)),
        ResourceGather => |c| {
            let batch_dims = c.node.int("batch_dims").filter(|&count| count >= 0)?;
            gather(c, &c.input(0).handle().map(Handle::held)?, Some(batch_dims), batch_dims)
        },
        ResourceGatherNd => |c| gather_nd(c, &c.input(0).handle().map(Handle::held)?),
        OneHot => one_hot,
        Where => |c| c.emit(&[Dim::HOLE, c.input(0).rank().map_or(Dim::HOLE, Dim::of_count)]),
        UnsortedSegmentSum | UnsortedSegmentProd | UnsortedSegmentMax | UnsortedSegmentMin => |c| {
            let segments = c.value(2);
            c.emit_parts(&[&[segments], slice_shape(c, 0, 1)?])
        },
        DynamicPartition => {
            |c| (0..c.output_count()?).try_for_each(|_| c.emit_parts(&[&[Dim::HOLE], slice_shape(c, 0, 1)?]))
        }
        DynamicStitch | ParallelDynamicStitch => dynamic_stitch,
        _ => return None,
    })
}

/// An input's shape after the leading axes that its indices cover.
fn slice_shape<'a>(c: &Context<'a>, data: usize, indices: usize) -> Option<&'a [Dim]> {
    c.dims(data)?.get(c.input(indices).rank()?..)
}

fn gather(c: &mut Context, source: &Fact, axis: Option<i64>, batch_dims: i64) -> Option<()> {
    let (params, indices) = (source.dims()?, c.dims(1)?);
    let batch_dims = if batch_dims < 0 { normalize_axis(batch_dims, indices.len())? } else { batch_dims as usize };
    let picked = indices.get(batch_dims..)?;
    let Some(axis) = axis else { return c.emit_holes(params.len().checked_sub(1)? + picked.len()) };
    let axis = normalize_axis(axis, params.len()).filter(|&axis| axis >= batch_dims)?;
    let dims: Shape = [&params[..axis], picked, &params[axis + 1..]].into_iter().flatten().copied().collect();
    let elements = source.elements().filter(|_| params.len() == 1).zip(c.elements(1)).map(|(all, indices)| {
        indices.iter().map(|index| index.known_count().and_then(|i| all.get(i).copied()).unwrap_or(Dim::HOLE)).collect()
    });
    c.emit_valued(Fact::of_dims(&dims), elements)
}

fn gather_nd(c: &mut Context, source: &Fact) -> Option<()> {
    let (depth, batch) = c.dims(1)?.split_last()?;
    c.emit_parts(&[batch, source.dims()?.get(depth.known_count()?..)?])
}

fn one_hot(c: &mut Context) -> Option<()> {
    let mut dims = Shape::from(c.dims(0)?);
    let axis = normalize_axis(c.node.int("axis").filter(|&axis| axis >= -1)?, dims.len() + 1)?;
    dims.insert(axis, c.value(1));
    c.emit(&dims)
}

fn dynamic_stitch(c: &mut Context) -> Option<()> {
    let count = c.inputs.len() / 2;
    let mut slices = (0..count).filter_map(|part| slice_shape(c, count + part, part));
    let first = slices.next()?.into();
    let slice = slices.try_fold(first, |common: Shape, slice| unify_all(&common, slice))?;
    let length = (0..count).try_fold(0, |length: i64, part| {
        c.elements(part)?.iter().try_fold(length, |length, index| Some(length.max(index.known()?.checked_add(1)?)))
    });
    c.emit_parts(&[&[length.map_or(Dim::HOLE, Dim::of)], &slice])
}
