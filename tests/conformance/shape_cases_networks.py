"""Shape cases for convolution, pooling, image, quantized, random, string and parsing ops."""

from typing import Any

import numpy as np
import tensorflow as tf
from shape_cases_arrays import add, plain
from shape_harness import Inputs, op

NHWC, NDHWC = [1, 2, 3, 1], [1, 2, 1, 3, 1]
EXPLICIT: dict[str, Any] = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 1, 1, 0, 0]}


def without_kernel(names: str, shapes: str, *lists: str, **attrs: Any) -> None:
    def build(name: str, x: Inputs) -> Any:
        return op(name, *map(x.f, shapes.split(",")), *[[x.f(one)] for one in lists], **attrs)

    add(names, build, has_kernel=False, edges=0)


def quantized(x: Inputs, letters: str, dtype: Any = tf.quint8) -> Any:
    return op("QuantizeV2", x.f(letters), 0.0, 2.0, T=dtype)[0]


def window_cases(padding: str) -> None:
    moved: dict[str, Any] = {"strides": NHWC, "padding": padding}
    plain("Conv2D", "bhwc,32co", "bhw4,1126", edges=6, **moved)
    plain("Conv2D", "bhwc,22co", strides=[1] * 4, dilations=NHWC, padding=padding)
    plain("Conv3D", "bdhwc,232co", strides=NDHWC, padding=padding)
    plain("DepthwiseConv2dNative", "bhwc,32c2", strides=[1, 2, 2, 1], padding=padding)
    plain("Dilation2D", "bhwc,22c", rates=[1, 2, 1, 1], **moved)
    plain("MaxPool AvgPool MaxPoolWithArgmax", "bhwc", ksize=[1, 3, 2, 1], edges=6, **moved)
    plain("MaxPool3D AvgPool3D", "bdhwc", ksize=[1, 3, 2, 2, 1], strides=NDHWC, padding=padding)
    plain("ExtractImagePatches", "bhwc", ksizes=[1, 2, 2, 1], rates=[1, 2, 1, 1], **moved)
    plain("ExtractVolumePatches", "bdhwc", ksizes=[1, 2, 2, 1, 1], strides=NDHWC, padding=padding)
    add("MaxPoolV2", lambda o, x: op(o, x.f("bhwc"), x.i([1, 3, 2, 1]), x.i(NHWC), padding=padding))
    add(
        "_FusedConv2D",
        lambda o, x: op(o, x.f("bhwc"), x.f("32co"), [x.f("o")], [], num_args=1, fused_ops=["BiasAdd"], **moved),
    )
    margins, mirrored = [[0, 0], [1, 1], [0, 1], [0, 0]], {"mode": "SYMMETRIC", **moved}
    add("FusedPadConv2D", lambda o, x: op(o, x.f("b56c"), x.i(margins), x.f("32co"), **mirrored), edges=0)
    add(
        "FusedResizeAndPadConv2D",
        lambda o, x: op(o, x.f("bhwc"), x.i([7, 9]), x.i(margins), x.f("32co"), **mirrored),
        edges=0,
    )
    square = {"strides": [1, 2, 2, 1], "padding": padding}
    add("QuantizedConv2D", lambda o, x: op(o, quantized(x, "bhwc"), quantized(x, "32co"), 0.0, 2.0, 0.0, 2.0, **square))
    add(
        "QuantizedMaxPool QuantizedAvgPool",
        lambda o, x: op(o, quantized(x, "bhwc"), 0.0, 2.0, ksize=[1, 3, 2, 1], **square),
    )
    first = {"data_format": "NCHW", "strides": [1, 1, 2, 2], "padding": padding}
    first_3d = {"data_format": "NCDHW", "strides": [1, 1, 2, 1, 3], "padding": padding}
    without_kernel("Conv2D DepthwiseConv2dNative", "bchw,32co", **first)
    without_kernel("MaxPool AvgPool", "bchw", ksize=[1, 1, 3, 2], **first)
    without_kernel("Conv3D", "bcdhw,232co", **first_3d)
    without_kernel("MaxPool3D AvgPool3D", "bcdhw", ksize=[1, 1, 3, 2, 2], **first_3d)
    without_kernel("_FusedConv3D", "bcdhw,232co", "o", **first_3d)
    without_kernel("_FusedDepthwiseConv2dNative", "bhwc,32c1", "c", **square)


