//! Set operations on the last axis of dense and sparse tensors.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use grapline_ir::{DType, Dims, Op, Tensor};

use super::entries::{Index, Sparse, flat_index};
use crate::{
    Call,
    buffer::checked_count,
    call::BAD_ATTR,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Member {
    Int(i64),
    Text(Bytes),
}

struct Sets {
    /// All axes but the last.
    shape: Dims,
    /// The sets that are not empty, by flat index.
    members: BTreeMap<usize, BTreeSet<Member>>,
}

impl Sets {
    fn read(call: &Call, input: usize, is_sparse: bool) -> Result<Self> {
        let sparse = is_sparse.then(|| Sparse::read(call, input)).transpose()?;
        let full = sparse.as_ref().map_or(call.inputs[input].shape(), |sparse| &sparse.shape);
        let (&width, shape) = full.split_last().filter(|_| full.len() >= 2).ok_or(BAD_SHAPES)?;
        checked_count(full)?;
        if let Some(sparse) = sparse.as_ref().filter(|_| call.flag("validate_indices") == Ok(true)) {
            sparse.indices.iter().try_for_each(|index| flat_index(index, full).map(drop))?;
            require(sparse.indices.is_sorted_by(|a, b| a < b), "indices are out of order")?;
        }
        let input = input + usize::from(is_sparse);
        call.reserve(call.inputs[input].count(), 4 * size_of::<Member>())?;
        let values: Vec<_> = match call.inputs[input].strings() {
            Some(strings) => strings.iter().cloned().map(Member::Text).collect(),
            None => call.ints_of_any_width(input)?.into_iter().map(Member::Int).collect(),
        };
        let mut members = BTreeMap::<_, BTreeSet<_>>::new();
        for (at, value) in values.into_iter().enumerate() {
            let set =
                sparse.as_ref().map_or_else(|| Ok(at / width), |sparse| flat_index(&sparse.indices[at], shape))?;
            members.entry(set).or_default().insert(value);
        }
        Ok(Self { shape: shape.into(), members })
    }
}

pub(crate) fn size(call: &Call) -> Result<Tensor> {
    let Sets { shape, members } = Sets::read(call, 0, true)?;
    let mut sizes = call.zeroed::<i32>(&shape)?;
    members.into_iter().for_each(|(at, set)| sizes[at] = set.len() as i32);
    Ok(Tensor::new(&shape, sizes))
}

pub(crate) fn operate(call: &Call) -> Result<Vec<Tensor>> {
    let (is_sparse, empty) = (call.op() == Op::SparseToSparseSetOperation, BTreeSet::new());
    let a = Sets::read(call, 0, is_sparse)?;
    let b = Sets::read(call, if is_sparse { 3 } else { 1 }, call.op() != Op::DenseToDenseSetOperation)?;
    require_shapes(a.shape == b.shape)?;
    let (mut indices, mut ints, mut texts, mut widest) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for &set in a.members.keys().chain(b.members.keys()).collect::<BTreeSet<_>>() {
        let [left, right] = [&a, &b].map(|side| side.members.get(&set).unwrap_or(&empty));
        let result = match &call.text("set_operation")?.to_lowercase()[..] {
            "a-b" => left - right,
            "b-a" => right - left,
            "intersection" => left & right,
            "union" => left | right,
            _ => return Err(BAD_ATTR),
        };
        let (mut index, mut rest): (Index, _) = (vec![0; a.shape.len()], set);
        for (value, size) in index.iter_mut().zip(&a.shape).rev() {
            (*value, rest) = ((rest % size) as i64, rest / size);
        }
        widest = result.len().max(widest);
        for (at, member) in (0..).zip(result) {
            indices.push([&index[..], &[at]].concat());
            match member {
                Member::Int(value) => ints.push(value),
                Member::Text(text) => texts.push(text),
            }
        }
    }
    let values = match call.dtype("T")? {
        DType::String => Tensor::from_strings(&[texts.len()], texts)?,
        dtype => converted(call, &Tensor::vector(ints), dtype)?,
    };
    Ok(Sparse { indices, values, shape: a.shape.into_iter().chain([widest]).collect() }.into_outputs().into())
}
