//! The dependencies of a node, and how to keep them when a rewrite drops one of its inputs.
//!
//! A data edge carries more than a tensor. Its consumer runs after the side effects upstream, is in the edge's loop
//! frame, and is dead when the edge is. Where a rewrite would lose any of this, a control edge restores it.

use grapline_ir::{Effect, NodeId, Op, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Editor, Miss, checks::lowering::is_lowered, ensure};

/// How many nodes one search visits. Giving up early only costs a redundant control edge.
const SEARCH_LIMIT: usize = 48;

/// Something that a node must run after, and whose deadness and loop frame it shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dependency {
    /// On the whole node, as through a control edge.
    Node(NodeId),
    /// On one output, where that differs from depending on the node: for a `Switch`, a `Recv`, a call or a fed node.
    Value(Value),
}

pub type Dependencies = SmallVec<[Dependency; 4]>;

/// The sources of control edges.
pub type Controls = SmallVec<[NodeId; 4]>;

impl Dependency {
    pub fn node(self) -> NodeId {
        match self {
            Self::Node(node) | Self::Value(Value { node, .. }) => node,
        }
    }
}

impl Editor<'_> {
    /// Whether a data edge from the node implies everything that a control edge from it would.
    ///
    /// A fed node need not run at all, and once TensorFlow inlines a call, its outputs do not depend on its side
    /// effects.
    pub fn output_implies_done(&self, id: NodeId) -> bool {
        !(self[id].is_fed() || self[id].op().is_call() || self[id].op() == Op::Other)
    }

    /// Whether the node having run implies that all its predecessors have, in the same frame and iteration.
    pub fn implies_predecessors(&self, id: NodeId) -> bool {
        let op = self[id].op();
        self.output_implies_done(id) && (!op.is_control_flow() || op.is_switch() || op == Op::LoopCond)
    }

    pub fn dependency_on(&self, value: Value) -> Dependency {
        let op = self[value.node].op();
        match op.is_switch() || op.is_recv() || !self.output_implies_done(value.node) {
            true => Dependency::Value(value),
            false => Dependency::Node(value.node),
        }
    }

    pub fn dependencies_of(&self, id: NodeId) -> impl Iterator<Item = Dependency> {
        self[id]
            .inputs()
            .iter()
            .map(|&input| self.dependency_on(input))
            .chain(self[id].controls().map(Dependency::Node))
    }

    /// Whether `consumer` depends on `source` by a path that avoids `except`.
    pub fn depends_without(&self, consumer: NodeId, except: NodeId, source: NodeId) -> bool {
        self.implied_by(self.dependencies_of(consumer), except).contains(&Dependency::Node(source))
    }

    /// The dependencies that `given` imply, by paths that avoid `except`.
    fn implied_by(&self, given: impl Iterator<Item = Dependency>, except: NodeId) -> FxHashSet<Dependency> {
        let mut queue: Vec<Dependency> = given.filter(|dep| !self.is_trivial_dep(dep.node())).collect();
        let mut implied: FxHashSet<Dependency> = queue.iter().copied().collect();
        let mut next = 0;
        while let Some(node) = queue.get(next).map(|dep| dep.node()).filter(|_| next < SEARCH_LIMIT) {
            next += 1;
            if self.output_implies_done(node) {
                implied.insert(Dependency::Node(node));
            }
            if node != except && self.implies_predecessors(node) {
                let earlier =
                    self.dependencies_of(node).take(SEARCH_LIMIT).filter(|dep| !self.is_trivial_dep(dep.node()));
                queue.extend(earlier.filter(|&dep| implied.insert(dep)));
            }
        }
        implied
    }

    /// The dependencies of `root` that a replacement which reads only `reads` would lack.
    ///
    /// `removed` are the nodes that are removed with the root. Their own dependencies are returned in their place.
    pub fn lost_dependencies(&self, root: NodeId, reads: &[Value], removed: &[NodeId]) -> Dependencies {
        self.lost_among(self.dependencies_of(root), root, reads, removed)
    }

    /// Like [`Self::lost_dependencies`], given `deps` that are equivalent to all the root's dependencies.
    pub(crate) fn lost_among(
        &self,
        deps: impl Iterator<Item = Dependency>,
        root: NodeId,
        reads: &[Value],
        removed: &[NodeId],
    ) -> Dependencies {
        let mut lost = Dependencies::new();
        let mut pending: Vec<Dependency> = deps.filter(|dep| !self.is_trivial_dep(dep.node())).collect();
        if reads.len() <= SEARCH_LIMIT {
            pending.retain(|&dep| !reads.iter().any(|&read| self.dependency_on(read) == dep));
        }
        if pending.is_empty() {
            return lost;
        }
        pending.reverse();
        let mut settled = self.implied_by(reads.iter().map(|&read| self.dependency_on(read)), root);
        while let Some(dep) = pending.pop() {
            let node = dep.node();
            if self.is_trivial_dep(node) || settled.contains(&dep) {
                continue;
            }
            let is_constant = self.is_pure_step(node) && self[node].op() == Op::Const;
            if removed.contains(&node) || is_constant && self[node].controls().len() <= SEARCH_LIMIT {
                pending.extend(self.dependencies_of(node));
            } else if !self.adds_nothing(dep, &settled) {
                lost.push(dep);
            }
            settled.insert(dep);
        }
        lost
    }

    /// Whether `dep` is only pure computation on dependencies that are `settled`.
    fn adds_nothing(&self, dep: Dependency, settled: &FxHashSet<Dependency>) -> bool {
        let mut seen: SmallVec<[Dependency; 16]> = [dep].into_iter().collect();
        let mut next = 0;
        while let Some(&dep) = seen.get(next) {
            next += 1;
            if !self.is_pure_step(dep.node()) {
                return false;
            }
            for earlier in self.dependencies_of(dep.node()) {
                if !self.is_trivial_dep(earlier.node()) && !settled.contains(&earlier) && !seen.contains(&earlier) {
                    seen.push(earlier);
                    if seen.len() > SEARCH_LIMIT {
                        return false;
                    }
                }
            }
        }
        true
    }

    /// Whether depending on the node is equivalent to depending on its predecessors.
    fn is_pure_step(&self, id: NodeId) -> bool {
        self.effect(id) == Effect::Pure && !self[id].op().is_control_flow() && !self[id].is_fed()
    }

    /// Checks that [`Self::control_source`] will succeed for each dependency, without using `replaced`.
    pub(crate) fn check_control_sources(&self, deps: &[Dependency], replaced: NodeId) -> Result<(), Miss> {
        for &dep in deps {
            if let Some(value) = self.value_needing_identity(dep)
                && self.existing_identity(value, replaced).is_none()
            {
                ensure(self[replaced].op() != Op::Identity, "control edges need it to depend on a single output")?;
                let is_readable = self.dtype_of(value).is_some() && !self[value.node].may_output_ref(value.port());
                ensure(is_readable, "it depends on an output in a way that no control edge can express")?;
            }
        }
        Ok(())
    }

    pub(super) fn value_needing_identity(&self, dep: Dependency) -> Option<Value> {
        match dep {
            // A control edge from a call covers each of its outputs, unless TensorFlow lowers the call.
            Dependency::Value(value) if is_lowered(self, value.node) => Some(value),
            Dependency::Value(value) if !self[value.node].op().is_call() || self[value.node].is_fed() => Some(value),
            _ => None,
        }
    }

    pub(super) fn existing_identity(&self, value: Value, replaced: NodeId) -> Option<NodeId> {
        let consumers = self[value.node].uses().iter().take(SEARCH_LIMIT).map(|used| used.node);
        let is_bare_identity = |&id: &NodeId| {
            let node = &self[id];
            node.op() == Op::Identity && node.inputs() == [value] && node.controls().len() == 0 && !node.is_fed()
        };
        consumers.filter(|&id| id != replaced).filter(is_bare_identity).min()
    }
}
