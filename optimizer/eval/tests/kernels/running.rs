//! What `run` returns where folding declines, or has no kernel.

use grapline_ir::{Op, Operation, Tensor};
use half::f16;

use crate::{LIMITS, s, texts, typed, v};

const NAN: f32 = f32::NAN;

fn run(operation: Operation, inputs: &[Tensor]) -> Vec<Tensor> {
    grapline_eval::run(&typed(operation, inputs), inputs, &mut { LIMITS }).unwrap()
}

#[test]
fn the_worst_finite_float_does_not_beat_an_infinity() {
    assert_eq!(run(Operation::new(Op::ArgMax), &[v([f32::NEG_INFINITY, f32::MIN]), s(0)]), [s(0i64)]);
    assert_eq!(run(Operation::new(Op::ArgMin), &[v([f64::NAN, f64::INFINITY, f64::MAX]), s(0)]), [s(0i64)]);
    assert_eq!(run(Operation::new(Op::ArgMax), &[v([NAN, f32::MIN, -1e38]), s(0)]), [s(2i64)]);
}

#[test]
fn a_nan_equals_nothing() {
    let x = || v([NAN, 1.0, NAN, 1.0]);
    assert_eq!(run(Operation::new(Op::Unique), &[x()]), [v([NAN, 1.0, NAN]), v([0, 1, 2, 1])]);
    assert_eq!(run(Operation::new(Op::ListDiff), &[x(), x()]), [v([NAN, NAN]), v([0, 2])]);
}

#[test]
fn pooling_skips_nan_and_starts_from_the_lowest_float() {
    let pooled = |x: Tensor| {
        let pool = Operation::new(Op::MaxPool).with("padding", "VALID");
        let pool = pool.with("ksize", vec![1i64, 1, 2, 1]).with("strides", vec![1i64, 1, 2, 1]);
        run(pool, &[x.reshaped(&[1, 1, 8, 1]).unwrap()])[0].reshaped(&[4]).unwrap()
    };
    let x = [NAN, 1.0, 1.0, NAN, NAN, NAN, f32::NEG_INFINITY, f32::NEG_INFINITY];
    assert_eq!(pooled(v(x)), v([1.0, 1.0, f32::MIN, f32::MIN]));
    assert_eq!(pooled(v(x.map(f16::from_f32))), v([f16::ONE, f16::ONE, f16::MIN, f16::MIN]));
}

#[test]
fn no_split_leaves_each_string_whole() {
    let strings = texts(&[" a b ", "", "  "]);
    for separator in ["", " "] {
        let inputs = [strings.clone(), texts(&[separator]).reshaped(&[]).unwrap()];
        assert_eq!(run(Operation::new(Op::StringSplitV2).with("maxsplit", 0i64), &inputs)[1], strings);
    }
}
