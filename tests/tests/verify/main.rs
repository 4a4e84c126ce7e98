//! What a verification finds, on pairs of graphs in the notation of the rule cases.

mod elements;
mod inputs;
mod loading;
mod steering;

use grapline_ir::{CustomOps, Program};
use grapline_optimizer::{Interface, Model, Outcome, Verification, Verifier, VerifyOptions};
use grapline_tests::graph_text::parse;

fn model(text: &str) -> Model {
    let bytes = parse(&text.replace(';', "\n")).unwrap().graph_def;
    Model::new(Program::decode(&bytes.into(), &CustomOps::default()).unwrap())
}

/// Both graphs fetch `y`.
fn compare_with(before: &str, after: &str, adjust: impl FnOnce(&mut VerifyOptions)) -> Verification {
    let mut options = VerifyOptions::default();
    options.run.interface = Interface::default().fetch(["y"]);
    adjust(&mut options);
    Verifier::new(options).unwrap().compare(&model(before), &model(after)).unwrap()
}

#[track_caller]
fn passes(before: &str, after: &str) -> Verification {
    let verification = compare_with(before, after, |_| {});
    assert_eq!(verification.outcome, Outcome::Passed, "{verification:#?}");
    verification
}

/// The graph passes against itself, and differs from itself with `new` in place of `old`.
#[track_caller]
fn differs(graph: &str, [old, new]: [&str; 2], words: &str) -> Verification {
    passes(graph, graph);
    let verification = compare_with(graph, &graph.replace(old, new), |_| {});
    assert_eq!(verification.outcome, Outcome::Mismatch, "{verification:#?}");
    assert!(verification.problem.as_ref().unwrap().contains(words), "{verification:#?}");
    verification
}

/// Each layer shrinks what it is given tenfold, and adds a bias.
fn fading(first: &str) -> String {
    let layers = (1..12).map(|at| format!("m{at} = Mul(h{}, 0.1); h{at} = AddV2(m{at}, 1.0);", at - 1));
    format!("x = Placeholder f32[?,4]; {first}; {} y = Softmax(h11)", layers.collect::<String>())
}

#[test]
fn a_change_that_the_outputs_hide_is_found() {
    let graph = fading("bias = f32[4]:0.5; h0 = AddV2(x, bias)");
    let verification = differs(&graph, ["0.5", "0.501"], "an intermediate tensor is off");
    assert_eq!(verification.first_difference.as_deref(), Some("bias"));
    assert!(verification.outputs[0].passed);
    let changed = graph.replace("0.5", "0.501");
    assert_eq!(compare_with(&graph, &changed, |it| it.outputs_only = true).outcome, Outcome::Passed);
    assert_eq!(compare_with(&graph, &changed, |it| it.relative_tolerance = Some(0.01)).outcome, Outcome::Passed);
}

#[test]
fn so_is_one_in_a_function() {
    let body = fading("h0 = AddV2(x, 0.5)").replace("x = Placeholder f32[?,4]", "fn f(x: f32)");
    let graph = format!("{body}; return y; x = Placeholder f32[?,4]; y = PartitionedCall(x) {{f=f}}");
    assert!(differs(&graph, ["0.5", "0.501"], "an intermediate tensor is off").problem.unwrap().contains("\"y/h0\""));
}

#[test]
fn an_intermediate_tensor_may_change_if_a_later_op_compensates() {
    for [a, b] in [["2.0", "3.0"], ["1.0", "6.0"], ["1.9999", "3.00015"]] {
        let scaled = |[a, b]: [&str; 2]| fading(&format!("a = Mul(x, {a}); r = Relu(a); h0 = Mul(r, {b})"));
        passes(&scaled(["2.0", "3.0"]), &scaled([a, b]));
    }
    let shifted = |by| format!("x = Placeholder f32[?,4]; a = AddV2(x, {by}); b = Identity(a); y = Softmax(b)");
    passes(&shifted("1.0"), &shifted("2.0"));
}

#[test]
fn the_first_node_is_named_and_not_the_last() {
    let graph = "x = Placeholder f32[3]; a = Neg(x); b = Tanh(a); c = Exp(b); y = Neg(c)";
    assert_eq!(
        differs(graph, ["Tanh", "Sigmoid"], "changed from Tanh to Sigmoid").first_difference.as_deref(),
        Some("b")
    );
}

#[test]
fn inputs_are_negative_large_and_both_true_and_false() {
    differs("x = Placeholder f32[8]; y = Relu(x)", ["Relu", "Abs"], "run 2");
    differs("x = Placeholder f32[8]; y = Relu(x)", ["Relu", "Relu6"], "run 3");
    let both = "p = Placeholder bool[]; q = Placeholder bool[*]; r = LogicalAnd(p, q); y = SelectV2(r, 1.0, 2.0)";
    differs(both, ["1.0", "3.0"], "the output");
    differs(both, ["2.0", "3.0"], "the output");
}

#[test]
fn a_default_is_both_used_and_replaced() {
    let graph = "x = PlaceholderWithDefault(0.0) {shape=[]}; y = Mul(x, 2.0)";
    differs(graph, ["0.0", "1.0"], "run 1");
    differs(graph, ["2.0", "3.0"], "run 2");
}

