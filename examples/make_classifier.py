"""Writes classifier.pb: a tiny image classifier with seeded weights, frozen as Keras models usually are."""

from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def build() -> keras.Model:
    layers = keras.layers
    x = image = keras.Input([16, 16, 3])
    for channels in (4, 8):
        x = layers.Conv2D(channels, 3, strides=2, padding="same")(x)
        x = layers.BatchNormalization(beta_initializer="random_normal", gamma_initializer="random_uniform")(x)
        x = layers.ReLU()(x)
    x = layers.Dropout(0.2)(layers.Reshape([-1])(x))
    return keras.Model(image, layers.Dense(10, "softmax", bias_initializer="random_normal")(x))


def main() -> None:
    keras.utils.set_random_seed(0)
    model = build()
    predict = tf.function(lambda image: tf.identity(model(image, training=False), name="scores"))
    traced = predict.get_concrete_function(tf.TensorSpec([None, 16, 16, 3], name="image"))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    Path(__file__).with_name("classifier.pb").write_bytes(graph.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
