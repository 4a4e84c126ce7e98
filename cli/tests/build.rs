//! `grapline build` and `grapline init`.

mod common;

use common::{Folder, GRAPH};
use serde_json::Value;

const MANIFEST: &str = r#"version: 1
defaults: {freeze: true, verify: true, policy: policy.yaml}
models:
  - {path: "models/*", versions: latest, out: "out/{name}/{version}"}
  - {path: graph.pbtxt, fetch: [y], freeze: false, out: out/graph.pb}
"#;
const WEIGHTS: &str = "variables/variables.data-00000-of-00001";

/// The SavedModels `models/a/{9,10}` and `models/b/1`, and a GraphDef.
fn repository() -> Folder {
    let folder = Folder::with_fixtures();
    let copy =
        "mkdir -p models/a models/b && for to in a/9 a/10 b/1; do cp -R module models/$to; done; rm -r module training";
    folder.shell(copy).assert().success();
    folder.write("models/README.md", "");
    folder.write("graph.pbtxt", GRAPH);
    folder.write("policy.yaml", "version: 1\nmax_ops: 1000\n");
    folder.write("grapline.yaml", MANIFEST);
    folder
}

#[track_caller]
fn build(folder: &Folder, flags: &str, code: i32) -> Value {
    folder.exit_with(code, &format!("build --report report.json {flags}"));
    serde_json::from_slice(&folder.read("report.json")).unwrap()
}

