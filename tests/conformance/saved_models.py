"""SavedModels for the tests, and TensorFlow's two ways to run one."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import oracle
import tensorflow as tf

tf1 = tf.compat.v1
X = np.array([[0.0, 6.0, -1.5], [2.0, -0.0, 0.25]], np.float32)
SPEC = tf.TensorSpec([None, 3])
WORDS = np.array(["b", "?", "a"], object)


def grapline(bin_dir: Path, *arguments: object, code: int = 0) -> str:
    """Runs the executable, and gives what it said."""
    done = subprocess.run([bin_dir / "grapline", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr


def ops_of(path: Path) -> set[str]:
    graph = oracle.read_graph(path)
    return {node.op for node in (*graph.node, *(node for each in graph.library.function for node in each.node_def))}


def through_session(folder: Path, calls: list[tuple[str, dict]], tags: tuple[str, ...] = ("serve",)) -> list[dict]:
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        signatures = tf1.saved_model.loader.load(session, list(tags), str(folder)).signature_def

        def call(key: str, inputs: dict) -> dict:
            outputs = {name: info.name for name, info in signatures[key].outputs.items()}
            return session.run(outputs, {signatures[key].inputs[name].name: value for name, value in inputs.items()})

        return [call(*each) for each in calls]


def through_python(folder: Path, calls: list[tuple[str, dict]], tags: tuple[str, ...] = ("serve",)) -> list[dict]:
    loaded = tf.saved_model.load(str(folder), tags=list(tags))
    results = [loaded.signatures[key](**tf.nest.map_structure(tf.constant, inputs)) for key, inputs in calls]
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), results)


LOADERS = [through_session, through_python]


def assert_same(want: Any, got: Any) -> None:
    tf.nest.assert_same_structure(want, got)
    for a, b in zip(tf.nest.flatten(want), tf.nest.flatten(got), strict=True):
        assert (a is None) == (b is None)
        if np.asarray(a).dtype.kind == "f":
            np.testing.assert_allclose(b, a, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(b, a)


def traced(function: Callable, *specs: tf.TensorSpec) -> Any:
    return tf.function(function, input_signature=specs, autograph=False)


def save_control_flow(folder: Path) -> None:
    """Reads variables in every way, inside calls, branches and loops."""
    root = tf.Module()
    root.w = tf.Variable(np.arange(9, dtype=np.float32).reshape(3, 3) / 9, name="w")
    root.b = tf.Variable([0.5, -1.0, 2.0], name="b")
    root.label = tf.Variable([b"one", b"", b"\xff" * 200], name="label")
    layer = traced(lambda x: tf.tanh(x @ root.w), SPEC)

    def serve(x: tf.Tensor, n: tf.Tensor) -> dict:
        def step(i: tf.Tensor, h: tf.Tensor) -> tuple:
            return i + 1, tf.cond(i % 2 == 0, lambda: layer(h), lambda: h + root.w.sparse_read(i % 3))

        looped = tf.while_loop(lambda i, _: i < n, step, (0, x))[1]
        chosen = tf.switch_case(n % 3, [lambda: x + root.b, lambda: x * root.w.gather_nd([[1]]), lambda: layer(x)])
        return {
            "looped": looped,
            "chosen": chosen,
            "batched": tf.gather(root.w, tf.fill([3, 1], n % 3), batch_dims=1),
            "shape": tf.raw_ops.VariableShape(input=root.w.handle),
            "ready": root.b.is_initialized(),
            "label": root.label.sparse_read(n % 3),
        }

    root.serve = traced(serve, SPEC, tf.TensorSpec([], tf.int32))
    tf.saved_model.save(root, str(folder), {"serving_default": root.serve})


def save_state(folder: Path) -> None:
    """Tables of three kinds, an asset that is read while serving, and a variable that one signature writes."""
    (words := folder.with_name("words.txt")).write_text("a\nb\n")
    (motto := folder.with_name("motto.txt")).write_text("hello")
    root = tf.Module()
    root.lines = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1)
    root.pairs = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "?"], [1.5, 2.5]), 0.0)
    root.learnt = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    root.learnt.insert(["b"], tf.constant([42], tf.int64))
    root.motto = tf.saved_model.Asset(str(motto))
    root.total, root.step = tf.Variable(10.0, name="total"), tf.Variable(0.5, name="step")
    read = tf.function(lambda variable: variable + 0.0, autograph=False)

    def find(words: tf.Tensor) -> dict:
        tables = {"lines": root.lines, "pairs": root.pairs, "learnt": root.learnt}
        return {key: table.lookup(words) for key, table in tables.items()}

    signatures = {
        "serving_default": traced(find, tf.TensorSpec([None], tf.string)),
        "motto": traced(lambda: {"text": tf.io.read_file(root.motto.asset_path)}),
        "add": traced(lambda: {"total": root.total.assign_add(read(root.step))}),
        "total": traced(lambda: {"total": read(root.total)}),
    }
    tf.saved_model.save(root, str(folder), signatures)
    words.unlink()
    motto.unlink()


def save_first_generation(folder: Path, use_resource: bool) -> None:
    """TensorFlow 1, with Switch and Merge, a table from an asset, and a second meta graph for training."""
    (words := folder.with_name("words.txt")).write_text("a\nb\n")
    builder = tf1.saved_model.Builder(str(folder))
    tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf1.Session() as session:
            x, n = tf1.placeholder(tf.float32, [None, 3], name="x"), tf1.placeholder(tf.int32, [], name="n")
            w = tf1.get_variable("w", initializer=[0.5, -1.0, 2.0], use_resource=use_resource)
            local = {"collections": ["local_variables"], "trainable": False, "use_resource": use_resource}
            unit = tf1.get_variable("unit", [], None, tf1.constant_initializer(2), **local)
            with tf.control_dependencies([tf.debugging.Assert(n >= 0, [x])]):
                start = tf.identity(x) * (tf.constant(2.0) - 1.0) + tf.stop_gradient(x * w)
            loop = tf1.while_loop(lambda i, _: i < n, lambda i, h: (i + 1, tf.sin(h * tf.gather(w, i % 3))), (0, start))
            y = tf1.cond(n > 1, lambda: tf.identity(loop[1]) * w, lambda: tf.negative(-x) + w) * unit
            text = tf1.placeholder(tf.string, [None], name="text")
            lines = tf1.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1
            )
            predict = tf1.saved_model.predict_signature_def
            signatures = {
                "serving_default": predict({"x": x, "n": n}, {"y": y}),
                "find": predict({"words": text}, {"lines": lines.lookup(text)}),
            }
            session.run(tf1.global_variables_initializer())
            shared = {
                "assets_collection": tf1.get_collection("asset_filepaths"),
                "main_op": tf.group(tf1.tables_initializer(), tf1.local_variables_initializer()),
            }
            builder.add_meta_graph_and_variables(session, ["serve"], signatures, **shared)
            learn = tf1.assign_add(w, tf.reduce_sum(x, 0))
            builder.add_meta_graph(["train", "cpu"], {"learn": predict({"x": x}, {"w": tf.identity(learn)})})
    finally:
        tf1.enable_control_flow_v2()
    builder.save()
    words.unlink()


def save_sparse(folder: Path) -> None:
    """TensorFlow 1, with a sparse input and a ragged output."""
    with tf.Graph().as_default(), tf1.Session() as session:
        sparse = tf1.sparse_placeholder(tf.float32, name="sparse")
        values = tf.identity(sparse.values * tf1.Variable(3.0, use_resource=True))
        ragged = tf.RaggedTensor.from_value_rowids(values, sparse.indices[:, 0], validate=False)
        session.run(tf1.global_variables_initializer())
        tf1.saved_model.simple_save(session, str(folder), {"in": sparse}, {"out": ragged})


NUMBERS = [("serving_default", {"x": X, "n": np.int32(n)}) for n in (0, 1, 5)]
FIRST_GENERATION = [*NUMBERS, ("find", {"words": WORDS})]
# By name: how to save the model, and calls to make on it.
MODELS: dict[str, tuple[Callable[[Path], None], list[tuple[str, dict]]]] = {
    "control flow": (save_control_flow, NUMBERS),
    "state": (
        save_state,
        [("serving_default", {"words": WORDS}), *((key, {}) for key in ("motto", "add", "add", "total"))],
    ),
    "references": (lambda folder: save_first_generation(folder, False), FIRST_GENERATION),
    "resources": (lambda folder: save_first_generation(folder, True), FIRST_GENERATION),
}
