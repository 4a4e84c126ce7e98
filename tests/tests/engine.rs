//! What the built-in engine promises besides TensorFlow's results, which the conformance suite checks.

use grapline_execute::{ErrorKind, Limits, RunError, Session};
use grapline_ir::{Bool, CustomOps, DType, Op, Operation, Program, Tensor, Value};
use grapline_tests::graph_text::parse;

fn program(text: &str) -> Program {
    Program::decode(&parse(text).unwrap().graph_def.into(), &CustomOps::default()).unwrap()
}

fn value(program: &Program, name: &str) -> Value {
    program.graph.find(name).unwrap().into()
}

/// Fetches `y`, with `x` fed.
fn run(program: &Program, limits: Limits, x: Tensor) -> Result<Tensor, RunError> {
    let mut session = Session::new(program).with_limits(limits);
    Ok(session.run(&[(value(program, "x"), x)], &[value(program, "y")], &[])?.remove(0))
}

fn blame(error: &RunError) -> (ErrorKind, &str) {
    (error.kind, &error.node)
}

/// Each counts down by 2, and so never reaches 0 from an odd number.
const COUNTDOWNS: [&str; 2] = [
    r#"x = Placeholder i32[]
    start = Enter(x) {frame_name="loop"}
    zero = Enter(0) {frame_name="loop", is_constant=true}
    two = Enter(2) {frame_name="loop", is_constant=true}
    count = Merge(start, next)
    differs = NotEqual(count, zero)
    goes = LoopCond(differs)
    gate = Switch(count, goes)
    less = Sub(gate:1, two)
    next = NextIteration(less)
    y = Exit(gate)"#,
    "fn goes(count: i32)
    differs = NotEqual(count, 0)
    return differs
    fn step(count: i32)
    less = Sub(count, 2)
    return less
    x = Placeholder i32[]
    y = While(x) {cond=goes, body=step}",
];

#[test]
fn a_loop_without_end_is_stopped_by_either_limit() {
    for program in COUNTDOWNS.map(program) {
        for limits in
            [Limits { max_iterations: 50, ..Limits::default() }, Limits { max_work: 1 << 20, ..Limits::default() }]
        {
            assert_eq!(run(&program, limits, Tensor::scalar(100)), Ok(Tensor::scalar(0)));
            assert_eq!(run(&program, limits, Tensor::scalar(101)).unwrap_err().kind, ErrorKind::Limit);
        }
    }
}

#[test]
fn recursion_without_end_is_stopped_before_the_stack_overflows() {
    let mut program =
        program("fn f(a: i32)\nb = Neg(a)\nreturn b\nx = Placeholder i32[]\ny = PartitionedCall(x) {f=f}");
    let call = program.graph[value(&program, "y").node].operation().clone();
    let graph = &mut program.functions_mut()[0].body_mut().unwrap().graph;
    graph.set_operation(graph.find("b").unwrap(), call);
    let error = run(&program, Limits::default(), Tensor::scalar(1)).unwrap_err();
    assert_eq!((blame(&error), error.callers.last().unwrap().as_str()), ((ErrorKind::Limit, "b"), "y"));
}

#[test]
fn a_deep_graph_runs() {
    let mut program = program("x = Placeholder i32[]");
    let (mut last, negation) = (value(&program, "x"), Operation::new(Op::Neg).with("T", DType::I32));
    for number in 0..50_000 {
        last = program.graph.add(&format!("n{number}"), negation.clone(), &[last]).into();
    }
    program.graph.add("y", negation, &[last]);
    assert_eq!(run(&program, Limits::default(), Tensor::scalar(3)), Ok(Tensor::scalar(-3)));
}

