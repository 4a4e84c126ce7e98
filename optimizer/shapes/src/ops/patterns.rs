//! The ops whose shapes a [pattern](super::pattern) describes.

use grapline_ir::Op;

use super::{ShapeFunction, pattern};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    pattern_of(op).map(|_| -> ShapeFunction { |c| pattern::apply(c, pattern_of(c.node.op())?) })
}

#[rustfmt::skip]
fn pattern_of(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        L2Loss | IsVariableInitialized | VarIsInitializedOp | LookupTableSizeV2 | ReadFile | EncodeJpeg
        | EncodeWav | SerializeTensor | StringFormat | ShardedFilename | ShardedFilespec | ScalarSummary
        | HistogramSummary | MergeSummary | OptionalFromValue | OptionalNone | OptionalHasValue => "->",
        TensorArrayWriteV3 | TensorArrayScatterV3 | TensorArraySplitV3 => "_,_,_,*->*",
        EncodePng => "*???->*",

        // Arrays
        Empty | StridedSliceGrad => "#*->*",
        SparseToDense => "_,#*->*",
        ScatterNd => "_,_,#*->*",
        LinSpace => "_,_,#n->n",
        InvertPermutation => "n->n",
        Diag => "*->**",
        MatrixDiag => "*n->*nn",
        MatrixInverse | Cholesky => "*nn->*nn",
        MatrixDeterminant => "*??->*",
        TopKV2 => "*?,#k->*k,*k",
        NthElement => "*?->*",
        InTopK | InTopKV2 => "n?,n->n",
        LowerBound | UpperBound => "_,bn->bn",
        Unique => "n->?,n",
        UniqueWithCounts => "n->u,n,u",
        ListDiff => "->n,n",
        BroadcastGradientArgs => "->?,?",
        Bincount => "_,#n->n",
        HistogramFixedWidth => "_,_,#n->n",
        SegmentSum | SegmentMean | SegmentProd | SegmentMax | SegmentMin
        | SparseSegmentSum | SparseSegmentMean | SparseSegmentSqrtN => "?*->?*",
        SparseSegmentSumWithNumSegments | SparseSegmentMeanWithNumSegments | SparseSegmentSqrtNWithNumSegments => {
            "?*,_,_,#n->n*"
        }

        // Random numbers
        RandomUniform | RandomUniformInt | RandomStandardNormal | TruncatedNormal | StatelessRandomUniform
        | StatelessRandomUniformInt | StatelessRandomNormal | StatelessTruncatedNormal | StatelessRandomUniformV2
        | StatelessRandomUniformIntV2 | StatelessRandomNormalV2 | StatelessTruncatedNormalV2 => "#*->*",
        StatelessRandomGetKeyCounter => "->1,2",
        Multinomial | StatelessMultinomial => "b?,#n->bn",

        // Networks
        DepthwiseConv2dNativeBackpropInput | AvgPoolGrad => "#abcd->abcd",
        Conv2DBackpropFilter => "_,#abcd->abcd",
        LRN => "bhwc->bhwc",
        MaxPoolGrad => "bhwc->bhwc",
        SparseSoftmaxCrossEntropyWithLogits => "bc,b->b,bc",
        LSTMBlockCell => "b?,bc,bc->bc,bc,bc,bc,bc,bc,bc",
        BlockLSTM | BlockLSTMV2 => "_,tb?,bc,bc->tbc,tbc,tbc,tbc,tbc,tbc,tbc",
        GRUBlockCell => "b?,bc->bc,bc,bc,bc",
        CTCGreedyDecoder => "?b?,b->n2,n,2,b1",

        // Images
        ResizeBilinear | ResizeBicubic | ResizeNearestNeighbor | ResizeArea | ScaleAndTranslate => "b??c,#hw->bhwc",
        CropAndResize => "???c,n?,_,#hw->nhwc",
        ImageProjectiveTransformV2 | ImageProjectiveTransformV3 => "b??c,_,#hw->bhwc",
        HSVToRGB | RGBToHSV => "*?->*3",
        DecodeGif => "->???3",
        NonMaxSuppression | NonMaxSuppressionV2 | NonMaxSuppressionV3 | NonMaxSuppressionWithOverlaps => "->?",

        // Quantized
        QuantizedRelu | QuantizedRelu6 | QuantizedBiasAdd | QuantizedInstanceNorm | Requantize
        | QuantizeDownAndShrinkRange => "*->*,,",
        QuantizedResizeBilinear => "b??c,#hw->bhwc,,",
        RequantizationRange => "->,",

        // Strings, sparse and ragged tensors
        DecodeRaw => "*->*?",
        StringSplit | StringSplitV2 => "->n2,n,2",
        SparseReshape => "n?,_,r->nr,r",
        SparseReorder => "nr,n,r->nr,n",
        DenseToDenseSetOperation => "->nr,n,r",
        RaggedRange => "->?,?",
        _ => return None,
    })
}
