//! The pipeline's public API.

use grapline_ir::DecodeError;
use grapline_model::Model;
use grapline_rewrite::{Explanation, Numerics, Trace};
use grapline_support::ConfigError;

use crate::{
    Config, OptimizerInfo, PassReport, Registry, Report,
    opencv_guard::OpenCvGuard,
    plugin::scheduling::vetoing_plugin,
    rounds::run_rounds,
    schedule::{Schedule, Step},
};

/// The passes that a [`Config`] asks for, ready to run.
pub struct Pipeline {
    steps: Vec<Step>,
    warnings: Vec<String>,
    config: Config,
    trace: Trace,
}

/// Why a pipeline failed. The model must then not be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// The pass returned an error, panicked or broke a graph.
    #[error("the pass {pass:?} failed: {cause}")]
    Pass { pass: String, cause: String },
    /// The plugin crashed, hung, gave an error or returned something unusable.
    #[error("the plugin {pass:?} failed: {cause}")]
    Plugin { pass: String, cause: String },
    /// A check after several passes found a structural error that the input did not have.
    #[error("a pass broke the graph: {fault}")]
    Broken { fault: String },
    /// The input has an error that TensorFlow rejects too, and rewriting it caused more.
    #[error("the model is invalid: {fault}")]
    Damaged { fault: String },
    #[error("meta_optimizer_timeout_ms ({milliseconds}) ran out at the pass {pass:?}")]
    Timeout { pass: String, milliseconds: i64 },
}

/// Sent to the observer while a pipeline runs. Rounds count from 1. `total` sums the pass's runs on this meta graph so
/// far.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    #[non_exhaustive]
    PassStarted { round: u32, pass: &'a str, model: &'a Model },
    #[non_exhaustive]
    PassFinished { round: u32, pass: &'a str, model: &'a Model, changes: u64, total: &'a PassReport },
}

impl From<DecodeError> for PipelineError {
    fn from(error: DecodeError) -> Self {
        Self::Broken { fault: error.to_string() }
    }
}

impl Pipeline {
    pub fn new(registry: &Registry, config: &Config) -> Result<Self, ConfigError> {
        let Schedule { steps, warnings } = Schedule::new(registry, config)?;
        let explanations = config.explained.iter().map(|node| Explanation::of(node));
        let trace = Trace { limit: config.rewrite_limit, explanations: explanations.collect(), ..Trace::default() };
        Ok(Self { steps, warnings, config: config.clone(), trace })
    }

    /// The passes of one round, each with its numerics level. Plugins' vetoes apply as for an unplaced graph.
    pub fn schedule(&self) -> impl Iterator<Item = (&str, Numerics)> {
        let is_present =
            |plugin: &OptimizerInfo| self.config.device.as_ref().is_none_or(|it| *it == plugin.device_type);
        let allowed = self.steps.iter().filter(move |step| vetoing_plugin(step, &self.steps, is_present).is_none());
        allowed.map(|step| (step.name.as_str(), step.numerics))
    }

    /// Makes the report include each rule's time, which slows the run down.
    #[doc(hidden)]
    pub fn time_rules(&mut self) {
        self.trace.is_clock_ready = true;
    }

    /// Warnings about config settings that are ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Optimizes `model`. Unless [`Model::preserve`] was called, every node that nothing reads is treated as an output.
    pub fn run(&mut self, model: &mut Model) -> Result<Report, PipelineError> {
        self.run_observed(model, |_| {})
    }

    /// Like [`Self::run`], and notifies `observer` of each run of a pass.
    pub fn run_observed(
        &mut self,
        model: &mut Model,
        mut observer: impl FnMut(Event<'_>),
    ) -> Result<Report, PipelineError> {
        let mut reports: Vec<Report> = Vec::new();
        model.try_each_graph(|model| {
            if !model.program().graph.has_outputs() {
                model.preserve_by_default();
            }
            let mut trace = self.trace.clone();
            if let Some(earlier) = reports.last() {
                (trace.count, trace.explanations) = (earlier.rewrites, earlier.explanations.clone());
            }
            self.run_on_graph(model, trace, &mut observer).map(|report| reports.push(report))
        })?;
        Ok(reports.into_iter().reduce(Report::plus).expect("a model has a graph"))
    }

    /// Reruns without the offending rewrites if OpenCV imports the input correctly but not the result.
    fn run_on_graph(
        &mut self,
        model: &mut Model,
        trace: Trace,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Report, PipelineError> {
        let Self { steps, config, .. } = self;
        let is_portable = !steps.is_empty() && steps.iter().all(|step| step.is_portable);
        let mut run = |model: &mut Model, trace, observer: &mut dyn FnMut(Event<'_>)| {
            run_rounds(steps, config, trace, model, observer)
        };
        let target = config.target.as_deref();
        if !is_portable || !OpenCvGuard::may_apply(model, target) {
            return run(model, trace, observer);
        }
        let (original, mut input) = (model.clone(), None);
        // Usually nothing is held back, so the passes run while another thread checks the input. With `stop_after` they
        // wait, since the run must make the same rewrites as a full one.
        let report = rayon::in_place_scope(|scope| {
            scope.spawn(|_| input = OpenCvGuard::of(original, target));
            trace.limit.is_none().then(|| run(model, trace.clone(), observer)).transpose()
        })?;
        let input = match (input, report) {
            (None, None) => return run(model, trace, observer),
            (None, Some(report)) => return Ok(report),
            (Some(input), Some(report)) if input.accepts(model) => return Ok(report),
            (Some(input), _) => input,
        };
        let held_back = input.rewrites_to_hold_back(&mut |model, held_back, limit| {
            run(model, Trace { held_back: held_back.clone(), limit, ..Trace::default() }, &mut |_| {})
        })?;
        *model = input.model;
        run(model, Trace { held_back, ..trace }, observer)
    }
}
