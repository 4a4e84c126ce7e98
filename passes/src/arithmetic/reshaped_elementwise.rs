use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "reshaped-elementwise",
    summary: "Cancels two Reshape ops around elementwise ops, which then run on the original shape.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Reshape]), propose),
};

const MAX_OPS: usize = 16;

/// Each element keeps its offset in memory, so even an approximate kernel returns the same bits.
fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input, _] = graph.operands(root)?;
    let op = graph[input.node].op();
    ensure(op.is_elementwise() || op == Op::BiasAdd, "its input is not elementwise")?;
    let (inner, outer) = (graph.dims(input)?, graph.dims(root.into())?);
    let mut region = Region { graph, inner, outer, patch: Patch::new(), copies: Vec::new() };
    let result = region.copy(input, 0)?;
    let is_inside = |id: NodeId| id == root || region.copies.iter().any(|&(original, _)| original == id);
    let is_private = |id: NodeId| !graph[id].is_preserved() && graph[id].uses().iter().all(|used| is_inside(used.node));
    ensure(region.copies.iter().all(|&(id, _)| is_private(id)), "a tensor between the two Reshapes has other users")?;
    Ok(region.patch.with_output(result))
}

/// The elementwise ops before the root, which work in the `inner` shape, and their copies in the `outer` one.
struct Region<'a> {
    graph: &'a Editor<'a>,
    inner: &'a [Dim],
    outer: &'a [Dim],
    patch: Patch,
    copies: Vec<(NodeId, Operand)>,
}

impl Region<'_> {
    fn copy(&mut self, value: Value, depth: usize) -> Result<Operand, Miss> {
        let (graph, node) = (self.graph, &self.graph[value.node]);
        if let Some(&(_, copy)) = self.copies.iter().find(|&&(original, _)| original == value.node) {
            return Ok(copy);
        }
        let dims = graph.dims(value)?;
        // An operand of lower rank is broadcast, so it does not determine the result's shape.
        let is_short = dims.len() < self.inner.len() && (dims.len() < self.outer.len() || dims.is_empty());
        if depth > 0 && is_short && self.inner.ends_with(dims) && self.outer.ends_with(dims) {
            return Ok(value.into());
        }
        ensure(dims == self.inner && graph.is_pure(value.node), "an operand is broadcast along an axis that changes")?;
        if node.op() == Op::Reshape && graph.dims(node.inputs()[0])? == self.outer {
            return Ok(node.inputs()[0].into());
        }
        let is_elementwise = node.op().is_elementwise()
            || node.op() == Op::BiasAdd
                && node.is_channels_last()
                && (2..=shapes::MAX_BIAS_ADD_RANK).contains(&self.outer.len());
        let is_real = node.inputs().len() == 1 || node.dtype("T").is_none_or(|dtype| !dtype.is_complex());
        ensure(is_elementwise && is_real, "an operand does not come from a tensor of the root's shape")?;
        ensure(depth + self.copies.len() < MAX_OPS, "there are too many ops between the two Reshapes")?;
        let operands: Vec<_> =
            node.inputs().iter().map(|&input| self.copy(input, depth + 1)).collect::<Result<_, _>>()?;
        let copy = self.patch.add(node.op().name(), ops::bare(node), operands);
        self.copies.push((value.node, copy));
        Ok(copy)
    }
}
