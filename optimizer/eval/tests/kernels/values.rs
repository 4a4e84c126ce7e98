//! Results on small inputs. Tensors compare bitwise.

use grapline_ir::{Bool, DType, Op, Operation, Tensor};
use half::{bf16, f16};
use num_complex::Complex32;

use crate::{m, run, run_all, run_with, s, texts, v};

#[track_caller]
fn check(op: Op, inputs: &[Tensor], want: Tensor) {
    assert_eq!(run(op, inputs), Ok(want));
}

#[track_caller]
fn check_with(operation: Operation, inputs: &[Tensor], want: Tensor) {
    assert_eq!(run_with(operation, inputs), Ok(want));
}

#[test]
fn integers_wrap_and_divide_as_their_op_says() {
    check(Op::AddV2, &[m([[127i8], [1]]), v([1i8, 2])], m([[-128i8, -127], [2, 3]]));
    check(Op::Abs, &[v([i32::MIN, -3])], v([i32::MIN, 3]));
    check(Op::Pow, &[v([3i8, -2, 0]), v([5i8, 3, 0])], v([-13i8, -8, 1]));
    let operands = [v([7, -7, 7, -6]), v([2, 2, -2, 2])];
    check(Op::Div, &operands, v([3, -3, -3, -3]));
    check(Op::FloorDiv, &operands, v([3, -4, -4, -3]));
    check(Op::Mod, &operands, v([1, -1, 1, 0]));
    check(Op::FloorMod, &operands, v([1, 1, -1, 0]));
    check(Op::Mean, &[v([100i8, 100, 101]), s(0)], s(100i8));
}

#[test]
fn floats_of_16_bits_round_after_each_step() {
    let (half, brain) = (|x| s(f16::from_f32(x)), |x| s(bf16::from_f32(x)));
    check(Op::AddV2, &[half(2048.0), half(1.0)], half(2048.0));
    check(Op::Mul, &[half(300.0), half(300.0)], half(f32::INFINITY));
    check(Op::SquaredDifference, &[brain(258.0), brain(1.0)], brain(65536.0));
    let (row, ones) = (m([[510.0, 1.5].map(bf16::from_f32)]), m([[bf16::ONE]; 2]));
    check(Op::Sum, &[row.clone(), v([0, 1])], brain(512.0));
    check(Op::MatMul, &[row, ones], m([[bf16::from_f32(510.0)]]));
    check(Op::Cumsum, &[v([2048.0, 1.0, 1.0].map(f16::from_f32)), s(0)], v([f16::from_f32(2048.0); 3]));
}

#[test]
fn denormals_count_as_zero_in_arithmetic_and_survive_moves() {
    let denormal = || v([1e-40f32]);
    check(Op::Mul, &[denormal(), s(1e30f32)], v([0f32]));
    check(Op::Mul, &[s(-1e-30f32), s(1e-10f32)], s(-0f32));
    check(Op::Greater, &[denormal(), s(0f32)], v([Bool::from(false)]));
    check(Op::AddV2, &[denormal(), s(0.25f32)], v([0.25f32]));
    check(Op::MatMul, &[m([[1e-310]]), m([[1e300]])], m([[0f64]]));
    check(Op::Rsqrt, &[denormal()], v([f32::INFINITY]));
    check(Op::Maximum, &[denormal(), s(0.5f32)], v([0.5f32]));
    check(Op::ReverseV2, &[denormal(), v([0])], denormal());
}

#[test]
fn special_values_keep_their_positions_and_signs() {
    check(Op::Round, &[v([-0.5f32, 0.5, 1.5, 2.5])], v([-0f32, 0.0, 2.0, 2.0]));
    check(Op::Tanh, &[v([10f32, -0.0, f32::NEG_INFINITY])], v([1f32, -0.0, -1.0]));
    check(Op::DivNoNan, &[v([f32::NAN, -1.0]), s(-0f32)], v([0f32, 0.0]));
    check(Op::Maximum, &[v([f32::NAN, 1.0]), v([1.0, f32::NAN])], v([f32::NAN; 2]));
    check(Op::Sum, &[v([-0f32, -0.0]), s(0)], s(0f32));
    check(Op::Sum, &[v([-0f32]), s(0)], s(-0f32));
    check(Op::Max, &[v::<f32, 0>([]), s(0)], s(f32::NEG_INFINITY));
    check(Op::Softmax, &[v([3f32, f32::NEG_INFINITY, 3.0])], v([0.5f32, 0.0, 0.5]));
}

#[test]
fn casts_round_once_or_truncate() {
    let cast = |dtype| Operation::new(Op::Cast).with("DstT", dtype);
    check_with(cast(DType::I8), &[v([-128.9f32, 127.9, -0.5])], v([-128i8, 127, 0]));
    check_with(cast(DType::F32), &[s((1i64 << 60) + (1 << 36) + 1)], s(((1i64 << 60) + (1 << 37)) as f32));
    check_with(cast(DType::BF16), &[s(511f32)], s(bf16::from_f32(512.0)));
    check_with(cast(DType::BF16).with("Truncate", true), &[s(511f32)], s(bf16::from_f32(510.0)));
    check_with(cast(DType::Complex64), &[v([2])], v([Complex32::new(2.0, 0.0)]));
    check_with(Operation::new(Op::Bitcast).with("type", DType::U16), &[s(1f32)], v([0u16, 0x3f80]));
}

