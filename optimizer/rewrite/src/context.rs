//! The settings that a pass receives, and the results that it reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use grapline_proto::pb;
use grapline_target::Target;

/// Why a pass failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PassError(String);

impl PassError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// How far a rewrite may change float results.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Numerics {
    /// Bit-identical results, denormals aside.
    Exact,
    /// Also the rounding that comes from constant folding, from folding a scale or shift into weights, and from another
    /// order of summation in a kernel.
    #[default]
    Safe,
    /// The usual fast-math identities.
    Fast,
}

impl fmt::Display for Numerics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Safe => "safe",
            Self::Fast => "fast",
        })
    }
}

/// The settings for one run of one pass, and the record of its changes.
#[derive(Debug, Default)]
pub struct PassContext {
    #[doc(hidden)]
    pub numerics: Numerics,
    #[doc(hidden)]
    pub device: Option<String>,
    #[doc(hidden)]
    pub has_fixed_batch: bool,
    #[doc(hidden)]
    pub target: Option<Arc<Target>>,
    /// A plugin will see the result, and expects the forms that Grappler leaves.
    #[doc(hidden)]
    pub has_plugin: bool,
    #[doc(hidden)]
    pub is_at_fixed_point: bool,
    #[doc(hidden)]
    pub skipped_rules: BTreeSet<String>,
    #[doc(hidden)]
    pub min_graph_nodes: usize,
    #[doc(hidden)]
    pub rewriter_config: Arc<pb::RewriterConfig>,
    #[doc(hidden)]
    pub deadline: Option<Instant>,
    #[doc(hidden)]
    pub counts: BTreeMap<&'static str, u64>,
    #[doc(hidden)]
    pub rule_times: BTreeMap<&'static str, Duration>,
    #[doc(hidden)]
    pub warnings: Vec<String>,
    #[doc(hidden)]
    pub trace: crate::Trace,
}

impl PassContext {
    pub fn numerics(&self) -> Numerics {
        self.numerics
    }

    /// The type of device, such as `GPU`, that unplaced nodes are going to run on, if the user has said.
    pub fn device(&self) -> Option<&str> {
        self.device.as_deref()
    }

    /// The runtime or converter that the model is for, if the user named one. A pass should add nothing that it
    /// rejects.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_deref()
    }

    /// Whether the user turned off the rule of this name.
    pub fn skips(&self, rule: &str) -> bool {
        self.skipped_rules.contains(rule)
    }

    /// A graph or function body with fewer nodes is to be left alone.
    pub fn min_graph_nodes(&self) -> usize {
        self.min_graph_nodes
    }

    /// The config in effect, flags included.
    #[doc(hidden)]
    pub fn rewriter_config(&self) -> &pb::RewriterConfig {
        &self.rewriter_config
    }

    /// Fails once the config's timeout has run out. Call it regularly during long work; without a timeout it is free.
    #[inline]
    pub fn check_deadline(&self) -> Result<(), PassError> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(PassError::new("the time ran out")),
            _ => Ok(()),
        }
    }

    /// Records that `rule` changed the model this many `times`.
    pub fn count(&mut self, rule: &'static str, times: u64) {
        if times > 0 {
            *self.counts.entry(rule).or_default() += times;
        }
    }

    /// `None` unless rules are timed. The time of a nested rule is charged to the outer one.
    #[inline]
    pub(crate) fn start_clock(&mut self) -> Option<Instant> {
        std::mem::take(&mut self.trace.is_clock_ready).then(Instant::now)
    }

    #[inline]
    pub(crate) fn stop_clock(&mut self, rule: &'static str, started: Option<Instant>) {
        if let Some(started) = started {
            *self.rule_times.entry(rule).or_default() += started.elapsed();
            self.trace.is_clock_ready = true;
        }
    }

    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }
}
