//! What rules in Rust and rules in files both use.

pub mod constants;
pub mod ops;
pub mod perm;
pub mod shapes;
pub mod zero_sign;
