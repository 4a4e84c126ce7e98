use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "ordering-identity",
    summary: "Removes an Identity that has control edges, and moves those to its input and its consumers.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Identity]), identities::bypass),
};
