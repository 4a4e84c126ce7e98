//! Loops as `tf.while_loop` writes them, which converters rely on.
//!
//! tf2onnx finds the counter and `maximum_iterations` by their indices, and the weights of an LSTM among the other
//! arguments. The TFLite converter cannot lower the lists of two loops that share a body.

use grapline_ir::Body;
use grapline_rewrite::PassContext;
use grapline_target::Target;

use crate::prelude::*;

pub(super) fn must_keep_signature(context: &PassContext) -> bool {
    !context.target().is_some_and(Target::is_tensorflow)
}

/// Whether a loop body's first arguments are a counter and an invariant limit, as in `tf.while_loop`.
pub(super) fn is_tf_while_loop(body: &Body) -> bool {
    let is_count = |arg: &NodeId| matches!(body.graph[*arg].dtype("T"), Some(DType::I32 | DType::I64));
    body.args.get(..2).is_some_and(|first| first.iter().all(is_count))
        && identities::returned_argument(body, 1) == Some(1)
}
