//! The step of a job that lowers the model's precision.

use grapline_precision::Placement;
use grapline_verify::Budget;

use super::Job;
use crate::{Accuracy, Config, Failure, Interface, Model, Precision, PrecisionReport, Registry, RunError, Target};

/// Grappler's passes, each with its precision and the type of device whose nodes it converts.
const MIXED_PRECISION: [(&str, Precision, &str); 4] = [
    ("auto_mixed_precision", Precision::Float16, "GPU"),
    ("auto_mixed_precision_onednn_bfloat16", Precision::Bfloat16, "CPU"),
    ("auto_mixed_precision_mkl", Precision::Bfloat16, "CPU"),
    ("auto_mixed_precision_cpu", Precision::Float16, "CPU"),
];

/// What `--precision` or the config asks for.
pub(super) struct Request {
    /// The flag or the field.
    source: String,
    precision: Precision,
    placement: Placement,
}

impl Request {
    /// Takes Grappler's passes out of the config, since they come after the pipeline. Also returns warnings.
    pub fn take(
        job: &Job,
        config: &mut Config,
        registry: &Registry,
        target: Option<&Target>,
    ) -> Result<(Option<Self>, Vec<String>), Failure> {
        let placed = job.set_device.as_deref().and_then(|name| grapline_ir::DeviceName::parse(name)?.kind);
        let assumed = placed.map(|kind| kind.to_string()).or(job.device.clone()).unwrap_or_else(|| "CPU".to_owned());
        let request = |source: String, precision, wanted| Self {
            source,
            precision,
            placement: Placement { wanted, assumed: assumed.clone() },
        };
        let of_flag =
            job.precision.map(|it| request(format!("--precision {it}"), it, (it == Precision::Int8).then_some("CPU")));
        let mut fields =
            Vec::from_iter(MIXED_PRECISION.into_iter().filter(|(pass, ..)| config.take_pass(pass, registry)));
        fields.sort_by_key(|(.., device)| !device.eq_ignore_ascii_case(&assumed));
        let of_fields =
            fields.into_iter().map(|(pass, precision, device)| request(pass.to_owned(), precision, Some(device)));
        let mut all = of_flag.into_iter().chain(of_fields);
        let Some(first) = all.next() else {
            let is_misused = job.max_error.is_some() || !job.keep_float.is_empty();
            let problem = "--max-error and --keep-float need --precision";
            return if is_misused { Err(Failure::Input(problem.to_owned())) } else { Ok((None, Vec::new())) };
        };
        first.check(job, target).map_err(Failure::Input)?;
        let others = all.filter(|it| (it.precision, it.placement.wanted) != (first.precision, first.placement.wanted));
        let warnings = others.map(|it| format!("{} is ignored, since {} applies", it.source, first.source)).collect();
        Ok((Some(first), warnings))
    }

    fn check(&self, job: &Job, target: Option<&Target>) -> Result<(), String> {
        let Self { source, precision, placement } = self;
        if let Some(target) = target.filter(|it| !it.allows(&precision.kernel(), &()) || !it.is_tensorflow()) {
            Err(format!("the target {target} has no kernels for {source}; --store-weights only makes the file smaller"))
        } else if *precision == Precision::Int8 && !placement.assumed.eq_ignore_ascii_case("CPU") {
            Err(format!("{source} has kernels only for a CPU; for a {}, try float16", placement.assumed))
        } else if job.store_weights.is_some() {
            Err(format!("{source} stores weights in fewer bits too; leave out --store-weights"))
        } else if job.max_error.is_some_and(|bound| bound.is_nan() || bound < 0.0) {
            Err("--max-error must be a non-negative number, such as 0.05".to_owned())
        } else {
            Ok(())
        }
    }

    /// Before any work is done.
    pub fn check_model(&self, job: &Job, model: &Model) -> Result<(), Failure> {
        let is_blocked = self.precision == Precision::Int8 && !job.freeze && model.graphs().any(Model::has_variables);
        let problem =
            format!("{} converts only constant weights, and the model has variables; add --freeze", self.source);
        if is_blocked { Err(Failure::Input(problem)) } else { Ok(()) }
    }

    pub fn budget(&self, job: &Job, interface: &Interface) -> Budget {
        let mut run = job.run_options(interface);
        run.checkpoint.take_if(|_| job.freeze);
        Budget {
            precision: self.precision,
            max_error: job.max_error.unwrap_or(self.precision.default_max_error()),
            keep_float: job.keep_float.clone(),
            placement: self.placement.clone(),
            run,
        }
    }

    pub fn apply(&self, budget: &Budget, model: &mut Model) -> Result<PrecisionReport, Failure> {
        budget.apply(model).map_err(|error| match error {
            RunError::Unrunnable(problem) => Failure::Unrunnable(format!(
                "the error of {} cannot be measured, since the model cannot be run: {problem}. --max-error inf \
                 converts it without measuring",
                self.source
            )),
            error => error.into(),
        })
    }

    pub fn require_met(&self, report: &PrecisionReport) -> Result<(), Failure> {
        let Some((Accuracy { error, output, .. }, bound)) = report.accuracy.as_ref().zip(report.max_error) else {
            return Ok(());
        };
        let problem = format!(
            "{} cannot meet --max-error {bound}: with only the most harmless layer converted, {output:?} is off by \
             {error:.2e}. No model was written",
            self.source
        );
        if report.is_met { Ok(()) } else { Err(Failure::Finding(problem)) }
    }

    pub fn warning(&self, report: &PrecisionReport, model: &Model) -> Option<String> {
        let source = &self.source;
        if report.converted_layers == 0 {
            Some(format!("{source} converted no layer, so the model still computes in float32"))
        } else {
            let is_trainable = model.graphs().any(|graph| graph.program().keeps_gradients() && graph.has_variables());
            is_trainable.then(|| format!("with {source}, variables are cast in every run, which is slow; add --freeze"))
        }
    }
}
