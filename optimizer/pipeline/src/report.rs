//! The report of a pipeline run.

use std::{collections::BTreeMap, ops::AddAssign, time::Duration};

use grapline_model::OpCounts;
use grapline_rewrite::{Explanation, Rewrite};

/// What a pipeline did to a model, summed over the meta graphs of a SavedModel.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// One for each name in the schedule, in its order.
    pub passes: Vec<PassReport>,
    /// The rounds in which some pass ran.
    pub rounds: u32,
    pub stop: Stop,
    /// Informational messages, one line each.
    pub notes: Vec<String>,
    /// The run's warnings, without duplicates. The config's are in [`Pipeline::warnings`](super::Pipeline::warnings).
    pub warnings: Vec<String>,
    pub before: OpCounts,
    pub after: OpCounts,
    /// How many rewrites were made, as [`Config::stop_after`](crate::Config::stop_after) counts them.
    pub rewrites: u64,
    /// The last rewrite, if that limit stopped the run.
    pub last_rewrite: Option<Rewrite>,
    /// One for each [`Config::explain`](crate::Config::explain).
    pub explanations: Vec<Explanation>,
}

/// The sum of all the runs of one pass.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PassReport {
    pub name: String,
    pub runs: u32,
    pub time: Duration,
    /// The changes that were kept, by rule.
    pub changes: BTreeMap<&'static str, u64>,
    /// The time of each rule that was tried, if rules were timed.
    #[doc(hidden)]
    pub rule_times: BTreeMap<&'static str, Duration>,
    /// Why its last run was undone.
    pub failure: Option<String>,
}

/// Why a pipeline ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// A fixed point: no pass has anything left to change.
    Settled,
    /// The config's `meta_optimizer_iterations` are done.
    Iterations,
    /// The default round limit was reached before a fixed point.
    RoundLimit,
    /// The config's `meta_optimizer_timeout_ms` ran out.
    Timeout,
    /// No graph has the config's `min_graph_nodes`.
    TooFewNodes,
    /// The limit of [`Config::stop_after`](crate::Config::stop_after) was reached.
    Rewrites,
}

impl Report {
    /// Merges in the report of the next meta graph, which continued this one's rewrite count and explanations.
    pub(super) fn plus(mut self, other: Self) -> Self {
        for pass in other.passes {
            let Some(own) = self.passes.iter_mut().find(|own| own.name == pass.name) else {
                self.passes.push(pass);
                continue;
            };
            (own.runs, own.time) = (own.runs + pass.runs, own.time + pass.time);
            own.failure = own.failure.take().or(pass.failure);
            add_counts(&mut own.changes, pass.changes);
            add_counts(&mut own.rule_times, pass.rule_times);
        }
        (self.rewrites, self.explanations) = (other.rewrites, other.explanations);
        self.last_rewrite = self.last_rewrite.or(other.last_rewrite);
        self.rounds = self.rounds.max(other.rounds);
        self.stop = if self.stop == Stop::Settled { other.stop } else { self.stop };
        other.warnings.into_iter().for_each(|warning| push_unique(&mut self.warnings, warning));
        other.notes.into_iter().for_each(|note| push_unique(&mut self.notes, note));
        self.before.add(other.before);
        self.after.add(other.after);
        self
    }
}

pub(super) fn add_counts<K: Ord, N: Default + AddAssign>(total: &mut BTreeMap<K, N>, more: BTreeMap<K, N>) {
    more.into_iter().for_each(|(key, count)| *total.entry(key).or_default() += count);
}

pub(super) fn push_unique(messages: &mut Vec<String>, message: String) {
    if !messages.contains(&message) {
        messages.push(message);
    }
}

#[cfg(test)]
mod tests {
    use grapline_ir::{CustomOps, Program};
    use grapline_model::Model;

    use crate::{Config, Pipeline, Registry, Report};

    #[test]
    fn the_notes_of_every_meta_graph_are_kept_once() {
        let mut model = Model::new(Program::decode(&Vec::new().into(), &CustomOps::default()).unwrap());
        let empty = Pipeline::new(&Registry::new(), &Config::default()).unwrap().run(&mut model).unwrap();
        let with_note = |note: &str| Report { notes: vec![note.to_owned()], ..empty.clone() };
        assert_eq!(with_note("a").plus(with_note("b")).plus(with_note("a")).notes, ["a", "b"]);
    }
}
