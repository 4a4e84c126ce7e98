//! `remap`: TensorFlow's own fused kernels. Other runtimes and converters lack them, so it runs only when asked for.

mod fuse_activation;
mod fuse_bias;
mod small_power;

use grapline_ir::DeviceName;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "remap",
    summary: "Fuses a Conv2D or MatMul, its bias and its activation into one of TensorFlow's CPU kernels, and replaces a slow kernel, as Grappler would at load.",
    rules: &[fuse_bias::RULE, fuse_activation::RULE, small_power::RULE],
};

/// The producer of the root's first input, if it is one of `ops` and can be fused with the root.
fn fusable_producer(graph: &Editor, root: NodeId, ops: &[Op]) -> Result<NodeId, Miss> {
    let producer = graph.sole_producer(graph[root].inputs()[0], ops)?;
    ensure(!graph.is_compiled(root) && !graph.is_compiled(producer), "XLA compiles it, and has no fused kernels")?;
    let device = graph[root].device();
    ensure(graph[producer].device() == device, "the ops are on different devices")?;
    let is_cpu = |name: DeviceName| name.kind.is_none_or(|kind| kind == "CPU");
    ensure(device.is_none_or(|name| DeviceName::parse(name).is_some_and(is_cpu)), "it is not placed on a CPU")?;
    Ok(producer)
}

/// Sets the attr `fused_ops`.
fn with_fused_ops(operation: Operation, ops: &[Op]) -> Operation {
    let names = ops.iter().map(|op| op.name().into()).collect();
    operation.with("fused_ops", AttrValue::Strings(names))
}
