//! The frames of TF1 loops: `Enter` opens one and `Exit` leaves it.

use rustc_hash::FxHashMap;

use super::{Graph, NodeId};
use crate::Op;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

impl FrameId {
    /// Outside every loop.
    pub const ROOT: Self = Self(0);
}

/// The frame of each node, as of when this was computed.
#[derive(Debug, Clone)]
pub struct Frames {
    of_outputs: Vec<FrameId>,
    parents: Vec<FrameId>,
}

impl Frames {
    pub fn of(graph: &Graph) -> Self {
        let mut frames = Self { of_outputs: Vec::new(), parents: vec![FrameId::ROOT] };
        if !graph.may_have(Op::is_enter) {
            return frames;
        }
        frames.of_outputs.resize(graph.id_bound(), FrameId::ROOT);
        let mut children = FxHashMap::default();
        for id in graph.topological_order() {
            let node = &graph[id];
            let source = node.predecessors().find(|&source| !graph.is_back_edge(source, id));
            let own = source.map_or(FrameId::ROOT, |source| frames.of_outputs(source));
            frames.of_outputs[id.index()] = if node.op().is_enter() {
                *children.entry((own, node.bytes("frame_name"))).or_insert_with(|| {
                    frames.parents.push(own);
                    FrameId(frames.parents.len() as u32 - 1)
                })
            } else if node.op().is_exit() {
                frames.parent(own)
            } else {
                own
            };
        }
        frames
    }

    /// The frame in which the node's consumers and control dependents run.
    pub fn of_outputs(&self, id: NodeId) -> FrameId {
        self.of_outputs.get(id.index()).copied().unwrap_or(FrameId::ROOT)
    }

    /// The root is its own parent.
    pub fn parent(&self, frame: FrameId) -> FrameId {
        self.parents[frame.0 as usize]
    }
}
