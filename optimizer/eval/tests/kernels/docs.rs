//! The op tables in `docs/kernels.md` match the code.

use grapline_eval::{can_run, is_exact, supports};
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

/// The cells of each row of the table under a heading.
fn rows(heading: &str) -> impl Iterator<Item = Vec<&'static str>> {
    let docs = include_str!("../../../../docs/kernels.md");
    let section = docs.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.lines().filter(|line| line.starts_with('|')).skip(2).map(|row| row.split('|').map(str::trim).collect())
}

#[test]
fn it_lists_each_supported_op_under_its_exactness() {
    let mut listed = Vec::new();
    for cells in rows("Ops") {
        listed.extend(cells[3].split(", ").map(|name| (name, cells[2])));
    }
    listed.sort_unstable();
    let supported = Op::all().iter().filter(|&&op| supports(op));
    assert_eq!(listed, supported.map(|&op| (op.name(), when_exact(op))).collect::<Vec<_>>());
}

#[test]
fn it_lists_each_op_that_is_only_run() {
    let mut listed: Vec<_> = rows("Running models").flat_map(|cells| cells[2].split(", ")).collect();
    listed.sort_unstable();
    let only_run = Op::all().iter().filter(|&&op| can_run(op) && !supports(op));
    assert_eq!(listed, only_run.map(|op| op.name()).collect::<Vec<_>>());
}
