//! Compares intermediate tensors, since a deep network can attenuate an error until it is invisible in the outputs.
//!
//! A tensor that differs is not always an error. A rewrite may have changed the value under that name and compensated
//! later, or the model may amplify rounding. So the second model is run again in *lockstep*: each float tensor that
//! both have is compared, and then replaced by the first model's. Any difference then comes from that one step.

use grapline_ir::{DType, Op, Operation, Program, Tensor, Value};
use grapline_rewrite::Numerics;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    distance::Distance,
    pair::Pair,
    rounding::{MARGIN, Replay, perturbed},
    run::{
        Computed, Feeds, Step,
        numbers::{Random, epsilon, is_inexact},
    },
};

/// A difference that shrinks by more than this factor in one step, down to rounding, was compensated for.
const ABRUPT: f64 = 1000.0;

/// What the tensors of one run show.
#[derive(Debug, Clone, Copy)]
pub(super) enum Finding {
    /// No step differs by more than rounding.
    Rounding,
    /// The graphs diverge at the common tensor with this index.
    Mismatch(usize, Distance),
    /// They diverge only after the last common tensor, or the lockstep run failed.
    Other,
}

/// One run of both models.
pub(super) struct Evidence<'a> {
    pair: &'a Pair<'a>,
    feeds: &'a Feeds,
    first: &'a Computed,
    /// The distance in the normal run, for each common tensor that both computed with the same shape.
    free: Vec<Option<Distance>>,
    outputs: &'a [Distance],
}

impl<'a> Evidence<'a> {
    pub fn new(pair: &'a Pair, feeds: &'a Feeds, results: &'a [Computed; 2], outputs: &'a [Distance]) -> Self {
        let mut evidence = Self { pair, feeds, first: &results[0], free: Vec::new(), outputs };
        evidence.free = evidence.distances(&results[1].watched);
        evidence
    }

    /// Leaves out the common tensors that `is_ignored` marks.
    pub fn ignore(&mut self, is_ignored: &[bool]) {
        self.free.iter_mut().zip(is_ignored).filter(|(_, is_ignored)| **is_ignored).for_each(|(it, _)| *it = None);
    }

    /// Marks the common tensors that differ.
    pub fn mark_differing(&self, marks: &mut [bool]) {
        marks.iter_mut().enumerate().for_each(|(at, mark)| *mark |= self.exceeds(at, &self.free[at]));
    }

    pub fn count(&self) -> usize {
        self.free.iter().flatten().count()
    }

    fn distances(&self, others: &[Option<Tensor>]) -> Vec<Option<Distance>> {
        let numerics = self.pair.options.numerics;
        let measure = |(a, b): (&Option<Tensor>, &Option<Tensor>)| {
            let (a, b) = a.as_ref().zip(b.as_ref()).filter(|(a, b)| a.shape() == b.shape())?;
            Some(Distance::between(a, b, numerics))
        };
        const MIN_PARALLEL_BYTES: usize = 1 << 20;
        match others.iter().flatten().map(Tensor::byte_size).sum::<usize>() < MIN_PARALLEL_BYTES {
            true => self.first.watched.iter().zip(others).map(measure).collect(),
            false => self.first.watched.par_iter().zip(others).map(measure).collect(),
        }
    }

    fn dtype(&self, at: usize) -> DType {
        self.first.watched[at].as_ref().map_or(DType::Bool, Tensor::dtype)
    }

    fn exceeds(&self, at: usize, distance: &Option<Distance>) -> bool {
        distance.is_some_and(|it| !self.pair.tolerances.of_step(self.pair.common[0][at], self.dtype(at)).allows(&it))
    }

    /// The first common tensor whose difference is not compensated for later.
    pub fn first_difference(&self) -> Option<usize> {
        let propagates = self.propagating(&[]);
        (0..self.free.len()).find(|&at| propagates[at] && self.exceeds(at, &self.free[at]))
    }

    /// Runs in lockstep to classify the differences, unless the outputs and all the tensors agree.
    pub fn examine(&self, outputs_agree: bool) -> Finding {
        if outputs_agree && !(0..self.free.len()).any(|at| self.exceeds(at, &self.free[at])) {
            return Finding::Rounding;
        }
        let propagates = self.propagating(&[]);
        let forced: Vec<_> = (0..self.free.len())
            .filter(|&at| propagates[at] && self.free[at].is_some() && is_inexact(self.dtype(at)))
            .collect();
        let mut suspects: Vec<_> = forced.iter().copied().filter(|&at| self.exceeds(at, &self.free[at])).collect();
        if outputs_agree && suspects.is_empty() {
            return Finding::Rounding;
        }
        let Some(lockstep) = self.lockstep(1, &forced, &mut Tensor::clone) else { return Finding::Other };
        let steps = self.distances(&lockstep.watched);
        let propagates = self.propagating(&steps);
        suspects.retain(|&at| propagates[at] && self.exceeds(at, &steps[at]));
        let (entry, numerics) = (&self.pair.sides[0].entry, self.pair.options.numerics);
        let output_error =
            |other: &Computed, at: usize| Distance::between(&self.first.outputs[at], &other.outputs[at], numerics);
        let mut outputs: Vec<_> = (0..entry.outputs.len()).map(|at| (at, output_error(&lockstep, at))).collect();
        outputs.retain(|(at, it)| {
            !self.pair.tolerances.of_output(entry.outputs[*at].value, self.first.outputs[*at].dtype()).allows(it)
        });

        if numerics != Numerics::Exact && suspects.len() + outputs.len() > 0 {
            let is_noise =
                |step: &Distance, noise: &Distance| noise.error.is_finite() && step.error <= MARGIN * noise.error;
            self.sample_noise(&forced, |noisy| {
                let noise = self.distances(&noisy.watched);
                suspects.retain(|&at| !steps[at].zip(noise[at]).is_some_and(|(step, noise)| is_noise(&step, &noise)));
                outputs.retain(|(at, step)| !is_noise(step, &output_error(noisy, *at)));
                suspects.len() + outputs.len() == 0
            });
        }
        match suspects.first() {
            Some(&at) => Finding::Mismatch(at, steps[at].unwrap_or_default()),
            None if outputs.is_empty() => Finding::Rounding,
            None => Finding::Other,
        }
    }

