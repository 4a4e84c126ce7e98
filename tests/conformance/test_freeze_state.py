"""State that freezing cannot simply turn into constants: tables, write-only variables, and variables without a
value.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pytest
import tensorflow as tf
from saved_models import LOADERS, X, assert_same, grapline, ops_of, through_session, traced
from test_freeze import VARIABLE_OPS, run_graph, variables_of
from test_surgery import tf1_session

tf1 = tf.compat.v1
ROWS = tf.TensorSpec([None, 3])
CALLS = [("serving_default", {"x": X})] * 3


@pytest.mark.parametrize("load", LOADERS)
def test_a_dense_table_is_restored(bin_dir: Path, tmp_path: Path, load: Callable) -> None:
    root = tf.Module()
    root.table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, initial_num_buckets=8)
    root.table.insert(tf.constant([3], tf.int64), [7.0])
    find = traced(lambda k: {"y": root.table.lookup(k)}, tf.TensorSpec([None], tf.int64))
    tf.saved_model.save(root, tmp_path / "in", find)
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "once", "--freeze")
    grapline(bin_dir, "optimize", tmp_path / "once", "-o", tmp_path / "twice")
    for name in ["once", "twice"]:
        assert load(tmp_path / name, [("serving_default", {"k": np.int64([3, 4])})])[0]["y"].tolist() == [7, 0]


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("use", ["read", "added to", "initialized"])
def test_local_variables(bin_dir: Path, tmp_path: Path, use: str, use_resource: bool) -> None:
    with tf1_session() as session:
        x, w = tf1.placeholder(tf.float32, [None, 3]), tf1.Variable(X)
        local = tf1.Variable(tf.reduce_sum(w), collections=["local_variables"], name="own", use_resource=use_resource)
        y = x * (local.assign_add(1.0) if use == "added to" else local)
        session.run(w.initializer)
        init = local.initializer if use == "initialized" else None
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, {"y": y}, init)
    output = tmp_path / ("out" if init is None else "out.pb")
    said = grapline(bin_dir, "optimize", tmp_path / "in", "-o", output, "--freeze", code=2)
    assert '"own"' in said and ("gives these variables a value" if init is None else "runs the init op") in said


@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_the_seed_of_unused_dropout_goes(bin_dir: Path, tmp_path: Path, layer: str) -> None:
    recurrent = getattr(keras.layers, layer)(2, dropout=0.2, recurrent_dropout=0.2)
    model = keras.Sequential([keras.Input([2, 3], name="x"), recurrent])
    model.export(str(tmp_path / "in"), verbose=False)
    said = grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out.pb", "--freeze", "--verify")
    assert "their writes are removed" in said and not ops_of(tmp_path / "out.pb") & {
        *VARIABLE_OPS,
        "StatelessRandomUniformV2",
    }
    assert_same(np.array(model(X[None])), run_graph(tmp_path / "out.pb", "output_0:0", {"x:0": X[None]}))


def count_in_loop(x: Any, count: Any, other: Any) -> Any:
    def body(i: Any, h: Any) -> Any:
        tf.cond(i > 0, lambda: count.assign_add(h[0, 0], read_value=False), tf.no_op)
        return i + 1, h * other

    return tf.while_loop(lambda i, _: i < 2, body, (0, x))[1]


def count_with_one_function(x: Any, count: Any, other: Any) -> Any:
    def step(variable: Any) -> None:
        variable.assign(variable + 1)

    concrete = tf.function(step).get_concrete_function(count)
    concrete(count), concrete(other)
    return x * other


def count_and_check(x: Any, count: Any, other: Any) -> Any:
    tf.debugging.check_numerics(count.assign_add(1.0), "overflow")
    return x * other


def count_and_branch(x: Any, count: Any, other: Any) -> Any:
    return tf.cond(count.assign_add(1.0) > 2, lambda: x * other, lambda: x)


def count_and_pass_on(x: Any, count: Any, other: Any) -> Any:
    other.assign(tf.function(lambda: count.assign_add(1.0) * 2)())
    return x * other


@pytest.mark.parametrize("passes", [[], ["--passes="]], ids=["optimized", "only frozen"])
@pytest.mark.parametrize(
    "serve, left",
    [
        (count_in_loop, []),
        (count_with_one_function, ["other"]),
        (count_and_check, ["count"]),
        (count_and_branch, ["count"]),
        (count_and_pass_on, ["count", "other"]),
    ],
)
def test_only_write_only_variables_are_dropped(
    bin_dir: Path, tmp_path: Path, serve: Callable, left: list[str], passes: list[str]
) -> None:
    root = tf.Module()
    root.count, root.other = tf.Variable(0.0, name="count"), tf.Variable(2.0, name="other")
    tf.saved_model.save(root, tmp_path / "in", traced(lambda x: {"y": serve(x, root.count, root.other)}, ROWS))
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze", *passes)
    assert sorted(variables_of(tmp_path / "out")) == left
    for load in LOADERS:
        assert_same(through_session(tmp_path / "in", CALLS), load(tmp_path / "out", CALLS))


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_unobserved_write_in_a_tf1_branch(bin_dir: Path, tmp_path: Path, use_resource: bool) -> None:
    with tf1_session() as session:
        x, count = tf1.placeholder(tf.float32, [None, 3]), tf1.Variable(0, use_resource=use_resource)

        def counted() -> Any:
            with tf.control_dependencies([count.assign_add(1, read_value=False)]):
                return x * 2

        y = tf.cond(tf.reduce_sum(x) > 0, counted, lambda: x)
        session.run(count.initializer)
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, {"y": y})
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze")
    calls = [("serving_default", {"x": x}) for x in (X, -X)]
    assert_same(through_session(tmp_path / "in", calls), through_session(tmp_path / "out", calls))
    assert not variables_of(tmp_path / "out")
