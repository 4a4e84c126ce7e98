"""Builds the full-size cases: real architectures with seeded random weights, and scale tests."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import Any
from collections.abc import Callable

from oracle import tf, tf1  # first: it sets TensorFlow's environment

import keras
import numpy as np
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from case import write_case

Feed = dict[str, Any]


def floats(*shape: int) -> Feed:
    return {"dtype": "float32", "shape": list(shape)}


def tokens(vocabulary: int, *shape: int) -> Feed:
    return {"dtype": "int32", "shape": list(shape), "range": [1, vocabulary - 1]}


def with_statistics(model: keras.Model) -> keras.Model:
    """Fresh batch norms and biases are ones and zeros, which would hide a wrong fold."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("gamma", "moving_variance"):
            weight.assign(rng.uniform(0.7, 1.3, weight.shape))
        elif weight.name in ("beta", "moving_mean", "bias"):
            weight.assign(rng.normal(0, 0.05, weight.shape))
    return model


def vision(name: str) -> keras.Model:
    return getattr(keras.applications, name)(weights=None, classifier_activation=None)


def transformer(layers: int, width: int, vocabulary: int, causal: bool) -> keras.Model:
    ids = keras.Input([None], dtype="int32")
    x = keras.layers.Embedding(vocabulary, width, mask_zero=not causal)(ids)
    for _ in range(layers):
        attention = keras.layers.MultiHeadAttention(width // 64, 64, dropout=0.1)
        x = keras.layers.LayerNormalization()(x + attention(x, x, use_causal_mask=causal))
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dropout(0.1)(keras.layers.Dense(width)(hidden)))
    return keras.Model(ids, x)


def recurrent() -> keras.Model:
    ids = keras.Input([None], dtype="int32")
    x = keras.layers.Embedding(5000, 64)(ids)
    x = keras.layers.Bidirectional(keras.layers.LSTM(128, return_sequences=True))(x)
    return keras.Model(ids, keras.layers.Dense(10)(keras.layers.GRU(64)(x)))


def from_keras(folder: Path, build: Callable[[], keras.Model], feeds: list[Feed], frozen: bool) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    model = with_statistics(build())
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, name="x")
    if not frozen:
        model.export(folder / "saved_model", input_signature=[spec], verbose=False)
        runs = [{"x": feed} for feed in feeds]
        write_case(folder, about="Keras export.", model="saved_model", runs=runs, tolerance=1e-3)
        return
    function = tf.function(lambda x: model(x, training=False)).get_concrete_function(spec)
    function = convert_variables_to_constants_v2(function, lower_control_flow=False)
    fetch, runs = [t.name for t in function.outputs], [{"x:0": feed} for feed in feeds]
    write_case(folder, about="Frozen Keras model.", model="graph.pb", fetch=fetch, runs=runs, tolerance=1e-3)
    (folder / "graph.pb").write_bytes(function.graph.as_graph_def().SerializeToString())


def unrolled(folder: Path, steps: int) -> None:
    """An unrolled cell with the litter that exporters leave: 16 nodes a step."""
    rng = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        x = state = tf1.placeholder(tf.float32, [4, 8], name="x")
        weights = tf.constant(rng.normal(0, 0.2, [8, 8]), tf.float32)
        for step in range(steps):
            with tf.name_scope(f"step{step}"):
                bias = tf.constant(rng.normal(0, 0.1, [8]), tf.float32) * tf.math.rsqrt(2.0)
                mixed = tf.matmul(state, tf.transpose(tf.identity(weights))) + bias
                with tf.control_dependencies([tf.group(mixed, state)]):
                    state = tf.reshape(tf.tanh(mixed + x), tf.raw_ops.Shape(input=x))
                tf.reduce_mean(state, name="unused")
        tf.identity(state, name="y")
    write_case(folder, about="Scale test.", model="graph.pb", fetch=["y:0"], runs=[{"x:0": floats(4, 8)}])
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())


def keras_case(build: Callable[[], keras.Model], *feeds: Feed, frozen: bool = True) -> Callable[[Path], None]:
    return partial(from_keras, build=build, feeds=list(feeds), frozen=frozen)


IMAGE = floats(1, 224, 224, 3)
ZOO: dict[str, Callable[[Path], None]] = {
    "mobilenet-v2": keras_case(partial(vision, "MobileNetV2"), IMAGE, floats(2, 224, 224, 3)),
    "resnet-50": keras_case(partial(vision, "ResNet50"), IMAGE),
    "efficientnet-b0": keras_case(partial(vision, "EfficientNetB0"), IMAGE),
    "inception-v3": keras_case(partial(vision, "InceptionV3"), floats(1, 299, 299, 3)),
    "bert-base": keras_case(partial(transformer, 12, 768, 30522, False), tokens(30522, 1, 32), tokens(30522, 2, 7)),
    "gpt-small": keras_case(partial(transformer, 6, 256, 8000, True), tokens(8000, 1, 32), tokens(8000, 2, 7)),
    "lstm": keras_case(recurrent, tokens(5000, 2, 20), tokens(5000, 1, 3)),
    "mobilenet-v2-saved": keras_case(partial(vision, "MobileNetV2"), IMAGE, frozen=False),
    "gpt-small-saved": keras_case(partial(transformer, 6, 256, 8000, True), tokens(8000, 2, 7), frozen=False),
    "lstm-saved": keras_case(recurrent, tokens(5000, 2, 20), frozen=False),
    "unrolled-10k": partial(unrolled, steps=625),
    "unrolled-100k": partial(unrolled, steps=6250),
}


def main(zoo: dict[str, Callable[[Path], None]]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(zoo)}")
    args = parser.parse_args()
    for name in args.names or zoo:
        if not (args.folder / name / "case.json").exists():
            print(name, flush=True)
            zoo[name](args.folder / name)


if __name__ == "__main__":
    main(ZOO)
