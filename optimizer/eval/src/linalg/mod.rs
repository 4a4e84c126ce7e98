//! `MatMul` and `Einsum`.

pub(crate) mod cross;
pub(crate) mod direct;
pub(crate) mod einsum;
pub(crate) mod gemm;
pub(crate) mod matmul;
pub(crate) mod solve;
