//! `grapline optimize --verify`.

use std::path::PathBuf;

use grapline_optimizer::{Destination, Event, Interface, Model, Numerics, Outcome, Pipeline, Verification, Verifier};
use grapline_verify::Stage;

use crate::{
    comparing::{self, Comparing},
    failure::Failure,
    pipeline::run_passes,
    plugin_options::Plugins,
    progress::Progress,
    reports::Reports,
    run_options::Feeding,
    terminal,
};

/// The one pass that is meant to remove checks.
const STRIPPER: &str = "debug_stripper";
/// The steps around the passes, as culprits.
const STEPS: [&str; 3] = ["--freeze", "the edits after the passes, or writing", "--store-weights"];

#[derive(clap::Args)]
#[command(next_help_heading = "Verification")]
pub struct VerifyFlags {
    /// Run the model before and after, and write nothing unless the two agree. With --tensorflow, that runs it
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub feeding: Feeding,
    #[command(flatten)]
    comparing: Comparing,
}

/// What is kept of a run's early steps, to check its result against.
pub struct Check {
    verifier: Verifier,
    before: Model,
    /// The model as the passes got it.
    start: Option<Model>,
    /// The model as they left it, if its weights are then to lose precision.
    exact: Option<Model>,
}

impl VerifyFlags {
    pub fn check_usage(&self) -> Result<(), Failure> {
        match self.verify || (&self.feeding, &self.comparing) == (&Feeding::default(), &Comparing::default()) {
            true => Ok(()),
            false => Err(Failure::Input(
                "--inputs, --seed, --init, --runs, --rtol, --atol and --outputs-only need --verify".to_owned(),
            )),
        }
    }

    /// `model` has had its surgery, and is not yet frozen.
    pub fn start(
        &self,
        model: &Model,
        (interface, checkpoint): (&Interface, Option<&PathBuf>),
        plugins: &Plugins,
        pipeline: &Pipeline,
    ) -> Result<Option<Check>, Failure> {
        if !self.verify {
            return Ok(None);
        }
        let mut options = self.comparing.options(self.feeding.options(interface.clone(), checkpoint));
        plugins.lend_tensorflow(&mut options.run)?;
        options.numerics = pipeline.schedule().map(|(_, numerics)| numerics).max().unwrap_or(Numerics::Exact);
        options.checks_may_go = pipeline.schedule().any(|(pass, _)| pass == STRIPPER);
        Ok(Some(Check { verifier: Verifier::new(options)?, before: model.clone(), start: None, exact: None }))
    }
}

impl Check {
    pub fn note_start(&mut self, model: &Model) {
        self.start = Some(model.clone());
    }

    pub fn note_exact(&mut self, model: &Model) {
        self.exact = Some(model.clone());
    }

    pub fn finish(
        mut self,
        model: &Model,
        destination: &Destination,
        pipeline: &mut Pipeline,
        progress: &Progress,
    ) -> Result<Verification, Failure> {
        progress.show(|| "verifying".to_owned());
        let written = self.exact.as_ref().unwrap_or(model).as_written(destination)?;
        let mut verification = self.verifier.compare(&self.before, &written)?;
        if verification.outcome == Outcome::Mismatch {
            verification.culprit = self.culprit(destination, pipeline, progress);
        } else if verification.outcome == Outcome::Passed && self.exact.is_some() {
            verification = self.verifier.measure_loss(&self.before, &model.as_written(destination)?, verification)?;
            verification.culprit = (verification.outcome == Outcome::Mismatch).then(|| STEPS[2].to_owned());
        }
        Ok(verification)
    }

    /// Runs the passes again, so that a run which passes need not keep a copy after each.
    fn culprit(&mut self, destination: &Destination, pipeline: &mut Pipeline, progress: &Progress) -> Option<String> {
        let (mut model, format) = (self.start.take()?, destination.format());
        let mut stages = Stage::of(STEPS[0], &model, format);
        let outcome = run_passes(pipeline, &mut model, progress, &mut Reports::default(), |event| {
            if let Event::PassFinished { pass, model, changes: 1.., .. } = event {
                stages.extend(Stage::of(pass, model, format));
            }
        });
        progress.show(|| "looking for the cause".to_owned());
        outcome.ok().map(|_| self.verifier.culprit(&self.before, &stages).unwrap_or(STEPS[1]).to_owned())
    }
}

/// Fails unless the result may be written.
pub fn verdict(verification: &Verification) -> Result<(), Failure> {
    let ending = match verification.culprit.as_deref() {
        Some(step) if STEPS.contains(&step) => format!(". The cause is {step}. No model was written"),
        Some(pass) => {
            format!(". The cause is the pass or plugin {pass:?}; --skip {pass} leaves it out. No model was written")
        }
        None => ". No model was written".to_owned(),
    };
    comparing::verdict(verification, &ending).inspect_err(|_| terminal::to_stderr(&comparing::account(verification)))
}

pub fn print(verification: &Verification) {
    terminal::to_stderr(&format!("\n{}", comparing::account(verification)));
}
