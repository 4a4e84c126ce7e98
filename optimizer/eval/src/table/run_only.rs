//! The ops that are run but never folded.

use grapline_ir::{DType, Op, Tensor};

use super::{BOOL, COMMON, COMPLEX, DTypes, EVERY, FLOATS, Kernel, PLAIN, REALS, SIGNED, STRING, WIDE_FLOATS, kernels};
use crate::{
    audio::{fourier, mfcc, spectrum, wav},
    elementwise::{complex_functions, special, unary},
    features::{buckets, entries, ragged, sets, sparse, sparse_math},
    gradient::{activation, sums},
    image::{color, decode, nms, projective, resize, scale},
    linalg::{self, solve},
    network::{convolution, fused, gradients, losses, morphology, normalization, pool, quantized, recurrent},
    random,
    reduce::{log_sum_exp, selection},
    sequence::{ctc_decoder, ctc_loss, edit_distance},
    text::{
        base64, cross, csv, edit, example, hash, join, numbers, script, sequence_example, substring, template, unicode,
    },
};

/// The kernel of any op that can be run.
pub(crate) fn kernel(op: Op) -> Option<Kernel> {
    super::kernel(op)
        .or_else(|| numeric_kernel(op))
        .or_else(|| Some(Kernel { reads_strings: true, ..string_kernel(op)? }))
}

/// Like [`kernel`], but some ops have another kernel for complex inputs.
pub(crate) fn kernel_for(op: Op, inputs: &[Tensor]) -> Option<Kernel> {
    inputs.first().filter(|input| input.dtype().is_complex()).and_then(|_| complex_kernel(op)).or_else(|| kernel(op))
}

const SINGLE: DTypes = DTypes::of(&[DType::F32]);
const NARROW_FLOATS: DTypes = FLOATS.without(DType::F64);

kernels! {
    fn complex_kernel;

    Exp Expm1 Log Log1p Sqrt Rsqrt Reciprocal Inv Sin Cos Tan Sinh Cosh Tanh Sigmoid Sign
        => One(complex_functions::unary), COMPLEX;
    Pow DivNoNan MulNoNan SquaredDifference => One(complex_functions::binary), COMPLEX;
    Mean => One(complex_functions::mean), COMPLEX;
    MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 => One(complex_functions::matmul), COMPLEX;
}

