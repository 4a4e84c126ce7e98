//! Every foldable op: its kernel, the dtypes that both we and TensorFlow's CPU build support, and when it is exact.

mod kernel;
pub(crate) mod run_only;

use grapline_ir::DType;
pub(crate) use kernel::Kernel;
use kernel::kernels;

use crate::{
    array::{blocks, diagonal, generate, join, reorder, shape, slice},
    elementwise::{approximate, binary, cast, compare, complex, quantize, select, unary},
    index::{gather, scatter, segment},
    linalg::{einsum, matmul},
    reduce::{self, order, scan, softmax, sum},
    signature::DTypes,
};

const WIDE_FLOATS: DTypes = DTypes::of(&[DType::F32, DType::F64]);
const FLOATS: DTypes = WIDE_FLOATS.and(DTypes::of(&[DType::F16, DType::BF16]));
const INDICES: DTypes = DTypes::of(&[DType::I32, DType::I64]);
const SIGNED: DTypes = INDICES.and(DTypes::of(&[DType::I8, DType::I16]));
const INTEGERS: DTypes = SIGNED.and(DTypes::of(&[DType::U8, DType::U16, DType::U32, DType::U64]));
const COMPLEX: DTypes = DTypes::of(&[DType::Complex64, DType::Complex128]);
const BOOL: DTypes = DTypes::of(&[DType::Bool]);
const STRING: DTypes = DTypes::of(&[DType::String]);
const REALS: DTypes = FLOATS.and(INTEGERS);
const NUMBERS: DTypes = REALS.and(COMPLEX);
const PLAIN: DTypes = NUMBERS.and(BOOL);
const COMMON: DTypes = PLAIN.and(STRING);
const COMMON_AND_QUANTIZED: DTypes = COMMON.and(DTypes::of(&[DType::QI8, DType::QU8, DType::QI32]));
const EVERY: DTypes = DTypes::of(DType::ALL);
const STANDARD: DTypes = COMMON_AND_QUANTIZED.and(DTypes::of(&[DType::QI16, DType::QU16]));

