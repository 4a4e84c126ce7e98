//! A classifier reads one token of its last layer, and a generator the logits of the last one.

mod region;
mod rows;
mod selection;

use self::{region::Region, selection::Selection};
use super::check_runs_in_tensorflow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "read-rows",
    summary: "Moves a slice or a gather before the matrix products and row-wise ops that only it reads, so that the other rows are never computed. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::StridedSlice, Op::Slice, Op::GatherV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let input = *graph[root].inputs().first().or_miss("it has the wrong number of inputs")?;
    let dtype = graph.dtype(input)?;
    ensure(matches!(dtype, DType::F32 | DType::F64), "its dtype is not float32 or float64")?;
    ensure(graph.is_pure(input.node) && graph.constant(input).is_err(), "its input is not computed by a pure op")?;
    let selection = Selection::of(graph, root)?;
    check_runs_in_tensorflow(graph, root)?;
    let (mut patch, selected) = Region::find(graph, root, &selection)?.copy()?;
    if !selection.drops_axis {
        return Ok(patch.with_output(selected));
    }
    let axis = graph.dims(input)?.len() - 1 - selection.axes_after;
    let squeeze = Operation::new(Op::Squeeze).with("T", dtype).with("squeeze_dims", vec![axis as i64]);
    let result = patch.add("row", squeeze, [selected]);
    Ok(patch.with_output(result))
}
