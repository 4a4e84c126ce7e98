//! Builds one model, unless the lock shows that it is up to date.

use std::{
    panic::{self, AssertUnwindSafe},
    path::{Component, Path, PathBuf},
    time::Instant,
};

use grapline_buckets::Staging;
use grapline_inspect::check::{Finding, Interfaces, Policy, Size, Topic};
use grapline_model::saved::folder::WARM_UP;
use grapline_optimizer::{Failure, Job, JobEvent, Location, Model, ReadOptions};
use grapline_report::{ModelReport, Secrets, Status};
use grapline_support::{
    human::{counted, list, panic_text},
    paths::{is_url, without_credentials},
};

use super::{
    Settings,
    expand::Found,
    inputs,
    lock::{Entry, Lock, Sources},
    make_parent,
    memory::MemoryBudget,
};
use crate::{
    checking::{Baseline, check_alone},
    flags::files::OpDefs,
    keywords::with_keys,
    ui::progress::Progress,
};

pub(super) struct Task {
    pub found: Found,
    pub job: Job,
    pub policy: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub is_quiet: bool,
}

pub(super) struct Context<'a> {
    pub lock: &'a Lock,
    pub settings: &'a Settings,
    pub memory: &'a MemoryBudget,
    pub progress: &'a Progress,
}

impl Task {
    pub fn input(&self) -> String {
        without_credentials(&self.found.path)
    }

    /// `None` in a dry run, which the lock does not record.
    pub fn output(&self) -> Option<String> {
        self.lock_key().filter(|_| !self.job.dry_run)
    }

    /// The output, in one spelling.
    pub fn lock_key(&self) -> Option<String> {
        let path = self.job.output.as_ref()?;
        Some(match is_url(path) {
            true => without_credentials(path.to_string_lossy().trim_end_matches('/')),
            false => {
                PathBuf::from_iter(path.components().filter(|part| *part != Component::CurDir)).display().to_string()
            }
        })
    }

