//! Runs the pipeline of `grapline optimize`, and explains its failures.

use std::{num::NonZero, panic};

use grapline_optimizer::{Config, Event, Model, Pipeline, PipelineError, Report};

use crate::{failure::Failure, progress::Progress, reports::Reports, terminal};

pub fn print_config(config: &Config, pipeline: &Pipeline) -> Result<(), Failure> {
    let passes: String = pipeline.schedule().map(|(pass, numerics)| format!("#   {pass} ({numerics})\n")).collect();
    let heading = if passes.is_empty() { "No pass runs." } else { "The passes of each round, and their numerics:" };
    terminal::to_stdout(&format!("# {heading}\n{passes}{}", config.to_yaml()))
}

pub fn limit_threads(threads: NonZero<usize>) -> Result<(), Failure> {
    let threads = std::thread::available_parallelism().map_or(threads, |cores| cores.min(threads));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get());
    pool.build_global().map_err(|error| Failure::Input(format!("cannot start {threads} threads: {error}")))
}

pub fn run_passes(
    pipeline: &mut Pipeline,
    model: &mut Model,
    progress: &Progress,
    reports: &mut Reports,
    mut observer: impl FnMut(Event),
) -> Result<Report, Failure> {
    // The pipeline reports a panic as its pass's failure, so the hook's own message is for those who ask for it.
    let hook = std::env::var_os("RUST_BACKTRACE").is_none().then(panic::take_hook);
    if hook.is_some() {
        panic::set_hook(Box::new(|_| {}));
    }
    let outcome = pipeline.run_observed(model, |event| {
        observer(event);
        reports.note(|record| record.observe(event));
        if let Event::PassStarted { round, pass, .. } = event {
            progress.show(|| format!("round {round}: {pass}"));
        }
    });
    hook.into_iter().for_each(panic::set_hook);
    outcome.as_ref().err().into_iter().for_each(|error| reports.note(|record| record.pipeline_failed(error)));
    outcome.map_err(|error| failure(&error))
}

fn failure(error: &PipelineError) -> Failure {
    let fix = match error {
        PipelineError::Pass { pass, .. } | PipelineError::Plugin { pass, .. } => {
            format!("Leave it out with --skip {pass}, or undo it with --keep-going")
        }
        PipelineError::Timeout { .. } => "Allow more time, or take the work done so far with --keep-going".to_owned(),
        PipelineError::Damaged { .. } => {
            "`grapline check` lists its faults; --keep-going leaves out the passes that trip over them".to_owned()
        }
        _ => "--keep-going finds that pass and undoes it".to_owned(),
    };
    let message = format!("{error}. No model was written. {fix}");
    if matches!(error, PipelineError::Damaged { .. }) { Failure::Input(message) } else { Failure::Pass(message) }
}
