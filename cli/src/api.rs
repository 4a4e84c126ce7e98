//! The commands as calls that print nothing and return JSON, for the Python package.

use std::{ffi::OsString, path::PathBuf};

use grapline_optimizer::Failure;
use grapline_support::yaml::{Data, Syntax};

use crate::{
    commands::{check, diff, inspect, optimize, run, verify},
    flags::plugins::HOST,
    keywords::{Keywords, with_keys},
    reading::with_inputs,
    ui::terminal,
};

/// Its messages call options by their keywords.
#[derive(Default)]
pub struct Answer {
    /// What the command prints with `--json`, if it has that flag and got that far.
    pub json: Option<String>,
    pub warnings: Vec<String>,
    pub failure: Option<Failure>,
}

/// Names the `grapline` executable, which hosts plugins and TensorFlow. Only the first call counts.
pub fn set_plugin_host(executable: PathBuf) {
    _ = HOST.set(executable);
}

/// `options` is a JSON object, with a key for each flag.
pub fn call(command: &str, operands: &[OsString], options: &str) -> Answer {
    let answer = answer(command, operands, options)
        .unwrap_or_else(|failure| Answer { failure: Some(failure), ..Answer::default() });
    Answer {
        warnings: answer.warnings.iter().map(|warning| with_keys(warning)).collect(),
        failure: answer.failure.map(|failure| failure.map_message(with_keys)),
        ..answer
    }
}

fn answer(command: &str, operands: &[OsString], options: &str) -> Result<Answer, Failure> {
    let of_json = |json: String, failure: Option<Failure>| Answer { json: Some(json), failure, warnings: Vec::new() };
    Ok(match command {
        "optimize" => {
            let (args, arguments) = parse::<optimize::Args>(operands, options)?;
            let report = optimize::job_for(args, &arguments).run(grapline_passes::registry, |_| {});
            Answer { json: None, warnings: report.warnings, failure: report.failure }
        }
        "verify" => {
            let (args, _) = parse(operands, options)?;
            let verification = with_inputs(None, true, |inputs| verify::verify(&args, inputs, drop))?;
            of_json(verify::json(&verification), Failure::of_verification(&verification, ""))
        }
        "inspect" => of_json(terminal::json(&inspect::inspect(&parse(operands, options)?.0)?), None),
        "diff" => of_json(diff::diff(&parse(operands, options)?.0, diff::json)?, None),
        "check" => check::check(&parse(operands, options)?.0).map(|checked| of_json(checked.json, checked.failure))?,
        "run" => {
            let (args, _) = parse(operands, options)?;
            Answer {
                warnings: with_inputs(None, true, |inputs| run::compute(&args, inputs))?.notes,
                ..Answer::default()
            }
        }
        _ => return Err(Failure::Input(format!("there is no command {command:?}"))),
    })
}

fn parse<A: clap::Args>(operands: &[OsString], options: &str) -> Result<(A, Vec<OsString>), Failure> {
    let options = Syntax::Json.parse(options).map_err(|error| Failure::Input(error.message))?;
    let Data::Map(entries) = &options.data else { return Err(Failure::Input("the options are not a map".to_owned())) };
    let entries = Vec::from_iter(entries.iter().map(|(key, value)| (key, value)));
    Keywords::of::<A>().parse(&entries, operands, &[], str::to_owned).map_err(|(_, message)| Failure::Input(message))
}
