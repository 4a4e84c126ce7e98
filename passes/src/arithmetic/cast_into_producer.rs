use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "cast-into-producer",
    summary: "Folds an integer Cast into the output dtype of the Shape, Size, ArgMax or ArgMin before it.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Cast]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input] = graph.operands(root)?;
    let producer = graph.sole_producer(input, &[Op::Shape, Op::Size, Op::ArgMax, Op::ArgMin])?;
    let (node, wanted) = (&graph[producer], graph.dtype(root.into())?);
    ensure(matches!(wanted, DType::I32 | DType::I64), "it does not cast to int32 or int64")?;
    let attr = if matches!(node.op(), Op::Shape | Op::Size) {
        ensure(wanted == DType::I64, "a size may not fit in 32 bits")?;
        "out_type"
    } else {
        let [tensor, axis] = graph.operands(producer)?;
        let size = graph.dims(tensor)?[shapes::axis_of(graph, tensor, graph.int(axis)?)?].known();
        let fits = size.is_some_and(|size| i32::try_from(size).is_ok());
        ensure(fits && matches!(graph.dtype(input)?, DType::I32 | DType::I64), "an index may not fit in both dtypes")?;
        "output_type"
    };
    Ok(Patch::new().replace_root(node.operation().clone().with(attr, wanted), node.inputs().iter().copied()))
}
