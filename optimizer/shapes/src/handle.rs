//! The contents of a resource or variant handle.

use grapline_ir::DType;

use crate::{Dim, Fact};

/// The dtype and shape of a variable, or of the items of a `TensorList`, a `TensorArray` or a lookup table.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Handle {
    pub(crate) dtype: DType,
    pub(crate) kind: Kind,
    pub(crate) contents: Contents,
    /// The number of items, or a hole.
    pub(crate) length: Dim,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// With its id in [`Variables`](crate::flow::Variables), unless it may be one of several.
    Variable(Option<u32>),
    List,
    Array,
    /// A lookup table whose keys and values are scalars.
    Table,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Contents {
    /// A list that declares no rank and holds nothing yet.
    Open,
    Ranked(Vec<Axis>),
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    /// A list declares no size, and holds nothing yet.
    Open,
    /// No size is declared, but every stored item has this one. A hole means that it is unknown.
    Stored(Dim),
    /// The size is declared, and the kernel enforces it.
    Fixed(Dim),
}

impl Axis {
    pub(crate) fn size(self) -> Dim {
        match self {
            Self::Open => Dim::HOLE,
            Self::Stored(size) | Self::Fixed(size) => size,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Open, only) | (only, Self::Open) => Self::Stored(only.size()),
            _ => Self::Stored(self.size().join(other.size())),
        }
    }

    fn map(self, rewrite: impl FnOnce(Dim) -> Dim) -> Self {
        match (self, rewrite(self.size())) {
            (Self::Open, _) => Self::Open,
            (Self::Fixed(_), size) if size != Dim::HOLE => Self::Fixed(size),
            (_, size) => Self::Stored(size),
        }
    }
}

impl Contents {
    /// The contents of a container that accepts only tensors of the declared shape.
    pub(crate) fn fixed(declared: &Fact) -> Self {
        let axis = |&size| Axis::Fixed(size).map(|size| size);
        declared.dims().map_or(Self::Unknown, |dims| Self::Ranked(dims.iter().map(axis).collect()))
    }

    pub(crate) fn axes(&self) -> Option<&[Axis]> {
        match self {
            Self::Ranked(axes) => Some(axes),
            _ => None,
        }
    }

    fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Open, Self::Open) => Self::Open,
            (Self::Open, Self::Ranked(axes)) | (Self::Ranked(axes), Self::Open) => {
                Self::Ranked(axes.iter().map(|axis| axis.join(Axis::Open)).collect())
            }
            (Self::Ranked(a), Self::Ranked(b)) if a.len() == b.len() => {
                Self::Ranked(a.iter().zip(b).map(|(a, &b)| a.join(b)).collect())
            }
            _ => Self::Unknown,
        }
    }
}

impl Handle {
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape of each tensor that is held; `None` for an unknown rank, and for a size that may vary among them.
    pub fn dims(&self) -> Option<Vec<Option<Dim>>> {
        Some(self.contents.axes()?.iter().map(|axis| Some(axis.size()).filter(|&size| size != Dim::HOLE)).collect())
    }

    /// [`Self::dims`] as a fact with holes.
    pub(crate) fn held(&self) -> Fact {
        let sizes = self.contents.axes().map(|axes| axes.iter().map(|axis| axis.size()).collect::<Vec<_>>());
        sizes.map_or_else(Fact::unknown, |sizes| Fact::of_dims(&sizes))
    }

    pub(crate) fn join(&self, other: &Self) -> Option<Self> {
        let kind = match (self.kind, other.kind) {
            (a, b) if a == b => a,
            (Kind::Variable(_), Kind::Variable(_)) => Kind::Variable(None),
            _ => return None,
        };
        let (contents, length) = (self.contents.join(&other.contents), self.length.join(other.length));
        (self.dtype == other.dtype).then_some(Self { dtype: self.dtype, kind, contents, length })
    }

    /// Rewrites every dim but the holes.
    pub(crate) fn map(&self, mut rewrite: impl FnMut(Dim) -> Dim) -> Self {
        let mut rewrite = |dim| if dim == Dim::HOLE { dim } else { rewrite(dim) };
        let contents = match &self.contents {
            Contents::Ranked(axes) => Contents::Ranked(axes.iter().map(|axis| axis.map(&mut rewrite)).collect()),
            other => other.clone(),
        };
        Self { contents, length: rewrite(self.length), ..*self }
    }
}
