//! Runs the pipeline for `optimize` and `check`, and explains its failures.

use std::panic;

use grapline_optimizer::{Config, Event, Model, Pipeline, PipelineError, Report};

use crate::{failure::Failure, progress::Progress, reports::Reports, terminal};

pub fn print_config(config: &Config, pipeline: &Pipeline) -> Result<(), Failure> {
    let passes: String = pipeline.schedule().map(|(pass, numerics)| format!("#   {pass} ({numerics})\n")).collect();
    let heading = if passes.is_empty() { "No pass runs." } else { "The passes of each round, and their numerics:" };
    terminal::to_stdout(&format!("# {heading}\n{passes}{}", config.to_yaml()))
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

#[cfg(test)]
mod tests {
    use grapline_optimizer::{GraphOptimizer, Pass, PassContext, PassError, ReadOptions};

    use super::*;

    struct Faulty;

    impl GraphOptimizer for Faulty {
        fn optimize(&mut self, _: &mut Model, _: &mut PassContext) -> Result<(), PassError> {
            panic!("out of bounds")
        }
    }

    #[test]
    fn a_fault_inside_a_pass_names_it_and_the_flag_that_gets_past_it() {
        let (mut registry, mut config) = (grapline_passes::registry(), Config::default());
        registry.register(Pass::new("faulty", "", || Faulty));
        config.set_passes(&["pruning", "faulty"], &registry).unwrap();
        let run = |config: &Config| {
            let path = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/classifier.pb"));
            let mut model = Model::read(&path.into(), &ReadOptions::default()).unwrap();
            let mut pipeline = Pipeline::new(&registry, config).unwrap();
            run_passes(&mut pipeline, &mut model, &Progress::start(true), &mut Reports::default(), |_| {}).err()
        };
        let message = "the pass \"faulty\" failed: it panicked: out of bounds. No model was written. \
            Leave it out with --skip faulty, or undo it with --keep-going";
        assert_eq!(run(&config).unwrap().code_and_message(), (3, message));
        config.skip("faulty", &registry).unwrap();
        assert!(run(&config).is_none());
    }
}
