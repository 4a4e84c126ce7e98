"""Cases for the gradient ops."""

from __future__ import annotations

import itertools

import numpy as np
from kernel_oracle import Case, run_alike, tf

from .common import RUNNING, Cases, Values, cases_of, flags
from .layers import images, per_axis, window

ACTIVATIONS = "Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Sigmoid Tanh Sqrt Rsqrt Reciprocal Inv"


def result_of(case: Case) -> np.ndarray | None:
    result = next(run_alike([case]))
    return None if isinstance(result, str) else result[1][0]


@cases_of(" ".join(f"{name}Grad" for name in ACTIVATIONS.split()), RUNNING)
def activation(op: str, x: Values) -> Cases:
    yield from (Case(op, x(3, 9), x(3, 9)), Case(op, x.of([1, 2, 3, 4]), x.of([0, 6, -0.0, 7])), Case(op, x(3), x(2)))


@cases_of("BiasAddGrad", RUNNING)
def bias(op: str, x: Values) -> Cases:
    for layout, shape in itertools.product(["NHWC", "NCHW"], [(2, 3, 4, 5), (2, 3), (0, 3), (3,)]):
        yield Case(op, x.small(*shape), data_format=layout)


@cases_of("MirrorPadGrad", RUNNING)
def mirror_pad(op: str, x: Values) -> Cases:
    for mode, pads in itertools.product(
        ["REFLECT", "SYMMETRIC"], [[[1, 2], [0, 1]], [[3, 1], [2, 0]], [[4, 4], [0, 0]]]
    ):
        yield Case(op, x.small(7, 6), pads, mode=mode)


@cases_of("ResizeBilinearGrad ResizeBicubicGrad ResizeNearestNeighborGrad", RUNNING)
def resize(op: str, x: Values) -> Cases:
    # The weights are `float32` in any dtype, so the first case has exact ones.
    yield Case(op, np.float32(x.small(1, 4, 4, 1)), x(1, 2, 2, 1)) if "Bi" in op else Case(op, x(1, 2, 2, 1), [3, 3])
    for attrs, _ in itertools.product([{}, {"align_corners": True}, {"half_pixel_centers": True}], range(8)):
        shape, sizes = (2, *x.rng.integers(1, 12, 2), 3), x.rng.integers(1, 12, 2).tolist()
        if "Bi" in op:
            yield Case(op, np.float32(x(*shape)), x(2, *sizes, 3), **attrs)
        else:
            yield Case(op, x.small(*shape), sizes, **attrs)


@cases_of(" ".join(f"SparseSegment{a}Grad{b}" for a in ("Sum", "Mean", "SqrtN") for b in ("", "V2")), RUNNING)
def sparse_segments(op: str, x: Values) -> Cases:
    for count, rows in [(9, 6), (2, 6), (9, 2)]:
        chosen, ids = np.int32(x.rng.integers(5, size=count)), np.sort(np.int32(x.rng.integers(4, size=count)))
        yield Case(op, x(4, 3), chosen, ids, rows)


@cases_of(" ".join(f"FakeQuantWithMinMax{kind}Gradient" for kind in ("Args", "Vars", "VarsPerChannel")), RUNNING)
def fake_quantize(op: str, x: Values) -> Cases:
    for attrs, (low, high) in itertools.product(flags("narrow_range"), [(-2.0, 3.0), (0.5, 2.0), (0.0, 0.0)]):
        bounds = [np.float32([it, 2 * it] if "PerChannel" in op else it) for it in (low, high)]
        if "Args" in op:
            yield Case(op, x(20, 2), x(20, 2), min=low, max=high, num_bits=3, **attrs)
        else:
            yield Case(op, x.small(20, 2), x(20, 2), *bounds, num_bits=3, **attrs)


@cases_of("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", RUNNING)
def convolution(op: str, x: Values) -> Cases:
    rank = 3 if "3D" in op else 2
    for _ in range(5):
        attrs, data, weights = window(op, x, rank), images(x, rank, 3), x(*x.rng.integers(1, 4, rank), 3, 2)
        attrs["strides"][2] = attrs["strides"][1]
        result = result_of(Case(op.split("Backprop")[0], data, weights, **attrs))
        if result is not None:
            yield from (Case(op, data, weights.shape, x(*shape), **attrs) for shape in (result.shape, data.shape))


@cases_of("MaxPoolGrad MaxPoolGradV2 AvgPoolGrad AvgPool3DGrad", RUNNING)
def pool(op: str, x: Values) -> Cases:
    rank = 3 if "3D" in op else 2
    for _ in range(5):
        attrs, data = {"ksize": per_axis(x, rank, 2, 3), **window(op, x, rank, 1)}, x.small(2, *[6] * rank, 3)
        result = result_of(Case(op.split("Grad")[0], np.float32(data), **attrs))
        if result is not None:
            inputs = [data.shape] if "Avg" in op else [data, x.of(result)]
            lists = [attrs.pop("ksize"), attrs.pop("strides")] if op.endswith("V2") else []
            yield Case(op, *inputs, x(*result.shape), *lists, **attrs)


@cases_of("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", RUNNING)
def batch_norm(op: str, x: Values) -> Cases:
    for is_training, (layout, axes) in itertools.product([True, False], [("NHWC", (0, 1, 2)), ("NCHW", (0, 2, 3))]):
        data = x(2, 3, 4, 3)
        vectors = [Values(tf.float32, 0)(3), np.float32(data).mean(axes), np.float32(data).var(axes)]
        vectors += [np.float32(0)] if op.endswith("V3") else []
        if is_training or layout == "NHWC":
            yield Case(op, x(*data.shape), data, *vectors, is_training=is_training, data_format=layout, epsilon=0.01)


@cases_of("LRNGrad", RUNNING)
def local_response(op: str, x: Values) -> Cases:
    for radius in (1, 9):
        data, attrs = x(2, 3, 2, 5, scale=1), {"depth_radius": radius, "bias": 2.0, "alpha": 0.3, "beta": 0.75}
        yield Case(op, x(*data.shape), data, x.of(tf.nn.lrn(np.float32(data), **attrs)), **attrs)
