//! Interns strings, so that kernels see integer ids. Equal strings get equal ids, and the empty string gets 0.

use std::collections::HashMap;

use bytes::Bytes;
use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call,
    elementwise::broadcast_shape,
    error::{NO_DTYPE, Result},
    table::Kernel,
    view::View,
};

pub(crate) fn evaluate(call: &Call, kernel: &Kernel) -> Result<Vec<Tensor>> {
    if call.op() == Op::Cast {
        return Err(NO_DTYPE);
    }
    let mut pool = Pool { strings: vec![Bytes::new()], numbers: HashMap::from([(&[][..], 0)]) };
    let inputs: Vec<_> = call.inputs.iter().map(|input| pool.intern(call, input)).collect::<Result<_>>()?;
    let call = Call { inputs: &inputs, ..*call };
    if call.op() == Op::Add {
        return Ok(vec![pool.joined(&call)?]);
    }
    let mut outputs = kernel.run(&call)?;
    for (port, output) in outputs.iter_mut().enumerate() {
        if call.operation.output_type(port) == Some(DType::String) {
            *output = Tensor::from_strings(output.shape(), pool.to_strings(&call, output)?)?;
        }
    }
    Ok(outputs)
}

struct Pool<'a> {
    strings: Vec<Bytes>,
    numbers: HashMap<&'a [u8], u64>,
}

impl<'a> Pool<'a> {
    fn intern(&mut self, call: &Call, tensor: &'a Tensor) -> Result<Tensor> {
        let Some(strings) = tensor.strings() else { return Ok(tensor.clone()) };
        call.reserve(strings.len(), size_of::<u64>())?;
        let number = |string: &'a Bytes| {
            *self.numbers.entry(string).or_insert_with(|| {
                self.strings.push(string.clone());
                self.strings.len() as u64 - 1
            })
        };
        Ok(Tensor::new(tensor.shape(), strings.iter().map(number).collect()))
    }

    /// Maps ids back to strings. Each repeat of a string is charged in full, since a file stores it in full.
    fn to_strings(&self, call: &Call, numbers: &Tensor) -> Result<Vec<Bytes>> {
        let numbers = numbers.elements::<u64>().ok_or(NO_DTYPE)?;
        let strings = numbers.iter().map(|&number| &self.strings[number as usize]);
        strings.clone().try_for_each(|string| call.reserve(1, size_of::<Bytes>() + string.len()))?;
        Ok(strings.cloned().collect())
    }

    /// `Add` concatenates strings.
    fn joined(&self, call: &Call) -> Result<Tensor> {
        let shape = broadcast_shape(&[&call.inputs[0], &call.inputs[1]])?;
        let side =
            |side: &Tensor| self.to_strings(call, &call.viewed(side, &View::of(side.shape()).broadcast(&shape))?);
        let (heads, tails) = (side(&call.inputs[0])?, side(&call.inputs[1])?);
        let joined = heads.iter().zip(&tails).map(|(head, tail)| [&head[..], tail].concat().into());
        Ok(Tensor::from_strings(&shape, joined.collect())?)
    }
}
