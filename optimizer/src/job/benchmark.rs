//! Measures a job's result beside its input.

use super::{Job, setup::Setup};
use crate::{BenchOptions, Benchmark, Destination, Failure, Format, Interface, Model, bench};

/// The result is measured in a temporary copy, so that this works in a dry run, and before the input is replaced.
pub(super) fn measure(
    job: &Job,
    setup: &Setup,
    [before, after]: [&Model; 2],
    interface: &Interface,
    format: Format,
) -> Result<Benchmark, Failure> {
    let folder = tempfile::tempdir()
        .map_err(|error| Failure::Input(format!("cannot make a temporary folder for --bench: {error}")))?;
    let copy = folder.path().join("model");
    after.write(&Destination::new(copy.clone().into(), Some(format))?)?;
    let mut reading = setup.reading.clone();
    reading.set_signatures(&[] as &[String]);
    let after = Model::read(&copy.into(), &reading)?;
    let mut options = BenchOptions::default();
    (options.run, options.threads) = (job.run_options(interface), job.threads);
    Ok(bench(before, Some(&after), &options)?)
}
