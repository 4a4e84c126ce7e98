//! The tensors that a model needs from a checkpoint, for checking one without freezing.

use grapline_ir::Graph;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{
    restore::{self, Restoration},
    slices::saved_parts,
    weights,
};
use crate::{Model, checkpoint::Checkpoint, saved::node_of};

pub struct CheckpointRequirements<'a> {
    graph: &'a Graph,
    restorations: Vec<Restoration>,
}

impl<'a> CheckpointRequirements<'a> {
    /// `None` without a saver.
    pub fn of_saver(model: &'a Model) -> Option<Self> {
        let graph = &model.program.graph;
        let restore_op = node_of(graph, &model.meta.as_ref()?.def.saver_def.as_ref()?.restore_op_name)?;
        Some(Self { graph, restorations: restore::restorations(&model.program, Some(restore_op))? })
    }

    /// Uses the graph's restore ops. Without any, each variable is looked up by its name, or as a slice.
    pub fn by_names(model: &'a Model, checkpoint: &Checkpoint) -> Self {
        let graph = &model.program.graph;
        let mut restorations = restore::restorations(&model.program, None).unwrap_or_default();
        restorations.retain(|it| it.saved().next().is_some());
        // A graph may also restore from other checkpoints, for a warm start.
        let is_possible = |it: &Restoration| it.saved().all(|saved| checkpoint.has(&saved.key));
        let served: FxHashSet<_> = restorations.iter().filter(|it| is_possible(it)).map(|it| it.target).collect();
        restorations.retain(|it| is_possible(it) || !served.contains(&it.target));
        if restorations.is_empty() {
            let variables = graph.nodes().filter(|(_, node)| node.op().is_variable());
            let mut parts = model.meta.as_ref().map(|meta| saved_parts(graph, meta)).unwrap_or_default();
            restorations.extend(variables.filter_map(|(id, _)| match parts.remove(&id) {
                Some(part) if checkpoint.has(&part.key) => Some(weights::assignment(graph, id, part)),
                _ => weights::by_name(graph, id),
            }));
        }
        Self { graph, restorations }
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.restorations.iter().flat_map(Restoration::saved).map(|saved| &saved.key[..])
    }

    /// A message for each tensor that is missing, corrupt, or of the wrong dtype or shape.
    pub fn unmet(&self, checkpoint: &Checkpoint) -> Vec<String> {
        let is_readable =
            |it: &&Restoration| it.saved().all(|saved| checkpoint.checksum_if_opaque(&saved.key).is_none());
        let problem = |restoration| weights::read(self.graph, &[restoration], checkpoint).err();
        self.restorations.par_iter().filter(is_readable).filter_map(problem).collect()
    }
}

/// Whether the saver of this meta graph restores anything from a checkpoint.
pub fn restores_variables(model: &Model) -> bool {
    CheckpointRequirements::of_saver(model).is_some_and(|requirements| requirements.keys().next().is_some())
}
