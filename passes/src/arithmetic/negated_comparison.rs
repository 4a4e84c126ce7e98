use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "negated-comparison",
    summary: "Turns `!(a == b)` into `a != b`, and integer `!(a < b)` into `a >= b`. At `fast`, the latter for floats too, ignoring NaN.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::LogicalNot]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    let [input] = graph.operands(root)?;
    let comparison = graph.sole_producer(input, Op::is_comparison)?;
    let operands: [_; 2] = graph.operands(comparison)?;
    let opposite = match graph[comparison].op() {
        Equal => NotEqual,
        NotEqual => Equal,
        Less => GreaterEqual,
        LessEqual => Greater,
        Greater => LessEqual,
        _ => Less,
    };
    let is_total = matches!(opposite, Equal | NotEqual) || graph.dtype(operands[0])?.is_integer();
    ensure(is_total || graph.allows(Numerics::Fast), "with NaN, a comparison and its opposite are both false")?;
    Ok(Patch::new().replace_root(graph[comparison].operation().clone().with_op(opposite), operands))
}
