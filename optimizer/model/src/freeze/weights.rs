//! Finds each variable's tensor in the checkpoint, and checks that it fits.

use bytes::Bytes;
use grapline_eval::Limits;
use grapline_ir::{Graph, NodeId, Op, Operation, Program, Tensor};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    restore::{self, Restoration, Saved, Source},
    slices::saved_parts,
    variables::Variable,
};
use crate::{
    checkpoint::Checkpoint,
    saved::{MetaGraph, node_of},
};

/// How each resource is restored, by its node.
pub(super) type Plan = FxHashMap<NodeId, Vec<Restoration>>;

/// `None` without a saver.
pub(super) fn plan_of_saver(program: &Program, meta: &MetaGraph) -> Result<Option<Plan>, String> {
    let restore_op = meta.def.saver_def.as_ref().and_then(|saver| node_of(&program.graph, &saver.restore_op_name));
    if restore_op.is_none() {
        return Ok(None);
    }
    let mut plan = Plan::default();
    for restoration in
        restore::restorations(program, restore_op).ok_or("its saver calls functions recursively without end")?
    {
        plan.entry(restoration.target).or_default().push(restoration);
    }
    Ok(Some(plan))
}

/// Without a saver, a variable is looked up as a slice or by its name, or else by any restore op in the graph.
pub(super) fn plan_by_names(
    program: &Program,
    meta: &MetaGraph,
    variables: &[Variable],
    checkpoint: &Checkpoint,
) -> Plan {
    let (graph, mut plan) = (&program.graph, Plan::default());
    let is_possible = |it: &Restoration| it.is_understood() && it.saved().all(|saved| checkpoint.has(&saved.key));
    for restoration in restore::restorations(program, None).into_iter().flatten().filter(is_possible) {
        plan.entry(restoration.target).or_insert_with(|| vec![restoration]);
    }
    let parts = saved_parts(graph, meta);
    let ways =
        |&id: &NodeId| parts.get(&id).map(|it| assignment(graph, id, it.clone())).into_iter().chain(by_name(graph, id));
    for variable in variables {
        if let Some(restoration) = variable.nodes.iter().flat_map(ways).find(is_possible) {
            variable.nodes.iter().for_each(|id| _ = plan.remove(id));
            plan.insert(restoration.target, vec![restoration]);
        }
    }
    plan
}

pub(super) fn by_name(graph: &Graph, target: NodeId) -> Option<Restoration> {
    let dtype = graph[target].dtype("dtype")?;
    let saved = Saved::whole(Bytes::copy_from_slice(graph[target].name().as_bytes()), dtype);
    Some(assignment(graph, target, saved))
}

pub(super) fn assignment(graph: &Graph, target: NodeId, saved: Saved) -> Restoration {
    let operation = match graph[target].op() {
        Op::VarHandleOp => Operation::new(Op::AssignVariableOp).with("dtype", saved.dtype),
        _ => Operation::new(Op::Assign).with("T", saved.dtype),
    };
    Restoration { target, operation, inputs: [Source::TopGraph(target.into()), Source::Saved(saved)].into() }
}

/// Reads the tensors that `restorations` take, in order. Checksums are verified in parallel.
pub(super) fn read(
    graph: &Graph,
    restorations: &[&Restoration],
    checkpoint: &Checkpoint,
) -> Result<Vec<Tensor>, String> {
    let wanted: Vec<_> = restorations.iter().flat_map(|it| it.saved().map(move |saved| (*it, saved))).collect();
    let read_one = |&(restoration, saved): &(&Restoration, &Saved)| {
        let tensor = checkpoint.read(&saved.key, &saved.slice).and_then(|tensor| widen(saved, tensor));
        tensor.and_then(|tensor| check_fit(graph, restoration, saved, tensor)).map_err(|problem| {
            let node = &graph[restoration.target];
            let kind = if node.op().is_variable() { "variable" } else { node.op_name() };
            format!("for the {kind} {:?}, {}", node.name(), checkpoint.error_message(&problem))
        })
    };
    // In order, so that the error is the same on any number of threads.
    wanted.par_iter().map(read_one).collect::<Vec<_>>().into_iter().collect()
}

fn widen(saved: &Saved, tensor: Tensor) -> Result<Tensor, String> {
    let limits = Limits { max_bytes: 16 * tensor.byte_size() + 1024, max_work: u64::MAX };
    let widened = saved.widening.iter().try_fold(tensor, |tensor, (operation, operand)| {
        let mut inputs = vec![tensor];
        if let Some(operand) = operand {
            inputs.push(operand.to_tensor(limits.max_bytes).ok()?);
        }
        grapline_eval::evaluate(operation, &inputs, limits).ok()?.pop()
    });
    widened.ok_or_else(|| format!("its {:?} does not fit the ops that restore it", String::from_utf8_lossy(&saved.key)))
}

fn check_fit(graph: &Graph, restoration: &Restoration, saved: &Saved, tensor: Tensor) -> Result<Tensor, String> {
    let node = &graph[restoration.target];
    let is_value = node.op().is_variable() && restoration.assigned().is_some();
    let dtype = node.dtype("dtype").filter(|_| is_value).unwrap_or(saved.dtype);
    let declared = node.shape("shape").and_then(|shape| shape.0.as_deref()).filter(|_| is_value);
    // The original `Variable` op encodes an unknown shape as a scalar's.
    let declared = declared.filter(|sizes| !(sizes.is_empty() && node.op() == Op::Variable));
    let fits = |sizes: &[i64]| {
        sizes.len() == tensor.rank() && sizes.iter().zip(tensor.shape()).all(|(&a, &b)| a < 0 || a as usize == b)
    };
    if tensor.dtype() == dtype && declared.is_none_or(fits) {
        return Ok(tensor);
    }
    Err(format!(
        "its {:?} is {}{:?}, and the model wants {dtype}{}; give the one that was saved from this model",
        String::from_utf8_lossy(&saved.key),
        tensor.dtype(),
        tensor.shape(),
        declared.map(|sizes| format!("{sizes:?}")).unwrap_or_default()
    ))
}
