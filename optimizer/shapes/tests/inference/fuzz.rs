//! Every op, with random attrs and inputs.

use grapline_ir::{AttrValue, DType, Op, PartialShape, Tensor, Value};
use grapline_shapes::has_shape_function;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::builder::{Builder, function, library, shape};

const INTS: [i64; 14] = [0, 0, 1, 1, 1, 1, 2, 2, 3, -1, -2, 1 << 31, i64::MAX, i64::MIN];
const TEXTS: [&str; 9] = ["SAME", "VALID", "EXPLICIT", "NHWC", "NCHW", "HWIO", "ab,bc->ac", "...a,a...->...", "é->"];

struct Rng(TestRunner);

impl Rng {
    fn below(&mut self, bound: usize) -> usize {
        (0..bound).new_tree(&mut self.0).unwrap().current()
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn ints(&mut self, lengths: &[usize]) -> Vec<i64> {
        (0..self.pick(lengths)).map(|_| self.pick(&INTS)).collect()
    }

    fn attr(&mut self, name: &str, kind: &str) -> AttrValue {
        match kind {
            _ if self.below(50) == 0 => AttrValue::EmptyList,
            "int" if name == "N" => (self.below(4) as i64).into(),
            "int" => self.pick(&INTS).into(),
            "bool" => (self.below(2) == 0).into(),
            "type" => self.pick(&[DType::I32, DType::I64, DType::Bool, DType::F32]).into(),
            "string" if name == "padding" => self.pick(&TEXTS[..3]).into(),
            "string" if name == "data_format" => self.pick(&TEXTS[3..5]).into(),
            "string" => self.pick(&TEXTS).into(),
            "shape" => shape(&self.ints(&[0, 1, 2])),
            "func" => function("missing"),
            "list(int)" => self.ints(&[0, 1, 4, 4, 4, 5, 5, 8]).into(),
            "list(type)" => vec![DType::I32; self.below(3)].into(),
            "list(shape)" => vec![PartialShape(Some(self.ints(&[0, 2]))); self.below(3)].into(),
            _ => AttrValue::EmptyList,
        }
    }

    fn source(&mut self, b: &mut Builder) -> Value {
        let values = self.ints(&[0, 1, 1, 2, 3, 4, 4, 4, 5, 8]);
        match (self.below(4), values.len()) {
            (0, 1) => b.constant(Tensor::scalar(values[0])),
            (0, 4 | 8) => b.constant(Tensor::new(&[values.len() / 2, 2], values)),
            (0 | 1, _) => b.constant(Tensor::vector(values)),
            _ => b.input(&values),
        }
    }
}

#[test]
fn random_graphs_never_panic_and_leave_well_formed_facts() {
    let (mut rng, program) = (Rng(TestRunner::deterministic()), library(Vec::new()));
    for _ in 0..60 {
        let mut b = Builder::new();
        let mut values: Vec<_> = (0..300).map(|_| rng.source(&mut b)).collect();
        for &op in Op::all().iter().filter(|&&op| has_shape_function(op) && !op.writes_in_place()) {
            let declared = &op.signature().unwrap().definition().attr;
            let attrs: Vec<_> = declared.iter().map(|a| (a.name.as_str(), rng.attr(&a.name, &a.r#type))).collect();
            let value = b.with(op, &[], &attrs);
            let count = b.graph[value.node].input_count().unwrap_or(1).min(20) + usize::from(rng.below(50) == 0);
            (0..count).for_each(|_| b.graph.push_input(value.node, rng.pick(&values)));
            values.push(value.node.output(rng.pick(&[0, 0, 0, 1])));
        }
        let mut shapes = b.infer();
        for value in values {
            shapes.refresh(&b.graph, &program, value.node);
            let fact = shapes.of(value);
            assert!(fact.dims().unwrap_or_default().iter().all(|&size| shapes.is_nonnegative(size)));
            if let Some(elements) = fact.elements() {
                assert_eq!(fact.known_shape().unwrap().iter().product::<usize>(), elements.len());
            }
        }
    }
}
