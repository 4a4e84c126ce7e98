//! Options for comparing two models.

use std::num::NonZero;

use grapline_rewrite::Numerics;

use crate::RunOptions;

/// How two models are compared.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    pub run: RunOptions,
    /// Runs for each signature, besides the steered ones. By default, enough for the given inputs, and at least three
    /// with random ones.
    pub runs: Option<NonZero<usize>>,
    /// The level at which the second model was made, which sets the default tolerance.
    pub numerics: Numerics,
    /// As a fraction of an element's magnitude, or of the larger terms that it is computed from.
    pub relative_tolerance: Option<f64>,
    pub absolute_tolerance: Option<f64>,
    /// Skips the intermediate tensors.
    pub outputs_only: bool,
    /// Lets the second model run where a check such as `Assert` fails in the first, as after `debug_stripper`.
    pub checks_may_go: bool,
    /// The second model was frozen, so it need not have the same gradients.
    #[doc(hidden)]
    pub is_frozen: bool,
    /// Their patterns stand in for the vendors' ops that they add, unless TensorFlow runs the models with plugins.
    #[doc(hidden)]
    pub rules: Option<&'static grapline_rules::Rules>,
    /// With no tolerance given, any finite error passes.
    pub(super) is_lossy: bool,
    /// Several signatures are run as one, so the first run that does not clearly pass ends the comparison.
    pub(super) is_for_group: bool,
    /// The second model declares the inputs, as it does after surgery.
    pub(super) draws_inputs_for_second: bool,
}
