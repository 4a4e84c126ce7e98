use super::{check_refused, with_op_version};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "older-op",
    summary: "Turns AddV2, ConcatV2, GatherV2, PadV2, SplitV, MaxPoolV2, StatelessIf and others into their other version, where that is equivalent.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| other_version(op).is_some()), propose),
};

fn other_version(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        Add => AddV2,
        AddV2 => Add,
        CheckNumericsV2 => CheckNumerics,
        ConcatV2 => Concat,
        // It only avoids a copy.
        DisableCopyOnRead => NoOp,
        GatherV2 => Gather,
        MatrixDiagV3 => MatrixDiagV2,
        MatrixDiagPartV3 => MatrixDiagPartV2,
        MatrixSetDiagV3 => MatrixSetDiagV2,
        MaxPoolV2 => MaxPool,
        PadV2 => Pad,
        QuantizeAndDequantizeV4 => QuantizeAndDequantizeV2,
        SplitV => Split,
        StatelessCase => Case,
        StatelessIf => If,
        StatelessWhile => While,
        _ => return None,
    })
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    check_refused(graph, root)?;
    let node = &graph[root];
    let mut operation = with_op_version(node, other_version(node.op()).or_miss("it has no other version")?)?;
    let mut inputs = node.inputs().to_vec();
    match (node.op(), node.inputs()) {
        (ConcatV2, _) => {
            ensure(node.dtype("Tidx") == Some(DType::I32), "Concat takes only an int32 axis")?;
            inputs.rotate_right(1);
        }
        (DisableCopyOnRead, _) => inputs.clear(),
        (GatherV2, &[params, _, axis]) => {
            let is_first = shapes::is_same_axis(graph, params, graph.int(axis)?, 0);
            ensure(is_first && node.int("batch_dims") == Some(0), "Gather supports only axis 0, without batch_dims")?;
            inputs.pop();
        }
        (MatrixDiagV3 | MatrixDiagPartV3, &[_, diagonal, ..]) | (MatrixSetDiagV3, &[_, _, diagonal]) => {
            graph.int(diagonal).or_miss("the older op aligns several diagonals in its own way")?;
        }
        (MaxPoolV2, &[_, window, strides]) => {
            operation = operation.with("ksize", graph.ints(window)?).with("strides", graph.ints(strides)?);
            inputs.truncate(1);
        }
        (PadV2, &[_, _, filler]) => {
            let is_zero = constants::uniform_number(graph, filler).is_some_and(|number| number.to_bits() == 0);
            ensure(is_zero, "Pad fills only with zeros")?;
            inputs.pop();
        }
        (SplitV, &[value, sizes, axis]) => {
            let sizes = graph.ints(sizes)?;
            ensure(sizes.iter().all(|&size| size == sizes[0] && size >= 0), "Split makes only equal pieces")?;
            inputs = vec![axis, value];
        }
        _ => {}
    }
    // A check still checks, and a call runs the same functions.
    Ok(Patch::new().replace_root(operation, inputs).preserves_effects())
}
