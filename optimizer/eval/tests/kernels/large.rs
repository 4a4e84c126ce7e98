//! Tensors that span many blocks and threads, against plain loops.

use grapline_ir::{DType, Op, Operation, Tensor};

use crate::{run, run_with, s, v};

const ROWS: usize = 701;
const COLUMNS: usize = 773;

fn value(row: usize, column: usize) -> i32 {
    (row * 7919 + column * 31) as i32 % 1009 - 500
}

fn matrix(rows: usize, columns: usize, element: impl Fn(usize, usize) -> i32) -> Tensor {
    Tensor::new(&[rows, columns], (0..rows * columns).map(|at| element(at / columns, at % columns)).collect())
}

/// At an odd address, as a weight in a file may be.
fn input() -> Tensor {
    let bytes = bytes::Bytes::from([&[0][..], matrix(ROWS, COLUMNS, value).bytes().unwrap()].concat());
    Tensor::from_bytes(DType::I32, &[ROWS, COLUMNS], bytes.slice(1..)).unwrap()
}

#[test]
fn broadcasts_transposes_and_gathers() {
    let column = matrix(ROWS, 1, |row, _| row as i32);
    assert!(run(Op::Sub, &[input(), column]) == Ok(matrix(ROWS, COLUMNS, |row, at| value(row, at) - row as i32)));
    assert!(run(Op::Transpose, &[input(), v([1, 0])]) == Ok(matrix(COLUMNS, ROWS, |column, row| value(row, column))));
    let reversed = Ok(matrix(ROWS, COLUMNS, |row, column| value(row, COLUMNS - 1 - column)));
    assert!(run(Op::ReverseV2, &[input(), v([1])]) == reversed);
    assert!(run(Op::GatherV2, &[input(), Tensor::vector((0..COLUMNS as i32).rev().collect()), s(1)]) == reversed);
}

#[test]
fn reductions_along_each_axis() {
    let down: Vec<i32> = (0..COLUMNS).map(|column| (0..ROWS).map(|row| value(row, column)).sum()).collect();
    let across: Vec<i32> = (0..ROWS).map(|row| (0..COLUMNS).map(|column| value(row, column)).sum()).collect();
    let floats = |x: Tensor| run_with(Operation::new(Op::Cast).with("DstT", DType::F64), &[x]).unwrap();
    let total = s(down.iter().sum::<i32>());
    for (axes, want) in [(s(0), Tensor::vector(down)), (s(1), Tensor::vector(across)), (v([0, 1]), total)] {
        assert!(run(Op::Sum, &[floats(input()), axes.clone()]) == Ok(floats(want.clone())));
        assert!(run(Op::Sum, &[input(), axes]) == Ok(want));
    }
}

#[test]
fn a_large_matmul() {
    let want = matrix(11, COLUMNS, |row, column| (0..ROWS).map(|step| value(row, step) * value(step, column)).sum());
    assert!(run(Op::MatMul, &[matrix(11, ROWS, value), input()]) == Ok(want));
}

#[test]
fn reshapes_and_leading_slices_share_bytes() {
    let (x, address) = (input(), |x: &Tensor| x.bytes().unwrap().as_ptr());
    assert_eq!(address(&run(Op::Reshape, &[x.clone(), v([-1])]).unwrap()), address(&x));
    assert_eq!(address(&run(Op::Slice, &[x.clone(), v([0, 0]), v([9, -1])]).unwrap()), address(&x));
}
