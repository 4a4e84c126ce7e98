//! `debug_stripper`: removes debugging checks and messages. It runs only when asked for.

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "debug_stripper",
    summary: "Removes assertions, checks of numerics and printing.",
    rules: &[RULE],
};

const RULE: Rule = Rule {
    name: "debug-op",
    summary: "Removes Assert, Print, PrintV2, CheckNumerics and the DebugIdentity ops, and the nodes that only they use.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| is_message(op) || forwards_input(op)), propose),
};

fn is_message(op: Op) -> bool {
    matches!(op, Op::Assert | Op::PrintV2)
}

fn forwards_input(op: Op) -> bool {
    use Op::*;
    matches!(op, Print | CheckNumerics | CheckNumericsV2)
        || matches!(op, DebugIdentity | DebugIdentityV2 | DebugIdentityV3 | DebugGradientIdentity)
}

/// The node becomes a no-op, so its users still depend on the side effects upstream.
fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let patch = if is_message(graph[root].op()) {
        Patch::new().replace_root(Operation::new(Op::NoOp), [] as [Operand; 0])
    } else {
        Patch::new().replace_root(ops::typed(graph, Op::Identity, root.into())?, [graph[root].inputs()[0]])
    };
    Ok(patch.preserves_effects())
}
