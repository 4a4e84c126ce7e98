//! Ops on variables, tables, `TensorList`s and `TensorArray`s.

use grapline_ir::Op;
use smallvec::smallvec;

use super::{
    ShapeFunction,
    context::{Context, Shape, unify_all},
    source::emit_shape_of,
};
use crate::{
    Dim, Fact, Handle,
    handle::{Axis, Contents, Kind},
};

/// An unknown size in an `element_shape`.
const OPEN: Dim = Dim::of(-1);

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        ReadVariableOp => |c| c.emit_fact(c.input(0).handle()?.held()),
        VariableShape => |c| emit_shape_of(c, &c.input(0).handle().map(Handle::held).unwrap_or_default()),
        HashTableV2 | MutableHashTableV2 => {
            |c| emit_handle(c, Kind::Table, "value_dtype", Contents::Ranked(Vec::new()), Dim::HOLE)
        }
        LookupTableExportV2 => |c| handle(c, Kind::Table).and_then(|_| c.emit_rest(&[Dim::HOLE])),
        LookupTableFindV2 => |c| handle(c, Kind::Table).and_then(|_| c.emit_like(1)),

        TensorArrayV3 => tensor_array,
        TensorArrayConcatV3 => |c| {
            let rest = Fact::declared(c.node.shape("element_shape_except0")?);
            c.emit_fact(rest.dims().map_or_else(Fact::unknown, |rest| Fact::of_dims(&[&[Dim::HOLE], rest].concat())))?;
            c.emit_holes(1)
        },
        TensorArrayReadV3 => |c| c.emit_fact(handle(c, Kind::Array)?.held()),
        TensorArrayGatherV3 => tensor_array_gather,
        TensorArraySizeV3 => |c| emit_length(c, Kind::Array),

        EmptyTensorList => |c| emit_list(c, declared(c, 0), Dim::ZERO),
        TensorListReserve => |c| {
            let length = size_in(c, 1);
            emit_list(c, declared(c, 0), length)
        },
        TensorListFromTensor => list_from_tensor,
        TensorListSetItem => |c| {
            let may_grow = c.node.flag("resize_if_index_out_of_bounds") != Some(false);
            emit_list(c, stored(contents(c), c.dims(2)), if may_grow { Dim::HOLE } else { length(c) })
        },
        TensorListPushBack => |c| {
            let length = changed_length(c, 1);
            emit_list(c, stored(contents(c), c.dims(1)), length)
        },
        TensorListPopBack => |c| {
            let length = changed_length(c, -1);
            emit_list(c, contents(c), length)?;
            c.emit(&item(c, 1)?)
        },
        TensorListResize => |c| {
            let (length, dtype) = (size_in(c, 1), handle(c, Kind::List).map(Handle::dtype));
            let list = dtype.map(|dtype| Handle { dtype, kind: Kind::List, contents: contents(c), length });
            c.emit_fact(list.into_iter().fold(Fact::of_dims(&[]), Fact::with_handle))
        },
        TensorListGetItem => |c| c.emit(&item(c, 2)?),
        TensorListLength => |c| emit_length(c, Kind::List),
        TensorListStack => |c| {
            let count = c.node.int("num_elements").filter(|&count| count >= 0).map_or(length(c), Dim::of);
            // Keras keeps an RNN's last output in a list of one, but tf2onnx stacks the outputs of all steps there. The
            // slice that picks the last one must not be optimized away.
            c.emit_parts(&[&[if count == Dim::ONE { Dim::HOLE } else { count }], &stacked_item(c, 1)?])
        },
        TensorListGather => |c| {
            let count = if let Some(&[count]) = c.dims(1) { count } else { Dim::HOLE };
            c.emit_parts(&[&[count], &stacked_item(c, 2)?])
        },
        _ => return None,
    })
}

fn handle<'a>(c: &Context<'a>, kind: Kind) -> Option<&'a Handle> {
    c.input(0).handle().filter(|handle| handle.kind == kind)
}

