//! Runs a schedule in rounds, to a fixed point.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use grapline_model::{Model, OpCounts, graph_def::view::sees_its_device};
use grapline_proto::pb::{self, verifier_config::Toggle};
use grapline_rewrite::{PassContext, PassError, Trace, apply_safeguards};
use grapline_support::human::{list, panic_text};

use crate::{
    Config, Event, OptimizerInfo, PassReport, PipelineError, Report, Stop, USER_RULES,
    plugin::scheduling::{Timing, is_asked_for, vetoing_plugin},
    report::{add_counts, push_unique},
    schedule::Step,
    structure_check::{StructureCheck, invalid_input},
};

/// Guards against passes that undo each other. Real models converge in a handful of rounds.
const ROUND_LIMIT: u32 = 50;
/// Lowering can introduce ops that need lowering in turn, a few levels deep.
const LOWERING_LIMIT: u32 = 12;

/// Why one run of a pass failed.
#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error("{0}")]
    Returned(PassError),
    #[error("it panicked: {0}")]
    Panicked(String),
    #[error("it broke the graph: {0}")]
    BrokeGraph(String),
}

pub(super) fn run_rounds(
    steps: &mut [Step],
    config: &Config,
    trace: Trace,
    model: &mut Model,
    observer: &mut dyn FnMut(Event<'_>),
) -> Result<Report, PipelineError> {
    let (before, was_edited) = (OpCounts::of(model.program()), model.program().graph.is_edited());
    let timeout = u64::try_from(config.rewriter.meta_optimizer_timeout_ms).ok().filter(|&ms| ms > 0);
    let mut run = Run {
        config,
        rewriter: Arc::new(config.rewriter.clone()),
        trace,
        deadline: timeout.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms))),
        verifier: StructureCheck::default(),
        is_verified: true,
        passes: Vec::new(),
        warnings: Vec::new(),
        last_user_rules: Vec::new(),
        round: 0,
        is_at_fixed_point: false,
        has_plugin: config.assumes_plugin,
    };
    let mut steps = run.without_vetoed(steps, model);
    for step in &steps {
        run.report_of(&step.name);
    }
    let first_of_last = steps.partition_point(|step| step.timing != Timing::Last);
    let (repeated, last) = steps.split_at_mut(first_of_last);
    let mut stop = run.rounds(repeated, model, observer)?;
    if stop != Stop::Timeout {
        run.lower_patterns(repeated, model, observer)?;
    }
    if stop != Stop::Timeout && !last.is_empty() {
        stop = run.last_round(last, model, observer)?.unwrap_or(stop);
    }
    run.verify(model)?;
    // A plugin is responsible for its own result, so its changes alone need no safeguards.
    let has_changes = |step: &Step| run.passes.iter().any(|it| it.name == step.name && !it.changes.is_empty());
    if was_edited || steps.iter().any(|step| step.plugin.is_none() && has_changes(step)) {
        apply_safeguards(model.program_mut(), was_edited);
    }
    let Run { passes, warnings, round: rounds, trace, .. } = run;
    let stop = if trace.is_exhausted() { Stop::Rewrites } else { stop };
    let notes = Vec::from_iter(trace.held_back.note());
    let Trace { count: rewrites, last: last_rewrite, explanations, .. } = trace;
    let after = OpCounts::of(model.program());
    Ok(Report { passes, rounds, stop, notes, warnings, before, after, rewrites, last_rewrite, explanations })
}

/// The state of one run of a pipeline.
struct Run<'a> {
    config: &'a Config,
    rewriter: Arc<pb::RewriterConfig>,
    trace: Trace,
    deadline: Option<Instant>,
    verifier: StructureCheck,
    is_verified: bool,
    passes: Vec<PassReport>,
    warnings: Vec<String>,
    /// Those that changed the model in this round.
    last_user_rules: Vec<String>,
    round: u32,
    is_at_fixed_point: bool,
    has_plugin: bool,
}

