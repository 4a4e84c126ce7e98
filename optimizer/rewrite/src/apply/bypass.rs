//! Removes a node, and passes its dependencies on to its users.

use grapline_ir::{NodeId, Op, Value};
use smallvec::SmallVec;

use crate::{Editor, Miss, checks::lowering::is_lowered, editor::dependencies::Dependency, ensure};

/// Moving `d` dependencies to `u` users turns `d + u` edges into `d * u`. Removing a node may add this many edges.
const EXTRA_EDGES: usize = 8;
/// Bounds the work on a chain, along which the dependencies accumulate.
const MAX_MOVED_DEPENDENCIES: usize = 256;

fn few_enough(deps: usize, users: usize) -> bool {
    deps <= MAX_MOVED_DEPENDENCIES && deps * users <= deps + users + EXTRA_EDGES
}

/// Checks that the consumers of `output` can take `deps` as control inputs.
pub(crate) fn check_consumers_can_inherit(editor: &Editor, output: Value, deps: &[Dependency]) -> Result<(), Miss> {
    if deps.is_empty() {
        return Ok(());
    }
    let mut consumers = editor.uses_of(output).map(|used| editor[used.node].op());
    ensure(few_enough(deps.len(), consumers.clone().count()), "moving its control inputs would add too many edges")?;
    let lacks_one =
        |consumer| deps.iter().any(|&dep| !matches!(dep, Dependency::Node(it) if editor.has_control(consumer, it)));
    let would_spread = editor.uses_of(output).any(|used| is_lowered(editor, used.node) && lacks_one(used.node));
    ensure(!would_spread, "all of a lowered If, Case or While would get the dependencies of one input")?;
    // A dead control input does not make a Merge dead, and a function's result has no control inputs.
    ensure(!consumers.any(|op| op.is_merge() || op == Op::_Retval), "its consumer cannot take its control inputs")
}

/// Checks that the control users of `root` can depend on `deps` instead.
pub(crate) fn check_control_users_can_inherit(editor: &Editor, root: NodeId, deps: &[Dependency]) -> Result<(), Miss> {
    let users = editor[root].control_users().len();
    if users == 0 {
        return Ok(());
    }
    ensure(few_enough(deps.len(), users), "moving its control edges would add too many edges")?;
    editor.check_control_sources(deps, root)
}

/// Removes `root`, which has no consumers. Its control users depend on `deps` instead.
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