fn emit_handle(c: &mut Context, kind: Kind, dtype_attr: &str, contents: Contents, length: Dim) -> Option<()> {
    let own = Fact::of_dims(if kind == Kind::Array { const { &[Dim::of(2)] } } else { &[] });
    c.emit_fact(own.with_handle(Handle { dtype: c.node.dtype(dtype_attr)?, kind, contents, length }))
}

fn size_in(c: &mut Context, index: usize) -> Dim {
    let value = c.value(index);
    c.max(value, Dim::ZERO)
}

fn emit_length(c: &mut Context, kind: Kind) -> Option<()> {
    let length = handle(c, kind).map(|handle| handle.length).filter(|&length| length != Dim::HOLE);
    let length = length.unwrap_or_else(|| c.size());
    c.emit_valued(Fact::of_dims(&[]), Some(smallvec![length]))
}

/// A `TensorArray` is shared and written in any order, so only its declared shape is certain.
fn tensor_array(c: &mut Context) -> Option<()> {
    let contents = Contents::fixed(&Fact::declared(c.node.shape("element_shape")?));
    let length = if c.node.flag("dynamic_size")? { Dim::HOLE } else { size_in(c, 0) };
    emit_handle(c, Kind::Array, "dtype", contents, length)?;
    c.emit(&[])
}

fn tensor_array_gather(c: &mut Context) -> Option<()> {
    let (count, asked) = (c.ranked(1, 1)?, Fact::declared(c.node.shape("element_shape")?));
    let held = handle(c, Kind::Array).map(Handle::held).unwrap_or_default();
    let item = asked.dims().or(held.dims())?;
    c.emit_parts(&[&count, &unify_all(item, held.dims().unwrap_or(item))?])
}

fn emit_list(c: &mut Context, contents: Contents, length: Dim) -> Option<()> {
    emit_handle(c, Kind::List, "element_dtype", contents, length)
}

fn contents(c: &Context) -> Contents {
    handle(c, Kind::List).map_or(Contents::Unknown, |list| list.contents.clone())
}

fn length(c: &Context) -> Dim {
    handle(c, Kind::List).map_or(Dim::HOLE, |list| list.length)
}

fn changed_length(c: &mut Context, change: i64) -> Dim {
    let before = length(c);
    if before == Dim::HOLE { before } else { c.add(before, Dim::of(change)) }
}

/// An `element_shape` input, as the contents of an empty list that declares it.
fn declared(c: &Context, index: usize) -> Contents {
    let axis = |&size: &Dim| match size {
        OPEN => Axis::Open,
        _ if c.is_nonnegative(size) => Axis::Fixed(size),
        _ => Axis::Stored(Dim::HOLE),
    };
    match (c.input(index).rank(), c.elements(index)) {
        // The only scalar that is allowed is -1.
        (Some(0), _) => Contents::Open,
        (Some(1), Some(sizes)) => Contents::Ranked(sizes.iter().map(axis).collect()),
        (Some(1), None) => c
            .input(index)
            .small_count()
            .map_or(Contents::Unknown, |n| Contents::Ranked(vec![Axis::Stored(Dim::HOLE); n])),
        _ => Contents::Unknown,
    }
}

/// Whether a list op's `element_shape` is invalid, or is incompatible with the list's or with a new item's shape.
pub(super) fn contradicts_element_shape(c: &Context) -> bool {
    let asked = c.input_named("element_shape");
    let is_invalid = |index| {
        let sizes = c.input(index).known_elements().unwrap_or_default();
        sizes.iter().any(|&size| size < -1) || c.input(index).rank() == Some(0) && sizes[..] != [-1]
    };
    let declared_sizes = |contents: Contents| {
        let axes = contents.axes().filter(|axes| axes.iter().any(|axis| !matches!(axis, Axis::Stored(_))))?;
        Some(Shape::from_iter(axes.iter().map(|&axis| if let Axis::Fixed(size) = axis { size } else { Dim::HOLE })))
    };
    let item = match c.node.op() {
        Op::TensorListFromTensor => c.dims(0).and_then(|dims| dims.get(1..)),
        Op::TensorListSetItem => c.dims(2),
        Op::TensorListPushBack => c.dims(1),
        _ => None,
    };
    let asked_sizes = asked.and_then(|index| declared_sizes(declared(c, index)));
    let shapes =
        Vec::from_iter([declared_sizes(contents(c)), asked_sizes, item.map(Shape::from)].into_iter().flatten());
    asked.is_some_and(is_invalid) || shapes.windows(2).any(|pair| unify_all(&pair[0], &pair[1]).is_none())
}

