//! Applies a patch. Every check comes before the first edit, so a declined patch leaves no trace.

mod bypass;
mod inline;
mod merge;
pub(crate) mod outputs;
mod remove;
mod rewire;
pub(crate) mod static_shapes;

use grapline_ir::{NodeId, Operation, Value};
use outputs::replace_outputs;

use crate::{
    Editor, Miss, Patch,
    checks::{gradients::check_gradients, rounding::check_rounding, target::REFUSED},
    ensure,
    patch::Edit,
    target_allows,
};

pub(crate) fn apply(editor: &mut Editor, root: NodeId, mut patch: Patch) -> Result<(), Miss> {
    let Some(edit) = patch.edit.take() else { return replace_outputs(editor, root, patch) };
    match *edit {
        Edit::RemoveControls(sources) => remove::remove_controls(editor, root, &sources),
        Edit::RemoveUnneeded => remove::remove_unneeded(editor, root),
        Edit::RemoveUnread => remove::remove_unread(editor, root)?,
        Edit::MergeInto(original) => {
            merge::check_merging(editor, root, original)?;
            merge::merge_duplicate(editor, root, original);
        }
        Edit::Inline { function, bindings } => inline::inline(editor, root, function, &bindings)?,
        Edit::Interpose { value, role, operation } => interpose(editor, value, role, operation)?,
        Edit::Rewire(rewiring) => rewire::rewire(editor, rewiring)?,
        Edit::Paired(other, first) => {
            check_gradients(editor, root, &patch)?;
            check_rounding(editor, root, &patch)?;
            replace_outputs(editor, other, first)?;
            patch.is_inexact = false;
            replace_outputs(editor, root, patch).expect("a pure node without dependencies to keep can be bypassed");
        }
    }
    Ok(())
}

fn interpose(editor: &mut Editor, value: Value, role: &str, operation: Operation) -> Result<(), Miss> {
    ensure(target_allows(editor, &operation, &[value]), REFUSED)?;
    ensure(
        !editor.is_volatile(value) && !editor[value.node].op().is_control_flow(),
        "its input may alias a variable, or comes from TF1 control flow",
    )?;
    let (consumers, name) = (Vec::from_iter(editor.uses_of(value)), format!("{}/{role}", editor[value.node].name()));
    let between = editor.add_beside(value.node, &name, operation, &[value], &[]);
    for used in consumers {
        editor.graph.set_input(used.node, used.index(), between.into());
        editor.touched.push(used.node);
    }
    Ok(())
}
