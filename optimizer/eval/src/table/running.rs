//! The ops that are run but never folded.

use grapline_ir::{DType, Op};

use super::{DTypes, EVERY, FLOATS, Kernel, PLAIN, REALS, kernels};
use crate::{
    image::{resize, suppression},
    network::{convolution, fused, normalization, pool},
    random,
};

/// The kernel of any op that can be run.
pub(crate) fn kernel(op: Op) -> Option<Kernel> {
    super::kernel(op).or_else(|| of_numbers(op))
}

const NARROW_FLOATS: DTypes = FLOATS.without(DType::F64);

kernels! {
    fn of_numbers;

    Conv Conv2D Conv3D DepthwiseConv2dNative => One(convolution::convolve), FLOATS;
    FusedPadConv2D => One(convolution::pad_and_convolve), FLOATS;
    Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput => One(convolution::transposed), FLOATS;
    ExtractImagePatches => One(convolution::patches), PLAIN;
    _FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul => One(fused::fused), FLOATS;
    MaxPool MaxPoolV2 MaxPool3D => One(pool::pool), REALS;
    AvgPool AvgPool3D => One(pool::pool), FLOATS;
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 => Many(normalization::fused_batch_norm), NARROW_FLOATS;
    BatchNormWithGlobalNormalization => One(normalization::global_batch_norm), FLOATS;
    LRN => One(normalization::local_response), NARROW_FLOATS;

    ResizeBilinear ResizeBicubic ResizeNearestNeighbor => One(resize::resize), REALS;
    CropAndResize => One(resize::crop_and_resize), REALS;
    NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5
        => Many(suppression::suppress), DTypes::of(&[DType::F32]);

    StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2
        StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2
        => One(random::draw), EVERY;
    StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg
        => Many(random::key_and_counter), EVERY;
}
