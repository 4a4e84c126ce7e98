use grapline_target::Cause;

use super::{at_misreadings, typed};
use crate::{lower::reshapes::sizes, prelude::*};

pub(crate) const RULE: Rule = Rule {
    name: "explicit-padding",
    summary: "Replaces `SAME` padding that OpenCV gets wrong with a Pad before the convolution. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

fn is_wanted(op: Op, cause: Cause) -> bool {
    matches!(op, Op::Conv2D | Op::DepthwiseConv2dNative) && cause == Cause::Padding
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (node, [data, filter]) = (&graph[root], graph.operands(root)?);
    ensure(node.is_channels_last(), "its channels are not last")?;
    ensure(constants::is_finite(graph.constant(filter)?), "a weight may be NaN or infinite, so zero padding matters")?;
    let (sides, window) = (sizes(graph, data)?, sizes(graph, filter)?);
    let margins = |axis: usize| {
        let stride = *node.strides()?.get(axis).filter(|&&stride| stride > 0)?;
        let total = ((*window.get(axis - 1)?)? - 1 - ((*sides.get(axis)?)? - 1) % stride).max(0);
        Some([total / 2, total - total / 2])
    };
    let (rows, columns) = margins(1).zip(margins(2)).or_miss("its height and width are not known")?;
    let margins = constants::int_vector([[0, 0], rows, columns, [0, 0]].as_flattened())?;

    let mut patch = Patch::new();
    let margins = patch.constant("margins", margins.reshaped(&[4, 2]).or_miss("a size is out of range")?);
    let padded = patch.add("padded", typed(Op::Pad), [data.into(), margins]);
    Ok(patch.replace_root(node.operation().clone().with("padding", "VALID"), [padded, filter.into()]))
}
