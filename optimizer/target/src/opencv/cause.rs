//! The reasons why OpenCV imports a node incorrectly.

use grapline_ir::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The profile rejects the node, and gives its own reason.
    Refused,
    Axes,
    Batch,
    Broadcast,
    ComputedShape,
    Constants,
    ControlInput,
    Epsilon,
    ImageShape,
    InnerFeed,
    /// Resolved later to `UnmarkedImage` or `Axes`.
    Layout,
    LaterOutput,
    /// Wrongly fused with the producer of the input at this index.
    Merged(usize),
    NoLayer,
    NotFloat32,
    Overflow,
    Padding,
    RenamedOutput,
    Reordered,
    Rounding,
    /// Holds the index of the input.
    SharedConstant(usize),
    Storage,
    TakenForImage,
    TooSmall,
    UnknownRank,
    UnmarkedImage(Value),
    UnmarkedInput(Value),
    /// Holds the index of the input.
    UnreadInput(usize),
    Untested,
    Unwritten,
}

impl Cause {
    /// False if OpenCV may still be correct for some inputs, or some ways of calling it.
    pub fn is_certain(self) -> bool {
        use Cause::*;
        matches!(
            self,
            Refused
                | Axes
                | Broadcast
                | Constants
                | LaterOutput
                | Merged(_)
                | NoLayer
                | Padding
                | Reordered
                | SharedConstant(_)
                | Storage
                | TakenForImage
        )
    }

    /// Whether it follows from the sizes and the order of the inputs' axes.
    pub(super) fn needs_shapes(self) -> bool {
        matches!(self, Self::Axes | Self::Layout | Self::Broadcast | Self::Batch | Self::TakenForImage)
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Refused => "the node does not match its op's signature",
            Self::Axes | Self::Layout => {
                "OpenCV would use other axes or strides; --input with fixed sizes and --fixed-batch may help"
            }
            Self::Batch => {
                "OpenCV gets it right only for a batch of one; declare that with --input, and add --fixed-batch"
            }
            Self::Broadcast => {
                "OpenCV broadcasts its operands in another way; --input with fixed sizes and --fixed-batch may help"
            }
            Self::ComputedShape => {
                "OpenCV only guesses at a computed shape; give --input fixed sizes, and add --fixed-batch"
            }
            Self::Constants => "OpenCV takes no constant here; enable the pass constfold",
            Self::ControlInput => "OpenCV treats a control input as a data input; enable the pass dependency",
            Self::Epsilon => "OpenCV normalizes with an epsilon of its own; use the default --numerics",
            Self::ImageShape => {
                "OpenCV would scramble an image of this shape; give --input fixed sizes, and add --fixed-batch"
            }
            Self::InnerFeed => "OpenCV feeds only placeholders; cut the graph here with --input",
            Self::LaterOutput => "OpenCV gives only the first output of a node; fetch a node with one output",
            Self::Merged(_) => "OpenCV would merge it wrongly with the nodes before it; enable the pass lower",
            Self::NoLayer => "OpenCV cannot give an input or a constant as an output; leave it out of --fetch",
            Self::NotFloat32 => "OpenCV takes and gives only float32; cut the graph with --input or an earlier --fetch",
            Self::Overflow => "OpenCV gives infinity for large values; use the default --numerics",
            Self::Padding => "OpenCV would pad it in another way; pad with a Pad node in the model",
            Self::RenamedOutput | Self::Reordered => {
                "OpenCV would hold the axes of its result in another order; --input with fixed sizes and --fixed-batch may help"
            }
            Self::Rounding => "OpenCV may pick other pixels; scale by a whole factor, and give sizes with --input",
            Self::SharedConstant(_) => "OpenCV overwrites a constant that another node reads; enable the pass lower",
            Self::Storage => "OpenCV cannot read a constant as it is stored; optimize with this target",
            Self::TakenForImage => "OpenCV would treat its input as an image; enable the pass lower",
            Self::TooSmall => "OpenCV has no empty tensor, and none of fewer than two axes; fetch an earlier node",
            Self::UnknownRank => "the rank of a tensor is not known; give the inputs' shapes with --input",
            Self::UnmarkedImage(_) | Self::UnmarkedInput(_) => {
                "OpenCV would not know that an image has its channels last; use the default --numerics"
            }
            Self::UnreadInput(_) => "OpenCV needs a layer between an input and a Mul or RealDiv; enable the pass lower",
            Self::Untested => "OpenCV is not known to compute it as TensorFlow does; fetch an earlier node",
            Self::Unwritten => "OpenCV has other defaults for its attrs; optimize with this target",
        }
    }
}
