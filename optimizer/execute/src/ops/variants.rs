//! Ordinary ops on variants. Gradients of loops and branches zero and add TensorLists and optionals.

use grapline_ir::{DType, Op, Operation, Tensor};

use super::{Outputs, Task, one};
use crate::{
    datum::Datum,
    error::{Result, raised, require, unsupported},
};

const NOT_SUMMABLE: &str = "its inputs are not TensorLists or optionals";

/// The handler of an op that has a kernel for other dtypes, if it is given variants.
pub(crate) fn variant_handler(operation: &Operation) -> Option<fn(Task) -> Outputs> {
    let handler = match operation.op() {
        Op::ZerosLike => zeros_like,
        Op::AddN => add_n,
        Op::Shape | Op::Size | Op::Reshape | Op::ExpandDims | Op::Pack | Op::StridedSlice => on_ragged,
        _ => return None,
    };
    (operation.dtype("T") == Some(DType::Variant)).then_some(handler)
}

/// Encoded ragged tensors are held as strings.
fn on_ragged(task: Task) -> Outputs {
    let inputs = task.inputs.iter().map(|input| input.tensor().cloned()).collect::<Result<Vec<_>>>()?;
    let outputs = task.executor.kernel(&task.operation.clone().with("T", DType::String), &inputs)?;
    Ok(outputs.into_iter().map(Datum::from).collect())
}

impl Task<'_, '_, '_> {
    pub(super) fn sum(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        require(a.shape() == b.shape(), "the terms differ in shape")?;
        self.kernel(&Operation::new(Op::AddV2).with("T", a.dtype()), &[a.clone(), b.clone()])
    }

    fn zeroed(&mut self, datum: &Datum) -> Result<Datum> {
        Ok(match datum {
            Datum::Tensor(tensor) => self.zeros(tensor.dtype(), tensor.shape())?.into(),
            Datum::Optional(None) => Datum::Optional(None),
            Datum::Optional(Some(parts)) => {
                Datum::Optional(Some(parts.iter().map(|it| self.zeroed(it)).collect::<Result<_>>()?))
            }
            Datum::List(list) => {
                self.executor.charge(list.len() as u64)?;
                let mut zeros = (**list).clone();
                for index in 0..list.len() {
                    let item = list.get(index)?.map(|item| self.zeros(item.dtype(), item.shape()));
                    zeros.set(index, item.transpose()?, false)?;
                }
                zeros.into()
            }
            _ => return Err(unsupported(NOT_SUMMABLE)),
        })
    }

    /// An unset element of a list counts as zeros.
    fn added(&mut self, a: &Datum, b: &Datum) -> Result<Datum> {
        Ok(match (a, b) {
            (Datum::Tensor(a), Datum::Tensor(b)) => self.sum(a, b)?.into(),
            (Datum::Optional(None), Datum::Optional(None)) => Datum::Optional(None),
            (Datum::Optional(Some(a)), Datum::Optional(Some(b))) if a.len() == b.len() => {
                Datum::Optional(Some(a.iter().zip(b.iter()).map(|(a, b)| self.added(a, b)).collect::<Result<_>>()?))
            }
            (Datum::Optional(_), Datum::Optional(_)) => return Err(raised("the optionals hold different values")),
            (Datum::List(a), Datum::List(b)) => {
                require(a.len() == b.len() && a.dtype == b.dtype, "the lists differ in length or dtype")?;
                self.executor.charge(a.len() as u64)?;
                let mut sums = (**a).clone();
                sums.shape = a.shape.merged(&b.shape)?;
                for index in 0..a.len() {
                    let sum = match (a.get(index)?, b.get(index)?) {
                        (Some(a), Some(b)) => Some(self.sum(a, b)?),
                        (a, b) => a.or(b).cloned(),
                    };
                    sums.set(index, sum, false)?;
                }
                sums.into()
            }
            _ => return Err(unsupported(NOT_SUMMABLE)),
        })
    }

    fn summable(&mut self, input: usize) -> Result<Datum> {
        Some(self.take(input)).filter(|it| it.tensor().is_err()).ok_or_else(|| unsupported(NOT_SUMMABLE))
    }
}

fn zeros_like(mut task: Task) -> Outputs {
    let datum = task.summable(0)?;
    one(task.zeroed(&datum)?)
}

fn add_n(mut task: Task) -> Outputs {
    require(!task.inputs.is_empty(), "it has no inputs")?;
    let mut sum = task.summable(0)?;
    for input in 1..task.inputs.len() {
        let term = task.summable(input)?;
        sum = task.added(&sum, &term)?;
    }
    one(sum)
}
