//! A kernel's context: its attrs, its inputs, and the remaining budget.

use std::cell::Cell;

use grapline_ir::{DType, Dims, Op, Operation, Tensor};

use crate::{
    EvalError, Limits, Mode,
    buffer::typed,
    elementwise::cast::converted,
    error::{BAD_INDEX, NO_DTYPE, Result, require_shapes},
    geometry::normalize_axis,
};

pub(crate) const BAD_ATTR: EvalError = EvalError::Invalid("an attr has the wrong type");

pub(crate) struct Call<'a> {
    pub operation: &'a Operation,
    pub inputs: &'a [Tensor],
    pub mode: Mode,
    pub limits: &'a Cell<Limits>,
}

impl<'a> Call<'a> {
    pub fn op(&self) -> Op {
        self.operation.op()
    }

    /// Runs another op as a step of this one, within its limits.
    pub fn nested(&self, operation: &Operation, inputs: &[Tensor]) -> Result<Tensor> {
        let mut left = self.limits.get();
        let output = crate::run(operation, inputs, &mut left)?.swap_remove(0);
        self.limits.set(left);
        Ok(output)
    }

    /// [`Self::nested`], for an op whose only attr without a default is `T`.
    pub fn apply(&self, op: Op, inputs: &[&Tensor]) -> Result<Tensor> {
        let inputs: Vec<_> = inputs.iter().copied().cloned().collect();
        self.nested(&Operation::new(op).with("T", inputs[0].dtype()), &inputs)
    }

    /// Charges the budget for `count` items of `width` bytes, and for the work of writing them.
    pub fn reserve(&self, count: usize, width: usize) -> Result<()> {
        let bytes = count.checked_mul(width).filter(|&bytes| isize::try_from(bytes).is_ok());
        let max_bytes =
            bytes.and_then(|bytes| self.limits.get().max_bytes.checked_sub(bytes)).ok_or(EvalError::TooLarge)?;
        self.limits.set(Limits { max_bytes, ..self.limits.get() });
        self.charge(count, 1)
    }

    /// Charges the budget for `count` steps of `cost` operations.
    pub fn charge(&self, count: usize, cost: usize) -> Result<()> {
        let work = (count as u64).saturating_mul(cost as u64);
        let max_work = self.limits.get().max_work.checked_sub(work).ok_or(EvalError::TooLarge)?;
        self.limits.set(Limits { max_work, ..self.limits.get() });
        Ok(())
    }

    pub fn int(&self, attr: &str) -> Result<i64> {
        self.operation.int(attr).ok_or(BAD_ATTR)
    }

