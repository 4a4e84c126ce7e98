//! Index arithmetic that kernels, shape inference and rewrite rules share. `None` means that TensorFlow would raise.

mod einsum;
mod strided_slice;

use grapline_ir::Dims;

pub use einsum::{Einsum, EinsumAxes, Label, Labels};
pub use strided_slice::{SliceEntry, SliceRange, Span, StridedSlice};

/// Converts an axis or index in `-rank..rank` to one in `0..rank`.
pub fn normalize_axis(axis: i64, rank: usize) -> Option<usize> {
    let from_front = if axis < 0 { axis.checked_add(i64::try_from(rank).ok()?)? } else { axis };
    usize::try_from(from_front).ok().filter(|&axis| axis < rank)
}

/// The size to which two sizes broadcast.
pub fn broadcast_size(a: usize, b: usize) -> Option<usize> {
    match (a, b) {
        (1, size) | (size, 1) => Some(size),
        _ => (a == b).then_some(a),
    }
}

/// The shape to which two shapes broadcast.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Dims> {
    let rank = a.len().max(b.len());
    let size = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    (0..rank).map(|axis| broadcast_size(size(a, axis), size(b, axis))).collect()
}

/// `values` as axes, if they are a valid permutation.
pub fn permutation(values: &[i64]) -> Option<Dims> {
    let mut seen = smallvec::SmallVec::<[bool; 16]>::from_elem(false, values.len());
    let take = |&value: &i64| {
        let axis = usize::try_from(value).ok()?;
        (!std::mem::replace(seen.get_mut(axis)?, true)).then_some(axis)
    };
    values.iter().map(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_count_from_either_end() {
        let axes = [-4, -3, -1, 0, 2, 3, i64::MIN].map(|axis| normalize_axis(axis, 3));
        assert_eq!(axes, [None, Some(0), Some(2), Some(0), Some(2), None, None]);
        assert_eq!(normalize_axis(0, 0), None);
    }

    #[test]
    fn shapes_broadcast_from_the_right() {
        assert_eq!(broadcast_shapes(&[2, 1, 0], &[3, 1]).unwrap()[..], [2, 3, 0]);
        assert_eq!(broadcast_shapes(&[2], &[0]), None);
    }

    #[test]
    fn a_permutation_has_each_axis_once() {
        assert_eq!(permutation(&[1, 2, 0]).unwrap()[..], [1, 2, 0]);
        assert!([[0, 0], [0, 2], [-1, 0]].iter().all(|values| permutation(values).is_none()));
    }
}
