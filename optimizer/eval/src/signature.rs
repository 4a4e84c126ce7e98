//! The checks that TensorFlow makes before a kernel runs. Kernels rely on them for the count and dtypes of inputs.

use grapline_ir::{DType, Operation, Tensor};

use crate::{
    EvalError,
    buffer::checked_count,
    error::{NO_DTYPE, NO_KERNEL, Result, require},
};

/// A set of dtypes.
#[derive(Clone, Copy)]
pub(crate) struct DTypes(u64);

impl DTypes {
    pub const fn of(dtypes: &[DType]) -> Self {
        match dtypes {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, dtype: DType) -> Self {
        Self(self.0 & !Self::of(&[dtype]).0)
    }

    pub fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u8 & 1 == 1
    }
}

/// `dtypes` are those that the kernel supports for the attr `T` or `Tparams`.
pub(crate) fn check(operation: &Operation, inputs: &[Tensor], dtypes: DTypes) -> Result<()> {
    const BAD_ATTR: &str = "an attr is missing, or has a value that the op does not allow";
    let signature = operation.signature().ok_or(NO_KERNEL)?;
    for attr in &signature.definition().attr {
        let name = attr.name.as_str();
        match attr.r#type.as_str() {
            "type" => {
                let dtype = operation.dtype(name).ok_or(EvalError::Invalid(BAD_ATTR))?;
                require(signature.allows(name, dtype), BAD_ATTR)?;
                if matches!(name, "T" | "Tparams") && !dtypes.contains(dtype) {
                    return Err(NO_DTYPE);
                }
            }
            "int" if attr.has_minimum => require(operation.int(name) >= Some(attr.minimum), BAD_ATTR)?,
            _ => require(operation.attr(name).is_some(), BAD_ATTR)?,
        }
    }
    require(operation.input_count() == Some(inputs.len()), "the number of inputs is wrong")?;
    for (index, input) in inputs.iter().enumerate() {
        require(operation.input_type(index) == Some(input.dtype()), "an input has the wrong dtype")?;
        checked_count(input.shape())?;
    }
    Ok(())
}
