//! Random attrs and inputs never make a kernel panic, hang or violate its signature.

use std::panic::{AssertUnwindSafe, catch_unwind};

use grapline_eval::{EvalError, Limits, can_run, evaluate, run, supports};
use grapline_ir::{AttrValue, DType, Op, Operation, PartialShape, Tensor};

use crate::{run_with, typed};

const TRIALS: usize = 600;
const SMALL: &[i64] = &[0, 0, 0, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2];
const EXTREME: &[i64] = &[i64::MIN, i64::MAX, i32::MIN as i64, i32::MAX as i64, 1 << 32, 1 << 50, 1 << 20];
const EQUATIONS: &[&str] = &["ab,bc->ac", "...a,...a->...", "aa->a", "a->aa", "ab,b->", "a...->...aa", ",->", "a..b"];
const WORDS: &[&str] = &["", "NHWC", "NCHW", "NDHWC", "REFLECT", "SYMMETRIC", "SCALED", "MIN_FIRST", "LEFT_RIGHT", "é"];

struct Rng(u64);

impl Rng {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn int(&mut self) -> i64 {
        if self.below(12) == 0 { self.pick(EXTREME) } else { self.pick(SMALL) }
    }

    fn dtype(&mut self) -> DType {
        if self.below(3) == 0 { self.pick(DType::ALL) } else { self.pick(&[DType::I32, DType::I64, DType::F32]) }
    }

    fn shape(&mut self) -> Vec<usize> {
        let mut shape: Vec<_> =
            (0..self.pick(&[0, 0, 0, 1, 1, 1, 2, 2, 3, 4])).map(|_| self.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 4])).collect();
        if shape.contains(&0) && self.below(2) == 0 {
            shape.insert(self.below(shape.len() + 1), self.pick(&[1 << 31, 1 << 45]));
        }
        shape
    }

    fn tensor(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let values: Vec<_> = (0..shape.iter().product()).map(|_| self.int()).collect();
        let longs = Tensor::new(shape, values.clone());
        match dtype.size() {
            None => Tensor::from_strings(shape, values.iter().map(|x| x.to_string().into()).collect()).unwrap(),
            Some(size) => run_with(Operation::new(Op::Cast).with("DstT", dtype), &[longs]).unwrap_or_else(|_| {
                Tensor::from_words(dtype, shape, (0..values.len() * size).map(|_| self.below(256) as u8).collect())
                    .unwrap()
            }),
        }
    }

    fn attr(&mut self, name: &str, kind: &str) -> AttrValue {
        match kind {
            _ if self.below(60) == 0 => AttrValue::EmptyList,
            "type" => self.dtype().into(),
            "int" => self.int().into(),
            "bool" => (self.below(2) == 0).into(),
            "float" => self.pick(&[0.0, -1.0, 2.5, f32::NAN, f32::INFINITY]).into(),
            "string" if name == "padding" => self.pick(&["SAME", "VALID", "EXPLICIT"]).into(),
            "string" => self.pick(if name == "equation" { EQUATIONS } else { WORDS }).into(),
            "shape" => PartialShape(Some(vec![self.int()])).into(),
            "list(type)" => vec![self.dtype()].into(),
            "list(int)" if name == "explicit_paddings" => vec![0, 0, self.int(), 1, 2, self.int(), 0, 0].into(),
            "list(int)" if self.below(4) > 0 => vec![1, self.int().max(1), self.int().max(1), 1].into(),
            _ => vec![self.int(), self.int()].into(),
        }
    }

    /// Mostly with the dtypes and input count that the op takes, so that its kernel is reached.
    fn call(&mut self, op: Op) -> (Operation, Vec<Tensor>) {
        let (signature, mut operation) = (op.signature().unwrap(), Operation::new(op));
        for attr in &signature.definition().attr {
            if attr.default_value.is_none() || self.below(2) == 0 {
                let mut values = (0..9).map(|_| self.attr(&attr.name, &attr.r#type));
                let is_allowed = |x: &_| !matches!(x, AttrValue::Type(dtype) if !signature.allows(&attr.name, *dtype));
                operation = operation.with(&attr.name, values.find(is_allowed).unwrap_or(DType::QU8.into()));
            }
        }
        let count = operation.input_count().filter(|&count| count < 9 && self.below(30) > 0).unwrap_or(self.below(4));
        let mut shape = self.shape();
        let mut input = |index| {
            if self.below(3) > 0 {
                shape = self.shape();
            }
            let dtype = operation.input_type(index).unwrap_or(DType::I32);
            self.tensor(dtype, &shape)
        };
        let inputs: Vec<_> = (0..count).map(&mut input).collect();
        (if self.below(9) == 0 { typed(operation, &inputs) } else { operation }, inputs)
    }
}

#[test]
fn folding_random_inputs_fails_or_returns_the_declared_types() {
    fuzz(Op::all().iter().copied().filter(|&op| supports(op)).collect(), evaluate);
}

#[test]
fn running_random_inputs_fails_or_returns_the_declared_types() {
    let ops = Op::all().iter().copied().filter(|&op| can_run(op)).collect();
    fuzz(ops, |operation, inputs, mut limits| run(operation, inputs, &mut limits));
}

type Kernel = fn(&Operation, &[Tensor], Limits) -> Result<Vec<Tensor>, EvalError>;

fn fuzz(ops: Vec<Op>, kernel: Kernel) {
    let (mut rng, mut results) = (Rng(1), 0);
    for &op in &ops {
        for _ in 0..TRIALS {
            let (operation, inputs) = rng.call(op);
            let run = || kernel(&operation, &inputs, Limits { max_bytes: 1 << 16, max_work: 1 << 18 });
            let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| panic!("{operation:?} on {inputs:?}"));
            if let Ok(outputs) = result {
                let declared = (0..operation.output_count().unwrap()).map(|port| operation.output_type(port).unwrap());
                assert!(outputs.iter().map(Tensor::dtype).eq(declared), "{operation:?} on {inputs:?}");
                results += 1;
            }
        }
    }
    assert!(results > ops.len() * TRIALS / 10, "only {results} calls got through a kernel");
}
