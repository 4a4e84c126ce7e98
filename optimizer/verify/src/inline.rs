//! Inlines function calls, so that the tensors inside them can be compared.
//!
//! This is separate from the passes' inliner, which is under test. It gives the copies the same names, `call/node`.

use grapline_ir::{Body, Graph, Node, NodeId, Op, Operation, Program, Value};
use grapline_rewrite::CallGraph;
use rustc_hash::{FxHashMap, FxHashSet};

/// A graph that would have more nodes is not inlined.
pub(super) const MAX_SIZE: u64 = 1 << 20;

/// The nodes that `roots` need once calls are inlined. Of a branch, the smallest function counts, and of a loop too.
pub(super) fn inlined_size(program: &Program, roots: Vec<NodeId>) -> u64 {
    let size = |sizes: &[u64], node: &Node| {
        let mut callees = Vec::new();
        node.for_each_function(&mut |name| callees.extend(program.function_position(name).map(|at| sizes[at])));
        callees.into_iter().min().unwrap_or(0).saturating_add(1)
    };
    let mut sizes = vec![0; program.functions().len()];
    for &position in CallGraph::of(program).callees_first() {
        let nodes = program.functions()[position].body().into_iter().flat_map(|body| body.graph.nodes());
        sizes[position] = nodes.map(|(_, node)| size(&sizes, node)).fold(0, u64::saturating_add);
    }
    let is_needed = program.graph.fan_in(roots);
    let needed = program.graph.nodes().filter(|(id, _)| is_needed[id.index()]);
    needed.map(|(_, node)| size(&sizes, node)).fold(0, u64::saturating_add)
}

/// Inlines the calls that `roots` need, recursively. Returns false if there are none. Node ids do not change.
pub(super) fn inline_calls(program: &mut Program, roots: Vec<NodeId>) -> bool {
    program.with_graph(|graph, library| {
        let is_needed = graph.fan_in(roots);
        let mut pending: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|id| is_needed[id.index()]).collect();
        // A call in a TF1 branch or loop runs its whole body there, which the inlined nodes would not.
        if pending.iter().any(|&id| graph[id].op().is_switch()) {
            return false;
        }
        let first_copy = graph.id_bound();
        // A recursive function has no size.
        while let Some(call) = pending.pop().filter(|_| ((graph.id_bound() - first_copy) as u64) < MAX_SIZE) {
            let copies = body_of(&graph[call], library).and_then(|body| inline_call(graph, call, body));
            pending.extend(copies.into_iter().flatten());
        }
        graph.id_bound() > first_copy
    })
}

fn body_of<'a>(call: &Node, library: &'a Program) -> Option<&'a Body> {
    let name = match call.op() {
        op if op.is_partitioned_call() => &call.func("f")?.name,
        Op::Other => call.op_name(),
        _ => return None,
    };
    let body = library.function(name).filter(|function| !function.is_generic())?.body()?;
    let is_plain = body.graph.nodes().all(|(_, node)| !node.op().is_control_flow() && !node.is_absent());
    (is_plain && body.args.len() == call.inputs().len() && !body.results.is_empty()).then_some(body)
}

/// The call becomes an `IdentityN` of its results. Returns the new nodes.
fn inline_call(graph: &mut Graph, call: NodeId, body: &Body) -> Option<Vec<NodeId>> {
    let returned: Vec<_> =
        body.results.iter().map(|&id| body.graph[id].inputs().first().copied()).collect::<Option<_>>()?;
    let types: Vec<_> = returned.iter().map(|&value| body.graph.dtype_of(value)).collect::<Option<_>>()?;
    let (arguments, waits) = (graph[call].inputs().to_vec(), Vec::from_iter(graph[call].controls()));
    let argument_types: Vec<_> = arguments.iter().map(|&value| graph.dtype_of(value)).collect::<Option<_>>()?;
    let (prefix, mut copies) = (graph[call].name().to_owned(), vec![call; body.graph.id_bound()]);
    let (mut made, places) = (Vec::new(), FxHashMap::<_, usize>::from_iter(body.args.iter().zip(0..)));
    let control_results = FxHashSet::from_iter(body.control_results.iter().map(|&(_, id)| id));
    for id in body.graph.topological_order().into_iter().filter(|&id| body.graph[id].op() != Op::_Retval) {
        let node = &body.graph[id];
        let (mut operation, inputs) = match places.get(&id) {
            Some(&at) => (Operation::new(Op::Identity).with("T", argument_types[at]), vec![arguments[at]]),
            None => (node.operation().clone(), Vec::from_iter(node.inputs().iter().map(|&it| copied(&copies, it)))),
        };
        operation.retain_attrs(|attr| attr.name() != Node::COLOCATION_ATTR);
        let copy = graph.add(&format!("{prefix}/{}", node.name()), operation, &inputs);
        let first = waits.iter().copied().filter(|_| node.inputs().is_empty());
        first.chain(node.controls().map(|it| copies[it.index()])).for_each(|source| graph.add_control(copy, source));
        if Body::runs_for_side_effects(node) || control_results.contains(&id) {
            graph.add_control(call, copy);
        }
        copies[id.index()] = copy;
        made.push(copy);
    }
    graph.set_operation(call, Operation::new(Op::IdentityN).with("T", types));
    graph.set_inputs(call, &Vec::from_iter(returned.into_iter().map(|value| copied(&copies, value))));
    Some(made)
}

fn copied(copies: &[NodeId], value: Value) -> Value {
    copies[value.node.index()].output(value.port())
}
