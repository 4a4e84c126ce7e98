//! No element hides another, and rounding raises no alarm.

use grapline_optimizer::{Interface, Outcome};

use super::{compare_with, differs, passes};

#[test]
fn a_mask_does_not_set_the_tolerance() {
    let graph = "x = Placeholder f32[3]; v = Mul(x, [5.0, 7.0, 0.0]); y = AddV2(v, [0.0, 0.0, -1e9])";
    let mostly_masked = graph.replace("[0.0, 0.0, -1e9]", "[0.0, -1e9, -1e9]");
    for graph in [graph, &mostly_masked] {
        let verification = compare_with(graph, &graph.replace("5.0", "5.01"), |it| it.outputs_only = true);
        assert!(verification.problem.unwrap().contains("off by more than its magnitude allows: at [0]"));
    }
}

#[test]
fn nor_do_columns_of_another_scale_that_are_rounded_too() {
    let graph =
        |small: f32| format!("x = Placeholder f32[?,4]; h = Mul(x, [1e7, 1e7, 1e7, {small:?}]); y = Mul(h, 0.3)");
    let folded = |small: f32| format!("x = Placeholder f32[?,4]; y = Mul(x, [3e6, 3e6, 3e6, {small:?}])");
    passes(&graph(1.0), &folded(0.3));
    assert_eq!(compare_with(&graph(1.0), &folded(0.303), |_| {}).outcome, Outcome::Mismatch);
}

#[test]
fn an_element_in_which_large_terms_cancel_may_have_their_rounding_error() {
    let before = "x = Placeholder f32[64]; a = AddV2(x, 1.0); b = Mul(a, 0.1); c = Sub(b, 0.15); y = Identity(c)";
    let after = "x = Placeholder f32[64]; d = Mul(x, 0.1); y = Sub(d, 0.05)";
    assert!(passes(before, after).outputs[0].absolute_error > 0.0);
}

#[test]
fn an_inner_tensor_of_nearly_cancelling_constants_raises_no_alarm() {
    let rest = "y = AddV2(h, 1.0)";
    let before = format!("x = Placeholder f32[4]; t = Mul(x, 1e-4); s = AddV2(t, 0.7); h = Sub(s, 0.7001); {rest}");
    let after = format!("x = Placeholder f32[4]; u = Mul(x, 1e-4); h = Sub(u, 1e-4); {rest}");
    passes(&before, &after);
}

#[test]
fn a_tie_that_only_rounding_breaks_is_no_mismatch() {
    let rest = "low = Less(v, 0.3); y = SelectV2(low, 1.0, 2.0)";
    let before = format!("x = Placeholder f32[?]; a = AddV2(x, 0.7); v = Mul(a, 0.3); {rest}");
    let after = format!("x = Placeholder f32[?]; b = Mul(x, 0.3); w = AddV2(b, 0.21); {}", rest.replace("(v", "(w"));
    let coverage = passes(&before, &after).coverage;
    assert_eq!((coverage.reached, coverage.total), (8, 8));
}

#[test]
fn empty_results_are_no_evidence() {
    let graph = "x = Placeholder f32[4]; s = Sin(x); large = Greater(s, 2.0); y = Where(large)";
    let verification = compare_with(graph, graph, |_| {});
    assert_eq!(verification.outcome, Outcome::Inconclusive);
    assert!(verification.problem.unwrap().contains("an empty tensor for \"y\""));
    let rare = graph.replace("Sin", "Identity").replace("2.0", "1e5");
    passes(&rare, &rare);
    let always = "x = Placeholder f32[4]; y = Slice(x, [1], [0])";
    passes(always, always);
}

#[test]
fn a_gradient_is_compared_without_being_named() {
    let graph = "x = Placeholder f32[3]; y = Sin(x); gradients/Cos = Cos(x); force = Mul(gradients/Cos, -1.0)";
    let guess = |after: &str| compare_with(graph, after, |it| it.run.interface = Interface::default());
    assert_eq!(guess(graph).outputs.len(), 2);
    assert!(guess(&graph.replace("-1.0", "1.0")).problem.unwrap().contains("the output \"force\""));
}

#[test]
fn so_is_a_node_that_is_kept() {
    let graph = "x = Placeholder f32[3]; y = Sin(x); probe = Cos(x)";
    let keep = |it: &mut grapline_optimizer::VerifyOptions| {
        it.run.interface = Interface::default().fetch(["y"]).keep(["probe"])
    };
    assert_eq!(compare_with(graph, &graph.replace("Cos", "Tan"), keep).outcome, Outcome::Mismatch);
    differs(graph, ["Sin", "Tan"], "the output \"y\"");
}

#[test]
fn a_result_that_is_small_by_cancellation_may_have_the_rounding_of_its_terms() {
    let input = "x = Placeholder f32[1,2,2,1]; s = Sigmoid(x); small = Mul(s, 1e-4)";
    let before = format!(
        "{input}; y = FusedBatchNormV3(small, [1.0], [1.0], [1.0], [1.0]) {{U=f32 is_training=false epsilon=0.0}}"
    );
    let verification = passes(&before, &format!("{input}; y = Identity(small)"));
    assert!(verification.notes.iter().any(|it| it.contains("own rounding")), "{verification:#?}");
    let wrong = compare_with(&before, &format!("{input}; y = Mul(small, 1.5)"), |_| {});
    assert_eq!(wrong.outcome, Outcome::Mismatch);
}
