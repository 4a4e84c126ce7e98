//! A plugin's contract, `GraphDef` in and `GraphDef` out, for a pass that lives in the caller's own program.

pub mod merge;
pub mod view;

use grapline_proto::Rope;
use grapline_rewrite::PassError;

use crate::{
    Model,
    graph_def::{merge::Changes, view::View},
};

impl Model {
    /// The nodes of the top graph that a pass must leave in place, under their names and with the same outputs.
    pub fn preserved_names(&self) -> impl Iterator<Item = &str> {
        self.program().graph.nodes().filter(|(_, node)| node.is_preserved()).map(|(_, node)| node.name())
    }

    /// Shows `edit` the top graph as a binary `GraphDef`, and takes over the nodes of the one that it returns. Gives
    /// how many were added, changed or removed. The weights are copied meanwhile.
    ///
    /// Functions are shown without their bodies, and cannot be changed. A result that drops a
    /// [preserved](Self::preserved_names) node or reads a missing one is an error, and leaves the model as it was.
    pub fn edit_graph_def(
        &mut self,
        edit: impl FnOnce(&[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error>>,
    ) -> Result<u64, PassError> {
        let view = View::as_it_is(&self.program().graph);
        let shown = view.encode(self.program()).flat_map(Rope::into_pieces).collect::<Vec<_>>().concat();
        let edited = edit(&shown).map_err(|error| PassError::new(error.to_string()))?;
        let result = self.program().decode_nodes(&edited.into());
        let result = result.map_err(|error| PassError::new(format!("its result is no usable GraphDef: {error}")))?;
        let changes = Changes::between(&view, result);
        changes.check(&view, self.fetches(), self.program(), false).map_err(PassError::new)?;
        let count = changes.nodes.len() + changes.removed.len();
        if count > 0 {
            changes.apply(&view, &mut self.program_mut().graph);
        }
        Ok(count as u64)
    }
}