    /// For each common tensor, whether its difference reaches an output or fades gradually. `steps` are the distances
    /// in lockstep: a step that differs there, but not in the normal run, cancels an earlier difference.
    fn propagating(&self, steps: &[Option<Distance>]) -> Vec<bool> {
        let entry = &self.pair.sides[1].entry;
        let graph = entry.graph();
        let places: FxHashMap<Value, usize> = self.pair.common[1].iter().copied().zip(0..).collect();
        // For each tensor, the strongest propagating difference among the nearest common tensors downstream.
        let mut onward: FxHashMap<Value, f64> = FxHashMap::default();
        let raise = |onward: &mut FxHashMap<Value, f64>, value, strength: f64| {
            onward.entry(value).and_modify(|it| *it = it.max(strength)).or_insert(strength);
        };
        entry.outputs.iter().zip(self.outputs).for_each(|(output, it)| raise(&mut onward, output.value, it.strength()));
        let mut propagates = vec![true; self.free.len()];
        for id in graph.topological_order().into_iter().rev() {
            let mut strongest = 0.0f64;
            let read = graph[id].uses().iter().map(|&used| graph.value_read_by(used).port());
            let ports = graph[id].output_count().unwrap_or_else(|| read.max().map_or(1, |port| port + 1));
            for value in (0..ports).map(|port| id.output(port)) {
                let mut strength = onward.get(&value).copied().unwrap_or(0.0);
                if let Some((at, own)) = places.get(&value).and_then(|&at| Some((at, self.free[at]?))) {
                    let rounding = self.pair.tolerances.of_step(self.pair.common[0][at], DType::F32).relative;
                    propagates[at] =
                        !self.exceeds(at, &self.free[at]) || strength > rounding || strength * ABRUPT >= own.strength();
                    let step = steps.get(at).copied().flatten();
                    let undoes = self.exceeds(at, &step) && step.is_some_and(|step| step.error > 4.0 * own.error);
                    if is_inexact(self.dtype(at)) {
                        strength = if propagates[at] && !undoes { own.strength() } else { 0.0 };
                    }
                }
                strongest = strongest.max(strength);
            }
            // A TF1 loop variable may affect any of the loop's exits.
            let strongest = if graph[id].op().is_next_iteration() {
                self.outputs.iter().map(Distance::strength).fold(0.0, f64::max)
            } else {
                strongest
            };
            graph[id].inputs().iter().for_each(|&input| raise(&mut onward, input, strongest));
        }
        propagates
    }

    /// Runs the first model in lockstep with its last bits perturbed, until `is_enough` accepts a result.
    fn sample_noise(&self, forced: &[usize], mut is_enough: impl FnMut(&Computed) -> bool) {
        let Some((program, step)) = self.forcing(0, forced, &mut Tensor::clone) else { return };
        let (calls, watched) = (vec![(step, self.pair.sides[0].fetches())], &self.pair.common[0]);
        let replay = Replay { side: 0, program: &program, calls, first_kept: 0, watched };
        let mut samples = replay.with_last_bits_perturbed(self.pair).peekable();
        if samples.peek().is_some() {
            samples.any(|noisy| is_enough(&noisy));
        } else {
            // Only TensorFlow can run the model, so only the tensors that are fed can be perturbed.
            let mut random = Random::new(self.pair.options.run.seed, "noise");
            let noisy = self.lockstep(0, forced, &mut |it| perturbed(it, epsilon(it.dtype()), true, &mut random));
            noisy.iter().any(is_enough);
        }
    }

    /// Runs one side with the first model's tensors, as `alter` gives them, in place of the `forced` ones.
    fn lockstep(&self, side: usize, forced: &[usize], alter: &mut dyn FnMut(&Tensor) -> Tensor) -> Option<Computed> {
        let ((program, step), prepared) = (self.forcing(side, forced, alter)?, &self.pair.sides[side]);
        let mut session = self.pair.engine.open(&program, &prepared.startup).ok()?;
        session.run(&step, &prepared.fetches(), &self.pair.common[side]).ok()
    }

    fn forcing(
        &self,
        side: usize,
        forced: &[usize],
        alter: &mut dyn FnMut(&Tensor) -> Tensor,
    ) -> Option<(Program, Step)> {
        let (prepared, common) = (&self.pair.sides[side], &self.pair.common[side]);
        let (mut program, mut step) = (prepared.program.clone(), prepared.step(self.feeds));
        step.feeds.iter_mut().for_each(|(_, tensor)| *tensor = alter(tensor));
        let graph = &mut program.graph;
        for &at in forced {
            let (value, tensor) = (common[at], self.first.watched[at].as_ref()?);
            let readers: Vec<_> = graph.uses_of(value).collect();
            let fed = graph.add("lockstep", Operation::new(Op::Placeholder).with("dtype", tensor.dtype()), &[]);
            let copy = graph.add("lockstep", Operation::new(Op::Identity).with("T", tensor.dtype()), &[fed.into()]);
            graph.add_control(copy, value.node);
            readers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), copy.into()));
            step.feeds.push((fed.into(), alter(tensor)));
        }
        Some((program, step))
    }
}
