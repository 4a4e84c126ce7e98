//! The ops before a slice that nothing else needs, and their copies for the selected rows.

use super::{
    rows::{self, Place},
    selection::Selection,
};
use crate::prelude::*;

/// The editor follows gradients through only so many nodes. The rule applies again to the slices that it adds.
const MAX_NODES: usize = 60;
/// From here on the region ends at each product, so that it does not end inside an activation.
const ENOUGH_NODES: usize = 36;
/// Bounds the arithmetic between a `Shape` and the `Reshape` that it is for.
const MAX_SHAPE_NODES: usize = 16;

pub(super) struct Region<'a> {
    graph: &'a Editor<'a>,
    selection: &'a Selection,
    root: NodeId,
    /// Each node with its own place, and those of its inputs.
    nodes: FxHashMap<NodeId, (Place, Vec<Option<Place>>)>,
}

fn is_product(op: Op) -> bool {
    op.is_matmul() || matches!(op, Op::Einsum | Op::_FusedMatMul)
}

/// The copy of a `StopGradient`, as in a layer norm, stops the same gradient.
fn can_copy(graph: &Editor, id: NodeId) -> bool {
    let (node, is_plain) = (&graph[id], graph.effect(id) == Effect::Pure);
    graph.is_pure(id)
        || node.op() == Op::StopGradient && is_plain && !node.is_fed() && node.attr("_gradient_op_type").is_none()
}

impl<'a> Region<'a> {
    pub fn find(graph: &'a Editor<'a>, root: NodeId, selection: &'a Selection) -> Result<Self, Miss> {
        // A `Shape` that reads the region is usually for one of its `Reshape` ops. One that is not must bound it.
        let mut needed_shapes = Vec::new();
        loop {
            let region = Self::grow(graph, root, selection, &needed_shapes);
            let has_product = region.nodes.keys().any(|&id| is_product(graph[id].op()));
            ensure(has_product, "no matrix product before it is needed only for its rows")?;
            let consumers = region.nodes.keys().flat_map(|&id| graph[id].uses()).map(|used| used.node);
            let count = needed_shapes.len();
            needed_shapes.extend(consumers.filter(|&id| graph[id].op() == Op::Shape && !region.replaces_shape(id)));
            if needed_shapes.len() == count {
                return Ok(region);
            }
        }
    }

    fn grow(graph: &'a Editor<'a>, root: NodeId, selection: &'a Selection, needed_shapes: &[NodeId]) -> Self {
        let mut region = Self { graph, selection, root, nodes: FxHashMap::default() };
        let mut requests = FxHashMap::<NodeId, Vec<Place>>::default();
        let mut pending = std::collections::VecDeque::from([(graph[root].inputs()[0], region.first_place())]);
        while let Some((value, place)) = pending.pop_front() {
            let (id, node) = (value.node, &graph[value.node]);
            let requests = requests.entry(id).or_default();
            requests.push(place);
            let is_optional = |id: NodeId| graph[id].op() == Op::Shape && !needed_shapes.contains(&id);
            let is_private = node.uses().len() <= MAX_NODES
                && node.uses().iter().filter(|used| !is_optional(used.node)).count() == requests.len()
                && !node.is_preserved()
                && node.control_users().len() == 0;
            let limit = if is_product(node.op()) { ENOUGH_NODES } else { MAX_NODES };
            if is_private
                && region.nodes.len() < limit
                && requests.iter().all(|&other| other == place)
                && can_copy(graph, id)
                && node.device() == graph[root].device()
                && let Some(places) = rows::in_inputs(graph, id, place, selection.is_at_edge())
            {
                pending.extend(node.inputs().iter().zip(&places).filter_map(|(&input, &place)| Some((input, place?))));
                region.nodes.insert(id, (place, places));
            }
        }
        region
    }

    fn first_place(&self) -> Place {
        Place { axes_after: self.selection.axes_after, reshaped_by: None }
    }