kernels! {
    fn numeric_kernel;

    Conv Conv2D Conv3D DepthwiseConv2dNative => One(convolution::convolve), FLOATS;
    FusedPadConv2D => One(convolution::pad_and_convolve), FLOATS;
    Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput
        => One(convolution::transposed), FLOATS;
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

    ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad SigmoidGrad TanhGrad SqrtGrad RsqrtGrad
        ReciprocalGrad InvGrad => One(activation::gradient), FLOATS;
    FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient
        => Many(activation::fake_quantize), EVERY;
    BiasAddGrad => One(sums::bias_add), REALS;
    MirrorPadGrad => One(sums::mirror_pad), REALS;
    ResizeNearestNeighborGrad => One(sums::resize_nearest), REALS;
    ResizeBilinearGrad => One(resize::gradient), FLOATS;
    ResizeBicubicGrad => One(resize::gradient), WIDE_FLOATS;
    LRNGrad => One(gradients::local_response), NARROW_FLOATS.without(DType::BF16);
    SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGradV2 SparseSegmentMeanGradV2
        SparseSegmentSqrtNGradV2 => Many(sums::sparse_segments), FLOATS;
    Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter => One(gradients::filter), FLOATS;
    MaxPoolGrad MaxPoolGradV2 AvgPoolGrad => One(gradients::pool), FLOATS;
    AvgPool3DGrad => One(gradients::pool), NARROW_FLOATS.without(DType::F16);
    FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 => Many(gradients::batch_norm), NARROW_FLOATS;

    Angle => One(complex_functions::angle), COMPLEX;
    Digamma => One(special::unary), FLOATS.without(DType::BF16);
    Erfinv Ndtri => One(special::unary), WIDE_FLOATS;
    NextAfter => One(special::next_after), WIDE_FLOATS;
    MatrixInverse MatrixSolve MatrixTriangularSolve => One(solve::solve), WIDE_FLOATS;
    MatrixDeterminant LogMatrixDeterminant => Many(solve::determinant), WIDE_FLOATS;
    Cholesky => One(solve::cholesky), WIDE_FLOATS;
    Cross => One(linalg::cross::cross), REALS;

    QuantizedMatMul QuantizedConv2D QuantizedMul => Many(quantized::multiply), EVERY;
    _FusedQuantizedConv2D => Many(quantized::convolve_with_bias), EVERY;
    QuantizedAdd => Many(quantized::add), EVERY;
    QuantizedRelu QuantizedRelu6 QuantizedMaxPool QuantizedReshape => Many(quantized::same_range), EVERY;
    RequantizationRange => Many(quantized::requantization_range), EVERY;
    Requantize => Many(quantized::requantize), EVERY;

    AudioSpectrogram => One(spectrum::spectrogram), EVERY;
    FFT FFT2D FFT3D IFFT IFFT2D IFFT3D => One(fourier::of_complex), EVERY;
    RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D => One(fourier::of_real), EVERY;
    Mfcc => One(mfcc::mfcc), EVERY;

    Bucketize => One(buckets::bucketize), REALS;
    UpperBound LowerBound => One(buckets::search), REALS;
    Bincount DenseBincount => One(buckets::bincount), REALS;
    SparseReshape => Many(sparse::reshape), EVERY;
    SparseFillEmptyRows => Many(sparse::fill_empty_rows), COMMON;
    SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments
        SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments => One(sparse::segments), FLOATS;
    SparseTensorDenseMatMul => One(sparse::dense_matmul), FLOATS;
    SparseReorder => Many(entries::reorder), COMMON;
    SparseConcat => Many(entries::concat), COMMON;
    SparseSlice => Many(entries::slice), COMMON;
    SparseSplit => Many(entries::split), COMMON;
    SparseAdd => Many(sparse_math::add), WIDE_FLOATS.and(SIGNED);
    SparseSparseMaximum SparseSparseMinimum => Many(sparse_math::extreme), REALS;
    SparseTensorDenseAdd => One(sparse_math::add_to_dense), REALS;
    SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv => One(sparse_math::with_dense), REALS;
    SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse => Many(sparse_math::reduce), REALS;
    SparseSoftmax => One(sparse_math::softmax), FLOATS;
    SparseBincount => One(buckets::sparse_bincount), REALS;
    RaggedBincount => One(buckets::ragged_bincount), REALS;
    HistogramFixedWidth => One(buckets::histogram), REALS;
    RaggedTensorToTensor => One(ragged::to_dense), COMMON;
    RaggedTensorToSparse => Many(ragged::to_sparse), COMMON;
    RaggedGather => Many(ragged::gather), EVERY;
    RaggedRange => Many(ragged::range), REALS.without(DType::BF16);
    RaggedFillEmptyRows => Many(ragged::fill_empty_rows), COMMON;

    TopK => Many(selection::top_k), REALS;
    NthElement => One(selection::nth_element), REALS;
    UniqueV2 UniqueWithCountsV2 => Many(selection::unique_slices), REALS.and(BOOL).and(STRING);
    CumulativeLogsumexp => One(log_sum_exp::cumulative), FLOATS;

    CTCGreedyDecoder => Many(ctc_decoder::greedy), WIDE_FLOATS;
    CTCBeamSearchDecoder => Many(ctc_decoder::beam_search), WIDE_FLOATS;
    CTCLoss => Many(ctc_loss::loss), WIDE_FLOATS;
    EditDistance => One(edit_distance::edit_distance), COMMON;

    ResizeArea ResizeBilinear ResizeBicubic ResizeNearestNeighbor => One(resize::resize), REALS;
    ScaleAndTranslate => One(scale::scale_and_translate), REALS;
    ImageProjectiveTransformV2 ImageProjectiveTransformV3 => One(projective::transform), EVERY;
    RGBToHSV HSVToRGB => One(color::per_pixel), FLOATS;
    AdjustHue AdjustSaturation => One(color::per_pixel), SINGLE;
    AdjustContrastv2 => One(color::contrast), SINGLE;
    Dilation2D => One(morphology::dilate), FLOATS;
    CropAndResize => One(resize::crop_and_resize), REALS;
    NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5
        => Many(nms::suppress), SINGLE;
    CombinedNonMaxSuppression => Many(nms::combined), EVERY;

    StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2
        StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2
        StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 => One(random::draw), EVERY;
    StatelessShuffle => One(random::shuffle), COMMON;
    StatelessMultinomial => One(random::categorical), FLOATS;
    StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg
        => Many(random::key_and_counter), EVERY;
}

kernels! {
    fn string_kernel;

    AsString => One(numbers::format), REALS.and(BOOL);
    StringToNumber => One(numbers::parse), EVERY;
    DecodeRaw DecodePaddedRaw => One(numbers::decode_raw), EVERY;
    StringLower StringUpper => One(edit::change_case), EVERY;
    StringStrip => One(edit::strip), EVERY;
    RegexReplace StaticRegexReplace => One(edit::replace), EVERY;
    StringSplit StringSplitV2 => Many(edit::split), EVERY;
    StringJoin => One(edit::join), EVERY;
    RegexFullMatch StaticRegexFullMatch => One(edit::full_match), EVERY;
    ReduceJoin => One(join::reduce), EVERY;
    UnsortedSegmentJoin => One(join::segments), EVERY;
    StringNGrams => Many(join::ngrams), EVERY;
    StringLength => One(substring::length), EVERY;
    Substr => One(substring::substr), EVERY;
    StringFormat => One(template::format), EVERY;
    EncodeBase64 => One(base64::encode), EVERY;
    DecodeBase64 => One(base64::decode), EVERY;
    UnicodeDecode UnicodeDecodeWithOffsets => Many(unicode::decode), EVERY;
    UnicodeEncode => One(unicode::encode), EVERY;
    UnicodeTranscode => One(unicode::transcode), EVERY;
    UnicodeScript => One(script::script), EVERY;

    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong => One(hash::bucket), EVERY;
    Fingerprint => One(hash::fingerprint), COMMON;
    SparseCross SparseCrossV2 SparseCrossHashed => Many(cross::sparse), EVERY;
    RaggedCross => Many(cross::ragged), EVERY;
    DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation => Many(sets::operate), EVERY;
    SetSize => One(sets::size), EVERY;

    ParseExample ParseExampleV2 ParseSingleExample => Many(example::parse), EVERY;
    ParseSequenceExample ParseSequenceExampleV2 => Many(sequence_example::parse), EVERY;
    DecodeCSV => Many(csv::decode), EVERY;
    DecodeImage DecodeJpeg DecodePng => One(decode::decode), EVERY;
    DecodeWav => Many(wav::decode), EVERY;
}
