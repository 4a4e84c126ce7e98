//! Static shapes recorded in a model. TensorFlow trusts them when it imports a graph, though no kernel checks them.

use super::{Attr, AttrValue, Operation};

/// The attr that records the static shape of each output.
pub const OUTPUT_SHAPES: &str = "_output_shapes";

/// A declared shape. `None` is an unknown rank, and -1 an unknown size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PartialShape(pub Option<Vec<i64>>);

impl PartialShape {
    /// Whether this shape is at least as specific as `outer`, and compatible with it.
    pub fn is_within(&self, outer: &Self) -> bool {
        match (&self.0, &outer.0) {
            (Some(inner), Some(outer)) => {
                inner.len() == outer.len() && inner.iter().zip(outer).all(|(a, b)| a == b || *b < 0)
            }
            (_, outer) => outer.is_none(),
        }
    }

    /// Merges two shapes of one tensor; `None` if they are incompatible.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        let merged = Self(match (&self.0, &other.0) {
            (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect()),
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        });
        (merged.is_within(self) && merged.is_within(other)).then_some(merged)
    }
}

impl Operation {
    /// Its `_output_shapes`. A call may list more than it has outputs.
    #[inline]
    pub fn recorded_shapes(&self) -> &[PartialShape] {
        match self.explicit_attr(OUTPUT_SHAPES) {
            Some(AttrValue::Shapes(shapes)) => shapes,
            _ => &[],
        }
    }

    /// The shape of an output according to `_output_shapes` or, for an `If`, a `Case` or a `While`, to `output_shapes`.
    pub fn recorded_shape(&self, port: usize) -> Option<&PartialShape> {
        let of_call = || self.op().is_call().then(|| self.shapes("output_shapes")?.get(port)).flatten();
        self.recorded_shapes().get(port).or_else(of_call)
    }

    pub fn record_shape(&mut self, port: usize, shape: PartialShape) {
        let count = self.recorded_shapes().len().max(self.output_count().unwrap_or(0)).max(port + 1);
        let mut shapes: Vec<_> =
            (0..count).map(|port| self.recorded_shape(port).cloned().unwrap_or_default()).collect();
        shapes[port] = shape;
        self.set_attr(Attr::new(OUTPUT_SHAPES, shapes.into()));
    }

    pub fn forget_shapes(&mut self) {
        self.retain_attrs(|attr| !attr.is_named(OUTPUT_SHAPES));
    }
}
