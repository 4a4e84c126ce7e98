//! `lower`: replaces ops that the target does not accept.
//!
//! No other rule undoes these, since none may add an op that the target rejects.

mod older_op;
mod older_parse_example;
mod older_product;
mod opencv;
mod repetition;
mod reshapes;
mod undilated_convolution;
mod ungrouped_convolution;

use grapline_ir::Attr;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "lower",
    summary: "Replaces what the target does not accept with older or simpler ops that compute the same.",
    rules: &[
        older_op::RULE,
        compiled::OLDER_BATCH_NORM,
        older_product::RULE,
        compiled::OLDER_SELECT,
        older_parse_example::RULE,
        compiled::NARROW_SEGMENT_IDS,
        compiled::PLAIN_RESHAPE,
        compiled::FLAT_SOFTMAX,
        compiled::SIMPLER_ARITHMETIC,
        compiled::CLIP,
        compiled::TRANSPOSED_OPERAND,
        undilated_convolution::RULE,
        ungrouped_convolution::RULE,
        compiled::DECONVOLUTION_SIZES,
        compiled::POSITIVE_PERMUTATION,
        repetition::RULE,
        compiled::RECIPROCAL,
        opencv::explicit_padding::RULE,
        opencv::separate_input::RULE,
        opencv::image_transpose::RULE,
        opencv::plain_slices::RULE,
        opencv::pooled_reduction::RULE,
        opencv::explicit_broadcast::RULE,
        opencv::constant_operand::RULE,
        opencv::joined_rows::RULE,
        opencv::image_reshape::RULE,
        opencv::marked_image::RULE,
        opencv::bounded_softplus::RULE,
    ],
};

const NONE_ACCEPTED: &str = "the target accepts no other op that does the same";

fn check_refused(graph: &Editor, root: NodeId) -> Result<(), Miss> {
    ensure(graph.is_refused(root), "the target accepts it")
}

/// `op`, with the values that `operation` has for its attrs. The caller must handle the attrs that `op` lacks.
fn with_op_version(operation: &Operation, op: Op) -> Result<Operation, Miss> {
    let signature = op.signature().or_miss("the op is unknown")?;
    let mut with_op_version = operation.clone().with_op(op);
    with_op_version
        .retain_attrs(|attr| attr.name().starts_with('_') || signature.attrs().any(|(name, _)| name == attr.name()));
    for (name, default) in signature.attrs() {
        let Some(value) = operation.attr(name) else { continue };
        if let AttrValue::Type(dtype) = value {
            ensure(signature.allows(name, *dtype), "the other op does not support its dtype")?;
        }
        if with_op_version.explicit_attr(name).is_none() && default.is_none_or(|default| !default.is_same(value)) {
            with_op_version.set_attr(Attr::new(name, value.clone()));
        }
    }
    Ok(with_op_version)
}

/// The first of `candidates` that the target accepts on the root's inputs.
fn first_accepted(
    graph: &Editor,
    root: NodeId,
    candidates: impl IntoIterator<Item = Result<Operation, Miss>>,
) -> Result<Operation, Miss> {
    let mut reason = Miss(NONE_ACCEPTED);
    for candidate in candidates {
        match candidate {
            Ok(operation) if target_allows(graph, &operation, graph[root].inputs()) => return Ok(operation),
            Ok(_) => {}
            Err(miss) if reason.0 == NONE_ACCEPTED => reason = miss,
            Err(_) => {}
        }
    }
    Err(reason)
}
