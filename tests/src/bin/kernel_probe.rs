//! Runs kernels for the conformance suite: as folding does, or with `--run` as the engine does.
//!
//! With `--list`, it prints the supported ops. Otherwise each request is a node that holds its encoded input tensors
//! in the attr `_inputs`, and each answer holds `outputs` and `exact`.

use std::{env, error::Error};

use grapline_eval::{EvalError, Limits, can_run, evaluate, is_exact, run, supports};
use grapline_ir::{Op, Operation};
use grapline_tests::probe::{self, Answer};

fn main() -> Result<(), Box<dyn Error>> {
    let [lists, runs] = ["--list", "--run"].map(|flag| env::args().any(|argument| argument == flag));
    if lists {
        let has_kernel = if runs { can_run } else { supports };
        Op::all().iter().filter(|&&op| has_kernel(op)).for_each(|op| println!("{}", op.name()));
        return Ok(());
    }
    probe::serve(|requests| requests.iter().map(|it| answer(it, runs).map_err(|error| format!("{error:?}"))).collect())
}

fn answer(operation: &Operation, runs: bool) -> Result<Answer, EvalError> {
    let (inputs, mut limits) = (probe::inputs(operation)?, Limits { max_bytes: 1 << 28, max_work: 1 << 32 });
    let outputs = if runs { run(operation, &inputs, &mut limits) } else { evaluate(operation, &inputs, limits) };
    Ok([probe::outputs(outputs?), vec![("exact", is_exact(operation, &inputs).into())]].concat())
}
