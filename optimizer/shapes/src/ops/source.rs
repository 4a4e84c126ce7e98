//! The sources of facts: constants, placeholders, and the ops that turn a shape into a value.

use grapline_ir::{DType, Op};

use super::{
    ShapeFunction,
    context::{Context, Shape, unify_all},
};
use crate::{Dim, Fact, algebra::Bounds, fact::MAX_ELEMENTS};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        _ if op.is_const() => constant,
        Placeholder => placeholder,
        PlaceholderWithDefault => |c| c.emit_fact(Fact::declared(c.node.shape("shape")?)),
        // The kernel checks each element against these.
        IteratorGetNext => |c| c.node.shapes("output_shapes")?.iter().try_for_each(|s| c.emit_fact(Fact::declared(s))),
        EnsureShape => ensure_shape,
        Op::Shape | ShapeN => |c| c.inputs.iter().try_for_each(|input| emit_shape_of(c, input)),
        Size => |c| {
            let dims = c.dims(0);
            let count = if let Some(dims) = dims { c.product(dims) } else { c.size() };
            emit_sizes(c, &[], &[count])
        },
        Rank => |c| {
            let rank = c.input(0).rank().map_or_else(|| c.fresh(Bounds::between(0, 255)), Dim::of_count);
            c.emit_fact(Fact::of_dims(&[]).with_elements(&[rank]))
        },
        _ => return None,
    })
}

fn constant(c: &mut Context) -> Option<()> {
    let value = c.node.tensor("value").filter(|value| c.node.dtype("dtype") == Some(value.dtype()))?;
    let fact = Fact::of_dims(&value.shape().iter().map(|&size| Dim::of_count(size)).collect::<Shape>());
    // A file may store more values than the shape has.
    let is_small = value.count() <= MAX_ELEMENTS && value.stored_size() <= MAX_ELEMENTS * 32;
    let elements = || {
        let tensor = value.to_tensor(MAX_ELEMENTS * size_of::<i64>()).ok()?;
        Some(match value.dtype() {
            DType::Bool => tensor.bytes()?.iter().map(|&byte| Dim::of((byte != 0).into())).collect::<Shape>(),
            _ => tensor.to_ints()?.into_iter().map(Dim::of).collect(),
        })
    };
    c.emit_valued(fact, Bounds::of_dtype(value.dtype()).filter(|_| is_small).and_then(|_| elements()))
}

fn placeholder(c: &mut Context) -> Option<()> {
    c.node.declared_shape(c.producer_version)?;
    let fact = Fact::declared(c.node.shape("shape")?);
    // With a symbol for each value, all tensors whose shape comes from this feed get equal sizes.
    let values = c.node.dtype("dtype").and_then(Bounds::of_dtype).zip(fact.small_count());
    let elements = values.map(|(bounds, count)| (0..count).map(|_| c.fresh(bounds)).collect());
    c.emit_valued(fact, elements)
}

fn ensure_shape(c: &mut Context) -> Option<()> {
    let declared = Fact::declared(c.node.shape("shape")?);
    match (c.dims(0), declared.dims()) {
        (Some(own), Some(declared)) => c.emit_reshaped(0, &unify_all(own, declared)?),
        (Some(own), None) => c.emit_reshaped(0, own),
        (None, _) => c.emit_fact(declared),
    }
}

/// The output of a `Shape` of this tensor, whose sizes may be holes.
pub(super) fn emit_shape_of(c: &mut Context, tensor: &Fact) -> Option<()> {
    let Some(dims) = tensor.dims() else { return c.emit_holes(1) };
    let sizes: Shape = dims.iter().map(|&size| if size == Dim::HOLE { c.size() } else { size }).collect();
    emit_sizes(c, &[Dim::of_count(sizes.len())], &sizes)
}

/// The kernels raise on a size that `out_type` cannot hold, so none wraps.
fn emit_sizes(c: &mut Context, dims: &[Dim], sizes: &[Dim]) -> Option<()> {
    let bounds = c.node.dtype("out_type").and_then(Bounds::of_dtype);
    let fits = bounds.is_some_and(|bounds| sizes.iter().all(|&size| c.bounds(size).low <= bounds.high));
    c.emit_fact(if fits { Fact::of_dims(dims).with_elements(sizes) } else { Fact::of_dims(dims) })
}
