//! An integer that may be symbolic.

use std::fmt;

/// A size or a value. `==` means provably equal; `!=` proves nothing unless both are known.
///
/// Symbols of different [`Shapes`](crate::Shapes) are unrelated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dim(Repr);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Known(i64),
    Symbol(u32),
    Hole,
}

impl Dim {
    pub(crate) const ZERO: Self = Self::of(0);
    pub(crate) const ONE: Self = Self::of(1);
    /// An unknown integer, unrelated to other holes. It becomes a fresh symbol before any comparison or arithmetic.
    pub(crate) const HOLE: Self = Self(Repr::Hole);

    #[inline]
    pub const fn of(value: i64) -> Self {
        Self(Repr::Known(value))
    }

    #[inline]
    pub fn known(self) -> Option<i64> {
        match self.0 {
            Repr::Known(value) => Some(value),
            _ => None,
        }
    }

    /// The id of a symbolic dim. Ids start at 0, and are stable for the life of the symbol table.
    #[inline]
    pub fn symbol(self) -> Option<u32> {
        match self.0 {
            Repr::Symbol(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn of_symbol(id: u32) -> Self {
        Self(Repr::Symbol(id))
    }

    pub(crate) fn of_count(count: usize) -> Self {
        Self::of(count as i64)
    }

    pub(crate) fn known_count(self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    /// The lattice join: the dim if both are equal, and a hole otherwise.
    pub(crate) fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::HOLE }
    }

    pub(crate) fn known_or_hole(self) -> Self {
        self.known().map_or(Self::HOLE, Self::of)
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Known(value) => write!(f, "{value}"),
            Repr::Symbol(id) => write!(f, "s{id}"),
            Repr::Hole => f.write_str("?"),
        }
    }
}
