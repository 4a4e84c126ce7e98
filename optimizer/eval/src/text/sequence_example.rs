//! `ParseSequenceExample`: the context of a `tf.SequenceExample`, and its feature lists, which have a feature per step.

use bytes::Bytes;
use grapline_ir::{DType, Dims, Op, Tensor};

use super::{
    by_part,
    example::{Batch, Example, entries, messages, tensor, values},
};
use crate::{
    Call,
    buffer::checked_count,
    call::{dims, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    features::ragged::splits_of,
};

/// For each example, the values of each step.
type Steps = Vec<Vec<Vec<Bytes>>>;

struct Lists<'a> {
    call: &'a Call<'a>,
    examples: Vec<Example<'a>>,
    /// Empty for a single example.
    shape: &'a [usize],
}

fn longest<'a, T: 'a>(rows: impl IntoIterator<Item = &'a Vec<T>>) -> usize {
    rows.into_iter().map(Vec::len).max().unwrap_or(0)
}

impl Lists<'_> {
    fn steps(&self, key: &[u8], dtype: DType) -> Result<Steps> {
        let step = |feature: &[u8]| {
            let values = values(feature, dtype)?.unwrap_or_default();
            self.call.reserve(1 + values.len(), 3 * size_of::<Bytes>()).map(|()| values)
        };
        let list = |example: &Example| {
            messages(example.get(key).copied().unwrap_or_default(), 1)?.into_iter().map(step).collect()
        };
        self.examples.iter().map(list).collect()
    }

    fn sparse(&self, key: &[u8], dtype: DType) -> Result<[Tensor; 3]> {
        let (steps, skipped, mut indices) = (self.steps(key, dtype)?, 1 - self.shape.len(), Vec::new());
        for (member, list) in (0..).zip(&steps) {
            for (step, values) in (0..).zip(list) {
                (0..values.len() as i64).for_each(|at| indices.extend(&[member, step, at][skipped..]));
            }
        }
        let shape = [steps.len(), longest(&steps), longest(steps.iter().flatten())].map(|size| size as i64);
        let (values, shape) = (steps.concat().concat(), shape[skipped..].to_vec());
        let indices = Tensor::new::<i64>(&[values.len(), shape.len()], indices);
        Ok([indices, tensor(dtype, &[values.len()], values)?, Tensor::vector(shape)])
    }

    /// The values, padded with zeros, and the number of steps of each example.
    fn dense(&self, key: &[u8], dtype: DType, sizes: &[i64], may_be_missing: bool) -> Result<[Tensor; 2]> {
        require(may_be_missing || self.examples.iter().all(|it| it.contains_key(key)), "a feature list is missing")?;
        let (steps, sizes) = (self.steps(key, dtype)?, sizes.iter().copied().map(size).collect::<Result<Dims>>()?);
        let (shape, width) = (dims(&[self.shape, &[longest(&steps)], &sizes]), checked_count(&sizes)?);
        require(steps.iter().flatten().all(|it| it.len() == width), "a feature has the wrong number of values")?;
        self.call.reserve(checked_count(&shape)?, size_of::<Bytes>())?;
        let (zero, mut all) = (Bytes::from(vec![0; dtype.size().unwrap_or(0)]), Vec::new());
        for (member, list) in steps.iter().enumerate() {
            all.extend(list.concat());
            all.resize((member + 1) * shape[self.shape.len()] * width, zero.clone());
        }
        Ok([tensor(dtype, &shape, all)?, Tensor::new(self.shape, steps.iter().map(|it| it.len() as i64).collect())])
    }

    fn ragged(&self, key: &[u8], dtype: DType, split_dtype: DType) -> Result<[Tensor; 3]> {
        let steps = self.steps(key, dtype)?;
        let splits = |lengths: Vec<usize>| splits_of(self.call, split_dtype, &lengths);
        let outer = match self.shape {
            [] => self.call.int_tensor(split_dtype, &[], &[0])?,
            _ => splits(steps.iter().map(Vec::len).collect())?,
        };
        let (inner, values) = (splits(steps.iter().flatten().map(Vec::len).collect())?, steps.concat().concat());
        Ok([tensor(dtype, &[values.len()], values)?, outer, inner])
    }
}

/// `ParseSequenceExample`, whose keys are attrs, and `ParseSequenceExampleV2`, whose keys are inputs.
pub(crate) fn parse(call: &Call) -> Result<Vec<Tensor>> {
    let (shape, has_inputs) = (call.inputs[0].shape(), call.op() == Op::ParseSequenceExampleV2);
    require_shapes(shape.len() == 1 || shape.is_empty() && has_inputs)?;
    let dtypes = |attr| call.operation.dtypes(attr).unwrap_or(&[]);
    let listed = |attr| call.operation.strings(attr).unwrap_or_default();
    let keys = |input, attr| if has_inputs { call.strings(input) } else { Ok(listed(attr)) };
    let context_keys = [keys(2, "context_sparse_keys")?, keys(3, "context_dense_keys")?, keys(4, "")?].concat();
    let attrs =
        ["context_sparse_types", "context_dense_shapes", "context_ragged_value_types", "context_ragged_split_types"];
    let defaults = &call.inputs[call.inputs.len() - dtypes("Tcontext_dense").len()..];
    let mut outputs = Batch::read(call)?.features(&context_keys, attrs, defaults)?;

    let examples = call.strings(0)?.iter().map(|message| entries(message, 2)).collect::<Result<_, _>>()?;
    let lists = Lists { call, examples, shape };
    let typed_keys = |input, attr, types| {
        let (keys, dtypes) = (keys(input, attr)?, dtypes(types));
        require_shapes(keys.len() == dtypes.len()).map(|()| keys.iter().zip(dtypes))
    };
    let sparse = typed_keys(5, "feature_list_sparse_keys", "feature_list_sparse_types")?;
    let dense = typed_keys(6, "feature_list_dense_keys", "feature_list_dense_types")?;
    let (ragged, splits) =
        (typed_keys(7, "", "feature_list_ragged_value_types")?, dtypes("feature_list_ragged_split_types"));
    let shapes = call.operation.shapes("feature_list_dense_shapes").unwrap_or_default();
    require_shapes(shapes.len() == dense.len() && splits.len() == ragged.len())?;
    for (attr, count) in [
        ("Ncontext_sparse", dtypes(attrs[0]).len()),
        ("Nfeature_list_sparse", sparse.len()),
        ("Nfeature_list_dense", dense.len()),
    ] {
        require_shapes(call.int(attr)? == count as i64)?;
    }
    let may_be_missing = |at: usize, key| match has_inputs {
        true => call.inputs[8].bytes().and_then(|flags| flags.get(at)) == Some(&1),
        false => listed("feature_list_dense_missing_assumed_empty").contains(key),
    };
    outputs.extend(by_part(&sparse.map(|(key, &dtype)| lists.sparse(key, dtype)).collect::<Result<Vec<_>>>()?));
    let dense = dense.enumerate().map(|(at, (key, &dtype))| {
        lists.dense(key, dtype, shapes[at].0.as_ref().ok_or(BAD_SHAPES)?, may_be_missing(at, key))
    });
    outputs.extend(by_part(&dense.collect::<Result<Vec<_>>>()?));
    let ragged = ragged.zip(splits).map(|((key, &dtype), &split)| lists.ragged(key, dtype, split));
    outputs.extend(by_part(&ragged.collect::<Result<Vec<_>>>()?));
    Ok(outputs)
}
