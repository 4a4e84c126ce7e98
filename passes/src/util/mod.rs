//! What more than one pass uses.

pub(crate) mod identities;
pub(crate) mod products;
