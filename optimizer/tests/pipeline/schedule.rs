//! Which passes a config runs, and what it is warned of.

use grapline_optimizer::{Config, Numerics, Pass, PassContext, Pipeline, Registry};
use grapline_proto::descriptor;
use prost_reflect::{FieldDescriptor, Kind};

use crate::{Fake, config, model, no_op, registry, registry_of};

const DEFAULT: &str = "pruning common_subgraph_elimination constfold arithmetic dependency";

/// The passes, with any level but `safe`, and the warnings.
fn plan_with(registry: &Registry, config: &Config) -> (String, Vec<String>) {
    let pipeline = Pipeline::new(registry, config).unwrap();
    let steps: Vec<_> = pipeline.schedule().map(|(pass, numerics)| format!("{pass}:{numerics}")).collect();
    (steps.join(" ").replace(":safe", ""), pipeline.warnings().to_vec())
}

#[track_caller]
fn passes(config: &Config) -> String {
    let (passes, warnings) = plan_with(&registry(), config);
    assert_eq!(warnings, [""; 0]);
    passes
}

#[test]
fn toggles_choose_from_the_default_order() {
    assert_eq!(passes(&Config::default()), DEFAULT);
    assert_eq!(
        passes(&config("disable_model_pruning: true remapping: ON debug_stripper: ON constant_folding: OFF")),
        "common_subgraph_elimination debug_stripper arithmetic remap dependency"
    );
    assert_eq!(passes(&config("arithmetic_optimization: OFF")), "pruning constfold dependency");
    assert_eq!(passes(&config("disable_meta_optimizer: true")), "");
    assert_eq!(passes(&config("memory_optimization: NO_MEM_OPT loop_optimization: OFF")), DEFAULT);
}

#[test]
fn lists_replace_and_extend_the_default_order() {
    assert_eq!(passes(&config("optimizers: [remap, mine, remap]")), "remap mine remap");
    assert_eq!(passes(&config("custom_optimizers: {name: mine}")), format!("{DEFAULT} mine"));
    assert_eq!(passes(&config("optimizers: [mine, remap]\ncustom_optimizers: {name: mine}")), "mine remap");
}

#[test]
fn a_pass_may_ask_for_a_place_in_the_default_order() {
    let extra = |name, after| no_op(name).by_default_after(after);
    let extras = [extra("last", "none"), extra("a", "arithmetic"), extra("b", "arithmetic")];
    let registry = registry_of(extras.into_iter().chain(["dependency", "pruning"].map(no_op)));
    let mut config = Config::default();
    assert_eq!(plan_with(&registry, &config).0, "pruning a b dependency last");
    config.skip("a", &registry).unwrap();
    assert_eq!(plan_with(&registry, &config).0, "pruning b dependency last");
}

#[test]
fn aggressive_means_fast_unless_a_level_is_set() {
    let mut config = config("optimizers: [constfold, mine]\nconstant_folding: aggressive");
    assert_eq!(passes(&config), "constfold:fast mine");
    config.set_numerics(Numerics::Exact);
    assert_eq!(passes(&config), "constfold:exact mine:exact");
}

#[test]
fn edits_win_over_the_file_and_survive_printing() {
    let edited = |text, only: &[&str], skip| {
        let mut edited = config(text);
        if !only.is_empty() {
            edited.set_passes(only, &registry()).unwrap();
        }
        edited.skip(skip, &registry()).unwrap();
        assert_eq!(passes(&config(&edited.to_yaml())), passes(&edited));
        passes(&edited)
    };
    assert_eq!(edited("", &[], "arithmetic"), "pruning common_subgraph_elimination constfold dependency");
    assert_eq!(edited("optimizers: [remap]", &[], "remap"), "");
    assert_eq!(edited("optimizers: [remap]\ncustom_optimizers: {name: mine}", &[], "remap"), "mine");
    assert_eq!(edited("custom_optimizers: {name: mine}", &[], "mine"), DEFAULT);
    assert_eq!(edited("pin_to_host_optimization: ON", &[], "pin_to_host"), DEFAULT);
    let contrary = "disable_meta_optimizer: true constant_folding: OFF custom_optimizers { name: 'mine' }";
    assert_eq!(edited(contrary, &["constfold", "remap"], "remap"), "constfold");
}

