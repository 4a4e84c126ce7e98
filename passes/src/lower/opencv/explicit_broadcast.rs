use grapline_target::Cause;

use super::{at_misreadings, concatenated};
use crate::{
    lower::reshapes::{ONE, Size, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "explicit-broadcast",
    summary: "Broadcasts a non-constant operand by concatenating copies of it, where OpenCV would not broadcast it.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

/// The most operands that one Concat gets.
const MAX_COPIES: i64 = 4096;

fn is_wanted(op: Op, cause: Cause) -> bool {
    matches!(op, Op::Add | Op::AddV2 | Op::Sub | Op::Mul | Op::RealDiv) && cause == Cause::Broadcast
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (mut patch, wanted) = (Patch::new(), sizes(graph, root.into())?);
    let given: [Value; 2] = graph.operands(root)?;
    let mut operands = given.map(Operand::from);
    for (operand, value) in operands.iter_mut().zip(given).filter(|&(_, value)| graph.constant(value).is_err()) {
        *operand = broadcast(&mut patch, value.into(), sizes(graph, value)?, &wanted)?;
    }
    ensure(operands != given.map(Operand::from), "its computed operands have the result's shape")?;
    Ok(patch.replace_root(graph[root].operation().clone(), operands))
}

fn broadcast(patch: &mut Patch, mut tensor: Operand, mut own: Vec<Size>, wanted: &[Size]) -> Result<Operand, Miss> {
    if own.len() < wanted.len() {
        own.splice(..0, vec![ONE; wanted.len() - own.len()]);
        tensor = reshaped(patch, tensor, DType::F32, &own)?;
    }
    for axis in (0..own.len()).filter(|&axis| own[axis] == ONE) {
        let mut copies = wanted[axis].or_miss("the size to broadcast to is not known")?;
        while copies > 1 {
            let factor = (2..=16).rev().find(|factor| copies % factor == 0).unwrap_or(copies);
            ensure(factor <= MAX_COPIES, "it would take too many copies")?;
            tensor = concatenated(patch, vec![tensor; factor as usize], axis);
            copies /= factor;
        }
    }
    Ok(tensor)
}
