use super::{check_refused, first_accepted, with_op_version};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "older-batch-norm",
    summary: "Turns a FusedBatchNormV3 or V2 into an older version, if its last output is not needed.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::FusedBatchNormV3, Op::FusedBatchNormV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let node = &graph[root];
    let is_planar = matches!(node.text("data_format"), Some("NHWC" | "NCHW"));
    ensure(is_planar && graph.fact(node.inputs()[0]).rank().is_none_or(|rank| rank == 4), "it is three-dimensional")?;
    let older = [Op::FusedBatchNormV2, Op::FusedBatchNorm].map(|op| with_op_version(node, op));
    Ok(Patch::new().replace_root(first_accepted(graph, root, older)?, node.inputs().iter().copied()))
}
