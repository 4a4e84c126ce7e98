//! Applies a patch. Every check comes before the first edit, so a declined patch leaves no trace.

use grapline_ir::{Effect, FrameId, NodeId, OUTPUT_SHAPES, Op, Operation, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{
    Editor, Miss, Operand, OrMiss, Patch, ensure,
    patch::NewNode,
    waits::{Controls, Wait, Waits},
};

/// Attrs that describe what a node computed, and so do not pass to what it becomes.
const STALE_ATTRS: [&str; 4] =
    [OUTPUT_SHAPES, "_gradient_op_type", "_read_only_resource_inputs", "_lower_using_switch_merge"];

impl Editor<'_> {
    /// Replaces the outputs of `root` with those of the patch, and removes what is then unused.
    pub fn apply(&mut self, root: NodeId, patch: Patch) -> Result<(), Miss> {
        self.check_root(root, &patch)?;
        self.check_gradients(root, &patch)?;
        self.check_rounding(root, &patch)?;
        let mut kept: SmallVec<[NodeId; 8]> = patch.reads().map(|value| value.node).collect();
        kept.dedup();
        let is_whole = self.check_outputs(root, &patch)?;
        ensure(is_whole || self.effect(root) == Effect::Pure, "it has an effect, and would have to stay")?;
        let doomed = if is_whole { self.doomed(root, &kept) } else { SmallVec::new() };
        self.check_target(&patch, &doomed)?;
        self.check_gelu_stays_whole(&patch, &doomed)?;
        let constants = patch.nodes.iter().filter_map(|node| node.operation.tensor("value"));
        let added: usize = constants.map(|value| value.stored_size()).sum();
        ensure(patch.may_bloat || added <= self.room_after(&doomed), "the new constants would bloat the model")?;
        let freed = self.freed_by(&doomed);
        let absorbed = self.constants_absorbed(root, &doomed, &kept);

        match patch.outputs[..] {
            _ if is_whole && self.takes_roots_place(root, &patch) => self.replace_in_place(root, patch, &doomed)?,
            [Some(Operand::Existing(value))] if self[root].output_count() == Some(1) => {
                self.forward(root, value, &doomed)?;
            }
            _ => self.replace_each_output(root, patch, &doomed)?,
        }
        absorbed.into_iter().for_each(|constant| self.assume_constant(constant));
        self.budget.settle(added, freed);
        Ok(())
    }

    /// The constants that the replaced nodes read and the patch does not, and that stay for other readers.
    fn constants_absorbed(&self, root: NodeId, doomed: &[NodeId], kept: &[NodeId]) -> SmallVec<[NodeId; 4]> {
        let replaced = if doomed.is_empty() { &[root] } else { doomed };
        let sources = replaced.iter().flat_map(|&id| self[id].inputs()).map(|input| input.node);
        let mut constants: SmallVec<[_; 4]> =
            sources.filter(|&id| self[id].constant().is_some() && !doomed.contains(&id)).collect();
        if !constants.is_empty() {
            let kept: FxHashSet<_> = kept.iter().collect();
            constants.retain(|id| !kept.contains(id));
        }
        constants
    }

    /// The checks on a root that hold whatever the patch is.
    pub(super) fn check_replaceable(&self, root: NodeId) -> Result<(), Miss> {
        ensure(!self[root].is_fed(), "it may be fed")?;
        ensure(!self.shapes_gradient(root), "it stops a gradient, or has a custom one")?;
        ensure(!self[root].op().is_control_flow(), "it steers control flow")?;
        ensure(self.effect(root) < Effect::Writes || self[root].fits_signature(), "it does not fit its op's signature")
    }

    fn check_root(&self, root: NodeId, patch: &Patch) -> Result<(), Miss> {
        self.check_replaceable(root)?;
        ensure(self.effect(root) == Effect::Pure || patch.answers_for_effect, "it has an effect, or reads a variable")?;
        let is_read_directly = |value: &Value| self[root].inputs().contains(value);
        let mut volatile = patch.reads().filter(|value| self.is_volatile(*value));
        let is_timely = |value| is_read_directly(&value) && self.waits_for_all_inputs(patch, value);
        ensure(volatile.all(is_timely), "it would look at a variable at another time")
    }

    /// Whether each new node that reads `value` comes after all that the patch reads, as the root did.
    fn waits_for_all_inputs(&self, patch: &Patch, value: Value) -> bool {
        let mut readers = patch.nodes.iter().enumerate().filter(|(_, node)| node.inputs.contains(&value.into()));
        readers.all(|(index, _)| {
            let own = patch.reads_for(Operand::New { index, port: 0 });
            patch.reads().all(|read| own.contains(&read) || self.is_inert(read.node))
        })
    }

    /// Whether the patch stands in for all that is needed of the root, which can then go or become something else.
    fn check_outputs(&self, root: NodeId, patch: &Patch) -> Result<bool, Miss> {
        let is_given = |port: usize| patch.outputs.get(port).is_some_and(Option::is_some);
        let count = self[root].output_count().unwrap_or(0);
        let is_whole = match self[root].is_preserved() {
            true => (0..count).all(is_given) && (count == 1 || self.takes_roots_place(root, patch)),
            false => {
                count == 1 && is_given(0)
                    || self[root].uses().iter().all(|&used| is_given(self.value_read_by(used).port()))
            }
        };
        ensure(is_whole || patch.may_leave_root, "it is fetched or kept, or another of its outputs is read")?;
        Ok(is_whole)
    }

    /// Whether the patch's last node gives the root's outputs, in their order.
    fn takes_roots_place(&self, root: NodeId, patch: &Patch) -> bool {
        let Some(index) = patch.nodes.len().checked_sub(1) else { return false };
        let mut outputs = patch.outputs.iter().enumerate();
        outputs.all(|(port, output)| *output == Some(Operand::New { index, port }))
            && (patch.outputs.len() == 1 || self[root].output_count() == Some(patch.outputs.len()))
    }

    fn replace_in_place(&mut self, root: NodeId, mut patch: Patch, doomed: &[NodeId]) -> Result<(), Miss> {
        let reads = patch.reads_for(Operand::New { index: patch.nodes.len() - 1, port: 0 });
        let waits = self.lost_waits(root, &reads, doomed);
        self.check_anchors(&waits, root)?;
        let controls = self.anchors(&waits, root);
        let last = patch.nodes.pop().expect("it takes the root's place");
        let added = self.add_nodes(root, patch.nodes, &reads, &controls, &[]);
        let inputs: SmallVec<[Value; 4]> = last.inputs.iter().map(|&input| resolve(input, &added)).collect();
        let is_gated_by_input = last.inputs.iter().any(|&input| self.is_new_computation(input, &added));
        self.turn_into(root, last.operation, &inputs, if is_gated_by_input { &[] } else { &controls });
        Ok(())
    }

    /// The root goes if it can. Otherwise an `Identity` keeps its name and its control edges.
    fn forward(&mut self, root: NodeId, value: Value, doomed: &[NodeId]) -> Result<(), Miss> {
        let waits = self.lost_waits(root, &[value], doomed);
        self.check_anchors(&waits, root)?;
        let mut waits_of_users = waits.clone();
        waits_of_users.extend(Some(self.wait_for(value)).filter(|_| !self.is_inert(value.node)));
        let removal = ensure(!self[root].is_preserved(), "it is fetched or kept")
            .and_then(|()| self.check_readers_can_wait(root.into(), &waits))
            .and_then(|()| self.check_users_can_wait(root, &waits_of_users))
            .and_then(|()| {
                let has_stray_reader = self[root].uses().iter().any(|&used| self.value_read_by(used).port() > 0);
                ensure(!has_stray_reader, "a node reads an output that it lacks")
            })
            .and_then(|()| self.check_shape_passes_on(root.into(), value, doomed));
        if removal.is_err() && self[root].op() == Op::Identity && self[root].inputs() == [value] {
            return removal;
        }
        let dtype = self.dtype_of(root.into()).or_miss("its type is unknown")?;
        let controls = self.anchors(&waits, root);
        if removal.is_ok() {
            self.pass_shape_on(root.into(), value);
            self.redirect_readers(root, &[Some((value, controls))]);
            self.dissolve(root, &waits_of_users);
        } else {
            self.turn_into(root, Operation::new(Op::Identity).with("T", dtype), &[value], &controls);
        }
        Ok(())
    }

    fn check_shape_passes_on(&self, replaced: Value, successor: Value, doomed: &[NodeId]) -> Result<(), Miss> {
        let passes_on = self.can_pass_shape_on(replaced, successor, self.is_seen_beyond(successor, doomed));
        ensure(passes_on, "its static shape says more than its input's")
    }

    fn replace_each_output(&mut self, root: NodeId, mut patch: Patch, doomed: &[NodeId]) -> Result<(), Miss> {
        let root_goes = !doomed.is_empty();
        let mut is_read = vec![false; patch.outputs.len()];
        for port in self[root].uses().iter().map(|&used| self.value_read_by(used).port()) {
            if patch.outputs.get(port).is_some_and(Option::is_some) {
                is_read[port] = true;
            }
        }
        ensure(
            is_read.contains(&true) || root_goes && patch.answers_for_effect,
            "nothing reads what it would replace",
        )?;
        for port in (0..is_read.len()).filter(|&port| is_read[port]) {
            if let Some(Operand::Existing(value)) = patch.outputs[port]
                && self.check_shape_passes_on(root.output(port), value, doomed).is_err()
            {
                let identity = Operation::new(Op::Identity).with("T", self.dtype(value)?);
                patch.outputs[port] = Some(patch.add("shaped", identity, [value]));
            }
        }
        let all_waits = self.lost_waits(root, &[], doomed);
        let has_control_users = root_goes && self[root].control_users().len() > 0;

        // New nodes wait for all that the root did; the readers of a forwarded output, for what it lacks.
        let mut waits_by_port = vec![Waits::new(); is_read.len()];
        for (port, output) in patch.outputs.iter().enumerate().filter(|&(port, _)| is_read[port]) {
            if let (Some(Operand::Existing(value)), false) = (output, all_waits.is_empty()) {
                waits_by_port[port] = self.lost_among(all_waits.iter().copied(), root, &[*value], doomed);
                self.check_anchors(&waits_by_port[port], root)?;
                self.check_readers_can_wait(root.output(port), &waits_by_port[port])?;
            }
        }
        let needs_all_waits = has_control_users || !patch.nodes.is_empty();
        let all_waits: &[Wait] = if needs_all_waits { &all_waits } else { &[] };
        self.check_anchors(all_waits, root)?;

        let controls = self.anchors(all_waits, root);
        let added = self.add_nodes(root, patch.nodes, &[], &controls, &patch.outputs);
        let outputs = patch.outputs.iter().zip(&waits_by_port);
        let outputs: Vec<_> =
            outputs.map(|(output, waits)| Some((resolve((*output)?, &added), self.anchors(waits, root)))).collect();
        for (port, output) in outputs.iter().enumerate().filter(|&(port, _)| is_read[port]) {
            output.iter().for_each(|&(value, _)| self.pass_shape_on(root.output(port), value));
        }
        self.redirect_readers(root, &outputs);
        match self.check_users_can_wait(root, all_waits) {
            _ if !root_goes => self.touched.push(root),
            Ok(()) => self.dissolve(root, all_waits),
            Err(_) => self.turn_into(root, Operation::new(Op::NoOp), &[], &controls),
        }
        self.sweep(added.into_vec());
        Ok(())
    }

    /// Adds the nodes of a patch. The first computations in it, and constants among `outputs`, get `controls`.
    fn add_nodes(
        &mut self,
        root: NodeId,
        nodes: SmallVec<[NewNode; 1]>,
        reads: &[Value],
        controls: &[NodeId],
        outputs: &[Option<Operand>],
    ) -> Controls {
        // A constant has no input to put it in the root's loop.
        let in_frame = reads.first().map(|read| read.node).or(controls.first().copied());
        let in_frame = in_frame.filter(|_| self.frame(root) != FrameId::ROOT);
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
            } else if inputs.iter().any(|&input| self.is_new_computation(input, &added)) {
                &[]
            } else {
                controls
            };
            let inputs: SmallVec<[Value; 4]> = inputs.iter().map(|&input| resolve(input, &added)).collect();
            let name = format!("{}/{role}", self[root].name());
            added.push(self.add_beside(root, &name, operation, &inputs, controls));
        }
        added
    }

    fn is_new_computation(&self, operand: Operand, added: &[NodeId]) -> bool {
        matches!(operand, Operand::New { index, .. } if !self[added[index]].inputs().is_empty())
    }

    /// Gives a node another op and other inputs, with the same meaning.
    pub(super) fn turn_into(&mut self, id: NodeId, mut operation: Operation, inputs: &[Value], controls: &[NodeId]) {
        self.inherit_shapes(id, &mut operation);
        for attr in self[id].attrs().iter().filter(|attr| attr.name().starts_with('_')) {
            if !STALE_ATTRS.contains(&attr.name()) {
                operation.set_attr(attr.clone());
            }
        }
        let former: Vec<_> = self[id].predecessors().collect();
        self.graph.set_operation(id, operation);
        self.graph.set_inputs(id, inputs);
        self.graph.clear_controls(id);
        controls.iter().for_each(|&source| self.graph.add_control(id, source));
        self.reconsider(id);
        self.touched.push(id);
        self.touched.extend(self.graph[id].uses().iter().map(|used| used.node));
        self.sweep(former);
    }
}

fn resolve(operand: Operand, added: &[NodeId]) -> Value {
    match operand {
        Operand::Existing(value) => value,
        Operand::New { index, port } => added[index].output(port),
    }
}
