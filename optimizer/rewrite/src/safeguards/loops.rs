//! Keeps TensorFlow's executor from stalling in a loop whose body no longer uses a resource.
//!
//! A lowered `While` passes a resource in through a constant `Enter`. If that has no consumer and is the last input to
//! arrive, the first iteration never completes. The loop then stops after `parallel_iterations` iterations, and the
//! model silently returns empty tensors. So the condition is made to depend on such a resource.

use grapline_ir::{Body, DType, Graph, NodeId, Op, Program};

use super::opaque_identity;
use crate::{CallGraph, CallKind, checks::lowering::LOWER};

/// `has_changed` says for each function whether it or a callee was edited.
pub(super) fn use_resources(program: &mut Program, calls: &CallGraph, has_changed: &[bool]) {
    let loops = program.graphs().flat_map(|graph| graph.nodes_of(Op::is_while));
    let loops = loops.filter(|(_, node)| node.flag(LOWER) == Some(true)).filter_map(|(_, node)| {
        let position = |attr| program.function_position(&node.func(attr)?.name);
        Some([position("cond")?, position("body")?]).filter(|both| both.iter().any(|&it| has_changed[it]))
    });
    let loops: Vec<_> = loops.collect();
    if loops.is_empty() {
        return;
    }
    // For each function and argument: whether it is a resource that no stateful op uses.
    let mut is_unused = vec![Vec::new(); program.functions().len()];
    for &position in calls.callees_first() {
        let Some(Body { graph, args, .. }) = program.functions()[position].body() else { continue };
        let is_resource = |arg: NodeId| graph.dtype_of(arg.into()) == Some(DType::Resource);
        let args = args.iter().map(|&arg| is_resource(arg) && !is_used(program, &is_unused, graph, arg));
        is_unused[position] = args.collect();
    }
    for [condition, body] in loops {
        let both = is_unused[condition].iter().zip(&is_unused[body]).enumerate();
        let unused: Vec<_> = both.filter(|(_, (a, b))| **a && **b).map(|(index, _)| index).collect();
        for index in unused {
            program.with_body(condition, |condition, _| depend_on(condition, index));
            is_unused[condition][index] = false;
        }
    }
}

fn is_used(program: &Program, is_unused: &[Vec<bool>], graph: &Graph, resource: NodeId) -> bool {
    let mut pending = vec![resource];
    while let Some(id) = pending.pop() {
        for used in graph[id].uses() {
            let consumer = &graph[used.node];
            let is_use = match CallKind::of(consumer) {
                Some((kind, functions)) => functions.iter().any(|function| {
                    let flags = program.function_position(&function.name).map(|position| &is_unused[position]);
                    flags.and_then(|flags| flags.get(used.index().checked_sub(kind.skipped())?)) != Some(&true)
                }),
                None if consumer.op() == Op::Identity => {
                    pending.push(used.node);
                    consumer.is_marked_do_not_remove() && !consumer.is_unused()
                }
                None => {
                    consumer.op() != Op::_Retval && consumer.signature().is_none_or(|it| it.definition().is_stateful)
                }
            };
            if is_use {
                return true;
            }
        }
    }
    false
}

fn depend_on(Body { graph, args, results, .. }: &mut Body, index: usize) {
    let Some((&result, &predicate)) = results.first().and_then(|it| Some((it, graph[*it].inputs().first()?))) else {
        return;
    };
    let Some(dtype) = graph.dtype_of(predicate) else { return };
    let name = graph[args[index]].name().to_owned();
    let resource = graph.add(&format!("{name}/used"), opaque_identity(DType::Resource), &[args[index].into()]);
    let predicate = graph.add(&format!("{name}/predicate"), opaque_identity(dtype), &[predicate]);
    graph.add_control(predicate, resource);
    graph.set_input(result, 0, predicate.into());
}