#[track_caller]
fn statuses(folder: &Folder, flags: &str, code: i32) -> String {
    let report = build(folder, flags, code);
    Vec::from_iter(report["models"].as_array().unwrap().iter().map(|model| model["status"].as_str().unwrap())).join(" ")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn only_what_changed_or_is_missing_is_built_again() {
    let folder = repository();
    assert_eq!(statuses(&folder, "", 0), "built built built");
    assert!(folder.path("out/a/10/saved_model.pb").exists() && !folder.path("out/a/9").exists());
    let lock = folder.read("grapline.lock");
    assert_eq!(statuses(&folder, "", 0), "unchanged unchanged unchanged");
    assert_eq!(statuses(&folder, "--force --jobs 3 --max-memory 1MB", 0), "built built built");
    folder.write("out/graph.pb", "damaged");
    std::fs::remove_dir_all(folder.path("out/b")).unwrap();
    assert_eq!(statuses(&folder, "--locked", 0), "unchanged built built");
    assert_eq!(folder.read("grapline.lock"), lock);

    folder.edit("grapline.yaml", "fetch: [y]", "fetch: [y], numerics: exact");
    assert_eq!(statuses(&folder, "", 0), "unchanged unchanged built");
    folder.edit("grapline.yaml", "fetch: [y]", "threads: 1, fetch: y");
    assert_eq!(statuses(&folder, "", 0), "unchanged unchanged unchanged");
    folder.edit("policy.yaml", "1000", "2000");
    assert_eq!(statuses(&folder, "", 0), "built built built");
    // A byte past the last tensor changes the file, and keeps its checksums right.
    folder.write(&format!("models/b/1/{WEIGHTS}"), [folder.read(&format!("models/b/1/{WEIGHTS}")), vec![0]].concat());
    assert_eq!(statuses(&folder, "", 0), "unchanged built unchanged");
}

#[test]
fn rules_and_configs_count_by_their_contents() {
    let folder = Folder::with("graph.pbtxt", GRAPH);
    folder
        .write("grapline.yaml", "version: 1\nmodels: [{path: graph.pbtxt, out: o.pb, rules: r.yaml, config: c.yaml}]");
    folder.write("r.yaml", "version: 1\nrules: [{name: even, match: 'Cosh(Neg(x))', replace: 'Cosh(x)'}]");
    folder.write("c.yaml", "remapping: OFF");
    for (file, old, new) in [("r.yaml", "even", "other"), ("c.yaml", "OFF", "ON")] {
        folder.succeed("build");
        folder.edit(file, old, new);
        assert_has(&folder.exit_with(1, "build --locked").stderr, file);
    }
}

#[test]
fn with_locked_nothing_that_the_lock_lacks_is_written() {
    let folder = repository();
    assert_eq!(statuses(&folder, "--locked", 1), "failed failed failed");
    assert!(!folder.path("grapline.lock").exists() && !folder.path("out/graph.pb").exists());
    folder.succeed("build");
    let (lock, output) = (folder.read("grapline.lock"), folder.read("out/graph.pb"));
    folder.edit("graph.pbtxt", "Neg", "Abs");
    assert_has(&folder.exit_with(1, "build --locked").stderr, "these have changed: the model");
    assert_eq!((folder.read("grapline.lock"), folder.read("out/graph.pb")), (lock, output));

    folder.edit("grapline.yaml", "  - {path: graph", "# - {path: graph");
    assert_has(&folder.exit_with(1, "build --locked").stderr, "no longer built");
    folder.succeed("build");
    folder.succeed("build --locked");
}

#[test]
fn a_model_that_fails_stops_no_other_and_is_in_every_report() {
    let folder = repository();
    folder.write("models/b/1/saved_model.pb", "<b>junk");
    folder.edit("grapline.yaml", "freeze: false", "freeze: false, policy: strict.yaml");
    folder.write("strict.yaml", "version: 1\nbanned_ops: [Neg]\n");
    folder.write("grapline.yaml", folder.text("grapline.yaml") + "  - {path: 'none/<&>*', out: out/none}\n");
    let report = build(&folder, "--report r.md --report r.xml --report r.html", 2);
    let codes = Vec::from_iter(report["models"].as_array().unwrap().iter().map(|it| it["exit_code"].as_u64().unwrap()));
    assert_eq!((codes, &report["outcome"]), (vec![0, 2, 1, 2], &Value::from("failure")));
    assert!(folder.path("out/a/10").exists() && !folder.path("out/graph.pb").exists());
    assert_has(&folder.text("r.md"), "**Failed.** 4 models: 1 built, 0 unchanged, 3 failed.");
    assert_has(&folder.text("r.xml"), r#"tests="4" failures="1" errors="2""#);
    for name in ["r.md", "r.xml", "r.html"] {
        assert_has(&folder.text(name), "Neg is banned");
    }
    assert!(!folder.text("r.xml").contains("<&>") && !folder.text("r.html").contains("<&>"));
}

#[test]
fn a_new_version_is_compared_with_the_one_in_the_lock() {
    let folder = repository();
    folder.write("policy.yaml", "version: 1\ncompatible: true\nmax_growth: 5%\n");
    folder.succeed("build");
    folder.shell("cp -R models/a/10 models/a/11").assert().success();
    folder.edit("grapline.yaml", "freeze: true", "freeze: false");
    let report = build(&folder, "--report r.md", 1);
    assert_has(report["models"][0]["findings"][0]["message"].as_str().unwrap(), "more than the baseline's");
    assert_has(&folder.text("r.md"), &format!("%) from {}", report["models"][0]["locked"]["nodes"]));
    assert!(!folder.path("out/a/11").exists());
    folder.exit_with(1, "build");

    folder.edit("grapline.yaml", "freeze: false", "freeze: true");
    folder.edit("grapline.yaml", "fetch: [y]", "fetch: [y], rename: {y: z}");
    assert_has(&folder.exit_with(1, "build").stderr, "the output \"y\" is gone");
    assert!(folder.text("grapline.lock").contains("out/a/11") && !folder.text("grapline.lock").contains("out/a/10"));
}

#[test]
fn the_markdown_of_many_failures_fits_a_comment() {
    let folder = Folder::with("grapline.yaml", "version: 1\nmodels: [{path: '*.pb', out: 'out/{name}.pb'}]");
    (0..600).for_each(|number| folder.write(&format!("{}{number}.pb", "long`name|".repeat(12)), "junk"));
    folder.exit_with(2, "build --report r.md");
    let text = folder.text("r.md");
    assert!(text.len() < 60_000 && text.contains("#### Models") && text.contains("600 failed"));
}

#[test]
fn a_bad_file_is_refused_with_its_line_before_anything_is_built() {
    let folder = repository();
    for (old, new, cause) in [
        ("freeze: true", "freez: true", "line 2: there is no option \"freez\"; did you mean \"freeze\""),
        ("freeze: true", "freeze: 3", "line 2: `freeze` takes true or false"),
        ("fetch: [y]", "numerics: quick", "line 5: invalid value 'quick' for `numerics`"),
        (", out: out/graph.pb", "", "line 5: this model has no `out`"),
        ("latest", "newest", "line 4: `versions` takes latest, all, or numbers"),
        ("out/graph.pb", "'out/{version}.pb'", "line 5: {version} needs `versions`"),
        ("{name}/", "{model}/", "line 4: `out` knows only {name} and {version}"),
        ("{name}/{version}", "same", "\"out/same\" is written twice"),
        ("out/graph.pb", "policy.yaml", "which the build reads"),
        ("out/graph.pb", "./graph.pbtxt", "which the build reads"),
        ("version: 1", "version: 2", "reads version 1"),
    ] {
        folder.write("grapline.yaml", MANIFEST.replacen(old, new, 1));
        folder.refuse("build", cause);
        assert!(!folder.path("out").exists());
    }
    folder.write("grapline.yaml", MANIFEST);
    folder.refuse("build --report models/a/10/report.md", "overlaps");
    folder.write("grapline.lock", "<<<<<<< HEAD");
    folder.refuse("build", "merge conflict");
}

#[test]
fn outputs_beside_their_models_are_not_taken_for_models() {
    let folder = Folder::with("sub/graph.pbtxt", GRAPH);
    folder.write("sub/grapline.yaml", "version: 1\nmodels: [{path: '*', out: '{name}.small.pb'}]");
    assert_eq!(statuses(&folder, "sub", 0), "built");
    assert_eq!(statuses(&folder, "sub/grapline.yaml", 0), "unchanged");
}

#[test]
fn an_entry_of_its_own_takes_a_model_from_a_wildcard_and_its_failure_counts() {
    let folder = repository();
    folder.shell("cp -R models/b/1 models/flat").assert().success();
    folder.write("grapline.yaml", format!("{MANIFEST}  - {{path: models/flat, out: out/flat}}\n"));
    assert_eq!(statuses(&folder, "", 0), "built built built built");
    folder.write("grapline.yaml", folder.text("grapline.yaml") + "  - {path: models/flat, versions: 7, out: out/7}\n");
    assert_eq!(statuses(&folder, "", 2), "unchanged unchanged unchanged unchanged failed");
}

#[test]
fn a_model_is_never_taken_for_an_output() {
    let folder = Folder::with("models/net.pbtxt", GRAPH);
    folder.write("models/net_small.pbtxt", GRAPH);
    for out in ["models/{name}_small.pbtxt", "models"] {
        folder.write("grapline.yaml", format!("version: 1\nmodels: [{{path: 'models/*', out: '{out}'}}]"));
        folder.refuse("build", "overlaps");
    }
    assert_eq!(folder.text("models/net_small.pbtxt"), GRAPH);
}

#[test]
fn a_break_is_found_without_the_old_output_or_without_the_lock() {
    let folder = Folder::with("graph.pbtxt", GRAPH);
    folder.write("policy.yaml", "version: 1\ncompatible: true\n");
    let manifest = |keys: &str| format!("version: 1\nmodels: [{{path: graph.pbtxt, policy: policy.yaml, {keys}}}]");
    for gone in ["o.pb", "grapline.lock"] {
        folder.write("grapline.yaml", manifest("out: o.pb"));
        folder.succeed("build");
        folder.write("grapline.yaml", manifest("out: ./o.pb, dry_run: true"));
        folder.succeed("build");
        std::fs::remove_file(folder.path(gone)).unwrap();
        folder.write("grapline.yaml", manifest("out: ./o.pb, input: 'x=float32[2]'"));
        assert_has(&folder.exit_with(1, "build").stderr, "takes only [2], and took any shape");
    }
    std::fs::remove_file(folder.path("o.pb")).unwrap();
    folder.succeed("build");
}

#[test]
fn warm_up_requests_that_a_build_wrote_go_with_their_key() {
    let folder = Folder::with_fixtures();
    for warms_up in [true, false] {
        folder.write("grapline.yaml", format!("version: 1\nmodels: [{{path: module, out: out, warm_up: {warms_up}}}]"));
        folder.succeed("build");
        assert_eq!(folder.path("out/assets.extra/tf_serving_warmup_requests").exists(), warms_up);
    }
}

#[test]
fn the_values_of_bind_reach_no_report_and_no_lock() {
    let folder = Folder::with("graph.pbtxt", GRAPH);
    for (value, code) in [("12345.5", 0), ("hunter22", 2)] {
        folder.write(
            "grapline.yaml",
            format!("version: 1\nmodels: [{{path: graph.pbtxt, out: o.pb, bind: {{x: {value}}}}}]"),
        );
        assert!(!build(&folder, "", code).to_string().contains(value) && !folder.text("grapline.lock").contains(value));
    }
}

#[test]
fn init_lists_the_models_that_it_finds() {
    let folder = repository();
    folder.refuse("init", "it exists already");
    std::fs::remove_file(folder.path("grapline.yaml")).unwrap();
    folder.write("labels.pbtxt", "item { id: 1 name: 'cat' }");
    folder.write("odd: \"name\" #.pbtxt", GRAPH);
    assert_has(&folder.succeed("init").stderr, "4 models");
    assert_eq!(statuses(&folder, "", 0), "built built built built");
    assert!(folder.path("out/models/a/10/saved_model.pb").exists());
    Folder::new().refuse("init", "there is no SavedModel");
}

#[test]
fn the_schema_in_the_manual_is_current() {
    let (path, schema) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/grapline.schema.json"),
        Folder::new().succeed("build --print-schema").stdout,
    );
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == schema, "run scripts/regenerate");
}

#[test]
fn a_reports_hash_covers_a_saved_models_weights() {
    let folder = Folder::with_fixtures();
    let hashes = |flags: &str| {
        folder.succeed(&format!("optimize {flags} --report r.json"));
        let report: Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
        ["input", "output"].map(|side| report[side]["sha256"].as_str().unwrap().to_owned())
    };
    let [input, output] = hashes("module -o out");
    assert_eq!(hashes("module --dry-run"), [input.clone(), output.clone()]);
    assert_eq!(hashes("out --dry-run")[0], output);
    folder.write(&format!("module/{WEIGHTS}"), [folder.read(&format!("module/{WEIGHTS}")), vec![0]].concat());
    let [other_input, other_output] = hashes("module --dry-run");
    assert!(other_input != input && other_output != output);
}
