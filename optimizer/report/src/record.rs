//! Records what a run does, stage by stage, so that a run which ends early still has a report.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use grapline_inspect::diff::{Diff, Subject, Values};
use grapline_model::{Format, Model};
use grapline_pipeline::{Config, Event, PassReport, Pipeline, PipelineError, Plugin, Registry, Report};
use grapline_support::paths::without_credentials;
use grapline_target::Target;
use grapline_verify::{Benchmark, PrecisionReport, Verification};

use crate::{
    Digest, FileHashes, ReportFile, Run,
    document::{self, Changes, Document, File, Outcome, Pass, SCHEMA_VERSION, Size},
    secrets::{Secrets, mask_arguments},
};

pub struct Record {
    document: Document,
    secrets: Secrets,
    hashes: FileHashes,
    started: Instant,
    plugin_passes: Vec<String>,
    passes: Vec<PassReport>,
    /// The pass that has started and not finished, and since when.
    running: Option<(usize, Instant)>,
    /// As read, and as optimized. Their weights are shared, not copied.
    models: [Option<Model>; 2],
}

impl Record {
    pub fn new(
        mut arguments: Vec<String>,
        secrets: Secrets,
        input: &Path,
        output: Option<&Path>,
        dry_run: bool,
    ) -> Self {
        mask_arguments(&mut arguments);
        let document = Document {
            schema_version: SCHEMA_VERSION,
            grapline_version: env!("CARGO_PKG_VERSION"),
            arguments,
            dry_run,
            input: named(input),
            output: output.map(named).unwrap_or_default(),
            ..Document::default()
        };
        let (hashes, plugin_passes, passes, models) = Default::default();
        Self { document, secrets, hashes, started: Instant::now(), plugin_passes, passes, running: None, models }
    }

    /// Also turns on per-rule timing in the pipeline.
    pub fn configure(&mut self, config: &Config, pipeline: &mut Pipeline, registry: &Registry, plugins: &[Plugin]) {
        pipeline.time_rules();
        self.document.config = Some(config.to_json(pipeline));
        let passes = registry.passes().iter().filter(|pass| pass.is_plugin());
        self.plugin_passes.extend(passes.map(|pass| pass.name().to_owned()));
        self.document.plugins.extend(plugins.iter().map(|plugin| document::Plugin {
            library: hashed(&mut self.hashes, plugin.path()),
            tensorflow_version: plugin.tensorflow_version().map(str::to_owned),
            optimizers: plugin.optimizers().iter().map(|optimizer| optimizer.name.clone()).collect(),
        }));
    }

    pub fn rule_files(&mut self, files: &[PathBuf]) {
        self.document.rule_files = files.iter().map(|file| hashed(&mut self.hashes, file)).collect();
    }

    /// The model must have been read with `ReadOptions::keep_stored_bytes`, and `checkpoint` overrides its own. `name`
    /// gives the URL of a file that was downloaded.
    pub fn read(&mut self, model: &Model, checkpoint: Option<&Path>, name: impl Fn(&str) -> String) {
        let Document { input, .. } = &mut self.document;
        (input.format, input.bytes) = (model.source_format(), Some(model.source_size()));
        input.sha256 = match &model.source.folder {
            Some(folder) => self.hashes.of_model(folder).ok().map(|(hash, _)| hash),
            None => model.stored_bytes().map(Digest::of),
        };
        let file =
            |path: &PathBuf| File { path: Some(name(&path.to_string_lossy())), ..hashed(&mut self.hashes, path) };
        self.document.checkpoint = model.checkpoint_files(checkpoint).iter().map(file).collect();
        self.document.before = Some(Size::new(&model.op_counts(), Some(model.source_size())));
        self.models[0] = Some(model.clone());
    }

    /// The model is about to go through the passes.
    pub fn prepared(&mut self, model: &Model, fetches: &[String], notes: &[String]) {
        (self.document.fetches, self.document.notes) = (fetches.to_vec(), notes.to_vec());
        self.document.signatures = model.signature_keys().into_iter().map(str::to_owned).collect();
        self.document.before.iter_mut().for_each(|before| before.bytes = Some(model.source_size()));
    }

