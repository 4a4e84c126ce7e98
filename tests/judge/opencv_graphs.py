"""Writes cases for `consumers.py`: single ops, small patterns, frozen Keras layers and seeded mixes of them."""

from __future__ import annotations

import argparse
import itertools
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracle import execute, np, tf, tf1

import keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from case import find_cases, write_case

Step = Callable[[tf.Tensor], tf.Tensor]
raw, nn, layers = tf.raw_ops, tf.nn, keras.layers
numbers = np.random.default_rng(0)

# An open batch size is fed as 2.
IMAGES = {"image": (1, 6, 8, 4), "batch": (None, 6, 8, 4), "cube": (4, 4, 4, 4)}
OTHERS = {"rows": (None, 6), "row": (1, 4), "sequence": (None, 6, 4), "stack": (1, 4, 4)}


@dataclass(frozen=True)
class Graph:
    name: str
    shape: tuple[int | None, ...]
    build: Callable[..., Any]
    is_keras: bool = False
    bound: float = 2

    def write(self, folder: Path) -> None:
        global numbers
        numbers = np.random.default_rng(0)
        if self.is_keras:
            graph, fetch = self.frozen()
        else:
            with tf.Graph().as_default() as built:
                fetch = tf.identity(self.build(tf1.placeholder(tf.float32, self.shape, "x")), "y").name
            graph = built.as_graph_def()
        sizes = [size or (6 if axis else 2) for axis, size in enumerate(self.shape)]
        feed = {"dtype": "float32", "shape": sizes, "range": [-self.bound, self.bound]}
        write_case(folder, model="model.pb", fetch=[fetch], runs=[{"x:0": feed}])
        (folder / "model.pb").write_bytes(graph.SerializeToString())

    def frozen(self) -> tuple[tf1.GraphDef, str]:
        model = keras.Sequential([keras.Input(self.shape[1:]), *self.build()])
        for variable in model.weights:
            variable.assign(positive(*variable.shape) if "variance" in variable.name else weights(*variable.shape))
        traced = tf.function(lambda x: model(x), autograph=False).get_concrete_function(tf.TensorSpec(self.shape))
        function = convert_variables_to_constants_v2(traced)
        return function.graph.as_graph_def(), function.outputs[0].name


def weights(*shape: int) -> np.ndarray:
    return np.asarray(numbers.uniform(-1, 1, shape), np.float32)


def positive(*shape: int) -> np.ndarray:
    return weights(*shape) / np.float32(2) + np.float32(1)


def vector(x: tf.Tensor) -> np.ndarray:
    return weights(x.shape[-1])


def conv(x: tf.Tensor, size: int = 3, stride: int = 1, padding: Any = "SAME", out: int = 4, **more: Any) -> tf.Tensor:
    return nn.conv2d(x, weights(size, size, x.shape[-1], out) / size, stride, padding, **more)


def depthwise(x: tf.Tensor, stride: int = 1, padding: str = "SAME", multiplier: int = 1, **more: Any) -> tf.Tensor:
    return nn.depthwise_conv2d(x, weights(3, 3, x.shape[-1], multiplier), [1, stride, stride, 1], padding, **more)


def deconv(x: tf.Tensor, size: int, stride: int, padding: str) -> tf.Tensor:
    sides = [side * stride + (max(size - stride, 0) if padding == "VALID" else 0) for side in x.shape[1:3]]
    return nn.conv2d_transpose(x, weights(size, size, 3, x.shape[-1]), [x.shape[0] or 2, *sides, 3], stride, padding)


def dense(x: tf.Tensor, out: int = 4) -> tf.Tensor:
    return tf.matmul(x, weights(x.shape[-1], out))


def biased(x: tf.Tensor) -> tf.Tensor:
    return nn.bias_add(x, vector(x))


def pad(x: tf.Tensor, before: int = 1, after: int = 1, mode: str = "CONSTANT") -> tf.Tensor:
    return tf.pad(x, [[0, 0], *[[before, after]] * (x.shape.rank - 2), [0, 0]], mode)


def fused_norm(x: tf.Tensor) -> tf.Tensor:
    return tf1.nn.fused_batch_norm(x, vector(x), vector(x), vector(x), positive(x.shape[-1]), is_training=False)[0]


