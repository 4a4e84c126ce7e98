//! `linear`: folds neighbouring ops into a linear op, which is a convolution, a MatMul or an Einsum.
//!
//! The canonical form is the linear op, then one `BiasAdd`, then any reshapes and transposes. TensorFlow and vendor
//! plugins fuse that form.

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
    summary: "Folds batch norms, scales, shifts and padding into convolutions and MatMuls.",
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
