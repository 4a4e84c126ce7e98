use super::{fusable_producer, with_fused_ops};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fuse-activation",
    summary: "Fuses a Relu, Relu6 or LeakyRelu into the _FusedConv2D or _FusedMatMul before it. At `fast`, also Elu, and Tanh or Sigmoid after a _FusedMatMul.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Relu, Op::Relu6, Op::LeakyRelu, Op::Elu, Op::Tanh, Op::Sigmoid]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let op = graph[root].op();
    let linear = &graph[fusable_producer(graph, root, &[Op::_FusedConv2D, Op::_FusedMatMul])?];
    let has_only_bias = matches!(linear.strings("fused_ops"), Some([only]) if only == Op::BiasAdd.name());
    ensure(has_only_bias, "more than a bias is fused already")?;
    let has_kernel = linear.op() == Op::_FusedMatMul || !matches!(op, Op::Tanh | Op::Sigmoid);
    ensure(has_kernel, "the fused kernel lacks this activation")?;
    let is_approximate = matches!(op, Op::Elu | Op::Tanh | Op::Sigmoid);
    ensure(!is_approximate || graph.allows(Numerics::Fast), "the fused kernel rounds it in another way")?;

    let mut fused = with_fused_ops(linear.operation().clone(), &[Op::BiasAdd, op]);
    if let Some(alpha) = graph[root].float("alpha") {
        // Some kernels take the greater of `x` and `alpha * x`, and with a slope of 0 they lose NaN.
        ensure(alpha > 0.0 && alpha <= 1.0, "the slope is not between 0 and 1")?;
        fused = fused.with("leakyrelu_alpha", alpha);
    }
    Ok(Patch::new().replace_root(fused, linear.inputs().iter().copied()))
}
