//! The inferred shape and values of one tensor, which together are called a fact.

use std::sync::Arc;

use grapline_ir::{Dims, PartialShape, element_count};

use crate::{
    Dim, Handle,
    algebra::{Bounds, Symbols},
};

/// The most elements that a tensor may have for its values to be tracked.
pub(crate) const MAX_ELEMENTS: usize = 64;
pub(crate) use grapline_ir::MAX_RANK;

/// What is known of one [`Value`](grapline_ir::Value). Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Fact {
    /// Each is provably non-negative.
    dims: Option<Arc<[Dim]>>,
    /// Present only if the shape is fully known, with one entry per element.
    elements: Option<Arc<[Dim]>>,
    handle: Option<Arc<Handle>>,
}

impl Fact {
    pub const fn unknown() -> Self {
        Self { dims: None, elements: None, handle: None }
    }

    /// `None` if the rank is unknown.
    #[inline]
    pub fn dims(&self) -> Option<&[Dim]> {
        self.dims.as_deref()
    }

    #[inline]
    pub fn rank(&self) -> Option<usize> {
        Some(self.dims()?.len())
    }

    pub fn known_shape(&self) -> Option<Dims> {
        self.dims()?.iter().map(|dim| dim.known_count()).collect()
    }

    /// The shape with -1 for each symbol, as TensorFlow writes a static shape.
    pub fn static_shape(&self) -> PartialShape {
        PartialShape(self.dims().map(|dims| dims.iter().map(|dim| dim.known().unwrap_or(-1)).collect()))
    }

    /// The row-major values of a small `int32`, `int64` or `bool` (0 or 1) tensor. Its shape is then known.
    #[inline]
    pub fn elements(&self) -> Option<&[Dim]> {
        self.elements.as_deref()
    }

    /// The elements, if all are known.
    pub fn known_elements(&self) -> Option<Vec<i64>> {
        self.elements()?.iter().map(|element| element.known()).collect()
    }

    /// What a resource or variant handle refers to.
    pub fn handle(&self) -> Option<&Handle> {
        self.handle.as_deref()
    }

    pub(crate) fn of_dims(dims: &[Dim]) -> Self {
        Self { dims: (dims.len() <= MAX_RANK).then(|| dims.into()), ..Self::unknown() }
    }

    /// Has holes where the declaration has unknown sizes.
    pub(crate) fn declared(shape: &PartialShape) -> Self {
        let size = |&size: &i64| if size < 0 { Dim::HOLE } else { Dim::of(size) };
        let sizes = shape.0.as_ref().filter(|sizes| sizes.len() <= MAX_RANK);
        Self { dims: sizes.map(|sizes| sizes.iter().map(size).collect()), ..Self::unknown() }
    }

    /// Makes the batch size unknown: the first axis, and for `[time, 1, features]` also the second.
    pub(crate) fn with_unknown_batch(&self) -> Self {
        let Some(dims @ [first, ..]) = self.dims() else { return self.clone() };
        let is_time_major = dims.len() == 3 && dims[1] == Dim::ONE && *first != Dim::ONE;
        let mut dims = dims.to_vec();
        dims[..1 + usize::from(is_time_major)].fill(Dim::HOLE);
        Self::of_dims(&dims)
    }

    /// The number of elements, if it is known and small enough for them to be tracked.
    pub(crate) fn small_count(&self) -> Option<usize> {
        element_count(&self.known_shape()?).filter(|&count| count <= MAX_ELEMENTS)
    }

    /// Has no effect unless their number matches the shape.
    #[must_use]
    pub(crate) fn with_elements(mut self, elements: &[Dim]) -> Self {
        if self.small_count() == Some(elements.len()) {
            self.elements = Some(elements.into());
        }
        self
    }

    #[must_use]
    pub(crate) fn with_handle(mut self, handle: Handle) -> Self {
        self.handle = Some(Arc::new(handle));
        self
    }

    pub(crate) fn shape_only(&self) -> Self {
        Self { dims: self.dims.clone(), ..Self::unknown() }
    }

    pub(crate) fn drop_elements(&mut self) {
        self.elements = None;
    }

