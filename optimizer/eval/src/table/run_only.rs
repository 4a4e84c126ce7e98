//! The ops that are run but never folded.

use grapline_ir::{DType, Op};

use super::{BOOL, COMMON, DTypes, EVERY, FLOATS, Kernel, PLAIN, REALS, kernels};
use crate::{
    audio::{mfcc, spectrum, wav},
    elementwise::unary,
    features::{buckets, ragged, sparse},
    image::{nms, resize},
    network::{convolution, fused, losses, normalization, pool, quantized, recurrent},
    random,
    text::{edit, example, numbers},
};

/// The kernel of any op that can be run.
pub(crate) fn kernel(op: Op) -> Option<Kernel> {
    super::kernel(op)
        .or_else(|| numeric_kernel(op))
        .or_else(|| Some(Kernel { reads_strings: true, ..string_kernel(op)? }))
}

const SINGLE: DTypes = DTypes::of(&[DType::F32]);
const NARROW_FLOATS: DTypes = FLOATS.without(DType::F64);

kernels! {
    fn numeric_kernel;

    Conv Conv2D Conv3D DepthwiseConv2dNative => One(convolution::convolve), FLOATS;
    FusedPadConv2D => One(convolution::pad_and_convolve), FLOATS;
    Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput => One(convolution::transposed), FLOATS;
    ExtractImagePatches => One(convolution::patches), PLAIN;
    _FusedConv2D => One(fused::fused), FLOATS.without(DType::F16);
    _FusedDepthwiseConv2dNative _FusedMatMul => One(fused::fused), FLOATS;
    MaxPool MaxPoolV2 => One(pool::pool), REALS;
    AvgPool => One(pool::pool), FLOATS;
    MaxPool3D AvgPool3D => One(pool::pool), NARROW_FLOATS.without(DType::F16);
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 => Many(normalization::fused_batch_norm), NARROW_FLOATS;
    BatchNormWithGlobalNormalization => One(normalization::global_batch_norm), FLOATS;
    LRN => One(normalization::local_response), NARROW_FLOATS.without(DType::BF16);
    MaxPoolWithArgmax => Many(pool::pool_with_argmax), FLOATS;
    LSTMBlockCell => Many(recurrent::lstm_cell), SINGLE;
    BlockLSTM BlockLSTMV2 => Many(recurrent::lstm), SINGLE;
    GRUBlockCell => Many(recurrent::gru_cell), SINGLE;
    L2Loss => One(losses::l2_loss), FLOATS;
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits => Many(losses::cross_entropy), FLOATS;
    InTopK InTopKV2 => One(losses::in_top_k), EVERY;
    CheckNumericsV2 => One(unary::check_numerics), FLOATS;

    QuantizedMatMul QuantizedConv2D QuantizedMul => Many(quantized::multiply), EVERY;
    QuantizedAdd => Many(quantized::add), EVERY;
    QuantizedRelu QuantizedRelu6 QuantizedMaxPool QuantizedReshape => Many(quantized::same_range), EVERY;
    RequantizationRange => Many(quantized::requantization_range), EVERY;
    Requantize => Many(quantized::requantize), EVERY;

    AudioSpectrogram => One(spectrum::spectrogram), EVERY;
    RFFT => One(spectrum::rfft), EVERY;
    Mfcc => One(mfcc::mfcc), EVERY;

    Bucketize => One(buckets::bucketize), REALS;
    UpperBound LowerBound => One(buckets::search), REALS;
    Bincount DenseBincount => One(buckets::bincount), REALS;
    SparseReshape => Many(sparse::reshape), EVERY;
    SparseFillEmptyRows => Many(sparse::fill_empty_rows), COMMON;
    SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments
        SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments => One(sparse::segments), FLOATS;
    SparseTensorDenseMatMul => One(sparse::dense_matmul), FLOATS;
    RaggedTensorToTensor => One(ragged::to_dense), COMMON;

    ResizeArea ResizeBilinear ResizeBicubic ResizeNearestNeighbor => One(resize::resize), REALS;
    CropAndResize => One(resize::crop_and_resize), REALS;
    NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5
        => Many(nms::suppress), SINGLE;
    CombinedNonMaxSuppression => Many(nms::combined), EVERY;

    StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2
        StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2
        => One(random::draw), EVERY;
    StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg
        => Many(random::key_and_counter), EVERY;
}

kernels! {
    fn string_kernel;

    AsString => One(numbers::format), REALS.and(BOOL);
    StringToNumber => One(numbers::parse), EVERY;
    DecodeRaw => One(numbers::decode_raw), EVERY;
    StringLower StringUpper => One(edit::change_case), EVERY;
    StringStrip => One(edit::strip), EVERY;
    RegexReplace StaticRegexReplace => One(edit::replace), EVERY;
    StringSplit StringSplitV2 => Many(edit::split), EVERY;
    StringJoin => One(edit::join), EVERY;
    StringToHashBucketFast => One(edit::hash_bucket), EVERY;
    ParseExample ParseExampleV2 => Many(example::parse), EVERY;
    DecodeWav => Many(wav::decode), EVERY;
}
