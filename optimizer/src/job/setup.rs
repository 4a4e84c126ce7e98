//! From a job's options to the objects that do its work.

use std::path::PathBuf;

use grapline_pipeline::PassRole;
use grapline_rules::Rules;
use grapline_verify::warm_up::Scrutiny;

use super::{Job, precision::Request};
use crate::{
    Config, ConfigError, Failure, FileError, Finish, Format, Interface, Numerics, Pipeline, Plugin, PluginOptions,
    ReadOptions, Registry, RunOptions, Surgery, Target,
};

/// Everything that can be loaded and validated before the model is read.
pub(super) struct Setup {
    pub registry: Registry,
    pub plugins: Vec<Plugin>,
    pub rules: Option<&'static Rules>,
    pub reading: ReadOptions,
    pub config: Config,
    pub target: Option<Target>,
    pub finish: Finish,
    pub pipeline: Pipeline,
    pub precision: Option<Request>,
    pub warnings: Vec<String>,
}

impl Setup {
    pub fn new(job: &Job, mut registry: Registry) -> Result<Self, Failure> {
        let mut plugins = Vec::new();
        for (name, path) in &job.plugin {
            let loaded = Plugin::load_as(name.as_deref(), path, &job.plugin_options(), job.takes_kernels())?;
            loaded.iter().try_for_each(|plugin| plugin.register(name.as_deref(), &mut registry))?;
            plugins.extend(loaded);
        }
        let reading = job.read_options(&plugins)?;
        let rules = (!job.rules.is_empty()).then(|| Rules::load(&job.rules, &reading.custom_ops)).transpose()?;
        rules.into_iter().for_each(|rules| registry.register(rules.into()));
        let mut config = job.to_config(&registry)?;
        let target = job.target.as_ref().map(Target::load).transpose()?;
        target.iter().for_each(|target| config.set_target(target.clone()));
        let finish = job.finish(target.clone())?;
        let mut of_pipeline = config.clone();
        let (precision, mut warnings) = Request::take(job, &mut of_pipeline, &registry, target.as_ref())?;
        job.check_inputs_are_used(precision.is_some())?;
        if job.embed_weights && !job.freeze && job.store_weights.is_none() && precision.is_none() {
            warnings.push("--embed-weights is ignored without --freeze, --store-weights or --precision".to_owned());
        }
        let pipeline = Pipeline::new(&registry, &of_pipeline)?;
        Ok(Self { registry, plugins, rules, reading, config, target, finish, pipeline, precision, warnings })
    }

    pub fn scheduled(&self, role: PassRole) -> Vec<&str> {
        let passes = self.registry.passes().iter().filter(|pass| pass.has_role(role)).map(|pass| pass.name());
        passes.filter(|&name| self.pipeline.schedule().any(|(pass, _)| pass == name)).collect()
    }

    /// A pipeline of only the scheduled passes that remove dead branches, under the same config.
    pub fn branch_pipeline(&self) -> Result<Pipeline, ConfigError> {
        let (registry, mut config) = (&self.registry, self.config.clone());
        config.set_passes(&self.scheduled(PassRole::ResolvesBranches), registry)?;
        for pass in registry.passes().iter().filter(|pass| pass.runs_unlisted()) {
            config.skip(pass.name(), registry)?;
        }
        // `stop_after` counts the rewrites of the main run, which must start from the same model each time.
        config.stop_after(u64::MAX);
        config.set_numerics(Numerics::Exact);
        Pipeline::new(registry, &config)
    }
}

impl Job {
    /// The config file, overridden by the job's options. The target is not set.
    #[doc(hidden)]
    pub fn to_config(&self, registry: &Registry) -> Result<Config, ConfigError> {
        let mut config = match &self.config {
            Some(path) => Config::read(&path.into(), registry)?,
            None => Config::default(),
        };
        self.set.iter().try_for_each(|assignment| config.set(assignment, registry))?;
        self.passes.iter().try_for_each(|passes| config.set_passes(&trimmed(passes), registry))?;
        trimmed(&self.skip).into_iter().try_for_each(|name| config.skip(name, registry))?;
        self.numerics.into_iter().for_each(|numerics| config.set_numerics(numerics));
        if self.fixed_batch {
            config.fix_batch();
        }
        if self.keep_going {
            config.keep_going();
        }
        self.plugin_option.iter().try_for_each(|option| config.set_plugin_option(option, registry))?;
        self.device.iter().try_for_each(|device| config.set_device(device))?;
        self.explain.iter().for_each(|node| config.explain(node));
        self.stop_after.into_iter().for_each(|count| config.stop_after(count));
        Ok(config)
    }

