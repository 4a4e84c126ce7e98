"""Optimized models work where they are deployed: under default settings, under XLA, and in the converters."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import tf, tf1
from tensorflow.core.protobuf.config_pb2 import CallableOptions

pytestmark = pytest.mark.usefixtures("with_grappler")

JUDGE = Path(__file__).parent.parent / "judge"
LAYERS = "bidirectional-static conv-causal conv-grouped-2d conv-lstm-1d dense-gelu-static gelu-by-erf".split()


def run(script, *arguments, onednn="0"):
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": onednn}
    command = [sys.executable, "-B", JUDGE / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-5000:]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run("programs.py", folder / "programs", "0", "25")
    run("keras_layers.py", folder / "layers", *LAYERS)
    return folder


def test_traps_programs_and_layers_under_default_settings(bin_dir, generated):
    run("judge.py", JUDGE / "deployment-traps", generated, "--bin", bin_dir / "grapline", "--deployed")


def test_traps_and_layers_with_onednn(bin_dir, generated):
    # oneDNN gives uninitialized memory for a convolution with an empty result, before optimizing as well as after.
    traps = [trap for trap in (JUDGE / "deployment-traps").iterdir() if trap.name != "dilated-convolution-empty-result"]
    run("judge.py", *traps, generated / "layers", "--bin", bin_dir / "grapline", "--deployed", onednn="1")


def test_frozen_layers_under_default_settings(bin_dir, generated):
    run("judge.py", generated / "layers", "--bin", bin_dir / "grapline", "--deployed", "--args=--freeze")


@pytest.mark.parametrize("flags", ["", "--freeze"])
def test_tflite_and_tf2onnx_still_read_the_layers(bin_dir, generated, flags):
    run("consumers.py", generated / "layers", "--bin", bin_dir / "grapline", f"--args={flags}")


def test_a_compiled_function_gets_no_op_that_xla_lacks(bin_dir, tmp_path):
    module = tf.Module()
    module.w, module.b = tf.Variable([[1.0, 2.0], [3.0, 4.0]]), tf.Variable([5.0, 6.0])
    dense = lambda x: tf.nn.bias_add(x @ module.w, module.b)  # noqa: E731
    module.f = tf.function(dense, [tf.TensorSpec([None, 2])], jit_compile=True, autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), module.f)
    flags = ["--freeze", "--set", "remapping=on"]
    subprocess.run([bin_dir / "grapline", "optimize", tmp_path / "in", "-o", tmp_path / "out", *flags], check=True)
    loaded = tf.saved_model.load(str(tmp_path / "out"))
    assert loaded.signatures["serving_default"](x=tf.ones([1, 2]))["output_0"].numpy().tolist() == [[9, 12]]


def test_grappler_floors_a_quotient_as_before_freezing(bin_dir, tmp_path):
    module = tf.Module()
    module.divisor = tf.Variable([41.0, 47.0])
    floors = lambda x: tf.stack([tf.floor(x / module.divisor), x + [41.0, 47.0]])  # noqa: E731
    module.f = tf.function(floors, [tf.TensorSpec([None, 2])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), module.f)
    subprocess.run([bin_dir / "grapline", "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze"], check=True)
    x = tf.constant([[41.0, 47.0]])
    models = [tf.saved_model.load(str(tmp_path / name)) for name in ("in", "out")]
    before, after = (model.signatures["serving_default"](x=x)["output_0"].numpy() for model in models)
    assert after[0, 0].tolist() == [1, 1]
    assert after.tolist() == before.tolist()


@pytest.mark.parametrize("flags", [[], ["--freeze"]])
def test_a_loop_that_no_longer_uses_its_variable_still_ends(bin_dir, tmp_path, flags):
    module = tf.Module()
    module.v = tf.Variable([1.0])

    def body(i, x):
        return i + 1, tf.cond(tf.shape(x)[0] < 0, lambda: x + module.v.assign_add([1.0]), lambda: x * x)

    def f(x):
        y = tf.while_loop(lambda i, _: i < 3, body, [0, x], parallel_iterations=1)[1]
        return y + module.v.assign_add([0.0])

    module.f = tf.function(f, [tf.TensorSpec([None])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), module.f)
    subprocess.run([bin_dir / "grapline", "optimize", tmp_path / "in", "-o", tmp_path / "out", *flags], check=True)
    loaded = tf.saved_model.load(str(tmp_path / "out"))
    for _ in range(40):
        assert loaded.signatures["serving_default"](x=tf.constant([2.0]))["output_0"].numpy().tolist() == [257]


SUMS = {
    "add": lambda x: x + x,
    "slice": lambda x: x[:] + x,
    "add_n": lambda x: tf.add_n([x, x[:], tf.reshape(x, [-1])]),
    "plus_zero": lambda x: (x + 0.0) + x,
    "call": lambda x: tf.function(lambda a, b: a[:] + b, autograph=False)(x, x),
}


def test_a_loop_or_branch_that_adds_a_tensor_to_itself_still_runs(bin_dir, tmp_path):
    def f(x):
        outputs, shapes = {}, [tf.TensorShape([]), tf.TensorShape([None])]
        for name, double in SUMS.items():
            body = lambda i, y, double=double: (i + 1, double(y))  # noqa: E731
            loop = tf.while_loop(lambda i, _: i < tf.size(x), body, [0, tf.ones([2])], shapes)
            outputs[f"while_{name}"] = loop[1]
            outputs[f"if_{name}"] = tf.cond(x[0] > 0, lambda double=double: double(x), lambda: -x)
        return outputs

    module = tf.Module()
    module.f = tf.function(f, [tf.TensorSpec([2])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), module.f)
    subprocess.run([bin_dir / "grapline", "optimize", tmp_path / "in", "-o", tmp_path / "out"], check=True)
    with tf1.Session(graph=tf.Graph()) as session:
        signature = tf1.saved_model.load(session, ["serve"], str(tmp_path / "out")).signature_def["serving_default"]
        for name, output in signature.outputs.items():
            factor = 3 if name.endswith("add_n") else 2
            expected = [factor**2] * 2 if name.startswith("while") else [factor, 2 * factor]
            assert session.run(output.name, {signature.inputs["x"].name: [1, 2]}).tolist() == expected, name


def test_a_tf1_branch_whose_operands_become_one_still_runs(bin_dir, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None], "x")
        untaken, taken = tf.raw_ops.Switch(data=x, pred=x[0] > 0)
        tf.identity(tf.raw_ops.Merge(inputs=[-untaken, taken + tf.reshape(taken, tf.shape(taken))])[0], "y")
    assert y_of(optimized(graph, bin_dir, tmp_path, "--fetch", "y"), {"x:0": [1, 2]}).tolist() == [2, 4]


def optimized(graph, bin_dir, folder, *flags):
    (folder / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    subprocess.run([bin_dir / "grapline", "optimize", folder / "in.pb", "-o", folder / "out.pb", *flags], check=True)
    return oracle.read_graph(folder / "out.pb")


def y_of(graph_def, feeds):
    """Runs it as the C API does, which checks no feed's shape."""
    with tf.Graph().as_default(), tf1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        call = session._make_callable_from_options(CallableOptions(feed=list(feeds), fetch=["y:0"]))
        return call(*(np.array(value, np.float32) for value in feeds.values()))[0]


@pytest.mark.parametrize("flags", [[], ["--input", "x=[3,2]"]])
def test_another_batch_size_than_the_declared_one_gives_the_same_result(bin_dir, tmp_path, flags):
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [1, 2], "x")
        tf.divide(tf.reduce_sum(x), tf.cast(tf.raw_ops.Size(input=x), tf.float32), "y")
    assert y_of(optimized(graph, bin_dir, tmp_path, *flags), {"x:0": [[1, 2], [3, 4]]}) == 2.5


def test_feeding_a_constant_that_was_merged_with_its_twin_is_an_error(bin_dir, tmp_path):
    with tf.Graph().as_default() as graph:
        x, z = (tf1.placeholder(tf.float32, [], name) for name in "xz")
        tf.add(x * tf.constant(0.5, name="alpha"), z * tf.constant(0.5, name="beta"), "y")
    for name in "alpha:0", "beta:0":
        with pytest.raises(tf.errors.OpError, match=name):
            y_of(optimized(graph, bin_dir, tmp_path), {"x:0": 1, "z:0": 100, name: 0})
    assert y_of(optimized(graph, bin_dir, tmp_path, "--feed=alpha"), {"x:0": 1, "z:0": 100, "alpha:0": 0}) == 50
