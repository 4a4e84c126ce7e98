use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "named-result",
    summary: "Removes a fetched Identity by moving its name to its producer, if that has no other user.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Identity]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input] = graph.operands(root)?;
    let source = &graph[input.node];
    ensure(graph[root].is_preserved(), "it is not fetched or kept")?;
    ensure(graph.has_one_consumer(input.node) && source.control_users().len() == 0, "its input has other users")?;
    let is_simple = source.output_count() == Some(1) && !source.op().is_control_flow() && !source.op().is_call();
    ensure(
        is_simple && source.op() != Op::Other && graph.is_pure(input.node),
        "its input is not a pure op with one output",
    )?;
    let is_placed_alike =
        source.device() == graph[root].device() && source.colocated_with().eq(graph[root].colocated_with());
    ensure(is_placed_alike, "the two are placed differently")?;
    Ok(Patch::new().replace_root(source.operation().clone(), source.inputs().iter().copied()))
}
