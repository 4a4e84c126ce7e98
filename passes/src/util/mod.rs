//! What more than one pass uses.

pub(crate) mod constants;
pub(crate) mod identities;
pub(crate) mod ops;
pub(crate) mod perm;
pub(crate) mod products;
pub(crate) mod shapes;