kernels! {
    pub(crate) fn kernel;

    Abs Sign => One(unary::exact), FLOATS.and(SIGNED), Always;
    Neg => One(unary::exact), FLOATS.and(SIGNED).and(COMPLEX), Always;
    Square => One(unary::exact), NUMBERS, ForReals;
    Sqrt Floor Ceil Round IsNan IsInf IsFinite LeakyRelu => One(unary::exact), FLOATS, Always;
    Rint => One(unary::exact), WIDE_FLOATS, Always;
    Relu Relu6 Invert PopulationCount LogicalNot => One(unary::exact), REALS, Always;
    Conj => One(unary::exact), COMPLEX, Always;
    CheckNumerics => One(unary::check_numerics), FLOATS, Always;
    Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh Erf Erfc Exp Expm1 Log Log1p Inv Reciprocal Rsqrt
        Sigmoid Softplus Softsign Elu Selu => One(approximate::unary), FLOATS, Never;
    Lgamma => One(approximate::unary), FLOATS.without(DType::BF16), Never;

    Add => One(binary::arithmetic), COMMON, Always;
    AddV2 Sub => One(binary::arithmetic), NUMBERS, Always;
    Mul Div => One(binary::arithmetic), NUMBERS, ForReals;
    RealDiv => One(binary::arithmetic), FLOATS.and(COMPLEX), ForReals;
    DivNoNan MulNoNan Xdivy => One(binary::arithmetic), FLOATS, Always;
    FloorDiv FloorMod TruncateDiv Maximum Minimum SquaredDifference => One(binary::arithmetic), REALS, Always;
    BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift LogicalAnd LogicalOr => One(binary::arithmetic), INTEGERS, Always;
    Mod TruncateMod => One(binary::arithmetic), WIDE_FLOATS.and(INDICES), Always;
    Pow Atan2 Xlogy Xlog1py => One(binary::arithmetic), REALS, ForIntegers;
    BiasAdd BiasAddV1 => One(binary::bias_add), NUMBERS, Always;
    AddN => One(sum::add_n), NUMBERS, ForIntegersOrTwoInputs;
    Less LessEqual Greater GreaterEqual => One(compare::order), REALS, Always;
    Equal NotEqual => One(compare::equality), STANDARD, Always;
    ApproximateEqual => One(compare::approximate_equality), WIDE_FLOATS, Always;
    Select SelectV2 => One(select::select), COMMON, Always;
    ClipByValue => One(select::clip), FLOATS.and(SIGNED).and(DTypes::of(&[DType::U8, DType::U16])), Always;
    Cast => One(cast::cast), EVERY, Always;
    Bitcast => One(cast::bitcast), STANDARD, Always;
    Complex Real Imag => One(complex::convert), NUMBERS, Always;
    ComplexAbs => One(complex::convert), COMPLEX, Never;
    Dequantize => One(quantize::dequantize), STANDARD, Never;
    QuantizeV2 => Many(quantize::quantize), STANDARD, Never;
    FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel
        => One(quantize::fake_quantize), FLOATS, Never;
    QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4
        => One(quantize::quantize_and_dequantize), WIDE_FLOATS, Never;

    Sum => One(reduce::reduction), NUMBERS, ForIntegers;
    Prod Mean => One(reduce::reduction), REALS, ForIntegers;
    EuclideanNorm => One(reduce::reduction), FLOATS, Never;
    Max Min All Any => One(reduce::reduction), REALS, Always;
    ArgMax ArgMin => One(order::arg_extreme), REALS.and(BOOL), Always;
    Cumsum => One(scan::scan), NUMBERS, ForIntegers;
    Cumprod => One(scan::scan), REALS, ForIntegers;
    Softmax LogSoftmax => One(softmax::softmax), FLOATS, Never;
    TopKV2 => Many(order::top_k), REALS, Always;
    Unique UniqueWithCounts => Many(order::unique), REALS.and(BOOL).and(STRING), Always;
    ListDiff => Many(order::list_diff), REALS.and(STRING), Always;
    Where => One(order::nonzero), REALS.and(BOOL).without(DType::F16), Always;

    Identity IdentityN StopGradient PreventGradient => Many(shape::identity), EVERY, Always;
    Snapshot => Many(shape::identity), PLAIN, Always;
    EnsureShape => One(shape::ensure_shape), EVERY, Always;
    Shape ShapeN => Many(shape::shapes), EVERY, Always;
    Size Rank => One(shape::size_or_rank), EVERY, Always;
    Reshape => One(shape::reshape), EVERY, Always;
    ExpandDims => One(shape::expand_dims), EVERY, Always;
    Squeeze => One(shape::squeeze), EVERY, Always;
    BroadcastArgs => One(shape::broadcast_args), INDICES, Always;
    BroadcastGradientArgs => Many(shape::broadcast_gradient_args), INDICES, Always;
    ConcatOffset => Many(shape::concat_offset), INDICES, Always;
    DataFormatDimMap => One(shape::data_format_dim_map), INDICES, Always;
    DataFormatVecPermute => One(shape::data_format_vec_permute), INDICES, Always;
    Fill => One(generate::fill), STANDARD, Always;
    ZerosLike => One(generate::fill_like), COMMON, Always;
    OnesLike => One(generate::fill_like), PLAIN, Always;
    Range => One(generate::range), REALS, ForIntegers;
    LinSpace => One(generate::lin_space), WIDE_FLOATS, Never;
    OneHot => One(generate::one_hot), COMMON, Always;
    Concat ConcatV2 => One(join::concat), STANDARD, Always;
    Pack => One(join::pack), STANDARD, Always;
    Unpack => Many(join::unpack), COMMON, Always;
    Split => Many(join::split), COMMON.and(DTypes::of(&[DType::QU8])), Always;
    SplitV => Many(join::split_v), COMMON.and(DTypes::of(&[DType::QU8])), Always;
    Slice => One(slice::slice), COMMON_AND_QUANTIZED, Always;
    StridedSlice => One(slice::strided_slice), COMMON_AND_QUANTIZED, Always;
    StridedSliceGrad => One(slice::strided_write), COMMON_AND_QUANTIZED, Always;
    TensorStridedSliceUpdate => One(slice::strided_write), COMMON, Always;
    Pad PadV2 => One(slice::pad), COMMON_AND_QUANTIZED, Always;
    MirrorPad => One(slice::mirror_pad), COMMON_AND_QUANTIZED, Always;
    Transpose => One(reorder::transpose), COMMON, Always;
    ConjugateTranspose => One(reorder::transpose), PLAIN, Always;
    InvertPermutation => One(reorder::invert_permutation), INDICES, Always;
    Reverse ReverseV2 => One(reorder::reverse), COMMON, Always;
    ReverseSequence => One(reorder::reverse_sequence), COMMON, Always;
    Roll => One(reorder::roll), COMMON, Always;
    Tile => One(reorder::tile), COMMON.without(DType::U16), Always;
    BroadcastTo => One(reorder::broadcast_to), COMMON, Always;
    SpaceToDepth DepthToSpace => One(blocks::depth), COMMON, Always;
    SpaceToBatch SpaceToBatchND => One(blocks::space_to_batch), REALS, Always;
    BatchToSpace BatchToSpaceND => One(blocks::batch_to_space), REALS, Always;
    Diag => One(diagonal::diag), NUMBERS.without(DType::BF16), Always;
    DiagPart => One(diagonal::diag_part), NUMBERS.without(DType::BF16), Always;
    MatrixDiag MatrixDiagV2 MatrixDiagV3 => One(diagonal::matrix_diag), PLAIN, Always;
    MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 => One(diagonal::matrix_diag_part), PLAIN, Always;
    MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 => One(diagonal::matrix_set_diag), PLAIN, Always;
    MatrixBandPart => One(diagonal::matrix_band_part), PLAIN, Always;

    Gather GatherV2 => One(gather::gather), STANDARD, Always;
    GatherNd => One(gather::gather_nd), COMMON_AND_QUANTIZED, Always;
    DynamicPartition => Many(gather::dynamic_partition), COMMON, Always;
    DynamicStitch ParallelDynamicStitch => One(scatter::dynamic_stitch), COMMON_AND_QUANTIZED, Always;
    SparseToDense => One(scatter::sparse_to_dense), COMMON, Always;
    TensorScatterUpdate => One(scatter::scatter_nd), COMMON, Always;
    TensorScatterMin TensorScatterMax => One(scatter::scatter_nd), REALS, Always;
    ScatterNd TensorScatterAdd TensorScatterSub => One(scatter::scatter_nd), NUMBERS, ForIntegers;
    SegmentSum => One(segment::sorted), NUMBERS, ForIntegers;
    SegmentProd SegmentMean => One(segment::sorted), REALS, ForIntegers;
    SegmentMax SegmentMin => One(segment::sorted), REALS, Always;
    UnsortedSegmentSum => One(segment::unsorted), NUMBERS, ForIntegers;
    UnsortedSegmentProd => One(segment::unsorted), REALS, ForIntegers;
    UnsortedSegmentMax UnsortedSegmentMin => One(segment::unsorted), REALS, Always;

    MatMul BatchMatMul => One(matmul::matmul), FLOATS.and(INDICES), ForIntegers;
    BatchMatMulV2 BatchMatMulV3 => One(matmul::matmul), FLOATS.and(INDICES).and(DTypes::of(&[DType::I16])), ForIntegers;
    Einsum => One(einsum::einsum), FLOATS.and(INDICES), ForIntegers;
}
