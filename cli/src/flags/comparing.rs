//! The flags that say how two models are compared.

use std::num::NonZero;

use grapline_optimizer::{RunOptions, VerifyOptions};

#[derive(clap::Args)]
pub struct Comparing {
    /// How many sets of given or random inputs to try, besides the steered ones [default: 3, or more for several booleans, or those that are given]
    #[arg(long, value_name = "N", value_parser = run_count)]
    pub runs: Option<NonZero<usize>>,
    /// Tolerance for floats, relative to each element, or to the terms that it is computed from [default: 1e-4 for float32]
    #[arg(long, visible_alias = "tolerance", value_name = "X", value_parser = tolerance)]
    pub rtol: Option<f64>,
    /// Absolute tolerance, added to the relative one [default: 0]
    #[arg(long, value_name = "X", value_parser = tolerance)]
    pub atol: Option<f64>,
    /// Do not compare intermediate tensors
    #[arg(long)]
    pub outputs_only: bool,
}

impl Comparing {
    pub fn options(&self, run: RunOptions) -> VerifyOptions {
        let mut options = VerifyOptions::default();
        (options.run, options.runs, options.outputs_only) = (run, self.runs, self.outputs_only);
        (options.relative_tolerance, options.absolute_tolerance) = (self.rtol, self.atol);
        options
    }
}

fn run_count(text: &str) -> Result<NonZero<usize>, &'static str> {
    text.parse().map_err(|_| "must be a positive integer")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("must be a non-negative number")
}