impl Run<'_> {
    fn without_vetoed<'s>(&mut self, steps: &'s mut [Step], model: &Model) -> Vec<&'s mut Step> {
        let device = self.config.device.as_deref();
        let is_present = |plugin: &OptimizerInfo| {
            model.program().graphs().any(|it| sees_its_device(it, &plugin.device_type, device))
        };
        self.has_plugin |= steps.iter().any(|step| step.plugin.as_ref().is_some_and(is_present));
        let mut is_allowed = Vec::new();
        for step in &*steps {
            let plugin = vetoing_plugin(step, steps, is_present);
            if let Some(plugin) = plugin.filter(|_| is_asked_for(&step.name, &self.rewriter)) {
                self.warn(format!("the plugin {plugin:?} vetoes the pass {:?}, so that pass does not run", step.name));
            }
            is_allowed.push(plugin.is_none());
        }
        steps.iter_mut().zip(is_allowed).filter_map(|(step, is_allowed)| is_allowed.then_some(step)).collect()
    }

    fn rounds(
        &mut self,
        steps: &mut [&mut Step],
        model: &mut Model,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Stop, PipelineError> {
        let iterations = u32::try_from(self.rewriter.meta_optimizer_iterations).ok().filter(|&count| count > 0);
        let mut is_due = vec![true; steps.len()];
        let mut last_changers = Vec::new();
        while is_due.contains(&true) {
            if model.program().graphs().all(|graph| graph.node_count() < self.min_graph_nodes()) {
                return Ok(Stop::TooFewNodes);
            } else if iterations == Some(self.round) {
                return Ok(Stop::Iterations);
            } else if iterations.is_none() && self.round == ROUND_LIMIT {
                self.check_user_rules_settled(&last_changers)?;
                self.warn(format!(
                    "stopped after {ROUND_LIMIT} rounds, with the model still being changed by {}; \
                     set meta_optimizer_iterations for more",
                    last_changers.join(", ")
                ));
                return Ok(Stop::RoundLimit);
            }
            self.round += 1;
            last_changers.clear();
            self.last_user_rules.clear();
            for index in 0..steps.len() {
                if !std::mem::take(&mut is_due[index]) || self.report_of(&steps[index].name).failure.is_some() {
                    continue;
                }
                let step = &mut *steps[index];
                if step.timing == Timing::TwoRounds && self.round > 2 {
                    continue;
                }
                let changes = self.observed_step(step, model, observer)?;
                if self.is_past_deadline() {
                    return self.time_out(&step.name);
                }
                if changes > 0 {
                    last_changers.push(step.name.clone());
                    is_due.fill(true);
                    is_due[index] = !step.is_idempotent;
                }
            }
            if !last_changers.is_empty() && model.analyses_mut().invalidate() {
                is_due.fill(true);
            }
            if is_on(&self.rewriter.post_optimization_verifier_config) {
                self.verify(model)?;
            }
        }
        Ok(Stop::Settled)
    }

    fn check_user_rules_settled(&self, last_changers: &[String]) -> Result<(), PipelineError> {
        let Some(rules) = list(&self.last_user_rules, 5).filter(|_| !self.keeps_going()) else { return Ok(()) };
        let others = Vec::from_iter(last_changers.iter().filter(|&pass| pass != USER_RULES).cloned());
        let undone = list(&others, 5).map(|passes| format!(", since the pass {passes} undoes it")).unwrap_or_default();
        Err(PipelineError::Pass { pass: USER_RULES.into(), cause: format!("the rule {rules} does not settle{undone}") })
    }

    /// The other passes would remove the no-ops that OpenCV needs between nodes, so those are inserted last.
    fn lower_patterns(
        &mut self,
        steps: &mut [&mut Step],
        model: &mut Model,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), PipelineError> {
        self.is_at_fixed_point = true;
        let is_opencv = self.config.target.as_ref().is_some_and(|target| target.is_opencv());
        for step in steps.iter_mut().filter(|step| step.serves_target && is_opencv) {
            for _ in 0..LOWERING_LIMIT {
                if self.report_of(&step.name).failure.is_some() || self.observed_step(step, model, observer)? == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns a stop reason only on a timeout.
    fn last_round(
        &mut self,
        steps: &mut [&mut Step],
        model: &mut Model,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Option<Stop>, PipelineError> {
        self.round += 1;
        for step in steps {
            self.observed_step(step, model, observer)?;
            if self.is_past_deadline() {
                return self.time_out(&step.name).map(Some);
            }
        }
        Ok(None)
    }

    fn observed_step(
        &mut self,
        step: &mut Step,
        model: &mut Model,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<u64, PipelineError> {
        if self.trace.is_exhausted() {
            return Ok(0);
        }
        if step.plugin.is_some() {
            // Verify first, so that a plugin is not blamed for an error in its input.
            self.verify(model)?;
        }
        let round = self.round;
        observer(Event::PassStarted { round, pass: &step.name, model });
        let changes = self.step(step, model)?;
        tracing::debug!(round, pass = step.name, changes, "Ran");
        observer(Event::PassFinished { round, pass: &step.name, model, changes, total: self.report_of(&step.name) });
        Ok(changes)
    }

    /// Runs one pass once, and returns the number of changes that were kept.
    fn step(&mut self, step: &mut Step, model: &mut Model) -> Result<u64, PipelineError> {
        let started = Instant::now();
        let backup = self.keeps_going().then(|| model.clone());
        let mut context = PassContext {
            numerics: step.numerics,
            target: self.config.target.clone(),
            is_at_fixed_point: self.is_at_fixed_point,
            has_plugin: self.has_plugin,
            has_fixed_batch: self.config.has_fixed_batch,
            device: self.config.device.clone(),
            skipped_rules: self.config.skipped.clone(),
            min_graph_nodes: self.min_graph_nodes(),
            rewriter_config: self.rewriter.clone(),
            deadline: self.deadline,
            trace: Trace { pass: step.name.clone(), ..self.trace.clone() },
            ..PassContext::default()
        };
        let before = self.trace.snapshots(&model.program().graph);
        let outcome = self.attempt(step, model, &mut context);
        if context.trace.count == self.trace.count && !context.counts.is_empty() {
            context.trace.record(None, None, &model.program().graph, before);
        }
        if outcome.is_ok() {
            self.trace = context.trace;
        }
        context.warnings.into_iter().for_each(|warning| self.warn(warning));
        let (pass, is_past_deadline) = (&step.name, self.is_past_deadline());
        if pass == USER_RULES {
            context.counts.keys().for_each(|&rule| push_unique(&mut self.last_user_rules, rule.to_owned()));
        }
        let report = self.report_of(pass);
        report.runs += 1;
        report.time += started.elapsed();
        add_counts(&mut report.rule_times, context.rule_times);
        let Err(error) = outcome else {
            let changes = context.counts.values().sum();
            add_counts(&mut report.changes, context.counts);
            return Ok(changes);
        };
        let cause = error.to_string();
        report.failure = Some(cause.clone());
        match backup {
            Some(backup) => *model = backup,
            None if !is_past_deadline && step.plugin.is_some() => {
                return Err(PipelineError::Plugin { pass: pass.clone(), cause });
            }
            None if !is_past_deadline => {
                let damage =
                    matches!(error, StepError::BrokeGraph(_)).then(|| invalid_input(model.program())).flatten();
                return Err(damage.unwrap_or(PipelineError::Pass { pass: pass.clone(), cause }));
            }
            None => {}
        }
        if !is_past_deadline {
            let kind = if step.plugin.is_some() { "plugin" } else { "pass" };
            self.warn(format!(
                "the {kind} {pass:?} failed, so its last run is undone and it will not run again: {cause}"
            ));
        }
        Ok(0)
    }

    fn attempt(&mut self, step: &mut Step, model: &mut Model, context: &mut PassContext) -> Result<(), StepError> {
        // A model that a panic left half edited is replaced by its backup, or never written.
        catch_unwind(AssertUnwindSafe(|| step.optimizer.optimize(model, context)))
            .map_err(|panic| StepError::Panicked(panic_text(&*panic).to_owned()))?
            .map_err(StepError::Returned)?;
        if !context.counts.is_empty() {
            model.repair_colocation();
        }
        self.is_verified = cfg!(debug_assertions)
            || step.plugin.is_some()
            || self.keeps_going()
            || is_on(&self.rewriter.inter_optimizer_verifier_config);
        if self.is_verified {
            self.verifier.check(model.program()).map_err(StepError::BrokeGraph)?;
        }
        Ok(())
    }

    fn verify(&mut self, model: &Model) -> Result<(), PipelineError> {
        if std::mem::replace(&mut self.is_verified, true) {
            return Ok(());
        }
        self.verifier
            .check(model.program())
            .map_err(|fault| invalid_input(model.program()).unwrap_or(PipelineError::Broken { fault }))
    }

    fn time_out(&mut self, pass: &str) -> Result<Stop, PipelineError> {
        let milliseconds = self.rewriter.meta_optimizer_timeout_ms;
        let error = PipelineError::Timeout { pass: pass.to_owned(), milliseconds };
        if !self.keeps_going() {
            return Err(error);
        }
        self.warn(format!("{error}, so the model is only partly optimized"));
        Ok(Stop::Timeout)
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn keeps_going(&self) -> bool {
        self.rewriter.fail_on_optimizer_errors == Some(false)
    }

    fn min_graph_nodes(&self) -> usize {
        usize::try_from(self.rewriter.min_graph_nodes).unwrap_or(0)
    }

    fn report_of(&mut self, pass: &str) -> &mut PassReport {
        let index = self.passes.iter().position(|report| report.name == pass).unwrap_or_else(|| {
            self.passes.push(PassReport { name: pass.to_owned(), ..PassReport::default() });
            self.passes.len() - 1
        });
        &mut self.passes[index]
    }

    fn warn(&mut self, warning: String) {
        push_unique(&mut self.warnings, warning);
    }
}

fn is_on(verifier: &Option<pb::VerifierConfig>) -> bool {
    verifier.is_some_and(|verifier| verifier.structure_verifier() == Toggle::On)
}
