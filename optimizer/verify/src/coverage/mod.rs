//! Which sides of the models' conditions the runs have taken.

mod conditions;
mod tracker;

use std::collections::BTreeMap;

use serde::Serialize;

pub(crate) use self::{
    conditions::is_condition,
    tracker::{Approach, Tracker},
};

/// How many sides of the branches, `Select`s, comparisons, `Minimum`s, `Maximum`s and clips of both models were taken.
/// One whose operands do not depend on the inputs is not counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    pub reached: usize,
    pub total: usize,
    /// The first model's come first.
    pub unreached: Vec<Side>,
    #[serde(skip)]
    sides: BTreeMap<Side, bool>,
}

/// One side of a condition.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// 1 for the first model, and 2 for the second.
    pub model: u8,
    pub function: Option<String>,
    pub node: String,
    pub op: String,
    /// Such as `true`, `branch 2` or `above the range`.
    pub side: String,
}

impl Coverage {
    /// A side counts as reached if any entry point has reached it. [`Self::count`] must follow.
    pub(crate) fn merge(&mut self, other: Self) {
        other.sides.into_iter().for_each(|(side, is_reached)| *self.sides.entry(side).or_default() |= is_reached);
    }

    pub(crate) fn count(&mut self) {
        self.unreached =
            self.sides.iter().filter(|(_, is_reached)| !**is_reached).map(|(side, _)| side.clone()).collect();
        (self.total, self.reached) = (self.sides.len(), self.sides.len() - self.unreached.len());
    }

    /// A sentence for people, or `None` if the models have no conditions.
    #[doc(hidden)]
    pub fn sentence(&self) -> Option<String> {
        const SHOWN: usize = 4;
        let name = |Side { model, function, node, op, side }: &Side| {
            let function = function.as_ref().map(|name| format!(" in {name:?}")).unwrap_or_default();
            format!("the {op} {node:?}{function}{}: {side}", if *model == 2 { " of the second model" } else { "" })
        };
        let mut names = Vec::from_iter(self.unreached.iter().take(SHOWN).map(name));
        names.extend((self.unreached.len() > SHOWN).then(|| format!("and {} more", self.unreached.len() - SHOWN)));
        let never = if names.is_empty() { String::new() } else { format!(" Never reached: {}.", names.join("; ")) };
        (self.total > 0).then(|| {
            format!("Coverage: {} of {} sides of the two models' conditions.{never}", self.reached, self.total)
        })
    }
}
