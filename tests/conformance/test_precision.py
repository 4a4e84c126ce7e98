"""`--precision`, its error budget, and RewriterConfig's `auto_mixed_precision*` fields."""

from pathlib import Path

import numpy as np
import oracle
import pytest
import tensorflow as tf
from plugin_tools import call
from report_models import report
from saved_models import LOADERS, grapline, ops_of, through_python, through_session, traced
from test_report import Rendered, valid

pytestmark = pytest.mark.usefixtures("with_grappler")

tf1 = tf.compat.v1
PACKAGE = Path(tf.__file__).parent
RNG = np.random.default_rng(0)
KERNEL = "_FusedQuantizedConv2D"
TOLERANCES = {"int8": 0.04, "bfloat16": 0.03, "float16": 0.004}


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def weights(*shape):
    return normal(*shape) / np.float32(np.prod(shape[:-1]) ** 0.5)


def conv(x, shape, stride=1, padding="SAME"):
    return tf.nn.conv2d(x, weights(*shape), stride, padding)


def residual(x):
    x = tf.nn.relu(tf.nn.bias_add(conv(x, [3, 3, 64, 64]), normal(64)))
    pooled = tf.nn.max_pool2d(x + tf.nn.depthwise_conv2d(x, weights(3, 3, 64, 1), [1] * 4, "SAME") * 0.5, 2, 2, "SAME")
    joined = tf.concat([pooled, tf.nn.relu6(pooled)[:, ::-1]], 3)
    return conv(tf.transpose(tf.pad(joined, [[0, 0], [1, 1], [0, 0], [0, 0]]), [0, 2, 1, 3]), [3, 3, 128, 64])


def gelu_block(x):
    return tf.nn.gelu(tf.nn.bias_add(x @ weights(384, 512), normal(512))) @ weights(512, 384)


IMAGE, ROWS = [3, 9, 8, 64], [3, 384]
# By name: the shape of an input, the model, and its number of layers.
LAYERS = {
    "matmul": (ROWS, lambda x: x @ weights(384, 400), 1),
    "transposed": (ROWS, lambda x: tf.matmul(x, weights(384, 400).T, transpose_b=True), 1),
    "long sums": ([3, 4096], lambda x: tf.abs(x) @ np.abs(weights(4096, 128)), 1),
    "batch": ([3, 5, 384], lambda x: x @ weights(384, 400), 1),
    "heads": ([3, 5, 384], lambda x: tf.einsum("abc,cde->abde", x, normal(384, 12, 32)), 1),
    "joined heads": ([3, 5, 12, 32], lambda x: tf.einsum("abcd,edc->abe", x, normal(384, 32, 12)), 1),
    "gelu": (ROWS, gelu_block, 2),
    "shared": (ROWS, lambda x: x @ weights(384, 384) * (x @ weights(384, 384)), 2),
    "outliers": (ROWS, lambda x: x * np.where(np.arange(384) % 99, 1, 80) @ weights(384, 384), 1),
    "offset": ([3, 5, 384], lambda x: tf.einsum("abc,cd->abd", x + 30 * normal(384), weights(384, 384)), 1),
    "rows": (ROWS, lambda x: tf.gather(normal(2000, 64), tf.cast(tf.abs(x[:, :6]) * 50, tf.int32) % 2000), 1),
    "columns": (ROWS, lambda x: tf.gather(normal(64, 2000), tf.cast(x[:, 0] > 0, tf.int64), axis=1)[:1], 1),
    "same": (IMAGE, lambda x: conv(x, [3, 3, 64, 64]), 1),
    "strided": (IMAGE, lambda x: conv(x, [4, 3, 64, 128], 2), 1),
    "strided after relu": (IMAGE, lambda x: conv(tf.nn.relu(x), [4, 3, 64, 128], 2), 1),
    "explicit": (IMAGE, lambda x: conv(x, [3, 3, 64, 64], 1, [[0, 0], [2, 0], [1, 3], [0, 0]]), 1),
    "residual": (IMAGE, residual, 2),
}