#[test]
fn reductions_and_scans() {
    let x = || m([[1, 5, 5], [4, 2, 6]]);
    check_with(Operation::new(Op::Sum).with("keep_dims", true), &[x(), s(-1)], m([[11], [12]]));
    check(Op::Min, &[x(), s(0)], v([1, 2, 5]));
    check(Op::ArgMax, &[x(), s(1)], v([1i64, 2]));
    let backwards = Operation::new(Op::Cumprod).with("exclusive", true).with("reverse", true);
    check_with(backwards, &[x(), s(1)], m([[25, 5, 1], [12, 6, 1]]));
    let top = run_all(Operation::new(Op::TopKV2), &[x(), s(2)]);
    assert_eq!(top, Ok(vec![m([[5, 5], [6, 4]]), m([[1, 2], [2, 0]])]));
    check(Op::SegmentSum, &[v([1, 2, 4]), v([0, 0, 2])], v([3, 0, 4]));
    check(Op::UnsortedSegmentMax, &[v([1, 2, 4]), v([1, 1, -1]), s(2)], v([i32::MIN, 2]));
}

#[test]
fn elements_move() {
    let x = || m([[1, 2, 3], [4, 5, 6]]);
    let last_row_backwards = Operation::new(Op::StridedSlice).with("shrink_axis_mask", 1).with("end_mask", 2);
    check_with(last_row_backwards, &[x(), v([-1, 9]), v([0, 0]), v([1, -2])], v([6, 4]));
    check(Op::Transpose, &[x(), v([1, 0])], m([[1, 4], [2, 5], [3, 6]]));
    check(Op::Reshape, &[x(), v([-1, 2])], m([[1, 2], [3, 4], [5, 6]]));
    check(Op::ConcatV2, &[x(), m([[7], [8]]), s(-1)], m([[1, 2, 3, 7], [4, 5, 6, 8]]));
    check(Op::Tile, &[m([[1], [2]]), v([2, 2])], m([[1, 1], [2, 2], [1, 1], [2, 2]]));
    check(Op::Roll, &[x(), s(-1), s(1)], m([[2, 3, 1], [5, 6, 4]]));
    check(Op::MatrixBandPart, &[x(), s(0), s(1)], m([[1, 2, 0], [0, 5, 6]]));
    check(Op::MatrixDiagPartV3, &[x(), v([1, 2]), s(9)], m([[9, 3], [2, 6]]));
    check(Op::SpaceToBatchND, &[x(), v([2]), m([[1, 0]])], m([[0, 2], [0, 5], [1, 3], [4, 6]]));
    check_with(
        Operation::new(Op::MirrorPad).with("mode", "REFLECT"),
        &[v([1, 2, 3]), m([[2, 1]])],
        v([3, 2, 1, 2, 3, 2]),
    );
    check_with(Operation::new(Op::GatherV2).with("batch_dims", 1), &[x(), m([[2], [0]]), s(1)], m([[3], [4]]));
    check(Op::GatherNd, &[x(), m([[1, 2], [0, 0]])], v([6, 1]));
    check(Op::ScatterNd, &[m([[2], [0], [2]]), v([1, 2, 4]), v([3])], v([2, 0, 5]));
    check(Op::DynamicStitch, &[v([1, 0]), s(1), v([7, 8]), s(9)], v([8, 9]));
    check(Op::OneHot, &[v([1, -1]), s(2), s(5), s(0)], m([[0, 5], [0, 0]]));
}

#[test]
fn strings_move_compare_and_join() {
    check(Op::Pad, &[texts(&["a", "b"]), m([[1, 0]])], texts(&["", "a", "b"]));
    check(Op::Equal, &[texts(&["a", "b"]), texts(&["b"])], v([false, true].map(Bool::from)));
    check(Op::Add, &[texts(&["a", ""]), texts(&["b"])], texts(&["ab", "b"]));
    let unique = run_all(Operation::new(Op::Unique), &[texts(&["x", "y", "x"])]);
    assert_eq!(unique, Ok(vec![texts(&["x", "y"]), v([0, 1, 0])]));
}

#[test]
fn matrices_multiply() {
    let x = || m([[1f32, 2.0], [3.0, 4.0]]);
    check_with(Operation::new(Op::MatMul).with("transpose_a", true), &[x(), x()], m([[10f32, 14.0], [14.0, 20.0]]));
    let einsum = |equation| Operation::new(Op::Einsum).with("equation", equation);
    check_with(einsum("ab,bc->ca"), &[x(), x()], m([[7f32, 15.0], [10.0, 22.0]]));
    check_with(einsum("aa->"), &[x()], s(5f32));
    check_with(einsum("ab->aa"), &[x()], m([[3f32, 0.0], [0.0, 7.0]]));
}

#[test]
fn each_fake_quantization_op_breaks_a_tie_its_own_way() {
    let step = 12f32 / 255.0;
    check(Op::FakeQuantWithMinMaxArgs, &[v([2f32, 9.0])], v([43.0 * step, 127.0 * step]));
    check(Op::FakeQuantWithMinMaxVars, &[s(2f32), s(-6f32), s(6f32)], s(42.0 * step));
    let levels = Tensor::from_words(DType::QU8, &[2], vec![0u8, 255]).unwrap();
    check(Op::Dequantize, &[levels, s(-1f32), s(509f32)], v([-1f32, 509.0]));
}

#[test]
fn rounding_half_up_adds_the_half_in_the_dtype() {
    let snap = Operation::new(Op::QuantizeAndDequantizeV2).with("round_mode", "HALF_UP");
    let snap = snap.with("range_given", true).with("narrow_range", true);
    check_with(snap, &[v([0.49999997f32, 0.4999999, -0.5, 2.5]), s(-127f32), s(127f32)], v([1f32, 0.0, 0.0, 3.0]));
}
