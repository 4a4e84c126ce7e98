//! Differences that only rare inputs show.

use grapline_optimizer::Outcome;

use super::{compare_with, differs, passes};

const BRANCHES: &str = "fn double(a: f32); b = Mul(a, 2.0); return b; fn keep(a: f32); b = Identity(a); return b";

fn branch_on(condition: &str) -> String {
    format!(
        "{BRANCHES}; x = Placeholder f32[?]; {condition}; y = StatelessIf(c, x) {{then_branch=double, else_branch=keep}}"
    )
}

#[test]
fn a_branch_is_reached_through_whatever_guards_it() {
    for condition in [
        "n = Placeholder i32[]; c = Equal(n, 1000)",
        "n = Placeholder i32[]; m = Mul(n, 7); k = AddV2(m, 5); c = Equal(k, 86420)",
        "n = Placeholder i32[]; m = Placeholder i32[]; p = Equal(n, 1234); q = Equal(m, -77); c = LogicalAnd(p, q)",
        "s = Sum(x, [0]); p = Greater(s, 31000.0); q = Less(s, 31010.0); c = LogicalAnd(p, q)",
        "n = Size(x); c = Equal(n, 300)",
        "s = Placeholder string[]; c = Equal(s, \"open sesame\")",
        "v = Placeholder f32[]; c = IsNan(v)",
    ] {
        let verification = differs(&branch_on(condition), ["2.0", "-7.0"], "in steered run");
        assert!(verification.problem.unwrap().contains("That run had"), "{condition}");
    }
}

#[test]
fn so_is_one_that_only_the_second_model_has() {
    let after = branch_on("n = Placeholder i32[]; c = Equal(n, 987654)");
    let before = "n = Placeholder i32[]; x = Placeholder f32[?]; y = Identity(x) ^n";
    assert_eq!(compare_with(before, &after, |_| {}).outcome, Outcome::Mismatch);
}

#[test]
fn a_strict_comparison_differs_from_the_other_in_a_tie() {
    for operand in ["v = Identity(x)", "w = Mul(x, 3.0); v = AddV2(w, 1.0)", "v = Sum(x, [0])"] {
        let graph = format!("x = Placeholder f32[3]; {operand}; c = Less(v, 12.34); y = SelectV2(c, 1.0, 2.0)");
        differs(&graph, ["Less", "LessEqual"], "the output \"y\"");
    }
}

#[test]
fn a_bound_is_passed() {
    differs("x = Placeholder f32[4]; y = Minimum(x, 60000.0)", ["60000", "61000"], "in steered run");
    differs(
        "x = Placeholder f32[4]; h = Mul(x, 0.001); y = ClipByValue(h, -90.0, 90.0)",
        ["-90", "-95"],
        "in steered run",
    );
}

#[test]
fn indices_are_negative_too() {
    let wrapped = "i = Placeholder i32[4]; j = FloorMod(i, 5); y = GatherV2([1.0, 2.0, 3.0, 4.0, 5.0], j, 0)";
    let added = wrapped.replace("j = FloorMod(i, 5)", "c = Less(i, 0); k = AddV2(i, 4); j = SelectV2(c, k, i)");
    assert_eq!(compare_with(&added, wrapped, |_| {}).outcome, Outcome::Mismatch);
}

#[test]
fn nan_tells_a_product_with_zero_from_zero() {
    let before = "x = Placeholder f32[4]; z = Mul(x, 0.0); y = AddV2(z, 1.0)";
    assert_eq!(compare_with(before, &before.replace("Mul(x, 0.0)", "ZerosLike(x)"), |_| {}).outcome, Outcome::Mismatch);
}

#[test]
fn a_side_that_no_input_reaches_is_named() {
    let graph = "x = Placeholder f32[4]; s = Sin(x); m = Maximum(s, -2.0); y = Minimum(m, 0.5); fixed = Less(1, 2)";
    let coverage = passes(graph, graph).coverage;
    assert_eq!((coverage.reached, coverage.total), (6, 8));
    let names = Vec::from_iter(coverage.unreached.iter().map(|it| (it.model, &*it.node, &*it.side)));
    assert_eq!(names, [(1, "m", "second operand"), (2, "m", "second operand")]);
}

#[test]
fn an_input_that_makes_a_loop_endless_is_given_up() {
    let graph = "fn below(i: i32, n: i32); c = Less(i, n); return c
        fn step(i: i32, n: i32); j = AddV2(i, 1); m = Identity(n); return j, m
        n = Placeholder i32[]; y = StatelessWhile(0, n) {cond=below, body=step}";
    assert!(passes(graph, graph).steered_runs > 0);
}
