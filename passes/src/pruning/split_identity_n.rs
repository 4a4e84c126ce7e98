use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "split-identity-n",
    summary: "Replaces the outputs of an IdentityN with its inputs, so that unused ones can be removed.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::IdentityN]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    Ok(Patch::new().with_outputs(graph[root].inputs().iter().map(|&input| Some(input.into()))))
}
