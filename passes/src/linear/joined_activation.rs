use grapline_proto::pb::rewriter_config::Toggle;

use super::chain;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "joined-activation",
    summary: "Moves the Relu or Relu6 of every operand of a Concat after the Concat, unless `remap` or a plugin may fuse them. The sign of a zero may change.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::ConcatV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (&axis, branches) = graph[root].inputs().split_last().or_miss("it has no inputs")?;
    let first = graph.producer(*branches.first().unwrap_or(&axis), &[Op::Relu, Op::Relu6])?;
    let mut operands = Vec::new();
    for &branch in branches {
        let activation = graph.sole_producer(branch, &[graph[first].op()])?;
        chain::check_device(graph, activation, root)?;
        operands.push(graph[activation].inputs()[0]);
    }
    ensure(branches.iter().any(|branch| branch.node != first), "there is only one activation")?;
    let config = graph.context().rewriter_config();
    let will_fuse = match &config.optimizers[..] {
        [] => matches!(config.remapping(), Toggle::On | Toggle::Aggressive),
        listed => listed.iter().any(|pass| pass == crate::remap::PASS.name),
    };
    ensure(!will_fuse, "`remap` can fuse each activation where it is")?;

    ensure(!graph.context().has_plugin, "a plugin may fuse each activation where it is")?;
    let mut patch = Patch::new();
    let joined = patch.add("joined", graph[root].operation().clone(), operands.into_iter().chain([axis]));
    Ok(patch.replace_root(ops::typed(graph, graph[first].op(), root.into())?, [joined]))
}
