//! The input shapes that TensorFlow's import requires, as [patterns](super::pattern).

use grapline_ir::{Op, Operation};

#[rustfmt::skip]
pub(super) fn operands(node: &Operation) -> Option<&'static str> {
    use Op::*;
    Some(match node.op() {
        Switch | RefSwitch | _SwitchN | ArgMax | ArgMin | NthElement => "_,",
        LoopCond | Split | DecodeGif | DecodeJpeg | DecodePng | DecodeBmp | DecodeWav | ReadFile => "",

        // Arrays
        Range | LinSpace => ",,",
        OneHot => "_,,,",
        Fill => "?,",
        Reshape | QuantizedReshape | Tile | BroadcastTo | Transpose | ConjugateTranspose | ReverseV2 | Reverse
        | ReverseSequence => "_,?",
        Pad | MirrorPad => "_,?2",
        PadV2 => "_,?2,",
        Slice => "_,n,n",
        StridedSlice => "_,n,n,n",
        Softmax | LogSoftmax | Gather | GatherV2 | Roll | Diag | FFT | IFFT => "*?",
        FFT2D | IFFT2D | MatrixBandPart | MatrixSetDiag | MatrixSetDiagV2 | MatrixSetDiagV3 => "*??",
        FFT3D | IFFT3D => "*???",
        MatrixDeterminant => "*nn",
        LowerBound | UpperBound => "b?,b?",
        ListDiff => "?,?",
        SpaceToBatch | BatchToSpace => "????,22",
        SpaceToBatchND | BatchToSpaceND => "_,n,n2",
        SegmentSum | SegmentMean | SegmentProd | SegmentMax | SegmentMin => "?*,?",
        SparseSegmentSum | SparseSegmentMean | SparseSegmentSqrtN => "?*,n,n",
        SparseSegmentSumWithNumSegments | SparseSegmentMeanWithNumSegments | SparseSegmentSqrtNWithNumSegments => "?*,n,n,",
        TensorArrayScatterV3 => "_,n,n*",
        StatelessRandomGetKeyCounter => "2",

        // Networks
        BiasAdd if node.is_channels_first() => "???*,?",
        BiasAdd | BiasAddV1 | QuantizedBiasAdd => "*?c,c",
        FusedBatchNorm | FusedBatchNormV2 | FusedBatchNormV3 | _FusedBatchNormEx => {
            match (node.text("data_format")?, node.is_training()?) {
                ("NHWC", false) => "???c,c,c,c,c",
                ("NCHW", false) => "?c??,c,c,c,c",
                ("NDHWC", false) => "????c,c,c,c,c",
                ("NCDHW", false) => "?c???,c,c,c,c",
                ("NHWC", true) => "???c,c,c",
                ("NCHW", true) => "?c??,c,c",
                ("NDHWC", true) => "????c,c,c",
                _ => "?c???,c,c",
            }
        }
        MaxPoolV2 => "????,4,4",
        Conv2DBackpropInput => "?,????,????",
        QuantizedConv2D => "????,????",
        QuantizedMaxPool | QuantizedAvgPool | QuantizedInstanceNorm => "????",
        QuantizedMatMul => "??,??",
        FusedPadConv2D => "???c,42,??c?",
        FusedResizeAndPadConv2D => "???c,2,42,??c?",
        BlockLSTM | BlockLSTMV2 => ",???,??,??,??,_,_,_,?",
        QuantizeV2 => if node.int("axis")? == -1 { "_,," } else { "_,n,n" },
        FakeQuantWithMinMaxVarsPerChannel => "*c,c,c",

        // Images
        EncodeJpeg => "???",
        EncodePng => "*???",
        AdjustContrastv2 => "*???,",
        HSVToRGB | RGBToHSV => "*3",
        CropAndResize => "????,n4,n,2",
        NonMaxSuppression | NonMaxSuppressionV2 | NonMaxSuppressionV3 | NonMaxSuppressionV4 | NonMaxSuppressionV5 => "n4,n,",
        NonMaxSuppressionWithOverlaps => "nn,n,",
        CombinedNonMaxSuppression => "bn?4,bn?,,",

        // Strings, sparse and ragged tensors
        EncodeWav => "??,",
        StringSplit | StringSplitV2 => "?,",
        SparseFillEmptyRows => "nr,n,r,",
        SparseTensorDenseMatMul => "??,?,2,??",
        DenseToDenseSetOperation => "*?,*?",
        _ => return None,
    })
}
