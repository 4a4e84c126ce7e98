//! The context of a shape function.

use std::ops::{Deref, DerefMut};

use grapline_ir::{DataFormat, Operation};
use smallvec::{SmallVec, smallvec};

use super::ShapeFunction;
use crate::{
    Dim, Fact,
    algebra::{Bounds, Symbols},
    fact::MAX_RANK,
    table::{Outputs, UNKNOWN},
};

pub(super) type Shape = SmallVec<[Dim; 6]>;

/// One node that matches its signature. It derefs to the symbol table, for arithmetic.
///
/// The `emit` methods set the outputs in order. They accept holes, and values that are valid sizes only if the node
/// succeeds. They return `Some`, so that a shape function can end with one.
pub(super) struct Context<'a> {
    pub symbols: &'a mut Symbols,
    pub node: &'a Operation,
    pub inputs: &'a [&'a Fact],
    pub producer_version: i32,
    pub outputs: Outputs,
}

impl Deref for Context<'_> {
    type Target = Symbols;

    fn deref(&self) -> &Symbols {
        self.symbols
    }
}

impl DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Symbols {
        self.symbols
    }
}

impl<'a> Context<'a> {
    pub fn input(&self, index: usize) -> &'a Fact {
        self.inputs.get(index).copied().unwrap_or(&UNKNOWN)
    }

    /// The index of the input that has this name in the op's signature.
    pub fn input_named(&self, name: &str) -> Option<usize> {
        (0..self.inputs.len()).find(|&index| self.node.input_arg(index).is_some_and(|(arg, _)| arg.name == name))
    }

    pub fn dims(&self, index: usize) -> Option<&'a [Dim]> {
        self.input(index).dims()
    }

    pub fn elements(&self, index: usize) -> Option<&'a [Dim]> {
        self.input(index).elements()
    }

    /// The value of an input with one element, if it is known.
    pub fn int(&self, index: usize) -> Option<i64> {
        match self.elements(index)? {
            [only] => only.known(),
            _ => None,
        }
    }

    /// Whether `data_format` puts channels before the spatial axes. An op without that attr has them last.
    pub fn channels_first(&self) -> Option<bool> {
        match self.node.attr("data_format") {
            Some(_) => Some(self.node.data_format()? == DataFormat::ChannelsFirst),
            None => Some(false),
        }
    }

    pub fn size(&mut self) -> Dim {
        self.fresh(Bounds::SIZE)
    }

    pub fn sizes(&mut self, count: usize) -> Option<Shape> {
        (count <= MAX_RANK).then(|| (0..count).map(|_| self.size()).collect())
    }

    /// The sizes of an input that the kernel accepts only with this rank.
    pub fn ranked(&mut self, index: usize, rank: usize) -> Option<Shape> {
        match self.dims(index) {
            Some(dims) => (dims.len() == rank).then(|| dims.into()),
            None => self.sizes(rank),
        }
    }

    /// The value of an input that the kernel accepts only with one element.
    pub fn value(&mut self, index: usize) -> Dim {
        match self.elements(index) {
            Some(&[only]) => only,
            _ => self.fresh(Bounds::INT64),
        }
    }

    /// The values of an input whose number of elements is known.
    pub fn values(&mut self, index: usize) -> Option<Shape> {
        match self.elements(index) {
            Some(elements) => Some(elements.into()),
            None => self.values_counted(index, self.input(index).small_count()?),
        }
    }

    /// The values of an input that the kernel accepts only with this many elements.
    pub fn values_counted(&mut self, index: usize, count: usize) -> Option<Shape> {
        match self.elements(index) {
            Some(elements) => (elements.len() == count).then(|| elements.into()),
            None => (count <= 2 * MAX_RANK).then(|| (0..count).map(|_| self.fresh(Bounds::INT64)).collect()),
        }
    }

    /// The number of outputs, unless an attr makes it unreasonably large.
    pub fn output_count(&self) -> Option<usize> {
        const MAX_OUTPUTS: usize = 4096;
        self.node.output_count().filter(|&count| count <= MAX_OUTPUTS)
    }

    pub fn emit_fact(&mut self, fact: Fact) -> Option<()> {
        self.outputs.push(fact);
        Some(())
    }

    pub fn emit(&mut self, dims: &[Dim]) -> Option<()> {
        self.emit_fact(Fact::of_dims(dims))
    }

    pub fn emit_parts(&mut self, parts: &[&[Dim]]) -> Option<()> {
        self.emit(&parts.iter().copied().flatten().copied().collect::<Shape>())
    }

    /// An output with the shape of an input.
    pub fn emit_like(&mut self, index: usize) -> Option<()> {
        self.emit_fact(self.input(index).shape_only())
    }

    pub fn emit_holes(&mut self, rank: usize) -> Option<()> {
        let holes: Shape = smallvec![Dim::HOLE; Some(rank).filter(|&rank| rank <= MAX_RANK)?];
        self.emit(&holes)
    }

    pub fn emit_valued(&mut self, fact: Fact, elements: Option<Shape>) -> Option<()> {
        self.emit_fact(match elements {
            Some(elements) => fact.with_elements(&elements),
            None => fact,
        })
    }

    /// An output with the elements of an input, in another shape.
    pub fn emit_reshaped(&mut self, index: usize, dims: &[Dim]) -> Option<()> {
        self.emit_valued(Fact::of_dims(dims), self.elements(index).map(Shape::from))
    }

    /// One output from `first`, and scalars for the rest, as a quantized op has.
    pub fn emit_then_scalars(&mut self, first: ShapeFunction) -> Option<()> {
        let is_inferred = first(self);
        self.outputs.resize(1, Fact::unknown());
        self.emit_rest(&[]).and(is_inferred)
    }

    /// Gives every remaining output this shape.
    pub fn emit_rest(&mut self, dims: &[Dim]) -> Option<()> {
        let mut fact = Fact::of_dims(dims);
        fact.complete(self.symbols);
        self.outputs.resize(self.output_count()?, fact);
        Some(())
    }
}

/// The more precise of two sizes that the kernel checks to be equal; `None` if they cannot be equal.
pub(super) fn unify(a: Dim, b: Dim) -> Option<Dim> {
    match (a.known(), b.known()) {
        (Some(x), Some(y)) if x != y => None,
        // Known sizes sort first, then older symbols, which more tensors share, then holes.
        _ => Some(a.min(b)),
    }
}

pub(super) fn unify_all(a: &[Dim], b: &[Dim]) -> Option<Shape> {
    (a.len() == b.len()).then_some(())?;
    a.iter().zip(b).map(|(&a, &b)| unify(a, b)).collect()
}
