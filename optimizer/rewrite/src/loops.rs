//! Edits to first-generation loops.

use grapline_ir::{Attr, Effect, NodeId, Op, Operation, Value};
use rustc_hash::FxHashSet;

use crate::{
    Editor, Flow, Miss, OrMiss, ensure,
    flow::edges_of,
    growth::{COPIED_BYTES, stored_size},
    waits::{Wait, Waits},
};

/// How many nodes of a loop's test are searched for a variable.
const SEARCH_LIMIT: usize = 256;

/// The nodes that carry one value round a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LoopVariable {
    pub enter: NodeId,
    pub merge: NodeId,
    pub switch: NodeId,
    pub next: NodeId,
    /// The loop's `LoopCond`.
    pub test: NodeId,
}

impl Editor<'_> {
    /// The variable of a regular loop that has this `Merge`.
    pub fn loop_variable(&self, flow: &Flow, merge: NodeId) -> Result<LoopVariable, Miss> {
        let (enter, next) = self.ends_of(merge).or_miss("it is not a loop's")?;
        let test = flow.test_of(self.frame(merge)).or_miss("it is in a loop of an unusual form")?;
        let mut switches = self[merge].uses().iter().map(|used| used.node).filter(|&id| self[id].op() == Op::Switch);
        let switch =
            switches.find(|&id| self[id].inputs() == [merge.into(), test.into()]).or_miss("it has no Switch")?;
        let is_plain = [enter, merge, switch, next].iter().all(|&id| self.is_plain(id) && !self[id].is_preserved());
        let has_controls = self[merge].controls().len() + self[switch].controls().len() > 0;
        let is_indexed = self.uses_of(merge.output(1)).next().is_some();
        ensure(is_plain && !has_controls && !is_indexed, "it is kept, carries a reference, or has unusual edges")?;
        Ok(LoopVariable { enter, merge, switch, next, test })
    }

    /// A variable that the loop's test depends on. Whatever needs the loop needs it, so to wait for it costs nothing.
    fn leading_variable(&self, flow: &Flow, test: NodeId, except: NodeId) -> Result<LoopVariable, Miss> {
        let (mut reached, mut next) = (vec![test], 0);
        while let Some(&id) = reached.get(next).filter(|_| next < SEARCH_LIMIT) {
            next += 1;
            if let Some(variable) = self.loop_variable(flow, id).ok().filter(|it| it.test == test && id != except) {
                return Ok(variable);
            } else if !self[id].op().is_enter() && self.ends_of(id).is_none() {
                reached.extend(self[id].predecessors().take(SEARCH_LIMIT));
            }
        }
        Err(Miss("the loop's test depends on no other variable"))
    }

    /// Lets a variable that never changes enter its loop as a constant, and go past it to the readers of its `Exit`.
    pub fn hold_constant(&mut self, flow: &Flow, variable: LoopVariable) -> Result<(), Miss> {
        let LoopVariable { enter, merge, switch, test, .. } = variable;
        let leader = self.leading_variable(flow, test, merge)?;
        let ([initial], dtype) = (self.operands(enter)?, self.dtype(enter.into())?);
        let exits: Vec<_> = self.uses_of(switch.into()).map(|used| used.node).collect();
        let is_plain_exit = |&id: &NodeId| self.is_plain_exit(id);
        let is_usual = exits.iter().all(is_plain_exit) && self[switch].control_users().len() == 0;
        ensure(is_usual && self[enter].uses().len() == 1, "it is kept, carries a reference, or has unusual edges")?;

        let identity = Operation::new(Op::Identity).with("T", dtype);
        for exit in exits {
            let ended = self.exit_of(leader, exit);
            let controls: Vec<_> = self[enter].controls().chain([ended]).collect();
            self.turn_into(exit, identity.clone(), &[initial], &controls);
        }
        self.graph.edit_attrs(enter, |operation| operation.set_attr(Attr::new("is_constant", true.into())));
        let in_body = self.anchor(Wait::Value(leader.switch.output(1)), switch);
        self.redirect_readers(switch, &[None, Some((switch.into(), Default::default()))]);
        self.turn_into(switch, identity.clone(), &[merge.into()], &[in_body]);
        self.turn_into(merge, identity, &[enter.into()], &[leader.merge]);
        Ok(())
    }

    fn is_plain_exit(&self, id: NodeId) -> bool {
        self[id].op() == Op::Exit && self.is_plain(id) && self[id].controls().len() == 0
    }

    /// The variable's `Exit`, which is added beside `outside` if need be.
    fn exit_of(&mut self, variable: LoopVariable, outside: NodeId) -> NodeId {
        let present = self.uses_of(variable.switch.into()).map(|used| used.node).find(|&id| self.is_plain_exit(id));
        present.unwrap_or_else(|| {
            let dtype = self.dtype_of(variable.switch.into()).expect("it fits its signature");
            let exit = Operation::new(Op::Exit).with("T", dtype);
            let name = format!("{}/exit", self[variable.switch].name());
            self.add_beside(outside, &name, exit, &[variable.switch.into()], &[])
        })
    }

    /// Makes an `Exit` give what entered, in a loop whose test is false at once. `work` bounds the search.
    pub fn skip_loop(
        &mut self,
        flow: &Flow,
        exit: NodeId,
        variable: LoopVariable,
        work: &mut usize,
    ) -> Result<(), Miss> {
        ensure(self.is_plain_exit(exit), "it may be fed, or has control inputs")?;
        let (entered, in_body) = (flow.when(Wait::Node(variable.test)), flow.when_tested(variable.test, true));
        let (mut waits, mut seen, mut pending) = (Waits::new(), FxHashSet::default(), vec![variable.switch]);
        while let Some(id) = pending.pop() {
            *work = work.checked_sub(1).or_miss("the loop is too large to search")?;
            if self[id].op().is_enter() && self.frame(id) == self.frame(variable.test) {
                let is_with_loop = entered.implies(&flow.when(Wait::Node(id)));
                ensure(is_with_loop, "a constant of the loop may be dead when its variables are not")?;
                waits.extend(self.waits_of(id).filter(|wait| !self.is_inert(wait.node())));
                continue;
            }
            let runs = !flow.when(Wait::Node(id)).implies(&in_body);
            ensure(!runs || flow.effect_at(self, id) < Effect::Checks, "the loop's test has an effect")?;
            pending.extend(self[id].predecessors().filter(|&source| seen.insert(source)));
        }
        let ([initial], dtype) = (self.operands(variable.enter)?, self.dtype(exit.into())?);
        waits.retain(|wait| *wait != self.wait_for(initial));
        self.check_anchors(&waits, exit)?;
        let controls = self.anchors(&waits, exit);
        self.turn_into(exit, Operation::new(Op::Identity).with("T", dtype), &[initial], &controls);
        Ok(())
    }

    /// Replaces a constant `Enter` with the constant itself, or with a `NoOp` if nothing reads it.
    pub fn sink_into_loop(&mut self, flow: &Flow, enter: NodeId) -> Result<(), Miss> {
        let (node, [outside]) = (&self[enter], self.operands(enter)?);
        ensure(node.flag("is_constant") == Some(true) && !node.is_preserved(), "it is kept, or brings a variable")?;
        ensure(flow.behind(enter) == Effect::Pure, "it follows an effect")?;
        let test = flow.test_of(self.frame(enter)).or_miss("it is in a loop of an unusual form")?;
        let (entered, in_body) = (flow.when(Wait::Node(test)), flow.when_tested(test, true));
        let are_all_in = |place| node.successors().all(|user| flow.when(Wait::Node(user)).implies(place));
        let is_with_loop = entered.implies(&flow.when(Wait::Node(enter))) && are_all_in(&entered);
        let is_guard = node.successors().any(|user| !self.is_gated_without(flow, user, enter));
        let is_same = entered == flow.when(Wait::Node(enter));
        ensure(is_with_loop && (is_same || !is_guard), "it is not alive just when the loop's variables are")?;
        let source = if node.uses().is_empty() { None } else { Some(self.movable_constant(outside)?) };
        let leader = self.leading_variable(flow, test, enter)?;
        // A dead reader may be anywhere, even before the test.
        let is_in_body = are_all_in(&in_body) && !is_guard && !node.successors().any(|user| flow.is_dead(user));

        let gate = if is_in_body { self.anchor(Wait::Value(leader.switch.output(1)), enter) } else { leader.merge };
        let operation = source.map_or(Operation::new(Op::NoOp), |source| self[source].operation().clone());
        self.turn_into(enter, operation, &[], &[gate]);
        Ok(())
    }

    /// Whether `user` is dead when it was, whatever becomes of its edges from `source`.
    fn is_gated_without(&self, flow: &Flow, user: NodeId, source: NodeId) -> bool {
        let others = flow.when_all(edges_of(self, user).take(SEARCH_LIMIT).filter(|edge| edge.node() != source));
        !self[user].op().is_merge() && self.output_implies_done(user) && others.implies(&flow.when(Wait::Node(user)))
    }

    /// The `Const` behind `value`, if it is small, or goes away with the one reader of `value`.
    fn movable_constant(&self, mut value: Value) -> Result<NodeId, Miss> {
        let mut is_sole = self.has_one_reader(value.node);
        if self[value.node].op() == Op::Switch && self.is_plain(value.node) {
            value = self[value.node].inputs()[0];
            is_sole &= self.has_one_reader(value.node);
        }
        let source = self.producer(value, &[Op::Const])?;
        ensure(
            is_sole || stored_size(&self[source]) <= COPIED_BYTES,
            "the constant is large, and needed elsewhere too",
        )?;
        Ok(source)
    }
}
