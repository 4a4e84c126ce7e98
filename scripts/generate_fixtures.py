"""Writes the tiny SavedModels and checkpoints that the Rust tests read, with the installed TensorFlow."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

DATA = Path(__file__).resolve().parent.parent / "cli/tests/data"
tf1 = tf.compat.v1


def module(folder: Path) -> None:
    """TensorFlow 2: a variable that is only read, one that a signature writes, and a table from an asset."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        # The model records this path.
        words = Path("words.txt")
        words.write_text("a\nb\n")
        root = tf.Module()
        root.scale, root.calls = tf.Variable([2.0, 3.0], name="scale"), tf.Variable(7, name="calls")
        lines = tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1)
        root.table = tf.lookup.StaticHashTable(lines, -1)
        scaled = tf.function(lambda x: {"y": x * root.scale}, autograph=False)
        count = tf.function(lambda: {"calls": root.calls.assign_add(1)}, autograph=False)
        find = tf.function(lambda word: {"line": root.table.lookup(word)}, autograph=False)
        signatures = {
            "serving_default": scaled.get_concrete_function(tf.TensorSpec([2])),
            "count": count.get_concrete_function(),
            "find": find.get_concrete_function(tf.TensorSpec([], tf.string)),
        }
        tf.saved_model.save(root, str(folder), signatures)


def training(folder: Path) -> None:
    """TensorFlow 1: a meta graph, and a checkpoint with two shards, a sliced variable and a string."""
    with tf.Graph().as_default():
        with tf.device("/cpu:0"):
            halves = tf1.fixed_size_partitioner(2)
            rows = tf1.get_variable("rows", [4], initializer=tf1.constant_initializer(0), partitioner=halves)
        with tf.device("/cpu:1"):
            label = tf1.Variable("seven", name="label", use_resource=False)
        tf.multiply(tf1.placeholder(tf.float32, [4], name="x"), rows, name="y")
        tf.identity(label, name="text")
        saver = tf1.train.Saver(sharded=True, save_relative_paths=True)
        with tf1.Session(config=tf1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(tf1.global_variables_initializer())
            for part, values in zip(rows, ([1.5, 2.5], [3.5, 4.5]), strict=True):
                part.load(values, session)
            saver.save(session, str(folder / "ckpt"), write_meta_graph=False)
        saver.export_meta_graph(str(folder / "ckpt.meta"), clear_devices=True, strip_default_attrs=True)


def convolution(image: tf.Tensor, filters: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d(image, filters, 8, "SAME")


def manual(folder: Path) -> None:
    """One small classifier in each of the forms that the commands of the manual name."""
    shape = [None, 224, 224, 3]
    weights = np.random.default_rng(0).normal(size=[3, 3, 3, 4]).astype(np.float32)
    np.save(folder / "cat.npy", np.arange(8 * 8 * 3, dtype=np.float32).reshape(1, 8, 8, 3))

    for name, scale in (("model.pb", 1.5), ("retrained.pb", 2.5)):
        with tf.Graph().as_default() as graph, tf.name_scope("norm") as norm, tf.name_scope(""):
            image = tf1.placeholder(tf.float32, [None, None, None, 3], name="image")
            tf1.placeholder_with_default(False, [], name="is_training")
            features = convolution(image, weights)
            with tf.name_scope(norm):
                features = tf1.nn.fused_batch_norm(features, *[[scale] * 4] * 4, is_training=False)[0]
            logits = tf.reduce_mean(features, [1, 2], name="logits")
            tf.abs(logits, name="boxes"), tf.nn.softmax(logits, name="scores"), tf.nn.relu(logits, name="metrics/hits")
        (folder / name).write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))

    with tf.Graph().as_default() as graph, tf1.Session() as session:
        batches = tf1.data.Iterator.from_structure(tf.float32, shape)
        features = convolution(batches.get_next(), tf1.Variable(weights, name="filters", use_resource=False))
        dropped = tf.nn.dropout(features, 1 - tf1.placeholder(tf.float32, [], name="keep_prob"))
        chosen = tf.cond(tf1.placeholder(tf.bool, [], name="is_training"), lambda: dropped * 2, lambda: dropped)
        tf.reduce_mean(chosen, [1, 2], name="logits")
        session.run(tf1.global_variables_initializer())
        tf1.train.Saver().save(session, str(folder / "model.ckpt"), write_state=False, strip_default_attrs=True)
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))

    root = tf.Module()
    root.filters = tf.Variable(weights, name="filters")
    serve = tf.function(lambda image: tf.nn.relu(convolution(image, root.filters)), autograph=False)
    either = tf.function(
        lambda image, training: tf.cond(training, lambda: tf.nn.dropout(serve(image), 0.5), lambda: serve(image)),
        autograph=False,
    )
    signatures = {
        "serving_default": serve.get_concrete_function(tf.TensorSpec(shape)),
        "either": either.get_concrete_function(tf.TensorSpec(shape), tf.TensorSpec([], tf.bool)),
    }
    tf.saved_model.save(root, str(folder / "saved"), signatures)


if __name__ == "__main__":
    for write in (module, training, manual):
        shutil.rmtree(DATA / write.__name__, ignore_errors=True)
        (DATA / write.__name__).mkdir()
        write(DATA / write.__name__)