def graph_of(name, folder):
    shape, body, _ = LAYERS[name]
    with tf.Graph().as_default() as graph:
        tf.identity(body(tf1.placeholder(tf.float32, [None, *shape[1:]], "x")), "y")
    (folder / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "in.pb"


def results(path, *inputs):
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.import_graph_def(oracle.read_graph(path), name="")
        return [session.run("y:0", {"x:0": x}) for x in inputs]


def error(want, got):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    return np.abs(got - want).max() / np.abs(want).max()


def lowered(model, output, *flags, code=0):
    return valid(report(output.with_name("r.json"), model, "-o", output, *flags, code=code))["precision"]


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_layer_is_close_and_the_engine_agrees(bin_dir, name, precision, tmp_path):
    model, output, x = graph_of(name, tmp_path), tmp_path / "out.pb", normal(*LAYERS[name][0])
    flags = ["--fetch=y", f"--precision={precision}", "--verify", "--skip=linear,read-rows"]
    assert lowered(model, output, *flags)["converted_layers"] == LAYERS[name][2]
    (want, want_empty), (got, got_empty) = (results(path, x, x[:0]) for path in (model, output))
    assert 0 < error(want, got) < TOLERANCES[precision]
    assert got_empty.shape == want_empty.shape
    np.save(tmp_path / "x.npy", x)
    grapline(bin_dir, "run", output, "--fetch=y", f"--inputs=x={tmp_path}/x.npy", "-o", tmp_path / "y.npy")
    assert error(got, np.load(tmp_path / "y.npy")) < TOLERANCES[precision] / 2


@pytest.mark.parametrize("name", ["gelu", "same"])
def test_int8_results_do_not_depend_on_the_other_rows(name, tmp_path):
    lowered(graph_of(name, tmp_path), output := tmp_path / "out.pb", "--fetch=y", "--precision=int8")
    x = normal(*LAYERS[name][0])
    others = np.stack([x[0], x[1] * 1e6, x[2] * np.nan, x[2] * 0])
    usual, mixed = results(output, x, others)
    np.testing.assert_array_equal(mixed[0], usual[0])
    assert np.isfinite(mixed[[1, 3]]).all() and np.isnan(mixed[2]).all()


def test_int8_sums_do_not_saturate_without_vnni(bin_dir, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf1.placeholder(tf.float32, [None, 512], "x"), 1 + weights(512, 512) / 1e3, name="y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    lowered(tmp_path / "in.pb", tmp_path / "out.pb", "--fetch=y", "--precision=int8")
    np.save(tmp_path / "x.npy", np.ones([2, 512], np.float32))
    command = [bin_dir / "grapline", "run", tmp_path / "out.pb", f"--inputs=x={tmp_path}/x.npy", "--fetch=y"]
    call(*command, "--tensorflow", PACKAGE, "-o", tmp_path / "y.npy", env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), 512, rtol=1e-3)


def test_layers_share_their_input_and_chains_need_few_casts(tmp_path):
    def count(name, precision, op):
        lowered(graph_of(name, tmp_path), tmp_path / "out.pb", "--fetch=y", f"--precision={precision}")
        return sum(node.op == op for node in oracle.read_graph(tmp_path / "out.pb").node)

    assert (count("shared", "int8", "Max"), count("shared", "int8", KERNEL)) == (1, 1)
    assert count("residual", "bfloat16", "Cast") == 2


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """Only the layer `difference` is harmful: its large columns cancel."""
    folder, root, shared = tmp_path_factory.mktemp("fragile") / "model", tf.Module(), weights(1024, 256) * 50
    root.w = [tf.Variable(weights(1024, 1024)), tf.Variable(weights(1024, 1024))]
    root.last = tf.Variable(np.hstack([shared + weights(1024, 256), shared]))
    root.bias = tf.Variable(normal(1024))

    def serve(x):
        x = tf.nn.relu(tf.nn.bias_add(tf.matmul(x, root.w[0], name="first"), root.bias))
        both = tf.matmul(tf.matmul(x, root.w[1], name="second"), root.last, name="difference")
        return {"y": both[:, :256] - both[:, 256:]}

    root.serve = traced(serve, tf.TensorSpec([None, 1024], name="x"))
    tf.saved_model.save(root, str(folder), root.serve)
    return folder


CALLS = [("serving_default", {"x": normal(4, 1024)})]


@pytest.mark.parametrize("flags", [[], ["--target=serving", "--set=remapping=ON"], ["--tensorflow", PACKAGE]])
def test_the_budget_keeps_only_the_harmful_layer(bin_dir, fragile, flags, tmp_path):
    found = lowered(fragile, output := tmp_path / "out", "--freeze", "--precision=int8", "--verify", *flags)
    (kept,) = found["float_layers"]
    assert kept["name"].endswith("difference") and kept["error"] > found["max_error"] > found["accuracy"]["error"]
    assert (found["converted_layers"], found["made_up_inputs"]) == (2, ["x"])
    assert (output / "saved_model.pb").stat().st_size < 100_000
    grapline(bin_dir, "optimize", output, "-o", tmp_path / "again", "--freeze", "--verify")
    want = through_session(fragile, CALLS)[0]["y"]
    for load, folder in [*((load, output) for load in LOADERS), (through_session, tmp_path / "again")]:
        assert 0 < error(want, load(folder, CALLS)[0]["y"]) < found["max_error"]


def test_flags_override_the_budget_and_the_reports_say_why(fragile, tmp_path):
    np.savez(tmp_path / "in.npz", **CALLS[0][1])
    others = [f"--report={tmp_path}/r.md", f"--report={tmp_path}/r.html", f"--inputs={tmp_path}/in.npz"]
    flags = ["--freeze", "--precision=int8", "--max-error=inf", "--keep-float=*first", *others]
    found = lowered(fragile, tmp_path / "out", *flags)
    assert [it["name"].split("/")[-1] for it in found["float_layers"]] == ["first"]
    assert (found["max_error"], found["runs"], found["made_up_inputs"]) == (None, 1, [])
    want, got = (through_session(folder, CALLS)[0]["y"] for folder in (fragile, tmp_path / "out"))
    assert found["accuracy"]["error"] == pytest.approx(error(want, got), rel=0.2)
    for name in ("r.md", "r.html"):
        text = Rendered((tmp_path / name).read_text()).text
        assert "--keep-float names it" in text and "top class agrees" in text


def test_the_same_flags_give_the_same_bytes(fragile, tmp_path):
    for name in "12":
        lowered(fragile, tmp_path / name, "--freeze", "--precision=int8", f"--threads={name}")
    first, second = ([it.read_bytes() for it in sorted((tmp_path / name).rglob("*.*"))] for name in "12")
    assert first == second


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--freeze --precision=int8 --max-error=1e-6", 1, "cannot meet --max-error"),
        ("--precision=int8", 2, "add --freeze"),
        ("--freeze --precision=int8 --target=tf1.15", 2, "has no kernels"),
        ("--freeze --precision=bfloat16 --target=opencv", 2, "has no kernels"),
        ("--freeze --precision=int8 --set-device=/gpu:0", 2, "only for a CPU"),
        ("--freeze --precision=int8 --keep-float=third", 2, "second"),
        ("--freeze --precision=int8 --max-error=-1", 2, "non-negative"),
        ("--freeze --precision=float16 --store-weights=int8", 2, "leave out --store-weights"),
        ("--freeze --max-error=0.1", 2, "need --precision"),
    ],
)
def test_what_cannot_be_done_writes_nothing(bin_dir, fragile, flags, code, cause, tmp_path):
    assert cause in grapline(bin_dir, "optimize", fragile, "-o", tmp_path / "out", *flags.split(), code=code)
    assert not (tmp_path / "out").exists()


