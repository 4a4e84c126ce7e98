//! A second model that computes the same, but that TensorFlow would not load.

use grapline_optimizer::Outcome;

use super::{compare_with, differs};

#[test]
fn recorded_shapes_must_be_true() {
    let graph = "x = Placeholder f32[?,3]; y = Neg(x) {_output_shapes=[[?,3]]}";
    differs(
        graph,
        ["[[?,3]]", "[[?,4]]"],
        "would not load the second model: the Neg \"y\" has the `_output_shapes` [?,4]",
    );
}

#[test]
fn a_branch_that_is_never_taken_must_pass_shape_inference() {
    let graph = "x = Placeholder f32[2,3]; hidden = PlaceholderWithDefault(x) {shape=[*]}; s = Switch(hidden, true)
        never = MatMul(s, s); taken = Neg(s:1); y = Merge(never, taken)";
    let exposed = graph.replace("Switch(hidden", "Switch(x");
    let problem = compare_with(graph, &exposed, |_| {}).problem.unwrap();
    assert!(problem.contains("the MatMul \"never\" does not accept its inputs"), "{problem}");
    assert_eq!(compare_with(&exposed, &exposed, |_| {}).outcome, Outcome::Passed);
}

#[test]
fn calls_that_double_at_each_level_are_refused_at_once() {
    let level = |at: usize| {
        format!(
            "fn f{at}(a: f32); b = PartitionedCall(a) {{f=f{0}}}; c = PartitionedCall(b) {{f=f{0}}}; return c;",
            at - 1
        )
    };
    let functions: String = (1..=60).map(level).collect();
    let graph = format!(
        "fn f0(a: f32); b = Sin(a); return b; {functions} x = Placeholder f32[2]; y = PartitionedCall(x) {{f=f60}}"
    );
    let verification = compare_with(&graph, &graph, |_| {});
    assert_eq!(verification.outcome, Outcome::Inconclusive);
    assert!(verification.problem.unwrap().contains("nested calls"));
}