    pub fn int_list(&self, attr: &str) -> Result<&'a [i64]> {
        self.operation.ints(attr).ok_or(BAD_ATTR)
    }

    pub fn strides(&self) -> Result<&'a [i64]> {
        self.operation.strides().ok_or(BAD_ATTR)
    }

    pub fn float(&self, attr: &str) -> Result<f32> {
        self.operation.float(attr).ok_or(BAD_ATTR)
    }

    pub fn flag(&self, attr: &str) -> Result<bool> {
        self.operation.flag(attr).ok_or(BAD_ATTR)
    }

    pub fn text(&self, attr: &str) -> Result<&'a str> {
        self.operation.text(attr).ok_or(BAD_ATTR)
    }

    pub fn bytes(&self, attr: &str) -> Result<&'a [u8]> {
        self.operation.bytes(attr).map(|bytes| &bytes[..]).ok_or(BAD_ATTR)
    }

    pub fn dtype(&self, attr: &str) -> Result<DType> {
        self.operation.dtype(attr).ok_or(BAD_ATTR)
    }

    /// The elements of an `int32` or `int64` input. Few of TensorFlow's kernels accept other index types.
    pub fn ints(&self, input: usize) -> Result<Vec<i64>> {
        if !matches!(self.inputs[input].dtype(), DType::I32 | DType::I64) {
            return Err(NO_DTYPE);
        }
        self.ints_of_any_width(input)
    }

    pub fn ints_of_any_width(&self, input: usize) -> Result<Vec<i64>> {
        self.reserve(self.inputs[input].count(), size_of::<i64>())?;
        self.inputs[input].to_ints().ok_or(NO_DTYPE)
    }

    /// The elements of an input that must have this shape.
    pub fn ints_shaped(&self, input: usize, shape: &[usize]) -> Result<Vec<i64>> {
        require_shapes(self.inputs[input].shape() == shape)?;
        self.ints(input)
    }

    pub fn scalar(&self, input: usize) -> Result<i64> {
        Ok(self.ints_shaped(input, &[])?[0])
    }

    /// The value of an integer input that is a scalar or a vector of length 1.
    pub fn single_int(&self, input: usize) -> Result<i64> {
        require_shapes(self.inputs[input].count() == 1)?;
        Ok(self.scalar_or_vector(input)?[0])
    }

    pub fn vector(&self, input: usize) -> Result<Vec<i64>> {
        self.ints_shaped(input, &[self.inputs[input].count()])
    }

    pub fn scalar_or_vector(&self, input: usize) -> Result<Vec<i64>> {
        require_shapes(self.inputs[input].rank() <= 1)?;
        self.ints(input)
    }

    /// The value of a float input that is a scalar or a vector of length 1.
    pub fn single_float(&self, input: usize) -> Result<f64> {
        require_shapes(self.inputs[input].count() == 1 && self.inputs[input].rank() <= 1)?;
        Ok(self.inputs[input].to_floats().ok_or(NO_DTYPE)?[0])
    }

    /// The elements of a real input, for a kernel that has one version for all dtypes.
    pub fn floats(&self, input: usize) -> Result<Vec<f64>> {
        self.reserve(self.inputs[input].count(), size_of::<f64>())?;
        Ok(typed(&converted(self, &self.inputs[input], DType::F64)?)?.into_owned())
    }

    /// The results of such a kernel, cast to `dtype`.
    pub fn float_tensor(&self, dtype: DType, shape: &[usize], values: Vec<f64>) -> Result<Tensor> {
        converted(self, &Tensor::new(shape, values), dtype)
    }

    /// Reads a vector input as a shape.
    pub fn shape(&self, input: usize) -> Result<Dims> {
        self.vector(input)?.into_iter().map(size).collect()
    }

    /// A tensor of `int32` or `int64`.
    pub fn int_tensor(&self, dtype: DType, shape: &[usize], values: &[i64]) -> Result<Tensor> {
        self.reserve(values.len(), dtype.size().ok_or(NO_DTYPE)?)?;
        Tensor::from_ints(dtype, shape, values).ok_or(EvalError::Unsupported("an index of this dtype and size"))
    }
}

pub(crate) fn size(value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| EvalError::Invalid("a size is negative"))
}

/// `values` as sizes, with `placeholder` for the first -1, and the index of that -1.
pub(crate) fn sizes_with_inferred(values: &[i64], placeholder: usize) -> Result<(Dims, Option<usize>)> {
    let inferred = values.iter().position(|&size| size == -1);
    let size = |(at, &value): (usize, &i64)| if Some(at) == inferred { Ok(placeholder) } else { size(value) };
    Ok((values.iter().enumerate().map(size).collect::<Result<_>>()?, inferred))
}

pub(crate) fn axis(value: i64, rank: usize) -> Result<usize> {
    normalize_axis(value, rank).ok_or(EvalError::Invalid("an axis is out of range"))
}

/// Checks that an index is in `0..count`.
pub(crate) fn index(value: i64, count: usize) -> Result<usize> {
    usize::try_from(value).ok().filter(|&index| index < count).ok_or(BAD_INDEX)
}

pub(crate) fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

/// Concatenates shapes.
pub(crate) fn dims(parts: &[&[usize]]) -> Dims {
    parts.iter().flat_map(|part| part.iter().copied()).collect()
}
