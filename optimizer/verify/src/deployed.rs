//! Runs the models under TensorFlow's default settings, where Grappler and oneDNN rewrite them as they load.

use grapline_rewrite::Numerics;

use crate::{
    Outcome, RunError, Verification, VerifyOptions,
    pair::Pair,
    run::{Engine, protocol::Settings},
    sequence::{Call, combined, play},
    verdict::Verdict,
};

/// The reference is the first model without those rewrites, in `engine`. Where they break the first model too, the
/// second is not to blame.
pub(super) fn compare(
    calls: &[Call],
    engine: &Engine,
    options: &VerifyOptions,
    all: &mut Verification,
) -> Result<(), RunError> {
    let calls = Vec::from_iter(calls.iter().filter(|call| !call.feeds.is_empty()));
    if calls.is_empty() || !engine.is_tensorflow() {
        return Ok(());
    }
    let options = VerifyOptions { numerics: options.numerics.max(Numerics::Safe), ..options.clone() };
    let pair = Pair::new(combined(&calls), engine, &options)?;
    let turns = Vec::from_iter(calls.iter().flat_map(|&call| (0..call.feeds.len()).map(move |set| (call, set))));
    // Each model has its own process, since it may crash that.
    let deploy = |side: usize| {
        Ok::<_, RunError>(match Engine::start(&options.run, Settings::Default)? {
            Ok(deployed) => {
                play(&pair, &turns, (side, &deployed), |_| "under TensorFlow's default settings".to_owned())
            }
            Err(stop) => Err(Verdict::inconclusive(stop.to_string(), Vec::new())),
        })
    };
    match deploy(1)?.map_err(|verdict| verdict.allowing_for(&pair.random_ops)) {
        Ok(()) => {}
        Err(_) if let Err(own) = deploy(0)? => {
            let what = if own.outcome == Outcome::Mismatch { "gives other results" } else { "cannot be run" };
            all.note(format!(
                "the first model itself {what} under TensorFlow's default settings, so they were not compared there"
            ));
        }
        verdict => all.conclude(verdict),
    }
    Ok(())
}
