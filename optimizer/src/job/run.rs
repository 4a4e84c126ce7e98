//! The steps of a job, in their order.

use std::{io, path::Path};

use grapline_buckets::{Output, Staging};
use grapline_model::{InputWatch, Places, files_of_checkpoint, folder_of_model};
use grapline_pipeline::PassRole;
use grapline_proto::did_you_mean;
use grapline_report::Digest;
use grapline_support::human::counted;
use grapline_verify::{
    Budget,
    warm_up::{self, Remarks},
};

use super::{
    Job, JobEvent, JobReport, Phase, benchmark,
    dumps::{self, Dumps},
    gate::{self, Gate},
    precision::Request,
    report_files::ReportFiles,
    rules,
    setup::Setup,
    verification::{Baseline, require_passed},
};
use crate::{
    Destination, Failure, Finish, Format, FreezeOptions, Interface, Model, Registry, Report, Target, Transfer, Written,
};

/// One run of a job.
pub(super) struct Run<'a> {
    job: &'a Job,
    observer: &'a mut dyn FnMut(JobEvent),
    report: JobReport,
    files: ReportFiles,
    staging: Staging,
}

impl<'a> Run<'a> {
    pub fn new(job: &'a Job, observer: &'a mut dyn FnMut(JobEvent)) -> Self {
        Self { job, observer, report: JobReport::default(), files: ReportFiles::default(), staging: Staging::default() }
    }

    pub fn complete(mut self, registry: Registry, gate: Option<Gate>) -> JobReport {
        let job = self.job;
        let mut places = Places::new(&job.model, job.checkpoint.as_deref(), job.other_files());
        let for_model = job.output.iter().try_for_each(|output| places.take_for_model(output));
        let outcome = ReportFiles::open(job, &mut places).and_then(|files| {
            self.files = files;
            InputWatch::during(|inputs| {
                let setup = self.set_up(registry)?;
                let is_in_place = !job.dry_run && job.output.as_ref().is_some_and(|path| places.is_model(path));
                let models = [&job.model].into_iter().chain(&job.checkpoint);
                let output = job
                    .output
                    .as_ref()
                    .map(|path| Output::open(path, job.format, models, &mut self.staging))
                    .transpose()?;
                for_model?;
                let is_dump = |file: &Path| dumps::step_of(file).is_some();
                job.dump_dir.iter().try_for_each(|folder| places.check_folder(folder, "the dumps in", is_dump))?;
                let local = self.download()?;
                self.process(&local, setup, output, is_in_place, gate, inputs)
            })
        });
        self.report.failure = outcome.err().map(|failure| failure.map_message(|it| self.staging.with_urls(it)));
        self.report.notes.iter_mut().for_each(|note| *note = self.staging.with_urls(note));
        self.files.write(&mut self.report);
        tracing::debug!("Done");
        self.report
    }

    pub fn set_up(&mut self, registry: Registry) -> Result<Setup, Failure> {
        self.warn(&self.job.check_options()?);
        let mut setup = Setup::new(self.job, registry)?;
        self.files
            .record(|record| record.configure(&setup.config, &mut setup.pipeline, &setup.registry, &setup.plugins));
        self.files.record(|record| record.rule_files(&self.job.rules));
        self.warn(setup.pipeline.warnings());
        self.warn(&setup.warnings);
        Ok(setup)
    }

    /// The job, with local copies in place of its inputs' URLs.
    fn download(&mut self) -> Result<Job, Failure> {
        let (mut job, progress) =
            (self.job.clone(), &mut |transfer: Transfer| (self.observer)(JobEvent::Transfer(transfer)));
        self.staging.model(&mut job.model, progress)?;
        job.checkpoint.iter_mut().try_for_each(|path| self.staging.checkpoint(path, progress))?;
        Ok(job)
    }

