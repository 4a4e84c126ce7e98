use grapline_rewrite::Rewiring;

use super::{gather_row, handle_users};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "array-rows",
    summary: "Replaces a TensorArray that is only unstacked from one tensor and then read with a Gather from that tensor.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Ops(&[Op::TensorArrayV3]), propose),
};

fn propose(graph: &Editor, array: NodeId) -> Result<Patch, Miss> {
    let users = handle_users(graph, array.into(), &[Op::Enter])?;
    ensure(users.iter().all(|&id| graph[id].matches_signature()), "a user does not fit its op's signature")?;
    let (reads, others): (Vec<_>, Vec<_>) = users.into_iter().partition(|&id| graph[id].op() == Op::TensorArrayReadV3);
    let [scatter] = others[..] else { return Err(Miss("it is not write-once, then read")) };
    ensure(graph[scatter].op() == Op::TensorArrayScatterV3 && !reads.is_empty(), "it is not write-once, then read")?;
    let ([size], [handle, indices, rows, flow]) = (graph.operands(array)?, graph.operands(scatter)?);
    ensure(
        [handle, flow] == [array.into(), array.output(1)] && !graph[scatter].is_preserved(),
        "its flow tensor is nonstandard",
    )?;
    for &read in &reads {
        let [handle, _, flow] = graph.operands(read)?;
        ensure(
            outside(graph, handle) == array.into() && outside(graph, flow) == scatter.into(),
            "its flow tensor is nonstandard",
        )?;
    }
    let dtype = graph.dtype(rows)?;
    let gather = gather_row(dtype).filter(|_| !graph.is_volatile(rows));
    let gather = gather.or_miss("its elements are not numbers, or belong to a variable")?;
    // An element that was never written reads as zeros, where a `Gather` would fail.
    let count = graph.dims(rows)?.first().copied().or_miss("it is filled from a scalar")?;
    ensure(graph.fact(size).elements() == Some(&[count]), "it may have more elements than there are rows")?;
    ensure(counts_from_zero(graph, indices), "the rows may be in another order")?;
    ensure(!graph.keeps_gradients(), "TensorFlow derives the TensorArray's gradient from its structure")?;
    graph.check_target_has(Op::Gather)?;

    let mut rewiring = Rewiring::default();
    let (identity, name) =
        (Operation::new(Op::Identity).with("T", dtype), |id: NodeId| format!("{}/rows", graph[id].name()));
    let controls = rewiring.control_sources(&graph.lost_dependencies(scatter, &[rows], &[scatter, array]), scatter);
    let rows = rewiring.add(scatter, name(scatter), identity, &[rows.into()], &controls);
    for read in reads {
        let [_, index, flow] = graph.operands(read)?;
        let enters = std::iter::successors(Some(flow.node), |&id| Some(graph[id].inputs().first()?.node));
        let enters = Vec::from_iter(enters.take_while(|&id| id != scatter));
        let entered = enters.into_iter().rev().fold(rows, |outside, enter| {
            rewiring.add(enter, name(enter), graph[enter].operation().clone().with("T", dtype), &[outside], &[])
        });
        let controls = Vec::from_iter(graph[read].controls().map(Operand::from));
        rewiring.replace(read, gather.clone(), &[entered, index.into()], &controls);
    }
    Ok(rewiring.into())
}

/// The source of `value` outside its loops, looking through invariant `Enter` nodes without control inputs.
fn outside(graph: &Editor, mut value: Value) -> Value {
    let is_bare = |id: NodeId| graph[id].is_constant_enter() && graph[id].controls().len() == 0;
    while graph.producer(value, &[Op::Enter]).is_ok_and(is_bare) {
        value = graph[value.node].inputs()[0];
    }
    value
}

fn counts_from_zero(graph: &Editor, indices: Value) -> bool {
    match graph.producer(indices, &[Op::Range]).and_then(|range| graph.operands(range)) {
        Ok([start, _, step]) => graph.int(start) == Ok(0) && graph.int(step) == Ok(1),
        Err(_) => {
            let indices = graph.tensor(indices).ok().and_then(|indices| indices.to_ints());
            indices.is_some_and(|indices| (0..).zip(indices).all(|(expected, index)| expected == index))
        }
    }
}
