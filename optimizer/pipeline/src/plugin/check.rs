//! Tries a plugin on sample graphs and on its author's models, in two processes.

use std::{collections::BTreeSet, rc::Rc};

use grapline_ir::{CustomOps, Program};
use grapline_model::Model;
use grapline_proto::text;
use grapline_support::ConfigError;

use super::{Plugin, difference::first_difference, library::Library};
use crate::{Config, Event, Pipeline, PipelineError, Registry};

const SAMPLES: [(&str, &str); 5] = [
    ("convolution", include_str!("samples/convolution.pbtxt")),
    ("dense", include_str!("samples/dense.pbtxt")),
    ("shapes", include_str!("samples/shapes.pbtxt")),
    ("branches", include_str!("samples/branches.pbtxt")),
    ("function", include_str!("samples/function.pbtxt")),
];

/// A model to try a plugin on.
pub struct Sample {
    pub name: String,
    pub model: Model,
    /// An author's model goes through the built-in passes first, as it does in `optimize`.
    pub is_authors: bool,
}

impl Sample {
    pub fn built_in() -> impl Iterator<Item = Self> {
        SAMPLES.into_iter().map(|(name, text)| {
            let binary = text::parse("GraphDef", text.as_bytes()).expect("the samples are GraphDefs");
            let program = Program::decode(&binary.into(), &CustomOps::default()).expect("the samples are valid");
            Self { name: name.to_owned(), model: Model::new(program), is_authors: false }
        })
    }
}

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
    /// Its position among the samples.
    pub sample: usize,
    /// The nodes that it added, rewrote or removed; `None` after an error.
    pub changes: Option<u64>,
    /// The ops that the sample did not have.
    pub new_ops: Vec<String>,
    /// The model that it made, if it changed the sample.
    pub result: Option<Model>,
}

impl Plugin {
    /// Runs each optimizer on the samples, in two separate processes. `options` are `NAME.KEY=VALUE`.
    #[doc(hidden)]
    pub fn check(
        &self,
        name: Option<&str>,
        options: &[String],
        samples: &[Sample],
        built_in: fn() -> Registry,
    ) -> Result<PluginCheck, ConfigError> {
        let mut check = PluginCheck::default();
        let second_copy = match Library::load(self.0.path.clone(), &self.0.options) {
            Ok(library) if library.registration == self.0.registration => Self(Rc::new(library)),
            other => {
                let cause = other.map_or_else(|error| error.to_string(), |_| "it registers something else".to_owned());
                check.errors.push(format!("in a second process, {cause}"));
                return Ok(check);
            }
        };
        let mut registries = [Registry::new(), Registry::new(), built_in(), built_in()];
        for (plugin, registry) in [self, &second_copy].into_iter().cycle().zip(&mut registries) {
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
            let mut pipelines =
                registries.iter().map(|it| Pipeline::new(it, &config)).collect::<Result<Vec<_>, _>>()?;
            check.warnings.extend_from_slice(pipelines[0].warnings());
            for (at, sample) in samples.iter().enumerate() {
                let mut run = SampleRun {
                    optimizer: pass.name().to_owned(),
                    sample: at,
                    changes: None,
                    new_ops: Vec::new(),
                    result: None,
                };
                if let Err(cause) = run.fill(&sample.model, &mut pipelines[2 * usize::from(sample.is_authors)..]) {
                    check.errors.push(format!("{} on the sample {:?}: {cause}", pass.name(), sample.name));
                }
                check.runs.push(run);
            }
            if check.runs.iter().rev().take(samples.len()).all(|run| run.changes == Some(0)) {
                check.warnings.push(super::step::changed_nothing(pass.name()));
            }
        }
        Ok(check)
    }
}

impl SampleRun {
    /// Runs the first two pipelines.
    fn fill(&mut self, model: &Model, pipelines: &mut [Pipeline]) -> Result<(), String> {
        let ops_of = |model: &Model| {
            let counts = model.op_counts();
            BTreeSet::from_iter(counts.graph.into_keys().chain(counts.in_functions.into_keys()))
        };
        let ([mut first, mut second], mut given) = ([model.clone(), model.clone()], BTreeSet::new());
        let outcome = pipelines[0].run_observed(&mut first, |event| match event {
            Event::PassStarted { pass, model, .. } if pass == self.optimizer => given.extend(ops_of(model)),
            _ => {}
        });
        let report =
            outcome.and_then(|report| pipelines[1].run(&mut second).map(|_| report)).map_err(|error| match error {
                PipelineError::Plugin { cause, .. } => cause,
                other => other.to_string(),
            })?;
        let mut pairs =
            first.graphs().zip(second.graphs()).flat_map(|(a, b)| a.program().graphs().zip(b.program().graphs()));
        if let Some(what) = pairs.find_map(|(a, b)| first_difference(a, b)) {
            return Err(format!("two runs give different results: {what}"));
        }
        drop(pairs);
        let changes = report
            .passes
            .iter()
            .filter(|pass| pass.name == self.optimizer)
            .flat_map(|pass| pass.changes.values())
            .sum();
        self.new_ops.extend(ops_of(&first).into_iter().filter(|op| changes > 0 && !given.contains(op)));
        (self.changes, self.result) = (Some(changes), (changes > 0).then_some(first));
        Ok(())
    }
}
