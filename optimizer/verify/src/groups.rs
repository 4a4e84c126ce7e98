//! Compares many signatures in shared runs, since the cost of each comparison grows with the size of the whole model.
//!
//! A group can only pass. If anything in a run needs a closer look, the group is halved, until its signatures are
//! compared one by one.

use std::mem::take;

use grapline_ir::Op;
use rustc_hash::FxHashMap;

use crate::{
    STEERING_WORK, Verification, Verifier, VerifyOptions,
    run::{
        Engine, Entry,
        state::{reaches, writes_state},
    },
    runs::{self, Compared, Effort},
};

/// Smaller groups are compared one by one.
const MIN_GROUP_SIZE: usize = 16;

impl Verifier {
    /// The result of each pair that passed in a group. `is_complete` marks the pairs whose second entry needs no extra
    /// input, which another signature in the group might feed by accident.
    pub(super) fn compare_in_groups(
        &self,
        pairs: &[[Entry; 2]],
        is_complete: &[bool],
        engine: &Engine,
    ) -> Vec<Option<Compared>> {
        let is_plain = |entry: &Entry| {
            let takes_placeholders =
                entry.inputs.iter().all(|endpoint| entry.graph()[endpoint.value.node].op() == Op::Placeholder);
            takes_placeholders && entry.signature.is_some() && entry.targets.is_empty()
        };
        let fits = |&at: &usize| self.given.set_count() == 0 && is_complete[at] && pairs[at].iter().all(is_plain);
        let candidates = Vec::from_iter((0..pairs.len()).filter(fits));
        let (mut results, mut pending) = (Vec::from_iter(pairs.iter().map(|_| None)), vec![&candidates[..]]);
        while let Some(group) = pending.pop() {
            if group.len() < MIN_GROUP_SIZE {
                continue;
            }
            match self.compare_group(&Vec::from_iter(group.iter().map(|&at| &pairs[at])), engine) {
                Some(each) => group.iter().zip(each).for_each(|(&at, compared)| results[at] = Some(compared)),
                None => pending.extend(<[_; 2]>::from(group.split_at(group.len() / 2))),
            }
        }
        results
    }

    fn compare_group(&self, group: &[&[Entry; 2]], engine: &Engine) -> Option<Vec<Compared>> {
        let mut whole = group[0].each_ref().map(|entry| Entry::empty(entry.model));
        // For each pair, the indices of its inputs in the combined entry.
        let (mut places, mut known) = (Vec::new(), FxHashMap::default());
        for [before, after] in group {
            places.push(Vec::from_iter(before.inputs.iter().zip(&after.inputs).map(|(ours, theirs)| {
                *known.entry((ours.value, theirs.value, &ours.name)).or_insert_with(|| {
                    whole[0].inputs.push(ours.clone());
                    whole[1].inputs.push(theirs.clone());
                    whole[0].inputs.len() - 1
                })
            })));
            whole[0].outputs.extend_from_slice(&before.outputs);
            whole[1].outputs.extend_from_slice(&after.outputs);
        }
        // One `Switch` would prevent inlining for the whole group.
        let must_split = |entry: &Entry| {
            let program = entry.model.program();
            writes_state(program, entry.roots())
                || !program.functions().is_empty() && reaches(program, entry.roots(), |_, node| node.op().is_switch())
        };
        if whole.iter().any(must_split) {
            return None;
        }
        let options = VerifyOptions { is_for_group: true, ..self.options.clone() };
        let Compared { mut summary, verdict, feeds, .. } =
            runs::compare(whole, &self.given, engine, &options, Effort::full(STEERING_WORK / 2)).ok()?;
        (verdict.is_none() && summary.notes.is_empty()).then_some(())?;
        let mut errors = summary.outputs.into_iter();
        let each = group.iter().zip(places).map(|([entry, _], places)| {
            let mut outputs = Vec::from_iter(errors.by_ref().take(entry.outputs.len()));
            outputs.iter_mut().for_each(|error| error.signature = entry.signature.map(str::to_owned));
            let (inner_tensors, steered_runs) = (take(&mut summary.inner_tensors), take(&mut summary.steered_runs));
            let (runs, coverage) = (summary.runs, take(&mut summary.coverage));
            let own = feeds.iter().map(|all| places.iter().map(|&at| all[at].clone()).collect());
            let summary = Verification { runs, steered_runs, coverage, inner_tensors, outputs, ..Default::default() };
            Compared { summary, feeds: own.collect(), ..Compared::default() }
        });
        Some(each.collect())
    }
}
