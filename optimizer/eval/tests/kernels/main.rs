//! Kernels, through the crate's API. The conformance suite compares them with TensorFlow's.

mod declined;
mod docs;
mod fuzz;
mod large;
mod running;
mod values;

use grapline_eval::{EvalError, Limits, evaluate};
use grapline_ir::{Element, Op, Operation, Tensor};

const LIMITS: Limits = Limits { max_bytes: 1 << 26, max_work: 1 << 30 };

/// The operation with the attrs that its inputs imply. It may have one list of inputs, or two of one length.
fn typed(mut operation: Operation, inputs: &[Tensor]) -> Operation {
    let args = &operation.op().signature().unwrap().definition().input_arg;
    let lists = args.iter().filter(|arg| !arg.number_attr.is_empty()).count();
    let (length, mut first) = ((inputs.len() + lists).saturating_sub(args.len()) / lists.max(1), 0);
    for arg in args {
        if let Some(input) = inputs.get(first).filter(|_| !arg.type_attr.is_empty()) {
            operation = operation.with(&arg.type_attr, input.dtype());
        }
        if arg.number_attr.is_empty() {
            first += 1;
        } else {
            operation = operation.with(&arg.number_attr, length as i64);
            first += length;
        }
    }
    operation
}

fn run_all(operation: Operation, inputs: &[Tensor]) -> Result<Vec<Tensor>, EvalError> {
    evaluate(&typed(operation, inputs), inputs, LIMITS)
}

fn run_with(operation: Operation, inputs: &[Tensor]) -> Result<Tensor, EvalError> {
    Ok(run_all(operation, inputs)?.remove(0))
}

fn run(op: Op, inputs: &[Tensor]) -> Result<Tensor, EvalError> {
    run_with(Operation::new(op), inputs)
}

fn s<T: Element>(element: T) -> Tensor {
    Tensor::scalar(element)
}

fn v<T: Element, const N: usize>(elements: [T; N]) -> Tensor {
    Tensor::vector(elements.to_vec())
}

fn m<T: Element, const ROWS: usize, const COLUMNS: usize>(rows: [[T; COLUMNS]; ROWS]) -> Tensor {
    Tensor::new(&[ROWS, COLUMNS], rows.concat())
}

fn texts(texts: &[&'static str]) -> Tensor {
    Tensor::from_strings(&[texts.len()], texts.iter().map(|&text| text.into()).collect()).unwrap()
}
