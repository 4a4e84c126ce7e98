use grapline_ir::{Op, Operation, Tensor};
use grapline_shapes::{Dim, Fact};

use crate::{
    builder::{Builder, dims, library},
    loops::tf1_loop,
};

#[test]
fn a_new_node_is_unknown_until_it_is_refreshed() {
    let (mut b, program) = (Builder::new(), library(Vec::new()));
    let x = b.input(&[-1]);
    let mut shapes = b.infer();
    let found = b.op(Op::Where, &[x]);
    assert_eq!(*shapes.of(found), Fact::unknown());
    assert!(shapes.refresh(&b.graph, &program, found.node));
    let before = dims(&shapes, found);
    assert!(!shapes.refresh(&b.graph, &program, found.node));
    assert_eq!(dims(&shapes, found), before);
    shapes.forget(found.node);
    assert_eq!(*shapes.of(found), Fact::unknown());
}

#[test]
fn knowledge_spreads_and_is_never_lost() {
    let (mut b, program) = (Builder::new(), library(Vec::new()));
    let x = b.ints(&[-2, -3]);
    let sizes = b.op(Op::Abs, &[x]);
    let filled = b.op(Op::Fill, &[sizes, x]);
    let mut shapes = b.infer();
    assert_eq!(shapes.of(filled).known_shape(), None);

    b.graph.set_inputs(sizes.node, &[]);
    b.graph.set_operation(sizes.node, Operation::of_constant(Tensor::vector(vec![2, 3])));
    assert!([sizes, filled].iter().all(|value| shapes.refresh(&b.graph, &program, value.node)));
    b.graph.set_operation(filled.node, Operation::new(Op::Other));
    assert!(!shapes.refresh(&b.graph, &program, filled.node));
    assert_eq!(dims(&shapes, filled), [2, 3].map(Dim::of));
}

#[test]
fn a_loop_merge_does_not_take_on_what_enters_it() {
    let (mut b, program) = (Builder::new(), library(Vec::new()));
    let of_nothing = b.infer();
    let x = b.input(&[1]);
    let (merge, exit) = tf1_loop(&mut b, x, |b, value| b.concat(value, value));
    for mut shapes in [of_nothing, b.infer()] {
        while b.graph.nodes().filter(|&(id, _)| shapes.refresh(&b.graph, &program, id)).count() > 0 {}
        assert_eq!([merge, exit].map(|value| shapes.of(value).known_shape()), [None, None]);
    }
}
