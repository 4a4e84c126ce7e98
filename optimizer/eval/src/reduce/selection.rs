//! Variants of `TopKV2` and `Unique`, expressed through them.

use std::collections::HashMap;

use grapline_ir::{DType, Dims, Op, Operation, Tensor};

use super::order;
use crate::{
    Call,
    call::{axis, index, product},
    error::{BAD_SHAPES, Result, require_shapes},
    index::gather::take,
    view::View,
};

fn sorted(call: &Call, x: &Tensor, count: i64) -> Result<Vec<Tensor>> {
    let operation = Operation::new(Op::TopKV2);
    order::top_k(&Call { operation: &operation, inputs: &[x.clone(), Tensor::scalar(count)], ..*call })
}

/// `TopK`, whose `k` is an attr.
pub(crate) fn top_k(call: &Call) -> Result<Vec<Tensor>> {
    sorted(call, &call.inputs[0], call.int("k")?)
}

pub(crate) fn nth_element(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let (&length, outer) = x.shape().split_last().ok_or(BAD_SHAPES)?;
    let n = index(call.scalar(1)?, length)?;
    let from_top = if call.flag("reverse")? { n } else { length - 1 - n };
    Ok(take(call, &sorted(call, x, from_top as i64 + 1)?[0], outer.len(), &[from_top])?.reshaped(outer)?)
}

/// `UniqueV2` and `UniqueWithCountsV2`: the distinct slices along an axis.
pub(crate) fn unique_slices(call: &Call) -> Result<Vec<Tensor>> {
    let (x, dtype) = (&call.inputs[0], call.dtype("out_idx")?);
    let axis = match call.vector(1)?[..] {
        [] => require_shapes(x.rank() == 1).map(|()| 0)?,
        [given] => axis(given, x.rank())?,
        _ => return Err(BAD_SHAPES),
    };
    let order: Dims = [axis].into_iter().chain((0..x.rank()).filter(|&other| other != axis)).collect();
    let flat = call.pick(x, &View::of(x.shape()).permuted(&order), &[x.count()])?;
    // Equal elements get equal ids, so slices can be compared as integers.
    let operation = Operation::new(Op::Unique).with("out_idx", DType::I64);
    let ids =
        order::unique(&Call { operation: &operation, inputs: &[flat], ..*call })?[1].to_ints().unwrap_or_default();
    let (length, size) = (x.shape()[axis], product(&x.shape()[..axis]) * product(&x.shape()[axis + 1..]));
    call.reserve(length, size_of::<[u64; 8]>())?;
    let (mut groups, mut firsts, mut counts, mut indices) = (HashMap::new(), Vec::new(), Vec::new(), Vec::new());
    for position in 0..length {
        let group = *groups.entry(&ids[position * size..][..size]).or_insert(firsts.len());
        if group == firsts.len() {
            firsts.push(position);
            counts.push(0);
        }
        counts[group] += 1;
        indices.push(group as i64);
    }
    let mut outputs = vec![take(call, x, axis, &firsts)?, call.int_tensor(dtype, &[length], &indices)?];
    if call.op() == Op::UniqueWithCountsV2 {
        outputs.push(call.int_tensor(dtype, &[counts.len()], &counts)?);
    }
    Ok(outputs)
}
