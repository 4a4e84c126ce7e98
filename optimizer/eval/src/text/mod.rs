//! Kernels that read the contents of strings.

pub(crate) mod base64;
pub(crate) mod cross;
pub(crate) mod csv;
pub(crate) mod edit;
pub(crate) mod example;
pub(crate) mod hash;
pub(crate) mod join;
pub(crate) mod numbers;
pub(crate) mod script;
pub(crate) mod sequence_example;
pub(crate) mod substring;
pub(crate) mod template;
pub(crate) mod unicode;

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

    /// Charges the budget before it joins, since parts may repeat.
    fn join<'p>(&self, parts: impl Iterator<Item = &'p [u8]>, separator: &[u8]) -> Result<Bytes> {
        let parts: Vec<_> = parts.collect();
        self.reserve(size_of::<Bytes>() + parts.iter().map(|part| part.len() + separator.len()).sum::<usize>(), 1)?;
        self.charge(parts.len(), 1).map(|()| parts.join(separator).into())
    }
}

/// The indices and dense shape of a sparse matrix whose rows are left-aligned and have these lengths.
pub(crate) fn sparse_rows(lengths: &[usize]) -> [Tensor; 2] {
    let positions =
        (0..).zip(lengths).flat_map(|(row, &length)| (0..length as i64).flat_map(move |column| [row, column]));
    let widest = lengths.iter().copied().max().unwrap_or(0);
    let indices = Tensor::new::<i64>(&[lengths.iter().sum(), 2], positions.collect());
    [indices, Tensor::vector(vec![lengths.len() as i64, widest as i64])]
}

/// The first tensor of every feature, then the second, and so on.
pub(crate) fn by_part<const PARTS: usize>(features: &[[Tensor; PARTS]]) -> Vec<Tensor> {
    (0..PARTS).flat_map(|part| features.iter().map(move |feature| feature[part].clone())).collect()
}