    pub fn observe(&mut self, event: Event) {
        match event {
            Event::PassStarted { pass, .. } => {
                let index = self.passes.iter().position(|known| known.name == pass).unwrap_or_else(|| {
                    self.passes.push(PassReport::default());
                    self.passes.len() - 1
                });
                pass.clone_into(&mut self.passes[index].name);
                self.running = Some((index, Instant::now()));
            }
            Event::PassFinished { total, .. } => {
                self.running.take().into_iter().for_each(|(index, _)| self.passes[index] = total.clone());
            }
            _ => {}
        }
    }

    pub fn pipeline_failed(&mut self, error: &PipelineError) {
        if let Some((index, started)) = self.running.take() {
            let pass = &mut self.passes[index];
            (pass.runs, pass.time) = (pass.runs + 1, pass.time + started.elapsed());
            pass.failure = Some(match error {
                PipelineError::Pass { cause, .. } | PipelineError::Plugin { cause, .. } => cause.clone(),
                _ => error.to_string(),
            });
        }
    }

    /// `model` is final. `notes` are all the notes of the run so far.
    pub fn optimized(&mut self, model: &Model, report: &Report, notes: &[String], target: Option<&Target>) {
        self.passes.clone_from(&report.passes);
        (self.document.rounds, self.document.stop) = (Some(report.rounds), Some(report.stop));
        self.document.notes = notes.to_vec();
        self.document.after = Some(Size::new(&model.op_counts(), None));
        self.document.target =
            target.map(|it| document::Target { name: it.name().into(), refusals: it.refusals(model) });
        self.models[1] = Some(model.clone());
    }

    pub fn verified(&mut self, verification: &Verification) {
        self.document.verification = Some(verification.clone());
    }

    pub fn lowered_precision(&mut self, report: &PrecisionReport) {
        self.document.precision = Some(report.clone());
    }

    pub fn benchmarked(&mut self, benchmark: &Benchmark) {
        self.document.benchmark = Some(benchmark.clone());
    }

    /// The output has been encoded, into `digest`.
    pub fn measured(&mut self, model: &Model, format: Format, written: &grapline_model::Written, digest: Digest) {
        let Document { output, after, .. } = &mut self.document;
        let mut of_folder =
            |file, graphs| self.hashes.of_unwritten((file, graphs), model.files_beside_graphs(format).ok()?).ok();
        output.sha256 = match format {
            Format::SavedModel => of_folder("saved_model.pb", digest.finish()),
            Format::SavedModelText => of_folder("saved_model.pbtxt", digest.finish()),
            _ => Some(digest.finish()),
        };
        (output.format, output.bytes) = (Some(format), Some(written.bytes));
        after.iter_mut().for_each(|after| after.bytes = Some(written.bytes + written.checkpoint_bytes));
    }

    pub fn written(&mut self, notes: &[String]) {
        self.document.notes.extend_from_slice(notes);
        self.document.output_written = true;
    }

    /// Writes the reports. `failure` is the run's exit code and message, if it failed. Returns the write errors.
    pub fn finish(mut self, failure: Option<(u8, String)>, warnings: Vec<String>, files: &[ReportFile]) -> Vec<String> {
        let document = &mut self.document;
        (document.exit_code, document.error) = failure.map_or((0, None), |(code, error)| (code, Some(error)));
        document.outcome = Outcome::of(document.exit_code);
        (document.warnings, document.seconds) = (warnings, self.started.elapsed().as_secs_f64());
        document.passes = self.passes.iter().map(|it| Pass::new(it, self.plugin_passes.contains(&it.name))).collect();
        self.secrets.remove_from(document);
        // Constants and attrs may hold a secret, or what was computed from one.
        let values = if self.secrets.is_empty() { Values::Shown } else { Values::Hidden };
        let diff =
            self.models[0].as_ref().zip(self.models[1].as_ref()).map(|models| Diff::of_graphs(models.into(), values));
        document.changes = diff.as_ref().map(|diff| Changes {
            nodes: diff.nodes(),
            functions: diff.tally(Subject::Functions),
            signatures: diff.tally(Subject::Signatures),
        });
        let sections = diff.as_ref().map_or(&[][..], |diff| &diff.sections);
        files.iter().filter_map(|file| file.write(&Run { document, sections }).err()).collect()
    }
}

fn named(path: &Path) -> File {
    File { path: Some(without_credentials(&path.to_string_lossy())), ..File::default() }
}

fn hashed(hashes: &mut FileHashes, path: &Path) -> File {
    let (sha256, bytes) = hashes.of_file(path).ok().unzip();
    File { sha256, bytes, ..named(path) }
}
