//! `grapline plugin check`.

use std::{ffi::OsString, path::PathBuf};

use grapline_optimizer::{Destination, Failure, Format, Interface, Outcome, Plugin, PluginError, RunOptions, Verifier};
use grapline_pipeline::plugin::{PluginCheck, Sample, package_beside};

use crate::{
    flags::{
        comparing::Comparing,
        files::OpDefs,
        plugins::{Hosting, split_name},
        running::Feeding,
    },
    reading::Inputs,
    ui::terminal::{self, Align::Left, BOLD, counted, escape},
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if the plugin violates the plugin API, changes a model's results, or gives different graphs in two processes."
)]
pub struct Args {
    /// A shared library, or a folder of them
    #[arg(value_name = "[NAME=]LIBRARY")]
    library: OsString,
    /// Models of your own to try it on, after the built-in passes
    #[arg(value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    hosting: Hosting,
    #[command(flatten)]
    op_defs: OpDefs,
    #[command(flatten)]
    feeding: Feeding,
    #[command(flatten)]
    comparing: Comparing,
}

pub fn run(args: Args, inputs: &mut Inputs) -> Result<(), Failure> {
    let (name, path) = split_name(&args.library);
    let plugins = Plugin::load_as(name, path, &args.hosting.options()?, false).map_err(|error| match error {
        PluginError::Failed { .. } => Failure::Finding(error.to_string()),
        _ => error.into(),
    })?;
    let mut reading = args.op_defs.read_options()?;
    plugins.iter().for_each(|plugin| plugin.add_op_defs(&mut reading));
    let (mut samples, mut errors) = (Vec::from_iter(Sample::built_in()), 0);
    for path in &args.models {
        samples.push(Sample {
            name: path.display().to_string(),
            model: inputs.read(path, &reading, None)?,
            is_authors: true,
        });
    }
    for plugin in &plugins {
        // With several libraries, each gets only the options for its own optimizers.
        let is_of = |plugin: &Plugin, option: &str| {
            plugin.optimizers().iter().any(|info| option.split('.').next() == Some(&info.name))
        };
        let mut options = args.hosting.plugin_option.clone();
        options.retain(|option| is_of(plugin, option) || !plugins.iter().any(|other| is_of(other, option)));
        terminal::to_stdout(&registration(plugin))?;
        let mut check = plugin.check(name, &options, &samples, grapline_passes::registry)?;
        let verdicts = compare(&args, plugin, &samples, &mut check)?;
        terminal::to_stdout(&results(&check, &samples, &verdicts))?;
        check.warnings.iter().for_each(|warning| terminal::warning(warning));
        errors += check.errors.len();
    }
    match errors {
        0 => Ok(()),
        _ => Err(Failure::Finding(format!("the check found {}", counted(errors as u64, "error")))),
    }
}

const NOT_COMPARED: &str = "not compared";

/// Verifies each changed sample, in the plugin's TensorFlow if it has one. Returns a verdict for each run.
fn compare(
    args: &Args,
    plugin: &Plugin,
    samples: &[Sample],
    check: &mut PluginCheck,
) -> Result<Vec<&'static str>, Failure> {
    let mut hosting = args.hosting.options()?;
    hosting.tensorflow = hosting.tensorflow.or_else(|| package_beside(plugin.path()));
    let (mut verifiers, mut verdicts) = ([None, None], Vec::new());
    for run in &check.runs {
        let (Some(result), sample) = (&run.result, &samples[run.sample]) else {
            verdicts.push("");
            continue;
        };
        let verifier = match &mut verifiers[usize::from(sample.is_authors)] {
            Some(verifier) => verifier,
            none => {
                let mut run = if sample.is_authors {
                    args.feeding.options(Interface::default(), None)
                } else {
                    RunOptions::default()
                };
                if hosting.tensorflow.is_some() {
                    (run.hosting, run.plugins) = (Some(hosting.clone()), vec![plugin.path().to_owned()]);
                }
                none.insert(Verifier::new(args.comparing.options(run))?)
            }
        };
        let written =
            result.as_written(&Destination::unnamed(sample.model.source_format().unwrap_or(Format::Binary)))?;
        let verification = verifier.compare(&sample.model, &written)?;
        let problem =
            format!("{} on the sample {:?}: {}", run.optimizer, sample.name, verification.problem.unwrap_or_default());
        verdicts.push(match verification.outcome {
            Outcome::Passed => "same",
            Outcome::Mismatch => {
                check.errors.push(problem);
                "differ"
            }
            _ => {
                check.warnings.push(format!("cannot compare the results of {problem}"));
                NOT_COMPARED
            }
        });
    }
    Ok(verdicts)
}

fn registration(plugin: &Plugin) -> String {
    let tensorflow = plugin.tensorflow_version().map_or_else(
        || "without TensorFlow".to_owned(),
        |version| format!("with TensorFlow {version}, and {} ops that grapline lacks", plugin.op_names().count()),
    );
    let rows = plugin.optimizers().iter().map(|info| {
        let vetoes = if info.vetoes.is_empty() { "none".to_owned() } else { info.vetoes.join(", ") };
        [info.name.clone(), info.device_type.clone(), if info.takes_parameters { "yes" } else { "no" }.into(), vetoes]
    });
    let head = ["optimizer", "device", "parameters", "vetoes"].map(str::to_owned);
    let (path, table) =
        (escape(&plugin.path().to_string_lossy()), terminal::table([Left; 4], [head].into_iter().chain(rows)));
    format!("{BOLD}{path}{BOLD:#}, loaded {}\n{table}\n", escape(&tensorflow))
}

fn results(check: &PluginCheck, samples: &[Sample], verdicts: &[&str]) -> String {
    let rows = check.runs.iter().zip(verdicts).map(|(run, &verdict)| {
        let changes = run.changes.map_or_else(|| "error".to_owned(), |count| count.to_string());
        [run.optimizer.clone(), samples[run.sample].name.clone(), changes, run.new_ops.join(", "), verdict.to_owned()]
    });
    let head = ["optimizer", "sample", "changes", "new ops", "results"].map(str::to_owned);
    let mut verdict: String =
        check.errors.iter().map(|error| format!("{BOLD}error:{BOLD:#} {}\n", escape(error))).collect();
    if verdict.is_empty() {
        let results = if verdicts.contains(&NOT_COMPARED) { "" } else { ", keeps the models' results," };
        verdict = format!("It follows the plugin API{results} and gives the same graphs in two processes.\n");
    }
    format!("{}\n{verdict}", terminal::table([Left; 5], [head].into_iter().chain(rows)))
}
