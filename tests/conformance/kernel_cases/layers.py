"""Cases for the layers of neural networks, with attrs and shapes drawn at random."""

from __future__ import annotations

from typing import Any

import numpy as np
from kernel_oracle import Case, definition, tf, tf1

from .common import RUNNING, Cases, Values, cases_of, flags


def texts(*values: str) -> Any:
    return tf1.AttrValue(list={"s": [value.encode() for value in values]})


def has_attr(op: str, name: str) -> bool:
    return any(attr.name == name for attr in definition(op).attr)


def per_axis(x: Values, rank: int, low: int, high: int) -> list[int]:
    return [1, *x.rng.integers(low, high + 1, rank).tolist(), 1]


def window(op: str, x: Values, rank: int, widest_margin: int = 3) -> dict[str, Any]:
    """Strides, and a padding of each kind that the op has."""
    # TensorFlow misplaces the windows of these ops at longer strides, which the engine refuses.
    widest_stride = 2 if rank == 3 or op == "FusedPadConv2D" else 3
    attrs: dict[str, Any] = {
        "strides": per_axis(x, rank, 1, x.pick(1, widest_stride)),
        "padding": x.pick("SAME", "VALID"),
    }
    if has_attr(op, "explicit_paddings") and x.rng.random() < 0.3:
        margins = x.rng.integers(0, widest_margin + 1, 2 * rank).tolist()
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *margins, 0, 0]}
    return attrs


def images(x: Values, rank: int, channels: int) -> np.ndarray:
    return x(x.pick(1, 2), *x.rng.integers(5, 10, rank), channels)


@cases_of("Conv Conv2D Conv3D DepthwiseConv2dNative", RUNNING)
def convolution(op: str, x: Values) -> Cases:
    for _ in range(12):
        rank = x.pick(2, 3) if op == "Conv" else 3 if op == "Conv3D" else 2
        attrs, groups = window(op, x, rank), x.pick(1, 1, 2, 3) if op == "Conv2D" else 1
        if op == "DepthwiseConv2dNative":
            attrs["strides"][2] = attrs["strides"][1]
        elif rank == 2 and x.rng.random() < 0.4:
            attrs["dilations"] = per_axis(x, rank, 1, 2)
        elif op == "Conv" and attrs["padding"] == "EXPLICIT" and rank == 3:
            continue
        for sizes in ([1] * rank, *x.rng.integers(1, 4, (3, rank))):
            depth = x.pick(1, 2, 5)
            yield Case(op, images(x, rank, depth * groups), x(*sizes, depth, groups * x.pick(1, 2, 7)), **attrs)
    if op == "Conv2D":
        plain = {"strides": [1, 1, 1, 1], "padding": "VALID"}
        yield Case(op, x(0, 4, 4, 2), x(3, 3, 2, 2), **plain)
        yield Case(op, x(1, 2, 4, 2), x(4, 3, 2, 2), **plain)
        yield Case(op, x(1, 4, 4, 3), x(3, 3, 2, 2), **plain)
        # Several bands of windows, and a product that is cut into tiles.
        yield Case(op, x(2, 20, 20, 70), x(3, 3, 70, 3), **plain)
        yield Case(op, x(1, 17, 17, 260), x(1, 1, 260, 300), **plain)


