//! Replaces variables with their values.

use grapline_ir::{Op, Operation, PartialShape, Program, Tensor, Value};
use rustc_hash::FxHashMap;

use super::{
    endpoints::Endpoints,
    retype::{self, ValueType},
    usage::Usages,
    variables::{FreezeDecision, Variable},
};

/// Removes everything that `endpoints` do not need, and replaces the variables. `constants` are their saved values.
pub(super) fn substitute(
    program: &mut Program,
    usages: &Usages,
    endpoints: &Endpoints,
    variables: &[Variable],
    constants: Vec<Tensor>,
) -> Result<(), String> {
    let graph = &mut program.graph;
    for variable in variables {
        if let FreezeDecision::FromInitializer(write, value) = variable.decision {
            graph.set_inputs(write, &[]);
            graph.set_operation(write, Operation::new(Op::NoOp));
            variable.nodes.iter().for_each(|&id| graph.add_control(id, value.node));
        }
    }
    let is_needed = graph.fan_in(endpoints.all());
    let unneeded: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|id| !is_needed[id.index()]).collect();
    graph.remove_all(&unneeded);

    let (mut constants, mut value_type, mut edits) = (constants.into_iter(), FxHashMap::default(), Vec::new());
    for variable in variables {
        let (value, operation, input): (ValueType, Operation, Option<Value>) = match variable.decision {
            FreezeDecision::KeepVariable(_) => continue,
            FreezeDecision::FromCheckpoint => {
                let tensor = constants.next().expect("each saved variable was read");
                let shape = PartialShape(Some(tensor.shape().iter().map(|&size| size as i64).collect()));
                (ValueType { dtype: tensor.dtype(), shape }, Operation::of_constant(tensor), None)
            }
            FreezeDecision::FromInitializer(_, value) => {
                let Some(dtype) = graph[variable.nodes[0]].dtype("dtype") else { continue };
                let identity = Operation::new(Op::Identity).with("T", dtype);
                (ValueType { dtype, shape: PartialShape(None) }, identity, Some(value))
            }
        };
        for &id in variable.nodes.iter().filter(|id| is_needed[id.index()]) {
            value_type.insert(Value::from(id), value.clone());
            edits.push((id, operation.clone(), input));
        }
    }
    retype::retype(program, usages, value_type)?;
    for (id, operation, input) in edits {
        program.graph.set_operation(id, operation);
        program.graph.set_inputs(id, input.as_slice());
    }
    program.graph.repair_colocation();
    Ok(())
}