def spelled_norm(x: tf.Tensor, is_scaled: bool = True) -> tf.Tensor:
    variance = tf.constant(positive(x.shape[-1]))
    return nn.batch_normalization(x, vector(x), variance, vector(x), vector(x) if is_scaled else None, 1e-3)


def spelled_softmax(x: tf.Tensor, axis: Any = -1) -> tf.Tensor:
    power = tf.exp(x - tf.reduce_max(x, axis, True))
    return power / tf.reduce_sum(power, axis, True)


def prelu(x: tf.Tensor, slopes: np.ndarray) -> tf.Tensor:
    return nn.relu(x) + -tf.constant(slopes) * nn.relu(-x)


def flat(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, int(np.prod(x.shape[1:]))])


def upsampled(x: tf.Tensor) -> tf.Tensor:
    return raw.ResizeNearestNeighbor(images=x, size=tf.shape(x)[1:3] * tf.constant([2, 2]))


def twin_convolutions(x: tf.Tensor) -> tf.Tensor:
    kernel = weights(3, 3, x.shape[-1], 4)
    return biased(nn.conv2d(x, kernel, 1, "SAME")) * tf.tanh(nn.conv2d(x, kernel, 1, "SAME"))


def twin_products(x: tf.Tensor) -> tf.Tensor:
    matrix = weights(x.shape[-1], 4)
    return biased(x @ matrix) * tf.tanh(x @ matrix)


