//! `arithmetic`: algebraic simplification of elementwise and array ops.
//!
//! No two rules undo each other: each removes an op, or else moves a `Transpose` towards the outputs.

mod concat_operands;
mod implicit_broadcast;
mod piece_of_join;
mod reshape_chain;
mod reshaped_elementwise;
mod sink_transpose;
mod sum_tree;
mod transposed_einsum;

use grapline_pipeline::RulePass;

use crate::compiled;

pub(crate) const PASS: RulePass = RulePass {
    name: "arithmetic",
    summary: "Removes no-ops and ops that cancel, and merges chains of ops into one.",
    rules: &[
        compiled::NEUTRAL_OPERAND,
        compiled::ABSORBING_OPERAND,
        implicit_broadcast::RULE,
        compiled::INVOLUTION,
        compiled::REPEATED_FUNCTION,
        compiled::SAME_OPERANDS,
        compiled::NEGATED_OPERAND,
        compiled::NEGATED_COMPARISON,
        compiled::SQUARED_DIFFERENCE,
        compiled::ACTIVATION,
        compiled::CONSTANT_CHAIN,
        sum_tree::RULE,
        compiled::FAST_FUNCTION,
        compiled::MULTIPLIED_POWER,
        compiled::HALVED_GATE,
        compiled::CAST_CHAIN,
        compiled::CAST_INTO_PRODUCER,
        compiled::KEEPS_SHAPE,
        compiled::TRANSPOSE_CHAIN,
        reshape_chain::RULE,
        reshaped_elementwise::RULE,
        compiled::FLATTENED_REDUCTION,
        compiled::KEPT_AXES,
        compiled::TRANSPOSED_PRODUCT,
        compiled::TRANSPOSED_RESULT,
        transposed_einsum::RULE,
        sink_transpose::RULE,
        piece_of_join::RULE,
        compiled::SPLIT_OF_JOIN,
        compiled::REJOINED_PIECES,
        concat_operands::RULE,
    ],
};
