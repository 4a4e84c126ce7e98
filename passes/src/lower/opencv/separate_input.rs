use grapline_target::Cause;

use super::{at_misreadings, transposed, typed};
use crate::prelude::*;

pub(crate) const RULE: Rule = Rule {
    name: "separate-input",
    summary: "Inserts a Mul by 1, a no-op Transpose or a copy of a constant where OpenCV would fuse a node with its input, treat the input as an image, or overwrite it.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

fn is_wanted(_: Op, cause: Cause) -> bool {
    matches!(
        cause,
        Cause::Merged(_) | Cause::UnreadInput(_) | Cause::Epsilon | Cause::TakenForImage | Cause::SharedConstant(_)
    )
}

fn propose(graph: &Editor, root: NodeId, cause: Cause) -> Result<Patch, Miss> {
    let (mut patch, inputs) = (Patch::new(), graph[root].inputs());
    let computed_from = |first: usize| {
        (first..inputs.len()).find(|&index| graph.constant(inputs[index]).is_err()).or_miss("its inputs are constants")
    };
    let index = match cause {
        Cause::SharedConstant(index) | Cause::UnreadInput(index) => index,
        Cause::Merged(index) => computed_from(index)?,
        _ => computed_from(0)?,
    };
    let input = inputs[index];
    let separate = match cause {
        Cause::SharedConstant(_) => patch.constant("weights", graph.constant(input)?.clone()),
        Cause::TakenForImage => transposed(&mut patch, input.into(), &Vec::from_iter(0..graph.dims(input)?.len())),
        _ => {
            let one = patch.constant("one", Tensor::scalar(1f32));
            patch.add("separate", typed(Op::Mul), [input.into(), one])
        }
    };
    let inputs = inputs.iter().enumerate().map(|(at, &input)| if at == index { separate } else { input.into() });
    Ok(patch.replace_root(graph[root].operation().clone(), inputs).allow_growth())
}
