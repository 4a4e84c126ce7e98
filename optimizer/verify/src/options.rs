//! What a comparison may be told.

use std::num::NonZero;

use grapline_rewrite::Numerics;

use crate::RunOptions;

/// How two models are compared.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    pub run: RunOptions,
    /// For each signature. By default there are enough for the given inputs, and at least three with random ones.
    pub runs: Option<NonZero<usize>>,
    /// The level at which the second model was made, which sets the default tolerance.
    pub numerics: Numerics,
    /// As a part of a tensor's largest magnitude.
    pub relative_tolerance: Option<f64>,
    pub absolute_tolerance: Option<f64>,
    /// Leaves out the tensors on the way to the outputs.
    pub outputs_only: bool,
    /// The second model may run where a check of the first fails, since it was asked to lose its checks.
    pub checks_may_go: bool,
    /// With no tolerance given, any finite error passes.
    pub(super) is_lossy: bool,
    /// Several signatures are run as one, so the first run that is not plainly good ends the comparison.
    pub(super) is_for_group: bool,
}
