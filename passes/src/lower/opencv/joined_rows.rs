use grapline_target::Cause;

use super::{at_misreadings, concatenated};
use crate::{
    lower::reshapes::{pixels, product, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "joined-rows",
    summary: "Turns a Pack, or a ConcatV2 whose axis OpenCV would misread, into a ConcatV2 along the channels of 1x1 images.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

fn is_wanted(op: Op, cause: Cause) -> bool {
    matches!(op, Op::ConcatV2 | Op::Pack) && matches!(cause, Cause::Axes | Cause::Reordered | Cause::Storage)
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (pieces, axis) = ops::joined_inputs(graph, root)?;
    let (axis, wanted) = (shapes::axis_of(graph, root.into(), axis)?, sizes(graph, root.into())?);
    let (mut patch, mut rows) = (Patch::new(), Vec::new());
    for &piece in pieces {
        let own = sizes(graph, piece)?;
        let width = product(own.get(axis..).or_miss("its operands have different ranks")?);
        rows.push(match (graph.constant(piece), width) {
            (Ok(constant), Some(width)) => {
                let shape = [constant.count() / width as usize, 1, 1, width as usize];
                patch.constant("rows", graph.tensor(piece)?.reshaped(&shape).or_miss("a constant is damaged")?)
            }
            _ => reshaped(&mut patch, piece.into(), DType::F32, &pixels(product(&wanted[..axis]), width))?,
        });
    }
    let joined = if let [only] = rows[..] { only } else { concatenated(&mut patch, rows, 3) };
    let result = reshaped(&mut patch, joined, DType::F32, &wanted)?;
    Ok(patch.with_output(result))
}
