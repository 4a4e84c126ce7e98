use grapline_ir::{Dims, element_count};

use super::MAX_MATERIALIZED_BYTES;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "uniform-fill",
    summary: "Turns a Fill, ZerosLike or OnesLike of a known shape into a constant that stores its value once.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Fill, Op::ZerosLike, Op::OnesLike]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let is_off = graph.context().rewriter_config().experimental_disable_compressed_tensor_optimization;
    ensure(!is_off, "the config turns this off")?;
    let (shape, element): (Dims, Tensor) = if graph[root].op() == Op::Fill {
        let [dims, value] = graph.operands(root)?;
        ensure(graph.constant(dims)?.shape().len() == 1, "its shape is not a vector")?;
        ensure(graph.constant(value)?.shape().is_empty(), "its value is not a scalar")?;
        let shape = graph.ints(dims)?.into_iter().map(usize::try_from).collect::<Result<_, _>>();
        (shape.or_miss("a size is negative")?, graph.tensor(value)?)
    } else {
        let [like] = graph.operands(root)?;
        let element = constants::scalar_of(graph.dtype(like)?, u8::from(graph[root].op() == Op::OnesLike))?;
        (graph.fact(like).known_shape().or_miss("its shape is not known")?, element)
    };
    let bytes = element_count(&shape).and_then(|count| count.checked_mul(element.byte_size()));
    ensure(bytes.is_some_and(|bytes| bytes <= MAX_MATERIALIZED_BYTES), "the result is too large")?;
    Ok(Patch::constants([constants::filled(&shape, &element)?]))
}
