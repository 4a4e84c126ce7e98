//! `ParseExample`: the features of serialized `tf.Example` messages as dense, sparse and ragged tensors.

use std::collections::HashMap;

use bytes::Bytes;
use grapline_ir::{DType, Dims, Op, Tensor};
use grapline_proto::wire::{self, Payload, WireError};

use super::{by_part, sparse_rows};
use crate::{
    Call, EvalError,
    buffer::{RawBytes, checked_count},
    call::{dims, size},
    error::{BAD_SHAPES, NO_DTYPE, Result, require, require_shapes},
    features::ragged::splits_of,
};

impl From<WireError> for EvalError {
    fn from(_: WireError) -> Self {
        Self::Invalid("an example is malformed")
    }
}

/// Encoded `Feature` or `FeatureList` messages by name.
pub(super) type Example<'a> = HashMap<&'a [u8], &'a [u8]>;

fn occurrences(message: &[u8], number: u32) -> Result<Vec<Payload<'_>>, WireError> {
    let wanted = wire::fields(message).filter(|field| field.is_err() || field.is_ok_and(|it| it.number == number));
    wanted.map(|field| Ok(field?.payload)).collect()
}

pub(super) fn messages(message: &[u8], number: u32) -> Result<Vec<&[u8]>, WireError> {
    let bytes = |payload| if let Payload::Delimited(bytes) = payload { Ok(bytes) } else { Err(WireError::WrongType) };
    occurrences(message, number)?.into_iter().map(bytes).collect()
}

/// The map that the message has in this field.
pub(super) fn entries(message: &[u8], field: u32) -> Result<Example<'_>, WireError> {
    let mut example = Example::new();
    for features in messages(message, field)? {
        for entry in messages(features, 1)? {
            example.insert(messages(entry, 1)?.pop().unwrap_or(&[]), messages(entry, 2)?.pop().unwrap_or(&[]));
        }
    }
    Ok(example)
}

/// The bytes of each value of a feature. `None` if its `kind` is unset.
pub(super) fn values(feature: &[u8], dtype: DType) -> Result<Option<Vec<Bytes>>> {
    let Some(list) = wire::fields(feature).next().transpose()? else { return Ok(None) };
    let kind = [DType::String, DType::F32, DType::I64].iter().position(|&kind| kind == dtype).ok_or(NO_DTYPE)?;
    require(list.number == kind as u32 + 1, "a feature has the wrong dtype")?;
    let mut values = Vec::new();
    let mut push = |bytes: &[u8]| values.push(Bytes::copy_from_slice(bytes));
    for payload in occurrences(list.bytes()?, 1)? {
        match (dtype, payload) {
            (DType::String, Payload::Delimited(string)) => push(string),
            (DType::F32, Payload::Delimited(packed)) if packed.len() % 4 == 0 => packed.chunks(4).for_each(&mut push),
            (DType::F32, Payload::Fixed32(bits)) => push(&bits.to_le_bytes()),
            (DType::I64, Payload::Varint(number)) => push(&number.to_le_bytes()),
            (DType::I64, Payload::Delimited(mut packed)) => {
                while !packed.is_empty() {
                    push(&wire::take_varint(&mut packed)?.to_le_bytes());
                }
            }
            _ => return Err(WireError::WrongType.into()),
        }
    }
    Ok(Some(values))
}

pub(super) fn tensor(dtype: DType, shape: &[usize], values: Vec<Bytes>) -> Result<Tensor> {
    Ok(match dtype {
        DType::String => Tensor::from_strings(shape, values)?,
        _ => Tensor::from_bytes(dtype, shape, values.concat().into())?,
    })
}

pub(super) struct Batch<'a> {
    call: &'a Call<'a>,
    examples: Vec<Example<'a>>,
    /// Empty for a single example.
    shape: &'a [usize],
}

impl<'a> Batch<'a> {
    /// From the first input.
    pub fn read(call: &'a Call<'a>) -> Result<Self> {
        let examples = call.strings(0)?.iter().map(|message| entries(message, 1)).collect::<Result<_, _>>()?;
        Ok(Self { call, examples, shape: call.inputs[0].shape() })
    }

    /// The sparse, dense and ragged features, whose keys are in that order. `attrs` name the sparse dtypes, the dense
    /// shapes, and the dtypes of ragged values and splits.
    pub fn features(&self, keys: &[Bytes], attrs: [&str; 4], defaults: &[Tensor]) -> Result<Vec<Tensor>> {
        let [sparse_types, ragged_types, split_types] =
            [0, 2, 3].map(|at| self.call.operation.dtypes(attrs[at]).unwrap_or(&[]));
        let shapes = self.call.operation.shapes(attrs[1]).ok_or(BAD_SHAPES)?;
        require_shapes(keys.len() == sparse_types.len() + defaults.len() + ragged_types.len())?;
        require_shapes(shapes.len() == defaults.len() && split_types.len() == ragged_types.len())?;
        let mut keys = keys.iter();
        let sparse = sparse_types.iter().zip(&mut keys).map(|(&dtype, key)| self.sparse(key, dtype));
        let mut outputs = by_part(&sparse.collect::<Result<Vec<_>>>()?);
        for ((shape, default), key) in shapes.iter().zip(defaults).zip(&mut keys) {
            outputs.push(self.dense(key, shape.0.as_ref().ok_or(BAD_SHAPES)?, default)?);
        }
        let ragged = ragged_types
            .iter()
            .zip(split_types)
            .zip(keys)
            .map(|((&dtype, &split), key)| self.ragged(key, dtype, split));
        outputs.extend(by_part(&ragged.collect::<Result<Vec<_>>>()?));
        Ok(outputs)
    }

