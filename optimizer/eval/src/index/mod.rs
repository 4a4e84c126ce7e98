//! Kernels that read or write at indices given by a tensor.

pub(crate) mod gather;
pub(crate) mod scatter;
pub(crate) mod segment;

use crate::{
    Call, EvalError,
    call::{index, product},
    error::{BAD_SHAPES, Result, limit_rank},
};

/// An input whose last axis holds coordinates into the leading axes of some shape.
struct Coordinates<'a> {
    /// The other axes of the input.
    outer: &'a [usize],
    /// The axes of the shape that are not indexed.
    slice: &'a [usize],
    /// For each coordinate, the flat index of its slice.
    positions: Vec<usize>,
}

impl<'a> Coordinates<'a> {
    fn read(call: &Call<'a>, input: usize, shape: &'a [usize]) -> Result<Self> {
        if !matches!(call.text("bad_indices_policy")?, "" | "DEFAULT" | "ERROR" | "IGNORE") {
            return Err(EvalError::Invalid("bad_indices_policy is invalid"));
        }
        let (&depth, outer) = call.inputs[input].shape().split_last().ok_or(BAD_SHAPES)?;
        let (indexed, slice) = shape.split_at_checked(depth).ok_or(BAD_SHAPES)?;
        limit_rank(depth, 7)?;
        let positions =
            flat_indices(call, &call.ints(input)?, product(outer), indexed).map_err(|error| match error {
                EvalError::Invalid(_) if call.text("bad_indices_policy") == Ok("IGNORE") => {
                    EvalError::Unsupported("out-of-range indices with the policy IGNORE")
                }
                error => error,
            })?;
        Ok(Self { outer, slice, positions })
    }
}

/// The row-major flat indices of `count` coordinates into `shape`.
fn flat_indices(call: &Call, coordinates: &[i64], count: usize, shape: &[usize]) -> Result<Vec<usize>> {
    call.reserve(count, size_of::<usize>())?;
    let position = |number: usize| {
        let mut pairs = coordinates[number * shape.len()..].iter().zip(shape);
        pairs.try_fold(0, |position, (&value, &size)| Ok(position * size + index(value, size)?))
    };
    (0..count).map(position).collect()
}
