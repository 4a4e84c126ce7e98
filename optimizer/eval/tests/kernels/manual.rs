//! The manual's table of ops is true.

use grapline_eval::{is_exact, supported_ops};
use grapline_ir::{Op, Operation, Tensor};
use num_complex::Complex32;

use crate::s;

fn when_exact(op: Op) -> &'static str {
    let exact = |input: Tensor, count| is_exact(&Operation::new(op), &vec![input; count]);
    [
        (exact(s(Complex32::ONE), 3), "always"),
        (exact(s(1f32), 3), "unless complex"),
        (exact(s(1f32), 2), "on integers, or two inputs"),
        (exact(s(1), 3), "on integers"),
    ]
    .into_iter()
    .find_map(|(is_exact, words)| is_exact.then_some(words))
    .unwrap_or("never")
}

#[test]
fn it_lists_each_supported_op_under_its_exactness() {
    let manual = include_str!("../../../../docs/kernels.md");
    let section = manual.split("\n## ").find(|section| section.starts_with("Ops")).unwrap();
    let mut listed = Vec::new();
    for row in section.lines().filter(|line| line.starts_with('|')).skip(2) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        listed.extend(cells[3].split(", ").map(|name| (name, cells[2])));
    }
    listed.sort_unstable();
    assert_eq!(listed, supported_ops().map(|op| (op.name(), when_exact(op))).collect::<Vec<_>>());
}