#[test]
fn indices_fit_their_table_and_find_the_row_that_changed() {
    let table =
        |odd| format!("[{}]", Vec::from_iter((0..5000).map(|row| if row == 1234 { odd } else { "1.0" })).join(","));
    let graph = format!("ids = Placeholder i32[?,?]; table = {}; y = GatherV2(table, ids, 0)", table("7.0"));
    assert_eq!(differs(&graph, ["7.0", "8.0"], "has a different value").first_difference.as_deref(), Some("table"));
}

#[test]
fn sizes_are_found_that_the_ops_accept() {
    for graph in [
        "x = Placeholder f32[*]; y = MatMul(x, f32[37,2]:~)",
        "x = Placeholder f32[?,?]; y = Reshape(x, [-1,13,11])",
        "x = Placeholder f32[*]; a = Shape(x); b = GatherV2(a, 0, 0); c = Pack(b, 13, 11); y = Reshape(x, c)",
        "a = Placeholder f32[?,?]; b = Placeholder f32[?,?]; y = MatMul(a, b)",
        "x = Placeholder f32[?,?,?,?]; y = Conv2D(x, f32[40,40,3,1]:~) {strides=[1,1,1,1] padding=\"VALID\"}",
    ] {
        assert_eq!(passes(graph, graph).runs, 3, "{graph}");
    }
}

#[test]
fn the_interface_must_stay() {
    let graph = "x = Placeholder f32[?,3]; z = 1.0; y = Mul(x, z)";
    differs(graph, ["[?,3]", "[2,3]"], "had the shape [-1, 3]");
    differs(graph, ["y =", "w ="], "the output \"y\" is gone");
    differs(graph, ["z = 1.0", "z = Placeholder f32[]"], "a new input");
    differs("x = Placeholder f32[3]; y = Neg(x)", ["f32", "f64"], "dtype");
}

#[test]
fn a_check_must_go_on_failing_and_nothing_else_may_start_to() {
    let checked = "x = Placeholder f32[8]; root = Sqrt(x); y = CheckNumerics(root) {message=\"root\"}";
    differs(checked, ["CheckNumerics(root) {message=\"root\"}", "Identity(root)"], "a check is gone");
    let unchecked = "x = Placeholder f32[8]; y = Sqrt(x)";
    assert!(compare_with(unchecked, checked, |_| {}).problem.unwrap().contains("in the second the CheckNumerics"));
    let unused_reshape = "x = Placeholder f32[?]; r = Reshape(x, [2]); y = Neg(x) ^r";
    passes(unused_reshape, "x = Placeholder f32[?]; y = Neg(x)");
}

#[test]
fn what_cannot_be_run_or_is_all_nan_does_not_pass() {
    let nan = "x = Placeholder f32[3]; a = Exp(x); b = Neg(a); c = Sqrt(b); y = Tanh(c)";
    let failing = "x = Placeholder f32[3]; y = Reshape(x, [2])";
    for (graph, op) in
        [(nan, "Sqrt"), (failing, "Reshape"), ("x = Placeholder f32[3,3]; y = MatrixSquareRoot(x)", "MatrixSquareRoot")]
    {
        let verification = compare_with(graph, graph, |_| {});
        assert_eq!((verification.outcome, &verification.blamed_ops[..]), (Outcome::Inconclusive, &[op.to_owned()][..]));
    }
}

#[test]
fn random_ops_draw_alike_in_both_models_and_unlike_each_other() {
    let draw = "RandomUniform([5]) {dtype=f32}";
    let twins = format!("a = {draw}; b = {draw}; y = Sub(a, b)");
    differs(&twins, ["Sub(a, b)", "Sub(a, a)"], "the output");
    let called = format!("fn f(x: f32); r = {draw}; s = Mul(r, x); return s; x = Placeholder f32[]; y = f(x)");
    passes(&called, &format!("x = Placeholder f32[]; y/r = {draw}; y = Mul(y/r, x)"));
    let renamed = compare_with(&twins, &twins.replace("b =", "c =").replace("b)", "c)"), |_| {});
    assert_eq!((renamed.outcome, &renamed.blamed_ops[..]), (Outcome::Inconclusive, &["RandomUniform".to_owned()][..]));
}

#[test]
fn writes_to_variables_are_compared() {
    let graph =
        "x = Placeholder f32[]; v = VarHandleOp f32[]; init = AssignVariableOp(v, 1.0); y = AssignAddVariableOp(v, x)";
    differs(graph, ["AssignAdd", "AssignSub"], "the variable \"v\"");
}

#[test]
fn rounding_that_every_run_magnifies_is_a_mismatch() {
    let graph = "x = Placeholder f32[64]; a = AddV2(x, 4000000.0); y = Sub(a, 4000000.0)";
    let verification = compare_with(graph, "x = Placeholder f32[64]; y = Identity(x)", |_| {});
    assert_eq!(verification.outcome, Outcome::Mismatch, "{verification:#?}");
}
