use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "split-identity-n",
    summary: "Lets the readers of an IdentityN read its inputs, so that those nobody reads can go.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::IdentityN]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    Ok(Patch::new().with_outputs(graph[root].inputs().iter().map(|&input| Some(input.into()))))
}
