//! Edits a model as a plugin does, `GraphDef` in and `GraphDef` out. Plugins and in-process passes share this.

pub mod merge;
pub mod view;

use grapline_ir::{Graph, Program};
use grapline_proto::Rope;
use grapline_rewrite::PassError;

use crate::{
    Model,
    graph_def::{merge::Changes, view::View},
};

type Edit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error>>;

/// Every graph is checked before the first is changed.
pub(crate) fn edit_graph_def(model: &mut Model, edit: Edit) -> Result<u64, PassError> {
    let program = model.program();
    let mut edits =
        vec![(None, changes_to(&program.graph, program, Some(model.fetches()), edit).map_err(PassError::new)?)];
    for (position, function) in program.functions().iter().enumerate().filter(|(_, function)| !function.is_generic()) {
        let Some(body) = function.body() else { continue };
        let in_function = |cause| PassError::new(format!("in function {:?}, {cause}", function.name()));
        edits.push((Some(position), changes_to(&body.graph, program, None, edit).map_err(in_function)?));
    }
    let mut count = 0;
    for (function, (view, changes)) in edits.into_iter().filter_map(|(function, edit)| Some((function, edit?))) {
        count += (changes.nodes.len() + changes.removed.len()) as u64;
        match function {
            Some(position) => {
                _ = model.program_mut().with_body(position, |body, _| changes.apply(&view, &mut body.graph))
            }
            None => changes.apply(&view, &mut model.program_mut().graph),
        }
    }
    Ok(count)
}

/// A function's body has no `fetches`.
fn changes_to(
    graph: &Graph,
    program: &Program,
    fetches: Option<&[String]>,
    edit: Edit,
) -> Result<Option<(View, Changes)>, String> {
    let view = View::as_it_is(graph);
    let shown = view.encode(program).flat_map(Rope::into_pieces).collect::<Vec<_>>().concat();
    let edited = edit(&shown).map_err(|error| error.to_string())?;
    let result =
        program.decode_nodes(&edited.into()).map_err(|error| format!("its result is not a valid GraphDef: {error}"))?;
    let changes = Changes::between(&view, result);
    changes.check(&view, fetches.unwrap_or_default(), program, fetches.is_none())?;
    Ok((changes.nodes.len() + changes.removed.len() > 0).then_some((view, changes)))
}
