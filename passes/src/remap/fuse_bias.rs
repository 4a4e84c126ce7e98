use super::{fusable_producer, with_fused_ops};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fuse-bias",
    summary: "Fuses a Conv2D or MatMul and its BiasAdd into a _FusedConv2D or _FusedMatMul. The fused kernel may sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::BiasAdd]), propose),
};

/// From this many weights on, the op that fusion saves is not measurable.
const MAX_FUSED_WEIGHTS: usize = 1 << 16;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let linear = fusable_producer(graph, root, &[Op::Conv2D, Op::MatMul])?;
    let ([data, weights], [_, bias]) = (graph.operands(linear)?, graph.operands(root)?);
    let (node, dtype) = (&graph[linear], graph.dtype(data)?);
    // With an empty inner dimension, the fused kernels return zeros without the bias.
    let sizes = graph.fact(weights).known_shape().filter(|sizes| !sizes.contains(&0));
    let sizes = sizes.or_miss("the weights may be empty")?;

    let fused = if node.op() == Op::MatMul {
        ensure(dtype == DType::F32, "the fused kernel does not support this dtype")?;
        let is_large = sizes.iter().fold(1, |count: usize, &size| count.saturating_mul(size)) >= MAX_FUSED_WEIGHTS;
        let is_asked_for = graph.context().rewriter_config().remapping != 0;
        let is_serving = graph.context().target().is_some_and(|target| target.is_serving());
        ensure(
            is_asked_for || !(is_serving && is_large),
            "with large weights it gains nothing, and loses under oneDNN",
        )?;
        let mut fused = node.operation().clone().with_op(Op::_FusedMatMul);
        fused.retain_attrs(|attr| !matches!(attr.name(), "grad_a" | "grad_b"));
        fused
    } else {
        ensure(matches!(dtype, DType::F32 | DType::F64), "the fused kernel does not support this dtype")?;
        let is_channels_last = [linear, root].iter().all(|&id| graph[id].is_channels_last());
        ensure(is_channels_last, "the fused kernel needs the channels last")?;
        let depth = graph.dims(data)?.last().and_then(|depth| usize::try_from(depth.known()?).ok());
        ensure(depth.is_some() && depth.as_ref() == sizes.get(2), "the convolution may have groups")?;
        // Padding alone can fill a window, and the fused kernel then divides by the size of an empty image.
        let has_pixels = graph.dims(data)?.iter().skip(1).all(|&size| graph.shapes().is_positive(size));
        ensure(has_pixels || node.text("padding") != Some("EXPLICIT"), "it may pad an empty image")?;
        node.operation().clone().with_op(Op::_FusedConv2D).with("TArgs", vec![dtype])
    };
    Ok(Patch::new().replace_root(with_fused_ops(fused.with("num_args", 1), &[Op::BiasAdd]), [data, weights, bias]))
}
