//! The checks that `grapline check` and `grapline build` share.

use std::path::Path;

use grapline_inspect::check::{Check, Policy, Size, Topic};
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

/// `size` is the model's. Returns the baseline's.
pub fn check_against(
    check: &mut Check,
    [baseline, model]: [&Model; 2],
    size: Size,
    policy: &Policy,
    fetches: &[String],
) -> Result<Size, Failure> {
    if policy.is_compatible {
        check.compatibility([baseline, model], fetches).map_err(Failure::Input)?;
    }
    let old = Size::of(baseline, None);
    policy.max_growth.into_iter().for_each(|percent| check.growth([old, size], percent));
    Ok(old)
}
