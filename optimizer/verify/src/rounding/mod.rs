//! Measures what rounding alone can do to a result, by running a model again in the built-in engine.

mod decisions;
mod noise;

use grapline_execute::Observer;
use grapline_ir::{DType, Program, Tensor, Value};
use grapline_rewrite::Numerics;

use self::{decisions::Decisions, noise::Noise};
use crate::{
    pair::Pair,
    run::{
        Computed, Probe, Session, Step,
        numbers::{Random, epsilon},
    },
};

pub(super) use self::noise::perturbed;

/// A difference may be this many times the effect of perturbing the last bits.
pub(super) const MARGIN: f64 = 16.0;
/// One run with noise may happen to leave an element as it was.
const SAMPLES: usize = 8;

/// The calls that a session of one model has had, which led to the results in question.
pub(super) struct Replay<'a> {
    pub side: usize,
    /// The side's own, or an edited copy.
    pub program: &'a Program,
    /// Each with its fetches.
    pub calls: Vec<(Step, Vec<Value>)>,
    /// The results are the outputs of the calls from this one on.
    pub first_kept: usize,
    pub watched: &'a [Value],
}

impl Replay<'_> {
    /// Runs with noise of `amplitude` in the inputs of every op that rounds. Ends early if the model fails.
    pub fn with_noise(&self, pair: &Pair, amplitude: fn(DType) -> f64) -> impl Iterator<Item = Computed> {
        (0..SAMPLES).map_while(move |sample| self.run_noisy(pair, &mut noise(pair, amplitude, sample, None)))
    }

    /// Runs with noise in the last bits. Every comparison keeps its result, or else a tie would excuse any difference.
    pub fn with_last_bits_perturbed(&self, pair: &Pair) -> impl Iterator<Item = Computed> {
        let decisions = self.decisions(pair);
        (0..SAMPLES).map_while(move |sample| self.run_noisy(pair, &mut noise(pair, epsilon, sample, Some(&decisions))))
    }

    fn run_noisy(&self, pair: &Pair, noise: &mut Noise) -> Option<Computed> {
        self.run(pair.engine.built_in.open_uncached(self.program, &pair.sides[self.side].startup).ok()?, noise)
    }

    fn decisions(&self, pair: &Pair) -> Decisions {
        let mut decisions = Decisions::default();
        if let Ok(session) = pair.engine.built_in.open(self.program, &pair.sides[self.side].startup) {
            // A run that fails has still made the decisions that led there.
            self.run(session, &mut decisions);
        }
        decisions
    }

    fn run(&self, mut session: Box<dyn Session + '_>, observer: &mut dyn Observer) -> Option<Computed> {
        let (mut outputs, mut watched) = (Vec::<Tensor>::new(), Vec::new());
        for (number, (step, fetches)) in self.calls.iter().enumerate() {
            let computed = session.run_probed(step, fetches, self.watched, Probe { observer, max_work: None }).ok()?;
            if number >= self.first_kept {
                outputs.extend(computed.outputs);
                watched = computed.watched;
            }
        }
        Some(Computed { outputs, watched })
    }
}

/// Whether some comparison, `Floor`, `ArgMax` or the like gives another result in the second model, only because its
/// inputs are rounded in another way. Under `fast`, steered inputs that lead to NaN or infinity excuse a difference too.
pub(super) fn excuses(pair: &Pair, replays: [Replay; 2], is_steered: bool) -> bool {
    let [ours, theirs] = replays.each_ref().map(|replay| replay.decisions(pair));
    if is_steered && pair.options.numerics == Numerics::Fast && (ours.has_non_finite || theirs.has_non_finite) {
        return true;
    }
    let mut flipped = ours.changed_in(&theirs);
    flipped.retain(|&(at, theirs)| ours.all[at].is_flipped_in(theirs, &pair.tolerances));
    let is_near = |noisy: &[Vec<Tensor>]| {
        let noisy = |at: usize| noisy.get(at).map(Vec::as_slice);
        flipped.iter().any(|&(at, theirs)| ours.all[at].has_inputs_near(theirs, noisy(at), &pair.tolerances))
    };
    let is_near_with_noise = |sample| {
        let mut noise = noise(pair, epsilon, sample, Some(&ours));
        replays[0].run_noisy(pair, &mut noise);
        is_near(&noise.decision_inputs)
    };
    !flipped.is_empty() && (is_near(&[]) || (0..SAMPLES / 2).any(is_near_with_noise))
}

fn noise<'a>(pair: &Pair, amplitude: fn(DType) -> f64, sample: usize, decisions: Option<&'a Decisions>) -> Noise<'a> {
    Noise::new(amplitude, Random::new(pair.options.run.seed, &format!("noise {sample}")), decisions)
}
