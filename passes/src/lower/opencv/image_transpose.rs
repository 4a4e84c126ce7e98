use grapline_target::Cause;

use grapline_eval::geometry::normalize_axis;

use super::{at_misreadings, identity_pool, transposed};
use crate::{
    lower::reshapes::{ONE, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "image-transpose",
    summary: "Rewrites a 4-D Transpose that OpenCV would ignore as a 5-D one, or as two that it supports. It may turn -0.0 into 0.0.",
    numerics: Numerics::Safe,
    action: Action::Graph(|graph, rule| {
        at_misreadings(graph, rule, |op, cause| (op, cause) == (Op::Transpose, Cause::Reordered), propose);
    }),
};

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let Ok(order) = perm::of_transpose(graph, root) else { return counted_from_start(graph, root) };
    let (mut patch, source) = (Patch::new(), graph[root].inputs()[0]);
    let result = match order[..] {
        [0, 2, 1, 3] => with_sides_swapped(&mut patch, source.into()),
        [_, _, _, _] => {
            let longer =
                reshaped(&mut patch, source.into(), DType::F32, &[&[ONE], &sizes(graph, source)?[..]].concat())?;
            let order = Vec::from_iter([0].into_iter().chain(order.iter().map(|axis| axis + 1)));
            let moved = transposed(&mut patch, longer, &order);
            reshaped(&mut patch, moved, DType::F32, &sizes(graph, root.into())?)?
        }
        _ => return Err(Miss("it does not have four axes")),
    };
    Ok(patch.with_output(result))
}

/// Exchanges the height and the width, by the two permutations that OpenCV has for it.
pub(super) fn with_sides_swapped(patch: &mut Patch, image: Operand) -> Operand {
    let image = patch.add("image", identity_pool(), [image]);
    let planes = transposed(patch, image, &[0, 3, 2, 1]);
    transposed(patch, planes, &[0, 2, 3, 1])
}

fn counted_from_start(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [source, order] = graph.operands(root)?;
    let order = graph.ints(order)?;
    ensure(order.iter().any(|&axis| axis < 0), "it is rejected for another reason")?;
    let order: Option<Vec<_>> = order.iter().map(|&axis| normalize_axis(axis, order.len())).collect();
    let mut patch = Patch::new();
    let order = patch.constant("order", perm::to_tensor(&order.or_miss("an axis is out of range")?));
    Ok(patch.replace_root(graph[root].operation().clone().with("Tperm", DType::I32), [source.into(), order]))
}
