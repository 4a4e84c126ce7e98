//! The checks that `grapline check` and `grapline build` share.

use std::path::Path;

use grapline_inspect::check::{Check, Interfaces, Policy, Size, Topic};
use grapline_optimizer::{Failure, Model, RunOptions};
use grapline_verify::warm_up;

/// All but the comparison with a baseline, and whether the model is optimized.
pub fn check_alone(model: &Model, checkpoint: Option<&Path>, policy: &Policy) -> Result<Check, Failure> {
    let (mut check, mut options) = (Check::of(model, checkpoint, policy)?, RunOptions::default());
    options.checkpoint = checkpoint.map(Path::to_owned);
    let (findings, warnings) = warm_up::check(model, &options);
    findings.into_iter().for_each(|finding| check.find(Topic::WarmUp, finding));
    check.warnings.extend(warnings);
    Ok(check)
}

/// What a model is compared with.
pub struct Baseline {
    pub size: Size,
    /// `None` where compatibility is not asked for.
    pub interfaces: Option<Interfaces>,
}

impl Baseline {
    pub fn of(model: &Model, policy: &Policy, fetches: &[String]) -> Result<Self, Failure> {
        let interfaces =
            policy.is_compatible.then(|| Interfaces::of(model, fetches)).transpose().map_err(Failure::Input)?;
        Ok(Self { size: Size::of(model, None), interfaces })
    }

    /// `size` is the model's.
    pub fn check(&self, check: &mut Check, model: &Model, size: Size, policy: &Policy) {
        self.interfaces.iter().filter(|_| policy.is_compatible).for_each(|old| check.compatibility(old, model));
        policy.max_growth.into_iter().for_each(|percent| check.growth([self.size, size], percent));
    }
}
