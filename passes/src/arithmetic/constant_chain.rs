use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "constant-chain",
    summary: "Combines the constants of `(x + a) - b` or `(x * a) * b`, for integers, or for floats if `b` is a power-of-two factor. At `fast`, for all floats.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Add, Op::AddV2, Op::Sub, Op::Mul]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let outer = Step::of(graph, root)?;
    let is_product = graph[root].op() == Op::Mul;
    let same_kind: &[Op] = if is_product { &[Op::Mul] } else { &[Op::Add, Op::AddV2, Op::Sub] };
    let inner_node = graph.sole_producer(outer.variable, same_kind)?;
    let inner = Step::of(graph, inner_node)?;
    let dtype = graph.dtype(inner.variable)?;
    let (a, b) = (graph.tensor(inner.constant)?, graph.tensor(outer.constant)?);
    let may_regroup =
        dtype.is_integer() || dtype.is_float() && graph.allows(Numerics::Fast) || is_product && rounds_once(&a, &b);
    ensure(may_regroup, "reassociating would change the rounding")?;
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
    Ok(patch
        .replace_root(ops::typed(graph, graph[inner_node].op(), inner.variable)?, [inner.variable.into(), gathered]))
}

/// Whether `(x * a) * b` has the bits of `x * (a * b)`: `b` only moves the exponent, and the same way as `a`, so that
/// one side overflows exactly when the other does.
fn rounds_once(a: &Tensor, b: &Tensor) -> bool {
    const MANTISSA: u64 = (1 << 52) - 1;
    let (Some(a), Some(&[b]), DType::F32 | DType::F64) = (a.to_floats(), b.to_floats().as_deref(), a.dtype()) else {
        return false;
    };
    let range = if b.abs() < 1.0 { 1e-18..=1.0 } else { 1.0..=1e18 };
    b.to_bits() & MANTISSA == 0 && range.contains(&b.abs()) && a.iter().all(|a| range.contains(&a.abs()))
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
