//! `grapline build`.

use std::{
    env,
    num::NonZero,
    path::{self, Path, PathBuf},
    time::Instant,
};

use grapline_inspect::check::parse_size;
use grapline_optimizer::Failure;
use grapline_report::{BuildReport, ModelReport, ReportFile, Status};
use grapline_support::{
    Location, human,
    paths::{folder_of, is_url},
};

use crate::{
    build::{self, MANIFEST, Settings, schema},
    ui::{
        progress::Progress,
        terminal::{self, BOLD, escape},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline build
  grapline build --locked --report report.md --report junit.xml

Exits with the highest code of any model.")]
pub struct Args {
    /// The file that lists the models, or its folder. The paths in it are relative to it
    #[arg(default_value = MANIFEST)]
    file: PathBuf,
    /// Leave the lock as it is. A model whose entry would change is not written, and is exit 1
    #[arg(long)]
    locked: bool,
    /// Build the unchanged models too
    #[arg(long)]
    force: bool,
    /// Write one report for all models: NAME.json, NAME.md, NAME.html, NAME.xml (JUnit) or $GITHUB_STEP_SUMMARY. May be repeated
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// How many models to build at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The memory that the models in progress may take together, by estimate [default: three quarters of what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
    /// Print warnings and errors only
    #[arg(short, long)]
    quiet: bool,
    /// Print the JSON schema of grapline.yaml, and exit
    #[arg(long, exclusive = true)]
    print_schema: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.print_schema {
        return terminal::to_stdout(&schema::text());
    }
    let started = Instant::now();
    let (paths, reports): (Vec<_>, Vec<_>) =
        args.report.iter().map(|path| report_file(path)).collect::<Result<_, _>>()?;
    let settings =
        Settings { is_locked: args.locked, is_forced: args.force, jobs: args.jobs, max_memory: args.max_memory };
    let (mut models, progress) = (Vec::new(), Progress::start(args.quiet));
    let finished = |model: &ModelReport, count: &str, is_quiet: bool| {
        progress.above(|| print(model, count, is_quiet || args.quiet))
    };
    let outcome = match enter_folder(&args.file).and_then(|file| build::plan(&file)) {
        Ok(plan) => {
            plan.check_reports(&paths)?;
            build::run(&plan, &settings, &progress, &finished, &mut models)
        }
        Err(failure) => Err(failure),
    };
    drop(progress);
    let failure = outcome.as_ref().err().map(|failure| (failure.exit_code(), failure.to_string()));
    let has_models = !models.is_empty();
    let report = BuildReport::new(models, failure, started.elapsed().as_secs_f64());
    if has_models && !args.quiet {
        terminal::to_stderr(&format!(
            "{} It took {}.\n",
            report.sentence(),
            human::seconds(started.elapsed().as_secs_f64())
        ));
    }
    let mut errors = Vec::from_iter(reports.iter().filter_map(|file| file.write(&report).err()));
    let outcome = outcome.and_then(|()| errors.pop().map(Failure::Input).map_or(Ok(()), Err));
    errors.iter().for_each(|error| terminal::error(error));
    outcome
}

/// With its absolute path, since the working folder is about to change. Its folder is made, as those of the models are.
fn report_file(path: &Path) -> Result<(PathBuf, ReportFile), Failure> {
    let absolute = |path: &Path| path::absolute(path).ok().filter(|_| !is_url(path)).unwrap_or_else(|| path.to_owned());
    let (path, step_summary) = (absolute(path), env::var_os("GITHUB_STEP_SUMMARY").map(|it| absolute(it.as_ref())));
    build::make_parent(&path)?;
    let file = ReportFile::new(&path, step_summary.as_deref()).map_err(Failure::Input)?;
    Ok((path, file))
}

/// Returns the file's name there. Messages and the lock then have each path as the file does.
fn enter_folder(file: &Path) -> Result<PathBuf, Failure> {
    let file = if file.is_dir() { file.join(MANIFEST) } else { file.to_owned() };
    let refuse = |problem: &dyn std::fmt::Display| Location::Path(file.clone()).read_error(problem);
    if !file.is_file() {
        let has_yml = file.with_extension("yml").is_file();
        return Err(refuse(&if has_yml {
            "no such file; rename the .yml file, or give its name"
        } else {
            "no such file; `grapline init` writes one"
        })
        .into());
    }
    env::set_current_dir(folder_of(&file)).map_err(|error| refuse(&error))?;
    Ok(file.file_name().unwrap_or_default().into())
}

fn print(model: &ModelReport, count: &str, is_quiet: bool) {
    let ModelReport { input, output, before, after, seconds, .. } = model;
    if !is_quiet {
        let mut line = format!("{count} {BOLD}{}{BOLD:#}", escape(input));
        line.extend(output.as_ref().filter(|_| model.status != Status::Failed).map(|it| format!(" -> {}", escape(it))));
        line += &format!(": {}", model.result());
        if let (Status::Built, Some(before), Some(after)) = (model.status, before, after) {
            let [nodes, bytes] =
                [[before.nodes, after.nodes].map(human::count), [before.bytes, after.bytes].map(human::bytes)];
            line += &format!("; {} ops, {}, in {}", nodes.join(" -> "), bytes.join(" -> "), human::seconds(*seconds));
        }
        terminal::to_stderr(&(line + "\n"));
    }
    model.warnings.iter().for_each(|warning| terminal::warning(&format!("{input}: {warning}")));
    model.error.iter().for_each(|error| terminal::error(&format!("{input}: {error}")));
    const SHOWN: usize = 10;
    model.findings.iter().take(SHOWN).for_each(|it| terminal::to_stderr(&format!("  {}\n", escape(&it.message))));
}
