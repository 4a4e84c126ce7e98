use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "known-select",
    summary: "Replaces a Select with the operand that it always picks.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Select, Op::SelectV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [condition, if_true, if_false] = graph.operands(root)?;
    let is_true =
        constants::uniform_number(graph, condition).map(|bit| bit != 0.0).or((if_true == if_false).then_some(true));
    let is_true = is_true.or_miss("its condition is not the same known value everywhere")?;
    let (picked, other) = if is_true { (if_true, if_false) } else { (if_false, if_true) };
    let fits = |value| value == picked || shapes::broadcasts_to(graph, value, picked);
    let keeps_shape = graph[root].op() == Op::Select
        || fits(condition) && fits(other)
        || graph.dims(picked)? == graph.dims(root.into())?;
    ensure(keeps_shape, "it may broadcast the operand")?;
    Ok(Patch::forward(picked))
}
