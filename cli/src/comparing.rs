//! The flags of a verification, and its account, for `verify` and `optimize --verify`.

use std::num::NonZero;

use grapline_optimizer::{Outcome, RunOptions, Verification, VerifyOptions};

use crate::{
    failure::Failure,
    terminal::{Align, escape, human_count, table},
};

/// The outputs that are listed; the worst come first.
const SHOWN: usize = 12;

#[derive(clap::Args, Default, PartialEq)]
pub struct Comparing {
    /// How many sets of inputs to try [default: 3, or more for several booleans, or those that are given]
    #[arg(long, value_name = "N", value_parser = run_count)]
    runs: Option<NonZero<usize>>,
    /// How far a float may be off, as a part of its tensor's largest magnitude [default: 1e-4 for float32]
    #[arg(long, visible_alias = "tolerance", value_name = "X", value_parser = tolerance)]
    rtol: Option<f64>,
    /// How far a float may be off on top of that [default: 0]
    #[arg(long, value_name = "X", value_parser = tolerance)]
    atol: Option<f64>,
    /// Do not compare the tensors on the way to the outputs
    #[arg(long)]
    outputs_only: bool,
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
    text.parse().map_err(|_| "give a whole number from 1 up")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("give a number from 0 up")
}

/// The error of each output, and the notes.
pub fn account(verification: &Verification) -> String {
    let Verification { engine, runs, seed, inner_tensors, .. } = verification;
    let mut text = match verification.outcome {
        Outcome::Passed => format!(
            "Verified in {runs} run{}, with {} inner tensor{} compared too (engine: {}, seed: {seed}).\n",
            if *runs == 1 { "" } else { "s" },
            human_count(*inner_tensors as u64),
            if *inner_tensors == 1 { "" } else { "s" },
            escape(engine)
        ),
        _ if verification.outputs.is_empty() => String::new(),
        _ => format!("Not verified (engine: {}, seed: {seed}).\n", escape(engine)),
    };
    let mut outputs = Vec::from_iter(&verification.outputs);
    outputs.sort_by(|a, b| a.passed.cmp(&b.passed).then(b.relative_error.total_cmp(&a.relative_error)));
    let number = |number: f64| if number == 0.0 { "0".to_owned() } else { format!("{number:.1e}") };
    let rows = outputs.iter().take(SHOWN).map(|output| {
        [
            output.signature.iter().fold(output.name.clone(), |name, key| format!("{key}: {name}")),
            output.dtype.clone(),
            number(output.absolute_error),
            number(output.relative_error),
            number(output.relative_tolerance),
            if output.passed { "" } else { "differs" }.to_owned(),
        ]
    });
    if !outputs.is_empty() {
        let heading = ["output", "dtype", "worst error", "relative", "allowed", ""].map(str::to_owned);
        let columns = [Align::Left, Align::Left, Align::Right, Align::Right, Align::Right, Align::Left];
        text += &table(columns, [heading].into_iter().chain(rows));
    }
    if outputs.len() > SHOWN {
        text += &format!("  and {} more\n", outputs.len() - SHOWN);
    }
    text + &verification.notes.iter().map(|note| format!("note: {}\n", escape(note))).collect::<String>()
}

/// `ending` is added to the message.
pub fn verdict(verification: &Verification, ending: &str) -> Result<(), Failure> {
    let problem = verification.problem.as_deref().unwrap_or_default();
    match verification.outcome {
        Outcome::Passed => Ok(()),
        Outcome::Mismatch => Err(Failure::Finding(format!("mismatch: {problem}{ending}"))),
        _ => Err(Failure::Unrunnable(format!("cannot verify: {problem}{ending}"))),
    }
}
