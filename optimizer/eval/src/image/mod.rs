//! Kernels for images and bounding boxes.

pub(crate) mod nms;
pub(crate) mod resize;