    /// `job` has only local inputs.
    fn process(
        &mut self,
        job: &Job,
        mut setup: Setup,
        output: Option<Output>,
        is_in_place: bool,
        gate: Option<Gate>,
        inputs: &InputWatch,
    ) -> Result<(), Failure> {
        if output.is_none() && !job.dry_run {
            return Err(Failure::Input("give an output, or --dry-run".to_owned()));
        } else if is_in_place && job.freeze {
            check_freezes_own_weights(job)?;
        }
        let mut model = self.read(job, &setup, inputs)?;
        setup.precision.iter().try_for_each(|request| request.check_model(job, &model))?;
        let format = job.format.or(model.source_format()).unwrap_or(Format::Binary);
        let mut output = output.unwrap_or_else(|| Output::local(Destination::unnamed(format)));
        let destination = &mut output.destination;
        let is_folder = matches!(destination.format(), Format::SavedModel | Format::SavedModelText);
        if job.warm_up && !is_folder {
            return Err(Failure::Input("--warm-up needs a SavedModel folder as the output".to_owned()));
        }
        let (mut interface, counts_as_read) = (job.interface(), job.edits_graph().then(|| model.op_counts()));
        let as_read = (job.verify && job.has_surgery()).then(|| model.clone());
        self.report.notes = model.operate(&job.surgery(destination.format()), &mut interface)?;
        // A file that cannot be read is no cause for a warning if it is about to be replaced.
        if is_folder && (!job.warm_up || grapline_model::warm_up::requests(&model).is_ok()) {
            self.remark(warm_up::repair(&mut model, &job.run_options(&interface), job.warm_up_scrutiny()));
        }
        let mut baseline = job.verify.then(|| Baseline::new(job, &setup, &model, &interface)).transpose()?;
        if let Some(baseline) = &mut baseline {
            baseline.before_surgery = as_read;
        }
        let to_measure = job.bench.then(|| model.clone());
        if job.freeze {
            self.freeze(job, &mut model, &interface, &setup, destination.format())?;
        }
        model.check_fits(destination)?;
        if !job.dry_run {
            destination.start_copying(&model);
        }
        self.report.outputs = model.preserve(&interface)?;
        self.files.record(|record| record.prepared(&model, &self.report.outputs, &self.report.notes));

        baseline.iter_mut().for_each(|baseline| baseline.before_passes = Some(model.clone()));
        let is_for_cpu = job.device.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case("CPU"));
        // A vendor's plugin makes its own choice of fusions.
        if is_for_cpu && setup.plugins.is_empty() && !setup.scheduled(PassRole::TunesProducts).is_empty() {
            setup.finish = setup.finish.prevent_slow_fusions(&model);
        }
        let mut report = self.run_passes(&mut model, &mut setup)?;
        if job.warm_up {
            let mut options = job.run_options(&interface);
            options.checkpoint.take_if(|_| job.freeze);
            self.remark(warm_up::write(&mut model, &options)?);
        }
        let is_lossy = job.store_weights.is_some() || setup.precision.is_some();
        let saves_weights = is_folder && !job.embed_weights && (job.freeze || is_lossy);
        if let Some(baseline) = baseline.as_mut().filter(|_| is_lossy) {
            let unrounded = baseline.before_rounding.insert(model.clone());
            if saves_weights {
                unrounded.finish(&Finish::default().weights_in_checkpoint());
            }
        }
        if let Some(request) = &setup.precision {
            let (budget, float) = (request.budget(job, &interface), job.verify.then(|| model.clone()));
            self.lower_precision(request, &budget, &mut model)?;
            if let Some((baseline, float)) = baseline.as_mut().zip(float) {
                baseline.budget = Some((budget, float));
            }
        }
        let finish = if saves_weights { setup.finish.clone().weights_in_checkpoint() } else { setup.finish.clone() };
        let finished = model.finish(&finish);
        self.warn(&finished.warnings);
        self.report.notes.extend(finished.notes);
        report.before = counts_as_read.unwrap_or(report.before);
        report.after = model.op_counts();
        self.files.record(|record| record.optimized(&model, &report, &self.report.notes, setup.target.as_ref()));
        self.report.pipeline = Some(report);

