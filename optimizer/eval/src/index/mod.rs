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
    /// For each coordinate, the number of its slice.
    places: Vec<usize>,
}

impl<'a> Coordinates<'a> {
    fn read(call: &Call<'a>, input: usize, shape: &'a [usize]) -> Result<Self> {
        if !matches!(call.text("bad_indices_policy")?, "" | "DEFAULT" | "ERROR" | "IGNORE") {
            return Err(EvalError::Invalid("the policy for bad indices is unknown"));
        }
        let (&depth, outer) = call.inputs[input].shape().split_last().ok_or(BAD_SHAPES)?;
        let (indexed, slice) = shape.split_at_checked(depth).ok_or(BAD_SHAPES)?;
        limit_rank(depth, 7)?;
        let places = flat_places(call, &call.ints(input)?, product(outer), indexed).map_err(|error| match error {
            EvalError::Invalid(_) if call.text("bad_indices_policy") == Ok("IGNORE") => {
                EvalError::Unsupported("bad indices that are ignored")
            }
            error => error,
        })?;
        Ok(Self { outer, slice, places })
    }
}

/// The row-major places of `count` coordinates into `shape`.
fn flat_places(call: &Call, coordinates: &[i64], count: usize, shape: &[usize]) -> Result<Vec<usize>> {
    call.reserve(count, size_of::<usize>())?;
    let place = |number: usize| {
        let mut pairs = coordinates[number * shape.len()..].iter().zip(shape);
        pairs.try_fold(0, |place, (&value, &size)| Ok(place * size + index(value, size)?))
    };
    (0..count).map(place).collect()
}
