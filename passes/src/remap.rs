//! `remap`: TensorFlow's own fused kernels. Other runtimes and converters lack them, so it runs only when asked for.

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "remap",
    summary: "Fuses a Conv2D or MatMul, its bias and its activation into one of TensorFlow's CPU kernels, and replaces a slow kernel, as Grappler would at load.",
    rules: &[compiled::FUSE_BIAS, compiled::FUSE_ACTIVATION, compiled::SMALL_POWER],
};
