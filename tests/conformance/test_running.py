"""`run` and `verify` with NumPy's own files, and with TensorFlow as the engine."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import call

TENSORFLOW = ["--tensorflow", Path(tf.__file__).parent]
ENGINES = pytest.mark.parametrize("engine", [[], TENSORFLOW], ids=["built-in", "TensorFlow"])
tf1 = tf.compat.v1


def save(path, build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(), name="y")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


@ENGINES
def test_arrays_come_back_as_they_went_in(bin_dir, tmp_path, engine):
    block = np.arange(24).reshape(2, 3, 4)
    arrays = {
        "columns": np.asfortranarray(block.astype(">f4")),
        "complex": (block + 1j).astype(">c8"),
        "half": block.astype(np.float16),
        "flag": np.array(True),
        "empty": np.zeros([0, 3], np.int64),
        "bytes": np.array([b"", b"a\0b", b"long enough to lie on the heap" * 2]),
        "text": np.array([["é", "word"]]),
    }
    expected = arrays | {"text": np.char.encode(arrays["text"])}
    with tf.Graph().as_default() as graph:
        for name, array in expected.items():
            dtype = tf.string if array.dtype.kind == "S" else array.dtype.name
            tf.identity(tf1.placeholder(dtype, name=name), name=f"out/{name}")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez_compressed(tmp_path / "in.npz", **arrays)
    call(bin_dir / "grapline", "run", "graph.pb", "--inputs", "in.npz", "-o", "out.npz", *engine, cwd=tmp_path)
    results = np.load(tmp_path / "out.npz")
    for name, array in expected.items():
        np.testing.assert_array_equal(results[f"out/{name}"], array.astype(array.dtype.newbyteorder("<")), strict=True)


def test_tensorflow_rewrites_nothing_even_inside_a_call(bin_dir, tmp_path):
    # Grappler would add up the two constants first, and so give x.
    @tf.function
    def inner(x):
        return (x + 1e8) + -1e8

    graph = save(tmp_path / "graph.pb", lambda: inner(tf1.placeholder(tf.float32, [2], name="x")))
    assert "[0.0, 0.0]" in call(bin_dir / "grapline", "run", graph, *TENSORFLOW)


def parsed():
    features = {"a": tf.io.FixedLenFeature([3], tf.float32), "b": tf.io.FixedLenFeature([], tf.int64)}
    return tf1.io.parse_example(tf1.placeholder(tf.string, [None]), features)["a"]


def reversed_sequences():
    return tf.reverse_sequence(tf1.placeholder(tf.float32, [None, None]), tf1.placeholder(tf.int32), seq_axis=1)


def random_in_a_loop():
    def step(count, total):
        return count + 1, total + tf.random.normal([3]) * tf.cast(tf.random.uniform([], 1, 9, tf.int32), tf.float32)

    return tf.while_loop(lambda count, _: count < 3, step, [0, tf1.placeholder(tf.float32, [3])])[1]


MODELS = {
    "example": parsed,
    "picture": lambda: tf.io.decode_png(tf1.placeholder(tf.string)),
    "sound": lambda: tf.audio.decode_wav(tf1.placeholder(tf.string)).audio,
    "number": lambda: tf.strings.to_number(tf1.placeholder(tf.string, [2])),
    "lengths": reversed_sequences,
    "dropout": lambda: tf1.nn.dropout(
        tf1.placeholder(tf.float32, [4, 4]), rate=tf1.placeholder(tf.float32, name="rate")
    ),
    "shuffle": lambda: tf.random.shuffle(tf1.placeholder(tf.float32, [9])),
    "loop": random_in_a_loop,
}


@pytest.mark.parametrize("name", MODELS)
def test_inputs_are_generated_on_which_tensorflow_runs(bin_dir, tmp_path, name):
    graph = save(tmp_path / "graph.pb", MODELS[name])
    assert "Verified in 3 runs" in call(
        bin_dir / "grapline", "optimize", graph, "--dry-run", "--fetch=y", "--verify", *TENSORFLOW
    )


def test_tensorflow_loads_a_saved_model_and_finds_a_lost_check(bin_dir, tmp_path):
    module = Path(__file__).parents[2] / "cli/tests/data/module"
    call(bin_dir / "grapline", "optimize", module, "-o", tmp_path / "frozen", "--freeze", "--verify", *TENSORFLOW)
    checked = save(
        tmp_path / "a.pb", lambda: tf.debugging.check_numerics(tf.sqrt(tf1.placeholder(tf.float32, [9])), "")
    )
    unchecked = save(tmp_path / "b.pb", lambda: tf.sqrt(tf1.placeholder(tf.float32, [9])))
    assert "a check is gone" in call(bin_dir / "grapline", "verify", checked, unchecked, *TENSORFLOW, code=1)
    call(bin_dir / "grapline", "optimize", checked, "--dry-run", "--set=debug_stripper=ON", "--verify", *TENSORFLOW)
