//! Keeps Grappler from rewriting `x + x` where `x` is the second output of a `Switch`.
//!
//! It makes `2 * x`, and ties the 2 to the first output. The product is then dead, and the run fails. A lowered `If` or
//! `While` passes its arguments through a `Switch`, and Grappler may find two operands equal only after other rewrites.

use grapline_ir::{Graph, Node, NodeId, Op, Program, Value};

use super::{insert_before, opaque_identity};
use crate::{CallGraph, analysis::calls::callees_of, checks::lowering::is_lowered};

/// The most tensors that are visited behind one operand.
const MAX_VISITS: usize = 32;

/// What a graph's `_Arg` nodes may turn into.
#[derive(Clone, Copy, PartialEq)]
enum Arguments {
    Plain,
    /// Each has a `Switch` of its own, as loop variables do.
    OwnSwitches,
    /// A caller may pass one tensor for several.
    SharedSwitches,
}

pub(super) fn keep_operands_apart(program: &mut Program, calls: &CallGraph) {
    let mut arguments = vec![Arguments::Plain; program.functions().len()];
    let (mut lowered, mut loop_functions) = (Vec::new(), Vec::new());
    for graph in program.graphs() {
        let has_switches = graph.may_have(Op::is_switch);
        for (id, call) in graph.nodes_of(Op::is_call).filter(|&(id, _)| has_switches || is_lowered(graph, id)) {
            lowered.extend(callees_of(program, call));
            loop_functions.extend(callees_of(program, call).filter(|_| graph[id].op().is_while()));
        }
    }
    let is_reached = calls.reached_from(lowered);
    (0..arguments.len()).filter(|&at| is_reached[at]).for_each(|at| arguments[at] = Arguments::SharedSwitches);
    loop_functions.into_iter().for_each(|at| arguments[at] = Arguments::OwnSwitches);

    let sums = sums_at_risk(&program.graph, Arguments::Plain);
    separate(&mut program.graph, sums);
    for (position, arguments) in arguments.into_iter().enumerate() {
        let function = &program.functions()[position];
        let body = function.body().filter(|_| !function.is_generic() && !calls.is_compiled(position));
        let sums = body.map(|body| sums_at_risk(&body.graph, arguments)).unwrap_or_default();
        if !sums.is_empty() {
            program.with_body(position, |body, _| separate(&mut body.graph, sums));
        }
    }
}

fn separate(graph: &mut Graph, sums: Vec<NodeId>) {
    for id in sums {
        if let Some(dtype) = graph.dtype_of(id.into()) {
            insert_before(graph, id, 0, "opaque_input", opaque_identity(dtype));
        }
    }
}

fn sums_at_risk(graph: &Graph, arguments: Arguments) -> Vec<NodeId> {
    if arguments == Arguments::Plain && !graph.may_have(Op::is_switch) {
        return Vec::new();
    }
    let is_same = |a: Value, b: Value| {
        a == b || arguments == Arguments::SharedSwitches && [a, b].iter().all(|it| graph[it.node].op() == Op::_Arg)
    };
    let is_at_risk = |sum: &Node| {
        let [first, others @ ..] = sum.inputs() else { return false };
        let is_shared =
            |a| others.iter().all(|&it| switches_behind(graph, it, arguments).iter().any(|&b| is_same(a, b)));
        !others.is_empty() && switches_behind(graph, *first, arguments).into_iter().any(is_shared)
    };
    graph.nodes_of(|op| op.is_add() || op == Op::AddN).filter(|(_, sum)| is_at_risk(sum)).map(|(id, _)| id).collect()
}

/// The outputs of a `Switch` that Grappler may put in the place of `value`, by removing no-ops.
fn switches_behind(graph: &Graph, value: Value, arguments: Arguments) -> Vec<Value> {
    let (mut pending, mut found) = (vec![value], Vec::new());
    for _ in 0..MAX_VISITS {
        let Some(value) = pending.pop() else { break };
        let node = &graph[value.node];
        if node.op().is_switch() && value.port() > 0 || node.op() == Op::_Arg && arguments != Arguments::Plain {
            found.push(value);
        } else if may_be_no_op(graph, node) {
            pending.extend(node.inputs().iter().filter(|input| graph[input.node].constant().is_none()));
        }
    }
    found
}

fn may_be_no_op(graph: &Graph, node: &Node) -> bool {
    let is_neutral = |input: &Value| {
        let element = graph[input.node].constant().and_then(|constant| constant.splat());
        let number = element.and_then(|it| it.to_floats().or_else(|| Some(vec![it.to_ints()?[0] as f64])));
        matches!(number.as_deref(), Some([0.0] | [1.0]))
    };
    match node.op() {
        _ if node.is_marked_do_not_remove() => false,
        op if op.is_control_flow() || op.is_call() && !op.is_partitioned_call() => false,
        op if op.is_broadcasting() || op.is_bias_add() => node.inputs().iter().any(is_neutral),
        op => op.may_forward_input() || op.is_identity() || op.is_involution(),
    }
}
