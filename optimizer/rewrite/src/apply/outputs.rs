//! Replaces the outputs of a node with those of a patch.

use grapline_ir::{Effect, FrameId, NodeId, Op, Operation, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{
    Editor, Miss, Operand, OrMiss, Patch,
    apply::{
        bypass::{bypass_node, check_consumers_can_inherit, check_control_users_can_inherit},
        static_shapes::{can_transfer_shape, has_other_users, transfer_shape},
    },
    checks::{
        gelu::check_gelu_stays_whole,
        gradients::{check_gradients, overrides_gradient},
        growth::{freed_by, room_after},
        rounding::check_rounding,
        target::check_target,
    },
    editor::dependencies::{Controls, Dependencies, Dependency},
    ensure,
    patch::NewNode,
};

/// Replaces the outputs of `root` with those of the patch, and removes what is then unused.
pub(super) fn replace_outputs(editor: &mut Editor, root: NodeId, patch: Patch) -> Result<(), Miss> {
    check_root(editor, root, &patch)?;
    check_gradients(editor, root, &patch)?;
    check_rounding(editor, root, &patch)?;
    let mut kept: SmallVec<[NodeId; 8]> = patch.reads().map(|value| value.node).collect();
    kept.dedup();
    let is_whole = check_outputs(editor, root, &patch)?;
    ensure(is_whole || editor.effect(root) == Effect::Pure, "it has a side effect, and would have to stay")?;
    let removed = if is_whole { editor.removed_with(root, &kept) } else { SmallVec::new() };
    check_target(editor, &patch, &removed)?;
    check_gelu_stays_whole(editor, &patch, &removed)?;
    let constants = patch.nodes.iter().filter_map(|node| node.operation.tensor("value"));
    let added: usize = constants.map(|value| value.stored_size()).sum();
    ensure(patch.allows_growth || added <= room_after(editor, &removed), "the new constants would bloat the model")?;
    let freed = freed_by(editor, &removed);
    let absorbed = constants_absorbed(editor, root, &removed, &kept);

    match patch.outputs[..] {
        _ if is_whole && replaces_in_place(editor, root, &patch) => replace_in_place(editor, root, patch, &removed)?,
        [Some(Operand::Existing(value))] if editor[root].output_count() == Some(1) => {
            forward(editor, root, value, &removed)?;
        }
        _ => replace_each_output(editor, root, patch, &removed)?,
    }
    absorbed.into_iter().for_each(|constant| editor.assume_constant(constant));
    editor.budget.settle(added, freed);
    Ok(())
}

/// The constants whose values the patch has folded in, and that stay for other consumers.
fn constants_absorbed(editor: &Editor, root: NodeId, removed: &[NodeId], kept: &[NodeId]) -> SmallVec<[NodeId; 4]> {
    let replaced = if removed.is_empty() { &[root] } else { removed };
    let sources = replaced.iter().flat_map(|&id| editor[id].inputs()).map(|input| input.node);
    let mut constants: SmallVec<[_; 4]> =
        sources.filter(|&id| editor[id].constant().is_some() && !removed.contains(&id)).collect();
    if !constants.is_empty() {
        let kept: FxHashSet<_> = kept.iter().collect();
        constants.retain(|id| !kept.contains(id));
    }
    constants
}

/// The checks on a root that do not depend on the patch.
pub(crate) fn check_replaceable(editor: &Editor, root: NodeId) -> Result<(), Miss> {
    ensure(!editor[root].is_fed(), "it may be fed")?;
    let is_barrier = editor[root].op() == Op::Identity && editor[root].is_marked_do_not_remove();
    ensure(!is_barrier, "it is an Identity that is marked _grappler_do_not_remove")?;
    ensure(!overrides_gradient(editor, root), "it stops a gradient, or has a custom one")?;
    ensure(!editor[root].op().is_control_flow(), "it is a TF1 control flow op")?;
    ensure(
        editor.effect(root) < Effect::Writes || editor[root].matches_signature(),
        "it does not fit its op's signature",
    )
}

fn check_root(editor: &Editor, root: NodeId, patch: &Patch) -> Result<(), Miss> {
    check_replaceable(editor, root)?;
    ensure(editor.effect(root) == Effect::Pure || patch.preserves_effects, "it has a side effect or reads a variable")?;
    let is_read_directly = |value: &Value| editor[root].inputs().contains(value);
    let mut volatile = patch.reads().filter(|value| editor.is_volatile(*value));
    let keeps_read_order = |value| is_read_directly(&value) && follows_all_inputs(editor, patch, value);
    ensure(volatile.all(keeps_read_order), "it would read a variable at a different time")
}

/// Whether each new consumer of `value` runs after all the patch's inputs, as the root did.
fn follows_all_inputs(editor: &Editor, patch: &Patch, value: Value) -> bool {
    let mut consumers = patch.nodes.iter().enumerate().filter(|(_, node)| node.inputs.contains(&value.into()));
    consumers.all(|(index, _)| {
        let own = patch.reads_for(Operand::New { index, port: 0 });
        patch.reads().all(|read| own.contains(&read) || editor.is_trivial_dep(read.node))
    })
}

/// Whether the patch replaces every needed output of the root, so that the root can be removed or overwritten.
fn check_outputs(editor: &Editor, root: NodeId, patch: &Patch) -> Result<bool, Miss> {
    let is_given = |port: usize| patch.outputs.get(port).is_some_and(Option::is_some);
    let count = editor[root].output_count().unwrap_or(0);
    let is_whole = match editor[root].is_preserved() {
        true => (0..count).all(is_given) && (count == 1 || replaces_in_place(editor, root, patch)),
        false => {
            count == 1 && is_given(0)
                || editor[root].uses().iter().all(|&used| is_given(editor.value_read_by(used).port()))
        }
    };
    ensure(is_whole || patch.allows_partial, "it is fetched or kept, or another of its outputs is read")?;
    Ok(is_whole)
}

/// Whether the root's outputs are those of the patch's last node, in order.
fn replaces_in_place(editor: &Editor, root: NodeId, patch: &Patch) -> bool {
    let Some(index) = patch.nodes.len().checked_sub(1) else { return false };
    let mut outputs = patch.outputs.iter().enumerate();
    outputs.all(|(port, output)| *output == Some(Operand::New { index, port }))
        && (patch.outputs.len() == 1 || editor[root].output_count() == Some(patch.outputs.len()))
}

fn replace_in_place(editor: &mut Editor, root: NodeId, mut patch: Patch, removed: &[NodeId]) -> Result<(), Miss> {
    let reads = patch.reads_for(Operand::New { index: patch.nodes.len() - 1, port: 0 });
    let deps = editor.lost_dependencies(root, &reads, removed);
    editor.check_control_sources(&deps, root)?;
    let controls = editor.control_sources(&deps, root);
    let last = patch.nodes.pop().expect("it takes the root's place");
    let added = add_nodes(editor, root, patch.nodes, &reads, &controls, &[]);
    let inputs: SmallVec<[Value; 4]> = last.inputs.iter().map(|&input| resolve(input, &added)).collect();
    let is_gated_by_input = last.inputs.iter().any(|&input| is_new_computation(editor, input, &added));
    editor.replace_node(root, last.operation, &inputs, if is_gated_by_input { &[] } else { &controls });
    Ok(())
}

/// Removes the root if possible. Otherwise an `Identity` keeps its name and its control edges.
fn forward(editor: &mut Editor, root: NodeId, value: Value, removed: &[NodeId]) -> Result<(), Miss> {
    let deps = editor.lost_dependencies(root, &[value], removed);
    editor.check_control_sources(&deps, root)?;
    let mut deps_of_users = deps.clone();
    deps_of_users.extend(Some(editor.dependency_on(value)).filter(|_| !editor.is_trivial_dep(value.node)));
    let removal = ensure(!editor[root].is_preserved(), "it is fetched or kept")
        .and_then(|()| check_consumers_can_inherit(editor, root.into(), &deps))
        .and_then(|()| check_control_users_can_inherit(editor, root, &deps_of_users))
        .and_then(|()| {
            let has_stray_consumer = editor[root].uses().iter().any(|&used| editor.value_read_by(used).port() > 0);
            ensure(!has_stray_consumer, "a node reads an output that does not exist")
        })
        .and_then(|()| check_shape_transfers(editor, root.into(), value, removed));
    if removal.is_err() && editor[root].op() == Op::Identity && editor[root].inputs() == [value] {
        return removal;
    }
    let dtype = editor.dtype_of(root.into()).or_miss("its dtype is unknown")?;
    let controls = editor.control_sources(&deps, root);
    if removal.is_ok() {
        transfer_shape(editor, root.into(), value);
        editor.redirect_consumers(root, &[Some((value, controls))]);
        bypass_node(editor, root, &deps_of_users);
    } else {
        editor.replace_node(root, Operation::new(Op::Identity).with("T", dtype), &[value], &controls);
    }
    Ok(())
}

fn check_shape_transfers(editor: &Editor, replaced: Value, successor: Value, removed: &[NodeId]) -> Result<(), Miss> {
    let passes_on = can_transfer_shape(editor, replaced, successor, has_other_users(editor, successor, removed));
    ensure(passes_on, "its static shape is more specific than its input's")
}

fn replace_each_output(editor: &mut Editor, root: NodeId, mut patch: Patch, removed: &[NodeId]) -> Result<(), Miss> {
    let root_goes = !removed.is_empty();
    let mut is_read = vec![false; patch.outputs.len()];
    for port in editor[root].uses().iter().map(|&used| editor.value_read_by(used).port()) {
        if patch.outputs.get(port).is_some_and(Option::is_some) {
            is_read[port] = true;
        }
    }
    ensure(is_read.contains(&true) || root_goes && patch.preserves_effects, "the outputs to replace are unused")?;
    for port in (0..is_read.len()).filter(|&port| is_read[port]) {
        if let Some(Operand::Existing(value)) = patch.outputs[port]
            && check_shape_transfers(editor, root.output(port), value, removed).is_err()
        {
            let identity = Operation::new(Op::Identity).with("T", editor.dtype(value)?);
            patch.outputs[port] = Some(patch.add("shaped", identity, [value]));
        }
    }
    let all_deps = editor.lost_dependencies(root, &[], removed);
    let has_control_users = root_goes && editor[root].control_users().len() > 0;

    // New nodes get all the root's dependencies. Consumers of a forwarded output get those that it does not imply.
    let mut deps_by_port = vec![Dependencies::new(); is_read.len()];
    for (port, output) in patch.outputs.iter().enumerate().filter(|&(port, _)| is_read[port]) {
        if let (Some(Operand::Existing(value)), false) = (output, all_deps.is_empty()) {
            deps_by_port[port] = editor.lost_among(all_deps.iter().copied(), root, &[*value], removed);
            editor.check_control_sources(&deps_by_port[port], root)?;
            check_consumers_can_inherit(editor, root.output(port), &deps_by_port[port])?;
        }
    }
    let needs_all_deps = has_control_users || !patch.nodes.is_empty();
    let all_deps: &[Dependency] = if needs_all_deps { &all_deps } else { &[] };
    editor.check_control_sources(all_deps, root)?;

    let controls = editor.control_sources(all_deps, root);
    let added = add_nodes(editor, root, patch.nodes, &[], &controls, &patch.outputs);
    let outputs = patch.outputs.iter().zip(&deps_by_port);
    let outputs: Vec<_> =
        outputs.map(|(output, deps)| Some((resolve((*output)?, &added), editor.control_sources(deps, root)))).collect();
    for (port, output) in outputs.iter().enumerate().filter(|&(port, _)| is_read[port]) {
        output.iter().for_each(|&(value, _)| transfer_shape(editor, root.output(port), value));
    }
    editor.redirect_consumers(root, &outputs);
    match check_control_users_can_inherit(editor, root, all_deps) {
        _ if !root_goes => editor.touched.push(root),
        Ok(()) => bypass_node(editor, root, all_deps),
        Err(_) => editor.replace_node(root, Operation::new(Op::NoOp), &[], &controls),
    }
    editor.remove_unused(added.into_vec());
    Ok(())
}

/// Adds the nodes of a patch. `controls` go to those that follow no other new op, and to constants among `outputs`.
fn add_nodes(
    editor: &mut Editor,
    root: NodeId,
    nodes: SmallVec<[NewNode; 1]>,
    reads: &[Value],
    controls: &[NodeId],
    outputs: &[Option<Operand>],
) -> Controls {
    // A constant needs a control input to be in the root's loop frame.
    let in_frame = reads.first().map(|read| read.node).or(controls.first().copied());
    let in_frame = in_frame.filter(|_| editor.frame(root) != FrameId::ROOT);
    let mut is_output = vec![false; if outputs.is_empty() { 0 } else { nodes.len() }];
    for output in outputs.iter().flatten() {
        if let Operand::New { index, .. } = output {
            is_output[*index] = true;
        }
    }
    let mut added = Controls::new();
    for (index, NewNode { role, operation, inputs }) in nodes.into_iter().enumerate() {
        let controls = if inputs.is_empty() && is_output.get(index) != Some(&true) {
            in_frame.as_slice()
        } else if inputs.iter().any(|&input| is_new_computation(editor, input, &added)) {
            &[]
        } else {
            controls
        };
        let inputs: SmallVec<[Value; 4]> = inputs.iter().map(|&input| resolve(input, &added)).collect();
        let name = format!("{}/{role}", editor[root].name());
        added.push(editor.add_beside(root, &name, operation, &inputs, controls));
    }
    added
}

fn is_new_computation(editor: &Editor, operand: Operand, added: &[NodeId]) -> bool {
    matches!(operand, Operand::New { index, .. } if !editor[added[index]].inputs().is_empty())
}

fn resolve(operand: Operand, added: &[NodeId]) -> Value {
    match operand {
        Operand::Existing(value) => value,
        Operand::New { index, port } => added[index].output(port),
    }
}
