//! `Job`, as a library's user calls it.

use std::{fs, path::Path, sync::Barrier, thread};

use grapline_optimizer::{
    Failure, GraphOptimizer, Job, JobEvent, JobReport, Model, Pass, PassContext, PassError, Phase, Registry,
};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/classifier.pb");

/// A job whose model has an op that nobody knows, which is worth a warning.
fn job_with_unknown_op(folder: &Path, op: &str) -> Job {
    let model = folder.join(format!("{op}.pbtxt"));
    fs::write(&model, format!("node {{ name: 'y' op: '{op}' }}")).unwrap();
    Job::new(model, folder.join(format!("{op}.pb")))
}

#[test]
fn jobs_side_by_side_each_get_only_their_own_warnings() {
    let folder = tempfile::tempdir().unwrap();
    let mut clean = Job::new(EXAMPLE, folder.path().join("clean.pb"));
    (clean.deny_warnings, clean.report) = (true, vec![folder.path().join("clean.json")]);
    let jobs = [job_with_unknown_op(folder.path(), "First"), job_with_unknown_op(folder.path(), "Second"), clean];
    // No job writes before all have had their warnings.
    let all_warned = Barrier::new(jobs.len());
    let run = |job: &Job| {
        let mut observed = Vec::new();
        let report = job.run(grapline_passes::registry, |event| match event {
            JobEvent::Warning(warning) => observed.push(warning.to_owned()),
            JobEvent::Started(Phase::Writing) => _ = all_warned.wait(),
            _ => {}
        });
        assert_eq!((&report.failure, &report.warnings), (&None, &observed));
        observed
    };
    let warnings =
        thread::scope(|scope| jobs.each_ref().map(|job| scope.spawn(|| run(job))).map(|it| it.join().unwrap()));

    let about = |op| vec![format!("unknown ops are left as they are: \"{op}\"; give their signatures with --op-defs")];
    assert_eq!(warnings, [about("First"), about("Second"), Vec::new()]);
    let written: serde_json::Value = serde_json::from_slice(&fs::read(&jobs[2].report[0]).unwrap()).unwrap();
    assert_eq!(written["warnings"], serde_json::json!([]));
}

#[test]
fn a_job_is_read_from_json_and_refuses_unknown_keys() {
    let job: Job =
        serde_json::from_value(serde_json::json!({"model": EXAMPLE, "dry_run": true, "numerics": "exact"})).unwrap();
    assert_eq!(serde_json::from_str::<Job>(&serde_json::to_string(&job).unwrap()).unwrap(), job);
    let JobReport { failure: None, written: Some(written), .. } = job.run(grapline_passes::registry, |_| {}) else {
        panic!()
    };
    assert!((1..fs::metadata(EXAMPLE).unwrap().len()).contains(&written.bytes));
    assert!(serde_json::from_str::<Job>(r#"{"frozen": true}"#).unwrap_err().to_string().contains("frozen"));
}

#[test]
fn bound_values_stay_out_of_a_report_without_a_command_line() {
    let folder = tempfile::tempdir().unwrap();
    let mut job = Job::new(EXAMPLE, folder.path().join("out.pb"));
    (job.bind, job.report) = (vec!["absent=hunter2".to_owned()], vec![folder.path().join("report.json")]);
    assert!(matches!(job.run(grapline_passes::registry, |_| {}).failure, Some(Failure::Input(_))));
    let report = fs::read_to_string(&job.report[0]).unwrap();
    assert!(report.contains("absent=***") && !report.contains("hunter2"), "{report}");
}

struct Faulty;

impl GraphOptimizer for Faulty {
    fn optimize(&mut self, _: &mut Model, _: &mut PassContext) -> Result<(), PassError> {
        panic!("out of bounds")
    }
}

fn with_faulty_pass() -> Registry {
    let mut registry = grapline_passes::registry();
    registry.register(Pass::new("faulty", "", || Faulty).by_default_after("pruning"));
    registry
}

#[test]
fn a_panic_in_a_pass_names_it_and_the_option_that_gets_past_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut job = Job::new(EXAMPLE, folder.path().join("out.pb"));
    let message = "the pass \"faulty\" failed: it panicked: out of bounds. No model was written. \
        Disable it with --skip faulty, or continue without it with --keep-going";
    assert_eq!(job.run(with_faulty_pass, |_| {}).failure, Some(Failure::Pass(message.to_owned())));
    assert!(!folder.path().join("out.pb").exists());
    job.skip = vec!["faulty".to_owned()];
    assert_eq!(job.run(with_faulty_pass, |_| {}).failure, None);
}
