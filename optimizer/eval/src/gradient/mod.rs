//! The gradient ops that are not built from other ops. Those with a window are in `network`.

pub(crate) mod activation;
pub(crate) mod sums;
