"""A frozen folder keeps its large weights in a checkpoint, and `--target serving` turns Grappler off."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import call
from saved_models import LOADERS, assert_same, grapline, through_session, traced
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

pytestmark = pytest.mark.usefixtures("with_grappler")

tf1 = tf.compat.v1
PACKAGE = Path(tf.__file__).parent
CONFIG = "assets.extra/saved_model_config.pb"
WIDTH = 512
RNG = np.random.default_rng(0)
X = RNG.normal(size=[2, WIDTH]).astype(np.float32)
SPECS = tf.TensorSpec([None, WIDTH], name="x"), tf.TensorSpec([], tf.int32, name="n")
CALLS = [("serving_default", {"x": X, "n": np.int32(n)}) for n in (0, 3)]


def weights(*shape):
    return (RNG.normal(size=shape or [WIDTH, WIDTH]) / WIDTH**0.5).astype(np.float32)


def save_functions(folder):
    """Reads large weights at the top, in a function with two callers, in a loop and in a branch."""
    root = tf.Module()
    root.w = [tf.Variable(weights()) for _ in range(5)]
    root.b, root.total = tf.Variable(weights(WIDTH)), tf.Variable(0.0)
    shared = tf.function(lambda x: tf.tanh(x @ root.w[0]), experimental_attributes={"_noinline": True})
    literal = weights()

    def serve(x, n):
        x = tf.nn.relu(tf.nn.bias_add(x @ root.w[1], root.b)) + tf.gather(root.w[2], n)
        x = tf.while_loop(lambda i, _: i < n, lambda i, h: (i + 1, shared(h @ root.w[3])), (0, shared(x)))[1]
        return {"y": tf.cond(n > 1, lambda: x @ root.w[4], lambda: x @ literal)}

    add = traced(lambda x, n: {"total": root.total.assign_add(tf.reduce_sum(x @ root.w[1]))}, *SPECS)
    tf.saved_model.save(root, str(folder), {"serving_default": traced(serve, *SPECS), "add": add})


def save_tf1(folder):
    """TF1 control flow and ref variables, in two meta graphs that share the weights."""
    builder = tf1.saved_model.Builder(str(folder))
    tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf1.Session() as session:
            x, n = (tf1.placeholder(spec.dtype, spec.shape, spec.name) for spec in SPECS)
            w = [tf1.Variable(weights(), use_resource=False) for _ in range(3)]
            h = tf1.while_loop(lambda i, _: i < n, lambda i, h: (i + 1, tf.tanh(h @ w[0] @ weights())), (0, x))[1]
            y = tf1.cond(n > 1, lambda: h @ w[1], lambda: h @ weights()) @ w[2]
            session.run(tf1.global_variables_initializer())
            predict = tf1.saved_model.predict_signature_def
            inputs = {"x": x, "n": n}
            builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": predict(inputs, {"y": y})})
            builder.add_meta_graph(["other"], {"serving_default": predict(inputs, {"y": -y @ w[1]})})
    finally:
        tf1.enable_control_flow_v2()
    builder.save()


@pytest.fixture(scope="module", params=[save_functions, save_tf1])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large") / "model"
    request.param(folder)
    return folder


def graph_size(folder):
    return (folder / "saved_model.pb").stat().st_size


def checkpoint_size(folder):
    return sum(path.stat().st_size for path in folder.glob("variables/*"))


def tags_of(folder):
    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    return [tuple(meta.meta_info_def.tags) for meta in saved.meta_graphs]


def assert_serves_like(model, output, calls=CALLS):
    for tags in tags_of(model):
        want = through_session(model, calls, tags)
        for load in LOADERS:
            assert_same(want, load(output, calls, tags))


@pytest.mark.parametrize("flags", [[], ["--target=serving"], ["--target=tf1.15"], ["--numerics=exact"], ["--passes="]])
def test_large_weights_are_in_a_checkpoint_that_every_loader_restores(bin_dir, model, flags, tmp_path):
    output = tmp_path / "out"
    assert "--embed-weights" in grapline(bin_dir, "optimize", model, "-o", output, "--freeze", "--verify", *flags)
    assert checkpoint_size(output) >= 3 * WIDTH * WIDTH * 4
    assert_serves_like(model, output)
    grapline(bin_dir, "check", output)
    grapline(bin_dir, "verify", model, output, "--tags=serve", "--tensorflow", PACKAGE)


def test_no_weight_stays_in_a_function_and_state_is_kept(bin_dir, tmp_path):
    save_functions(model := tmp_path / "model")
    grapline(bin_dir, "optimize", model, "-o", tmp_path / "out", "--freeze")
    assert graph_size(tmp_path / "out") < 64 << 10
    assert checkpoint_size(tmp_path / "out") < 6.1 * WIDTH * WIDTH * 4
    assert_serves_like(model, tmp_path / "out", [("add", CALLS[0][1])] * 2)


def test_embed_weights_gives_one_file(bin_dir, model, tmp_path):
    grapline(bin_dir, "optimize", model, "-o", tmp_path / "out", "--freeze", "--embed-weights")
    assert [path.name for path in (tmp_path / "out").rglob("*") if path.is_file()] == ["saved_model.pb"]
    assert_serves_like(model, tmp_path / "out")


@pytest.mark.parametrize("flags", [[], ["--freeze"], ["--freeze", "--embed-weights"], ["--target=serving"]])
@pytest.mark.parametrize("name", ["first", "second"])
def test_a_frozen_folder_can_be_optimized_again_even_in_place(bin_dir, model, flags, name, tmp_path):
    grapline(bin_dir, "optimize", model, "-o", tmp_path / "first", "--freeze")
    size = checkpoint_size(tmp_path / "first")
    grapline(bin_dir, "optimize", tmp_path / "first", "-o", tmp_path / name, "--verify", *flags)
    assert checkpoint_size(tmp_path / name) == pytest.approx(0 if "--embed-weights" in flags else size, rel=0.01)
    assert_serves_like(model, tmp_path / name)


def test_freezing_in_place_touches_no_other_file(bin_dir, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / "notes.txt").write_text("mine")
    grapline(bin_dir, "optimize", copy, "-o", copy, "--freeze", "--target=serving")
    assert (copy / "notes.txt").read_text() == "mine" and (copy / CONFIG).is_file()
    assert_serves_like(model, copy)


def test_an_earlier_output_is_replaced_and_the_bytes_repeat(bin_dir, model, tmp_path):
    def files_after(*flags):
        grapline(bin_dir, "optimize", model, "-o", tmp_path / "out", "--freeze", *flags)
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    plain = files_after()
    assert set(files_after("--target=serving")) - set(plain) == {tmp_path / "out" / CONFIG}
    assert files_after("--threads=1") == plain


def test_the_serving_config_is_merged_with_the_inputs(bin_dir, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / "assets.extra").mkdir()
    (copy / CONFIG).write_bytes(b"\x18\x01")
    grapline(bin_dir, "optimize", copy, "-o", tmp_path / "out", "--freeze", "--target=serving")
    assert (tmp_path / "out" / CONFIG).read_bytes() == b"\x0a\x02\x18\x01\x18\x01"
    (copy / CONFIG).write_text("session_overrides {")
    said = grapline(bin_dir, "optimize", copy, "-o", tmp_path / "bad", "--freeze", "--target=serving", code=2)
    assert CONFIG in said and not (tmp_path / "bad").exists()


def test_a_trainable_model_keeps_grappler(bin_dir, model, tmp_path):
    assert "add --freeze" in grapline(bin_dir, "optimize", model, "-o", tmp_path / "out", "--target=serving")
    assert not (tmp_path / "out" / CONFIG).exists()


@pytest.mark.parametrize(("stored", "bytes_each"), [(None, 4), ("float16", 2), ("int8", 1)])
def test_stored_weights_are_widened_at_load_and_can_be_saved_again(bin_dir, stored, bytes_each, tmp_path):
    save_functions(model := tmp_path / "model")
    flags = ["--freeze", "--signature=serving_default", *([f"--store-weights={stored}"] if stored else [])]
    grapline(bin_dir, "optimize", model, "-o", output := tmp_path / "out", *flags)
    grapline(bin_dir, "optimize", model, "-o", tmp_path / "embedded", "--embed-weights", *flags)
    assert checkpoint_size(output) == pytest.approx(6 * WIDTH * WIDTH * bytes_each, rel=0.01)
    assert_serves_like(tmp_path / "embedded", output)
    measured = json.loads(call(bin_dir / "grapline", "bench", output, "--json", "--tensorflow", PACKAGE, stdout=True))
    assert "Cast" not in {time["op"] for time in measured["before"]["ops"]}

    with tf.Graph().as_default(), tf1.Session() as session:
        saver = tf1.saved_model.loader.load(session, ["serve"], str(output)).saver_def
        session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})
    written, again = (tf.train.load_checkpoint(str(it)) for it in (output / "variables/variables", tmp_path / "again"))
    for key in written.get_variable_to_shape_map():
        np.testing.assert_array_equal(again.get_tensor(key), written.get_tensor(key))


def test_a_single_file_with_large_weights_gets_a_note(bin_dir, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(weights(WIDTH, 17_000))
    tf.saved_model.save(root, str(tmp_path / "model"), traced(lambda x: {"y": x @ root.w}, SPECS[0]))
    for name, is_slow in [("out.pb", True), ("out", False)]:
        said = grapline(bin_dir, "optimize", tmp_path / "model", "-o", tmp_path / name, "--freeze")
        assert ("starts several times slower" in said) == is_slow


@pytest.mark.parametrize("flags", [[], ["--store-weights=float16"]])
def test_the_tflite_converter_reads_the_checkpoint(bin_dir, flags, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(weights(WIDTH, 1200).astype(np.float16).astype(np.float32))
    tf.saved_model.save(root, str(tmp_path / "model"), traced(lambda x: {"y": x @ root.w}, SPECS[0]))
    grapline(bin_dir, "optimize", tmp_path / "model", "-o", tmp_path / "out", "--freeze", *flags)
    assert checkpoint_size(tmp_path / "out")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "out"), signature_keys=["serving_default"])
    got = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()(x=X)["y"]
    np.testing.assert_allclose(got, X @ root.w.numpy(), atol=1e-5)


def test_a_bias_that_is_kept_from_fusing_still_waits_for_its_write(bin_dir, tmp_path):
    with tf.Graph().as_default(), tf1.Session() as session:
        x, bias = tf1.placeholder(tf.float32, [None, WIDTH]), tf1.Variable(weights(WIDTH), use_resource=False)
        product = tf.reshape(x @ weights(), [-1, WIDTH])
        with tf.control_dependencies([tf1.assign_add(bias, weights(WIDTH), name="write")]):
            y = tf.nn.bias_add(product, bias._ref())
        session.run(tf1.global_variables_initializer())
        tf1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
    grapline(bin_dir, "optimize", tmp_path / "model", "-o", tmp_path / "out")
    nodes = SavedModel.FromString((tmp_path / "out/saved_model.pb").read_bytes()).meta_graphs[0].graph_def.node
    (bias_add,) = (node for node in nodes if node.op == "BiasAdd")
    assert bias_add.input[0].endswith("unfused") and "^write" in bias_add.input


def test_a_call_that_stays_has_the_control_edge_that_grappler_needs(bin_dir, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(weights())
    loop = traced(lambda x, n: tf.while_loop(lambda i, _: i < n, lambda i, h: (i + 1, h @ root.w), (0, x))[1], *SPECS)
    tf.saved_model.save(root, str(tmp_path / "model"), {"serving_default": loop, "other": loop})
    grapline(bin_dir, "optimize", tmp_path / "model", "-o", tmp_path / "out")
    nodes = SavedModel.FromString((tmp_path / "out/saved_model.pb").read_bytes()).meta_graphs[0].graph_def.node
    inner = [node.name for node in nodes if node.op == "StatefulPartitionedCall" and "/" in node.name]
    assert inner and all(any(node.op == "NoOp" and f"^{call}" in node.input for node in nodes) for call in inner)
    assert_serves_like(tmp_path / "model", tmp_path / "out")
