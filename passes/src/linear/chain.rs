//! A chain of scales, shifts and views (see [`VIEWS`]) next to a linear op. Each has only the next as its consumer.

use super::{
    affine::Affine,
    channels::{self, Axes, Direction, VIEWS},
    step::Step,
};
use crate::prelude::*;

pub(super) const MAX_LINKS: usize = 16;

pub(super) enum Link {
    Step(Step),
    View(NodeId),
}

impl Link {
    pub fn of(graph: &Editor, id: NodeId) -> Result<Self, Miss> {
        if graph.producer(id.into(), VIEWS).is_ok() { Ok(Self::View(id)) } else { Step::of(graph, id).map(Self::Step) }
    }

    pub fn input(&self, graph: &Editor) -> Value {
        match self {
            Self::Step(step) => step.input,
            Self::View(view) => graph[*view].inputs()[0],
        }
    }
}

/// In the order in which they run.
pub(super) struct Chain(pub Vec<Link>);

impl Chain {
    pub fn step_count(&self) -> usize {
        self.0.len() - self.views().count()
    }

    pub fn views(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().filter_map(|link| if let Link::View(view) = link { Some(*view) } else { None })
    }

    /// The composition of all the steps. The channels are on `axes` at one end, and are tracked to the other.
    pub fn affine(&self, graph: &Editor, mut axes: Axes, direction: Direction) -> Result<Affine, Miss> {
        let mut maps = Vec::new();
        for index in 0..self.0.len() {
            match &self.0[if direction == Direction::Forward { index } else { self.0.len() - 1 - index }] {
                Link::Step(step) => maps.push(step.affine(graph, &axes)?),
                Link::View(view) => axes = channels::across(graph, *view, axes, direction),
            }
        }
        if direction == Direction::Backward {
            maps.reverse();
        }
        Affine::joining(maps)
    }

    /// Adds the chain without its steps.
    pub fn add_views(&self, graph: &Editor, patch: &mut Patch, source: Operand) -> Operand {
        self.views().fold(source, |source, view| patch.add_like("view", &graph[view], source))
    }
}

/// The nodes of a patch all go to the device of its root.
pub(super) fn check_device(graph: &Editor, id: NodeId, root: NodeId) -> Result<(), Miss> {
    ensure(graph[id].device() == graph[root].device(), "the ops are on different devices")
}

/// In half precision, rounding the weights again visibly changes the result, and so does avoiding an overflow.
pub(super) fn check_precision(graph: &Editor, dtype: DType) -> Result<(), Miss> {
    let is_wide = matches!(dtype, DType::F32 | DType::F64);
    ensure(is_wide || graph.allows(Numerics::Fast), "in half precision, it needs `fast`")
}

/// The node's only consumer.
pub(super) fn sole_consumer(graph: &Editor, id: NodeId) -> Option<NodeId> {
    graph.has_one_consumer(id).then(|| graph[id].uses()[0].node)
}
