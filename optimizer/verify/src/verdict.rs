//! Why a comparison ends without a pass.

use grapline_support::human::list;

use crate::{Outcome, draws::Draws, run::engine::Raise};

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
    pub fn second_model_fails(place: &str, raise: &Raise) -> Self {
        Self::mismatch(format!("{place}, the first model runs, and in the second {raise}"), raise.node.clone())
    }

    /// A check fails in the first model, and the second model runs.
    pub fn check_is_gone(place: &str, raise: &Raise) -> Self {
        let problem = format!("a check is gone: {place}, the second model runs, and in the first {raise}");
        Self::mismatch(problem, raise.node.clone())
    }

    pub fn of_interfaces(problem: &str) -> Self {
        Self::mismatch(format!("the interfaces differ: {problem}"), None)
    }

    pub fn inconclusive(problem: String, ops: Vec<String>) -> Self {
        Self { outcome: Outcome::Inconclusive, problem, node: None, ops }
    }

    /// Two models that are the same may differ by a random op that has no partner.
    pub fn allowing_for(self, draws: &Draws) -> Self {
        let ops = Vec::from_iter(draws.unpaired.iter().cloned());
        match list(&ops, 4) {
            Some(names) => self.doubted(&format!("the draws of {names} cannot be paired with the other model's"), ops),
            None => self,
        }
    }

    /// Nor does a difference tell anything if the first model differs from itself.
    pub fn of_unsteady_model(self) -> Self {
        self.doubted("the first model does not repeat its own when it is loaded again", Vec::new())
    }

    fn doubted(self, reason: &str, ops: Vec<String>) -> Self {
        match self.outcome {
            Outcome::Mismatch => Self::inconclusive(format!("the results differ, but {reason}: {}", self.problem), ops),
            _ => self,
        }
    }
}
