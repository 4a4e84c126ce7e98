//! Checks a job's result against its input.

use grapline_model::Edits;
use grapline_pipeline::PassRole;
use grapline_verify::{Budget, Stage};

use super::{Job, JobEvent, Phase, setup::Setup};
use crate::{
    Accuracy, Destination, Event, Failure, Format, Interface, Model, Numerics, Outcome, Pipeline, Verification,
    Verifier, VerifyOptions,
};

// The steps other than passes that can cause a mismatch. These strings are the `culprit` in JSON reports.
const SURGERY: &str = "--bind, --input or --rename";
const FREEZING: &str = "--freeze";
const WRITING: &str = "the edits after the passes, or writing";
const ROUNDING: &str = "--store-weights";
const PRECISION: &str = "--precision";

/// Snapshots of the model from a job's early steps, to verify the result against.
pub(super) struct Baseline {
    verifier: Verifier,
    /// After surgery.
    original: Model,
    /// The model as it was read, if there was surgery.
    pub before_surgery: Option<Model>,
    pub before_passes: Option<Model>,
    /// Set only with `store_weights` or a precision.
    pub before_rounding: Option<Model>,
    /// With a precision: its budget, and the model that it was applied to.
    pub budget: Option<(Budget, Model)>,
}

impl Baseline {
    /// `model` is the model after surgery and before freezing.
    pub fn new(job: &Job, setup: &Setup, model: &Model, interface: &Interface) -> Result<Self, Failure> {
        let mut options = VerifyOptions::default();
        options.run = job.run_options(interface);
        (options.runs, options.outputs_only) = (job.runs, job.outputs_only);
        (options.relative_tolerance, options.absolute_tolerance) = (job.rtol, job.atol);
        options.numerics = setup.pipeline.schedule().map(|(_, numerics)| numerics).max().unwrap_or(Numerics::Exact);
        options.checks_may_go = !setup.scheduled(PassRole::RemovesChecks).is_empty();
        (options.is_frozen, options.rules) = (job.freeze, setup.rules);
        Ok(Self {
            verifier: Verifier::new(options)?,
            original: model.clone(),
            before_surgery: None,
            before_passes: None,
            before_rounding: None,
            budget: None,
        })
    }

    pub fn compare(
        mut self,
        job: &Job,
        model: &Model,
        destination: &Destination,
        pipeline: &mut Pipeline,
        observer: &mut dyn FnMut(JobEvent),
    ) -> Result<Verification, Failure> {
        let mut notes = Vec::new();
        if let Some(as_read) = self.before_surgery.take() {
            let (surgery, edits_objects) = (
                job.surgery(destination.format()),
                !job.freeze && !matches!(destination.format(), Format::Binary | Format::Text),
            );
            let mut checked =
                self.verifier.check_surgery(&as_read, &self.original, &Edits::of(&surgery), edits_objects)?;
            if checked.outcome == Outcome::Mismatch {
                checked.culprit = Some(SURGERY.to_owned());
                return Ok(checked);
            }
            notes = checked.notes;
        }
        let written = self.before_rounding.as_ref().unwrap_or(model).as_written(destination)?;
        let mut verification = self.verifier.compare(&self.original, &written)?;
        if verification.outcome == Outcome::Mismatch {
            observer(JobEvent::Started(Phase::Bisecting));
            verification.culprit = self.culprit(destination, pipeline);
        } else if let Some((budget, float)) = self.budget.as_ref().filter(|_| verification.outcome == Outcome::Passed) {
            hold_to_budget(budget, [float, &model.as_written(destination)?], &mut verification)?;
        } else if verification.outcome == Outcome::Passed && self.before_rounding.is_some() {
            verification = self.verifier.measure_loss(&self.original, &model.as_written(destination)?, verification)?;
            verification.culprit = (verification.outcome == Outcome::Mismatch).then(|| ROUNDING.to_owned());
        }
        verification.notes.extend(notes);
        Ok(verification)
    }

    /// Finds the step that caused a mismatch. It reruns the passes, so that a successful job need not keep a copy after
    /// each.
    fn culprit(&mut self, destination: &Destination, pipeline: &mut Pipeline) -> Option<String> {
        let (mut model, format) = (self.before_passes.take()?, destination.format());
        let mut stages = Stage::of(FREEZING, &model, format);
        let outcome = pipeline.run_observed(&mut model, |event| {
            if let Event::PassFinished { pass, model, changes: 1.., .. } = event {
                stages.extend(Stage::of(pass, model, format));
            }
        });
        outcome.ok().map(|_| self.verifier.culprit(&self.original, &stages).unwrap_or(WRITING).to_owned())
    }
}

fn hold_to_budget(budget: &Budget, [float, written]: [&Model; 2], passed: &mut Verification) -> Result<(), Failure> {
    let Some(Accuracy { error, output, .. }) = budget.measure(float, written)? else { return Ok(()) };
    let Budget { precision, max_error, .. } = budget;
    let found = format!("in {precision}, {output:?} is off by {error:.2e}");
    if error <= *max_error {
        passed.notes.push(format!("that is in float32; {found}, within --max-error {max_error}"));
    } else {
        (passed.outcome, passed.culprit) = (Outcome::Mismatch, Some(PRECISION.to_owned()));
        passed.problem = Some(format!("{found}, which exceeds --max-error {max_error}"));
    }
    Ok(())
}

pub(super) fn require_passed(verification: &Verification) -> Result<(), Failure> {
    let cause = match verification.culprit.as_deref() {
        Some(step @ (SURGERY | FREEZING | WRITING | ROUNDING | PRECISION)) => format!(". The cause is {step}"),
        Some(pass) => format!(". The cause is the pass or plugin {pass:?}; --skip {pass} leaves it out"),
        None => String::new(),
    };
    Failure::of_verification(verification, &format!("{cause}. No model was written")).map_or(Ok(()), Err)
}
