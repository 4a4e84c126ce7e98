//! What a rule is.

use grapline_ir::{NodeId, Op};

use crate::{Editor, Numerics, PassContext, Patch, ProgramEditor};

/// One rewrite, which can be counted, explained and turned off by its name.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub name: &'static str,
    /// One sentence, for `grapline passes` and the manual.
    pub summary: &'static str,
    /// The level from which it may run. It can ask the editor for the level in force, to do more under a looser one.
    pub numerics: Numerics,
    pub action: Action,
}

#[derive(Debug, Clone, Copy)]
pub enum Action {
    /// Looks at one node, its root, and offers a [`Patch`] or says why not. Nearly every rule is of this kind.
    Patch(Roots, fn(&Editor, NodeId) -> Result<Patch, Miss>),
    /// Has the editor make one of its own edits at the root.
    Edit(Roots, fn(&mut Editor, NodeId) -> Result<(), Miss>),
    /// Needs the whole graph. It runs before the rules with roots, and edits inside [`Editor::attempt`].
    Graph(fn(&mut Editor, &Rule)),
    /// Needs the whole model. It runs last.
    Model(fn(&mut ProgramEditor, &mut PassContext, &Rule)),
}

impl Rule {
    pub fn is_rooted_at(&self, op: Op) -> bool {
        match self.action {
            Action::Patch(Roots::Ops(ops), _) | Action::Edit(Roots::Ops(ops), _) => ops.contains(&op),
            Action::Patch(Roots::Where(accepts), _) | Action::Edit(Roots::Where(accepts), _) => accepts(op),
            Action::Graph(_) | Action::Model(_) => false,
        }
    }
}

/// The ops that a rule is tried on.
#[derive(Debug, Clone, Copy)]
pub enum Roots {
    Ops(&'static [Op]),
    Where(fn(Op) -> bool),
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
