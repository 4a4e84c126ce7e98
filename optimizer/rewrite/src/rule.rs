//! The definition of a rewrite rule.

use grapline_ir::{NodeId, Op};

use crate::{Editor, Numerics, PassContext, Patch, ProgramEditor};

/// One rewrite, which can be counted, explained and turned off by its name.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub name: &'static str,
    /// For `grapline passes` and the manual. What the rule does only above its lowest level goes last, in a sentence
    /// for each level that starts "At `safe`," or "At `fast`,".
    pub summary: &'static str,
    /// The lowest level at which the rule runs. It may do more at a higher one, by asking [`Editor::allows`].
    pub numerics: Numerics,
    pub action: Action,
}

/// How a rule finds its work. None edits a graph itself.
#[derive(Debug, Clone, Copy)]
pub enum Action {
    /// Matches at one node whose outputs may be replaced, and returns a patch or the reason for none. Most rules are
    /// these.
    Patch(Roots, fn(&Editor, NodeId) -> Result<Patch, Miss>),
    /// The same for a rule from a rule file.
    Pattern(Roots, &'static dyn Matcher),
    /// The same for a rule about edges, which is also tried on fed nodes and on TF1 control flow.
    Edges(Roots, fn(&Editor, NodeId) -> Result<Patch, Miss>),
    /// Walks the graph itself, and passes each patch to [`Editor::attempt`]. It runs before the rules with roots.
    Graph(fn(&mut Editor, &Rule)),
    /// Works on all functions, and passes each patch to [`ProgramEditor::apply`]. It runs last.
    Program(fn(&mut ProgramEditor, &mut PassContext, &Rule)),
}

/// The patterns of one rule.
pub trait Matcher: std::fmt::Debug + Sync {
    /// A quick test that most nodes fail.
    fn may_match(&self, graph: &Editor, root: NodeId) -> bool;

    fn propose(&'static self, graph: &Editor, root: NodeId) -> Result<Patch, Miss>;
}

impl Rule {
    pub fn is_rooted_at(&self, op: Op) -> bool {
        match self.action {
            Action::Patch(roots, _) | Action::Pattern(roots, _) | Action::Edges(roots, _) => match roots {
                Roots::Ops(ops) => ops.contains(&op),
                Roots::Where(accepts) => accepts(op),
            },
            Action::Graph(_) | Action::Program(_) => false,
        }
    }
}

/// The ops that a rule is tried on.
#[derive(Debug, Clone, Copy)]
pub enum Roots {
    Ops(&'static [Op]),
    Where(fn(Op) -> bool),
}

/// A list of ops, or a property such as `Op::is_matmul`.
pub trait OpSet {
    fn has(&self, op: Op) -> bool;
}

impl OpSet for &[Op] {
    fn has(&self, op: Op) -> bool {
        self.contains(&op)
    }
}

impl<const N: usize> OpSet for &[Op; N] {
    fn has(&self, op: Op) -> bool {
        self.contains(&op)
    }
}

impl<F: Fn(Op) -> bool> OpSet for F {
    fn has(&self, op: Op) -> bool {
        self(op)
    }
}

/// Why a rewrite was declined, in words for the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Miss(pub &'static str);

pub fn ensure(condition: bool, otherwise: &'static str) -> Result<(), Miss> {
    if condition { Ok(()) } else { Err(Miss(otherwise)) }
}

pub trait OrMiss<T> {
    fn or_miss(self, reason: &'static str) -> Result<T, Miss>;
}

impl<T> OrMiss<T> for Option<T> {
    fn or_miss(self, reason: &'static str) -> Result<T, Miss> {
        self.ok_or(Miss(reason))
    }
}

impl<T, E> OrMiss<T> for Result<T, E> {
    fn or_miss(self, reason: &'static str) -> Result<T, Miss> {
        self.map_err(|_| Miss(reason))
    }
}
