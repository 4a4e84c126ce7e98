//! Neural network layers. They compute with channels last, in `f32` or `f64`.

pub(crate) mod convolution;
pub(crate) mod fused;
pub(crate) mod gradients;
pub(crate) mod losses;
pub(crate) mod morphology;
pub(crate) mod normalization;
pub(crate) mod pool;
pub(crate) mod quantized;
pub(crate) mod recurrent;
mod window;

use grapline_ir::{Dims, Tensor};

use crate::{
    Call, EvalError,
    error::{Result, require_shapes},
    view::View,
};

/// Where the op's `data_format` has the channels.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    ChannelsFirst,
    ChannelsLast,
}

impl Layout {
    /// Fails if the format implies another rank than `rank`.
    fn of(call: &Call, rank: usize) -> Result<Self> {
        let format = call.operation.text("data_format").unwrap_or("CHANNELS_LAST");
        let layout = match format {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => Self::ChannelsLast,
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Self::ChannelsFirst,
            _ => return Err(EvalError::Unsupported("this data format")),
        };
        require_shapes(format.len() == rank || format.starts_with("CHANNELS") && rank > 2)?;
        Ok(layout)
    }

    fn channel_axis(self, rank: usize) -> usize {
        if self == Self::ChannelsFirst { 1 } else { rank - 1 }
    }

    /// Moves the channel entry of a per-axis list to the end.
    fn reordered<T: Copy>(self, entries: &[T]) -> Vec<T> {
        let mut entries = entries.to_vec();
        if self == Self::ChannelsFirst {
            entries[1..].rotate_left(1);
        }
        entries
    }

    fn to_channels_last(self, call: &Call, x: &Tensor) -> Result<Tensor> {
        call.viewed(x, &View::of(x.shape()).permuted(&self.reordered(&(0..x.rank()).collect::<Dims>())))
    }

    fn restored(self, call: &Call, x: &Tensor) -> Result<Tensor> {
        let mut view = View::of(x.shape());
        if self == Self::ChannelsFirst {
            view.axes[1..].rotate_right(1);
        }
        call.viewed(x, &view)
    }

    /// Reshapes a per-channel vector to broadcast against `x`.
    fn per_channel(self, x: &Tensor, vector: &Tensor) -> Result<Tensor> {
        let axis = self.channel_axis(x.rank());
        require_shapes(vector.shape() == [x.shape()[axis]])?;
        Ok(vector
            .reshaped(&(axis..x.rank()).map(|at| if at == axis { vector.count() } else { 1 }).collect::<Dims>())?)
    }
}