    fn column(&self, key: &[u8], dtype: DType) -> Result<Vec<Option<Vec<Bytes>>>> {
        let counted = |example: &Example| {
            let values = values(example.get(key).copied().unwrap_or_default(), dtype)?;
            self.call.reserve(1 + values.as_ref().map_or(0, Vec::len), 2 * size_of::<Bytes>()).map(|()| values)
        };
        self.examples.iter().map(counted).collect()
    }

    /// The values of all examples in one vector, and how many each has.
    fn flattened(&self, key: &[u8], dtype: DType) -> Result<(Tensor, Vec<usize>)> {
        let rows: Vec<_> = self.column(key, dtype)?.into_iter().map(Option::unwrap_or_default).collect();
        let lengths: Vec<_> = rows.iter().map(Vec::len).collect();
        Ok((tensor(dtype, &[lengths.iter().sum()], rows.concat())?, lengths))
    }

    fn sparse(&self, key: &[u8], dtype: DType) -> Result<[Tensor; 3]> {
        let (values, lengths) = self.flattened(key, dtype)?;
        let count = values.count();
        let [indices, shape] = match self.shape {
            [] => [Tensor::new(&[count, 1], (0..count as i64).collect()), Tensor::vector(vec![count as i64])],
            _ => sparse_rows(&lengths),
        };
        Ok([indices, values, shape])
    }

    fn ragged(&self, key: &[u8], dtype: DType, split_dtype: DType) -> Result<[Tensor; 2]> {
        let (values, lengths) = self.flattened(key, dtype)?;
        // A single example has no splits, which the two ops express differently.
        let splits = match (self.shape, self.call.op()) {
            ([], Op::ParseSequenceExampleV2) => self.call.int_tensor(split_dtype, &[], &[0]),
            ([], _) => self.call.int_tensor(split_dtype, &[0], &[]),
            _ => splits_of(self.call, split_dtype, &lengths),
        };
        Ok([values, splits?])
    }

    /// If the first size is unknown, rows are padded with the default. Otherwise it replaces a missing feature.
    fn dense(&self, key: &[u8], sizes: &[i64], default: &Tensor) -> Result<Tensor> {
        let (dtype, is_padded) = (default.dtype(), sizes.first() == Some(&-1));
        let mut shape: Dims = sizes[is_padded.into()..].iter().copied().map(size).collect::<Result<_>>()?;
        let (rows, stride) = (self.column(key, dtype)?, checked_count(&shape)?);
        let to_strings = || default.data().chunks(default.width()).map(Bytes::copy_from_slice).collect();
        let defaults: Vec<_> = default.strings().map_or_else(to_strings, <[_]>::to_vec);
        require_shapes(if is_padded {
            defaults.len() == 1
        } else {
            defaults.is_empty() || default.shape() == &shape[..]
        })?;
        if is_padded {
            shape.insert(0, rows.iter().flatten().map(Vec::len).max().unwrap_or(0) / stride.max(1));
        }
        let (length, shape) = (checked_count(&shape)?, dims(&[self.shape, &shape]));
        self.call.reserve(checked_count(&shape)?, 2 * size_of::<Bytes>())?;
        let mut all = Vec::new();
        for row in rows {
            require(row.is_some() || !defaults.is_empty(), "a feature is missing, and has no default")?;
            let mut row = row.unwrap_or_else(|| if is_padded { Vec::new() } else { defaults.clone() });
            if is_padded && row.len().is_multiple_of(stride) {
                row.resize(length, defaults[0].clone());
            }
            require(row.len() == length, "a feature has the wrong number of values")?;
            all.extend(row);
        }
        tensor(dtype, &shape, all)
    }
}

/// `ParseExample`, `ParseExampleV2` and `ParseSingleExample`.
pub(crate) fn parse(call: &Call) -> Result<Vec<Tensor>> {
    let (op, rank) = (call.op(), call.inputs[0].rank());
    require_shapes(rank == 1 && op != Op::ParseSingleExample || rank == 0 && op != Op::ParseExample)?;
    let first_default = call.inputs.len() - call.operation.dtypes("Tdense").map_or(0, <[_]>::len);
    let keys = match op {
        Op::ParseSingleExample => {
            ["sparse_keys", "dense_keys"].map(|attr| call.operation.strings(attr).unwrap_or_default()).concat()
        }
        _ => (2..first_default).map(|input| call.strings(input)).collect::<Result<Vec<_>>>()?.concat(),
    };
    let attrs = ["sparse_types", "dense_shapes", "ragged_value_types", "ragged_split_types"];
    Batch::read(call)?.features(&keys, attrs, &call.inputs[first_default..])
}
