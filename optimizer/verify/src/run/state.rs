//! Finds out whether a call changes state that a later call can see.

use grapline_ir::{DType, Effect, Graph, Node, NodeId, Op, Program};

/// Whether running `roots` may write a variable, a table, a queue or any other resource that outlasts the run.
pub(crate) fn writes_state(program: &Program, roots: Vec<NodeId>) -> bool {
    reaches(program, roots, |graph, node| is_write(program, graph, node))
}

/// Whether `roots` need a node that `is_wanted` accepts, in the top graph or in a function.
pub(crate) fn reaches(program: &Program, roots: Vec<NodeId>, mut is_wanted: impl FnMut(&Graph, &Node) -> bool) -> bool {
    let is_needed = program.graph.fan_in(roots);
    let (mut pending, mut seen) = (vec![(&program.graph, true)], vec![false; program.functions().len()]);
    while let Some((graph, is_top)) = pending.pop() {
        for (_, node) in graph.nodes().filter(|(id, _)| !is_top || is_needed[id.index()]) {
            if is_wanted(graph, node) {
                return true;
            } else if node.names_functions() {
                node.for_each_function(&mut |name| {
                    let new = program.function_position(name).filter(|&at| !std::mem::replace(&mut seen[at], true));
                    pending.extend(new.and_then(|at| Some((&program.functions()[at].body()?.graph, false))));
                });
            }
        }
    }
    false
}

pub(crate) fn for_each_reached(program: &Program, roots: Vec<NodeId>, mut visit: impl FnMut(&Graph, &Node)) {
    reaches(program, roots, |graph, node| {
        visit(graph, node);
        false
    });
}

fn is_write(program: &Program, graph: &Graph, node: &Node) -> bool {
    use Op::*;
    if node.effect() < Effect::Writes {
        return false;
    }
    let is_call = match node.op() {
        op if op.is_call() => true,
        Other => program.function(node.op_name()).is_some(),
        RefIdentity | RefSelect | _Retval | DisableCopyOnRead | LookupTableExport | LookupTableExportV2 => {
            return false;
        }
        op if op.is_control_flow() => return false,
        // These last for one run.
        op if op.is_tensor_array() || op.name().starts_with("Stack") => return false,
        _ => false,
    };
    // A call is judged by its functions, unless they are opaque.
    let mut is_suspect = !is_call;
    node.for_each_function(&mut |name| is_suspect |= program.function(name).is_some_and(|it| it.body().is_none()));
    let is_state = |(index, &input)| {
        graph.dtype_of(input) == Some(DType::Resource) || node.input_arg(index).is_some_and(|(arg, _)| arg.is_ref)
    };
    is_suspect && node.inputs().iter().enumerate().any(is_state)
}
