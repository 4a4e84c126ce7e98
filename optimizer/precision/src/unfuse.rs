//! Takes apart what `remap` has fused, since the fused kernels are for `float32`.

use grapline_ir::{Graph, Node, NodeId, Op};

use crate::builder::{Builder, bare, float};

/// The plain op of a fused one, and the activation after its bias.
pub(crate) fn parts(node: &Node) -> Option<(Op, Option<Op>)> {
    let product = match node.op() {
        Op::_FusedMatMul => Op::MatMul,
        Op::_FusedConv2D => Op::Conv2D,
        op => return Some((op, None)),
    };
    let fused = node.strings("fused_ops")?.iter().map(|name| Op::from_name(str::from_utf8(name).ok()?));
    match fused.collect::<Option<Vec<_>>>()?[..] {
        _ if node.inputs().len() != 3 => None,
        [Op::BiasAdd] => Some((product, None)),
        [Op::BiasAdd, op @ (Op::Relu | Op::Relu6 | Op::Elu | Op::Tanh | Op::Sigmoid | Op::LeakyRelu)] => {
            Some((product, Some(op)))
        }
        _ => None,
    }
}

/// The node itself, or else the new product that its bias is added to.
pub(crate) fn product_of(graph: &mut Graph, root: NodeId) -> NodeId {
    const OF_PRODUCT: [&str; 8] =
        ["T", "transpose_a", "transpose_b", "strides", "padding", "explicit_paddings", "data_format", "dilations"];
    let node = graph[root].clone();
    let Some((op, activation)) = parts(&node).filter(|&(op, _)| op != node.op()) else { return root };
    let mut operation = bare(&node).with_op(op);
    operation.retain_attrs(|attr| OF_PRODUCT.contains(&attr.name()));
    let mut builder = Builder { graph, root };
    let product = builder.add("product", operation, &node.inputs()[..2]);
    let terms = [product, node.inputs()[2]];
    match activation {
        Some(op) => {
            let (biased, alpha) = (builder.add("biased", float(Op::BiasAdd), &terms), node.float("leakyrelu_alpha"));
            let alpha = alpha.filter(|_| op == Op::LeakyRelu);
            builder.finish(alpha.into_iter().fold(float(op), |it, alpha| it.with("alpha", alpha)), &[biased]);
        }
        None => builder.finish(float(Op::BiasAdd), &terms),
    }
    product.node
}
