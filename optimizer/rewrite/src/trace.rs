//! Numbers the rewrites of a run, so that it can stop at one, and records the history of nodes for `--explain`.

use std::{collections::BTreeSet, fmt};

use grapline_ir::{Graph, NodeId, Value};

/// One rewrite, numbered in the order of the run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// From 1.
    pub number: u64,
    pub pass: String,
    /// `None` for a pass without rules, such as a plugin, whose whole run counts as one rewrite.
    pub rule: Option<&'static str>,
    /// `None` for a rewrite of the whole model.
    pub node: Option<String>,
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rewrite {}, {}", self.number, self.pass)?;
        self.rule.iter().try_for_each(|rule| write!(f, "/{rule}"))?;
        self.node.iter().try_for_each(|node| write!(f, " at {node:?}"))
    }
}

/// The history of the nodes with one name, in the top graph and in functions.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    pub node: String,
    /// What each rewrite did to it, in order.
    pub changes: Vec<(Rewrite, String)>,
    /// As (pass, rule, reason): why each rule that was tried on it, since it last changed its op, declined.
    pub refusals: Vec<(String, &'static str, &'static str)>,
}

impl Explanation {
    #[doc(hidden)]
    pub fn of(node: &str) -> Self {
        Self { node: node.to_owned(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub limit: Option<u64>,
    pub held_back: HeldBack,
    pub explanations: Vec<Explanation>,
    /// The rewrite that reached the limit.
    pub last: Option<Rewrite>,
    pub count: u64,
    pub pass: String,
    /// Whether rules are timed, and none is being timed now.
    pub is_clock_ready: bool,
}

/// The state of a node, to detect whether a rewrite changed it.
#[derive(PartialEq)]
pub struct Snapshot {
    op: String,
    inputs: Vec<Value>,
    controls: Vec<NodeId>,
    attrs: Vec<usize>,
}

impl Trace {
    pub fn is_exhausted(&self) -> bool {
        self.limit.is_some_and(|limit| self.count >= limit)
    }

    /// One for each node being explained, so usually none.
    #[inline]
    pub fn snapshots(&self, graph: &Graph) -> Vec<Option<Snapshot>> {
        let snapshot = |name: &str| {
            let node = &graph[graph.find(name)?];
            let attrs = node.attrs().iter().map(|attr| std::sync::Arc::as_ptr(attr).addr()).collect();
            Some(Snapshot {
                op: node.op_name().into(),
                inputs: node.inputs().into(),
                controls: node.controls().collect(),
                attrs,
            })
        };
        self.explanations.iter().map(|explanation| snapshot(&explanation.node)).collect()
    }

    /// Counts a rewrite. `before` are the snapshots that were taken before it.
    #[inline]
    pub fn record(
        &mut self,
        rule: Option<&'static str>,
        root: Option<&str>,
        graph: &Graph,
        before: Vec<Option<Snapshot>>,
    ) {
        self.count += 1;
        if !self.is_exhausted() && before.is_empty() {
            return;
        }
        let rewrite = Rewrite { number: self.count, pass: self.pass.clone(), rule, node: root.map(str::to_owned) };
        let after = self.snapshots(graph);
        for (explanation, (before, after)) in self.explanations.iter_mut().zip(before.into_iter().zip(after)) {
            if before.as_ref().map(|it| &it.op) != after.as_ref().map(|it| &it.op) {
                explanation.refusals.clear();
            }
            let change = match (before, after) {
                (None, Some(after)) => format!("added it, as {}", after.op),
                (Some(before), None) => format!("removed it, a {}", before.op),
                (Some(before), Some(after)) if before.op != after.op => {
                    format!("turned it from {} into {}", before.op, after.op)
                }
                // A pass that replaces the whole graph renumbers its nodes.
                (Some(before), Some(after)) if root.is_some() && before != after => {
                    "changed its inputs or attrs".to_owned()
                }
                _ => continue,
            };
            explanation.changes.push((rewrite.clone(), change));
        }
        self.last = self.is_exhausted().then_some(rewrite);
    }

    #[inline]
    pub(crate) fn record_refusal(&mut self, rule: &'static str, root: &str, reason: &'static str) {
        for explanation in self.explanations.iter_mut().filter(|explanation| explanation.node == root) {
            explanation.refusals.retain(|&(_, earlier, _)| earlier != rule);
            explanation.refusals.push((self.pass.clone(), rule, reason));
        }
    }
}

/// Rules that must not be applied, each at one named node or everywhere.
#[derive(Debug, Clone, Default)]
pub struct HeldBack(pub BTreeSet<(&'static str, Option<String>)>);

impl HeldBack {
    pub const REASON: &str = "OpenCV reads the model, and would then misread it; --target tf2 allows it";

    #[inline]
    pub fn has(&self, rule: &str, node: &str) -> bool {
        self.0.iter().any(|(own, at)| *own == rule && at.as_ref().is_none_or(|at| at == node))
    }

    pub fn note(&self) -> Option<String> {
        let rules = Vec::from_iter(BTreeSet::from_iter(self.0.iter().map(|&(rule, _)| rule))).join(", ");
        (!rules.is_empty()).then(|| format!("held back so that OpenCV still reads the model: {rules}"))
    }
}
