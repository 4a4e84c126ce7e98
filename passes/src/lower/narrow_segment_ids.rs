use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "narrow-segment-ids",
    summary: "Casts the int64 segment ids of a SparseSegmentSum, Mean or SqrtN to int32, as TensorFlow 1 did. They index the rows of the result.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::SparseSegmentSum, Op::SparseSegmentMean, Op::SparseSegmentSqrtN]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let [data, indices, ids] = graph.operands(root)?;
    ensure(graph.dtype(ids)? == DType::I64, "it is rejected for another reason")?;
    let mut patch = Patch::new();
    let ids = patch.add("ids", ops::cast(DType::I64, DType::I32), [ids]);
    let operation = graph[root].operation().clone().with("Tsegmentids", DType::I32);
    Ok(patch.replace_root(operation, [data.into(), indices.into(), ids]))
}
