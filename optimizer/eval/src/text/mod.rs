//! Kernels that read the contents of strings.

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
    /// The strings of an input. Charges the budget for reading them.
    pub fn strings(&self, input: usize) -> Result<&'a [Bytes]> {
        self.charge(self.inputs[input].byte_size(), 4)?;
        self.inputs[input].strings().ok_or(NO_DTYPE)
    }

    pub fn string(&self, input: usize) -> Result<&'a Bytes> {
        require_shapes(self.inputs[input].rank() == 0)?;
        Ok(&self.strings(input)?[0])
    }

    /// Charges the budget for each string as it is produced.
    fn string_tensor(&self, shape: &[usize], strings: impl Iterator<Item = Result<Bytes>>) -> Result<Tensor> {
        let counted = |string: Bytes| self.reserve(1, size_of::<Bytes>() + string.len()).map(|()| string);
        Ok(Tensor::from_strings(shape, strings.map(|string| counted(string?)).collect::<Result<_>>()?)?)
    }
}

/// The indices and dense shape of a sparse matrix whose rows are left-aligned and have these lengths.
fn sparse_rows(lengths: &[usize]) -> [Tensor; 2] {
    let positions =
        (0..).zip(lengths).flat_map(|(row, &length)| (0..length as i64).flat_map(move |column| [row, column]));
    let widest = lengths.iter().copied().max().unwrap_or(0);
    let indices = Tensor::new::<i64>(&[lengths.iter().sum(), 2], positions.collect());
    [indices, Tensor::vector(vec![lengths.len() as i64, widest as i64])]
}
