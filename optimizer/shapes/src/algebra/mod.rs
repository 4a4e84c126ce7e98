//! Exact integer arithmetic on symbols.
//!
//! A symbol is a leaf, about which only bounds are known, or a total function of other symbols. Functions are
//! interned, so the same quantity is the same symbol wherever it is computed.

mod arithmetic;
mod bounds;
mod dim;
mod polynomial;
mod symbols;
#[cfg(test)]
mod tests;

pub(crate) use bounds::Bounds;
pub use dim::Dim;
pub(crate) use symbols::{Epoch, Function, Symbols};
