use grapline_target::Cause;

use super::{at_misreadings, typed};
use crate::{
    lower::reshapes::{ONE, pixels, product, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "pooled-reduction",
    summary: "Reshapes a Mean, Sum or Max to reduce the spatial axes or the channels of an image, the only axes that OpenCV reduces. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

fn is_wanted(op: Op, cause: Cause) -> bool {
    matches!(op, Op::Mean | Op::Sum | Op::Max) && matches!(cause, Cause::Axes | Cause::Untested)
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let [source, axes] = graph.operands(root)?;
    let axes = graph.ints(axes)?.into_iter().map(|axis| shapes::axis_of(graph, source, axis));
    let mut axes = axes.collect::<Result<Vec<_>, _>>()?;
    axes.sort_unstable();

    let (mut patch, mut result, mut left) = (Patch::new(), source.into(), sizes(graph, source)?);
    let mut held = left.clone();
    for run in axes.chunk_by(|a, b| a + 1 == *b) {
        let (first, end) = (run[0], run[run.len() - 1] + 1);
        let [outer, reduced, inner] = [&left[..first], &left[first..end], &left[end..]].map(product);
        let (view, along) = match (&left[..], run) {
            _ if reduced == ONE => continue,
            ([_, _, _, _], [1..=3] | [1, 2]) => (left.clone(), run),
            _ if inner == ONE => (pixels(outer, reduced).into(), &[3][..]),
            _ => (vec![outer, reduced, ONE, inner], &[1][..]),
        };
        if view != held {
            result = reshaped(&mut patch, result, DType::F32, &view)?;
        }
        let axes = constants::int_vector(&Vec::from_iter(along.iter().map(|&axis| axis as i64)))?;
        let axes = patch.constant("axes", axes);
        result = patch.add("pooled", typed(graph[root].op()).with("keep_dims", true), [result, axes]);
        held = view;
        along.iter().for_each(|&axis| held[axis] = ONE);
        left[first..end].fill(ONE);
    }
    let wanted = sizes(graph, root.into())?;
    if wanted != held || result == source.into() {
        result = reshaped(&mut patch, result, DType::F32, &wanted)?;
    }
    Ok(patch.with_output(result))
}