#[test]
fn each_kind_of_error_names_its_node() {
    let error = |lines: &str| {
        let program = program(&format!("x = Placeholder bool[]\n{lines}"));
        run(&program, Limits::default(), Tensor::scalar(Bool::from(true))).unwrap_err()
    };
    assert_eq!(blame(&error("bad = Div(1, 0)\ny = Neg(bad)")), (ErrorKind::Raised, "bad"));
    assert_eq!(blame(&error("z = Placeholder f32[]\ny = Neg(z)")), (ErrorKind::Raised, "z"));
    assert_eq!(blame(&error("gate = Switch(1, x)\ny = Neg(gate)")), (ErrorKind::Raised, "y"));
    assert_eq!(blame(&error("y = MatrixSquareRoot([[1.0]])")), (ErrorKind::Unsupported, "y"));
    assert_eq!(blame(&error("y = Fill([100000,100000], 1.0)")), (ErrorKind::Limit, "y"));
    assert_eq!(
        error("fn f(a: i32)\nb = Div(a, 0)\nreturn b\ny = PartitionedCall(1) {f=f}").to_string(),
        r#"the node "b" (Div), in a call from "y", fails: an integer is divided by zero"#
    );
}

#[test]
fn only_the_kernels_that_a_run_needs_are_missed() {
    let program = program(
        "fn f(a: f32)\nb = MatrixSquareRoot(a)\nc = MatrixSquareRoot(b)\nunused = Dawsn(a)\nreturn c
        fed = Spence([[1.0]])\nother = Dawsn(fed)\ncall = PartitionedCall(fed) {f=f}\ny = BesselI0(call)",
    );
    let missing = Session::new(&program).missing_kernels(&[value(&program, "fed")], &[value(&program, "y")], &[]);
    let missing: Vec<_> = missing.iter().map(|it| (&*it.op, &*it.node, it.function.as_deref(), it.count)).collect();
    assert_eq!(missing, [("BesselI0", "y", None, 1), ("MatrixSquareRoot", "b", Some("f"), 2)]);
}

#[test]
fn the_observer_sees_each_live_tensor_of_the_top_graph_in_each_iteration() {
    for (text, name, expected) in [(COUNTDOWNS[0], "less", &[2, 0][..]), (COUNTDOWNS[1], "y", &[0])] {
        let (program, mut seen) = (program(text), Vec::new());
        let mut observe = |at, tensor: &Tensor| seen.extend(tensor.to_ints().filter(|_| at == value(&program, name)));
        let (feeds, fetches) = ([(value(&program, "x"), Tensor::scalar(4))], [value(&program, "y")]);
        Session::new(&program).run_observed(&feeds, &fetches, &[], &mut observe).unwrap();
        assert_eq!(seen.concat(), expected);
    }
}

#[test]
fn a_variable_keeps_its_value_from_run_to_run() {
    let program = program("v = VariableV2 i32[]\ninit = Assign(v, 1)\ny = AssignAdd(v, 2)");
    let (mut session, [init, sum]) = (Session::new(&program), ["init", "y"].map(|name| value(&program, name)));
    assert_eq!(blame(&session.run(&[], &[sum], &[]).unwrap_err()), (ErrorKind::Raised, "y"));
    session.run(&[], &[], &[init.node]).unwrap();
    session.run(&[], &[], &[sum.node]).unwrap();
    assert_eq!(session.run(&[], &[sum], &[]), Ok(vec![Tensor::scalar(5)]));
}

#[test]
fn an_unseeded_op_draws_by_the_name_that_inlining_gives_it() {
    let draw = |text: &str| {
        run(&program(&format!("x = Placeholder i32[1]\n{text}")), Limits::default(), Tensor::vector(vec![4]))
    };
    let called = draw("fn f(a: i32)\nr = RandomUniform(a) {dtype=f32}\nreturn r\ny = StatefulPartitionedCall(x) {f=f}");
    let named = |name| draw(&format!("{name} = RandomUniform(x) {{dtype=f32}}\ny = Identity({name})"));
    assert_eq!(called.clone().unwrap(), named("y/r").unwrap());
    assert_ne!(called, named("y/s"));
}

#[test]
fn windows_that_tensorflow_would_shift_are_refused() {
    let program = program(
        r#"x = Placeholder f32[1,?,1,1,1]
        y = MaxPool3D(x) {ksize=[1,1,1,1,1] strides=[1,4,1,1,1] padding="SAME"}"#,
    );
    let pooled = |depth: usize| run(&program, Limits::default(), Tensor::new(&[1, depth, 1, 1, 1], vec![1f32; depth]));
    assert_eq!(pooled(2).unwrap().shape(), [1; 5]);
    assert_eq!(blame(&pooled(3).unwrap_err()), (ErrorKind::Unsupported, "y"));
}
