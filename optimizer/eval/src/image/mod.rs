//! Kernels for images and bounding boxes.

pub(crate) mod color;
pub(crate) mod decode;
pub(crate) mod nms;
pub(crate) mod projective;
pub(crate) mod resize;
pub(crate) mod scale;
