"""A channels-first network, once converted, gives on a CPU what the same network built channels-last gives."""

import numpy as np
import pytest
from networks import Weights, build, ops_of, optimized, run
from oracle import tf, tf1

CONVERT = "--set=cpu_layout_conversion=NCHW_TO_NHWC"


class Layers(Weights):
    """Builds layers in either layout, from arguments that are given channels-last."""

    def __init__(self, first, rank):
        super().__init__()
        self.first, self.rank = first, rank
        spatial = {3: "W", 4: "HW", 5: "DHW"}[rank]
        self.format = f"NC{spatial}" if first else f"N{spatial}C"
        self.channel = 1 if first else rank - 1
        self.spatial = [self.format.index(letter) for letter in spatial]

    def ordered(self, entries):
        return [entries[0], entries[-1], *entries[1:-1]] if self.first else list(entries)

    def conv(self, x, size, channels, **options):
        weights = self.weights(*[size] * (self.rank - 2), x.shape[self.channel], channels)
        return tf.nn.convolution(x, weights, data_format=self.format, **{"padding": "SAME"} | options)

    def bias(self, x):
        return tf.nn.bias_add(x, self.weights(x.shape[self.channel]), "NCHW" if self.first else "NHWC")

    def norm(self, x, training=False):
        scale, offset, mean, variance = (self.weights(x.shape[self.channel]) for _ in range(4))
        statistics = (None, None) if training else (mean, variance**2 + 0.5)
        return tf1.nn.fused_batch_norm(x, scale, offset, *statistics, data_format=self.format, is_training=training)[0]

    def per_channel(self, x):
        return self.weights(x.shape[self.channel]).reshape(self.ordered([1] * (self.rank - 1) + [-1])[1:])


def residual(n, x):
    x = tf.nn.relu(n.norm(n.bias(n.conv(x, 3, 6, strides=2))))
    x = tf.nn.max_pool(x, 2, 1, "SAME", n.format)
    x = tf.nn.relu6(x + n.norm(n.conv(tf.nn.elu(n.norm(x)), 3, 6)))
    x = tf.concat([x, tf.nn.avg_pool(x, 2, 1, "SAME", n.format)], n.channel)
    return tf.matmul(tf.reduce_mean(x, n.spatial), n.weights(12, 5))


def gated(n, x):
    x = tf.pad(n.conv(x, 1, 4), n.ordered([[0, 0], [1, 2], [0, 1], [0, 2]]))
    x = tf.nn.depthwise_conv2d(x, n.weights(3, 2, 6, 2), n.ordered([1, 2, 2, 1]), "VALID", n.format)
    x = tf.nn.silu(n.norm(x, training=True))
    x = x * tf.sigmoid(n.bias(n.conv(tf.reduce_mean(x, n.spatial, keepdims=True), 1, 12)))
    x = x * tf.reshape(tf.tanh(tf.reduce_max(x, n.spatial)), n.ordered([-1, 1, 1, 12]))
    return tf.maximum(x, 0.0) + n.per_channel(x) * tf.minimum(x, 0.0)


def activations(n, x):
    x = n.conv(x, 3, 4)
    kinds = [tf.nn.gelu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign, tf.nn.leaky_relu, tf.sin]
    x = tf.add_n([kind(x) for kind in kinds]) + tf.clip_by_value(x, -0.5, 0.5) + tf.where(x > 0, x, 0.1 * x)
    return n.conv(x, 1, 2)


def pieces(n, x):
    left, right = tf.split(n.conv(x, 3, 6), [2, 4], n.channel)
    upper, lower = tf.split(right, 2, n.spatial[0])
    x = tf.concat([left, tf.concat([lower, tf.reverse(upper, n.spatial[1:])], n.spatial[0])], n.channel - n.rank)
    x = x[tuple(n.ordered([slice(None), slice(1, None), slice(None, -1, 2), slice(1, 5)]))]
    x = tf.tile(tf.slice(x, n.ordered([0, 1, 0, 1]), n.ordered([-1, 4, -1, 2])), n.ordered([1, 1, 2, 3]))
    return n.conv(tf.pad(x, n.ordered([[0, 0], [1, 1], [2, 0], [0, 0]]), "REFLECT"), 2, 3)


def upsampling(n, x):
    x = tf.nn.space_to_depth(n.conv(x, 3, 2, dilations=2), 2, n.format)
    sizes = n.ordered([tf.shape(x)[0], 8, 6, 4])
    x = tf.nn.conv2d_transpose(x, n.weights(3, 3, 4, 8), sizes, 2, data_format=n.format)
    return tf.nn.depth_to_space(tf.nn.relu(x), 2, n.format)


def atrous(n, x):
    x = tf.nn.relu(n.conv(x, 1, 4))
    return tf.nn.depthwise_conv2d(x, n.weights(3, 3, 4, 1), [1] * 4, "SAME", n.format, dilations=[2, 2])


def trained(n, x):
    weights = tf.constant(n.weights(3, 3, 3, 4))
    y = tf.nn.relu(n.norm(n.bias(tf.nn.conv2d(x, weights, 1, "SAME", n.format)), training=True))
    y = tf.nn.avg_pool(tf.nn.max_pool(y, 2, 2, "VALID", n.format), 2, 1, "SAME", n.format)
    return tf.reshape(tf.gradients(y, weights, y)[0], [27, 4])


IMAGE = [2, 8, 6, 3]
# The input's shape, channels last, and the number of Transposes that the edges need.
NETWORKS = [
    (residual, IMAGE, 1),
    (residual, [2, 6, 4, 8, 3], 1),
    (gated, IMAGE, 2),
    (activations, IMAGE, 2),
    (activations, [2, 7, 3], 2),
    (pieces, IMAGE, 2),
    (upsampling, IMAGE, 2),
    (atrous, IMAGE, 2),
    # The filter's gradient is colocated, so it has a Transpose of the input to itself.
    (trained, IMAGE, 2),
]


def channels_first(array):
    return np.moveaxis(array, -1, 1) if array.ndim > 2 else array


def channels_first_nodes(graph):
    return [n for n in graph.node if "data_format" in n.attr and n.attr["data_format"].s[:2] == b"NC"]


@pytest.mark.parametrize(("network", "shape", "edges"), NETWORKS)
def test_a_converted_network_equals_its_channels_last_twin(bin_dir, tmp_path, network, shape, edges):
    first, last = Layers(True, len(shape)), Layers(False, len(shape))
    x = np.random.default_rng(1).normal(size=shape).astype("float32")
    want = channels_first(run(build(lambda x: network(last, x), [None, *shape[1:]]), x))
    graph = build(lambda x: network(first, x), first.ordered([None, *shape[1:]]))

    for numerics in ["exact", "safe"]:
        result = optimized(bin_dir, tmp_path, graph, CONVERT, f"--numerics={numerics}")
        # A sum over the batch keeps its order under `exact`, and so its layout.
        sums = [n.name for n in channels_first_nodes(graph) if "is_training" in n.attr and n.attr["is_training"].b]
        assert [n.name for n in channels_first_nodes(result)] == (sums if numerics == "exact" else [])
        np.testing.assert_allclose(run(result, channels_first(x)), want, atol=1e-5 * np.abs(want).max())
    assert ops_of(result)["Transpose"] == edges
    assert optimized(bin_dir, tmp_path, result, CONVERT) == result
