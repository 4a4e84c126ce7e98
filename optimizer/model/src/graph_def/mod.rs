//! Edits a model as a plugin does, `GraphDef` in and `GraphDef` out. Plugins and in-process passes share this.

pub mod merge;
pub mod view;

use grapline_proto::Rope;
use grapline_rewrite::PassError;

use crate::{
    Model,
    graph_def::{merge::Changes, view::View},
};

pub(crate) fn edit_graph_def(
    model: &mut Model,
    edit: impl FnOnce(&[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error>>,
) -> Result<u64, PassError> {
    let view = View::as_it_is(&model.program().graph);
    let shown = view.encode(model.program()).flat_map(Rope::into_pieces).collect::<Vec<_>>().concat();
    let edited = edit(&shown).map_err(|error| PassError::new(error.to_string()))?;
    let result = model.program().decode_nodes(&edited.into());
    let result = result.map_err(|error| PassError::new(format!("its result is not a valid GraphDef: {error}")))?;
    let changes = Changes::between(&view, result);
    changes.check(&view, model.fetches(), model.program(), false).map_err(PassError::new)?;
    let count = changes.nodes.len() + changes.removed.len();
    if count > 0 {
        changes.apply(&view, &mut model.program_mut().graph);
    }
    Ok(count as u64)
}
