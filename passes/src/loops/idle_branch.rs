use super::uncopied;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-branch",
    summary: "Removes a Merge that joins the two outputs of one Switch.",
    numerics: Numerics::Exact,
    action: Action::Edit(Roots::Ops(&[Op::Merge]), edit),
};

fn edit(graph: &mut Editor, root: NodeId) -> Result<(), Miss> {
    let [a, b] = graph.operands(root)?.map(|input| uncopied(graph, input));
    ensure(a.node == b.node && a != b, "its inputs are not the two outputs of one Switch")?;
    let switch = graph.producer(a, &[Op::Switch])?;
    graph.rejoin(root, switch)
}
