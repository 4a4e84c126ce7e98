//! The edit that freezing comes down to.

use grapline_ir::{Op, Operation, PartialShape, Program, Tensor, Value};
use rustc_hash::FxHashMap;

use super::{
    ends::Ends,
    retype::{self, Held},
    usage::Usages,
    variables::{Fate, Variable},
};

/// Removes all that `ends` do not need, and puts values in the place of variables. `constants` are the saved ones.
pub(super) fn substitute(
    program: &mut Program,
    usages: &Usages,
    ends: &Ends,
    variables: &[Variable],
    constants: Vec<Tensor>,
) -> Result<(), String> {
    let graph = &mut program.graph;
    for variable in variables {
        if let Fate::Initialized(write, value) = variable.fate {
            graph.set_inputs(write, &[]);
            graph.set_operation(write, Operation::new(Op::NoOp));
            variable.nodes.iter().for_each(|&id| graph.add_control(id, value.node));
        }
    }
    let is_needed = graph.fan_in(ends.all());
    let unneeded: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|id| !is_needed[id.index()]).collect();
    graph.remove_all(&unneeded);

    let (mut constants, mut held, mut edits) = (constants.into_iter(), FxHashMap::default(), Vec::new());
    for variable in variables {
        let (value, operation, input): (Held, Operation, Option<Value>) = match variable.fate {
            Fate::Stays(_) => continue,
            Fate::Saved => {
                let tensor = constants.next().expect("each saved variable was read");
                let shape = PartialShape(Some(tensor.shape().iter().map(|&size| size as i64).collect()));
                (Held { dtype: tensor.dtype(), shape }, Operation::of_constant(tensor), None)
            }
            Fate::Initialized(_, value) => {
                let Some(dtype) = graph[variable.nodes[0]].dtype("dtype") else { continue };
                (Held { dtype, shape: PartialShape(None) }, Operation::new(Op::Identity).with("T", dtype), Some(value))
            }
        };
        for &id in variable.nodes.iter().filter(|id| is_needed[id.index()]) {
            held.insert(Value::from(id), value.clone());
            edits.push((id, operation.clone(), input));
        }
    }
    retype::retype(program, usages, held)?;
    for (id, operation, input) in edits {
        program.graph.set_operation(id, operation);
        program.graph.set_inputs(id, input.as_slice());
    }
    program.graph.mend_colocation();
    Ok(())
}
