//! The condition under which a node or a tensor is alive in TF1 control flow.

use grapline_ir::Value;
use smallvec::SmallVec;

use crate::editor::dependencies::Dependency;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    /// A predicate has this value.
    Is(Value, bool),
    /// Opaque: true exactly when this node or output is alive.
    Alive(Dependency),
}

/// A conjunction of sorted terms. `None` is false.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition(Option<SmallVec<[Term; 2]>>);

impl Condition {
    pub const ALWAYS: Self = Self(Some(SmallVec::new_const()));
    pub const NEVER: Self = Self(None);

    pub(crate) fn opaque(dep: Dependency) -> Self {
        Self::ALWAYS.with(Term::Alive(dep))
    }

    pub fn is_never(&self) -> bool {
        self.0.is_none()
    }

    /// Bounds the work per node: a longer condition is replaced with an opaque one.
    pub(crate) fn is_too_long(&self) -> bool {
        self.terms().len() > 24
    }

    fn terms(&self) -> &[Term] {
        self.0.as_deref().unwrap_or_default()
    }

    #[must_use]
    pub fn with(self, term: Term) -> Self {
        let Some(mut terms) = self.0 else { return self };
        if matches!(term, Term::Is(predicate, truth) if terms.contains(&Term::Is(predicate, !truth))) {
            return Self::NEVER;
        }
        if let Err(at) = terms.binary_search(&term) {
            terms.insert(at, term);
        }
        Self(Some(terms))
    }

    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        if other.is_never() { Self::NEVER } else { other.terms().iter().fold(self, |all, &term| all.with(term)) }
    }

    pub fn implies(&self, other: &Self) -> bool {
        self.is_never() || !other.is_never() && other.terms().iter().all(|term| self.terms().contains(term))
    }

    /// The disjunction of `choices`. Where a conjunction cannot express it, the opaque term `otherwise` is added.
    pub fn any(mut choices: Vec<Self>, otherwise: Term) -> Self {
        choices.retain(|choice| !choice.is_never());
        let Some(first) = choices.first() else { return Self::NEVER };
        let is_shared = |term: &Term| choices.iter().all(|choice| choice.terms().contains(term));
        let shared = Self(Some(first.terms().iter().copied().filter(is_shared).collect()));
        let is_choice = |term| choices.contains(&shared.clone().with(term));
        let has_both_sides = |term: &Term| match *term {
            Term::Is(predicate, _) => is_choice(Term::Is(predicate, true)) && is_choice(Term::Is(predicate, false)),
            Term::Alive(_) => false,
        };
        if choices.contains(&shared) || first.terms().iter().any(has_both_sides) {
            shared
        } else {
            shared.with(otherwise)
        }
    }
}
