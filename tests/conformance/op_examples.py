"""Small valid calls of the ops that are not elementwise, and a way to run any op's kernel."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

RNG = np.random.default_rng(0)


def kernel(name: str, **attrs: Any) -> Callable[..., Any]:
    """The op as a function of its inputs. It runs eagerly, so no graph optimizer comes between."""
    # The function inside `raw_ops` takes its inputs by position.
    return functools.partial(getattr(tf.raw_ops, name).__wrapped__, **attrs)


@dataclass
class Example:
    """A call of an op. The inputs that are float arrays are its data, which a check may replace."""

    name: str
    inputs: tuple[Any, ...]
    attrs: dict[str, Any]

    @property
    def data(self) -> list[np.ndarray]:
        return [each for each in tf.nest.flatten(self.inputs) if is_data(each)]

    def run(self, data: list[Any] | None = None) -> list[Any]:
        rest = iter(self.data if data is None else data)
        inputs = tf.nest.map_structure(
            lambda each: tf.convert_to_tensor(next(rest)) if is_data(each) else each, self.inputs
        )
        return list(tf.nest.flatten(kernel(self.name, **self.attrs)(*inputs)))


def is_data(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def f(*shape: int) -> np.ndarray:
    return np.asarray(RNG.uniform(0.5, 2, shape), np.float32)


def floats(*values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def scalar(value: float) -> np.ndarray:
    return np.array(value, np.float32)


def adder(table: dict[str, Example]) -> Callable[..., None]:
    def add(names: str, *inputs: Any, **attrs: Any) -> None:
        table.update({name: Example(name, inputs, attrs) for name in names.split()})

    return add


# Ordinary calls.
EXAMPLES: dict[str, Example] = {}
add = adder(EXAMPLES)
add("Identity Snapshot StopGradient PreventGradient DeepCopy GuaranteeConst Softmax LogSoftmax", f(2, 3))
add("Shape Size Rank Diag MatrixDiag MatrixDiagPart", f(2, 3))
add("CheckNumerics CheckNumericsV2", f(2, 3), message="")
add("EnsureShape", f(2, 3), shape=[2, None])
add("IdentityN ShapeN AddN Pack", [f(2, 3), f(2, 3)])
add("Cast", f(2, 3), DstT=tf.float64)
add("BiasAdd BiasAddV1", f(2, 3), f(3))
add("Reshape", f(2, 3), [3, 2])
add("Squeeze", f(2, 1, 3))
add("ExpandDims", f(2, 3), 1)
add("Transpose ConjugateTranspose", f(2, 3, 2), [1, 2, 0])
add("Pad", f(2, 3), [[1, 0], [0, 2]])
add("PadV2", f(2, 3), [[1, 0], [0, 2]], f())
add("MirrorPad", f(2, 3), [[1, 0], [0, 2]], mode="REFLECT")
add("Concat", 1, [f(2, 3), f(2, 1)])
add("ConcatV2", [f(2, 3), f(2, 1)], 1)
add("Split", 1, f(3, 2), num_split=2)
add("SplitV", f(2, 3), [1, 2], 1, num_split=2)
add("Unpack", f(3, 2), num=2, axis=1)
add("Slice", f(2, 3), [0, 1], [2, 2])
add("StridedSlice", f(2, 3), [0, 2], [2, 0], [1, -1])
add("TensorStridedSliceUpdate", f(3, 2), [1], [3], [1], f(2, 2))
add("Tile", f(2, 3), [2, 2])
add("BroadcastTo", f(3), [2, 3])
add("Fill", [2, 3], f())
add("Select SelectV2", [True, False, True], f(3), f(3))
add("Reverse", f(2, 3), [False, True])
add("ReverseV2", f(2, 3), [1])
add("ReverseSequence", f(2, 3), [2, 3], seq_dim=1)
add("Roll", f(2, 3), 1, 1)
add("Gather", f(3, 2), [2, 0, 2])
add("GatherV2", f(2, 3), [2, 0, 2], 1)
add("GatherNd", f(2, 3), [[1, 2], [0, 0]])
add("TensorScatterUpdate", f(3, 2), [[1]], f(1, 2))
add("DynamicPartition", f(3, 2), [0, 1, 0], num_partitions=2)
add("DynamicStitch ParallelDynamicStitch", [[0, 2], [1]], [f(2, 2), f(1, 2)])
add("OneHot", [0, 2], 3, f(), f())
add("SparseToDense", [[0, 1], [1, 2]], [2, 3], f(2), f())
add("RaggedTensorToTensor", [2, 3], f(3), f(), [[0, 1, 3]], row_partition_types=["ROW_SPLITS"])
add("DiagPart", f(3, 3))
add("MatrixBandPart", f(3, 3), 0, 1)
add("MatrixDiagV2 MatrixDiagV3", f(2, 3), [0, 1], -1, -1, f())
add("MatrixDiagPartV2 MatrixDiagPartV3", f(3, 3), [0, 1], f())
add("MatrixSetDiag", f(3, 3), f(3))
add("MatrixSetDiagV2 MatrixSetDiagV3", f(3, 3), f(2), 1)
add("SpaceToDepth DepthToSpace", f(1, 2, 2, 4), block_size=2)
add("SpaceToBatch BatchToSpace", f(4, 2, 2, 1), [[1, 1], [0, 0]], block_size=2)
add("SpaceToBatchND BatchToSpaceND", f(2, 3, 1), [2], [[1, 0]])
add("ResizeNearestNeighbor", f(1, 2, 2, 1), [3, 5])
PLANE: dict[str, Any] = {"strides": [1] * 4, "padding": "SAME"}
VOLUME: dict[str, Any] = {"strides": [1] * 5, "padding": "SAME"}
add("ExtractImagePatches", f(1, 2, 3, 1), ksizes=[1, 2, 2, 1], rates=[1] * 4, **PLANE)
add("ExtractVolumePatches", f(1, 2, 2, 2, 1), ksizes=[1, 2, 2, 1, 1], **VOLUME)
add("Sum Mean Prod Max Min", f(2, 3), [1])
add("MatMul", f(2, 3), f(3, 4))
add("BatchMatMul BatchMatMulV2", f(2, 2, 3), f(2, 3, 1))
add("BatchMatMulV3", f(2, 2, 3), f(2, 3, 1), Tout=tf.float32)
add("Einsum", [f(2, 3), f(3, 2)], equation="ab,bc->ca")
add("Conv2D DepthwiseConv2dNative", f(1, 3, 3, 1), f(2, 2, 1, 2), **PLANE)
add("Conv3D", f(1, 2, 2, 2, 1), f(2, 2, 1, 1, 2), **VOLUME)
add("Conv2DBackpropInput", [1, 3, 3, 1], f(2, 2, 1, 2), f(1, 3, 3, 2), **PLANE)
add("AvgPool", f(1, 3, 3, 1), ksize=[1, 2, 2, 1], **PLANE)
add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", f(1, 2, 2, 2), f(2), f(2), f(2), f(2), is_training=False)
add("InplaceAdd InplaceSub InplaceUpdate", f(3, 2), [1], f(1, 2))

# Calls in which the op has nothing to do, so that its kernel may return its input.
NO_OPS: dict[str, Example] = {}
add = adder(NO_OPS)
add("RandomShuffle DebugGradientIdentity DebugIdentityV2", f(1, 16))
add("PlaceholderWithDefault", f(16), shape=[16])
add("Print", f(16), [1], first_n=0)
add("Bitcast", f(16), type=tf.int32)
add("Cast", f(16), DstT=tf.float32)
add("AddN Pack", [f(16)])
add("Einsum", [f(2, 8)], equation="ab->ab")
add("Transpose ConjugateTranspose", f(2, 8), [0, 1])
add("Pad", f(16), [[0, 0]])
add("PadV2", f(16), [[0, 0]], f())
add("MirrorPad", f(16), [[0, 0]], mode="REFLECT")
add("Split", 0, f(16), num_split=1)
add("SplitV", f(16), [16], 0, num_split=1)
add("Unpack", f(1, 16), num=1)
add("Slice", f(16), [0], [16])
add("StridedSlice", f(16), [0], [16], [1])
add("BroadcastTo", f(16), [16])
add("Tile", f(), np.zeros(0, np.int32))
add("Reverse", f(), np.zeros(0, bool))
add("ReverseV2", f(), np.zeros(0, np.int32))
add("Roll", f(16), 0, 0)
add("Select SelectV2", True, f(16), f(16))
add("MatrixBandPart", f(4, 4), -1, -1)
add("SpaceToBatchND BatchToSpaceND", f(2, 8), [1], [[0, 0]])
add("TopKV2", f(16, 1), 1)
add("Sum Mean Prod Max Min", f(16), np.zeros(0, np.int32))
add("Concat", 0, [f(16), f(0)])
add("ConcatV2", [f(16), f(0)], 0)
add("Gather", f(1, 16), [0])
add("GatherV2", f(1, 16), [0], 0)
add("Fill", np.zeros(0, np.int32), f())
add("Cumsum Cumprod", f(1, 16), 0)
add("DynamicPartition", f(1, 16), [0], num_partitions=1)
add("DynamicStitch", [[0]], [f(1, 16)])
add("TensorScatterUpdate TensorScatterAdd", f(16), np.zeros((0, 1), np.int32), f(0))
add("ResizeBilinear ResizeNearestNeighbor", f(1, 4, 4, 1), [4, 4])
add("MaxPool AvgPool", f(1, 4, 4, 1), ksize=[1] * 4, **PLANE)

# Calls whose data is on the edge of a step in the result.
STEPS: dict[str, Example] = {}
add = adder(STEPS)
add("Floor Ceil Sign Where", floats(0))
add("Round Rint", floats(0.5))
add("Less LessEqual Greater GreaterEqual Equal NotEqual ListDiff", floats(1), floats(1))
add("FloorDiv FloorMod Mod TruncateDiv TruncateMod", floats(2), floats(1))
add("DivNoNan", floats(1), floats(0))
add("Cast", floats(1), DstT=tf.int32)
add("Bitcast", floats(1), type=tf.int32)
add("Range", scalar(0), scalar(2), scalar(1))
add("Bucketize", floats(1), boundaries=[1.0])
add("HistogramFixedWidth", floats(1), floats(0, 2), 2)
add("LowerBound UpperBound", floats([1]), floats([1]))
add("AsString", floats(0.5), precision=0)
add("Unique UniqueWithCounts", floats(1, 1))
add("UniqueV2 UniqueWithCountsV2", floats(1, 1), [0])
add("QuantizeV2", floats(0.5), 0.0, 255.0, T=tf.quint8)
add("UniformQuantize", floats(0.5), 1.0, 0, Tout=tf.qint8, quantization_min_val=-128, quantization_max_val=127)
add("FakeQuantWithMinMaxArgs", floats(0.5), min=0, max=255)
add("FakeQuantWithMinMaxVars", floats(0.5), 0.0, 255.0)
add("FakeQuantWithMinMaxVarsPerChannel", floats(0.5), [0.0], [255.0])
add("FakeQuantWithMinMaxArgsGradient", [1.0], floats(0), min=0, max=255)
add("FakeQuantWithMinMaxVarsGradient", [1.0], floats(0), 0.0, 255.0)
add("FakeQuantWithMinMaxVarsPerChannelGradient", [1.0], floats(0), [0.0], [255.0])
UNSIGNED = {"signed_input": False, "range_given": True}
add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", floats(0.5), 0.0, 255.0, **UNSIGNED)
add("QuantizeAndDequantizeV3", floats(0.5), 0.0, 255.0, 8, **UNSIGNED)
add("QuantizeAndDequantizeV4Grad", [1.0], floats(0), 0.0, 255.0)