        let destination = &output.destination;
        let outcome = self.verify(baseline, &model, destination, &mut setup).and_then(|()| {
            let target = setup.target.as_ref();
            // Keep the input if the target rejects the result: the suggested fixes need the original model.
            let is_strict = is_in_place || gate.is_some();
            let outcome = if is_in_place { "the model is not replaced, since" } else { "no model is written, since" };
            self.check_target(target.filter(|_| is_strict), &model, outcome)?;
            if let Some(before) = &to_measure {
                self.bench(job, &setup, [before, &model], &interface, destination.format())?;
            }
            let written = self.write(&model, &output, gate, inputs)?;
            self.report.notes.extend_from_slice(&written.notes);
            self.report.written = Some(written);
            self.check_target(target.filter(|_| !is_strict), &model, "the model is optimized, but")
        });
        self.report.model = Some(model);
        outcome
    }

    fn read(&mut self, job: &Job, setup: &Setup, inputs: &InputWatch) -> Result<Model, Failure> {
        self.start(Phase::Reading);
        let (mut options, checkpoint) = (setup.reading.clone(), job.checkpoint.as_deref());
        self.files.record(|_| options.keep_stored_bytes());
        let model = inputs.read(&job.model, &options, checkpoint)?;
        self.files.record(|record| record.read(&model, checkpoint, |name| self.staging.with_urls(name)));
        self.warn(&model.warnings());
        Ok(model)
    }

    fn freeze(
        &mut self,
        job: &Job,
        model: &mut Model,
        interface: &Interface,
        setup: &Setup,
        format: Format,
    ) -> Result<(), Failure> {
        self.start(Phase::Freezing);
        // A write in a branch that `bind` rules out must not keep a variable from being frozen.
        if !self.job.bind.is_empty() {
            let mut pipeline = setup.branch_pipeline()?;
            let outcome = model.simplify_for_freezing(interface, |model| pipeline.run(model).map(drop));
            outcome.map_err(|error| Failure::Pass(format!("{error}, before freezing. No model was written")))?;
        }
        let options = job.checkpoint.iter().fold(FreezeOptions::new(format), FreezeOptions::checkpoint);
        self.report.notes.extend(model.freeze(interface, &options)?);
        Ok(())
    }

    fn run_passes(&mut self, model: &mut Model, setup: &mut Setup) -> Result<Report, Failure> {
        let mut dumps = Dumps::start(self.job.dump_dir.as_deref(), model, &setup.registry)?;
        self.warn(&dumps.warnings);
        let names =
            if self.job.explain.is_empty() { Vec::new() } else { model.node_names().map(str::to_owned).collect() };
        let outcome = setup.pipeline.run_observed(model, |event| {
            dumps.observe(event);
            self.files.record(|record| record.observe(event));
            (self.observer)(JobEvent::Pipeline(event));
        });
        let mut report = outcome.inspect_err(|error| self.files.record(|record| record.pipeline_failed(error)))?;
        dumps.failure.map_or(Ok(()), Err)?;
        self.report.notes.append(&mut report.notes);
        self.warn(&report.warnings);
        if let Some(loaded) = setup.rules {
            self.report.notes.extend(rules::note(loaded, &report, model));
            self.warn(&rules::warnings(loaded, &report));
        }
        for unknown in report.explanations.extract_if(.., |it| it.changes.is_empty() && !names.contains(&it.node)) {
            let (node, hint) = (&unknown.node, did_you_mean(&unknown.node, &names));
            self.warn(&[format!("cannot explain {node:?}: the model has no node of this name at any point{hint}")]);
        }
        Ok(report)
    }

    fn lower_precision(&mut self, request: &Request, budget: &Budget, model: &mut Model) -> Result<(), Failure> {
        self.start(Phase::LoweringPrecision);
        let lowered = request.apply(budget, model)?;
        self.files.record(|record| record.lowered_precision(&lowered));
        self.report.precision = Some(lowered.clone());
        request.require_met(&lowered)?;
        self.warn(request.warning(&lowered, model).as_slice());
        self.report.notes.extend(lowered.notes());
        Ok(())
    }

    fn verify(
        &mut self,
        baseline: Option<Baseline>,
        model: &Model,
        destination: &Destination,
        setup: &mut Setup,
    ) -> Result<(), Failure> {
        let Some(baseline) = baseline else { return Ok(()) };
        self.start(Phase::Verifying);
        let verification = baseline.compare(self.job, model, destination, &mut setup.pipeline, self.observer)?;
        self.files.record(|record| record.verified(&verification));
        require_passed(self.report.verification.insert(verification))
    }

    /// A model that cannot be measured is still written.
    fn bench(
        &mut self,
        job: &Job,
        setup: &Setup,
        models: [&Model; 2],
        interface: &Interface,
        format: Format,
    ) -> Result<(), Failure> {
        self.start(Phase::Benchmarking);
        match benchmark::measure(job, setup, models, interface, format) {
            Ok(benchmark) => {
                self.files.record(|record| record.benchmarked(&benchmark));
                self.report.benchmark = Some(benchmark);
            }
            Err(Failure::Unrunnable(problem)) => self.warn(&[format!("--bench measured nothing, since {problem}")]),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn check_target(&mut self, target: Option<&Target>, model: &Model, outcome: &str) -> Result<(), Failure> {
        let Some(target) = target else { return Ok(()) };
        self.report.refusals = target.refusals(model);
        match self.report.refusals.len() as u64 {
            0 => Ok(()),
            count => Err(Failure::Finding(format!(
                "{outcome} the target {target} does not accept it in the {} above. --freeze, --bind, \
                 --input with fixed sizes, or an earlier --fetch may remove them",
                counted(count, "place")
            ))),
        }
    }

    fn write(
        &mut self,
        model: &Model,
        output: &Output,
        gate: Option<Gate>,
        inputs: &InputWatch,
    ) -> Result<Written, Failure> {
        let destination = &output.destination;
        self.start(Phase::Writing);
        inputs.check_unchanged()?;
        let Job { dry_run, deny_warnings, .. } = *self.job;
        // Encode without writing first: encoding can raise warnings, and a report needs the hash even if no file is
        // written.
        if dry_run || deny_warnings || self.files.is_wanted() {
            let mut digest = Digest::default();
            let out: &mut dyn io::Write = if self.files.is_wanted() { &mut digest } else { &mut io::sink() };
            let encoded = model.dry_run(destination, out)?;
            self.files.record(|record| record.measured(model, destination.format(), &encoded, digest));
            if dry_run || deny_warnings {
                self.warn(&encoded.warnings);
                self.check_warnings()?;
            }
            if dry_run {
                gate::ask(gate, model, destination.format())?;
                inputs.check_unchanged()?;
                return Ok(encoded);
            }
        }
        gate::ask(gate, model, destination.format())?;
        let written = model.write(destination)?;
        output.upload(&mut |transfer| (self.observer)(JobEvent::Transfer(transfer)))?;
        self.files.record(|record| record.written(&written.notes));
        self.warn(&written.warnings);
        Ok(written)
    }

    pub fn check_warnings(&self) -> Result<(), Failure> {
        let warnings = match self.report.warnings.len() {
            count if count == 0 || !self.job.deny_warnings => return Ok(()),
            1 => "a warning".to_owned(),
            count => format!("{count} warnings"),
        };
        Err(Failure::Finding(format!("--deny-warnings is given, and the run had {warnings}. No model was written")))
    }

    fn start(&mut self, phase: Phase) {
        tracing::debug!("{phase:?}");
        (self.observer)(JobEvent::Started(phase));
    }

    fn remark(&mut self, Remarks { notes, warnings }: Remarks) {
        self.report.notes.extend(notes);
        self.warn(&warnings);
    }

    fn warn(&mut self, warnings: &[String]) {
        for warning in warnings.iter().map(|warning| self.staging.with_urls(warning)) {
            (self.observer)(JobEvent::Warning(&warning));
            self.report.warnings.push(warning);
        }
    }
}

/// Freezing a SavedModel in place deletes its checkpoint, which loses data unless those are the weights being frozen.
fn check_freezes_own_weights(Job { model, checkpoint, .. }: &Job) -> Result<(), Failure> {
    let (Some(folder), Some(checkpoint)) = (folder_of_model(model), checkpoint) else { return Ok(()) };
    let own = folder.join("variables/variables.index");
    if own.is_file() && !files_of_checkpoint(checkpoint).iter().any(|file| Places::are_same(file, &own)) {
        return Err(Failure::Input(format!(
            "cannot freeze {model:?} in place with --checkpoint, since its own weights would be lost; give a new name"
        )));
    }
    Ok(())
}
