"""State that only `tf.saved_model.load` restores, and models that are not made as TensorFlow Serving wants them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import oracle
import pytest
import tensorflow as tf
from saved_models import LOADERS, SPEC, X, assert_same, grapline, through_python, through_session, traced
from tensorflow.python.distribute.sharded_variable import ShardedVariable
from tensorflow.python.trackable.resource import TrackableResource
from test_freeze import run_graph, variables_of
from test_surgery import tf1_session

tf1 = tf.compat.v1
CALLS = [("serving_default", {"x": X})]
KEYS = tf.TensorSpec([None], tf.int64)


def check_freezing(bin_dir: Path, folder: Path, calls: list, *flags: str) -> str:
    """Freezes `in` at once, and after a run that leaves its variables."""
    want = through_python(folder / "in", calls)
    grapline(bin_dir, "optimize", folder / "in", "-o", folder / "unfrozen", *flags)
    assert_same(want, through_python(folder / "unfrozen", calls))
    for source in ("unfrozen", "in"):
        said = grapline(bin_dir, "optimize", folder / source, "-o", folder / "out", "--freeze", *flags)
        for load in LOADERS:
            assert_same(want, load(folder / "out", calls))
    return said


def test_keras_3_saved_directly(bin_dir: Path, tmp_path: Path) -> None:
    def block() -> Any:
        return keras.Sequential([keras.layers.Dense(3, bias_initializer="normal", name="twin")], name="block")

    inner = [block(), block()]
    inner[1].name = "other"
    layers = [keras.Input([3]), *inner, keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
    tf.saved_model.save(keras.Sequential(layers), tmp_path / "in")
    check_freezing(bin_dir, tmp_path, [("serving_default", {"inputs": X})], "--verify")
    assert not variables_of(tmp_path / "out")
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "renamed", "--rename", "inputs=x", "--verify")
    grapline(bin_dir, "optimize", tmp_path / "renamed", "-o", tmp_path / "out", "--freeze")
    assert_same(through_python(tmp_path / "renamed", CALLS), through_session(tmp_path / "out", CALLS))


def test_keras_3_variables_that_are_written_or_bound_away(bin_dir: Path, tmp_path: Path) -> None:
    root = tf.Module()
    root.total, root.step = keras.Variable(5.0, name="same"), keras.Variable(2.0, name="same")

    def serve(x: Any, training: Any) -> dict:
        tf.cond(training, lambda: root.total.value.assign_add(root.step.value, read_value=False), tf.no_op)
        return {"y": x * root.total.value + root.step.value}

    tf.saved_model.save(root, tmp_path / "in", traced(serve, SPEC, tf.TensorSpec([], tf.bool)))
    calls = [("serving_default", {"x": X, "training": np.bool_(it)}) for it in (False, True, True)]
    check_freezing(bin_dir, tmp_path, calls, "--verify")
    to_graph = ["optimize", tmp_path / "in", "-o", tmp_path / "out.pb", "--freeze"]
    assert "--bind" in grapline(bin_dir, *to_graph, code=2)
    grapline(bin_dir, *to_graph, "--bind", "training=false", "--verify")
    assert_same(X * 5 + 2, run_graph(tmp_path / "out.pb", "y:0", {"x:0": X}))


@pytest.mark.parametrize("is_concrete", [False, True])
def test_a_sharded_variable(bin_dir: Path, tmp_path: Path, is_concrete: bool) -> None:
    root = tf.Module()
    root.rows = ShardedVariable([tf.Variable(X, name="first"), tf.Variable(X + 10, name="second")])
    serve = traced(lambda x: {"y": x + tf.nn.embedding_lookup(root.rows, [0, 3])}, SPEC)
    tf.saved_model.save(root, tmp_path / "in", serve.get_concrete_function() if is_concrete else serve)
    assert (
        "gets the whole of its ShardedVariable" in check_freezing(bin_dir, tmp_path, CALLS, "--verify")
    ) == is_concrete


def test_shards_that_python_loads_with_false_shapes_are_refused(bin_dir: Path, tmp_path: Path) -> None:
    root = tf.Module()
    root.rows = ShardedVariable([tf.Variable(X), tf.Variable(X)])
    tf.saved_model.save(root, tmp_path / "in", traced(lambda x: x[0] * root.rows, SPEC).get_concrete_function())
    said = grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze", code=2)
    assert "does not have the shape that its signature declares" in said and "input_signature" in said


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_anonymous_tables(bin_dir: Path, tmp_path: Path, is_saved_again: bool) -> None:
    root, mutable, anonymous = tf.Module(), tf.lookup.experimental, {"experimental_is_anonymous": True}
    one = tf.constant([1], tf.int64)
    root.tables = [
        mutable.MutableHashTable(tf.int64, tf.float32, -1.0, **anonymous),
        mutable.MutableHashTable(tf.int64, tf.float32, -1.0, **anonymous),
        mutable.MutableHashTable(tf.int64, tf.float32, [-1.0], **anonymous),
        mutable.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2, initial_num_buckets=8, **anonymous),
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(one, [9.0]), -1.0, **anonymous),
    ]
    for table, values in zip(root.tables, ([4.0], [5.0], [[6.0]], [7.0]), strict=False):
        table.insert(one, values)

    def put(k: Any) -> dict:
        root.tables[0].insert(k, tf.cast(k, tf.float32))
        return {"size": root.tables[0].size()}

    find = traced(lambda k: {f"y{at}": table.lookup(k) for at, table in enumerate(root.tables)}, KEYS)
    signatures = {"serving_default": find, "put": traced(put, KEYS)}
    if is_saved_again:
        tf.saved_model.save(root, tmp_path / "first", signatures)
        root = tf.saved_model.load(tmp_path / "first")
        signatures = root.signatures
    tf.saved_model.save(root, tmp_path / "in", signatures)
    calls = [("serving_default", {"k": np.int64([1, 2])}), ("put", {"k": np.int64([2])})] * 2
    check_freezing(bin_dir, tmp_path, calls)


def test_an_anonymous_table_is_verified_with_its_contents(bin_dir: Path, tmp_path: Path) -> None:
    root = tf.Module()
    root.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0, experimental_is_anonymous=True)
    root.table.insert(np.arange(-99, 99), np.arange(198, dtype=np.float32))
    tf.saved_model.save(root, tmp_path / "in", traced(lambda k: root.table.lookup(k), KEYS))
    said = check_freezing(bin_dir, tmp_path, [("serving_default", {"k": np.int64([1, 200])})], "--verify")
    assert "not compared" not in said


def test_a_resource_that_can_have_no_name_is_refused(bin_dir: Path, tmp_path: Path) -> None:
    kinds = {"output_types": [tf.int64], "output_shapes": [[]]}

    class Counter(TrackableResource):
        def _create_resource(self) -> Any:
            return tf.raw_ops.AnonymousIteratorV3(**kinds)

        def _initialize(self) -> Any:
            return tf.raw_ops.MakeIterator(
                dataset=tf.data.Dataset.range(9)._variant_tensor, iterator=self.resource_handle
            )

    root = tf.Module()
    root.counter = Counter()
    handle = root.counter.resource_handle
    tf.saved_model.save(root, tmp_path / "in", traced(lambda: tf.raw_ops.IteratorGetNext(iterator=handle, **kinds)[0]))
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "unfrozen")
    for source in ("in", "unfrozen"):
        said = grapline(bin_dir, "optimize", tmp_path / source, "-o", tmp_path / "out", "--freeze", code=2)
        assert "has no shared_name" in said


def test_a_signature_without_outputs_is_refused(bin_dir: Path, tmp_path: Path) -> None:
    root = tf.Module()
    root.scale = tf.Variable(3.0)

    def put(x: Any) -> dict:
        root.scale.assign(x)
        return {}

    signatures = {"put": traced(put, tf.TensorSpec([])), "serving_default": traced(lambda x: x * root.scale, SPEC)}
    tf.saved_model.save(root, tmp_path / "in", signatures)
    freeze = ["optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze"]
    assert 'the signature "put" has no outputs' in grapline(bin_dir, *freeze, code=2)
    grapline(bin_dir, *freeze, "--signature", "serving_default")
    assert_same(through_python(tmp_path / "in", CALLS), through_python(tmp_path / "out", CALLS))


def test_ops_without_a_signature(bin_dir: Path, tmp_path: Path) -> None:
    """Stock ops stand in for custom ones, under other names for as long as grapline has the model."""

    def rename(folder: Path, names: dict[str, str]) -> None:
        model = oracle.read_saved_model(folder)
        for function in model.meta_graphs[0].graph_def.library.function:
            for node in function.node_def:
                node.op = names.get(node.op, node.op)
        (folder / "saved_model.pb").write_bytes(model.SerializeToString())

    root = tf.Module()
    root.w, root.table = tf.Variable([2.0, 3.0, 4.0]), tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, 0)
    root.table.insert([1], [8.0])

    def serve(x: Any) -> dict:
        places = tf.math.top_k(x * root.w, 2).indices
        last = tf.cond(x[0, 0] < 1, lambda: tf.unstack(x + root.w, axis=1)[2], lambda: x[:, 0])
        return {"y": root.w.sparse_read(places) + root.table.lookup(places), "last": last}

    tf.saved_model.save(root, tmp_path / "in", traced(serve, SPEC))
    want = through_python(tmp_path / "in", CALLS)
    names = {"TopKV2": "Best", "Unpack": "Apart", "LookupTableFindV2": "Find"}
    rename(tmp_path / "in", names)
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze")
    rename(tmp_path / "out", {new: old for old, new in names.items()})
    assert not variables_of(tmp_path / "out")
    for load in LOADERS:
        assert_same(want, load(tmp_path / "out", CALLS))


def test_a_hub_module_of_the_first_format(bin_dir: Path, tmp_path: Path) -> None:
    """It has no tags and no saver, and its embeddings are partitioned."""
    (tmp_path / "in/variables").mkdir(parents=True)
    with tf1_session() as session:
        rows = tf1.get_variable("rows", [5, 3], partitioner=tf1.fixed_size_partitioner(2))
        calls = tf1.get_variable("calls", initializer=7.0)
        ids = tf1.placeholder(tf.int32, [None])
        y = tf.gather(tf.convert_to_tensor(rows), ids) + tf1.assign(calls, calls + 1)
        meta = tf1.train.export_meta_graph()
        meta.signature_def["default"].CopyFrom(tf1.saved_model.predict_signature_def({"ids": ids}, {"y": y}))
        session.run(tf1.global_variables_initializer())
        prefix = str(tmp_path / "in/variables/variables")
        tf1.train.Saver().save(session, prefix, write_meta_graph=False, write_state=False)
    model = oracle.saved_model_pb2.SavedModel(saved_model_schema_version=1, meta_graphs=[meta, meta])
    model.meta_graphs[1].meta_info_def.tags.append("train")
    (tmp_path / "in/saved_model.pb").write_bytes(model.SerializeToString())
    grapline(bin_dir, "check", tmp_path / "in")
    lookups = [("default", {"ids": np.int32([4, 0])})] * 2
    for flags in ([], ["--tags", ""]):
        grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze", "--verify", *flags)
        for load in LOADERS:
            assert_same(through_session(tmp_path / "in", lookups, ()), load(tmp_path / "out", lookups, ()))


@pytest.mark.parametrize("flags", [[], ["--freeze"]])
def test_a_second_run_keeps_the_initializer_of_a_table(bin_dir: Path, tmp_path: Path, flags: list[str]) -> None:
    root = tf.Module()
    root.learnt = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, initial_num_buckets=8)
    root.learnt.insert(tf.constant([3], tf.int64), [7.0])
    root.fixed = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([4]), [2.0]), 0.0)
    find: Callable = traced(lambda k: {"y": root.learnt.lookup(k) + root.fixed.lookup(k)}, KEYS)
    tf.saved_model.save(root, tmp_path / "in", find)
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "once.pb", "--freeze")
    grapline(bin_dir, "optimize", tmp_path / "once.pb", "-o", tmp_path / "twice.pb", "--fetch", "y", *flags)
    with tf.Graph().as_default(), tf1.Session() as session:
        tf.import_graph_def(oracle.read_graph(tmp_path / "twice.pb"), name="")
        session.run("init_all_tables")
        assert session.run("y:0", {"k:0": [3, 4, 5]}).tolist() == [7, 2, 0]
