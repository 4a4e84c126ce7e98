use grapline_ir::{Graph, Op};
use grapline_shapes::{Dim, Fact};

use crate::builder::{Builder, dims, shape};

#[test]
fn a_flatten_keeps_the_batch_and_finds_the_rest() {
    let mut b = Builder::new();
    let x = b.input(&[-1, 7, 7, 64]);
    let target = [b.size_of(x, 0), b.int(-1)];
    let flat = b.reshape(x, &target);
    let shapes = b.infer();
    assert_eq!(dims(&shapes, flat), [dims(&shapes, x)[0], Dim::of(3136)]);
}

#[test]
fn minus_one_is_not_resolved_through_a_size_that_may_be_zero() {
    let mut b = Builder::new();
    let x = b.input(&[-1, -1, 6]);
    let (batch, rest, six) = (b.size_of(x, 0), b.int(-1), b.int(6));
    let (same, merged) = (b.reshape(x, &[batch, rest, six]), b.reshape(x, &[rest, six]));
    let flat = [merged, x].map(|tensor| b.reshape(tensor, &[rest]));
    let shapes = b.infer();
    let sizes = dims(&shapes, x);
    // TensorFlow reshapes [0, 0, 6] with [0, -1, 6] to [0, 1, 6].
    assert_ne!(dims(&shapes, same)[1], sizes[1]);
    assert_eq!(dims(&shapes, flat[0]), dims(&shapes, flat[1]));
}

#[test]
fn an_int32_product_may_wrap_but_still_reshapes() {
    let mut b = Builder::new();
    let x = b.input(&[-1, -1, 6]);
    let sizes = [b.size_of(x, 0), b.size_of(x, 1)];
    let target = [b.op(Op::Mul, &sizes), b.int(6)];
    let (merged, rest) = (b.reshape(x, &target), b.int(-1));
    let inferred = b.reshape(x, &[rest, target[1]]);
    let shapes = b.infer();
    let (value, rows) = (shapes.of(target[0]).elements().unwrap()[0], dims(&shapes, merged)[0]);
    assert!(value != rows && !shapes.is_nonnegative(value));
    assert_eq!(rows, dims(&shapes, inferred)[0]);
}

#[test]
fn a_fed_value_may_be_minus_one_for_a_reshape_but_not_for_a_fill() {
    let mut b = Builder::new();
    let (x, target, one) = (b.input(&[-1, -1]), b.input(&[2]), b.int(1));
    let [reshaped, filled, again] =
        [(Op::Reshape, [x, target]), (Op::Fill, [target, one]), (Op::Fill, [target, x])].map(|(op, i)| b.op(op, &i));
    let shapes = b.infer();
    assert_eq!(dims(&shapes, filled), dims(&shapes, again));
    assert_ne!(dims(&shapes, reshaped)[0], dims(&shapes, filled)[0]);
    assert_ne!(dims(&shapes, reshaped)[0], shapes.of(target).elements().unwrap()[0]);
}

#[test]
fn a_derived_size_has_one_symbol_wherever_it_is_computed() {
    let mut b = Builder::new();
    let (x, y) = (b.input(&[-1]), b.input(&[-1]));
    let (sum, product) = (b.op(Op::AddV2, &[x, y]), b.op(Op::Mul, &[y, x]));
    let (residual, joined, swapped) = (b.op(Op::AddV2, &[sum, x]), b.concat(x, y), b.concat(y, x));
    let shapes = b.infer();
    let [x, sum, product, residual, joined, swapped] =
        [x, sum, product, residual, joined, swapped].map(|value| dims(&shapes, value));
    assert!(sum == product && sum == residual && sum != x && joined == swapped);
}

#[test]
fn nothing_flows_back_from_a_reader() {
    let mut b = Builder::new();
    let x = b.input(&[-1, -1]);
    let checked = b.with(Op::EnsureShape, &[x], &[("shape", shape(&[2, 3]))]);
    let shapes = b.infer();
    assert_eq!(shapes.of(checked).known_shape().unwrap()[..], [2, 3]);
    assert!(dims(&shapes, x).iter().all(|dim| dim.known().is_none()));
}

#[test]
fn feeds_and_hints_are_no_evidence() {
    let mut b = Builder { graph: Graph::new(21) };
    let (old_scalar, fed, default) = (b.input(&[]), b.ints(&[1, 2]), b.ints(&[1, 2]));
    b.graph.mark_fed(fed.node);
    let defaulted = b.with(Op::PlaceholderWithDefault, &[default], &[("shape", shape(&[2]))]);
    let hints = vec![grapline_ir::PartialShape(Some(vec![1]))];
    let hinted = b.with(Op::Abs, &[old_scalar], &[("_output_shapes", hints.into())]);
    let shapes = b.infer();
    assert!([old_scalar, fed, hinted].iter().all(|&value| *shapes.of(value) == Fact::unknown()));
    assert_eq!((dims(&shapes, defaulted), shapes.of(defaulted).elements()), (vec![Dim::of(2)], None));
}

#[test]
fn values_are_not_tracked_where_an_op_overwrites_them() {
    let mut b = Builder::new();
    let x = b.ints(&[1, 2]);
    b.op(Op::InplaceAdd, &[x, x, x]);
    assert_eq!(b.infer().of(x).elements(), None);
}

#[test]
fn a_deep_chain_in_any_order_needs_no_stack() {
    let mut b = Builder::new();
    let nodes: Vec<_> = (0..100_000).map(|_| b.op(Op::Neg, &[])).collect();
    let x = b.input(&[-1]);
    nodes.iter().zip(nodes[1..].iter().chain([&x])).for_each(|(node, &input)| b.graph.push_input(node.node, input));
    let shapes = b.infer();
    assert_eq!(dims(&shapes, nodes[0]), dims(&shapes, x));
}
