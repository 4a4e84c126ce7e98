//! A pass made of rules, and the worklist that tries them until none applies.

use std::collections::VecDeque;

use grapline_ir::{NodeId, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Action, Editor, PassContext, PassError, ProgramEditor, Rule};

/// Tries the rules until none applies. At a node, earlier ones are tried first.
pub fn run_rules(rules: &[Rule], program: &mut ProgramEditor, context: &mut PassContext) -> Result<(), PassError> {
    let allowed = rules.iter().filter(|rule| is_allowed(rule, context));
    let mut rules = RuleSet { rules: allowed.collect(), by_op: FxHashMap::default() };
    program.edit_graphs(context, |editor| rules.run(editor))?;
    for rule in rules.rules {
        if let (Action::Program(run), false) = (rule.action, context.trace.is_exhausted()) {
            let (before, count) = (context.trace.snapshots(&program.graph), context.counts.get(rule.name).copied());
            let started = context.start_clock();
            run(program, context, rule);
            context.stop_clock(rule.name, started);
            if context.counts.get(rule.name).copied() != count {
                context.trace.record(Some(rule.name), None, &program.graph, before);
            }
        }
    }
    Ok(())
}

/// Finds the few among many rules that may match at a node.
pub trait RuleIndex {
    fn has_root(&self, op: Op) -> bool;

    /// In the order in which they are to be tried.
    fn candidates(&self, graph: &Editor, root: NodeId) -> SmallVec<[&'static Rule; 8]>;
}

/// Like [`run_rules`], at a cost that does not grow with the number of rules.
pub fn run_indexed_rules(
    index: &dyn RuleIndex,
    program: &mut ProgramEditor,
    context: &mut PassContext,
) -> Result<(), PassError> {
    program.edit_graphs(context, |editor| {
        match editor.may_have(|op| index.has_root(op)) || !editor.context.trace.explanations.is_empty() {
            true => settle(editor, |editor, id| {
                let mut candidates = index.candidates(editor, id).into_iter();
                candidates.find(|rule| is_allowed(rule, editor.context) && editor.try_rule(rule, id).is_ok())
            }),
            false => Ok(()),
        }
    })
}

fn is_allowed(rule: &Rule, context: &PassContext) -> bool {
    rule.numerics <= context.numerics() && !context.skips(rule.name)
}

/// Visits each node after its predecessors, and again whenever a neighbour changes. `rewrite` returns the rule that it
/// applied.
fn settle<'r>(
    editor: &mut Editor,
    mut rewrite: impl FnMut(&mut Editor, NodeId) -> Option<&'r Rule>,
) -> Result<(), PassError> {
    const MAX_NAME_LENGTH: usize = 1 << 16;
    let (mut worklist, first_new) = (Worklist::new(editor.order(), editor.id_bound()), editor.id_bound());
    // A rule should make the graph simpler, so only those that undo each other get this far.
    let mut rewrites_left = 1000 + 64 * editor.node_count();
    editor.touched.drain(..).for_each(|id| worklist.push(id));
    while let Some((id, is_stale)) = worklist.pop() {
        if editor[id].is_removed() {
            continue;
        }
        if is_stale && editor.reanalyze(id) {
            editor[id].successors().for_each(|user| worklist.push(user));
        }
        if let Some(rule) = rewrite(editor, id) {
            editor.context.check_deadline()?;
            editor.touched.drain(..).rev().for_each(|id| worklist.push(id));
            // New nodes are named after their root, so the names of a rule that feeds itself would fill the memory first.
            let is_runaway = id.index() >= first_new && editor[id].name().len() > MAX_NAME_LENGTH;
            rewrites_left = rewrites_left.checked_sub(1).filter(|_| !is_runaway).ok_or_else(|| {
                let name = editor[id].name();
                let name = &name[..name.floor_char_boundary(200)];
                PassError::new(format!("the rule {} does not settle at {name:?}", rule.name))
            })?;
        }
    }
    Ok(())
}

/// The rules that may run, indexed by root op as ops are met.
struct RuleSet<'a> {
    rules: Vec<&'a Rule>,
    by_op: FxHashMap<Op, Vec<&'a Rule>>,
}

impl<'a> RuleSet<'a> {
    fn run(&mut self, editor: &mut Editor) -> Result<(), PassError> {
        for rule in &self.rules {
            if let Action::Graph(run) = rule.action {
                let started = editor.context.start_clock();
                run(editor, rule);
                editor.context.stop_clock(rule.name, started);
            }
        }
        if editor.touched.is_empty() && !editor.may_have(|op| !self.candidates(op).is_empty()) {
            return Ok(());
        }
        settle(editor, |editor, id| {
            self.candidates(editor[id].op()).iter().copied().find(|rule| editor.try_rule(rule, id).is_ok())
        })
    }

    #[inline]
    fn candidates(&mut self, op: Op) -> &[&'a Rule] {
        let Self { rules, by_op } = self;
        by_op.entry(op).or_insert_with(|| rules.iter().copied().filter(|rule| rule.is_rooted_at(op)).collect())
    }
}

struct Worklist {
    queue: VecDeque<NodeId>,
    /// For each node that is queued, whether a neighbour changed.
    is_stale: Vec<Option<bool>>,
}

impl Worklist {
    fn new(order: Vec<NodeId>, id_bound: usize) -> Self {
        let mut is_stale = vec![None; id_bound];
        order.iter().for_each(|id| is_stale[id.index()] = Some(false));
        Self { queue: order.into(), is_stale }
    }

    /// A node that is not queued yet goes to the front, so that it is simplified before its consumers are visited.
    fn push(&mut self, id: NodeId) {
        if id.index() >= self.is_stale.len() {
            self.is_stale.resize(id.index() + 1, None);
        }
        if self.is_stale[id.index()].replace(true).is_none() {
            self.queue.push_front(id);
        }
    }

    fn pop(&mut self) -> Option<(NodeId, bool)> {
        let id = self.queue.pop_front()?;
        Some((id, self.is_stale[id.index()].take() == Some(true)))
    }
}
