"""Writes a SavedModel case for each Keras 3 layer, exported as users do: `keras_layers.py OUT [NAME...]`.

Each layer stands between a product and a batch norm, so that rewrites reach up to it from both sides. `NAME` has an
open batch size, and `NAME-static` a batch of one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from oracle import tf  # first: it sets TensorFlow's environment

import keras
from keras import layers as L
from keras import ops

import zoo
from case import write_case

Layer = Callable[[Any], Any]
Shape = tuple[int, ...]
VECTOR, SEQUENCE, IMAGE, VOLUME = (6,), (8, 4), (8, 8, 4), (4, 6, 6, 4)
ACTIVATIONS = """celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid
log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus sparsemax squareplus tanh
tanh_shrink""".split()
MERGES = "Add Average Concatenate Maximum Minimum Multiply Subtract".split()


def layer(name: str, *arguments: object, **options: object) -> Layer:
    return lambda x: getattr(L, name)(*arguments, **options)(x)


def twice(name: str, *arguments: object, **options: object) -> Layer:
    return lambda x: getattr(L, name)(*arguments, **options)([x, L.Dense(x.shape[-1])(x)])


def attention(name: str, *arguments: object, **call: object) -> Layer:
    return lambda x: getattr(L, name)(*arguments)(x, x, **call)


def chain(*steps: Layer) -> Layer:
    return lambda x: chain(*steps[1:])(steps[0](x)) if steps else x


def embedded(then: Layer, **options: object) -> Layer:
    return lambda x: then(L.Embedding(4, 3, **options)(ops.argmax(x, -1)))


def windows(rank: int) -> dict[str, Layer]:
    """The layers that come in one, two and three dimensions."""
    d = f"{rank}D"
    found = {
        "conv": layer(f"Conv{d}", 3, 3),
        "conv-same-strided": layer(f"Conv{d}", 3, 3, strides=2, padding="same", activation="relu"),
        "conv-dilated": layer(f"Conv{d}", 3, 2, dilation_rate=2, padding="same"),
        "conv-grouped": layer(f"Conv{d}", 4, 3, groups=2),
        "conv-padded": chain(layer(f"ZeroPadding{d}", 1), layer(f"Conv{d}", 3, 3, use_bias=False)),
        "conv-transpose": layer(f"Conv{d}Transpose", 3, 3, strides=2, padding="same"),
        "max-pool": chain(layer(f"ZeroPadding{d}", 1), layer(f"MaxPooling{d}", 3, 1)),
        "average-pool": layer(f"AveragePooling{d}", 3, 2, padding="same"),
        "global-max-pool": layer(f"GlobalMaxPooling{d}"),
        "global-average-pool": layer(f"GlobalAveragePooling{d}", keepdims=True),
        "cropping": layer(f"Cropping{d}", 1),
        "up-sampling": layer(f"UpSampling{d}", 2),
        "spatial-dropout": layer(f"SpatialDropout{d}", 0.5),
    }
    if rank < 3:
        found["depthwise"] = layer(f"DepthwiseConv{d}", 3, depth_multiplier=2, padding="same")
        found["depthwise-dilated"] = layer(f"DepthwiseConv{d}", 2, dilation_rate=2)
        found["separable"] = layer(f"SeparableConv{d}", 3, 3)
    return {f"{name}-{rank}d": build for name, build in found.items()}


LAYERS: dict[Shape, dict[str, Layer]] = {
    VECTOR: {
        **{name: layer("Dense", 6, name) for name in ACTIVATIONS},
        **{name.lower(): twice(name) for name in MERGES},
        "gelu-approximate": lambda x: ops.gelu(x, approximate=True),
        "gelu-by-erf": lambda x: 0.5 * x * (1 + ops.erf(x / 2**0.5)),
        "dot": twice("Dot", 1, normalize=True),
        "prelu": layer("PReLU"),
        "relu-clipped": layer("ReLU", 3.0, 0.1, 0.5),
        "dropout": chain(layer("Dropout", 0.5), layer("AlphaDropout", 0.5), layer("GaussianNoise", 1.0)),
        "repeat-vector": layer("RepeatVector", 3),
        "unit-normalization": layer("UnitNormalization"),
        "normalization": layer("Normalization", mean=0.5, variance=2.0),
        "discretization": chain(layer("Discretization", [-0.5, 0.0, 0.5]), layer("CategoryEncoding", 4, "count")),
        "hashing": lambda x: L.Hashing(5, output_mode="one_hot")(ops.argmax(x, -1, keepdims=True)),
    },
    SEQUENCE: {
        **windows(1),
        "conv-causal": layer("Conv1D", 2, 3, dilation_rate=2, padding="causal"),
        "dense-gelu": layer("Dense", 5, "gelu"),
        "einsum-dense": layer("EinsumDense", "abc,cde->abde", (None, 2, 3), bias_axes="de"),
        "lstm": layer("LSTM", 3),
        "lstm-sequences": layer("LSTM", 3, return_sequences=True, go_backwards=True),
        "lstm-unrolled": layer("LSTM", 3, unroll=True),
        "gru": layer("GRU", 3, return_sequences=True),
        "gru-reset-before": layer("GRU", 3, reset_after=False),
        "simple-rnn": layer("SimpleRNN", 3),
        "stacked-cells": lambda x: L.RNN([L.LSTMCell(3), L.GRUCell(2)])(x),
        "bidirectional": lambda x: L.Bidirectional(L.LSTM(2, return_sequences=True))(x),
        "masked-lstm": embedded(layer("LSTM", 3), mask_zero=True),
        "masking": chain(layer("Masking"), layer("GlobalAveragePooling1D")),
        "embedding": embedded(layer("Flatten")),
        "time-distributed": lambda x: L.TimeDistributed(L.Dense(3))(x),
        "attention": twice("Attention", use_scale=True),
        "additive-attention": twice("AdditiveAttention"),
        "multi-head-attention": attention("MultiHeadAttention", 2, 3),
        "causal-attention": attention("MultiHeadAttention", 2, 3, use_causal_mask=True),
        "masked-attention": embedded(attention("MultiHeadAttention", 2, 3), mask_zero=True),
        "group-query-attention": attention("GroupQueryAttention", 2, 4, 2),
        "layer-normalization": layer("LayerNormalization"),
        "rms-normalization": layer("RMSNormalization"),
        "permute": layer("Permute", (2, 1)),
        "reshape": layer("Reshape", (-1, 2, 2)),
        "softmax-axis": layer("Softmax", 1),
    },
    IMAGE: {
        **windows(2),
        "conv-gelu": layer("Conv2D", 3, 1, activation="gelu"),
        "conv-channels-first": layer("Conv2D", 3, 3, data_format="channels_first"),
        "pool-channels-first": layer("MaxPooling2D", data_format="channels_first"),
        "up-sampling-bilinear": layer("UpSampling2D", 2, interpolation="bilinear"),
        "conv-lstm-1d": layer("ConvLSTM1D", 2, 3),
        "group-normalization": layer("GroupNormalization", 2),
        "flatten": layer("Flatten"),
        "rescaling": chain(layer("Rescaling", 1 / 255, -1.0), layer("Conv2D", 3, 3)),
        "resizing": layer("Resizing", 5, 11),
        "center-crop": layer("CenterCrop", 4, 6),
        "augmentation": chain(layer("RandomFlip"), layer("RandomRotation", 0.2), layer("RandomCrop", 5, 5)),
        "squeeze-excite": lambda x: x * L.Dense(4, "sigmoid")(L.GlobalAveragePooling2D(keepdims=True)(x)),
    },
    VOLUME: {**windows(3), "conv-lstm-2d": layer("ConvLSTM2D", 2, 3, padding="same", return_sequences=True)},
}


def export(folder: Path, build: Layer, shape: Shape, batch: int | None) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    x = keras.Input(shape, batch, name="x")
    first = L.Conv2D(shape[-1], 1) if shape == IMAGE else L.Dense(shape[-1])
    inner = ops.cast(build(L.BatchNormalization()(first(x))), "float32")
    model = zoo.with_statistics(keras.Model(x, L.Dense(3)(L.BatchNormalization()(inner))))
    model.export(folder / "model", input_signature=[tf.TensorSpec(x.shape, name="x")], verbose=False)
    runs = [{"x": {**zoo.floats(size, *shape), "range": [-2, 2]}} for size in ([batch] if batch else [2, 1])]
    write_case(folder, about="A Keras layer.", model="model", runs=runs, tolerance=1e-3)


CASES: dict[str, Callable[[Path], None]] = {
    name + suffix: partial(export, build=build, shape=shape, batch=batch)
    for shape, layers in LAYERS.items()
    for name, build in layers.items()
    for suffix, batch in (("", None), ("-static", 1))
}

if __name__ == "__main__":
    zoo.main(CASES)