#[test]
fn an_ignored_setting_gets_one_warning_that_says_why() {
    let cases = [
        ("memory_optimization: HEURISTICS", "\"memory\" (memory_optimization) only makes sense inside a running"),
        ("optimizers: [autoparallel, autoparallel]", "inside a running TensorFlow"),
        ("loop_optimization: ON", "\"loop\" (loop_optimization) is not in this registry"),
        ("debug_stripper: AGGRESSIVE", "leaves the pass \"debug_stripper\" off"),
        ("constant_folding: EXPERIMENTAL_MLIR", "no MLIR"),
        ("optimizers: [constfold]\nconstant_folding: OFF", "constant_folding is ignored"),
        ("optimizers: [constfold]\nremapping: ON", "remapping is ignored"),
        ("optimizers: [mine]\ndisable_meta_optimizer: true", "do not run"),
        ("custom_optimizers: {name: mine, parameter_map: {k: 1}}", "takes no parameters"),
    ];
    for (text, part) in cases {
        let (_, warnings) = plan_with(&registry(), &config(text));
        assert!(matches!(&warnings[..], [only] if only.contains(part)), "{text}: {warnings:?}");
    }
}

#[test]
fn the_layout_fields_warn_unless_they_ask_for_channels_last() {
    let warnings = |text| plan_with(&registry_of([no_op("layout")]), &config(text)).1.join("\n");
    assert!(warnings("layout_optimizer: ON").starts_with("layout_optimizer is ignored"));
    assert!(warnings("cpu_layout_conversion: NHWC_TO_NCHW").contains("NHWC_TO_NCHW is ignored"));
    assert!(warnings("layout_optimizer: OFF cpu_layout_conversion: NCHW_TO_NHWC").contains("does not run"));
    assert_eq!(warnings("layout_optimizer: ON cpu_layout_conversion: NCHW_TO_NHWC"), "");
}

#[test]
fn a_pass_gets_its_parameters_and_may_reject_them() {
    let registry = registry_of([Pass::with_parameters("mine", "Made up.", |given| {
        let read = (given.bool("b")?, given.int("i")?, given.float("f")?, given.text("s")?);
        let seen = format!("{read:?}");
        Ok(Fake(move |_: &mut _, context: &mut PassContext| {
            context.warn(&seen);
            Ok(())
        }))
    })]);
    let pipeline = |parameters| {
        let entries = format!("[{{name: mine, parameter_map: {parameters}}}, {{name: mine}}]");
        Pipeline::new(&registry, &config(&format!("optimizers: [mine]\ncustom_optimizers: {entries}")))
    };
    let report = pipeline("{b: true, i: 2, f: 3, s: x}").unwrap().run(&mut model("")).unwrap();
    assert_eq!(report.warnings, [r#"(Some(true), Some(2), Some(3.0), Some("x"))"#, "(None, None, None, None)"]);
    let error = pipeline("{i: x}").err().unwrap().to_string();
    assert_eq!(error, r#"the pass "mine" rejects its parameter_map: the parameter "i" must be an integer"#);
}

/// An assignment of each value but the default to the field, or to each field inside it.
fn assignments(field: &FieldDescriptor) -> Vec<String> {
    let values = match field.kind() {
        _ if field.name() == "custom_optimizers" => vec!["={name: mine}".to_owned()],
        Kind::Message(inner) => inner.fields().flat_map(|it| assignments(&it)).map(|it| format!(".{it}")).collect(),
        Kind::Enum(values) => values.values().skip(1).map(|value| format!("={}", value.name())).collect(),
        Kind::Bool => vec![format!("={}", !field.supports_presence())],
        Kind::String => vec!["=mine".to_owned()],
        _ => vec!["=3".to_owned()],
    };
    values.iter().map(|value| format!("{}{value}", field.name())).collect()
}

#[test]
fn every_field_changes_the_schedule_or_warns_or_steers_the_run() {
    // Each has a test of its own among those of the rounds.
    let steering = [
        "meta_optimizer_iterations",
        "min_graph_nodes",
        "meta_optimizer_timeout_ms",
        "fail_on_optimizer_errors",
        "inter_optimizer_verifier_config.structure_verifier",
        "post_optimization_verifier_config.structure_verifier",
    ];
    let registry = registry_of(["pruning", "mine"].map(no_op));
    let default = plan_with(&registry, &Config::default());
    let mut silent = Vec::new();
    for assignment in descriptor("RewriterConfig").fields().flat_map(|field| assignments(&field)) {
        let mut config = Config::default();
        config.set(&assignment, &registry).unwrap();
        let (field, value) = assignment.split_once('=').unwrap();
        // Turning off a pass that does not run needs no warning.
        let has_effect = steering.contains(&field) || ["OFF", "NO_MEM_OPT"].contains(&value);
        if !has_effect && plan_with(&registry, &config) == default {
            silent.push(assignment);
        }
    }
    assert_eq!(silent, [""; 0]);
}
