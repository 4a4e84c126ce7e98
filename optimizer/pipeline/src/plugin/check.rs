//! Tries a plugin on sample graphs, in two processes.

use std::{collections::BTreeMap, rc::Rc};

use grapline_ir::{CustomOps, Program};
use grapline_model::Model;
use grapline_proto::text;
use grapline_support::ConfigError;

use super::{Plugin, difference::first_difference, library::Library};
use crate::{Config, Pipeline, PipelineError, Registry};

const SAMPLES: [(&str, &str); 5] = [
    ("convolution", include_str!("samples/convolution.pbtxt")),
    ("dense", include_str!("samples/dense.pbtxt")),
    ("shapes", include_str!("samples/shapes.pbtxt")),
    ("branches", include_str!("samples/branches.pbtxt")),
    ("function", include_str!("samples/function.pbtxt")),
];

/// The result of [`Plugin::check`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PluginCheck {
    pub runs: Vec<SampleRun>,
    /// Violations of the plugin API, and results that differ between the two processes.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

/// The result of one optimizer on one sample graph.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SampleRun {
    pub optimizer: String,
    pub sample: &'static str,
    /// The nodes that it added, rewrote or removed; `None` after an error.
    pub changes: Option<u64>,
    /// The ops that the sample did not have.
    pub new_ops: Vec<String>,
}

impl Plugin {
    /// Runs each optimizer on the sample graphs, in two separate processes. `options` are `NAME.KEY=VALUE`.
    #[doc(hidden)]
    pub fn check(&self, name: Option<&str>, options: &[String]) -> Result<PluginCheck, ConfigError> {
        let mut check = PluginCheck::default();
        let second_copy = match Library::load(self.0.path.clone(), &self.0.options) {
            Ok(library) if library.registration == self.0.registration => Self(Rc::new(library)),
            other => {
                let cause = other.map_or_else(|error| error.to_string(), |_| "it registers something else".to_owned());
                check.errors.push(format!("in a second process, {cause}"));
                return Ok(check);
            }
        };
        let mut registries = [Registry::new(), Registry::new()];
        for (plugin, registry) in [self, &second_copy].into_iter().zip(&mut registries) {
            plugin.register(name, registry).map_err(|error| ConfigError::new(error.to_string()))?;
        }
        let passes = registries[0].passes();
        let mut config = Config::default();
        options.iter().try_for_each(|option| config.set_plugin_option(option, &registries[0]))?;
        for (pass, info) in passes.iter().zip(self.optimizers()) {
            if info.lacks_destroy {
                check.errors.push(format!("{} has a create_func and no destroy_func", pass.name()));
            }
            let mut config = config.clone();
            config.skipped.extend(passes.iter().map(|other| other.name().to_owned()).filter(|it| it != pass.name()));
            let mut pipelines = [Pipeline::new(&registries[0], &config)?, Pipeline::new(&registries[1], &config)?];
            check.warnings.extend_from_slice(pipelines[0].warnings());
            for sample in SAMPLES {
                check.run(pass.name(), sample, &mut pipelines);
            }
            if check.runs.iter().rev().take(SAMPLES.len()).all(|run| run.changes == Some(0)) {
                check.warnings.push(super::step::changed_nothing(pass.name()));
            }
        }
        Ok(check)
    }
}

impl PluginCheck {
    fn run(&mut self, optimizer: &str, (sample, text): (&'static str, &str), pipelines: &mut [Pipeline; 2]) {
        let mut run = SampleRun { optimizer: optimizer.to_owned(), sample, changes: None, new_ops: Vec::new() };
        let binary = text::parse("GraphDef", text.as_bytes()).expect("the samples are GraphDefs");
        let model = Model::new(Program::decode(&binary.into(), &CustomOps::default()).expect("the samples are valid"));
        let [mut first, mut second] = [model.clone(), model];
        let outcome = pipelines[0].run(&mut first).and_then(|report| pipelines[1].run(&mut second).map(|_| report));
        let difference =
            || first.program().graphs().zip(second.program().graphs()).find_map(|(a, b)| first_difference(a, b));
        let outcome = match outcome {
            Ok(report) => {
                difference().map_or(Ok(report), |what| Err(format!("two runs give different results: {what}")))
            }
            Err(PipelineError::Plugin { cause, .. }) => Err(cause),
            Err(error) => Err(error.to_string()),
        };
        match outcome {
            Ok(report) => {
                let [before, after] = [report.before, report.after]
                    .map(|counts| counts.graph.into_iter().chain(counts.in_functions).collect::<BTreeMap<_, _>>());
                run.new_ops.extend(after.into_keys().filter(|op| !before.contains_key(op)));
                run.changes = Some(report.passes.iter().flat_map(|pass| pass.changes.values()).sum());
            }
            Err(cause) => self.errors.push(format!("{optimizer} on the sample {sample:?}: {cause}")),
        }
        self.runs.push(run);
    }
}