def test_dropout_is_no_error_in_tensorflow(bin_dir, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.nn.dropout(tf1.placeholder(tf.float32, [None, 384], "x"), 0.5), weights(384, 384), name="y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = ["--dry-run", "--fetch=y", "--precision=int8", "--verify", "--tensorflow", PACKAGE]
    assert "that is in float32; in int8" in grapline(bin_dir, "optimize", tmp_path / "in.pb", *flags)


def test_a_model_that_cannot_be_run_is_converted_only_without_a_bound(bin_dir, tmp_path):
    graph = oracle.read_graph(graph_of("matmul", tmp_path))
    graph.node.add(name="z", op="Custom", input=["y"])
    (tmp_path / "in.pb").write_bytes(graph.SerializeToString())
    command = ["optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb", "--fetch=z", "--precision=int8"]
    assert "--max-error inf" in grapline(bin_dir, *command, code=4)
    assert "not measured" in grapline(bin_dir, *command, "--max-error=inf")
    assert KERNEL in ops_of(tmp_path / "out.pb")


@pytest.mark.parametrize(
    ("flags", "precision", "count"),
    [
        ("--set=auto_mixed_precision_onednn_bfloat16=ON", "bfloat16", 1),
        ("--set=auto_mixed_precision_mkl=ON --set=auto_mixed_precision=ON", "bfloat16", 1),
        ("--passes=constfold,auto_mixed_precision_cpu", "float16", 1),
        ("--set=auto_mixed_precision=ON", "float16", 0),
        ("--set=auto_mixed_precision=ON --device=GPU", "float16", 1),
    ],
)
def test_grapplers_fields_convert_the_layers_of_their_devices(flags, precision, count, tmp_path):
    found = lowered(graph_of("matmul", tmp_path), tmp_path / "out.pb", "--fetch=y", *flags.split())
    assert (found["precision"], found["converted_layers"]) == (precision, count)


def test_a_trainable_model_is_converted_for_both_loaders_and_keeps_its_gradients(fragile, tmp_path):
    lowered(fragile, output := tmp_path / "out", "--set=auto_mixed_precision_onednn_bfloat16=ON", "--verify")
    want = through_session(fragile, CALLS)[0]["y"]
    for load in (through_session, through_python):
        assert 1e-4 < error(want, load(output, CALLS)[0]["y"]) < 0.04

    def gradient(folder):
        loaded = tf.saved_model.load(str(folder))
        with tf.GradientTape() as tape:
            y = loaded.serve(CALLS[0][1]["x"])["y"]
        return tape.gradient(y, loaded.w[1]).numpy()

    assert error(gradient(fragile), gradient(output)) < 0.04
