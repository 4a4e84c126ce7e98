//! `EditDistance`: the Levenshtein distance between the rows of two sparse tensors.

use std::collections::BTreeMap;

use grapline_ir::{Dims, Tensor};

use crate::{
    Call,
    buffer::RawBytes,
    error::{Result, require_shapes},
    features::entries::{Sparse, flat_index},
};

pub(crate) fn edit_distance(call: &Call) -> Result<Tensor> {
    let sides = [Sparse::read(call, 0)?, Sparse::read(call, 3)?];
    let rank = sides[0].shape.len();
    require_shapes(rank >= 2 && sides[1].shape.len() == rank)?;
    let shape: Dims = (0..rank - 1).map(|axis| sides[0].shape[axis].max(sides[1].shape[axis])).collect();
    let (mut out, mut rows) = (call.zeroed::<f32>(&shape)?, BTreeMap::<usize, [Vec<&[u8]>; 2]>::new());
    for (number, side) in sides.iter().enumerate() {
        for (index, value) in side.indices.iter().zip(side.values.data().chunks(side.values.width())) {
            rows.entry(flat_index(index, &shape)?).or_default()[number].push(value);
        }
    }
    for (position, [hypothesis, truth]) in rows {
        call.charge(hypothesis.len(), 4 * truth.len())?;
        let mut costs: Vec<_> = (0..=truth.len()).collect();
        for guess in hypothesis {
            let mut diagonal = costs[0];
            costs[0] += 1;
            for (at, &label) in truth.iter().enumerate() {
                let cost = (diagonal + usize::from(guess != label)).min(costs[at].min(costs[at + 1]) + 1);
                diagonal = std::mem::replace(&mut costs[at + 1], cost);
            }
        }
        out[position] = costs[truth.len()] as f32 / if call.flag("normalize")? { truth.len() as f32 } else { 1.0 };
    }
    Ok(Tensor::new(&shape, out))
}
