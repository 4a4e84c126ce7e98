//! `SpaceToDepth`, `SpaceToBatch` and their inverses.

use grapline_ir::{Dims, Op, Tensor};

use super::slice::{padded, pads};
use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::{dims, product, size},
    error::{BAD_SHAPES, Result, limit_rank, require, require_shapes},
    view::View,
};

fn divided(size: usize, parts: usize) -> Result<usize> {
    require(size.is_multiple_of(parts), "a size is not a multiple of the block size")?;
    Ok(size / parts)
}

pub(crate) fn depth(call: &Call) -> Result<Tensor> {
    if call.text("data_format")? != "NHWC" {
        return Err(EvalError::Unsupported("this data format"));
    }
    let (x, block) = (&call.inputs[0], size(call.int("block_size")?)?);
    let &[batch, height, width, depth] = x.shape() else { return Err(BAD_SHAPES) };
    let area = checked_count(&[block, block])?;
    let (split, shape) = if call.op() == Op::SpaceToDepth {
        let (height, width) = (divided(height, block)?, divided(width, block)?);
        ([batch, height, block, width, block, depth], [batch, height, width, depth.saturating_mul(area)])
    } else {
        let depth = divided(depth, area)?;
        let shape = [batch, height.saturating_mul(block), width.saturating_mul(block), depth];
        ([batch, height, width, block, block, depth], shape)
    };
    call.pick(x, &View::of(&split).permuted(&[0, 1, 3, 2, 4, 5]), &shape)
}

/// The size of the block along each spatial axis, and the paddings or crops.
fn block_and_pads(call: &Call) -> Result<(Dims, Vec<[usize; 2]>)> {
    let x = &call.inputs[0];
    let block = if call.inputs.len() == 3 {
        call.shape(1)?
    } else {
        require_shapes(x.rank() == 4)?;
        Dims::from_elem(size(call.int("block_size")?)?, 2)
    };
    require_shapes(block.len() < x.rank())?;
    limit_rank(block.len(), 4)?;
    require(checked_count(&block)? > 0, "the block is empty")?;
    let pads = pads(call, call.inputs.len() - 1, block.len())?;
    Ok((block, pads))
}

pub(crate) fn space_to_batch(call: &Call) -> Result<Tensor> {
    let (block, mut paddings) = block_and_pads(call)?;
    paddings.insert(0, [0, 0]);
    paddings.resize(call.inputs[0].rank(), [0, 0]);
    let x = padded(call, &call.inputs[0], &paddings, None)?;
    let (count, mut split, mut shape) = (block.len(), dims(&[&x.shape()[..1]]), Dims::from_slice(x.shape()));
    shape[0] = shape[0].saturating_mul(product(&block));
    for (size, &side) in shape[1..].iter_mut().zip(&block) {
        *size = divided(*size, side)?;
        split.extend([*size, side]);
    }
    split.push(product(&shape[count + 1..]));
    let (within, between) = ((1..=count).map(|at| 2 * at), (0..=count).map(|at| 2 * at + 1));
    call.pick(&x, &View::of(&split).permuted(&within.chain([0]).chain(between).collect::<Dims>()), &shape)
}

pub(crate) fn batch_to_space(call: &Call) -> Result<Tensor> {
    let (x, (block, crops)) = (&call.inputs[0], block_and_pads(call)?);
    let (count, mut shape) = (block.len(), Dims::from_slice(x.shape()));
    shape[0] = divided(shape[0], product(&block))?;
    let split = dims(&[&block, &shape[..=count], &[product(&shape[count + 1..])]]);
    let pairs = (0..count).flat_map(|at| [count + 1 + at, at]);
    let order: Dims = [count].into_iter().chain(pairs).chain([2 * count + 1]).collect();
    shape[1..].iter_mut().zip(&block).for_each(|(size, &side)| *size = size.saturating_mul(side));
    let whole = call.pick(x, &View::of(&split).permuted(&order), &shape)?;
    let mut view = View::of(&shape);
    for (axis, [before, after]) in (1..).zip(crops) {
        view = view.narrowed(axis, before, shape[axis].checked_sub(before + after).ok_or(BAD_SHAPES)?);
    }
    call.viewed(&whole, &view)
}
