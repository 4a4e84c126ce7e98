//! Feature preprocessing: buckets, counts, and sparse and ragged tensors.

pub(crate) mod buckets;
pub(crate) mod entries;
pub(crate) mod ragged;
pub(crate) mod sets;
pub(crate) mod sparse;
pub(crate) mod sparse_math;
