use super::first_iteration;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-while",
    summary: "Removes a While whose condition is false on the first iteration.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_while), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (node, library) = (&graph[root], graph.library());
    let position = node.func("cond").and_then(|condition| library.function_position(&condition.name));
    let position = position.filter(|&it| graph.calls().is_ordinary(library, it)).or_miss("its condition is opaque")?;
    ensure(graph.calls().effect(position) <= Effect::Reads, "its condition has a side effect")?;
    let body = library.functions()[position].body().or_miss("its condition is opaque")?;
    let [result] = body.results[..] else { return Err(Miss("its condition does not return one result")) };
    let start = |arg| first_iteration::initial(graph, *node.inputs().get(body.args.iter().position(|&it| it == arg)?)?);
    let is_pure = |id: NodeId| body.graph[id].effect() == Effect::Pure && body.graph[id].matches_signature();
    first_iteration::check_false(&body.graph, body.graph[result].inputs()[0], &start, &is_pure)?;
    let copies = Operation::new(Op::IdentityN).with("T", node.dtypes("T").or_miss("it has no types")?.to_vec());
    Ok(Patch::new().replace_root(copies, node.inputs().iter().copied()).preserves_effects())
}
