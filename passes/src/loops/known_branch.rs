use grapline_rewrite::{CallKind, check_runs_whole};

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "known-branch",
    summary: "Turns an If or a Case into a plain call if its predicate is known, or if all its branches are the same function.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_if_or_case), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    let (_, branches) = CallKind::of(node).filter(|_| node.matches_signature()).or_miss("it lacks an attr")?;
    let (&selector, arguments) = node.inputs().split_first().or_miss("it has no predicate")?;
    let last = branches.last().or_miss("it has no branch")?;
    let taken = match node.op() {
        _ if branches.iter().all(|branch| branch == last) => *last,
        op if op.is_if() => branches[usize::from(graph.truth(selector)?)],
        // Any index that is out of range picks the last branch.
        _ => *usize::try_from(graph.known_scalar(selector)?).ok().and_then(|index| branches.get(index)).unwrap_or(last),
    };
    check_runs_whole(graph, root, &taken.name)?;
    let position = graph.library().function_position(&taken.name);
    position.into_iter().try_for_each(|position| graph.calls().check_no_shared_generator(position))?;
    let is_stateless = matches!(node.op(), Op::StatelessIf | Op::StatelessCase);
    let call = Operation::new(if is_stateless { Op::PartitionedCall } else { Op::StatefulPartitionedCall });
    let types = |name| node.attr(name).cloned().unwrap_or(AttrValue::EmptyList);
    let call = call.with("Tin", types("Tin")).with("Tout", types("Tout")).with("f", taken.clone());
    Ok(Patch::new().replace_root(call, arguments.iter().copied()).preserves_effects())
}
