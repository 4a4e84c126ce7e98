//! Why a comparison did not pass.

use grapline_support::human::list;

use crate::{Outcome, random_ops::RandomOps, run::RaisedError};

#[derive(Debug, Clone)]
pub(super) struct Verdict {
    pub outcome: Outcome,
    pub problem: String,
    pub node: Option<String>,
    pub ops: Vec<String>,
}

impl Verdict {
    pub fn mismatch(problem: String, node: Option<String>) -> Self {
        Self { outcome: Outcome::Mismatch, problem, node, ops: Vec::new() }
    }

    /// The first model runs, and the second raises an error. `place` names the run.
    pub fn second_model_fails(place: &str, raise: &RaisedError) -> Self {
        Self::mismatch(format!("{place}, the first model runs, and in the second {raise}"), raise.node.clone())
    }

    /// A check fails in the first model, and the second model runs.
    pub fn check_was_removed(place: &str, raise: &RaisedError) -> Self {
        let problem = format!("a check is gone: {place}, the second model runs, and in the first {raise}");
        Self::mismatch(problem, raise.node.clone())
    }

    pub fn of_interfaces(problem: &str) -> Self {
        Self::mismatch(format!("the interfaces differ: {problem}"), None)
    }

    pub fn inconclusive(problem: String, ops: Vec<String>) -> Self {
        Self { outcome: Outcome::Inconclusive, problem, node: None, ops }
    }

    /// Makes a mismatch inconclusive if a random op has no match, since equivalent models may then differ.
    pub fn allowing_for(self, random_ops: &RandomOps) -> Self {
        let ops = Vec::from_iter(random_ops.unpaired.iter().cloned());
        match list(&ops, 4) {
            Some(names) => {
                self.made_inconclusive(&format!("the random ops {names} cannot be paired with the other model's"), ops)
            }
            None => self,
        }
    }

    /// Makes a mismatch inconclusive, for a first model whose results are not repeatable.
    pub fn of_nondeterministic_model(self) -> Self {
        self.made_inconclusive("the first model's own results change when it is loaded again", Vec::new())
    }

    fn made_inconclusive(self, reason: &str, ops: Vec<String>) -> Self {
        match self.outcome {
            Outcome::Mismatch => Self::inconclusive(format!("the results differ, but {reason}: {}", self.problem), ops),
            _ => self,
        }
    }
}
