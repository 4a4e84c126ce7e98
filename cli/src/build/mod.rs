//! Builds all the models of a `grapline.yaml`.

mod expand;
mod inputs;
mod lock;
mod manifest;
mod memory;
pub mod schema;
mod task;

use std::{
    collections::BTreeSet,
    fs,
    num::NonZero,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use grapline_optimizer::Failure;
use grapline_report::{ModelReport, Status};
use grapline_support::{
    Location, OutputFile,
    human::{counted, list},
    paths::{folder_of, is_url},
};

use self::{lock::Lock, memory::MemoryBudget, task::Task};
use crate::ui::progress::Progress;

pub use self::expand::version_of;

pub const MANIFEST: &str = "grapline.yaml";

pub struct Settings {
    pub is_locked: bool,
    pub is_forced: bool,
    pub jobs: Option<NonZero<usize>>,
    pub max_memory: Option<u64>,
}

pub struct Plan {
    file: PathBuf,
    lock: Lock,
    tasks: Vec<Task>,
    /// The paths for which no model was found, each with the cause.
    missing: Vec<(String, Failure)>,
}

pub fn plan(file: &Path) -> Result<Plan, Failure> {
    let plan = manifest::read(file, Lock::read(&lock_file(file))?)?;
    plan.check_outputs().map_err(|problem| Location::Path(file.into()).read_error(problem))?;
    Ok(plan)
}

fn lock_file(manifest: &Path) -> PathBuf {
    manifest.with_extension("lock")
}

fn place(path: &Path) -> PathBuf {
    if is_url(path) {
        path.to_owned()
    } else {
        OutputFile::real_path(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }
}

fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

impl Plan {
    /// Each path that the build reads, and each that it writes, with where that really is.
    fn places(&self) -> [Vec<(PathBuf, PathBuf)>; 2] {
        let read = self.tasks.iter().flat_map(Task::reads).cloned().chain([self.file.clone(), lock_file(&self.file)]);
        let written = self.tasks.iter().flat_map(Task::writes).cloned();
        let with_place = |path: PathBuf| (place(&path), path);
        [BTreeSet::from_iter(read).into_iter().map(with_place).collect(), written.map(with_place).collect()]
    }

    fn check_outputs(&self) -> Result<(), String> {
        if self.tasks.is_empty() && self.missing.is_empty() {
            return Err("its wildcards match only the build's own outputs".to_owned());
        }
        let [read, written] = self.places();
        for (at, (place, path)) in written.iter().enumerate() {
            if let Some((_, other)) = written[..at].iter().find(|(other, _)| overlap(place, other)) {
                let clash = if other == path {
                    format!("{path:?} is written twice")
                } else {
                    format!("the outputs {other:?} and {path:?} overlap")
                };
                return Err(format!("{clash}; give each model its own, with {{name}} and {{version}}"));
            } else if let Some((_, input)) = read.iter().find(|(input, _)| overlap(place, input)) {
                return Err(format!(
                    "the output {path:?} overlaps {input:?}, which the build reads; give it a place of its own"
                ));
            }
        }
        Ok(())
    }

    pub fn check_reports(&self, reports: &[PathBuf]) -> Result<(), Failure> {
        let taken = self.places().concat();
        for report in reports {
            if let Some((_, path)) = taken.iter().find(|(other, _)| overlap(&place(report), other)) {
                return Err(Failure::Input(format!(
                    "cannot write the report {}: it overlaps {path:?}; give a new name",
                    report.display()
                )));
            }
        }
        Ok(())
    }
}

pub fn make_parent(path: &Path) -> Result<(), Failure> {
    let made = if is_url(path) { Ok(()) } else { fs::create_dir_all(folder_of(path)) };
    Ok(made.map_err(|error| Location::Path(path.into()).write_error(error))?)
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `finished` gets each model as it ends, with a count such as `[3/7]` and whether it is to be quiet. `models` gets them
/// all, in the order of the file.
pub fn run(
    plan: &Plan,
    settings: &Settings,
    progress: &Progress,
    finished: &(dyn Fn(&ModelReport, &str, bool) + Sync),
    models: &mut Vec<ModelReport>,
) -> Result<(), Failure> {
    let (lock_file, total) = (lock_file(&plan.file), plan.tasks.len() + plan.missing.len());
    let old = &plan.lock;
    let (new, results) = (Mutex::new(old.clone()), Mutex::new(Vec::new()));
    let finish = |at: usize, mut report: ModelReport, is_quiet: bool| {
        let mut results = guard(&results);
        finished(&report, &format!("[{}/{total}]", results.len() + 1), is_quiet);
        plan.tasks.get(at).into_iter().for_each(|task| task.mask_secrets(&mut report));
        results.push((at, report));
    };
    for (path, failure) in &plan.missing {
        let (exit_code, error) = (failure.exit_code(), Some(failure.to_string()));
        finish(total, ModelReport { input: path.clone(), exit_code, error, ..ModelReport::default() }, false);
    }

    let (pending, running) = (Mutex::new(plan.tasks.iter().enumerate()), Mutex::new(BTreeSet::new()));
    let context = task::Context { lock: old, settings, memory: &MemoryBudget::new(settings.max_memory), progress };
    let work = || {
        while let Some((at, task)) = { guard(&pending).next() } {
            guard(&running).insert(task.input());
            progress.show(|| {
                format!("building {}", list(&Vec::from_iter(guard(&running).iter().cloned()), 4).unwrap_or_default())
            });
            let (report, entry) = task.run(&context);
            guard(&running).remove(&task.input());
            if let Some(entry) = entry.filter(|_| !settings.is_locked) {
                let mut new = guard(&new);
                new.models.insert(task.output().unwrap_or_default(), entry);
                // So that an interrupted build resumes. The write at the end reports any error.
                _ = new.write(&lock_file);
            }
            finish(at, report, task.is_quiet);
        }
    };
    let jobs = settings.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZero::get).min(plan.tasks.len());
    thread::scope(|scope| {
        // If a thread cannot start, the others take its share.
        (1..jobs).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    let mut results = std::mem::take(&mut *guard(&results));
    results.sort_by_key(|&(at, _)| at);
    let failed = Vec::from_iter(
        results.iter().filter(|(_, it)| it.status == Status::Failed).filter_map(|(at, _)| plan.tasks.get(*at)),
    );
    models.extend(results.into_iter().map(|(_, report)| report));

    let mut new = guard(&new).clone();
    // The entry of an earlier version is the baseline for the next try of a model that failed.
    let is_wanted = |output: &String, entry: &lock::Entry| {
        !plan.missing.is_empty()
            || plan.tasks.iter().any(|task| task.lock_key().as_ref() == Some(output))
            || failed.iter().any(|task| task.found.model == entry.model)
    };
    let gone = Vec::from_iter(
        new.models.extract_if(.., |output, entry| !is_wanted(output, entry)).map(|(output, _)| format!("{output:?}")),
    );
    if !settings.is_locked && (new != *old || !gone.is_empty()) {
        new.write(&lock_file)?;
    }
    let names = Vec::from_iter(models.iter().filter(|it| it.status == Status::Failed).map(|it| it.input.clone()));
    let message = |names: String| {
        format!(
            "{} of {} failed: {names}",
            models.iter().filter(|it| it.exit_code != 0).count(),
            counted(total as u64, "model")
        )
    };
    match (models.iter().map(|model| model.exit_code).max(), list(&names, 5).map(message), list(&gone, 5)) {
        (Some(1), Some(message), _) => Err(Failure::Finding(message)),
        (Some(2), Some(message), _) => Err(Failure::Input(message)),
        (Some(3), Some(message), _) => Err(Failure::Pass(message)),
        (_, Some(message), _) => Err(Failure::Unrunnable(message)),
        (.., Some(gone)) if settings.is_locked => Err(Failure::Finding(format!(
            "{} has {gone}, which is no longer built; run `grapline build` without --locked",
            lock_file.display()
        ))),
        _ => Ok(()),
    }
}
