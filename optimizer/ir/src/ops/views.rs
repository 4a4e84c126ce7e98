//! Typed views of the attrs that common ops share. Each falls back on the op's default, and is `None` if the op lacks
//! the attr or its value is not valid.

use super::{AttrValue, Op, Operation};

/// Grappler neither removes nor fuses a node that has this attr set.
pub const DO_NOT_REMOVE: &str = "_grappler_do_not_remove";
/// Says that [`DO_NOT_REMOVE`] is there only to keep Grappler from fusing the node, so that a later run may rewrite it.
pub const UNFUSED: &str = "_grapline_unfused";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataFormat {
    /// `NHWC` or `NDHWC`.
    ChannelsLast,
    /// `NCHW` or `NCDHW`.
    ChannelsFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Padding<'a> {
    Valid,
    Same,
    /// The padding before and after each axis in turn.
    Explicit(&'a [i64]),
}

impl Operation {
    pub fn data_format(&self) -> Option<DataFormat> {
        match &self.bytes("data_format")?[..] {
            b"NHWC" | b"NDHWC" => Some(DataFormat::ChannelsLast),
            b"NCHW" | b"NCDHW" => Some(DataFormat::ChannelsFirst),
            _ => None,
        }
    }

    pub fn is_channels_last(&self) -> bool {
        self.data_format() == Some(DataFormat::ChannelsLast)
    }

    pub fn is_channels_first(&self) -> bool {
        self.data_format() == Some(DataFormat::ChannelsFirst)
    }

    pub fn padding(&self) -> Option<Padding<'_>> {
        match &self.bytes("padding")?[..] {
            b"VALID" => Some(Padding::Valid),
            b"SAME" => Some(Padding::Same),
            b"EXPLICIT" => self.ints("explicit_paddings").map(Padding::Explicit),
            _ => None,
        }
    }

    pub fn strides(&self) -> Option<&[i64]> {
        self.ints("strides")
    }

    pub fn dilations(&self) -> Option<&[i64]> {
        self.ints("dilations")
    }

    pub fn is_dilated(&self) -> bool {
        self.dilations().is_some_and(|rates| rates.iter().any(|&rate| rate != 1))
    }

    pub fn keep_dims(&self) -> Option<bool> {
        self.flag("keep_dims")
    }

    pub fn is_training(&self) -> Option<bool> {
        self.flag("is_training")
    }

    /// The attrs with which a MatMul of any kind transposes its two operands. A batched one conjugates them too.
    pub fn transpose_attrs(&self) -> [&'static str; 2] {
        if self.op().is_batch_matmul() { ["adj_x", "adj_y"] } else { ["transpose_a", "transpose_b"] }
    }

    /// The values of the [`Self::transpose_attrs`].
    pub fn transposes(&self) -> Option<[bool; 2]> {
        let [left, right] = self.transpose_attrs().map(|name| self.flag(name));
        Some([left?, right?])
    }

    /// Whether it is an `Enter` whose value is there in every iteration.
    pub fn is_constant_enter(&self) -> bool {
        self.op().is_enter() && self.flag("is_constant") == Some(true)
    }

    /// Whether it is a comparison that gives a scalar, and no error, for shapes that do not broadcast.
    pub fn accepts_incompatible_shapes(&self) -> bool {
        matches!(self.op(), Op::Equal | Op::NotEqual) && self.flag("incompatible_shape_error") == Some(false)
    }

    pub fn is_marked_do_not_remove(&self) -> bool {
        self.has_internal_attrs()
            && self.explicit_attr(DO_NOT_REMOVE) == Some(&AttrValue::Bool(true))
            && self.explicit_attr(UNFUSED).is_none()
    }
}
