//! Compares many signatures in the same runs, since each comparison costs as much as the whole model is large.
//!
//! That only ever confirms. If anything in a run would call for a second look, the group is halved, and in the end its
//! signatures are compared one by one.

use grapline_ir::Op;
use rustc_hash::FxHashMap;

use crate::{
    Verification, Verifier, VerifyOptions,
    run::{
        engine::Engine,
        entry::Entry,
        state::{reaches, writes_state},
    },
    runs::Compared,
};

/// Fewer are compared one by one.
const FEWEST: usize = 16;

impl Verifier {
    /// The result of each pair that passed in a group. `is_complete` tells those whose second entry needs no input
    /// besides its own, which another signature might feed.
    pub(super) fn compare_together(
        &self,
        pairs: &[[Entry; 2]],
        is_complete: &[bool],
        engine: &Engine,
    ) -> Vec<Option<Compared>> {
        let is_plain = |entry: &Entry| {
            let takes_placeholders =
                entry.inputs.iter().all(|end| entry.graph()[end.value.node].op() == Op::Placeholder);
            takes_placeholders && entry.signature.is_some() && entry.targets.is_empty()
        };
        let fits = |&at: &usize| self.given.set_count() == 0 && is_complete[at] && pairs[at].iter().all(is_plain);
        let candidates = Vec::from_iter((0..pairs.len()).filter(fits));
        let (mut results, mut pending) = (Vec::from_iter(pairs.iter().map(|_| None)), vec![&candidates[..]]);
        while let Some(group) = pending.pop() {
            if group.len() < FEWEST {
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
        // For each pair, the places of its inputs among those of the whole.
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
        // One `Switch` would keep the calls of all from being opened.
        let must_part = |entry: &Entry| {
            let program = entry.model.program();
            writes_state(program, entry.roots())
                || !program.functions().is_empty() && reaches(program, entry.roots(), |_, node| node.op().is_switch())
        };
        if whole.iter().any(must_part) {
            return None;
        }
        let options = VerifyOptions { is_for_group: true, ..self.options.clone() };
        let (mut account, verdict, feeds) = super::compare_entries(whole, &self.given, engine, &options).ok()?;
        verdict.ok().filter(|()| account.notes.is_empty())?;
        let mut errors = account.outputs.into_iter();
        let each = group.iter().zip(places).map(|([entry, _], places)| {
            let mut outputs = Vec::from_iter(errors.by_ref().take(entry.outputs.len()));
            outputs.iter_mut().for_each(|error| error.signature = entry.signature.map(str::to_owned));
            let inner_tensors = std::mem::take(&mut account.inner_tensors);
            let own = feeds.iter().map(|all| places.iter().map(|&at| all[at].clone()).collect());
            (Verification { runs: account.runs, inner_tensors, outputs, ..Default::default() }, Ok(()), own.collect())
        });
        Some(each.collect())
    }
}