fn has_fixed_rank(axes: &[Axis]) -> bool {
    axes.iter().any(|axis| matches!(axis, Axis::Fixed(_)))
}

/// The contents after storing an item, which the kernel has checked against the declared shape.
fn stored(contents: Contents, item: Option<&[Dim]>) -> Contents {
    let store = |(axis, &size): (Axis, &Dim)| match axis {
        Axis::Open => Axis::Stored(size),
        Axis::Stored(before) => Axis::Stored(before.join(size)),
        Axis::Fixed(_) => axis,
    };
    Contents::Ranked(match (contents, item) {
        (Contents::Open, Some(item)) => item.iter().copied().map(Axis::Stored).collect(),
        (Contents::Ranked(axes), Some(item)) if axes.len() == item.len() => {
            axes.into_iter().zip(item).map(store).collect()
        }
        (Contents::Ranked(axes), None) if has_fixed_rank(&axes) => {
            axes.into_iter().map(|axis| store((axis, &Dim::HOLE))).collect()
        }
        _ => return Contents::Unknown,
    })
}

/// The kernel checks the declared shape against the tensor's, so the declaration adds no information.
fn list_from_tensor(c: &mut Context) -> Option<()> {
    match c.dims(0).and_then(<[Dim]>::split_first) {
        Some((&length, item)) => {
            let open_or_fixed = |axis: &Axis| if let Axis::Stored(_) = axis { Axis::Open } else { *axis };
            let axes = declared(c, 1).axes().map(|axes| axes.iter().map(open_or_fixed).collect());
            emit_list(c, stored(axes.map_or(Contents::Open, Contents::Ranked), Some(item)), length)
        }
        None => emit_list(c, stored(declared(c, 1), None), Dim::HOLE),
    }
}

/// The shape of an item that is read. An unset item is zeros of the shape in input `index`, completed from the list's
/// declared shape and then from its other items.
fn item(c: &Context, index: usize) -> Option<Shape> {
    let (contents, asked) = (contents(c), declared(c, index));
    let Some(axes) = contents.axes() else {
        return asked.axes().filter(|_| contents == Contents::Open).map(|axes| axes.iter().map(|a| a.size()).collect());
    };
    let asked = match asked {
        Contents::Open => vec![Axis::Open; axes.len()],
        Contents::Ranked(asked) if asked.len() == axes.len() => asked,
        _ => vec![Axis::Stored(Dim::HOLE); has_fixed_rank(axes).then_some(axes.len())?],
    };
    let size = |(&axis, asked): (&Axis, Axis)| match (axis, asked) {
        (Axis::Fixed(size), _) | (Axis::Stored(size), Axis::Open) => size,
        (Axis::Open, _) => asked.size(),
        (Axis::Stored(size), _) => size.join(asked.size()),
    };
    Some(axes.iter().zip(asked).map(size).collect())
}

/// The shape of stacked items. Unlike a single item, they always have the requested sizes.
fn stacked_item(c: &Context, index: usize) -> Option<Shape> {
    let (read, asked) = (item(c, index), declared(c, index));
    let Some(asked) = asked.axes() else { return read };
    let read = read.filter(|read| read.len() == asked.len());
    let size = |(axis, asked): (usize, &Axis)| read.as_ref().map_or(Dim::HOLE, |read| read[axis]).min(asked.size());
    Some(asked.iter().enumerate().map(size).collect())
}
