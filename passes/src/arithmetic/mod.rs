//! `arithmetic`: algebraic simplification of elementwise and array ops.
//!
//! No two rules undo each other: each removes an op, or else moves a `Transpose` towards the outputs.

mod absorbing_operand;
mod activation;
mod cast_chain;
mod cast_into_producer;
mod concat_operands;
mod constant_chain;
mod fast_function;
mod flattened_reduction;
mod implicit_broadcast;
mod involution;
mod keeps_shape;
mod kept_axes;
mod negated_comparison;
mod negated_operand;
mod neutral_operand;
mod piece_of_join;
mod rejoined_pieces;
mod repeated_function;
mod reshape_chain;
mod reshaped_elementwise;
mod same_operands;
mod sink_transpose;
mod split_of_join;
mod squared_difference;
mod sum_tree;
mod transpose_chain;
mod transposed_einsum;
mod transposed_product;
mod transposed_result;
mod zero_sign;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "arithmetic",
    summary: "Removes no-ops and ops that cancel, and merges chains of ops into one.",
    rules: &[
        neutral_operand::RULE,
        absorbing_operand::RULE,
        implicit_broadcast::RULE,
        involution::RULE,
        repeated_function::RULE,
        same_operands::RULE,
        negated_operand::RULE,
        negated_comparison::RULE,
        squared_difference::RULE,
        activation::RULE,
        constant_chain::RULE,
        sum_tree::RULE,
        fast_function::RULE,
        cast_chain::RULE,
        cast_into_producer::RULE,
        keeps_shape::RULE,
        transpose_chain::RULE,
        reshape_chain::RULE,
        reshaped_elementwise::RULE,
        flattened_reduction::RULE,
        kept_axes::RULE,
        transposed_product::RULE,
        transposed_result::RULE,
        transposed_einsum::RULE,
        sink_transpose::RULE,
        piece_of_join::RULE,
        split_of_join::RULE,
        rejoined_pieces::RULE,
        concat_operands::RULE,
    ],
};
