use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "cast-chain",
    summary: "Removes a Cast to the same dtype, and the first of two Casts if it is lossless.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Cast, Op::Bitcast]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input] = graph.operands(root)?;
    let (middle, last) = (graph.dtype(input)?, graph.dtype(root.into())?);
    if middle == last {
        return Ok(Patch::forward(input));
    }
    ensure(graph[root].op() == Op::Cast, "it changes the dtype")?;
    let inner = graph.producer(input, &[Op::Cast])?;
    let [source] = graph.operands(inner)?;
    let first = graph.dtype(source)?;
    ensure(holds_every_value(middle, first), "the first Cast may be lossy")?;
    if first == last {
        return Ok(Patch::forward(source));
    }
    // Other conversions round twice on the way, or are undefined for some values and not in the same way.
    let is_direct = matches!(last, DType::F32 | DType::F64 | DType::Bool)
        || last.is_integer() && (middle.is_integer() || first == DType::Bool);
    ensure(is_direct && graph[root].flag("Truncate") == Some(false), "one Cast might give another result")?;
    Ok(Patch::new().replace_root(graph[root].operation().clone().with("SrcT", first), [source]))
}

fn holds_every_value(wide: DType, narrow: DType) -> bool {
    use DType::*;
    match narrow {
        Bool => wide.is_integer() || wide.is_float(),
        F16 | BF16 => matches!(wide, F32 | F64),
        F32 => wide == F64,
        _ if narrow.is_integer() && wide.is_integer() => {
            wide.size() > narrow.size() && (wide.is_signed_integer() || !narrow.is_signed_integer())
        }
        I8 | U8 => wide.is_float(),
        I16 | U16 => matches!(wide, F32 | F64),
        I32 | U32 => wide == F64,
        _ => false,
    }
}
