use grapline_ir::{Body, Function};
use grapline_rewrite::asks_for_xla;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "inline",
    summary: "Inlines a call. The new nodes are named `call/node`. At `safe`, ignores attrs that forbid inlining, such as XLA's, if the target does not accept the call. At `fast`, always ignores `_noinline`.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Ops(&[Op::PartitionedCall, Op::StatefulPartitionedCall, Op::Other]), propose),
};

/// Each level of calls adds a scope to the names inside, so a long chain of calls would take cubic space.
const MAX_SCOPES: usize = 64;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let call = &graph[root];
    let (name, mut bindings) = match call.func("f").filter(|_| call.op() != Op::Other) {
        Some(function) => (function.name.as_str(), function.attrs.clone()),
        None => (call.op_name(), call.attrs().iter().map(|attr| (attr.name().into(), attr.value().clone())).collect()),
    };
    let position = graph.library().function_position(name).or_miss("it calls no function of the library")?;
    let function = &graph.library().functions()[position];
    ensure(!graph.calls().is_recursive(position), "the function calls itself")?;
    // These attrs are useless to a target without calls. But without XLA, the ops may round differently.
    if !graph.is_refused(root) || call.op() == Op::Other || !graph.allows(Numerics::Safe) {
        check_attrs(call, function, graph.context().numerics())?;
    }
    check_body(function.body().or_miss("the function's body is opaque")?)?;
    graph.calls().check_no_shared_generator(position)?;
    let defaults = function.signature().attrs().filter_map(|(name, default)| Some((name.to_owned(), default?.clone())));
    bindings.extend(defaults);
    Ok(Patch::inline(position, bindings))
}

/// Checks that no attr of the call or the function forbids inlining.
fn check_attrs(call: &Node, function: &Function, numerics: Numerics) -> Result<(), Miss> {
    let values_of = |name| [call.explicit_attr(name), function.attr(name)].into_iter().flatten();
    let is_set = |name| values_of(name).any(|value| *value == AttrValue::Bool(true));
    let is_named = |name| values_of(name).any(|value| *value != AttrValue::from(""));
    ensure(!is_set("_noinline") || numerics == Numerics::Fast, "it is marked _noinline")?;
    ensure(!asks_for_xla(call.attrs()) && !asks_for_xla(function.attrs()), "XLA compiles it as a whole")?;
    ensure(!is_named("api_implements"), "TensorFlow picks an implementation of it by device; --device does so now")?;
    ensure(!is_named("_implements"), "converters recognize it as one composite op")?;
    ensure(call.op() == Op::Other || !is_named("executor_type"), "it asks for an executor of its own")
}

fn check_body(body: &Body) -> Result<(), Miss> {
    let graph = &body.graph;
    let is_awaited = graph.fan_in(body.results.iter().copied().chain(body.control_results.iter().map(|(_, id)| *id)));
    for (id, node) in graph.nodes().filter(|(_, node)| node.op() != Op::_Arg) {
        ensure(node.name().matches('/').count() < MAX_SCOPES, "its names are at the limit of 64 nested scopes")?;
        ensure(!node.op().is_control_flow(), "the function has TF1 control flow")?;
        ensure(!node.op().is_placeholder(), "the function has a placeholder, which would become an input")?;
        let is_loose = node.is_preserved() && !is_awaited[id.index()] && node.predecessors().next().is_some();
        ensure(!is_loose, "the function has a side effect that no result depends on, so it may or may not run")?;
        let is_named_by_node = node.bytes("shared_name").is_some_and(|name| name.is_empty());
        ensure(!is_named_by_node, "the function creates a resource that is named after its node")?;
    }
    Ok(())
}
