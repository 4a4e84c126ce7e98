"""`verify` tells apart SavedModels that differ only in their state, their objects or their vocabularies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import tensorflow as tf
from plugin_tools import call
from tensorflow.core.protobuf import saved_model_pb2

TENSORFLOW = ["--tensorflow", Path(tf.__file__).parent]
NUMBER, VECTOR = tf.TensorSpec([]), tf.TensorSpec([None, 3])
WORDS = [f"word{number}" for number in range(2000)]

# Fills the root object, with a fault or without, and gives the signatures.
Builder = Callable[[Any, bool, Path], dict[str, Any]]


def traced(function: Callable, *specs: tf.TensorSpec) -> Any:
    return tf.function(function, input_signature=specs, autograph=False)


def swapped(items: list, is_faulty: bool) -> list:
    return [*items[:-2], items[-1], items[-2]] if is_faulty else items


def table_that_sums(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    root.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 1.0)

    def add(x: tf.Tensor) -> tf.Tensor:
        old = root.table.lookup(key := tf.constant(1, tf.int64))
        if not is_faulty:
            root.table.insert(key, old + x)
        return old * x

    return {"add": traced(add, NUMBER)}


def variable_between_signatures(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    """In the order of their keys, `reset` hides what `put` did."""
    root.v = tf.Variable(1.0)
    return {
        "get": traced(lambda x: x * (1.0 if is_faulty else root.v), NUMBER),
        "put": traced(lambda x: root.v.assign(x) * 0, NUMBER),
        "reset": traced(lambda: root.v.assign(1.0) * 0),
    }


def table_between_signatures(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    root.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)

    def put(x: tf.Tensor) -> tf.Tensor:
        root.table.insert("key", -x if is_faulty else x)
        return x

    return {"get": traced(lambda: root.table.lookup(tf.constant("key"))), "put": traced(put, NUMBER)}


def no_signature(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    root.layer = tf.Module()
    root.layer.w, scale = tf.Variable([1.0, 2.0, 3.0]), tf.constant([0.5] * 200)
    root.layer.call = traced(lambda x: (tf.sin if is_faulty else tf.tanh)(x * root.layer.w * scale[:3]), VECTOR)
    return {}


def weights_of_a_function(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    root.a, root.b = (tf.Variable(value) for value in swapped([2.0, 3.0], is_faulty))
    root.other = traced(lambda x: x * root.a + root.b, VECTOR)
    return {"serve": traced(lambda x: x + 1, VECTOR)}


def vocabulary_in_an_asset(root: Any, is_faulty: bool, scratch: Path) -> dict[str, Any]:
    scratch.write_text("".join(f"{word}\n" for word in swapped(WORDS, is_faulty)))
    root.table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(scratch), tf.string, -2, tf.int64, -1), -1)
    return {"find": traced(lambda word: root.table.lookup(word), tf.TensorSpec([], tf.string))}


def hashes_in_a_constant(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    keys = tf.constant(swapped([2**62 + number for number in range(2000)], is_faulty), tf.int64)
    root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, tf.range(2000)), -1)
    return {"find": traced(lambda key: root.table.lookup(key), tf.TensorSpec([None], tf.int64))}


def vocabulary_in_the_checkpoint(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    root.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
    root.table.insert(swapped(WORDS, is_faulty), tf.range(2000))
    return {"find": traced(lambda word: root.table.lookup(word), tf.TensorSpec([None], tf.string))}


def default_of_a_table(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
    initializer = tf.lookup.KeyValueTensorInitializer(tf.constant([1001], tf.int64), [7])
    root.table = tf.lookup.StaticHashTable(initializer, -2 if is_faulty else -1)
    return {"find": traced(lambda key: root.table.lookup(key), tf.TensorSpec([], tf.int64))}


def save(folder: Path, build: Builder, is_faulty: bool = False) -> Path:
    root = tf.Module()
    tf.saved_model.save(root, str(folder), signatures=build(root, is_faulty, folder.with_suffix(".txt")))
    return folder


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (table_that_sums, 'in run 2 of the signature "add"'),
        (variable_between_signatures, 'earlier calls left, in a call of the signature "get"'),
        (table_between_signatures, 'earlier calls left, in a call of the signature "get"'),
        (no_signature, 'the function "layer.call"'),
        (weights_of_a_function, 'the function "other"'),
        (vocabulary_in_an_asset, 'the signature "find"'),
        (hashes_in_a_constant, 'the signature "find"'),
        (vocabulary_in_the_checkpoint, 'the signature "find"'),
        (default_of_a_table, 'the signature "find"'),
    ],
)
def test_an_error_is_found_and_an_equal_model_passes(
    bin_dir: Path, tmp_path: Path, build: Builder, complaint: str
) -> None:
    grapline = bin_dir / "grapline"
    model, twin, faulty = (save(tmp_path / name, build, name == "faulty") for name in ["model", "twin", "faulty"])
    assert "not compared" not in call(grapline, "verify", model, twin)
    assert "not compared" not in call(grapline, "optimize", model, "--dry-run", "--verify", *TENSORFLOW)
    for engine in [[], TENSORFLOW]:
        assert complaint in call(grapline, "verify", model, faulty, *engine, code=1)


def test_an_error_in_the_library_is_found_beside_a_sound_inlined_copy(bin_dir: Path, tmp_path: Path) -> None:
    def build(root: Any, *_: object) -> dict[str, Any]:
        root.w = tf.Variable([1.0, 2.0, 3.0])
        return {"serve": traced(lambda x: tf.tanh(x * root.w), VECTOR)}

    model, small = save(tmp_path / "model", build), tmp_path / "small"
    call(bin_dir / "grapline", "optimize", model, "-o", small, "--verify")
    message = saved_model_pb2.SavedModel.FromString((small / "saved_model.pb").read_bytes())
    graph = message.meta_graphs[0].graph_def
    assert "Tanh" in {node.op for node in graph.node}
    for node in (node for function in graph.library.function for node in function.node_def if node.op == "Tanh"):
        node.op = "Sin"
    (small / "saved_model.pb").write_bytes(message.SerializeToString())
    assert 'the function "signatures.serve"' in call(bin_dir / "grapline", "verify", model, small, code=1)


def test_the_free_buckets_of_a_dense_table_are_no_keys(bin_dir: Path, tmp_path: Path) -> None:
    def build(root: Any, is_faulty: bool, _: Path) -> dict[str, Any]:
        root.table = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "empty", "deleted")
        root.table.insert(["pear"], tf.constant([is_faulty + 1], tf.int64))
        return {"find": traced(lambda word: root.table.lookup(word), tf.TensorSpec([9], tf.string))}

    model, faulty = save(tmp_path / "model", build), save(tmp_path / "faulty", build, True)
    assert "note" not in call(bin_dir / "grapline", "verify", model, model, *TENSORFLOW)
    call(bin_dir / "grapline", "verify", model, faulty, *TENSORFLOW, code=1)


def test_objects_with_nothing_to_call_do_not_pass(bin_dir: Path, tmp_path: Path) -> None:
    def build(root: Any, *_: object) -> dict[str, Any]:
        root.w = tf.Variable(1.0)
        return {}

    model = save(tmp_path / "model", build)
    assert "no signature" in call(bin_dir / "grapline", "verify", model, model, code=4)


def test_a_function_that_writes_files_is_not_called(bin_dir: Path, tmp_path: Path) -> None:
    def build(root: Any, *_: object) -> dict[str, Any]:
        def dump() -> None:
            tf.io.write_file(str(tmp_path / "dump"), "text")

        root.dump = traced(dump)
        return {"serve": traced(lambda x: x + 1, VECTOR)}

    model = save(tmp_path / "model", build)
    assert "it writes files" in call(bin_dir / "grapline", "verify", model, model, *TENSORFLOW)
    assert not (tmp_path / "dump").exists()
