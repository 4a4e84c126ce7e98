//! Kernels that read a shape, change only the shape, or compute with shapes.

use grapline_ir::{DType, Dims, Op, Tensor};

use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::{axis, sizes_with_inferred},
    error::{BAD_SHAPES, Result, require, require_shapes},
    geometry::broadcast_shapes,
    index::gather::take,
};

pub(crate) fn identity(call: &Call) -> Result<Vec<Tensor>> {
    Ok(call.inputs.to_vec())
}

pub(crate) fn ensure_shape(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    if let Some(sizes) = &call.operation.shape("shape").ok_or(BAD_SHAPES)?.0 {
        let fits = |(&declared, &size): (&i64, &usize)| declared < 0 || declared == size as i64;
        require_shapes(sizes.len() == x.rank() && sizes.iter().zip(x.shape()).all(fits))?;
    }
    Ok(x.clone())
}

fn sizes_tensor(call: &Call, dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    call.int_tensor(dtype, &[sizes.len()], &sizes.iter().map(|&size| size as i64).collect::<Vec<_>>())
}

pub(crate) fn shapes(call: &Call) -> Result<Vec<Tensor>> {
    call.inputs.iter().map(|x| sizes_tensor(call, call.dtype("out_type")?, x.shape())).collect()
}

pub(crate) fn size_or_rank(call: &Call) -> Result<Tensor> {
    match call.op() {
        Op::Size => call.int_tensor(call.dtype("out_type")?, &[], &[call.inputs[0].count() as i64]),
        _ => call.int_tensor(DType::I32, &[], &[call.inputs[0].rank() as i64]),
    }
}

pub(crate) fn reshape(call: &Call) -> Result<Tensor> {
    let (x, (mut shape, inferred)) = (&call.inputs[0], sizes_with_inferred(&call.scalar_or_vector(1)?, 1)?);
    let is_empty = checked_count(&shape)? == 0;
    if let Some(inferred) = inferred {
        // If both shapes contain a 0, the nonzero sizes determine the -1.
        let extent = |shape: &[usize]| shape.iter().filter(|&&size| size > 0 || !is_empty).product::<usize>();
        shape[inferred] = extent(x.shape()) / extent(&shape);
    }
    Ok(x.reshaped(&shape)?)
}

pub(crate) fn expand_dims(call: &Call) -> Result<Tensor> {
    let mut shape = Dims::from_slice(call.inputs[0].shape());
    shape.insert(axis(call.single_int(1)?, shape.len() + 1)?, 1);
    Ok(call.inputs[0].reshaped(&shape)?)
}

pub(crate) fn squeeze(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let axes: Dims =
        call.int_list("squeeze_dims")?.iter().map(|&value| axis(value, x.rank())).collect::<Result<_>>()?;
    require(axes.iter().all(|&axis| x.shape()[axis] == 1), "a squeezed axis is not of size 1")?;
    let stays = |axis: &usize| if axes.is_empty() { x.shape()[*axis] != 1 } else { !axes.contains(axis) };
    Ok(x.reshaped(&(0..x.rank()).filter(stays).map(|axis| x.shape()[axis]).collect::<Dims>())?)
}

pub(crate) fn broadcast_args(call: &Call) -> Result<Tensor> {
    let shape = broadcast_shapes(&call.shape(0)?, &call.shape(1)?).ok_or(BAD_SHAPES)?;
    checked_count(&shape)?;
    sizes_tensor(call, call.inputs[0].dtype(), &shape)
}

/// For each input shape, the axes of the broadcast shape on which it has size 1. Empty if the shapes are equal.
pub(crate) fn broadcast_gradient_args(call: &Call) -> Result<Vec<Tensor>> {
    let (a, b) = (call.shape(0)?, call.shape(1)?);
    let whole = broadcast_shapes(&a, &b).ok_or(BAD_SHAPES)?;
    checked_count(&whole)?;
    let axes = |shape: &Dims| {
        let is_one = |axis: &usize| (axis + shape.len()).checked_sub(whole.len()).is_none_or(|own| shape[own] == 1);
        sizes_tensor(
            call,
            call.inputs[0].dtype(),
            &(0..whole.len()).filter(|axis| a != b && is_one(axis)).collect::<Dims>(),
        )
    };
    Ok(vec![axes(&a)?, axes(&b)?])
}

pub(crate) fn concat_offset(call: &Call) -> Result<Vec<Tensor>> {
    let first = call.shape(1)?;
    let (axis, mut offsets) = (axis(call.scalar(0)?, first.len())?, Dims::from_elem(0, first.len()));
    let mut next = |input| {
        let (shape, output) = (call.shape(input)?, sizes_tensor(call, call.inputs[1].dtype(), &offsets)?);
        require_shapes(is_equal_except_on(axis, &shape, &first))?;
        offsets[axis] = checked_count(&[offsets[axis] + shape[axis]])?;
        Ok(output)
    };
    (1..call.inputs.len()).map(&mut next).collect()
}

pub(super) fn is_equal_except_on(axis: usize, a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a[..axis] == b[..axis] && a[axis + 1..] == b[axis + 1..]
}

/// The attrs `src_format` and `dst_format`: the same four or five letters, in two orders.
fn formats<'a>(call: &Call<'a>) -> Result<(&'a [u8], &'a [u8])> {
    let (from, to) = (call.text("src_format")?.as_bytes(), call.text("dst_format")?.as_bytes());
    let is_once = |letter: &u8| [from, to].iter().all(|format| format.iter().filter(|&x| x == letter).count() == 1);
    require(
        matches!(from.len(), 4 | 5) && from.len() == to.len() && from.iter().all(is_once),
        "src_format or dst_format is invalid",
    )?;
    Ok((from, to))
}

pub(crate) fn data_format_dim_map(call: &Call) -> Result<Tensor> {
    let (from, to) = formats(call)?;
    let moved = |value: i64| {
        let letter = from[axis(value, from.len()).map_err(|_| EvalError::Undefined("an axis is out of range"))?];
        Ok(to.iter().take_while(|&&other| other != letter).count() as i64)
    };
    let axes: Vec<_> = call.ints(0)?.into_iter().map(moved).collect::<Result<_>>()?;
    call.int_tensor(call.inputs[0].dtype(), call.inputs[0].shape(), &axes)
}

pub(crate) fn data_format_vec_permute(call: &Call) -> Result<Tensor> {
    let (x, (from, to)) = (&call.inputs[0], formats(call)?);
    require_shapes(matches!(x.shape(), [_] | [_, 2]))?;
    let spatial = &b"DHW"[5 - from.len()..];
    let is_present = |letter: &&u8| x.shape()[0] == from.len() || spatial.contains(letter);
    let position = |letter| from.iter().filter(is_present).take_while(|&other| other != letter).count();
    let order: Dims = to.iter().filter(is_present).map(position).collect();
    require_shapes(order.len() == x.shape()[0] && order.len() >= spatial.len())?;
    take(call, x, 0, &order)
}
