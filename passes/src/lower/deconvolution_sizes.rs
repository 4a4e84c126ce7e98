use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "deconvolution-sizes",
    summary: "Adds the batch and the channels to the `input_sizes` of a Conv2DBackpropInput that has only the height and the width.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Conv2DBackpropInput]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let [sides, filter, data] = graph.operands(root)?;
    ensure(graph.fact(sides).known_shape().is_some_and(|it| it[..] == [2]), "it is rejected for another reason")?;
    let (mut patch, dtype) = (Patch::new(), graph.dtype(data)?);
    let of_ints = |op| Operation::new(op).with("T", DType::I32);
    let mut size = |tensor: Value, axis: i64| -> Result<Operand, Miss> {
        let shape = patch.add("shape", Operation::new(Op::Shape).with("T", dtype), [tensor]);
        let begin = patch.constant("axis", constants::int_vector(&[axis])?);
        let one = patch.constant("count", constants::int_vector(&[1])?);
        Ok(patch.add("size", of_ints(Op::Slice).with("Index", DType::I32), [shape, begin, one]))
    };
    let mut parts = vec![size(data, 0)?, sides.into(), size(filter, 2)?];
    if graph[root].is_channels_first() {
        parts.swap(1, 2);
    }
    parts.push(patch.constant("axis", Tensor::scalar(0i32)));
    let sizes = patch.add("sizes", of_ints(Op::ConcatV2).with("N", 3), parts);
    Ok(patch.replace_root(graph[root].operation().clone(), [sizes, filter.into(), data.into()]))
}
