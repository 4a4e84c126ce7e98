//! Matrix products.

pub(crate) mod einsum;
pub(crate) mod matmul;
