//! How passes are repeated, checked and undone.

use grapline_ir::{Op, Operation};
use grapline_optimizer::{Config, Event, Model, Numerics, Pass, PassError, Pipeline, PipelineError, Report, Stop};

use crate::{fake, model, no_op, registry_of};

const GRAPH: &str = "
    node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
    node { name: 'a' op: 'Identity' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }
    node { name: 'y' op: 'Neg' input: 'a' attr { key: 'T' value { type: DT_FLOAT } } }";

/// Runs `passes` in their order, and also gives the names of those that ran.
fn run_on(model: &mut Model, passes: Vec<Pass>, settings: &str) -> (Result<Report, PipelineError>, String) {
    let names: Vec<_> = passes.iter().map(|pass| pass.name().to_owned()).collect();
    let registry = registry_of(passes);
    let mut config = Config::parse(settings.as_bytes(), &registry).unwrap();
    config.set_passes(&names, &registry).unwrap();
    let mut trace = Vec::new();
    let outcome = Pipeline::new(&registry, &config).unwrap().run_observed(model, |event| {
        if let Event::PassStarted { pass, .. } = event {
            trace.push(pass.to_owned());
        }
    });
    (outcome, trace.join(" "))
}

fn run(passes: Vec<Pass>, settings: &str) -> (Result<Report, PipelineError>, String) {
    run_on(&mut model(GRAPH), passes, settings)
}

/// Adds a `NoOp` in each of its first runs, then does as `then` says.
fn grower(name: &str, mut runs: u32, then: fn(&mut Model) -> Result<(), PassError>) -> Pass {
    fake(name, move |model, context| {
        if runs == 0 {
            return then(model);
        }
        runs -= 1;
        model.program_mut().graph.add("new", Operation::new(Op::NoOp), &[]);
        context.count("grow", 1);
        Ok(())
    })
}

fn converging(name: &str, runs: u32) -> Pass {
    grower(name, runs, |_| Ok(()))
}

fn break_graph(model: &mut Model) -> Result<(), PassError> {
    model.program_mut().graph.add("bad", Operation::new(Op::Neg), &[]);
    Ok(())
}

fn bypass_a() -> Pass {
    let pass = fake("bypass", |model, context| {
        let graph = &mut model.program_mut().graph;
        let [a, y] = ["a", "y"].map(|name| graph.find(name).unwrap());
        let source = graph[a].inputs()[0];
        graph.set_inputs(y, &[source]);
        graph.remove(a);
        context.count("bypass", 1);
        Ok(())
    });
    pass.is_idempotent()
}

#[test]
fn a_pass_runs_again_only_after_a_change() {
    let (report, trace) = run(vec![no_op("a"), converging("b", 2), no_op("c")], "");
    assert_eq!(trace, "a b c a b c a b");
    let report = report.unwrap();
    assert_eq!((report.stop, report.rounds, report.passes[1].runs), (Stop::Settled, 3, 3));
    assert_eq!(report.passes[1].changes["grow"], 2);
    assert_eq!((report.before.graph.get("NoOp"), report.after.graph["NoOp"]), (None, 2));
    assert_eq!(run(vec![no_op("a"), converging("b", 1).is_idempotent(), no_op("c")], "").1, "a b c a");
}

#[test]
fn rounds_are_bounded() {
    let endless = |settings| run(vec![converging("a", u32::MAX)], settings).0.unwrap();
    for (settings, rounds) in [("meta_optimizer_iterations: ONE", 1), ("meta_optimizer_iterations: 60", 60)] {
        let report = endless(settings);
        assert_eq!((report.stop, report.rounds, report.warnings.len()), (Stop::Iterations, rounds, 0));
    }
    let report = endless("");
    assert_eq!(report.stop, Stop::RoundLimit);
    assert!(report.warnings[0].starts_with("stopped after 50 rounds, with the model still being changed by a"));
}

#[test]
fn a_small_model_is_left_alone_only_when_asked() {
    assert_eq!(run(vec![no_op("a")], "min_graph_nodes: 3").1, "a");
    let (report, trace) = run(vec![no_op("a")], "min_graph_nodes: 4");
    assert_eq!((report.unwrap().stop, trace.as_str()), (Stop::TooFewNodes, ""));
}

#[test]
fn a_pass_is_told_its_settings() {
    let pass = fake("a", |_, context| {
        let folds = context.rewriter_config().experimental_disable_folding_quantization_emulation;
        let seen = (context.numerics(), context.skips("r"), context.skips("s"), context.min_graph_nodes(), folds);
        context.warn(format!("{seen:?}"));
        context.check_deadline()
    });
    let registry = registry_of([pass.rule("r", "Made up.", Numerics::Exact)]);
    let text = "optimizers: 'a' min_graph_nodes: 2 experimental_disable_folding_quantization_emulation: false";
    let mut config = Config::parse(text.as_bytes(), &registry).unwrap();
    config.skip("r", &registry).unwrap();
    config.set_numerics(Numerics::Fast);
    let report = Pipeline::new(&registry, &config).unwrap().run(&mut model(GRAPH)).unwrap();
    assert_eq!(report.warnings, ["(Fast, true, false, 2, Some(false))"]);
}

