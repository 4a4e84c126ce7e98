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
        (0..SAMPLES).map_while(move |sample| self.run_noisy(pair, amplitude, sample, None))
    }

    /// Runs with noise in the last bits. Every comparison keeps its result, or else a tie would excuse any difference.
    pub fn with_last_bits_perturbed(&self, pair: &Pair) -> impl Iterator<Item = Computed> {
        let decisions = self.decisions(pair);
        (0..SAMPLES).map_while(move |sample| self.run_noisy(pair, epsilon, sample, Some(&decisions)))
    }

    fn run_noisy(
        &self,
        pair: &Pair,
        amplitude: fn(DType) -> f64,
        sample: usize,
        decisions: Option<&Decisions>,
    ) -> Option<Computed> {
        let session = pair.engine.built_in.open_uncached(self.program, &pair.sides[self.side].startup).ok()?;
        let random = Random::new(pair.options.run.seed, &format!("noise {sample}"));
        self.run(session, &mut Noise::new(amplitude, random, decisions))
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
    let [ours, theirs] = replays.map(|replay| replay.decisions(pair));
    let may_overflow = is_steered && pair.options.numerics == Numerics::Fast;
    ours.are_flipped_in(&theirs, &pair.tolerances) || may_overflow && (ours.has_non_finite || theirs.has_non_finite)
}
