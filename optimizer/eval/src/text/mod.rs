//! Kernels that look inside strings.

pub(crate) mod edit;
pub(crate) mod example;
pub(crate) mod numbers;

use bytes::Bytes;
use grapline_ir::Tensor;

use crate::{
    Call,
    error::{NO_DTYPE, Result, require_shapes},
};

impl<'a> Call<'a> {
    /// The elements of an input, with the work of reading them accounted for.
    pub fn strings(&self, input: usize) -> Result<&'a [Bytes]> {
        self.spend(self.inputs[input].byte_size(), 4)?;
        self.inputs[input].strings().ok_or(NO_DTYPE)
    }

    pub fn string(&self, input: usize) -> Result<&'a Bytes> {
        require_shapes(self.inputs[input].rank() == 0)?;
        Ok(&self.strings(input)?[0])
    }

    /// Accounts for each string as it is made.
    fn string_tensor(&self, shape: &[usize], strings: impl Iterator<Item = Result<Bytes>>) -> Result<Tensor> {
        let counted = |string: Bytes| self.reserve(1, size_of::<Bytes>() + string.len()).map(|()| string);
        Ok(Tensor::from_strings(shape, strings.map(|string| counted(string?)).collect::<Result<_>>()?)?)
    }
}

/// The indices and the dense shape of a sparse matrix whose rows have their values at the front.
fn sparse_rows(lengths: &[usize]) -> [Tensor; 2] {
    let places = (0..).zip(lengths).flat_map(|(row, &length)| (0..length as i64).flat_map(move |column| [row, column]));
    let widest = lengths.iter().copied().max().unwrap_or(0);
    let indices = Tensor::new::<i64>(&[lengths.iter().sum(), 2], places.collect());
    [indices, Tensor::vector(vec![lengths.len() as i64, widest as i64])]
}
