//! The account of a pipeline's run.

use std::{collections::BTreeMap, time::Duration};

use grapline_ir::{Operation, Program};
use rustc_hash::FxHashMap;

use super::{Explanation, Rewrite};
use crate::model::inspection::operations_in;

/// What a pipeline did to a model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// One for each name in the schedule, in its order.
    pub passes: Vec<PassReport>,
    /// The rounds in which some pass ran.
    pub rounds: u32,
    pub stop: Stop,
    /// Those of the run, each once. The config's own are in [`Pipeline::warnings`](super::Pipeline::warnings).
    pub warnings: Vec<String>,
    pub before: OpCounts,
    pub after: OpCounts,
    /// How many rewrites were made, as [`Config::stop_after`](crate::Config::stop_after) counts them.
    pub rewrites: u64,
    /// The one at which that stopped the run.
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
    /// Why its last run was undone.
    pub failure: Option<String>,
}

/// Why a pipeline ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// No pass has anything left to change.
    Settled,
    /// The config's `meta_optimizer_iterations` are done.
    Iterations,
    /// Passes were still changing the model after the most rounds that a pipeline runs unasked.
    RoundLimit,
    /// The config's `meta_optimizer_timeout_ms` ran out.
    Timeout,
    /// No graph has the config's `min_graph_nodes`.
    TooFewNodes,
    /// The rewrites that [`Config::stop_after`](crate::Config::stop_after) allows are made.
    Rewrites,
}

/// The nodes of a model, by op.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpCounts {
    pub graph: BTreeMap<String, usize>,
    /// Each body counted once.
    pub in_functions: BTreeMap<String, usize>,
    pub function_count: usize,
}

impl OpCounts {
    pub(super) fn of(program: &Program) -> Self {
        let nodes = program.graph.nodes().filter(|(_, node)| !node.is_absent());
        Self {
            graph: count(nodes.map(|(_, node)| node.operation())),
            in_functions: count(program.functions().iter().flat_map(operations_in)),
            function_count: program.functions().len(),
        }
    }
}

fn count<'a>(operations: impl Iterator<Item = &'a Operation>) -> BTreeMap<String, usize> {
    let mut counts = FxHashMap::default();
    operations.for_each(|operation| *counts.entry(operation.op_name()).or_default() += 1);
    counts.into_iter().map(|(op, count)| (op.to_owned(), count)).collect()
}
