//! `CTCGreedyDecoder` and `CTCBeamSearchDecoder`.

use std::collections::HashMap;

use grapline_ir::Tensor;

use super::Logits;
use crate::{
    Call,
    call::{axis, size},
    error::{Result, require},
    reduce::log_sum_exp::log_add,
    text::{by_part, sparse_rows},
};

const NEVER: f64 = f64::NEG_INFINITY;

/// The indices, values and dense shape of a sparse matrix with a row for each path.
fn sparse_paths(paths: &[Vec<i64>]) -> [Tensor; 3] {
    let [indices, shape] = sparse_rows(&paths.iter().map(Vec::len).collect::<Vec<_>>());
    [indices, Tensor::vector(paths.concat()), shape]
}

pub(crate) fn greedy(call: &Call) -> Result<Vec<Tensor>> {
    let logits = Logits::read(call, 1)?;
    let (blank, merges) = (axis(call.int("blank_index")?, logits.classes)? as i64, call.flag("merge_repeated")?);
    call.reserve(logits.values.len() / logits.classes, 4 * size_of::<i64>())?;
    let (mut paths, mut costs) = (Vec::new(), Vec::new());
    for (member, &length) in logits.lengths.iter().enumerate() {
        let (mut path, mut cost) = (Vec::new(), 0.0);
        for row in (0..length).map(|step| logits.row(step, member)) {
            let best = (1..row.len()).fold(0, |best, class| if row[class] > row[best] { class } else { best });
            path.push(best as i64);
            cost -= row[best];
        }
        path.dedup_by(|a, b| merges && a == b);
        path.retain(|&label| label != blank);
        paths.push(path);
        costs.push(cost);
    }
    let costs = call.float_tensor(call.inputs[0].dtype(), &[paths.len(), 1], costs)?;
    Ok(sparse_paths(&paths).into_iter().chain([costs]).collect())
}

/// The log probabilities of the alignments of a prefix: those that end in a blank, in a label, and all.
#[derive(Clone, Copy)]
struct Score {
    blank: f64,
    label: f64,
    total: f64,
}

impl Score {
    const NONE: Self = Self { blank: NEVER, label: NEVER, total: NEVER };
}

struct Prefix {
    /// The prefix that this one extends, and the label that it adds. `None` for the empty prefix.
    link: Option<(usize, usize)>,
    /// Before and after the current step. A prefix outside the beam has `Score::NONE`.
    old: Score,
    new: Score,
}

struct Search {
    width: usize,
    prefixes: Vec<Prefix>,
    by_link: HashMap<(usize, usize), usize>,
    /// Indices of prefixes, best first.
    beam: Vec<usize>,
}

impl Search {
    fn new(width: usize) -> Self {
        let empty = Prefix { link: None, old: Score::NONE, new: Score { blank: 0.0, label: NEVER, total: 0.0 } };
        Self { width, prefixes: vec![empty], by_link: HashMap::new(), beam: vec![0] }
    }

    /// The log probability of the alignments of `parent` that `label` can extend. A repeat needs a blank between.
    fn extensible(&self, parent: usize, label: usize) -> f64 {
        let Prefix { link, old, .. } = self.prefixes[parent];
        if link.is_some_and(|(_, last)| last == label) { old.blank } else { old.total }
    }

    fn has_room_for(&self, total: f64) -> bool {
        total > NEVER && self.beam.get(self.width - 1).is_none_or(|&worst| total > self.prefixes[worst].new.total)
    }

    fn admit(&mut self, prefix: usize) {
        let total = self.prefixes[prefix].new.total;
        self.beam.insert(self.beam.partition_point(|&it| self.prefixes[it].new.total >= total), prefix);
        if let Some(worst) = self.beam.get(self.width).copied() {
            self.prefixes[worst].new = Score::NONE;
            self.beam.pop();
        }
    }

    /// The last class is the blank.
    fn step(&mut self, log_probs: &[f64]) {
        let (previous, blank) = (std::mem::take(&mut self.beam), log_probs.len() - 1);
        previous.iter().for_each(|&it| self.prefixes[it].old = self.prefixes[it].new);
        for &prefix in &previous {
            let Prefix { link, old, .. } = self.prefixes[prefix];
            let label = link.map_or(NEVER, |(parent, label)| {
                let is_in_beam = self.prefixes[parent].new.total != NEVER;
                log_add(old.label, if is_in_beam { self.extensible(parent, label) } else { NEVER }) + log_probs[label]
            });
            let blank = old.total + log_probs[blank];
            self.prefixes[prefix].new = Score { blank, label, total: log_add(blank, label) };
            self.admit(prefix);
        }
        for parent in previous {
            if self.has_room_for(self.prefixes[parent].old.total) {
                (0..blank).for_each(|label| self.extend(parent, label, log_probs[label]));
            }
        }
    }

    fn extend(&mut self, parent: usize, label: usize, log_prob: f64) {
        let (known, total) = (self.by_link.get(&(parent, label)).copied(), self.extensible(parent, label) + log_prob);
        match known {
            Some(child) if self.prefixes[child].new.total != NEVER => {}
            _ if self.has_room_for(total) => {
                let child = known.unwrap_or_else(|| {
                    self.by_link.insert((parent, label), self.prefixes.len());
                    self.prefixes.push(Prefix { link: Some((parent, label)), old: Score::NONE, new: Score::NONE });
                    self.prefixes.len() - 1
                });
                self.prefixes[child].new = Score { blank: NEVER, label: total, total };
                self.admit(child);
            }
            // As in TensorFlow, a prefix that fails to get back into the beam is not extended in this step.
            Some(child) => self.prefixes[child].old = Score::NONE,
            None => {}
        }
    }

    fn labels(&self, prefix: usize) -> Vec<i64> {
        let links = std::iter::successors(self.prefixes[prefix].link, |&(parent, _)| self.prefixes[parent].link);
        let mut labels: Vec<_> = links.map(|(_, label)| label as i64).collect();
        labels.reverse();
        labels
    }
}

pub(crate) fn beam_search(call: &Call) -> Result<Vec<Tensor>> {
    let (logits, merges) = (Logits::read(call, 1)?, call.flag("merge_repeated")?);
    let (width, count) = (size(call.int("beam_width")?)?, size(call.int("top_paths")?)?);
    call.reserve(count, size_of::<[Tensor; 3]>())?;
    let (mut paths, mut scores) = (vec![Vec::new(); count], Vec::new());
    for (member, &length) in logits.lengths.iter().enumerate() {
        let mut search = Search::new(width);
        for step in 0..length {
            let known = search.prefixes.len();
            call.charge(search.beam.len() * logits.classes, 32 + search.beam.len() / 8)?;
            search.step(&logits.log_softmax(step, member));
            call.reserve(search.prefixes.len() - known, 2 * size_of::<Prefix>())?;
        }
        require(count <= search.beam.len(), "top_paths is more than the paths in the beam")?;
        call.reserve(count * length, 4 * size_of::<i64>())?;
        for (paths, &prefix) in paths.iter_mut().zip(&search.beam) {
            let mut path = search.labels(prefix);
            path.dedup_by(|a, b| merges && a == b);
            paths.push(path);
            scores.push(search.prefixes[prefix].new.total);
        }
    }
    let mut outputs = by_part(&paths.iter().map(|paths| sparse_paths(paths)).collect::<Vec<_>>());
    outputs.push(call.float_tensor(call.inputs[0].dtype(), &[logits.lengths.len(), count], scores)?);
    Ok(outputs)
}