#[test]
fn a_failure_is_fatal_or_else_undone() {
    type Failing = fn(&mut Model) -> Result<(), PassError>;
    let failures: [(Failing, &str); 3] = [
        (|model| break_graph(model).and(Err(PassError::new("no luck"))), "no luck"),
        (|model| break_graph(model).map(|()| panic!("oh {}", "no")), "it panicked: oh no"),
        (break_graph, r#"it broke the graph: node "bad" lacks the attr "T", which Neg requires"#),
    ];
    for (fail, cause) in failures {
        let passes = || vec![grower("a", 1, fail), converging("b", 3)];
        let error = run(passes(), "inter_optimizer_verifier_config { structure_verifier: ON }").0.unwrap_err();
        assert_eq!(error, PipelineError::Pass { pass: "a".into(), cause: cause.into() });

        let (report, trace) = run(passes(), "fail_on_optimizer_errors: false");
        let report = report.unwrap();
        assert_eq!(trace, "a b a b b b");
        assert_eq!((report.after.graph["NoOp"], report.after.graph["Neg"]), (4, 1));
        assert_eq!(report.passes[0].failure.as_deref(), Some(cause));
        assert!(matches!(&report.warnings[..], [only] if only.contains("undone") && only.ends_with(cause)));
    }
}

#[test]
fn a_new_graph_error_is_fatal_even_with_verifiers_off() {
    let passes = || vec![grower("a", 0, break_graph), converging("b", 3)];
    let error = run(passes(), "post_optimization_verifier_config { structure_verifier: OFF }").0.unwrap_err();
    assert!(error.to_string().contains(r#"broke the graph: node "bad""#), "{error}");
    let (outcome, trace) = run(passes(), "post_optimization_verifier_config { structure_verifier: ON }");
    assert!(outcome.is_err() && trace.matches('a').count() == 1, "{trace}");
}

#[test]
fn an_error_that_the_input_had_is_tolerated_even_if_it_moves() {
    let faulty = GRAPH.replace("input: 'x'", "input: 'gone'") + "node { name: 'old' op: 'Neg' }";
    assert_eq!(run_on(&mut model(&faulty), vec![bypass_a()], "").0.unwrap().after.graph.get("Identity"), None);
    assert!(run_on(&mut model(&faulty), vec![grower("a", 0, break_graph)], "").0.is_err());
}

#[test]
fn colocation_with_a_removed_node_is_dropped() {
    let tie = "input: 'a' attr { key: '_class' value { list { s: 'loc:@a' } } }";
    let mut model = model(&GRAPH.replace("input: 'a'", tie));
    run_on(&mut model, vec![bypass_a()], "").0.unwrap();
    assert_eq!(model.program().graph.nodes().flat_map(|(_, node)| node.colocated_with()).count(), 0);
}

#[test]
fn a_timeout_is_fatal_or_else_ends_the_run() {
    let passes = || {
        let endless = fake("endless", |model, context| {
            break_graph(model)?;
            std::iter::repeat(()).try_for_each(|()| context.check_deadline())
        });
        vec![endless, no_op("later")]
    };
    let error = run(passes(), "meta_optimizer_timeout_ms: 1").0.unwrap_err();
    assert_eq!(error, PipelineError::Timeout { pass: "endless".into(), milliseconds: 1 });
    let (report, trace) = run(passes(), "meta_optimizer_timeout_ms: 1 fail_on_optimizer_errors: false");
    let report = report.unwrap();
    assert_eq!((report.stop, trace.as_str(), report.warnings.len()), (Stop::Timeout, "endless", 1));
    assert_eq!(report.before, report.after);
    assert!(run(vec![no_op("a")], &format!("meta_optimizer_timeout_ms: {}", i64::MAX)).0.is_ok());
}

#[test]
fn nodes_in_functions_are_counted_apart() {
    let library = "library { function {
        signature { name: 'f' input_arg { name: 'p' type: DT_FLOAT } output_arg { name: 'r' type: DT_FLOAT } }
        node_def { name: 'n' op: 'Abs' input: 'p' attr { key: 'T' value { type: DT_FLOAT } } }
        ret { key: 'r' value: 'n:y:0' } } }";
    let counts = run_on(&mut model(&format!("{GRAPH} {library}")), vec![], "").0.unwrap().before;
    assert_eq!((counts.graph.len(), counts.function_count), (3, 1));
    assert_eq!(Vec::from_iter(counts.in_functions), [("Abs".to_owned(), 1)]);
}
