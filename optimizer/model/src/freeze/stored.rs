//! Keeps the saving of `--store-weights` when a frozen folder is frozen again.

use grapline_ir::{DType, Graph, NodeId, Op, Operation, Value};

/// A variable that the saver widens as it restores it.
struct Widened {
    assign: NodeId,
    /// The `Cast`, and then any `Mul` by a constant.
    steps: Vec<NodeId>,
    restored: Value,
    dtype: DType,
}

/// Moves the widening from the saver to each read, so that the constant which takes the variable's place is narrow.
pub(super) fn keep_narrow(graph: &mut Graph) {
    let assignments = graph.nodes_of(|op| op == Op::AssignVariableOp);
    for found in Vec::from_iter(assignments.filter_map(|(id, _)| widened(graph, id))) {
        let Widened { assign, steps, restored, dtype } = found;
        let handle = graph[assign].inputs()[0];
        let reads = Vec::from_iter(graph.uses_of(handle).map(|used| used.node).filter(|&id| id != assign));
        for id in [handle.node, assign] {
            let mut operation = graph[id].operation().clone().with("dtype", dtype);
            operation.forget_shapes();
            graph.set_operation(id, operation);
        }
        graph.set_input(assign, 1, restored);
        for read in reads {
            let name = format!("{}/stored", graph[read].name());
            let mut value = graph.add(&name, Operation::new(Op::ReadVariableOp).with("dtype", dtype), &[handle]);
            for (at, &step) in steps.iter().enumerate() {
                let (operation, mut inputs) = (graph[step].operation().clone(), graph[step].inputs().to_vec());
                inputs[0] = value.into();
                if at + 1 < steps.len() {
                    value = graph.add(&format!("{name}/widened"), operation, &inputs);
                } else {
                    graph.set_operation(read, operation);
                    graph.set_inputs(read, &inputs);
                }
            }
        }
    }
}

fn widened(graph: &Graph, assign: NodeId) -> Option<Widened> {
    let &[handle, value] = graph[assign].inputs() else { return None };
    let steps = match (graph[value.node].op(), graph[value.node].inputs()) {
        (Op::Mul, [cast, scale]) if graph[scale.node].op() == Op::Const => vec![cast.node, value.node],
        _ => vec![value.node],
    };
    let (cast, mut uses) = (&graph[steps[0]], graph.uses_of(handle));
    let &[restored] = cast.inputs() else { return None };
    let is_widened = cast.op() == Op::Cast
        && graph[restored.node].op() == Op::RestoreV2
        && graph[handle.node].op() == Op::VarHandleOp
        && uses.all(|used| used.node == assign || graph[used.node].op() == Op::ReadVariableOp);
    is_widened.then_some(Widened { assign, steps, restored, dtype: graph.dtype_of(restored)? })
}
