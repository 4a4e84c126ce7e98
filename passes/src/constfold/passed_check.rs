use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "passed-check",
    summary: "Removes an Assert, EnsureShape or CheckNumerics that can never fail.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Assert, Op::EnsureShape, Op::CheckNumerics, Op::CheckNumericsV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ensure(graph.effect(root) == Effect::Checks, "it does more than check")?;
    let checked = graph[root].inputs()[0];
    ensure(!graph.is_volatile(checked), "it reads a variable")?;
    let patch = match graph[root].op() {
        Op::Assert => {
            let condition = graph.tensor(checked)?;
            let holds = condition.elements::<Bool>().is_some_and(|bits| condition.rank() == 0 && bits[0].get());
            ensure(holds, "it always fails")?;
            Patch::new().replace_root(Operation::new(Op::NoOp), [] as [Operand; 0])
        }
        Op::EnsureShape => {
            if let Some(wanted) = &graph[root].shape("shape").or_miss("it names no shape")?.0 {
                let dims = graph.dims(checked)?;
                let fits = dims.iter().zip(wanted).all(|(dim, &size)| size < 0 || dim.known() == Some(size));
                ensure(fits && dims.len() == wanted.len(), "the shape is not known to fit")?;
            }
            Patch::forward(checked)
        }
        _ => {
            ensure(constants::is_finite(graph.constant(checked)?), "it always fails")?;
            Patch::forward(checked)
        }
    };
    Ok(patch.preserves_effects())
}
