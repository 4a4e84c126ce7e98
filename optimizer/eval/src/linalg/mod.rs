//! `MatMul` and `Einsum`.

pub(crate) mod direct;
pub(crate) mod einsum;
pub(crate) mod gemm;
pub(crate) mod matmul;
