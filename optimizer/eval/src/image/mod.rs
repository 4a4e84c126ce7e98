//! Kernels for images and for boxes in them.

pub(crate) mod resize;
pub(crate) mod suppression;
