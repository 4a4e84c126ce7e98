use grapline_ir::{AttrValue, FuncRef, Op, Program};
use grapline_shapes::{CallSites, Dim, Fact, Shapes};

use crate::builder::{Builder, body, dims, function, library, types};

#[test]
fn a_size_that_a_callee_finds_is_new_for_each_call() {
    let program = library(vec![
        ("find", body(|b, [x]| vec![b.op(Op::Where, &[x])])),
        ("double", body(|b, [x]| vec![b.concat(x, x)])),
    ]);
    let mut b = Builder::new();
    let x = b.input(&[-1]);
    let values = ["find", "find", "double", "double"].map(|name| b.call(name, &[x]));
    let inline = b.concat(x, x);
    let shapes = Shapes::infer(&b.graph, &program);
    let [found, again, doubled, twice] = values.map(|value| dims(&shapes, value));
    assert!(found[0] != again[0] && again[1] == Dim::of(1));
    assert!(doubled == twice && doubled == dims(&shapes, inline));
}

#[test]
fn attrs_are_bound_for_each_call() {
    let axis = AttrValue::Placeholder("bound".into());
    let program = library(vec![("stack", body(|b, [x]| vec![b.with(Op::Pack, &[x, x], &[("axis", axis)])]))]);
    let mut b = Builder::new();
    let x = b.input(&[3]);
    let bound = FuncRef { name: "stack".into(), attrs: vec![("bound".into(), 1.into())] };
    let calls = [b.call("stack", &[x]), b.with(Op::PartitionedCall, &[x], &[("f", bound.into()), ("Tout", types(1))])];
    let shapes = Shapes::infer(&b.graph, &program);
    assert_eq!(calls.map(|call| shapes.of(call).known_shape().unwrap().to_vec()), [[2, 3], [3, 2]]);
}

fn growing_loop() -> Program {
    library(vec![("cond", body(|_, [x, _]| vec![x])), ("body", body(|b, [x, y]| vec![b.concat(x, y), y]))])
}

#[test]
fn branches_and_iterations_keep_only_what_they_share() {
    let program = growing_loop();
    let mut b = Builder::new();
    let x = b.input(&[-1, -1]);
    let repeated = b.while_loop(&[x, x]);
    let branches = [("then_branch", function("body")), ("else_branch", function("cond")), ("Tout", types(2))];
    let mismatched = b.with(Op::If, &[x, x, x], &branches);
    let shapes = Shapes::infer(&b.graph, &program);
    let [x, grown, steady] = [x, repeated, repeated.node.output(1)].map(|value| dims(&shapes, value));
    assert!(grown[0] != x[0] && grown[1] == x[1] && steady == x);
    assert_eq!(*shapes.of(mismatched), Fact::unknown());
}

#[test]
fn recursion_and_exploding_call_trees_come_to_an_end() {
    let names: Vec<_> = (0..23).map(|level| format!("f{level}")).collect();
    let mut functions = vec![("f23", body(|b, [x]| vec![b.op(Op::Where, &[x])]))];
    for (level, name) in names.iter().enumerate() {
        let callee = format!("f{}", level + 1);
        functions.push((name, body(|b, [x]| vec![(0..4).fold(x, |value, _| b.call(&callee, &[value]))])));
    }
    functions.push(("endless", body(|b, [x]| vec![b.call("endless", &[x])])));
    let mut b = Builder::new();
    let x = b.input(&[-1]);
    let calls = ["endless", "f0"].map(|name| b.call(name, &[x]));
    let shapes = Shapes::infer(&b.graph, &library(functions));
    assert_eq!(*shapes.of(calls[0]), Fact::unknown());
    assert_eq!(shapes.of(calls[1]).known_shape(), None);
}

fn argument_facts(program: &Program, name: &str, exported: &str) -> Vec<Fact> {
    let (sites, position) = (CallSites::of(program, |name| name == exported), program.function_position(name).unwrap());
    let body = program.functions()[position].body().unwrap();
    let shapes = Shapes::infer_given(&body.graph, program, sites.arguments(position));
    body.args.iter().map(|&arg| shapes.of(arg.into()).clone()).collect()
}

#[test]
fn a_body_knows_what_all_its_call_sites_share() {
    let mut program =
        library(vec![("inner", body(|_, [x, _]| vec![x])), ("outer", body(|b, [x]| vec![b.call("inner", &[x, x])]))]);
    let mut b = Builder::new();
    let (x, y, z) = (b.input(&[2, 3, -1]), b.input(&[-1, 3, 4]), b.input(&[1]));
    b.call("outer", &[x]);
    b.call("inner", &[y, y]);
    program.set_graph(b.graph.clone());
    let facts = argument_facts(&program, "inner", "");
    let known: Vec<_> = facts[0].dims().unwrap().iter().map(|dim| dim.known()).collect();
    assert_eq!((&facts[0], known), (&facts[1], vec![None, Some(3), None]));
    assert_eq!(argument_facts(&program, "inner", "outer")[0], Fact::unknown());

    b.with(Op::SymbolicGradient, &[z], &[("f", function("inner"))]);
    program.set_graph(b.graph);
    assert_eq!(argument_facts(&program, "inner", "")[0], Fact::unknown());
}

#[test]
fn a_loop_body_is_inferred_for_every_iteration() {
    let (mut program, mut b) = (growing_loop(), Builder::new());
    let x = b.input(&[2, 3]);
    b.while_loop(&[x, x]);
    program.set_graph(b.graph);
    let facts = argument_facts(&program, "body", "");
    assert_eq!((facts[0].rank(), facts[0].known_shape()), (Some(2), None));
    assert_eq!(facts[1].known_shape().unwrap()[..], [2, 3]);
}
