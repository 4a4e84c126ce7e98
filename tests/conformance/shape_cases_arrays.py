"""Shape cases for elementwise, array, reduction and matrix ops."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from shape_harness import Case, Inputs, op

CASES: list[Case] = []


def add(names: str, *builders: Callable[[str, Inputs], Any], **options: Any) -> None:
    """Adds each builder for each of the ops, whose name it is given."""
    for name in names.split():
        for build in builders:
            CASES.append(Case(name, lambda x, name=name, build=build: build(name, x), **options))  # type: ignore[misc]


def plain(names: str, *shapes: str, dtype: Any = tf.float32, edges: int = 3, **attrs: Any) -> None:
    """Adds ops whose inputs all have one dtype, with each list of shapes such as `"ab,b"`."""
    for letters in shapes:
        add(names, lambda o, x, s=letters: op(o, *[x.f(one, dtype) for one in s.split(",")], **attrs), edges=edges)  # type: ignore[misc]


plain(
    "Abs Acos Acosh Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e Ceil Cos Cosh Digamma Erf Erfc Erfinv"
    " Exp Expm1 Floor Inv IsFinite IsInf IsNan Lgamma Log Log1p Ndtri Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh"
    " Sqrt Square Tan Tanh Elu LeakyRelu Relu Relu6 Selu Softplus Softsign Neg ZerosLike OnesLike Identity Snapshot"
    " StopGradient PreventGradient DeepCopy GuaranteeConst AsString FakeQuantWithMinMaxArgs",
    "ab",
    edges=1,
)
plain("BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1", "ab")
plain("Dawsn Expint FresnelCos FresnelSin Spence", "ab")
plain("Softmax LogSoftmax RandomShuffle Shape Size Rank L2Loss Where Diag MatrixDiag Squeeze", "ab", "a")
plain("Shape Size Rank Squeeze", "", "1a1")
plain("Angle ComplexAbs Conj Imag Real FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", "abc", dtype=tf.complex64, edges=1)
plain("Invert PopulationCount", "ab", dtype=tf.int32, edges=1)
plain("LogicalNot", "ab", dtype=tf.bool, edges=1)
plain("CheckNumerics CheckNumericsV2", "ab", message="")
plain("Bucketize", "ab", boundaries=[0.0])
plain("_UnaryOpsComposition", "ab", op_names=["Abs", "Neg"])
plain("Squeeze", "1a1b", squeeze_dims=[0, -2])
plain("Shape Size", "abc", out_type=tf.int64)
plain("Cast", "ab", DstT=tf.int32)
plain("Bitcast", "ab", type=tf.uint8)
plain("Bitcast", "ab", type=tf.int32)
plain("Bitcast", "a2", type=tf.float64)
plain("Cross", "a3,a3")
plain("MatrixDeterminant", "abb")
plain("ClipByValue", "ab,,", "ab,ab,ab")
plain("MatrixSetDiag", "abb,ab")
plain(
    "EluGrad LeakyReluGrad ReluGrad Relu6Grad SeluGrad SoftplusGrad SoftsignGrad InvGrad ReciprocalGrad RsqrtGrad"
    " SigmoidGrad SqrtGrad TanhGrad ApproximateEqual",
    "ab,ab",
    edges=1,
)
plain(
    "Add AddV2 Sub Mul Div FloorDiv Mod TruncateMod FloorMod Maximum Minimum Less LessEqual Greater GreaterEqual Equal"
    " NotEqual RealDiv DivNoNan MulNoNan Pow SquaredDifference Atan2 Xdivy Xlogy Xlog1py Igamma Igammac Zeta Polygamma"
    " NextAfter Complex",
    "a1c,b1",
    edges=1,
)
plain("AddV2", "ab,", "ab,ab", "1,ab", "a1,1b", edges=6)
plain("Equal NotEqual", "ab,ac", "ab,1b", "ab,", incompatible_shape_error=False)
plain("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift TruncateDiv", "a1,b", dtype=tf.int32, edges=1)
plain("LogicalAnd LogicalOr", "a1,b", dtype=tf.bool, edges=1)
plain("BiasAdd BiasAddV1", "ab,b", "abcd,d")
plain("BiasAdd", "abcd,b", "abc,b", data_format="NCHW")
plain("BiasAddGrad", "abcd")
plain("BiasAddGrad", "abcd", data_format="NCHW")
plain("MatMul SparseMatMul", "ab,bc")
plain("MatMul", "ba,cb", transpose_a=True, transpose_b=True)
plain("BatchMatMul", "nab,nbc")
plain("BatchMatMulV2", "n1ab,mbc", "ab,nbc")
plain("BatchMatMulV2", "nba,ncb", adj_x=True, adj_y=True)
plain("BatchMatMulV3", "nab,1bc", Tout=tf.float32)
plain("Unique UniqueWithCounts", "a")
plain("ListDiff", "a,b")

for equation, operands in [
    ("ab,bc->ac", "ab,bc"),
    ("...ab,...bc->...ca", "n1ab,mbc"),
    ("aab->b", "aab"),
    ("a...,ab->b...", "anm,ab"),
    ("abc,cde->abde", "abc,cde"),
]:
    add("Einsum", lambda o, x, e=equation, s=operands: op(o, [x.f(one) for one in s.split(",")], equation=e))  # type: ignore[misc]

add("Const HostConst", lambda o, x: op(o, value=tf.make_tensor_proto(7, tf.int32, x.sizes("a2")), dtype=tf.int32))
add("Placeholder", lambda o, x: x.f("ab"))
add("PlaceholderWithDefault", lambda o, x: op(o, x.i("ab"), shape=[None]))
add("EnsureShape", lambda o, x: op(o, x.f("ab"), shape=[None, x.n("b")]), lambda o, x: op(o, x.i("a"), shape=[None]))
add("IdentityN ShapeN", lambda o, x: op(o, [x.f("ab"), x.f("c")]))
add("AddN", lambda o, x: op(o, [x.f("ab"), x.f("ab"), x.f("ab")]))
add("AccumulateNV2", lambda o, x: op(o, [x.f("ab"), x.f("ab")], shape=x.sizes("ab")))
add("Print", lambda o, x: op(o, x.i("ab"), [1], first_n=0))
add("Select SelectV2", *[lambda o, x, s=s: op(o, x.f(s, tf.bool), x.f("ab"), x.f("ab")) for s in ["", "ab"]])
add("Select", lambda o, x: op(o, x.f("a", tf.bool), x.f("ab"), x.f("ab")))
add("SelectV2", lambda o, x: op(o, x.f("c11", tf.bool), x.f("a1"), x.f("b")))
add("Cumsum Cumprod CumulativeLogsumexp", lambda o, x: op(o, x.f("ab"), x.i(1)))
add("MatrixInverse Cholesky", lambda o, x: op(o, x.data(np.eye(x.n("a"))[None])))
add("MatrixBandPart", lambda o, x: op(o, x.f("abc"), x.i(-1), x.i(0)))
add("MatrixSetDiagV2 MatrixSetDiagV3", lambda o, x: op(o, x.f("abb"), x.f("ab"), 0))
add("Reverse", lambda o, x: op(o, x.f("ab"), [True, False]))
add("ReverseV2", lambda o, x: op(o, x.f("ab"), x.i([-1])), lambda o, x: op(o, x.i("abc"), x.i([0])))
add("ReverseSequence", lambda o, x: op(o, x.f("abc"), x.zeros("a"), seq_dim=1))
add("Roll", lambda o, x: op(o, x.f("ab"), x.i(1), x.i(0)))
add("InplaceAdd InplaceSub InplaceUpdate", lambda o, x: op(o, op("DeepCopy", x.f("2b")), [0], x.f("1b")))
add(
    "Reshape",
    lambda o, x: op(o, x.f("abc"), x.i([x.n("a"), -1])),
    lambda o, x: op(o, x.f("abc"), x.i([-1, x.n("c")], tf.int64)),
    lambda o, x: op(o, x.f("ab6"), x.i([x.n("a"), -1, 2, 3])),
    lambda o, x: op(o, x.f("abc"), x.i([x.n("a") * x.n("b"), x.n("c")])),
    lambda o, x: op(o, op(o, x.f("abc"), [-1, x.n("c")]), x.i([x.n("a"), x.n("b"), -1])),
    lambda o, x: op(o, x.f("a0"), x.i([-1, x.n("b"), 0])),
    lambda o, x: op(o, t := x.f("ab6"), [tf.shape(t)[0], -1, 3]),
    lambda o, x: op(o, t := x.f("abc"), [tf.shape(t)[1], -1, tf.shape(t)[0]]),
    lambda o, x: op(o, t := x.f("ab3"), [tf.reduce_prod(tf.shape(t)[:2]), 3]),
    lambda o, x: op(o, x.i("abcd"), x.i([2, -1])),
    lambda o, x: op(o, x.f("11"), x.i([])),
    edges=12,
)
add("ExpandDims", lambda o, x: op(o, x.f("ab"), x.i(-2)), lambda o, x: op(o, x.i("ab"), x.i([0])))
add("ConcatV2", lambda o, x: op(o, [x.f("ab"), x.f("ac"), x.f("ad")], x.i(-1)))
add("ConcatV2", lambda o, x: op(o, [x.i([x.sizes("ab"), [1, 2]]), x.i([[-1], [3]])], x.i(1)))
add("Concat", lambda o, x: op(o, x.i(0), [x.f("ab"), x.f("cb")]))
add("ConcatOffset", lambda o, x: op(o, 0, [x.i("ab"), x.i("cb")]))
add("Pack", lambda o, x: op(o, [x.f("ab"), x.f("ab")], axis=-2), lambda o, x: op(o, [x.i("abc"), x.i("cde")], axis=1))
add("Unpack", lambda o, x: op(o, x.f("a3b"), num=3, axis=-2), lambda o, x: op(o, x.i("abc"), num=3))
add("Unpack", lambda o, x: op(o, x.i([x.sizes("ab"), x.sizes("cd")]), num=2, axis=1))
add("Split", lambda o, x: op(o, x.i(-1), x.f("a6"), num_split=3), lambda o, x: op(o, 0, x.i("abcd"), num_split=2))
add(
    "SplitV",
    lambda o, x: op(o, x.f("a6"), x.i([1, -1, 2]), x.i(1), num_split=3),
    lambda o, x: op(o, x.i("abc"), x.i([2, 0, 1], tf.int64), 0, num_split=3),
)
add(
    "Slice",
    lambda o, x: op(o, x.f("ab"), x.i([1, 0]), x.i([-1, x.n("b")])),
    lambda o, x: op(o, x.i("abcd"), x.i([1]), x.i([2])),
)
for begin, end, strides, masks in [
    ([1, -3], [3, -1], [1, 1], {}),
    ([-1, 9], [-9, 1], [-2, -1], {}),
    ([0, 2], [2, 0], [3, 2], {"begin_mask": 1, "end_mask": 2}),
    ([0, 2], [1, 0], [-1, -3], {"begin_mask": 1, "end_mask": 2}),
    ([0, 0, -1], [0, 0, 0], [1, 1, 1], {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4}),
    ([0], [2**31 - 1], [1], {}),
]:
    add("StridedSlice", lambda o, x, a=(begin, end, strides), m=masks: op(o, x.f("abc"), *map(x.i, a), **m), edges=6)  # type: ignore[misc]
add("StridedSlice", lambda o, x: (t := x.i("abcd")) is None or [t[-1], t[1:3], t[::-2], t[None, 2], t[x.i(1) :]])
add("StridedSliceGrad", lambda o, x: op(o, x.i("3b"), [1], [3], [1], x.f("2b")))
add("TensorStridedSliceUpdate", lambda o, x: op(o, x.f("3b"), [1], [3], [1], x.f("2b")))
add("Fill", lambda o, x: op(o, x.i("ab"), 1.0), lambda o, x: op(o, x.i("2"), x.i(x.n("a"))))
add("Empty", lambda o, x: op(o, x.i("ab"), dtype=tf.float32))
add("BroadcastTo", lambda o, x: op(o, x.f("1b"), x.i("cab")), lambda o, x: op(o, x.i([3]), x.i("a")))
add("BroadcastArgs BroadcastGradientArgs", lambda o, x: op(o, x.i("a1c"), x.i("b1")))
add("Range", *[lambda o, x, a=a: op(o, *map(x.i, a)) for a in [(0, 5, 1), (2, 9, 3), (7, -2, -4), (3, 3, 1)]])
add("Range", lambda o, x: op(o, x.f(""), 9.0, 0.5))
add("LinSpace", lambda o, x: op(o, 0.0, 1.0, x.i(x.n("a"))))
add("Tile", lambda o, x: op(o, x.f("ab"), x.i("c2")), lambda o, x: op(o, x.i("ab"), x.i("c")))
add("Pad", lambda o, x: op(o, x.f("ab"), x.i([[1, 2], x.sizes("c0")])))
add("PadV2", lambda o, x: op(o, x.f("ab"), x.i([[1, 2], [0, 0]], tf.int64), 1.0))
add("MirrorPad", lambda o, x: op(o, x.f("ab"), x.i([[1, 0], [0, 1]]), mode="SYMMETRIC"))
add("Transpose ConjugateTranspose", lambda o, x: op(o, x.f("abc"), x.i([1, 2, 0])), lambda o, x: op(o, x.f("a"), [0]))
add("InvertPermutation", lambda o, x: op(o, x.i([1, 2, 0])))
add("SpaceToBatchND", lambda o, x: op(o, x.f("a53c"), x.i([2, 3]), x.i([[1, 0], [1, 2]])))
add("BatchToSpaceND", lambda o, x: op(o, x.f("6abc"), x.i([3]), x.i([[1, 0]])))
add("SpaceToBatch", lambda o, x: op(o, x.f("a53c"), x.i([[1, 0], [1, 2]]), block_size=2))
add("BatchToSpace", lambda o, x: op(o, x.f("8abc"), x.i([[1, 0], [0, 0]]), block_size=2))
plain("SpaceToDepth", "a46c", block_size=2)
plain("DepthToSpace", "abc8", block_size=2)
add("SpaceToDepth DepthToSpace", lambda o, x: op(o, x.f("a846"), block_size=2, data_format="NCHW"), has_kernel=False)

add("Gather", lambda o, x: op(o, x.f("ab"), x.zeros("cd")), lambda o, x: op(o, x.i("abc"), x.i([2, 0])))
add(
    "GatherV2",
    lambda o, x: op(o, x.f("abc"), x.zeros(""), x.i(-2)),
    lambda o, x: op(o, x.f("abc"), x.zeros("ad"), x.i(2), batch_dims=1),
    lambda o, x: op(o, x.f("abc"), x.zeros("ad"), x.i(1), batch_dims=-1),
)
add("GatherNd", lambda o, x: op(o, x.f("abc"), x.zeros("d2")), lambda o, x: op(o, x.f("ab"), x.zeros("c0")))
add("ScatterNd", lambda o, x: op(o, x.zeros("c1"), x.f("cb"), x.i("ab")))
add(
    "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin TensorScatterUpdate",
    lambda o, x: op(o, x.f("ab"), x.zeros("c1"), x.f("cb")),
)
add("OneHot", *[lambda o, x, a=a: op(o, x.zeros("ab"), x.i(x.n("c")), 1.0, 0.0, axis=a) for a in [-1, 1]])
add(
    "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
    lambda o, x: op(o, x.f("abc"), x.zeros("ab"), x.i(x.n("d"))),
)
add("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", lambda o, x: op(o, x.f("ab"), x.zeros("a")))
add("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", lambda o, x: op(o, x.f("ab"), x.zeros("c"), x.zeros("c")))
add(
    "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    lambda o, x: op(o, x.f("ab"), x.zeros("c"), x.zeros("c"), x.i(x.n("d"))),
)
add("DynamicPartition", lambda o, x: op(o, x.f("ab"), x.zeros("a"), num_partitions=2))
add("DynamicStitch ParallelDynamicStitch", lambda o, x: op(o, [x.i([0, 2]), x.i(1)], [x.f("2a"), x.f("a")]))
add("TopKV2", lambda o, x: op(o, x.f("ab"), x.i(1)), lambda o, x: op(o, x.f("a"), x.i(0)))
add("NthElement", lambda o, x: op(o, x.f("ab"), x.i(0)))
add("InTopK", lambda o, x: op(o, x.f("ab"), x.zeros("a"), k=1))
add("InTopKV2", lambda o, x: op(o, x.f("ab"), x.zeros("a"), 1))
plain("LowerBound UpperBound", "ab,ac")
add("Bincount", lambda o, x: op(o, x.zeros("ab"), x.i(x.n("c")), x.f("0")))
add("HistogramFixedWidth", lambda o, x: op(o, x.f("ab"), [0.0, 2.0], x.i(x.n("c"))))
add("SparseToDense", lambda o, x: op(o, x.zeros("02"), x.i("ab"), 1.0, 0.0))
add("SparseTensorDenseMatMul", lambda o, x: op(o, x.zeros("02", tf.int64), x.f("0"), x.i("ab", tf.int64), x.f("bc")))

for names, dtype, fill in [("Sum Prod Max Min Mean EuclideanNorm", tf.float32, 1), ("All Any", tf.bool, 1)] + [
    ("ReduceJoin", tf.string, b"x")
]:
    for axes, keep in [([0, -1], False), (1, True), (1, False), ([], False)]:
        add(names, lambda o, x, t=(dtype, fill), a=axes, k=keep: op(o, x.f("abc", *t), x.i(a), keep_dims=k), edges=1)  # type: ignore[misc]
add("ArgMax ArgMin", lambda o, x: op(o, x.f("abc"), x.i(-2)))

# Values, with signs and overflow.
BIG = 2**31 - 1
add(
    "Add AddV2 Sub Mul Div TruncateDiv FloorDiv Mod TruncateMod FloorMod Maximum Minimum Less LessEqual Greater"
    " GreaterEqual Equal NotEqual",
    lambda o, x: op(o, x.i([7, -7, 7, -7, 0, BIG, -BIG, x.n("a"), 6]), x.i([2, 2, -2, -2, 3, 5, 9, BIG, 6])),
    lambda o, x: op(o, x.i([2**62, -5, x.n("a")], tf.int64), x.i(3, tf.int64)),
    lambda o, x: op(o, (t := x.i("ab")) * 4 + 2, t + 1),
    edges=1,
)
add("Mul", lambda o, x: [t := x.i("ab") * 2**30, t // 2**30, t >= 0, tf.cast(t, tf.int64) + 1, t * 4, t - t])
add("Neg ZerosLike OnesLike", lambda o, x: op(o, x.i([-(2**31), x.n("a"), -3])))
add("Cast", lambda o, x: [op(o, x.i([2**32 + 1, 2**31, x.n("a")], tf.int64), DstT=t) for t in [tf.int32, tf.bool]])
add("Cast", lambda o, x: op(o, op(o, x.i([257, x.n("a")]), DstT=tf.uint8), DstT=tf.int32))
add("Sum Prod Max Min", lambda o, x: op(o, x.i([x.n("a"), BIG, x.n("b"), 2]), [0]))
add("All Any", lambda o, x: [op(o, x.i("ab") > limit, [0]) for limit in [-1, 4]])
add("LogicalAnd LogicalOr", lambda o, x: op(o, x.i("ab04") > 1, op("LogicalNot", x.i("09ab") > 1)))
add("Select SelectV2", lambda o, x: op(o, x.i("a09") > 1, x.i("abc"), x.i("cba")))
