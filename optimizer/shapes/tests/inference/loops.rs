use grapline_ir::{Op, Value};
use grapline_shapes::Dim;

use crate::builder::{Builder, dims};

/// A TF1 loop with one variable. Returns its `Merge` and its `Exit`.
pub fn tf1_loop(b: &mut Builder, start: Value, step: impl FnOnce(&mut Builder, Value) -> Value) -> (Value, Value) {
    let entered = b.op(Op::Enter, &[start]);
    let merge = b.op(Op::Merge, &[entered, entered]);
    let goes_on = b.op(Op::LoopCond, &[merge]);
    let switch = b.op(Op::Switch, &[merge, goes_on]);
    let stepped = step(b, switch.node.output(1));
    let next = b.op(Op::NextIteration, &[stepped]);
    b.graph.set_input(merge.node, 1, next);
    (merge, b.op(Op::Exit, &[switch]))
}

#[test]
fn a_size_that_grows_is_another_symbol_before_within_and_after() {
    let mut b = Builder::new();
    let x = b.input(&[1, -1]);
    let (merge, exit) = tf1_loop(&mut b, x, |b, value| b.concat(value, value));
    let shapes = b.infer();
    let [x, merge, exit] = [x, merge, exit].map(|value| dims(&shapes, value));
    assert!(merge[0].known().is_none() && exit[0].known().is_none() && merge[0] != exit[0]);
    assert!(x[1] == merge[1] && x[1] == exit[1]);
}

#[test]
fn a_counter_is_not_its_first_value() {
    let mut b = Builder::new();
    let five = b.int(5);
    let (counter, _) = tf1_loop(&mut b, five, |b, value| b.op(Op::AddV2, &[value, value]));
    let (_, steady) = tf1_loop(&mut b, five, |b, value| b.op(Op::Maximum, &[value, value]));
    let shapes = b.infer();
    assert_eq!(shapes.of(counter).known_elements(), None);
    assert_eq!(shapes.of(steady).known_elements(), Some(vec![5]));
}

#[test]
fn an_inner_loop_keeps_the_symbol_of_the_outer_iteration() {
    let mut b = Builder::new();
    let (x, mut inner) = (b.input(&[1]), None);
    let (outer, _) = tf1_loop(&mut b, x, |b, value| {
        let doubled = b.concat(value, value);
        let (merge, exit) = tf1_loop(b, doubled, |b, value| b.op(Op::Abs, &[value]));
        inner = Some([doubled, merge, exit]);
        exit
    });
    let shapes = b.infer();
    let [doubled, merge, exit] = inner.unwrap().map(|value| dims(&shapes, value));
    assert!(shapes.of(outer).known_shape().is_none() && doubled == merge && doubled == exit);
}

#[test]
fn a_change_that_takes_many_iterations_to_arrive_is_seen() {
    for length in [3, 40] {
        let mut b = Builder::new();
        let x = b.input(&[1]);
        let entered = b.op(Op::Enter, &[x]);
        let merges: Vec<_> = (0..length).map(|_| b.op(Op::Merge, &[entered, entered])).collect();
        let grown = b.concat(merges[length - 1], entered);
        for (merge, &source) in merges.iter().zip([&grown].into_iter().chain(&merges)) {
            let next = b.op(Op::NextIteration, &[source]);
            b.graph.set_input(merge.node, 1, next);
        }
        let shapes = b.infer();
        assert!(merges.iter().all(|&merge| shapes.of(merge).known_shape().is_none()));
    }
}

#[test]
fn many_loops_in_a_row_lose_nothing() {
    let mut b = Builder::new();
    let x = b.input(&[1, 3]);
    let last = (0..50).fold(x, |value, _| tf1_loop(&mut b, value, |b, value| b.concat(value, value)).1);
    assert_eq!(dims(&b.infer(), last)[1], Dim::of(3));
}

#[test]
fn a_merge_keeps_what_its_branches_share() {
    let mut b = Builder::new();
    let x = b.input(&[-1, -1]);
    let doubled = b.concat(x, x);
    let merge = b.op(Op::Merge, &[x, doubled]);
    let shapes = b.infer();
    let [x, doubled, merge] = [x, doubled, merge].map(|value| dims(&shapes, value));
    assert!(merge[0] != x[0] && merge[0] != doubled[0] && merge[1] == x[1]);
}
