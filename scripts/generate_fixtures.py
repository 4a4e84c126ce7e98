"""Writes the tiny SavedModels and checkpoints that the Rust tests read, with the installed TensorFlow."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from pathlib import Path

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


if __name__ == "__main__":
    for write in (module, training):
        shutil.rmtree(DATA / write.__name__, ignore_errors=True)
        (DATA / write.__name__).mkdir()
        write(DATA / write.__name__)
