//! Feature preprocessing: buckets, counts, and sparse and ragged tensors.

pub(crate) mod buckets;
pub(crate) mod ragged;
pub(crate) mod sparse;
