//! The flags that change a model's inputs and outputs, and the way that it is stored.

use clap::ValueEnum;
use grapline_optimizer::{
    Config, ConfigError, Finish, Format, Interface, Model, Numerics, Pipeline, Report, Surgery, Target, WeightFormat,
};

use crate::failure::Failure;

/// Enough to take out a branch whose predicate is bound.
const BRANCH_PASSES: [&str; 5] = ["pruning", "function", "constfold", "loop", "dependency"];

#[derive(clap::Args)]
#[command(next_help_heading = "Surgery (a NAME is a signature's key, or a tensor such as y:1)")]
pub struct SurgeryOptions {
    /// Make a tensor a constant, such as is_training=false or 'sizes=[1,2]'. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    bind: Vec<String>,
    /// Set an input's shape, or cut the graph at a tensor: 'x=float32[?,224,224,3]'. May be repeated
    #[arg(long, value_name = "NAME=DTYPE[DIMS]")]
    input: Vec<String>,
    /// Rename an input or an output. May be repeated
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<String>,
    /// Take every node off its device
    #[arg(long)]
    clear_devices: bool,
    /// Put every node on this device, such as /device:GPU:0
    #[arg(long, value_name = "DEVICE", conflicts_with = "clear_devices")]
    set_device: Option<String>,
    /// Leave out attrs that have their default values, which older runtimes may not know
    #[arg(long)]
    strip_default_attrs: bool,
    /// Leave out stack traces and the former names of nodes
    #[arg(long)]
    strip_debug_info: bool,
    /// Store large constant weights in fewer bits. This changes results
    #[arg(long, value_enum, value_name = "DTYPE", ignore_case = true)]
    store_weights: Option<WeightName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum WeightName {
    /// Half the size
    Float16,
    /// A quarter of the size
    Int8,
}

impl SurgeryOptions {
    pub fn edits_graph(&self) -> bool {
        [&self.bind, &self.input, &self.rename].iter().any(|requests| !requests.is_empty())
    }

    pub fn is_lossy(&self) -> bool {
        self.store_weights.is_some()
    }

    /// Brings the report up to date, and gives notes for the summary.
    pub fn apply_finish(&self, finish: &Finish, model: &mut Model, report: &mut Report) -> Vec<String> {
        let finished = model.finish(finish);
        report.warnings.extend(finished.warnings);
        if self.store_weights.is_some() {
            report.after = model.op_counts();
        }
        finished.notes
    }

    /// Makes the edits that come before freezing and the passes. Gives notes for the summary.
    pub fn operate(
        &self,
        model: &mut Model,
        interface: &mut Interface,
        format: Format,
        will_freeze: bool,
    ) -> Result<Vec<String>, Failure> {
        let mut surgery = Surgery::new(format).bind(&self.bind).input(&self.input).rename(&self.rename);
        if will_freeze {
            surgery = surgery.before_freezing();
        }
        if self.clear_devices {
            surgery = surgery.clear_devices();
        }
        model.operate(&surgery, interface).map_err(|error| Failure::Input(error.to_string()))
    }

    /// Takes out the branches that `--bind` rules out, so that their writes keep no variable from being frozen.
    pub fn prepare_freezing(
        &self,
        model: &mut Model,
        interface: &Interface,
        (config, pipeline): (&Config, &Pipeline),
    ) -> Result<(), Failure> {
        if self.bind.is_empty() {
            return Ok(());
        }
        let mut pipeline = branch_pipeline(config, pipeline)?;
        let outcome = model.simplify_for_freezing(interface, |model| pipeline.run(model).map(drop));
        outcome.map_err(|error| Failure::Pass(format!("{error}, before freezing. No model was written")))
    }

    /// The edits that come after the passes.
    pub fn finish(&self, target: Option<&Target>) -> Result<Finish, ConfigError> {
        let mut finish = target.cloned().into_iter().fold(Finish::default(), Finish::for_target);
        if let Some(device) = &self.set_device {
            finish = finish.set_device(device)?;
        }
        if self.strip_default_attrs {
            finish = finish.strip_default_attrs();
        }
        if self.strip_debug_info {
            finish = finish.strip_debug_info();
        }
        Ok(match self.store_weights {
            Some(WeightName::Float16) => finish.store_weights(WeightFormat::Float16),
            Some(WeightName::Int8) => finish.store_weights(WeightFormat::Int8),
            None => finish,
        })
    }
}

/// Those of the [`BRANCH_PASSES`] that the `main` pipeline has, under the same limits.
fn branch_pipeline(config: &Config, main: &Pipeline) -> Result<Pipeline, ConfigError> {
    let (registry, mut config) = (grapline_passes::registry(), config.clone());
    let is_scheduled = |name: &&str| main.schedule().any(|(pass, _)| pass == *name);
    config.set_passes(&Vec::from_iter(BRANCH_PASSES.into_iter().filter(is_scheduled)), &registry)?;
    for pass in registry.passes().iter().filter(|pass| pass.serves_target()) {
        config.skip(pass.name(), &registry)?;
    }
    // `--stop-after` counts the rewrites of the main run, which must start from the same model each time.
    config.stop_after(u64::MAX);
    config.set_numerics(Numerics::Exact);
    Pipeline::new(&registry, &config)
}