    /// Maps every dim. `rewrite` also receives the bounds implied by the dim's role, as a size or a value.
    pub(crate) fn map(&self, mut rewrite: impl FnMut(Dim, Bounds) -> Dim) -> Self {
        let mut list = |dims: Option<&[Dim]>, bounds| Some(dims?.iter().map(|&dim| rewrite(dim, bounds)).collect());
        let (dims, elements) = (list(self.dims(), Bounds::SIZE), list(self.elements(), Bounds::INT64));
        let handle = self.handle().map(|handle| Arc::new(handle.map(|dim| rewrite(dim, Bounds::SIZE))));
        Self { dims, elements, handle }
    }

    /// Has holes in place of symbols.
    pub(crate) fn without_symbols(&self) -> Self {
        self.map(|dim, _| dim.known_or_hole())
    }

    /// Replaces each hole with a fresh symbol, and makes each size provably non-negative. A handle keeps its holes.
    pub(crate) fn complete(&mut self, symbols: &mut Symbols) {
        if self.dims().is_some_and(|dims| dims.iter().any(|&dim| !symbols.is_nonnegative(dim))) {
            let is_impossible = self.dims().into_iter().flatten().any(|&dim| symbols.bounds(dim).high < 0);
            let size = |&dim| if dim == Dim::HOLE { symbols.fresh(Bounds::SIZE) } else { symbols.max(dim, Dim::ZERO) };
            self.dims = self.dims().filter(|_| !is_impossible).map(|dims| dims.iter().map(size).collect());
        }
        if let Some(elements) = self.elements().filter(|elements| elements.contains(&Dim::HOLE)) {
            let value = |&dim| if dim == Dim::HOLE { symbols.fresh(Bounds::INT64) } else { dim };
            self.elements = Some(elements.iter().map(value).collect());
        }
    }

    /// The lattice join: what both facts have in common, with holes where they differ.
    pub(crate) fn join(&self, other: &Self) -> Self {
        if self == other { self.clone() } else { self.zip(other, Dim::join) }
    }

    /// Like [`Self::join`], but `pick` combines each pair of corresponding sizes or values.
    pub(crate) fn zip(&self, other: &Self, mut pick: impl FnMut(Dim, Dim) -> Dim) -> Self {
        let dims = zip_lists(self.dims(), other.dims(), &mut pick);
        let has_one_shape = self.dims == other.dims && self.dims == dims;
        let elements = zip_lists(self.elements().filter(|_| has_one_shape), other.elements(), &mut pick);
        let handle = self.handle().zip(other.handle()).and_then(|(a, b)| a.join(b)).map(Arc::new);
        Self { dims, elements, handle }
    }

    /// Merges in another fact about the same tensor, keeping the existing symbols. True if anything changed.
    pub(crate) fn refine(&mut self, other: Self) -> bool {
        let mut changed = refine_list(&mut self.dims, other.dims.as_ref());
        if self.dims == other.dims {
            changed |= refine_list(&mut self.elements, other.elements.as_ref());
        }
        if self.handle.is_none() && other.handle.is_some() {
            (self.handle, changed) = (other.handle, true);
        }
        changed
    }
}

fn zip_lists(a: Option<&[Dim]>, b: Option<&[Dim]>, mut pick: impl FnMut(Dim, Dim) -> Dim) -> Option<Arc<[Dim]>> {
    let (a, b) = a.zip(b).filter(|(a, b)| a.len() == b.len())?;
    Some(a.iter().zip(b).map(|(&a, &b)| pick(a, b)).collect())
}

fn refine_list(own: &mut Option<Arc<[Dim]>>, other: Option<&Arc<[Dim]>>) -> bool {
    let Some(other) = other else { return false };
    let is_better = |own: Dim, other: Dim| own.known().is_none() && other.known().is_some();
    let refined = match own.as_deref() {
        None => Some(other.clone()),
        Some(own) if own.iter().zip(other.iter()).any(|(&own, &other)| is_better(own, other)) => {
            zip_lists(Some(own), Some(other), |own, other| if is_better(own, other) { other } else { own })
        }
        Some(_) => None,
    };
    refined.map(|refined| *own = Some(refined)).is_some()
}
