//! The table of symbols.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Bounds, Dim, polynomial::Polynomial};

/// A function of dims that is defined for all arguments, whether or not the node that asked for it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Sum,
    Product,
    /// 0 if the divisor is 0.
    FloorDiv,
    /// 0 if the divisor is 0.
    FloorMod,
    Max,
    Min,
    /// Of a set of sizes: 0 if any is 0, and otherwise the largest.
    Broadcast,
    Wrap32,
    Wrap64,
    /// An output size of `Reshape`. The arguments are the axis, the target's length, the target, and the input's sizes.
    Reshaped,
    /// The first argument, but 1 if both are 0.
    OneIfBothZero,
    /// Normalizes an index that may be negative. The arguments are the index and the size of the axis.
    FromFront,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Definition {
    Polynomial(Polynomial),
    Applied(Function, SmallVec<[Dim; 2]>),
}

#[derive(Debug, Clone)]
struct Symbol {
    /// `None` for a leaf.
    definition: Option<Arc<Definition>>,
    bounds: Bounds,
    newest_leaf: u32,
}

/// A point in the symbol table's history. It separates the leaves created inside a call or loop from earlier ones.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Epoch(u32);

#[derive(Debug, Clone, Default)]
pub(crate) struct Symbols {
    symbols: Vec<Symbol>,
    interned: FxHashMap<Arc<Definition>, u32>,
}

impl Symbols {
    pub fn fresh(&mut self, bounds: Bounds) -> Dim {
        let id = self.now().0;
        self.symbols.push(Symbol { definition: None, bounds, newest_leaf: id + 1 });
        Dim::of_symbol(id)
    }

    pub fn now(&self) -> Epoch {
        Epoch(self.symbols.len() as u32)
    }

    /// Whether the dim depends only on leaves that were created before `epoch`.
    pub fn predates(&self, dim: Dim, epoch: Epoch) -> bool {
        self.get(dim).is_none_or(|symbol| symbol.newest_leaf <= epoch.0)
    }

    fn get(&self, dim: Dim) -> Option<&Symbol> {
        self.symbols.get(dim.symbol()? as usize)
    }

    #[cfg(test)]
    pub(super) fn definition(&self, dim: Dim) -> Option<&Definition> {
        self.get(dim)?.definition.as_deref()
    }

    pub fn bounds(&self, dim: Dim) -> Bounds {
        match dim.known() {
            Some(value) => Bounds::between(value, value),
            None => self.get(dim).map_or(Bounds::ANY, |symbol| symbol.bounds),
        }
    }

    pub fn is_nonnegative(&self, dim: Dim) -> bool {
        self.bounds(dim).low >= 0
    }

    pub fn is_positive(&self, dim: Dim) -> bool {
        self.bounds(dim).low > 0
    }

    /// The arguments of a dim that is an application of `function`.
    pub(super) fn arguments_of(&self, function: Function, dim: Dim) -> Option<&[Dim]> {
        match self.get(dim)?.definition.as_deref()? {
            Definition::Applied(applied, arguments) if *applied == function => Some(arguments),
            _ => None,
        }
    }

    /// `bounds` must follow from the function and its arguments alone.
    pub fn apply(&mut self, function: Function, arguments: &[Dim], bounds: Bounds) -> Dim {
        let newest_leaf = arguments.iter().filter_map(|&dim| Some(self.get(dim)?.newest_leaf)).max().unwrap_or(0);
        self.intern(Definition::Applied(function, arguments.into()), bounds, newest_leaf)
    }

    pub(super) fn polynomial(&self, dim: Dim) -> Option<Polynomial> {
        if let Some(value) = dim.known() {
            return Some(Polynomial::constant(value));
        }
        Some(match self.get(dim)?.definition.as_deref() {
            Some(Definition::Polynomial(polynomial)) => polynomial.clone(),
            _ => Polynomial::symbol(dim.symbol()?),
        })
    }

    pub(super) fn dim_of(&mut self, polynomial: Polynomial) -> Dim {
        match polynomial.terms() {
            [] => return Dim::ZERO,
            [term] if term.factors.is_empty() => return Dim::of(term.coefficient),
            [term] if term.coefficient == 1 && term.factors.len() == 1 => return Dim::of_symbol(term.factors[0]),
            _ => {}
        }
        let (mut bounds, mut newest_leaf) = (Bounds::between(0, 0), 0);
        for term in polynomial.terms() {
            let mut product = Bounds::between(term.coefficient, term.coefficient);
            for factor in term.factors.iter().map(|&id| &self.symbols[id as usize]) {
                product = product.times(factor.bounds);
                newest_leaf = newest_leaf.max(factor.newest_leaf);
            }
            bounds = bounds.plus(product);
        }
        self.intern(Definition::Polynomial(polynomial), bounds, newest_leaf)
    }

    fn intern(&mut self, definition: Definition, bounds: Bounds, newest_leaf: u32) -> Dim {
        if let (true, Ok(value)) = (bounds.low == bounds.high, i64::try_from(bounds.low)) {
            return Dim::of(value);
        }
        if let Some(&id) = self.interned.get(&definition) {
            return Dim::of_symbol(id);
        }
        let (id, definition) = (self.now().0, Arc::new(definition));
        self.symbols.push(Symbol { definition: Some(definition.clone()), bounds, newest_leaf });
        self.interned.insert(definition, id);
        Dim::of_symbol(id)
    }
}
