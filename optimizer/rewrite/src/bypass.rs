//! Takes a node out from between its predecessors and its users.

use grapline_ir::{Effect, NodeId, Op, Operation, Value};
use smallvec::SmallVec;

use crate::{
    Editor, Miss, ensure,
    lowering::is_lowered,
    waits::{Controls, Wait, Waits},
};

/// Handing `w` waits to `u` users turns `w + u` edges into `w * u`. It may add this many, to be rid of a node.
const EXTRA_EDGES: usize = 8;
/// Bounds the work on a chain, where each node would hand on all that it was handed.
const MAX_WAITS_MOVED: usize = 256;

fn few_enough(waits: usize, users: usize) -> bool {
    waits <= MAX_WAITS_MOVED && waits * users <= waits + users + EXTRA_EDGES
}

impl Editor<'_> {
    /// Checks that the readers of `output` can take over `waits`.
    pub(super) fn check_readers_can_wait(&self, output: Value, waits: &[Wait]) -> Result<(), Miss> {
        if waits.is_empty() {
            return Ok(());
        }
        let mut readers = self.uses_of(output).map(|used| self[used.node].op());
        ensure(few_enough(waits.len(), readers.clone().count()), "its control inputs would multiply")?;
        let lacks_one =
            |reader| waits.iter().any(|&wait| !matches!(wait, Wait::Node(it) if self.has_control(reader, it)));
        let would_spread = self.uses_of(output).any(|used| is_lowered(self, used.node) && lacks_one(used.node));
        ensure(!would_spread, "all of a lowered call would wait for what one input does")?;
        // A dead control input does not make a Merge dead, and a function's result has no control inputs.
        ensure(!readers.any(|op| op.is_merge() || op == Op::_Retval), "its reader cannot take over its control inputs")
    }

    /// Gives each reader of `root` what stands for the output that it read, with the control inputs for that.
    pub(super) fn redirect_readers(&mut self, root: NodeId, outputs: &[Option<(Value, Controls)>]) {
        for used in SmallVec::<[_; 8]>::from_slice(self[root].uses()) {
            let Some(Some((value, controls))) = outputs.get(self.value_read_by(used).port()) else { continue };
            self.graph.set_input(used.node, used.index(), *value);
            controls.iter().for_each(|&source| self.graph.add_control(used.node, source));
            self.touched.push(used.node);
        }
    }

    /// Checks that the control users of `root` can wait for `waits` in its place.
    pub(super) fn check_users_can_wait(&self, root: NodeId, waits: &[Wait]) -> Result<(), Miss> {
        let users = self[root].control_users().len();
        if users == 0 {
            return Ok(());
        }
        ensure(few_enough(waits.len(), users), "its control edges would multiply")?;
        self.check_anchors(waits, root)
    }

    /// Removes `root`, which nothing reads. Its control users wait for `waits` instead.
    pub(super) fn dissolve(&mut self, root: NodeId, waits: &[Wait]) {
        let users: SmallVec<[NodeId; 4]> = self[root].control_users().collect();
        if !users.is_empty() {
            let sources = self.anchors(waits, root);
            for user in users {
                self.graph.remove_control(user, root);
                sources
                    .iter()
                    .filter(|&&source| source != user)
                    .for_each(|&source| self.graph.add_control(user, source));
                self.touched.push(user);
            }
        }
        self.sweep(vec![root]);
    }

    pub(super) fn anchors(&mut self, waits: &[Wait], replaced: NodeId) -> Controls {
        waits.iter().map(|&wait| self.anchor(wait, replaced)).collect()
    }

    /// Removes a node that only control edges leave, or else cuts it down to a `NoOp`.
    pub fn drop_unread(&mut self, id: NodeId) -> Result<(), Miss> {
        let node = &self[id];
        ensure(node.uses().is_empty(), "its output is read")?;
        ensure(!node.is_preserved(), "it is fetched, fed or kept")?;
        ensure(self.effect(id) <= Effect::Reads && !node.op().is_control_flow(), "it has an effect")?;
        let waits: Waits = self.lost_waits(id, &[], &self.doomed(id, &[]));
        self.check_anchors(&waits, id)?;
        match self.check_users_can_wait(id, &waits) {
            Ok(()) => self.dissolve(id, &waits),
            Err(miss) if self[id].op() == Op::NoOp => return Err(miss),
            Err(_) => {
                let controls = self.anchors(&waits, id);
                self.turn_into(id, Operation::new(Op::NoOp), &[], &controls);
            }
        }
        Ok(())
    }
}
