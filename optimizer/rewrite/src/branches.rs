//! Edits to the `Switch` and `Merge` nodes of first-generation conditionals.

use grapline_ir::{Effect, FrameId, NodeId, Op, Operation, Tensor, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{
    Editor, Flow, Miss, OrMiss, ensure,
    flow::edges_of,
    waits::{Controls, Wait, Waits},
};

/// A node with more edges than this is not searched for one that implies another.
const MAX_EDGES: usize = 256;

impl Editor<'_> {
    /// Takes the dead inputs off a `Merge`, which becomes an `Identity` if it can. `work` is how many more nodes may
    /// be searched for effects.
    pub fn cut_dead_inputs(&mut self, flow: &Flow, merge: NodeId, work: &mut usize) -> Result<(), Miss> {
        let node = &self[merge];
        self.check_plain_merge(flow, merge)?;
        let is_dead = |&input: &Value| flow.is_dead_output(input);
        let first = node.inputs().iter().position(|input| !is_dead(input)).or_miss("it is dead itself")?;
        let mut inputs: SmallVec<[Value; 2]> = node.inputs().iter().copied().filter(|it| !is_dead(it)).collect();
        let only = (inputs.len() == 1).then_some(inputs[0]);
        let dtype = self.dtype(merge.into())?;
        // A fetched `value_index` must stay, so a dead input that costs nothing holds the place of each that goes.
        let has_stand_ins = node.is_preserved() && only.is_some() && first > 0;
        if has_stand_ins {
            ensure(node.op() == Op::Merge && self.frame(merge) == FrameId::ROOT, "its value_index may be fetched")?;
        } else if only.is_none() && (node.is_preserved() || self.uses_of(merge.output(1)).next().is_some()) {
            ensure(node.inputs().starts_with(&inputs), "its value_index would change")?;
        }
        let is_stand_in = |input: &Value| has_stand_ins && self.is_stand_in(*input, inputs[0]);
        let cut = node.inputs().iter().filter(|it| is_dead(it) && !is_stand_in(it)).map(|&it| self.wait_for(it));
        let cut: Vec<_> = cut.chain(node.controls().filter(|&it| flow.is_dead(it)).map(Wait::Node)).collect();
        let is_cut = !cut.is_empty();
        let mut waits = self.effects_behind(flow, merge, cut, work)?;
        waits.extend(node.controls().filter(|&source| !flow.is_dead(source)).map(Wait::Node));
        // Unlike a `Merge`, an `Identity` is dead when a control input is.
        let is_implied = |input| waits.iter().all(|&wait| flow.when_given(input).implies(&flow.when(wait)));
        let becomes_identity = !node.is_preserved() && only.is_some_and(is_implied);
        ensure(is_cut || becomes_identity, "no input is known to be dead")?;
        self.check_anchors(&waits, merge)?;

        let controls = self.anchors(&waits, merge);
        if has_stand_ins {
            inputs.insert_many(0, vec![self.add_stand_in(merge, inputs[0]); first]);
        } else if only.is_some() && self.uses_of(merge.output(1)).next().is_some() {
            let name = format!("{}/value_index", self[merge].name());
            let index =
                self.add_beside(merge, &name, Operation::of_constant(Tensor::scalar(first as i32)), &[], &[merge]);
            self.redirect_readers(merge, &[None, Some((index.into(), Controls::new()))]);
        }
        let operation = match becomes_identity {
            true => Operation::new(identity_for(self[merge].op())),
            false => Operation::new(self[merge].op()).with("N", inputs.len() as i64),
        };
        self.turn_into(merge, operation.with("T", dtype), &inputs, &controls);
        Ok(())
    }

    fn check_plain_merge(&self, flow: &Flow, merge: NodeId) -> Result<(), Miss> {
        let node = &self[merge];
        flow.check_frame(self, merge)?;
        ensure(!node.is_fed() && node.fits_signature(), "it may be fed, or does not fit its op's signature")?;
        let is_entered = node.inputs().len() > 1 && node.inputs().iter().any(|input| self[input.node].op().is_enter());
        ensure(!is_entered, "it belongs to a loop")
    }

    fn add_stand_in(&mut self, merge: NodeId, live: Value) -> Value {
        let (name, dtype) = (self[merge].name().to_owned(), self[merge].attr("T").cloned().expect("it fits"));
        let never = Operation::of_constant(Tensor::scalar(grapline_ir::Bool::from(false)));
        let never = self.add_beside(merge, &format!("{name}/never"), never, &[], &[]);
        let switch = Operation::new(Op::Switch).with("T", dtype);
        self.add_beside(merge, &format!("{name}/dead"), switch, &[live, never.into()], &[]).output(1)
    }

    /// Whether a dead input is as cheap as [`Self::add_stand_in`] makes one, though other rules may have been at it.
    fn is_stand_in(&self, dead: Value, live: Value) -> bool {
        let is_free = |&input: &Value| input == live || self[input.node].constant().is_some();
        self[dead.node].op() == Op::Switch && self[dead.node].inputs().iter().all(is_free)
    }

    /// The live nodes behind `cut` that a `Merge` has to wait for, so that each check and write stays needed.
    fn effects_behind(&self, flow: &Flow, merge: NodeId, mut cut: Vec<Wait>, work: &mut usize) -> Result<Waits, Miss> {
        let (mut found, mut seen) = (Waits::new(), FxHashSet::default());
        while let Some(wait) = cut.pop() {
            let (id, node) = (wait.node(), &self[wait.node()]);
            let wait = if node.is_fed() { wait } else { Wait::Node(id) };
            if flow.behind(id) < Effect::Checks || !seen.insert(wait) {
                continue;
            }
            *work = work.checked_sub(1).or_miss("too much lies behind its dead inputs")?;
            let is_passed = flow.is_dead(id) || node.op().is_switch() || self.frame(id) != self.frame(merge);
            if is_passed && !node.is_fed() {
                ensure(flow.effect_at(self, id) < Effect::Checks, "a dead input needs an effect in another frame")?;
                cut.extend(self.waits_of(id));
            } else {
                let is_each_iteration = !node.op().is_next_iteration() && node.flag("is_constant") != Some(false);
                ensure(is_each_iteration && self.frame(id) == self.frame(merge), "a dead input needs another frame")?;
                found.push(wait);
            }
        }
        Ok(found)
    }

    /// Makes an `Identity` of a `Switch` that has one dead output, which nothing reads.
    pub fn settle_switch(&mut self, flow: &Flow, switch: NodeId) -> Result<(), Miss> {
        let [data, _] = self.operands(switch)?;
        ensure(!self[switch].is_preserved(), "it is fetched, fed or kept")?;
        let is_dead = [0, 1].map(|port| flow.is_dead_output(switch.output(port)));
        ensure(is_dead[0] != is_dead[1], "its predicate is not known")?;
        ensure(self.uses_of(switch.output(is_dead[1].into())).next().is_none(), "its dead output is still needed")?;
        let (dtype, waits) = (self.dtype(switch.into())?, self.lost_waits(switch, &[data], &self.doomed(switch, &[])));
        self.check_anchors(&waits, switch)?;
        let controls = self.anchors(&waits, switch);
        self.redirect_readers(switch, &[None, Some((switch.into(), Controls::new()))]);
        self.turn_into(switch, Operation::new(identity_for(self[switch].op())).with("T", dtype), &[data], &controls);
        Ok(())
    }

    /// Makes an `Identity` of a `Merge` whose inputs are the two outputs of `switch`.
    pub fn rejoin(&mut self, merge: NodeId, switch: NodeId) -> Result<(), Miss> {
        let (node, [data, _]) = (&self[merge], self.operands(switch)?);
        ensure(!node.is_preserved() && self.uses_of(merge.output(1)).next().is_none(), "its value_index may be read")?;
        ensure(node.controls().len() == 0, "its control inputs would make it dead")?;
        let (dtype, waits) = (self.dtype(data)?, self.lost_waits(switch, &[data], &[]));
        self.check_anchors(&waits, merge)?;
        let controls = self.anchors(&waits, merge);
        self.turn_into(merge, Operation::new(Op::Identity).with("T", dtype), &[data], &controls);
        Ok(())
    }

    /// Removes a `Switch` whose readers are each in their branch through another input.
    pub fn bypass_switch(&mut self, flow: &Flow, switch: NodeId) -> Result<(), Miss> {
        let (node, [data, predicate]) = (&self[switch], self.operands(switch)?);
        flow.check_frame(self, switch)?;
        ensure(self.is_plain(switch) && !node.is_preserved(), "it is fetched, fed or kept, or reads a variable")?;
        ensure(node.controls().len() + node.control_users().len() == 0, "it has control edges")?;
        ensure(self[predicate.node].op() != Op::LoopCond && !node.uses().is_empty(), "it belongs to a loop")?;
        // Another `Switch` on this predicate may take it from before a copy, and so not wait for what the copy does.
        let is_copy = matches!(self[predicate.node].op(), Op::Identity | Op::Switch | Op::LogicalNot | Op::Enter);
        // And if the predicate is known, there need be no other.
        let is_awaited = !is_copy && self.truth(predicate).is_err();
        ensure(is_awaited || flow.behind(predicate.node) == Effect::Pure, "its predicate follows an effect")?;
        for &used in node.uses() {
            let reader = &self[used.node];
            ensure(self.needs_all_inputs(used.node) && !reader.op().is_control_flow(), "a reader needs it to be dead")?;
            ensure(reader.device() == self[data.node].device(), "it keeps a tensor from being sent in vain")?;
            let others = edges_of(self, used.node).take(MAX_EDGES).filter(|edge| edge.node() != switch);
            let alive = flow.when_all(others.chain([Wait::Value(data)]));
            let is_implied = !alive.is_never() && alive.implies(&flow.when_given(self.value_read_by(used)));
            ensure(is_implied, "only it puts a reader in the branch")?;
        }
        self.redirect_readers(switch, &[Some((data, Controls::new())), Some((data, Controls::new()))]);
        self.sweep(vec![switch]);
        Ok(())
    }

    /// Drops the control inputs that have no effect behind them, and that are alive whenever the node's others are.
    pub fn drop_implied_gates(&mut self, flow: &Flow, id: NodeId) -> Result<(), Miss> {
        let (node, is_merge) = (&self[id], self[id].op().is_merge());
        ensure(is_merge || self.needs_all_inputs(id), "it may run without some of its inputs")?;
        ensure(node.controls().len() <= MAX_EDGES && !flow.is_dead(id), "it is dead, or has too many control inputs")?;
        let is_candidate =
            |&source: &NodeId| flow.behind(source) == Effect::Pure && flow.check_frame(self, source).is_ok();
        let candidates: Controls = node.controls().filter(is_candidate).collect();
        let others = edges_of(self, id).filter(|edge| !matches!(edge, Wait::Node(it) if candidates.contains(it)));
        let mut alive = flow.when_all(others);
        let mut has_frame = node.predecessors().count() > candidates.len();
        let mut idle = Controls::new();
        // An `Enter` is the last that should stay, since it may be there for nothing else.
        let (enters, rest): (Controls, Controls) =
            candidates.iter().copied().partition(|&source| self[source].op().is_enter());
        for source in rest.into_iter().chain(enters) {
            let gate = flow.when(Wait::Node(source));
            if (is_merge || alive.implies(&gate)) && (has_frame || self.frame(source) == FrameId::ROOT) {
                idle.push(source);
            } else {
                (alive, has_frame) = (alive.and(&gate), true);
            }
        }
        ensure(!idle.is_empty(), "each control input follows an effect, or puts it in a branch or a loop")?;
        self.drop_controls(id, |source| idle.contains(&source));
        Ok(())
    }

    /// Whether the node does nothing at all if one input is dead. A call that TensorFlow inlines may do a part.
    fn needs_all_inputs(&self, id: NodeId) -> bool {
        let (node, op) = (&self[id], self[id].op());
        let sees_deadness = op.is_merge() || matches!(op, Op::ControlTrigger | Op::Send | Op::_Send | Op::_HostSend);
        self.output_implies_done(id) && node.fits_signature() && !sees_deadness
    }
}

fn identity_for(op: Op) -> Op {
    if matches!(op, Op::RefSwitch | Op::RefMerge) { Op::RefIdentity } else { Op::Identity }
}
