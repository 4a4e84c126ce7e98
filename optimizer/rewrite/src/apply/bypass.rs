//! Takes a node out from between its predecessors and its users.

use grapline_ir::{NodeId, Op, Value};
use smallvec::SmallVec;

use crate::{Editor, Miss, checks::lowering::is_lowered, editor::dependencies::Dependency, ensure};

/// Handing `w` waits to `u` users turns `w + u` edges into `w * u`. It may add this many, to be rid of a node.
const EXTRA_EDGES: usize = 8;
/// Bounds the work on a chain, where each node would hand on all that it was handed.
const MAX_MOVED_DEPENDENCIES: usize = 256;

fn few_enough(deps: usize, users: usize) -> bool {
    deps <= MAX_MOVED_DEPENDENCIES && deps * users <= deps + users + EXTRA_EDGES
}

/// Checks that the readers of `output` can take over `waits`.
pub(crate) fn check_consumers_can_inherit(editor: &Editor, output: Value, deps: &[Dependency]) -> Result<(), Miss> {
    if deps.is_empty() {
        return Ok(());
    }
    let mut consumers = editor.uses_of(output).map(|used| editor[used.node].op());
    ensure(few_enough(deps.len(), consumers.clone().count()), "its control inputs would multiply")?;
    let lacks_one =
        |consumer| deps.iter().any(|&dep| !matches!(dep, Dependency::Node(it) if editor.has_control(consumer, it)));
    let would_spread = editor.uses_of(output).any(|used| is_lowered(editor, used.node) && lacks_one(used.node));
    ensure(!would_spread, "all of a lowered call would wait for what one input does")?;
    // A dead control input does not make a Merge dead, and a function's result has no control inputs.
    ensure(!consumers.any(|op| op.is_merge() || op == Op::_Retval), "its reader cannot take over its control inputs")
}

/// Checks that the control users of `root` can wait for `waits` in its place.
pub(crate) fn check_control_users_can_inherit(editor: &Editor, root: NodeId, deps: &[Dependency]) -> Result<(), Miss> {
    let users = editor[root].control_users().len();
    if users == 0 {
        return Ok(());
    }
    ensure(few_enough(deps.len(), users), "its control edges would multiply")?;
    editor.check_control_sources(deps, root)
}

/// Removes `root`, which nothing reads. Its control users wait for `waits` instead.
pub(crate) fn bypass_node(editor: &mut Editor, root: NodeId, deps: &[Dependency]) {
    let users: SmallVec<[NodeId; 4]> = editor[root].control_users().collect();
    if !users.is_empty() {
        let sources = editor.control_sources(deps, root);
        for user in users {
            editor.graph.remove_control(user, root);
            sources.iter().filter(|&&source| source != user).for_each(|&source| editor.graph.add_control(user, source));
            editor.touched.push(user);
        }
    }
    editor.remove_unused(vec![root]);
}
