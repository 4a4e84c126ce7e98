//! The flags that change a model's inputs and outputs, and the way that it is stored.

use clap::ValueEnum;
use grapline_optimizer::{Job, WeightFormat};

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
    /// Clear every node's device
    #[arg(long)]
    clear_devices: bool,
    /// Place every node on this device, such as /device:GPU:0
    #[arg(long, value_name = "DEVICE", conflicts_with = "clear_devices")]
    set_device: Option<String>,
    /// Remove attrs that have their default values, which older runtimes may not know
    #[arg(long)]
    strip_default_attrs: bool,
    /// Remove stack traces and original node names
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
    pub fn apply(self, job: &mut Job) {
        (job.bind, job.input, job.rename) = (self.bind, self.input, self.rename);
        (job.clear_devices, job.set_device) = (self.clear_devices, self.set_device);
        (job.strip_default_attrs, job.strip_debug_info) = (self.strip_default_attrs, self.strip_debug_info);
        job.store_weights = self.store_weights.map(|name| match name {
            WeightName::Float16 => WeightFormat::Float16,
            WeightName::Int8 => WeightFormat::Int8,
        });
    }
}
