//! The flags that make a model compute in fewer bits.

use grapline_optimizer::{Job, Precision};

#[derive(clap::Args)]
#[command(next_help_heading = "Fewer bits")]
pub struct PrecisionOptions {
    /// Compute matrix products and convolutions in this type, which changes results
    #[arg(long, value_name = "TYPE")]
    precision: Option<PrecisionName>,
    /// The outputs' largest error, over their largest magnitude [default: int8 0.08, bfloat16 0.04, float16 0.01]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_error: Option<f64>,
    /// Layers that stay in float32. May be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    keep_float: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PrecisionName {
    Int8,
    Bfloat16,
    Float16,
}

impl PrecisionOptions {
    pub fn apply(self, job: &mut Job) {
        (job.max_error, job.keep_float) = (self.max_error, self.keep_float);
        job.precision = self.precision.map(|name| match name {
            PrecisionName::Int8 => Precision::Int8,
            PrecisionName::Bfloat16 => Precision::Bfloat16,
            PrecisionName::Float16 => Precision::Float16,
        });
    }
}
