"""`verify` on what only TensorFlow can show, on surgery, and on inputs that are ragged or sparse."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import ROOT, call
from tensorflow.core.protobuf import saved_model_pb2

PACKAGE = Path(tf.__file__).parent
TENSORFLOW = ["--tensorflow", PACKAGE]


def save(folder: Path, body: Callable[..., Any], *specs: Any) -> Path:
    root = tf.Module()
    root.w = tf.Variable([1.0, 2.0, 3.0], name="w")
    root.serve = tf.function(lambda *inputs: body(root.w, *inputs), input_signature=specs, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=True)
    tf.saved_model.save(root, str(folder), root.serve, options)
    return folder


def test_gradients_are_compared_in_tensorflow(bin_dir: Path, tmp_path: Path) -> None:
    grapline, x = bin_dir / "grapline", tf.TensorSpec([None, 3], name="x")
    model = save(tmp_path / "model", lambda w, x: {"y": tf.tanh(x * w) + w}, x)
    stopped = save(tmp_path / "stopped", lambda w, x: {"y": tf.tanh(x * w) + tf.stop_gradient(w)}, x)
    call(grapline, "verify", model, stopped)
    assert 'for the variable "w:0" is off' in call(grapline, "verify", model, stopped, *TENSORFLOW, code=1)
    assert "4 gradients" in call(grapline, "optimize", model, "--dry-run", "--verify", *TENSORFLOW)
    assert "gradient" not in call(grapline, "optimize", model, "--dry-run", "--freeze", "--verify", *TENSORFLOW)


def test_a_model_that_only_grappler_breaks_is_a_mismatch(bin_dir: Path, tmp_path: Path) -> None:
    """Grappler fuses a grouped convolution with its BiasAdd, and the fused kernel has no groups."""
    for name, op in [("add.pb", tf.add), ("bias.pb", tf.nn.bias_add)]:
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [None, 4, 4, 4], "x")
            tf.identity(op(tf.nn.conv2d(x, tf.ones([3, 3, 2, 2]), 1, "SAME"), [1.0, 2.0]), name="y")
        (tmp_path / name).write_bytes(graph.as_graph_def().SerializeToString())
    add, bias, flags = tmp_path / "add.pb", tmp_path / "bias.pb", ["--fetch=y", *TENSORFLOW]
    assert "under TensorFlow's default settings" in call(bin_dir / "grapline", "verify", add, bias, *flags, code=1)
    assert "the first model itself" in call(bin_dir / "grapline", "verify", bias, bias, *flags)


def test_a_library_of_kernels_alone_serves_the_verification(bin_dir: Path, tmp_path: Path) -> None:
    library, graph = tmp_path / "libtwice.so", tmp_path / "in.pbtxt"
    links = [PACKAGE / "libtensorflow_framework.so.2", PACKAGE / "libtensorflow_cc.so.2"]
    source = ROOT / "tests/plugins/kernels/twice.cc"
    call("c++", "-std=c++17", "-shared", "-fPIC", "-I", PACKAGE / "include", source, *links, "-o", library)
    graph.write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "same" op: "Identity" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
        node { name: "y" op: "Twice" input: "same" }""")
    command = [bin_dir / "grapline", "optimize", graph, "--fetch=y", "--dry-run", "--plugin", library, *TENSORFLOW]
    assert "Verified" in call(*command, "--verify")
    assert "only with --verify" in call(*command, code=2)
    assert "only TensorFlow runs custom ops" in call(bin_dir / "grapline", "verify", graph, graph, code=4)


@pytest.mark.parametrize("output", ["out", "out.pb"])
@pytest.mark.parametrize("freezing", [[], ["--freeze"]])
def test_surgery_is_checked(bin_dir: Path, tmp_path: Path, output: str, freezing: list[str]) -> None:
    specs = tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], tf.bool, "on"), tf.TensorSpec([3], name="shift")
    model = save(tmp_path / "model", lambda w, x, on, shift: {"a": tf.where(on, x * w, x), "b": x + shift}, *specs)
    edits = ["--bind=on=true", "--bind=shift=2", "--input=x=[4,3]", "--rename=a=b", "--rename=b=a", "--rename=x=z"]
    printed = call(bin_dir / "grapline", "optimize", model, "-o", tmp_path / output, "--verify", *edits, *freezing)
    assert "not checked" not in printed


COMPOSITES = {
    "ragged": (tf.RaggedTensorSpec([None, None], tf.float32), lambda x: tf.reduce_sum(x, 1)),
    "nested": (tf.RaggedTensorSpec([None, None, None], tf.float32), lambda x: x.to_tensor()),
    "words": (
        tf.RaggedTensorSpec([None, None], tf.string),
        lambda x: tf.strings.length(tf.strings.ngrams(x, 2)).values,
    ),
    "sparse": (tf.SparseTensorSpec([None, 20], tf.float32), lambda x: tf.sparse.to_dense(x)),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_composite_inputs_are_made_up(bin_dir: Path, tmp_path: Path, name: str) -> None:
    spec, body = COMPOSITES[name]
    model, faulty = (
        save(tmp_path / str(at), lambda w, x, at=at: {"y": tf.cast(body(x), tf.float32) * w[at]}, spec) for at in (0, 1)
    )
    assert "not compared" not in call(bin_dir / "grapline", "optimize", model, "--dry-run", "--verify")
    call(bin_dir / "grapline", "verify", model, faulty, code=1)


def test_stale_shapes_are_found_where_tensorflow_finds_them(bin_dir: Path, tmp_path: Path) -> None:
    model, stale = (save(tmp_path / name, lambda w, x: {"y": tf.tanh(x * w)}, tf.TensorSpec([2, 3])) for name in "ab")
    message = saved_model_pb2.SavedModel.FromString((stale / "saved_model.pb").read_bytes())
    for function in message.meta_graphs[0].graph_def.library.function:
        for node in (node for node in function.node_def if node.op == "Tanh"):
            node.attr["_output_shapes"].list.shape[0].dim[1].size = 4
    (stale / "saved_model.pb").write_bytes(message.SerializeToString())
    with pytest.raises(ValueError, match="_output_shapes"):
        tf.saved_model.load(str(stale))
    assert "would not load" in call(bin_dir / "grapline", "verify", model, stale, code=1)
    assert "_output_shapes" in call(bin_dir / "grapline", "check", stale, code=1)


def test_a_folded_forget_bias_is_no_mismatch_where_an_rnn_amplifies_rounding(bin_dir: Path, tmp_path: Path) -> None:
    rng = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 28, 32], "x")
        kernel, bias = (tf.constant(rng.normal(0, 0.15, shape), tf.float32) for shape in ([160, 512], [512]))
        c = h = tf.zeros([tf.shape(x)[0], 128])
        for step in tf.unstack(x * 30, axis=1):
            i, j, f, o = tf.split(tf.nn.bias_add(tf.concat([step, h], 1) @ kernel, bias), 4, 1)
            c = c * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * tf.tanh(j)
            h = tf.tanh(c) * tf.sigmoid(o)
        tf.identity(h, "y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert "Verified" in call(
        bin_dir / "grapline", "optimize", tmp_path / "in.pb", "--dry-run", "--fetch=y", "--verify"
    )