    /// Whether the `Shape` is only for `Reshape` ops whose copies do not read it.
    fn replaces_shape(&self, shape: NodeId) -> bool {
        let graph = self.graph;
        let is_read_by_copy = |reshape: NodeId| {
            let mut inputs = self.nodes.iter().flat_map(|(&id, (_, places))| graph[id].inputs().iter().zip(places));
            inputs.any(|(input, place)| {
                place.is_some_and(|it| it.reshaped_by == Some(reshape)) && !self.nodes.contains_key(&input.node)
            })
        };
        let (mut later, mut next) = (vec![shape], 0);
        while let Some(&id) = later.get(next) {
            next += 1;
            let is_arithmetic = graph.is_pure(id) && graph.fact(id.into()).elements().is_some();
            if !is_arithmetic || graph[id].is_preserved() || later.len() + graph[id].uses().len() > MAX_SHAPE_NODES {
                return false;
            }
            let is_replaced =
                |id: NodeId| graph[id].op() == Op::Reshape && self.nodes.contains_key(&id) && !is_read_by_copy(id);
            later.extend(graph[id].uses().iter().map(|used| used.node).filter(|&id| !is_replaced(id)));
        }
        true
    }

    /// A patch that computes the selected rows of the root's input, with its rank.
    pub fn copy(&self) -> Result<(Patch, Operand), Miss> {
        let mut copier =
            Copier { region: self, patch: Patch::new(), copies: FxHashMap::default(), shapes: FxHashMap::default() };
        let selected = copier.copy(self.graph[self.root].inputs()[0], self.first_place())?;
        Ok((copier.patch, selected))
    }
}

struct Copier<'a> {
    region: &'a Region<'a>,
    patch: Patch,
    copies: FxHashMap<(Value, Place), Operand>,
    /// For each `Reshape` of a matrix, a selected tensor that has all but the last size of its new result.
    shapes: FxHashMap<NodeId, (Operand, DType)>,
}

impl Copier<'_> {
    fn copy(&mut self, value: Value, place: Place) -> Result<Operand, Miss> {
        if let Some(&copy) = self.copies.get(&(value, place)) {
            return Ok(copy);
        }
        let copy = match self.region.nodes.get(&value.node) {
            Some((_, places)) => self.copy_node(value.node, place, places)?,
            None => self.select(value, place)?,
        };
        self.copies.insert((value, place), copy);
        Ok(copy)
    }

    fn copy_node(&mut self, id: NodeId, place: Place, places: &[Option<Place>]) -> Result<Operand, Miss> {
        let (graph, mut inputs) = (self.region.graph, Vec::new());
        for (&input, place) in graph[id].inputs().iter().zip(places) {
            inputs.push(place.map_or(Ok(input.into()), |place| self.copy(input, place))?);
        }
        match (graph[id].op(), place.reshaped_by) {
            (Op::Reshape, Some(reshape)) => self.flatten(inputs[0], id.into(), reshape),
            (Op::Reshape, None) => {
                let (like, dtype) = *self.shapes.get(&id).or_miss("its rows come from no tensor")?;
                let shape = products::shape_of(&mut self.patch, dtype, like);
                products::unflatten(
                    &mut self.patch,
                    graph.dtype(id.into())?,
                    [inputs[0], shape],
                    products::width_of(graph, id.into())?,
                )
            }
            (op, _) => Ok(self.patch.add(op.name(), ops::bare(&graph[id]), inputs)),
        }
    }

    /// Takes the rows of a tensor from outside the region.
    fn select(&mut self, value: Value, place: Place) -> Result<Operand, Miss> {
        let Region { graph, selection, .. } = *self.region;
        let (dtype, mut tensor) = (graph.dtype(value)?, Operand::from(value));
        if let Some(reshape) = place.reshaped_by {
            let shape = graph[reshape].inputs()[1].into();
            tensor = products::unflatten(&mut self.patch, dtype, [tensor, shape], products::width_of(graph, value)?)?;
        }
        let rank = graph.dims(place.reshaped_by.map_or(value, Value::from))?.len();
        let axis = rank.checked_sub(place.axes_after + 1).or_miss("an operand's rank is too low")?;
        let selected = selection.apply(graph, &mut self.patch, (tensor, dtype), axis)?;
        place.reshaped_by.map_or(Ok(selected), |reshape| self.flatten(selected, value, reshape))
    }

    /// Makes the selected rows of `matrix` a matrix again.
    fn flatten(&mut self, selected: Operand, matrix: Value, reshape: NodeId) -> Result<Operand, Miss> {
        let (graph, dtype) = (self.region.graph, self.region.graph.dtype(matrix)?);
        self.shapes.entry(reshape).or_insert((selected, dtype));
        products::flatten(&mut self.patch, dtype, selected, products::width_of(graph, matrix)?)
    }
}
