use grapline_rewrite::{CallKind, body_of};

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unchanged-result",
    summary: "Replaces an output of a loop or a call with the input that its functions forward unchanged.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_call), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ensure(!graph.keeps_gradients(), "an Identity inside may have a custom gradient")?;
    let (node, library) = (&graph[root], graph.library());
    let (kind, functions) = CallKind::of(node).or_miss("it lacks an attr")?;
    let bodies = functions[usize::from(kind == CallKind::Loop)..].iter().map(|function| {
        let position = library.function_position(&function.name).filter(|&it| graph.calls().is_ordinary(library, it));
        position
            .map(|position| body_of(library, position))
            .or_miss("a function is opaque or generic, or has special attrs")
    });
    let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
    let source = |port| {
        let mut arguments = bodies.iter().map(|body| identities::returned_argument(body, port));
        let first = arguments.next()??;
        let is_same = arguments.all(|other| other == Some(first)) && (kind != CallKind::Loop || first == port);
        let input = *node.inputs().get(kind.skipped() + first).filter(|_| is_same)?;
        (graph.dtype_of(input) == node.output_type(port)).then_some(Operand::from(input))
    };
    let outputs: Vec<_> = (0..node.output_count().unwrap_or(0)).map(source).collect();
    ensure(outputs.iter().any(Option::is_some), "no output is an unchanged input")?;
    Ok(Patch::new().with_outputs(outputs).allow_partial())
}