@cases_of("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", RUNNING)
def transposed_convolution(op: str, x: Values) -> Cases:
    rank, is_depthwise = 3 if "3D" in op else 2, op.startswith("Depthwise")
    for _ in range(10):
        attrs, shape = window(op, x, rank), images(x, rank, x.pick(1, 3)).shape
        if is_depthwise:
            attrs["strides"][2] = attrs["strides"][1]
        weights = x(*x.rng.integers(1, 4, rank), shape[-1], x.pick(1, 2, 4))
        margins = np.reshape(attrs.get("explicit_paddings", [0] * 2 * (rank + 2)), (-1, 2)).sum(1)[1:-1]
        starts = shape[1:-1] + margins - (0 if attrs["padding"] == "SAME" else np.array(weights.shape[:-2]) - 1)
        channels = weights.shape[-1] * (shape[-1] if is_depthwise else 1)
        y = x(shape[0], *-(-starts // attrs["strides"][1:-1]), channels)
        yield Case(op, shape, weights, y, **attrs)
        if op == "Conv2DBackpropInput":
            yield Case(op, shape[1:3], weights, y, **attrs)
            yield Case(op, shape, weights, y[:, 1:], **attrs)


@cases_of("FusedPadConv2D", RUNNING)
def pad_and_convolution(op: str, x: Values) -> Cases:
    for mode in ("REFLECT", "SYMMETRIC") * 2:
        margins = [[0, 0], *x.rng.integers(0, 3, (2, 2)), [0, 0]]
        yield Case(op, x(1, 6, 7, 3), margins, x(3, 2, 3, 4), mode=mode, **window(op, x, 2))


@cases_of("ExtractImagePatches", RUNNING)
def patches(op: str, x: Values) -> Cases:
    for _ in range(8):
        yield Case(op, images(x, 2, 2), ksizes=per_axis(x, 2, 1, 3), rates=per_axis(x, 2, 1, 2), **window(op, x, 2))


@cases_of("_FusedConv2D _FusedMatMul", RUNNING)
def fused(op: str, x: Values) -> Cases:
    activations = ["Relu", "Relu6", "Elu", "LeakyRelu", *(["Tanh", "Sigmoid"] if op == "_FusedMatMul" else [])]
    for first in ["BiasAdd"] if op == "_FusedMatMul" else ["BiasAdd", "FusedBatchNorm"]:
        for last in [[], *([name] for name in activations)]:
            vectors = [x(4)] if first == "BiasAdd" else [x(4), x(4), x(4), abs(x(4))]
            attrs = {"fused_ops": texts(first, *last), "num_args": len(vectors), "leakyrelu_alpha": 0.3}
            if op == "_FusedMatMul":
                yield Case(op, x(3, 5, scale=0.3), x(4, 5), *vectors, transpose_b=True, **attrs)
            else:
                yield Case(op, images(x, 2, 3), x(3, 2, 3, 4), *vectors, num_host_args=0, **attrs, **window(op, x, 2))


@cases_of("MaxPool MaxPoolV2 MaxPoolWithArgmax MaxPool3D AvgPool AvgPool3D", RUNNING)
def pool(op: str, x: Values) -> Cases:
    rank = 3 if op.endswith("3D") else 2
    for _ in range(10):
        attrs, sizes = window(op, x, rank, widest_margin=1), per_axis(x, rank, x.pick(1, 2), 4)
        if attrs["padding"] == "EXPLICIT":
            sizes = per_axis(x, rank, 2, 4)
        attrs |= {"include_batch_in_index": x.pick(False, True)} if op == "MaxPoolWithArgmax" else {}
        lists = [sizes, attrs.pop("strides")] if op == "MaxPoolV2" else []
        for channels in (1, 9):
            yield Case(op, images(x, rank, channels), *lists, **attrs, **({} if lists else {"ksize": sizes}))


@cases_of("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", RUNNING)
def batch_norm(op: str, x: Values) -> Cases:
    wide = Values(tf.float32, 1)
    for layout in ["NHWC", "NCHW", *(["NDHWC", "NCDHW"] if op.endswith("V3") else [])]:
        data = images(x, len(layout) - 2, 3)
        scale, offset, mean, variance = (wide(data.shape[layout.index("C")]) for _ in range(4))
        for attrs in ({"is_training": False}, {"epsilon": 0.01}, {"exponential_avg_factor": 0.25}):
            yield Case(op, data, scale, offset, mean, abs(variance), data_format=layout, **attrs)
        yield Case(op, data, scale, offset, wide(0), wide(0), data_format=layout)
        yield Case(op, data, scale[1:], offset, mean, abs(variance), data_format=layout)


@cases_of("LRN", RUNNING)
def local_response(op: str, x: Values) -> Cases:
    for radius, beta in [(0, 0.5), (2, 0.75), (5, 1.0), (40, 0.3)]:
        yield Case(op, images(x, 2, 7), depth_radius=radius, bias=2.0, alpha=0.1, beta=beta)


@cases_of("LSTMBlockCell BlockLSTM BlockLSTMV2", RUNNING)
def lstm(op: str, x: Values) -> Cases:
    for attrs in [{}, {"use_peephole": True, "cell_clip": 0.5}, {"cell_clip": -1.0}]:
        inputs = [x(2, 3)] if op == "LSTMBlockCell" else [np.int64(4), x(4, 2, 3)]
        yield Case(op, *inputs, x(2, 5), x(2, 5), x(8, 20, scale=0.2), *x(3, 5, scale=0.2), x(20, scale=1), **attrs)


@cases_of("GRUBlockCell", RUNNING)
def gru(op: str, x: Values) -> Cases:
    for width in (5, 4):
        yield Case(op, x(2, 3), x(2, width), x(8, 10, scale=0.2), x(8, 5, scale=0.2), x(10), x(5))


@cases_of("L2Loss CheckNumericsV2", RUNNING)
def of_any_shape(op: str, x: Values) -> Cases:
    for data in (x(3, 4), x(), x(0, 2), x.of([1, np.inf])):
        yield Case(op, data, **({} if op == "L2Loss" else {"message": "m"}))


@cases_of("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits InTopK InTopKV2", RUNNING)
def scores(op: str, x: Values) -> Cases:
    if op == "SoftmaxCrossEntropyWithLogits":
        yield from (Case(op, x(4, 6), abs(x(*shape, scale=0.2))) for shape in [(4, 6), (1, 6), (4, 5)])
        return
    for labels, k in [([0, 5, 2, 2], 1), ([1, 3, 3, 4], 3), ([0, 6, -1, 2], 9)]:
        if op.startswith("Sparse"):
            yield Case(op, x(4, 6), labels)
        else:
            predictions = Values(tf.float32, k).special(4, 6)
            yield Case(op, predictions, labels, k=k) if op == "InTopK" else Case(op, predictions, labels, k)


def levels(x: Values, *shape: int) -> np.ndarray:
    return Values(tf.quint8, 0).of(x.rng.integers(0, 256, shape))


def ends(x: Values) -> list[np.float32]:
    return [np.float32(x.pick(0, -x.rng.uniform(0, 9))), np.float32(x.rng.uniform(0.1, 9))]


@cases_of("QuantizedMatMul QuantizedConv2D QuantizedMul QuantizedAdd", RUNNING)
def quantized_pair(op: str, x: Values) -> Cases:
    for _ in range(6):
        if op == "QuantizedConv2D":
            attrs = {"strides": x.pick([1, 1, 1, 1], [1, 2, 2, 1]), "padding": x.pick("SAME", "VALID")}
            yield Case(op, levels(x, 2, 6, 7, 3), levels(x, 3, 3, 3, 4), *ends(x), *ends(x), **attrs)
        elif op == "QuantizedMatMul":
            attrs = x.pick(*flags("transpose_a", "transpose_b"))
            yield Case(op, levels(x, 9, 9), levels(x, 9, 9), *ends(x), *ends(x), **attrs)
        else:
            for shape in [(), (9,), (4, 9), (1, 9)]:
                yield Case(op, levels(x, 4, 9), levels(x, *shape), *ends(x), *ends(x))


@cases_of("_FusedQuantizedConv2D", RUNNING)
def quantized_with_bias(op: str, x: Values) -> Cases:
    def types(*dtypes: tf.DType) -> Any:
        return tf1.AttrValue(list={"type": [dtype.as_datatype_enum for dtype in dtypes]})

    attrs = {
        "Tdevice_inputs": types(),
        "Thost_inputs": types(tf.quint8, tf.qint8, tf.qint32, *[tf.float32] * 4),
        "Thost_outputs": types(tf.qint32, tf.float32, tf.float32),
        "Tsummand": tf.qint32,
        "fused_ops": texts("BiasAdd"),
    }
    for depth, stride, padding in [(3, 1, "SAME"), (16, 2, "SAME"), (300, 2, "VALID")]:
        weights = Values(tf.qint8, 0).of(x.rng.integers(-64, 65, [3, 2, depth, 4]))
        inputs = [levels(x, 2, 6, 7, depth), weights, Values(tf.qint32, 0).of(x.rng.integers(-9999, 9999, 4))]
        ranges = [np.float32(bound) for bound in (0, 255, -127, 127)]
        yield Case(op, *inputs, *ranges, strides=[1, stride, stride, 1], padding=padding, **attrs)


@cases_of("QuantizedRelu QuantizedRelu6 QuantizedMaxPool QuantizedReshape", RUNNING)
def quantized_single(op: str, x: Values) -> Cases:
    attrs = {"ksize": [1, 2, 3, 1], **window(op, x, 2)} if op == "QuantizedMaxPool" else {}
    for _ in range(6):
        yield Case(op, levels(x, 2, 6, 7, 3), *([[-1, 7]] if op == "QuantizedReshape" else []), *ends(x), **attrs)


@cases_of("RequantizationRange Requantize", RUNNING)
def requantize(op: str, x: Values) -> Cases:
    for _ in range(12):
        sums, bound = Values(tf.qint32, 0).of(x.rng.integers(-(10**5), 10**5, 500)), x.rng.uniform(1e4, 2e5)
        wanted, attrs = (ends(x), {"out_type": tf.quint8}) if op == "Requantize" else ([], {})
        yield Case(op, sums, np.float32(-bound), np.float32(bound), *wanted, **attrs)
