//! `linear`: what surrounds a convolution or a matrix product goes into it.
//!
//! The form that all rules lead to is the product, then one `BiasAdd`, then whatever only moves elements. That is the
//! form that TensorFlow and the vendors' plugins fuse.

mod affine;
mod bias_add;
mod chain;
mod channels;
mod deferred;
mod dilated_convolution;
mod fold_input;
mod fold_output;
mod joined_activation;
mod linear_op;
mod padded_window;
mod shifted_piece;
mod step;
mod weights;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "linear",
    summary: "Folds batch norms, scales, shifts and padding into convolutions and matrix products.",
    rules: &[
        dilated_convolution::RULE,
        padded_window::RULE,
        fold_output::RULE,
        bias_add::RULE,
        shifted_piece::RULE,
        fold_input::RULE,
        joined_activation::RULE,
    ],
};