    /// Rejects conflicting options, and returns a warning for each ignored one.
    pub(super) fn check_options(&self) -> Result<Vec<String>, Failure> {
        let compares = self.runs.is_some() || self.rtol.or(self.atol).is_some() || self.outputs_only;
        let is_tolerance = |number: &f64| number.is_finite() && *number >= 0.0;
        let conflicts = [
            (
                self.model == *"-" && self.config.as_ref() == Some(&self.model),
                "the model and the config cannot both come from standard input",
            ),
            (compares && !self.verify, "--runs, --rtol, --atol and --outputs-only need --verify"),
            (self.bench && self.tensorflow.is_none(), "--bench needs --tensorflow, with the folder of its package"),
            (!self.rtol.iter().chain(&self.atol).all(is_tolerance), "--rtol and --atol must be non-negative numbers"),
            (
                self.checkpoint.is_some() && !self.freeze && !self.verify && !self.bench,
                "--checkpoint needs --freeze, --verify or --bench",
            ),
            (self.clear_devices && self.set_device.is_some(), "give --clear-devices or --set-device, not both"),
        ];
        if let Some((_, conflict)) = conflicts.into_iter().find(|&(applies, _)| applies) {
            return Err(Failure::Input(conflict.to_owned()));
        }
        let needs_plugin = self.plugin.is_empty() && !self.runs_in_tensorflow();
        let flags = [("--tensorflow", self.tensorflow.is_some()), ("--plugin-timeout", self.plugin_timeout.is_some())];
        let ignored = flags.into_iter().filter(|&(_, is_given)| is_given && needs_plugin);
        Ok(ignored.map(|(flag, _)| format!("{flag} is ignored without --plugin")).collect())
    }

    fn check_inputs_are_used(&self, has_precision: bool) -> Result<(), Failure> {
        let feeds = !self.inputs.is_empty() || self.seed.is_some() || !self.init.is_empty();
        if feeds && !self.verify && !self.bench && !self.warm_up && !has_precision {
            return Err(Failure::Input(
                "--inputs, --seed and --init need --verify, --bench, --warm-up or --precision".to_owned(),
            ));
        }
        Ok(())
    }

    /// The files that the job reads, other than the model's and the checkpoint's.
    #[doc(hidden)]
    pub fn other_files(&self) -> impl Iterator<Item = &PathBuf> {
        let named = self.inputs.iter().chain(&self.plugin).map(|(_, path)| path);
        let profile = self.target.iter().filter(|name| !Target::BUILT_IN.iter().any(|it| name.as_os_str() == *it));
        self.config.iter().chain(profile).chain(&self.op_defs).chain(&self.rules).chain(named)
    }

    pub(super) fn plugin_options(&self) -> PluginOptions {
        let mut options = PluginOptions::new(self.plugin_host.clone().unwrap_or_else(|| "grapline".into()));
        options.tensorflow.clone_from(&self.tensorflow);
        options.timeout = self.plugin_timeout.unwrap_or(options.timeout);
        options
    }

    pub(super) fn run_options(&self, interface: &Interface) -> RunOptions {
        let mut run = RunOptions::default();
        (run.interface, run.checkpoint) = (interface.clone(), self.checkpoint.clone());
        (run.inputs, run.seed, run.initializers) = (self.inputs.clone(), self.seed.unwrap_or(0), self.init.clone());
        run.hosting = self.tensorflow.as_ref().map(|_| self.plugin_options());
        run.plugins = self.plugin.iter().map(|(_, path)| path.clone()).collect();
        run
    }

    /// Whether a library that has only ops and kernels is of use.
    fn takes_kernels(&self) -> bool {
        self.runs_in_tensorflow() || self.tensorflow.is_some() && !self.rules.is_empty()
    }

    fn runs_in_tensorflow(&self) -> bool {
        (self.verify || self.bench || self.warm_up) && self.tensorflow.is_some()
    }

    fn read_options(&self, plugins: &[Plugin]) -> Result<ReadOptions, FileError> {
        let mut options = ReadOptions::default();
        self.op_defs.iter().try_for_each(|file| options.add_op_defs(&file.into()))?;
        plugins.iter().for_each(|plugin| plugin.add_op_defs(&mut options));
        options.set_tags(self.tags.iter().map(|tag| tag.trim()));
        options.set_signatures(&self.signature);
        Ok(options)
    }

    pub(super) fn interface(&self) -> Interface {
        Interface::default().fetch(&self.fetch).feed(&self.feed).keep(&self.keep)
    }

    /// Whether nodes are added or removed before the passes.
    pub(super) fn edits_graph(&self) -> bool {
        self.freeze || self.has_surgery()
    }

    pub(super) fn warm_up_scrutiny(&self) -> Scrutiny {
        match () {
            () if !self.bind.is_empty() || !self.input.is_empty() || self.fixed_batch => Scrutiny::EditedInputs,
            () if self.warm_up || self.verify => Scrutiny::Replay,
            () => Scrutiny::Signature,
        }
    }

    pub(super) fn has_surgery(&self) -> bool {
        [&self.bind, &self.input, &self.rename].iter().any(|edits| !edits.is_empty())
    }

    pub(super) fn surgery(&self, format: Format) -> Surgery {
        let surgery = Surgery::new(format).bind(&self.bind).input(&self.input).rename(&self.rename);
        let surgery = if self.freeze { surgery.before_freezing() } else { surgery };
        if self.clear_devices { surgery.clear_devices() } else { surgery }
    }

    fn finish(&self, target: Option<Target>) -> Result<Finish, ConfigError> {
        let finish = target.into_iter().fold(Finish::default(), Finish::for_target);
        let finish = self.store_weights.into_iter().fold(finish, Finish::store_weights);
        let finish = if self.strip_default_attrs { finish.strip_default_attrs() } else { finish };
        let finish = if self.strip_debug_info { finish.strip_debug_info() } else { finish };
        self.set_device.iter().try_fold(finish, |finish, device| finish.set_device(device))
    }
}

fn trimmed(names: &[String]) -> Vec<&str> {
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
}