    pub fn reads(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.job.model]
            .into_iter()
            .chain(&self.job.checkpoint)
            .chain(self.job.other_files())
            .chain(&self.policy)
            .chain(&self.baseline)
    }

    pub fn writes(&self) -> impl Iterator<Item = &PathBuf> {
        self.job.output.iter().chain(&self.job.report).chain(&self.job.dump_dir)
    }

    /// Also returns the lock's new entry, if the model was written.
    pub fn run(&self, context: &Context) -> (ModelReport, Option<Entry>) {
        let started = Instant::now();
        let (verified, checked) = (self.job.verify, self.policy.is_some());
        let mut report =
            ModelReport { input: self.input(), output: self.output(), verified, checked, ..ModelReport::default() };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.build(context, &mut report)));
        let outcome =
            outcome.unwrap_or_else(|panic| Err(Failure::Pass(format!("grapline panicked: {}", panic_text(&*panic)))));
        if let Err(failure) = &outcome {
            (report.status, report.exit_code, report.error) =
                (Status::Failed, failure.exit_code(), Some(failure.to_string()));
            (report.verified, report.checked) = (false, false);
        }
        report.edit_messages(with_keys);
        report.seconds = started.elapsed().as_secs_f64();
        (report, outcome.ok().flatten())
    }

    /// Only the terminal may show them.
    pub fn mask_secrets(&self, report: &mut ModelReport) {
        let secrets = Secrets::new(&self.job.bind, &self.job.plugin_option);
        report.edit_messages(|message| secrets.masked(message));
    }

    fn build(&self, context: &Context, report: &mut ModelReport) -> Result<Option<Entry>, Failure> {
        let (job, output, Found { model, version, .. }) = (&self.job, self.output(), &self.found);
        let predecessor = output.as_ref().and_then(|output| context.lock.predecessor(output, model, *version));
        report.locked = predecessor.map(|(_, entry)| entry.after);
        let policy = self.read_policy()?;
        let (sources, input_bytes) = inputs::sources(job, policy.as_ref())?;
        let locked = output.as_ref().and_then(|output| context.lock.models.get(output));
        let current = locked.filter(|entry| entry.sources == sources);
        if let Some((entry, _)) = current
            .zip(output.as_ref())
            .filter(|(entry, output)| !context.settings.is_forced && is_present(output, entry))
        {
            (report.status, report.before, report.after) = (Status::Unchanged, Some(entry.before), Some(entry.after));
            return Ok(None);
        }

        let _reservation = context.memory.reserve(memory_estimate(job, input_bytes));
        self.writes().try_for_each(|path| make_parent(path))?;
        let (mut written, mut interfaces) = (None, None);
        let mut gate = |copy: &Path| {
            let (hash, _) = written.insert(inputs::of_model(copy)?);
            let model = Model::read(&Location::Path(copy.into()), &self.read_options()?)?;
            let size = *report.after.insert(Size::of(&model, None));
            if let Some(policy) = &policy {
                self.check(&model, size, policy, predecessor, report)?;
                interfaces = policy.is_compatible.then(|| Interfaces::of(&model, &[]).ok()).flatten();
            }
            if context.settings.is_locked && output.is_some() {
                require_same_entry(locked, &sources, hash)?;
            }
            output.iter().zip(locked).for_each(|(output, entry)| remove_stale_warm_up(output, entry, copy));
            Ok(())
        };
        let observer = |event: JobEvent| {
            if matches!(event, JobEvent::Transfer(_)) {
                context.progress.observe(event);
            }
        };
        let outcome = job.run_gated(grapline_passes::registry, observer, &mut gate);
        report.warnings.splice(..0, outcome.warnings.into_iter().chain(outcome.report_errors));
        report.findings.extend(
            outcome.refusals.iter().map(|it| (&Finding { topic: Topic::Target, message: it.to_string() }).into()),
        );
        report.before = outcome.pipeline.map(|passes| Size { nodes: passes.before.total(), bytes: input_bytes });
        outcome.failure.map_or(Ok(()), Err)?;
        report.status = Status::Built;

        let Some((output, (hash, _))) = output.zip(written) else { return Ok(None) };
        let output_etags =
            is_url(output.as_ref()).then(|| inputs::of_model(output.as_ref())).transpose()?.map(|(etags, _)| etags);
        let (before, after) = (report.before.unwrap_or_default(), report.after.unwrap_or_default());
        Ok(Some(Entry {
            model: model.clone(),
            version: *version,
            sources,
            output: hash,
            output_etags,
            before,
            after,
            interfaces,
        }))
    }

    fn read_policy(&self) -> Result<Option<Policy>, Failure> {
        let mut policy = self.policy.as_ref().map(|path| Policy::read(&Location::Path(path.clone()))).transpose()?;
        match &mut policy {
            Some(policy) if policy.needs_baseline() => {
                policy.baseline = self.baseline.clone().or(policy.baseline.take())
            }
            _ if self.baseline.is_some() => {
                return Err(Failure::Input("`baseline` needs a policy with `compatible` or `max_growth`".to_owned()));
            }
            _ => {}
        }
        Ok(policy)
    }

    fn read_options(&self) -> Result<ReadOptions, Failure> {
        Ok(OpDefs { op_defs: self.job.op_defs.clone() }.read_options()?)
    }

    /// The policy's own, or else the output that this one replaces, as the lock has it or as it lies there.
    fn baseline(&self, policy: &Policy, predecessor: Option<(&String, &Entry)>) -> Result<Option<Baseline>, Failure> {
        let read = |path: &Path| {
            let (mut staging, mut path) = (Staging::default(), path.to_owned());
            staging.model(&mut path, &mut |_| {})?;
            let model = Model::read(&Location::Path(path), &self.read_options()?);
            let model = model.map_err(|error| Failure::Input(staging.with_urls(&error.to_string())))?;
            // Its own outputs count, not today's `fetch`, from which one may have been dropped.
            Baseline::of(&model, policy, &[])
        };
        Ok(match (&policy.baseline, predecessor) {
            _ if !policy.needs_baseline() => None,
            (Some(path), _) => Some(read(path)?),
            (None, Some((output, entry))) => {
                let interfaces = entry.interfaces.clone().or_else(|| read(output.as_ref()).ok()?.interfaces);
                Some(Baseline { size: entry.after, interfaces })
            }
            (None, None) => self.job.output.as_deref().and_then(|output| read(output).ok()),
        })
    }

    fn check(
        &self,
        model: &Model,
        size: Size,
        policy: &Policy,
        predecessor: Option<(&String, &Entry)>,
        report: &mut ModelReport,
    ) -> Result<(), Failure> {
        let mut check = check_alone(model, None, policy)?;
        self.baseline(policy, predecessor)?.iter().for_each(|baseline| baseline.check(&mut check, model, size, policy));
        report.findings.extend(check.findings.iter().map(Into::into));
        let (findings, warnings) = (check.findings.len() as u64, check.warnings.len() as u64);
        report.warnings.extend(check.warnings);
        let found = match () {
            () if findings > 0 => counted(findings, "finding"),
            () if warnings > 0 && self.job.deny_warnings => {
                format!("{}, and --deny-warnings is given", counted(warnings, "warning"))
            }
            () => return Ok(()),
        };
        Err(Failure::Finding(format!("the check against its policy had {found}. No model was written")))
    }
}

fn require_same_entry(locked: Option<&Entry>, sources: &Sources, output_hash: &str) -> Result<(), Failure> {
    let change = match locked.map(|entry| (entry, list(&sources.changes(&entry.sources), 5))) {
        None => "it has no entry for this output".to_owned(),
        Some((_, Some(changes))) => format!("these have changed: {changes}"),
        Some((entry, None)) if entry.output != output_hash => "the same sources gave another output".to_owned(),
        Some(_) => return Ok(()),
    };
    Err(Failure::Finding(format!(
        "the lock would change, since {change}. No model was written; run `grapline build` without --locked"
    )))
}

/// A write refuses to delete warm-up requests, which someone may have added. The lock shows that a build wrote these.
fn remove_stale_warm_up(output: &str, entry: &Entry, new: &Path) {
    let old = Path::new(output).join(WARM_UP);
    if old.exists() && !new.join(WARM_UP).exists() && is_present(output, entry) {
        // The write then reports a file that is still there.
        _ = std::fs::remove_file(old);
    }
}

fn is_present(output: &str, entry: &Entry) -> bool {
    inputs::of_model(output.as_ref())
        .is_ok_and(|(hash, _)| hash == *entry.output_etags.as_ref().unwrap_or(&entry.output))
}

/// Running a model holds its weights several times over, and its activations.
fn memory_estimate(job: &Job, input_bytes: u64) -> u64 {
    match job.verify || job.bench || job.warm_up || job.precision.is_some() {
        true => (256 << 20) + 6 * input_bytes,
        false => (32 << 20) + 3 * input_bytes,
    }
}