def twin_kernels(x: tf.Tensor) -> tf.Tensor:
    kernel = weights(3, 3, x.shape[-1], 1)
    return tf.concat([nn.conv2d(x, kernel, 1, "SAME"), nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME")], 3)


def twin_slopes(x: tf.Tensor) -> tf.Tensor:
    slopes = vector(x)
    return prelu(prelu(x, slopes) - 0.5, slopes)


def shared(first: Step, second: Step) -> Step:
    return lambda x: (lambda y: second(y) * tf.tanh(y))(first(x))


def with_arguments(function: Callable[..., tf.Tensor], *arguments: Any, **named: Any) -> Step:
    return lambda x: function(x, *arguments, **named)


FUNCTIONS = (
    "Abs Acos Asin Asinh Atan Atanh Cos Cosh Elu Erf Exp Log Log1p Neg Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Sin "
    "Sinh Softplus Softsign Sqrt Square Tan Tanh"
).split()
STEP_FUNCTIONS = ["Ceil", "Floor", "Round", "Sign"]

ANY_RANK: dict[str, Step] = {
    "relu": nn.relu,
    "tanh": tf.tanh,
    "negated": lambda x: -x,
    "scaled": lambda x: x * 0.5,
    "shifted": lambda x: x + 0.5,
    "from-one": lambda x: 1 - x,
    "one-over": lambda x: 3 / (tf.abs(x) + 1),
    "times-vector": lambda x: x * vector(x),
    "over-vector": lambda x: x / positive(x.shape[-1]),
    "plus-vector": lambda x: x + vector(x),
    "vector-minus": lambda x: vector(x) - x,
    "affine": lambda x: x * vector(x) + vector(x),
    "scale-plus-scalar": lambda x: x * vector(x) + 1,
    "scale-plus-input": lambda x: x * vector(x) + x,
    "bias": biased,
    "plus-whole": lambda x: x + weights(*x.shape[1:]),
    "times-whole": lambda x: x * weights(1, *x.shape[1:]),
    "times-column": lambda x: x * weights(x.shape[-2] or 1, 1),
    "plus-zeros": lambda x: x + tf.zeros(x.shape[1:]) + tf.ones(x.shape[-1:]),
    "swish": lambda x: x * tf.sigmoid(x),
    "residual": lambda x: x + tf.tanh(x),
    "difference": lambda x: tf.square(x - tf.sigmoid(x)),
    "square-from-one": lambda x: tf.square(1 - x),
    "quotient": lambda x: x / (tf.abs(x) + 1),
    "sum-of-three": lambda x: tf.add_n([x, tf.tanh(x), nn.relu(x)]),
    "leaky": lambda x: tf.maximum(x * 0.25, x),
    "steep-leaky": lambda x: tf.maximum(x, x * 2),
    "leaky-op": nn.leaky_relu,
    "clip": lambda x: tf.clip_by_value(x, -0.5, 0.75),
    "clipped-relu": lambda x: tf.clip_by_value(nn.relu(x * 4), 0.0, 6.0),
    "clip-by-vectors": lambda x: raw.ClipByValue(t=x, clip_value_min=-tf.abs(x) / 2, clip_value_max=tf.abs(x) / 2),
    "prelu": lambda x: prelu(x, vector(x)),
    "whole-prelu": lambda x: prelu(x, weights(*x.shape[1:])),
    "twin-slopes": twin_slopes,
    "spelled-norm": spelled_norm,
    "unscaled-norm": with_arguments(spelled_norm, False),
    "softmax": nn.softmax,
    "spelled-softmax": spelled_softmax,
    "softplus": nn.softplus,
    "l2": with_arguments(nn.l2_normalize, -1),
    "l2-of-axis-1": with_arguments(nn.l2_normalize, 1),
    "l2-of-difference": lambda x: nn.l2_normalize(x - tf.tanh(x) / 2, -1),
    "centered": lambda x: x - tf.reduce_mean(x, -1, True) / 2,
    "flat": flat,
    "flat-by-shape": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
    "dense": dense,
    "tensordot": lambda x: tf.tensordot(x, weights(x.shape[-1], 3), 1),
    "tensordot-plus-vector": lambda x: tf.tensordot(x, weights(x.shape[-1], 3), 1) + weights(3),
    "dense-bias": lambda x: biased(dense(flat(x))),
    "dense-plus-vector": lambda x: dense(flat(x)) + weights(4),
    "dense-plus-scalar": lambda x: dense(flat(x)) + 1,
    "dense-residual": lambda x: dense(flat(x)) + tf.tanh(dense(flat(x))),
    "dense-by-transposed": lambda x: flat(x) @ tf.transpose(tf.tanh(flat(x))),
    "shared-dense": shared(lambda x: dense(flat(x)), lambda y: y + vector(y)),
    "twin-products": lambda x: twin_products(flat(x)),
    "batch-product": lambda x: raw.BatchMatMul(x=x, y=tf.linalg.matrix_transpose(tf.tanh(x))),
    "constant-batch-product": lambda x: raw.BatchMatMul(
        x=x, y=weights(*(n or 2 for n in x.shape[:-2]), x.shape[-1], 3)
    ),
    "pad": pad,
    "pad-channels": lambda x: tf.pad(x, [[0, 0]] * (x.shape.rank - 1) + [[1, 2]]),
    "slice-axis-1": lambda x: x[:, 1:3],
    "slice-last": lambda x: x[..., 1:],
    "every-other": lambda x: x[:, ::2],
    "reversed": lambda x: x[:, ::-1],
    "index": lambda x: x[:, 1],
    "new-axis": lambda x: x[:, None],
    "slice-op": lambda x: tf.slice(x, [0, 1] + [0] * (x.shape.rank - 2), [-1, 2] + [-1] * (x.shape.rank - 2)),
    "gate": lambda x: (lambda a, b: a * tf.sigmoid(b))(*tf.split(x, 2, -1)),
    "second-half": lambda x: tf.split(x, 2, 1)[1],
    "uneven-split": lambda x: tf.split(x, [1, -1], -1)[1],
    "concat-last": lambda x: tf.concat([x, tf.tanh(x)], -1),
    "concat-axis-1": lambda x: tf.concat([nn.relu(x), tf.tanh(x)], 1),
    "concat-of-relus": lambda x: tf.concat([nn.relu(x), nn.relu(x * -2)], -1),
    "stack": lambda x: tf.stack([x, tf.tanh(x)]),
    "stack-last": lambda x: tf.stack([x, tf.tanh(x)], -1),
    "repeat": lambda x: tf.repeat(x, 3, 1),
    "expand-1": with_arguments(tf.expand_dims, 1),
    "expand-2": with_arguments(tf.expand_dims, 2),
    "expand-last": with_arguments(tf.expand_dims, -1),
}

OF_IMAGES: dict[str, Step] = {
    "conv": conv,
    "conv-bias": lambda x: biased(conv(x)),
    "conv-plus-vector": lambda x: conv(x) + weights(4),
    "conv-to-one": lambda x: biased(conv(x, 1, out=1)),
    "strided-conv": with_arguments(conv, 3, 2),
    "even-conv": with_arguments(conv, 2),
    "sparse-pool": with_arguments(nn.max_pool2d, 3, 5, "SAME"),
    "sparse-conv": with_arguments(conv, 3, 5),
    "valid-conv": with_arguments(conv, padding="VALID"),
    "explicit-conv": with_arguments(conv, padding=[[0, 0], [1, 2], [0, 1], [0, 0]]),
    "dilated-conv": with_arguments(conv, dilations=2),
    "atrous": lambda x: nn.atrous_conv2d(x, weights(3, 3, x.shape[-1], 4), 2, "SAME"),
    "atrous-bias": lambda x: biased(nn.atrous_conv2d(x, weights(3, 3, x.shape[-1], 4), 3, "SAME")),
    "grouped-conv": lambda x: nn.conv2d(x, weights(3, 3, x.shape[-1] // 2, 6), 1, "SAME"),
    "uniform-conv": lambda x: nn.conv2d(x, tf.fill([3, 3, x.shape[-1], 64], 0.25), 1, "SAME"),
    "depthwise": depthwise,
    "thin-depthwise": lambda x: depthwise(tf.reduce_max(x, 1, True)),
    "thin-padded-depthwise": lambda x: depthwise(pad(tf.reduce_max(x, 2, True)), 1, "VALID"),
    "strided-depthwise": with_arguments(depthwise, 2),
    "doubling-depthwise": with_arguments(depthwise, 1, "VALID", 2),
    "dilated-depthwise": with_arguments(depthwise, dilations=[2, 2]),
    "same-deconv": with_arguments(deconv, 3, 2, "SAME"),
    "valid-deconv": lambda x: biased(deconv(x, 3, 2, "VALID")),
    "small-deconv": with_arguments(deconv, 1, 2, "SAME"),
    "pad-conv": lambda x: conv(pad(x), padding="VALID"),
    "pad-same-conv": lambda x: conv(pad(x)),
    "uneven-pad-conv": lambda x: conv(pad(x, 0), 3, 2, "VALID"),
    "two-pads": lambda x: conv(pad(pad(x)), padding="VALID"),
    "shared-pad": lambda x: (lambda y: conv(y, padding="VALID") + conv(y, padding="VALID"))(pad(x)),
    "twin-pads": lambda x: conv(pad(x), 3, 2, "VALID") + conv(pad(x), 3, 2, "VALID"),
    "channel-pad-conv": lambda x: conv(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 2]]), padding="VALID"),
    "reflect": with_arguments(pad, mode="REFLECT"),
    "symmetric": with_arguments(pad, mode="SYMMETRIC"),
    "shared-conv": shared(conv, lambda y: y + vector(y)),
    "shared-conv-bias": shared(conv, biased),
    "twin-convolutions": twin_convolutions,
    "twin-kernels": twin_kernels,
    "norm": fused_norm,
    "max-pool": with_arguments(nn.max_pool2d, 3, 2, "SAME"),
    "valid-max-pool": with_arguments(nn.max_pool2d, 2, 2, "VALID"),
    "average-pool": with_arguments(nn.avg_pool2d, 3, 2, "SAME"),
    "even-average-pool": with_arguments(nn.avg_pool2d, 2, 1, "SAME"),
    "lrn": with_arguments(nn.lrn, 1, 2.0, 0.5, 0.75),
    "excite": lambda x: x * tf.sigmoid(tf.reduce_mean(x, [1, 2], True)),
    "excite-by-dense": lambda x: x * tf.reshape(dense(tf.reduce_mean(x, [1, 2]), x.shape[-1]), [-1, 1, 1, x.shape[-1]]),
    "attend": lambda x: x * tf.sigmoid(tf.reduce_max(x, 3, True)),
    "spatial-softmax": with_arguments(spelled_softmax, [1, 2]),
    "l2-of-plane": with_arguments(nn.l2_normalize, [1, 2]),
    "l2-of-all": with_arguments(nn.l2_normalize, [1, 2, 3]),
    "squeeze": lambda x: tf.squeeze(tf.reduce_mean(x, [1, 2], True), [1, 2]),
    "squeeze-rows": lambda x: tf.squeeze(tf.reduce_max(x, 1, True), [1]),
    "crop": lambda x: x[:, 1:-1, 1:, :],
    "channel-slice": lambda x: x[:, :, :, 1:3],
    "subsample": lambda x: x[:, ::2, 1::2, :],
    "upsample": upsampled,
    "two-upsamples": lambda x: upsampled(upsampled(x)),
    "reshape-by-batch": lambda x: tf.reshape(x, [tf.shape(x)[0], x.shape[2], x.shape[1], x.shape[3]]),
    "to-one-row": lambda x: tf.reshape(x, [-1, 1, x.shape[1] * x.shape[2], x.shape[3]]),
    "to-sequence": lambda x: tf.reshape(x, [-1, x.shape[1] * x.shape[2], x.shape[3]]),
    "flat-and-back": lambda x: tf.reshape(tf.tanh(flat(x)), [-1, *x.shape[1:]]),
    "there-and-back": lambda x: tf.transpose(tf.tanh(tf.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1]),
    "flat-channels-first": lambda x: flat(tf.transpose(x, [0, 3, 1, 2])),
    "swap-sides": with_arguments(tf.transpose, [0, 2, 1, 3]),
    "depth-to-space": with_arguments(nn.depth_to_space, 2),
    "crop-and-resize": lambda x: tf.image.crop_and_resize(x, [[0.0, 0.0, 0.5, 1.0]], [0], [3, 3]),
}

OF_SEQUENCES: dict[str, Step] = {
    "conv1d": lambda x: biased(nn.conv1d(x, weights(3, x.shape[-1], 4), 1, "SAME")),
    "pool1d": with_arguments(nn.max_pool1d, 2, 2, "VALID"),
    "to-image": lambda x: tf.reshape(x, [-1, 2, x.shape[1] // 2, x.shape[2]]),
}

# With the kind of input that each takes.
KERAS: dict[str, tuple[str, Callable[[], list[Any]]]] = {
    "conv": ("image", lambda: [layers.Conv2D(4, 3, activation="relu")]),
    "conv-norm": ("image", lambda: [layers.Conv2D(4, 3, 2, "same"), layers.BatchNormalization(), layers.ReLU(6.0)]),
    "grouped-conv": ("image", lambda: [layers.Conv2D(4, 3, groups=2)]),
    "dilated-conv": ("image", lambda: [layers.Conv2D(4, 3, padding="same", dilation_rate=2)]),
    "separable": ("image", lambda: [layers.SeparableConv2D(4, 3, depth_multiplier=2)]),
    "padded-depthwise": ("image", lambda: [layers.ZeroPadding2D(), layers.DepthwiseConv2D(3, 2)]),
    "deconv": ("image", lambda: [layers.Conv2DTranspose(3, 3, 2, "same")]),
    "upsampling": ("image", lambda: [layers.UpSampling2D()]),
    "upsampling-conv": ("image", lambda: [layers.UpSampling2D((3, 2)), layers.Conv2D(2, 3)]),
    "bilinear-upsampling": ("image", lambda: [layers.UpSampling2D(interpolation="bilinear")]),
    "resizing": ("image", lambda: [layers.Resizing(5, 11)]),
    "cropping": ("image", lambda: [layers.Cropping2D(1)]),
    "rescaling": ("image", lambda: [layers.Rescaling(0.5, -1), layers.Conv2D(2, 3, padding="same")]),
    "normalization": ("image", lambda: [layers.BatchNormalization()]),
    "layer-norm": ("image", lambda: [layers.LayerNormalization()]),
    "group-norm": ("image", lambda: [layers.GroupNormalization(2)]),
    "unit-norm": ("image", lambda: [layers.UnitNormalization()]),
    "prelu": ("image", lambda: [layers.Conv2D(4, 1), layers.PReLU()]),
    "channel-prelu": ("image", lambda: [layers.Conv2D(4, 1), layers.PReLU(shared_axes=[1, 2])]),
    "pools": ("image", lambda: [layers.MaxPooling2D(), layers.AveragePooling2D(2, padding="same")]),
    "head": ("image", lambda: [layers.GlobalAveragePooling2D(), layers.Dropout(0.5), layers.Dense(3, "softmax")]),
    "max-head": ("image", lambda: [layers.GlobalMaxPooling2D(), layers.Dense(3), layers.BatchNormalization()]),
    "flatten": ("image", lambda: [layers.Flatten(), layers.Dense(3)]),
    "dense-of-image": ("image", lambda: [layers.Dense(3)]),
    "softmax": ("image", lambda: [layers.Conv2D(3, 1), layers.Softmax()]),
    "permute": ("image", lambda: [layers.Permute((2, 1, 3))]),
    "reshape": ("image", lambda: [layers.Conv2D(4, 1), layers.Reshape((8, 3, 8)), layers.Conv2D(2, 1)]),
    "decoder": ("rows", lambda: [layers.Dense(24), layers.Reshape((2, 3, 4)), layers.Conv2D(2, 2)]),
    "dense-layer-norm": ("rows", lambda: [layers.Dense(5), layers.LayerNormalization()]),
    "repeat-vector": ("rows", lambda: [layers.RepeatVector(3)]),
    "conv1d": ("sequence", lambda: [layers.Conv1D(4, 3), layers.MaxPooling1D(), layers.GlobalAveragePooling1D()]),
    "causal-conv1d": ("sequence", lambda: [layers.Conv1D(4, 2, padding="causal", dilation_rate=2)]),
    "dense-of-sequence": ("sequence", lambda: [layers.Dense(3, "relu")]),
    "upsampling1d": ("sequence", lambda: [layers.UpSampling1D()]),
    "unrolled-rnn": ("sequence", lambda: [layers.SimpleRNN(3, unroll=True)]),
    "conv3d": ("volume", lambda: [layers.Conv3D(2, 2)]),
}
ACTIVATIONS = "elu gelu hard_sigmoid hard_silu leaky_relu log_softmax mish selu silu softplus softsign".split()
KERAS_INPUTS = {"image": (6, 8, 4), "rows": (6,), "sequence": (6, 4), "volume": (3, 4, 5, 2)}


def function_of(name: str, factor: float, offset: float) -> Step:
    op = getattr(raw, name)
    return lambda x: op(**{next(iter(op.__signature__.parameters)): x * factor + offset})


def after_conv(step: Step) -> Step:
    return lambda x: step(tf.tanh(conv(x)))


def before_conv(step: Step) -> Step:
    return lambda x: (lambda y: conv(y) if y.shape.rank == 4 else biased(dense(flat(y))))(step(x))


def resize(op: Callable[..., tf.Tensor], size: list[int], **attrs: bool) -> Step:
    return lambda x: op(images=x, size=size, **attrs)


def single_ops() -> Iterator[Graph]:
    for name in FUNCTIONS:
        yield Graph(f"op-{name}", IMAGES["image"], function_of(name, 0.2, 0.5))
    for name in ("Elu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", *STEP_FUNCTIONS):
        yield Graph(f"op-{name}-of-large", IMAGES["image"], function_of(name, 1, 0), bound=200)
    for kind, shape in {"image": IMAGES["image"], "batch": IMAGES["batch"], **OTHERS}.items():
        axes = range(len(shape))
        for order in list(itertools.permutations(axes))[1 :: 3 if kind == "batch" else 1]:
            step = with_arguments(tf.transpose, order)
            yield Graph(
                f"transpose-{''.join(map(str, order))}-{kind}", shape, after_conv(step) if kind == "batch" else step
            )
        reduced = [[axis] for axis in axes] + [[-1], [0, 1], [-2, -1], [1, 2], [1, 3], [1, 2, 3]]
        reductions = itertools.cycle([tf.reduce_mean, tf.reduce_sum, tf.reduce_max])
        for some, keeps in itertools.product(reduced, (False, True)):
            if max(some) < len(shape):
                name = f"reduce-{'_'.join(map(str, some))}-{'kept-' * keeps}{kind}"
                yield Graph(name, shape, with_arguments(next(reductions), some, keeps))
        yield Graph(f"argmax-{kind}", shape, with_arguments(tf.argmax, -1))
    modes = {"plain": {}, "corners": {"align_corners": True}, "centers": {"half_pixel_centers": True}}
    for op, size, mode in itertools.product(
        ("Bilinear", "NearestNeighbor"), ([12, 16], [3, 4], [7, 22], [1, 1]), modes
    ):
        step = resize(getattr(raw, f"Resize{op}"), size, **modes[mode])
        yield Graph(f"resize-{op}-{size[0]}-{mode}", IMAGES["batch"], step)


def patterns() -> Iterator[Graph]:
    for name, step in (ANY_RANK | OF_IMAGES).items():
        yield from (Graph(f"{name}-{kind}", shape, step) for kind, shape in IMAGES.items())
        yield Graph(f"{name}-after-conv", IMAGES["image"], after_conv(step))
        if name not in ("flat-by-shape", "dense-by-transposed", "stack"):  # their results have an open second size
            yield Graph(f"{name}-before-conv", IMAGES["batch"], before_conv(step))
    for (name, step), kind in itertools.product(ANY_RANK.items(), OTHERS):
        yield Graph(f"{name}-{kind}", OTHERS[kind], step)
    for (name, step), kind in itertools.product(OF_SEQUENCES.items(), ("sequence", "stack")):
        yield Graph(f"{name}-{kind}", OTHERS[kind], step)
    for name in ("upsample", "two-upsamples", "conv-bias", "pad-conv", "l2", "swish", "excite", "concat-last", "crop"):
        yield Graph(f"{name}-any-size", (1, None, None, 4), before_conv((ANY_RANK | OF_IMAGES)[name]))


def keras_layers() -> Iterator[Graph]:
    def activated(name: str) -> Callable[[], list[Any]]:
        return lambda: [layers.Conv2D(4, 1), layers.Activation(name)]

    models = KERAS | {name: ("image", activated(name)) for name in ACTIVATIONS}
    for (name, (kind, build)), batch in itertools.product(models.items(), (1, None)):
        yield Graph(f"keras-{name}-{batch or 'any'}", (batch, *KERAS_INPUTS[kind]), build, is_keras=True)


def mixed(seed: int) -> Graph:
    """A few patterns in a row, some with a shortcut."""
    shape = random.Random(seed).choice([*IMAGES.values(), IMAGES["image"], (1, 7, 5, 2), OTHERS["sequence"]])

    def build(x: tf.Tensor) -> tf.Tensor:
        choices, earlier = random.Random(-seed), [x]
        for _ in range(choices.randint(2, 6)):
            steps = ANY_RANK | {4: OF_IMAGES, 3: OF_SEQUENCES}.get(x.shape.rank, {})
            common = ["conv", "conv-bias", "relu", "plus-vector"] if x.shape.rank == 4 else ["dense-bias"]
            step = steps[choices.choice(common if choices.random() < 0.3 else list(steps))]
            # A step that does not fit leaves nodes behind, so it is tried in a graph of its own.
            with tf.Graph().as_default():
                try:
                    sizes = step(tf1.placeholder(tf.float32, x.shape)).shape
                except (ValueError, TypeError, IndexError):
                    continue
            if sizes.rank not in (2, 3, 4) or None in sizes[1:] or not 1 < np.prod(sizes[1:]) < 2000:
                continue
            x = step(x)
            alike = [tensor for tensor in earlier if tensor.shape.as_list() == x.shape.as_list()]
            if alike and choices.random() < 0.25:
                x = x + choices.choice(alike)
            earlier.append(x)
        return x

    return Graph(f"mixed-{seed}", shape, build)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", nargs=2, type=int, metavar=("FIRST", "LAST"), help="only mixes, of these seeds")
    args = parser.parse_args()
    fixed = [] if args.seeds else [*single_ops(), *patterns(), *keras_layers()]
    for graph in [*fixed, *map(mixed, range(*(args.seeds or (0, 300))))]:
        graph.write(args.out / graph.name)
        (case,) = find_cases([args.out / graph.name])
        if isinstance(execute(case, case.model)[0], str):  # a mix may have sizes that only a kernel refuses
            shutil.rmtree(case.folder)


if __name__ == "__main__":
    main()
