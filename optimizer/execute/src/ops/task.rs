//! A handler's context: a node whose inputs are all live, and the current run.

use bytes::Bytes;
use grapline_ir::{DType, Op, Operation, Tensor};

use crate::{
    datum::Datum,
    error::{Result, RunError, over_limit, raised, require},
    executor::Executor,
    plan::NodeStep,
};

pub(crate) struct Task<'t, 'r, 'p> {
    pub executor: &'t mut Executor<'r, 'p>,
    pub step: &'t NodeStep<'p>,
    pub operation: &'t Operation,
    /// As many as the op's signature says, if it has one.
    pub inputs: Vec<Datum>,
}

impl<'t, 'r, 'p> Task<'t, 'r, 'p> {
    pub fn new(executor: &'t mut Executor<'r, 'p>, step: &'t NodeStep<'p>, inputs: Vec<Datum>) -> Result<Self> {
        let operation = &*step.operation;
        let fits = operation.op() == Op::Other || operation.input_count() == Some(inputs.len());
        require(fits, "the number of inputs is wrong")?;
        Ok(Self { executor, step, operation, inputs })
    }

    pub fn op(&self) -> Op {
        self.operation.op()
    }

    pub fn dtype(&self, attr: &str) -> Result<DType> {
        self.operation.dtype(attr).ok_or_else(|| missing(attr))
    }

    pub fn is_set(&self, attr: &str) -> bool {
        self.operation.flag(attr) == Some(true)
    }

    pub fn tensor(&self, input: usize) -> Result<&Tensor> {
        self.inputs[input].tensor()
    }

    pub fn take(&mut self, input: usize) -> Datum {
        std::mem::replace(&mut self.inputs[input], Datum::Token)
    }

    pub fn ints(&self, input: usize) -> Result<Vec<i64>> {
        self.tensor(input)?.to_ints().ok_or_else(|| raised("an input has the wrong dtype"))
    }

    pub fn int(&self, input: usize) -> Result<i64> {
        require(self.tensor(input)?.count() == 1, "an input is not a scalar")?;
        Ok(self.ints(input)?[0])
    }

    pub fn index(&self, input: usize) -> Result<usize> {
        index(self.int(input)?)
    }

    pub fn indices(&self, input: usize) -> Result<Vec<usize>> {
        require(self.tensor(input)?.rank() == 1, "an input is not a vector")?;
        self.ints(input)?.into_iter().map(index).collect()
    }

    pub fn strings(&self, input: usize) -> Result<&[Bytes]> {
        self.tensor(input)?.strings().ok_or_else(|| raised("an input has the wrong dtype"))
    }

    pub fn max_bytes(&self) -> usize {
        self.executor.session.limits.max_bytes
    }

    /// Charges the budget for `count` items of `width` bytes.
    pub fn reserve(&mut self, count: usize, width: usize) -> Result<()> {
        check_size(count.saturating_mul(width), self.max_bytes())?;
        self.executor.charge(count as u64)
    }

    /// The first output of a kernel.
    pub fn kernel(&mut self, operation: &Operation, inputs: &[Tensor]) -> Result<Tensor> {
        Ok(self.executor.kernel(operation, inputs)?.swap_remove(0))
    }
}

pub(super) fn missing(attr: &str) -> RunError {
    raised(format!("its attr {attr:?} is missing, or has the wrong type"))
}

pub(super) fn check_size(bytes: usize, max: usize) -> Result<()> {
    if bytes <= max { Ok(()) } else { Err(over_limit(format!("it needs more than {max} bytes"))) }
}

fn index(value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| raised("an index or a size is negative"))
}
