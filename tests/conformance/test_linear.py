"""Layers as TensorFlow's Python API builds them end as a product and a bias, or fused, and compute what they did."""

import os
import subprocess
import sys

import numpy as np
import pytest
from networks import Weights, build, ops_of, optimized, run
from oracle import tf


def norm(w, x, channels):
    mean, variance, offset, scale = (w.weights(channels) for _ in range(4))
    return tf.nn.batch_normalization(x, mean, variance**2, offset, scale, 1e-3)


def conv1d(w, x):
    return norm(w, tf.nn.conv1d(tf.pad(x, [[0, 0], [1, 1], [0, 0]]), w.weights(3, 3, 300), 1, "VALID"), 300)


def tensordot(w, x):
    return norm(w, tf.tensordot(x, w.weights(3, 7), 1) + w.weights(7), 7)


def separable(w, x):
    return norm(w, tf.nn.separable_conv2d(x, w.weights(3, 3, 3, 2), w.weights(1, 1, 6, 5), [1] * 4, "SAME"), 5)


def transposed(w, x):
    return norm(w, tf.nn.conv2d_transpose(x, w.weights(3, 3, 5, 3), [2, 14, 18, 5], 2), 5)


def atrous(w, x):
    def convolve(x, _dimensions, padding):
        return tf.nn.conv2d(x, w.weights(3, 3, 3, 4), 1, padding)

    return norm(w, tf.nn.with_space_to_batch(x, [2, 3], "SAME", convolve, filter_shape=[3, 3]), 4)


def normalized_input(w, x):
    return tf.matmul(tf.reshape(norm(w, x, 3), [-1, 21]), w.weights(21, 40)) + w.weights(40)


# The input's shape, which is declared as open where it is negative, and the ops that are left.
LAYERS = [
    (conv1d, [-2, -7, 3], "ExpandDims Conv2D BiasAdd Squeeze"),
    (tensordot, [-2, 7, 3], "Reshape MatMul BiasAdd Reshape"),
    (separable, [-2, 7, 9, 3], "DepthwiseConv2dNative Conv2D BiasAdd"),
    (transposed, [2, 7, 9, 3], "Conv2DBackpropInput BiasAdd"),
    (atrous, [-2, 7, 9, 3], "Conv2D BiasAdd"),
    (atrous, [-2, -7, -9, 3], "Pad Conv2D BiasAdd"),
    (normalized_input, [-2, 7, 3], "Reshape MatMul BiasAdd"),
]


@pytest.mark.parametrize(("layer", "shape", "left"), LAYERS)
def test_a_layer_folds_into_its_product(bin_dir, tmp_path, layer, shape, left):
    graph = build(lambda x: layer(Weights(), x), [size if size > 0 else None for size in shape])
    result, x = optimized(bin_dir, tmp_path, graph), Weights().weights(*np.abs(shape))
    want = run(graph, x)
    np.testing.assert_allclose(run(result, x), want, atol=1e-5 * np.abs(want).max())
    assert sorted(ops_of(result).elements()) == sorted(left.split())


@pytest.mark.parametrize("activation", [tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu])
@pytest.mark.parametrize(
    ("size", "padding"), [(1, "SAME"), (3, "SAME"), (6, "VALID"), (2, [[0, 0], [1, 0], [0, 1], [0, 0]])]
)
def test_fused_kernels_compute_the_same(bin_dir, tmp_path, activation, size, padding):
    def network(x):
        w = Weights()
        x = activation(tf.nn.conv2d(x, w.weights(size, size, 3, 20), 1, padding) + w.weights(20))
        return activation(tf.matmul(tf.reshape(x, [-1, 20]), w.weights(20, 19)) + w.weights(19))

    graph, x = build(network, [None, 6, 6, 3]), Weights().weights(4, 6, 6, 3)
    result = optimized(bin_dir, tmp_path, graph, "--set=remapping=AGGRESSIVE")
    assert ops_of(result) == {"_FusedConv2D": 1, "Reshape": 1, "_FusedMatMul": 1}
    # oneDNN's fused Relu turns NaN into 0, also where TensorFlow itself does the fusing.
    if os.environ["TF_ENABLE_ONEDNN_OPTS"] == "0":
        x[:3, 0, 0, 0] = [np.nan, np.inf, -np.inf]
    np.testing.assert_allclose(run(result, x), run(graph, x), atol=1e-4)


def test_activations_before_a_concat_are_joined_unless_they_can_be_fused(bin_dir, tmp_path):
    w = Weights()
    graph = build(lambda x: tf.concat([tf.nn.relu(x @ w.weights(3, n) + w.weights(n)) for n in (2, 4)], 1), [None, 3])
    assert ops_of(optimized(bin_dir, tmp_path, graph))["Relu"] == 1
    for flag in ["--set=remapping=ON", "--passes=linear,remap"]:
        assert ops_of(optimized(bin_dir, tmp_path, graph, flag)) == {"_FusedMatMul": 2, "ConcatV2": 1}


def test_fused_kernels_compute_the_same_with_onednn():
    test = f"{__file__}::{test_fused_kernels_compute_the_same.__name__}"
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}
    done = subprocess.run([sys.executable, "-B", "-m", "pytest", "-q", test], env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[-5000:]