window_cases("SAME")
window_cases("VALID")
STEP: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": "SAME"}
plain("Conv2D DepthwiseConv2dNative", "bhwc,32co", strides=[1, 2, 2, 1], **EXPLICIT)
without_kernel("DepthwiseConv2dNative", "bhwc,22c1", strides=[1] * 4, dilations=[1, 2, 2, 1], padding="SAME")
plain("MaxPool", "bhwc", ksize=[1, 3, 2, 1], strides=NHWC, **EXPLICIT)
plain("MaxPool", "bhw6", ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
add("Conv2DBackpropInput", *[lambda o, x, s=s: op(o, x.i(s), x.f("33co"), x.f("b34o"), **STEP) for s in ["b58c", "67"]])
add("Conv2DBackpropFilter", lambda o, x: op(o, x.f("b58c"), x.i("33co"), x.f("b34o"), **STEP))
add("DepthwiseConv2dNativeBackpropInput", lambda o, x: op(o, x.i("b58c"), x.f("33c1"), x.f("b34c"), **STEP))
add(
    "Conv3DBackpropInputV2",
    lambda o, x: op(o, x.i("b456c"), x.f("222co"), x.f("b252o"), strides=NDHWC, padding="SAME"),
)
add("AvgPoolGrad", lambda o, x: op(o, x.i("b58c"), x.f("b34c"), ksize=[1, 2, 2, 1], **STEP))
plain("MaxPoolGrad", "b58c,b34c,b34c", ksize=[1, 2, 2, 1], **STEP)
add("_FusedMatMul", lambda o, x: op(o, x.f("ab"), x.f("cb"), [x.f("c")], transpose_b=True, fused_ops=["BiasAdd"]))

for norm in ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"]:
    for layout, shapes, training in [("NHWC", "bhwc,c,c,c,c", False), ("NCHW", "bchw,c,c,0,0", True)]:
        attrs = {"data_format": layout, "is_training": training}
        add(norm, lambda o, x, s=shapes, a=attrs: op(o, *map(x.f, s.split(",")), **a))  # type: ignore[misc]
plain("FusedBatchNormV3", "bdhwc,c,c,c,c", data_format="NDHWC", is_training=False)
add(
    "_FusedBatchNormEx",
    lambda o, x: op(o, x.f("bhw4"), *[x.f("4") for _ in range(4)], [], is_training=False)[:5],
    has_kernel=False,
)
plain("LRN", "bhwc")
plain("SoftmaxCrossEntropyWithLogits", "ab,ab", "ab,1b", "1b,ab")
add("SparseSoftmaxCrossEntropyWithLogits", lambda o, x: op(o, x.f("ab"), x.zeros("a")))
plain("LSTMBlockCell", "b3,b2,b2,58,2,2,2,8")
plain("GRUBlockCell", "b3,b2,54,52,4,2")
add(
    "BlockLSTM BlockLSTMV2",
    lambda o, x: op(o, np.int64(1), *map(x.f, ["7b3", "b2", "b2", "58", "2", "2", "2", "8"])),
    edges=0,
)
add("CTCGreedyDecoder", lambda o, x: op(o, x.f("tb3"), x.f("b", tf.int32)))

add("ResizeBilinear ResizeBicubic ResizeNearestNeighbor ResizeArea", lambda o, x: op(o, x.f("bhwc"), x.i("yx")))
add("ScaleAndTranslate", lambda o, x: op(o, x.f("bhwc"), x.i("yx"), [1.0, 1.0], [0.0, 0.0]))
add("CropAndResize", lambda o, x: op(o, x.f("bhwc"), x.f("n4"), x.zeros("n"), x.i("yx")))
add("ImageProjectiveTransformV2", lambda o, x: op(o, x.f("bhwc"), x.f("18"), x.i("yx"), interpolation="NEAREST"))
add("ImageProjectiveTransformV3", lambda o, x: op(o, x.f("bhwc"), x.f("18"), x.i("yx"), 0.0, interpolation="NEAREST"))
plain("AdjustContrastv2 AdjustHue AdjustSaturation", "bhw3,")
plain("HSVToRGB RGBToHSV", "ab3")
GIF = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"
BMP = b"BM:\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x01\0\0\0\x01\0\0\0\x01\0\x18\0" + bytes(28)
WEBP = b"RIFF\x22\0\0\0WEBPVP8 \x16\0\0\0\x30\x01\0\x9d\x01\x2a\x01\0\x01\0\x0e\xc0\xfe\x25\xa4\0\x03\x70\0\0\0\0"
add("DecodeJpeg DecodePng DecodeBmp", lambda o, x: op(o, WEBP, channels=3))
add("EncodePng", lambda o, x: op(o, x.f("bhw3", tf.uint8)), edges=0)
add("DecodeGif", lambda o, x: op(o, GIF), lambda o, x: op(o, op("EncodePng", x.f("hw3", tf.uint8))), edges=0)
add("DecodeJpeg DecodePng", lambda o, x: op(o, GIF), lambda o, x: op(o, GIF, channels=3))
add("DecodeBmp", lambda o, x: op(o, BMP), lambda o, x: op(o, BMP, channels=4))
for encoder in ["EncodeJpeg", "EncodePng"]:
    add(
        "DecodeJpeg DecodePng",
        lambda o, x, e=encoder: [data := op(e, x.f("hw3", tf.uint8)), op(o, data), op(o, data, channels=1)],  # type: ignore[misc]
        edges=0,
    )
add(
    "DecodeWav",
    lambda o, x: [data := op("EncodeWav", x.f("ab"), 8000), op(o, data), op(o, data, desired_samples=9)],
    lambda o, x: op(o, op("EncodeWav", x.f("a2"), 8000), desired_channels=1),
)
plain("AudioSpectrogram", "ab", "9b", window_size=3, stride=2)
add("Mfcc", lambda o, x: op(o, x.f("ab9"), 8000, dct_coefficient_count=2, filterbank_channel_count=2), edges=0)
add("RFFT", lambda o, x: op(o, x.f("ab"), x.i("b")))
add("RFFT2D", lambda o, x: op(o, x.f("abc"), x.i("bc")))
add("IRFFT", lambda o, x: op(o, x.f("a5", tf.complex64), x.i([7])))
add("IRFFT2D", lambda o, x: op(o, x.f("a35", tf.complex64), x.i([3, 8])))
add("NonMaxSuppression", lambda o, x: op(o, x.f("n4"), x.f("n"), x.i(3)))
add("NonMaxSuppressionV2", lambda o, x: op(o, x.f("n4"), x.f("n"), x.i(3), 0.5))
add("NonMaxSuppressionV3", lambda o, x: op(o, x.f("n4"), x.f("n"), x.i(3), 0.5, 0.0))
add("NonMaxSuppressionWithOverlaps", lambda o, x: op(o, x.f("nn"), x.f("n"), x.i(3), 0.5, 0.0))


def suppression_cases(pads: bool) -> None:
    padded = {"pad_to_max_output_size": pads}
    add("NonMaxSuppressionV4", lambda o, x: op(o, x.f("n4"), x.f("n"), x.i(9), 0.5, 0.0, **padded))
    add("NonMaxSuppressionV5", lambda o, x: op(o, x.f("n4"), x.f("n"), x.i(9), 0.5, 0.0, 0.0, **padded))
    add(
        "CombinedNonMaxSuppression",
        lambda o, x: op(o, x.f("bn14"), x.f("bnc"), x.i(2), x.i(20), 0.5, 0.0, pad_per_class=pads),
    )


suppression_cases(False)
suppression_cases(True)

RANGE = (0.0, 2.0)
add("QuantizeV2", lambda o, x: op(o, x.f("ab"), *RANGE, T=tf.qint8))
add("QuantizeV2", lambda o, x: op(o, x.f("ab"), x.zeros("b", tf.float32), x.f("b"), T=tf.qint8, axis=1, mode="SCALED"))
add("Dequantize QuantizedRelu QuantizedRelu6", lambda o, x: op(o, quantized(x, "ab"), *RANGE))
add("QuantizedInstanceNorm", lambda o, x: op(o, quantized(x, "bhwc"), *RANGE), edges=0)
add("QuantizedAdd QuantizedMul", lambda o, x: op(o, quantized(x, "ab"), quantized(x, "b"), *RANGE, *RANGE), edges=0)
add(
    "QuantizedBiasAdd",
    lambda o, x: op(o, quantized(x, "ab"), quantized(x, "b"), *RANGE, *RANGE, out_type=tf.qint32),
    edges=0,
)
add("QuantizedMatMul", lambda o, x: op(o, quantized(x, "ab"), quantized(x, "bc"), *RANGE, *RANGE), edges=0)
add("QuantizedReshape", lambda o, x: op(o, quantized(x, "ab"), x.i([-1]), *RANGE))
add("QuantizedConcat", lambda o, x: op(o, x.i(0), [quantized(x, "ab"), quantized(x, "cb")], [0.0] * 2, [2.0] * 2))
add("QuantizedResizeBilinear", lambda o, x: op(o, quantized(x, "bhwc"), x.i("yx"), *RANGE))
add("RequantizationRange", lambda o, x: op(o, quantized(x, "ab", tf.qint32), *RANGE), edges=0)
add("Requantize", lambda o, x: op(o, quantized(x, "ab", tf.qint32), *RANGE, *RANGE, out_type=tf.quint8))
add("QuantizeDownAndShrinkRange", lambda o, x: op(o, quantized(x, "ab", tf.qint32), *RANGE, out_type=tf.quint8))
add("FakeQuantWithMinMaxVars QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", lambda o, x: op(o, x.f("ab"), *RANGE))
add("QuantizeAndDequantizeV3", lambda o, x: op(o, x.f("ab"), *RANGE, 8))
add("FakeQuantWithMinMaxVarsPerChannel", lambda o, x: op(o, x.f("ab"), x.zeros("b", tf.float32), x.f("b")))
LIMITS = {"quantization_min_val": -128, "quantization_max_val": 127}
add(
    "UniformDequantize",
    lambda o, x: op(o, op("UniformQuantize", x.f("ab"), 1.0, 0, Tout=tf.qint8, **LIMITS), 1.0, 0, Tout=1, **LIMITS),
)

KEY, COUNTER = np.uint64([1]), np.uint64([1, 2])
add("RandomUniform RandomStandardNormal TruncatedNormal", lambda o, x: op(o, x.i("ab"), dtype=tf.float32))
add("RandomUniformInt", lambda o, x: op(o, x.i("ab"), 0, 9))
add("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal", lambda o, x: op(o, x.i("ab"), [1, 2]))
add("StatelessRandomUniformInt", lambda o, x: op(o, x.i("ab"), [1, 2], 0, 9))
add(
    "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2",
    lambda o, x: op(o, x.i("ab"), *op("StatelessRandomGetKeyCounter", [1, 2]), 1),
)
add("StatelessRandomUniformIntV2", lambda o, x: op(o, x.i("ab"), KEY, COUNTER, 1, 0, 9))
add("StatelessRandomGetKeyCounter", lambda o, x: op(o, x.f("2", tf.int32)))
add("Multinomial", lambda o, x: op(o, x.f("ab"), x.i(x.n("c"))))
add("StatelessMultinomial", lambda o, x: op(o, x.f("ab"), x.i(x.n("c")), [1, 2]))


def text(x: Inputs, letters: str, value: bytes = b"1234") -> Any:
    return x.f(letters, tf.string, value)


add("DecodeBase64 EncodeBase64 StringLength StringLower StringUpper StringStrip", lambda o, x: op(o, text(x, "ab")))
add("StringToNumber SerializeTensor", lambda o, x: op(o, text(x, "ab")))
add("StringToHashBucket StringToHashBucketFast", lambda o, x: op(o, text(x, "ab"), num_buckets=3))
add("StringToHashBucketStrong", lambda o, x: op(o, text(x, "ab"), num_buckets=3, key=[1, 2]))
add("RegexFullMatch", lambda o, x: op(o, text(x, "ab"), "1"))
add("RegexReplace", lambda o, x: op(o, text(x, "ab"), "1", "2"))
add("StaticRegexFullMatch", lambda o, x: op(o, text(x, "ab"), pattern="1"))
add("StaticRegexReplace", lambda o, x: op(o, text(x, "ab"), pattern="1", rewrite="2"))
add("UnicodeScript", lambda o, x: op(o, x.zeros("ab")))
add("StringJoin", *[lambda o, x, s=s: op(o, [text(x, one) for one in s]) for s in [("", "ab", "ab"), ("", "")]])
add("StringSplit StringSplitV2", lambda o, x: op(o, text(x, "a"), "2"))
add("StringFormat", lambda o, x: op(o, [x.f("a")]))
add("DecodeRaw", lambda o, x: op(o, text(x, "ab"), out_type=tf.int16))
add("DecodeCSV", lambda o, x: op(o, text(x, "ab", b"1,2"), [[0], [0.0]]))
add("ReadFile", lambda o, x: op(o, __file__))
add("ShardedFilename", lambda o, x: op(o, "a", 0, 1))
add("ShardedFilespec", lambda o, x: op(o, "a", 1))
add("ScalarSummary", lambda o, x: op(o, text(x, "a"), x.f("a")))
add("MergeSummary", lambda o, x: [one := op("HistogramSummary", "a", x.f("a")), op(o, [one])])
add("BoostedTreesBucketize", lambda o, x: op(o, [x.f("a"), x.f("a")], [[0.0], [2.0]]), has_kernel=False)

EXAMPLE = tf.train.Example()
EXAMPLE.features.feature["sparse"].int64_list.value.extend([1, 2, 3])
EXAMPLE.features.feature["open"].float_list.value.extend([1, 2, 3, 4, 5, 6])
RECORD = EXAMPLE.SerializeToString()
DEFAULTS = [np.float32([1, 2, 3]), np.float32(0)]
FEATURES = {"sparse_types": [tf.int64], "dense_shapes": [[3], [None, 2]]}
RAGGED = {"ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32], "num_sparse": 1}
NO_NAMES = np.array([], bytes)
add("ParseExample", lambda o, x: op(o, text(x, "a", RECORD), NO_NAMES, ["sparse"], ["x", "open"], DEFAULTS, **FEATURES))
for batch in ["a", ""]:
    add(
        "ParseExampleV2",
        lambda o, x, b=batch: op(  # type: ignore[misc]
            o, text(x, b, RECORD), NO_NAMES, ["sparse"], ["x", "open"], ["none"], DEFAULTS, **FEATURES, **RAGGED
        ),
    )
add(
    "ParseSingleExample",
    lambda o, x: op(o, RECORD, DEFAULTS, num_sparse=1, sparse_keys=["sparse"], dense_keys=["x", "open"], **FEATURES),
)
add("SparseFillEmptyRows", lambda o, x: op(o, x.zeros("n2", tf.int64), x.f("n"), x.i("ab", tf.int64), 0.0))
add("SparseReshape", lambda o, x: op(o, x.zeros("n2", tf.int64), x.i("ab", tf.int64), x.i([1, -1, 1], tf.int64)))
add("SparseReorder", lambda o, x: op(o, x.zeros("n2", tf.int64), x.f("n"), x.i("ab", tf.int64)))
add("DenseToDenseSetOperation", lambda o, x: op(o, x.zeros("ab"), x.zeros("ac"), set_operation="union"))
add("RaggedRange", lambda o, x: op(o, x.zeros("a"), 3, 1))
add(
    "FusedBatchNormV3",
    lambda o, x: op(o, x.feed(np.ones(x.sizes("bdhwc")), tf.float32, None), *map(x.f, "cccc"), data_format="NHWC"),
)
add(
    "RaggedTensorToTensor",
    lambda o, x: op(o, x.i([x.n("a"), -1, 2]), x.f("32"), 0.0, [[0, 1, 3]], row_partition_types=["ROW_SPLITS"]),
    lambda o, x: op(o, tf.constant(-1), x.f("32"), 0.0, [[0, 1, 3]], row_partition_types=["ROW_SPLITS"]),
)
