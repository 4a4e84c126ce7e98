use super::{is_fast, typed};
use crate::{constants, prelude::*};

pub(super) const RULE: Rule = Rule {
    name: "constant-chain",
    summary: "Gathers the constants of `(x + a) - b` or `(x * a) * b` into one. Floats need `fast`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Add, Op::AddV2, Op::Sub, Op::Mul]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let outer = Step::of(graph, root)?;
    let is_product = graph[root].op() == Op::Mul;
    let kin: &[Op] = if is_product { &[Op::Mul] } else { &[Op::Add, Op::AddV2, Op::Sub] };
    let inner_node = graph.sole_producer(outer.variable, kin)?;
    let inner = Step::of(graph, inner_node)?;
    let dtype = graph.dtype(inner.variable)?;
    ensure(dtype.is_integer() || dtype.is_float() && is_fast(graph), "its type rounds at each step")?;
    let (a, b) = (graph.tensor(inner.constant)?, graph.tensor(outer.constant)?);
    let count = a.count().max(b.count());
    let op = match () {
        _ if is_product => Op::Mul,
        _ if inner.subtracts == outer.subtracts => Op::AddV2,
        _ => Op::Sub,
    };
    let gathered = constants::compute(&Operation::new(op).with("T", dtype), &[a, b])?;
    ensure(gathered.count() <= count, "the constants would broadcast each other")?;
    let mut patch = Patch::new();
    let gathered = patch.constant("gathered", gathered);
    Ok(patch.becoming(typed(graph, graph[inner_node].op(), inner.variable)?, [inner.variable.into(), gathered]))
}

/// `variable + constant`, `variable - constant` or `variable * constant`.
struct Step {
    variable: Value,
    constant: Value,
    subtracts: bool,
}

impl Step {
    fn of(graph: &Editor, id: NodeId) -> Result<Self, Miss> {
        let ([left, right], subtracts) = (graph.operands(id)?, graph[id].op() == Op::Sub);
        let (variable, constant) =
            if graph.constant(right).is_ok() || subtracts { (left, right) } else { (right, left) };
        graph.constant(constant)?;
        Ok(Self { variable, constant, subtracts })
    }
}
