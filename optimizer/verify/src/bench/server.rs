//! One model in a TensorFlow process of its own.

use std::time::Duration;

use grapline_model::{Format, saved::config::turns_grappler_off};

use super::BenchOptions;
use crate::run::{
    Feeds, Prepared, RunError, RunFailure, TensorFlow,
    protocol::{Cost, Deployment, Repetition, Settings},
};

pub(super) const ONCE: Repetition = Repetition { duration: Duration::ZERO, is_profiled: false };

pub(super) struct Server<'a> {
    prepared: &'a Prepared<'a>,
    pub tensorflow: TensorFlow,
    pub load_seconds: f64,
    pub skips_grappler: bool,
}

impl<'a> Server<'a> {
    /// Invalid options are the outer error.
    pub fn start(prepared: &'a Prepared, options: &BenchOptions) -> Result<Result<Self, RunFailure>, RunError> {
        let hosting = options.run.hosting.as_ref().and_then(|it| Some((it, it.tensorflow.as_ref()?)));
        let (hosting, folder) = hosting.ok_or_else(|| "a benchmark needs --tensorflow".to_owned())?;
        let started = TensorFlow::start(folder, &options.run.plugins, hosting, Settings::Default)?;
        Ok(started.and_then(|tensorflow| Self::load(tensorflow, prepared, options)).map_err(RunFailure::at_start))
    }

    fn load(tensorflow: TensorFlow, prepared: &'a Prepared, options: &BenchOptions) -> Result<Self, RunFailure> {
        let (model, program) = (prepared.entry.model, &prepared.program);
        let is_saved = matches!(model.source_format(), Some(Format::SavedModel | Format::SavedModelText));
        let folder = model.source.folder.as_ref().filter(|_| is_saved);
        let skips_grappler = folder.is_some_and(|folder| turns_grappler_off(folder));
        // TensorFlow's own loader reads the files, so it cannot load anything but what they hold.
        let is_as_stored = options.run.checkpoint.is_none() && !program.graphs().any(|graph| graph.is_edited());
        let saved_model = folder.filter(|_| is_as_stored && prepared.initializers.is_empty());
        let steps = if saved_model.is_some() { &[][..] } else { &prepared.startup.steps };
        let deployment = Deployment {
            saved_model: saved_model.map(|folder| (folder.into(), model.tags().to_vec())),
            threads: options.threads.map_or(0, |count| count.get()),
            skips_grappler,
        };
        let mut seconds = tensorflow.deploy(program, deployment)?.seconds;
        for step in steps {
            seconds.extend(tensorflow.repeat(program, (step, &[]), ONCE)?.seconds);
        }
        Ok(Self { prepared, tensorflow, load_seconds: seconds.iter().sum(), skips_grappler })
    }

    pub fn repeat(&self, feeds: &Feeds, repetition: Repetition) -> Result<Cost, RunFailure> {
        let step = self.prepared.step(feeds);
        self.tensorflow.repeat(&self.prepared.program, (&step, &self.prepared.fetches()), repetition)
    }
}
