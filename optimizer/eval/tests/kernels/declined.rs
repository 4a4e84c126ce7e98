//! Inputs that must not be folded.

use grapline_eval::{
    EvalError::{Invalid, TooLarge, Undefined, Unsupported},
    Limits, evaluate, is_exact,
};
use grapline_ir::{DType, Op, Operation, Tensor};
use half::f16;

use crate::{LIMITS, m, run, run_with, s, texts, typed, v};

#[test]
fn where_tensorflow_raises() {
    for (op, inputs) in [
        (Op::FloorDiv, vec![v([1, 2]), v([1, 0])]),
        (Op::Pow, vec![s(2), s(-1)]),
        (Op::AddV2, vec![v([1, 2]), v([1, 2, 3])]),
        (Op::AddV2, vec![s(1), s(1f32)]),
        (Op::AddV2, vec![s(1)]),
        (Op::Sum, vec![v([1]), v([0, -1])]),
        (Op::Gather, vec![v([1, 2]), s(-1)]),
        (Op::Reshape, vec![v([1, 2, 3]), v([2, -1])]),
        (Op::Range, vec![s(0), s(3), s(-1)]),
    ] {
        assert!(matches!(run(op, &inputs), Err(Invalid(_))), "{op:?}");
    }
    let check = Operation::new(Op::CheckNumerics).with("message", "");
    assert!(matches!(run_with(check, &[s(f32::INFINITY)]), Err(Invalid(_))));
}

#[test]
fn where_tensorflow_has_no_kernel() {
    assert!(matches!(run(Op::RealDiv, &[s(4), s(2)]), Err(Unsupported(_))));
    assert!(matches!(run(Op::Tile, &[v([1u16]), v([2])]), Err(Unsupported(_))));
    assert!(matches!(run(Op::RandomUniform, &[v([2])]), Err(Unsupported(_))));
}

#[test]
fn where_tensorflow_has_more_than_one_answer() {
    for (op, inputs) in [
        (Op::Div, vec![s(i32::MIN), s(-1)]),
        (Op::LeftShift, vec![s(1), s(32)]),
        (Op::Maximum, vec![s(0f32), s(-0f32)]),
        (Op::Relu, vec![s(-0f32)]),
        (Op::Log, vec![s(1e-40f32)]),
        (Op::Tanh, vec![s(8f32)]),
        (Op::ArgMax, vec![v([1.0, f32::NAN]), s(0)]),
        (Op::ArgMax, vec![v([f32::NEG_INFINITY, f32::MIN]), s(0)]),
        (Op::ArgMin, vec![v([f16::INFINITY, f16::MAX]), s(0)]),
        (Op::Sum, vec![v([1e8f32, 1.0, -1e8]), s(0)]),
        (Op::Sum, vec![v([3e38f32, -3e38, 3e38]), s(0)]),
        (Op::Sum, vec![v([f16::ONE; 3000]), s(0)]),
        (Op::AddN, vec![s(1e8f32), s(1f32), s(-1e8f32)]),
        (Op::Prod, vec![v([1e30f32, 1e-30, 1e30]), s(0)]),
        (Op::MatMul, vec![m([[0f32]]), m([[-1f32]])]),
        (Op::TensorScatterUpdate, vec![v([0]), m([[0], [0]]), v([1, 2])]),
        (Op::DynamicStitch, vec![s(1), s(7)]),
    ] {
        assert!(matches!(run(op, &inputs), Err(Undefined(_))), "{op:?}");
    }
    for value in [f32::NAN, 2_147_483_648.0] {
        assert!(matches!(run_with(Operation::new(Op::Cast).with("DstT", DType::I32), &[s(value)]), Err(Undefined(_))));
    }
}

#[test]
fn over_the_limits() {
    let huge = 1i64 << 40;
    assert_eq!(run(Op::Fill, &[v([huge]), s(0u8)]), Err(TooLarge));
    assert_eq!(run(Op::Tile, &[m([[1]]), v([huge, huge])]), Err(TooLarge));
    assert_eq!(run(Op::Range, &[s(0i64), s(huge), s(1i64)]), Err(TooLarge));

    let within = |op, inputs: &[Tensor], limits| evaluate(&typed(Operation::new(op), inputs), inputs, limits).err();
    let (square, few_bytes) = (m([[1; 32]; 32]), Limits { max_bytes: 4095, ..LIMITS });
    assert_eq!(within(Op::Reshape, &[square.clone(), v([-1])], few_bytes), None);
    assert_eq!(within(Op::Neg, std::slice::from_ref(&square), few_bytes), Some(TooLarge));
    assert_eq!(within(Op::MatMul, &[square.clone(), square], Limits { max_work: 30_000, ..LIMITS }), Some(TooLarge));
    assert_eq!(within(Op::Tile, &[texts(&["a".repeat(500).leak()]), v([9])], few_bytes), Some(TooLarge));
}

#[test]
fn a_kernel_on_strings_is_charged_for_its_result() {
    let (inputs, mut limits) = ([texts(&["a".repeat(500).leak()]), v([9])], LIMITS);
    grapline_eval::evaluate_within(&typed(Operation::new(Op::Tile), &inputs), &inputs, &mut limits).unwrap();
    assert!(LIMITS.max_bytes - limits.max_bytes >= 9 * 500);
}

#[test]
fn exactness_depends_on_the_inputs() {
    let exact = |op, inputs: &[Tensor]| is_exact(&Operation::new(op), inputs);
    assert!(exact(Op::Sum, &[v([1]), s(0)]) && !exact(Op::Sum, &[v([1f32]), s(0)]));
    assert!(exact(Op::AddN, &[s(1f32), s(1f32)]) && !exact(Op::AddN, &[s(1f32), s(1f32), s(1f32)]));
    assert!(!exact(Op::RandomUniform, &[v([2])]));
}
