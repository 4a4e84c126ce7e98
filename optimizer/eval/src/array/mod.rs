//! Kernels that make, reshape and move elements without computing with them.

pub(crate) mod blocks;
pub(crate) mod diagonal;
pub(crate) mod generate;
pub(crate) mod join;
pub(crate) mod reorder;
pub(crate) mod shape;
pub(crate) mod slice;
