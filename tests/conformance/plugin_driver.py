"""Does one job in a TensorFlow process of its own, since a plugin cannot be unloaded. Any TensorFlow 2 will do."""

import argparse
import json
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as v1
from tensorflow.python.grappler import tf_optimizer

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def read(path: Path) -> v1.GraphDef:
    return v1.GraphDef.FromString(path.read_bytes())


def network(arguments: argparse.Namespace) -> None:
    """Writes a convolutional network, whose outputs are `features` and, after a dense layer, `y`."""
    random = np.random.default_rng(0)

    def weights(*shape: int) -> tf.Tensor:
        return tf.constant(random.normal(0, 0.2, shape), tf.float32)

    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2, 16, 16, 3], "x")
        for channels in [8, 16]:
            x = tf.nn.conv2d(x, weights(3, 3, x.shape[3], channels), 1, "SAME")
            x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.bias_add(x, weights(channels))), 2, 2, "VALID")
        features = tf.identity(tf.nn.softmax(tf.reshape(x, [2, 256])), "features")
        tf.identity(tf.nn.relu(tf.nn.bias_add(features @ weights(256, 16), weights(16))), "y")
    arguments.output.write_bytes(graph.as_graph_def().SerializeToString())


def optimize(arguments: argparse.Namespace) -> None:
    """Runs TensorFlow's own Grappler on the graph, placed on the CPU: the pruning pass, and then its plugins."""
    meta = v1.MetaGraphDef(graph_def=read(arguments.graph))
    for node in meta.graph_def.node:
        node.device = CPU
    meta.collection_def["train_op"].node_list.value.extend(arguments.fetch)
    config = v1.ConfigProto()
    options = config.graph_options.rewrite_options
    options.optimizers.append("pruning")
    options.meta_optimizer_iterations = options.ONE
    options.fail_on_optimizer_errors = True
    arguments.output.write_bytes(tf_optimizer.OptimizeGraph(config, meta).SerializeToString())


def run(arguments: argparse.Namespace) -> None:
    """Runs the graph just as it is, on seeded inputs, and writes the results as JSON."""
    graph_def, random = read(arguments.graph), np.random.default_rng(1)
    feeds = {
        f"{node.name}:0": random.normal(size=[abs(dim.size) for dim in node.attr["shape"].shape.dim])
        for node in graph_def.node
        if node.op == "Placeholder"
    }
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        results = session.run([f"{name}:0" for name in arguments.fetch], feeds)
    arguments.output.write_text(json.dumps([result.tolist() for result in results]))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in [network, optimize, run]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("output", type=Path)
    parser.add_argument("--graph", type=Path)
    parser.add_argument("--fetch", nargs="+")
    parser.add_argument("--plugin", help="a library to load besides those in tensorflow-plugins")
    given = parser.parse_args()
    if given.plugin:
        from tensorflow.python.framework.load_library import load_pluggable_device_library

        load_pluggable_device_library(given.plugin)
    jobs[given.job](given)
