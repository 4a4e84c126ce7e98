"""TensorFlow loads what `--bind`, `--input`, `--rename` and `--store-weights` make, and it computes what it should."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import oracle
import pytest
import tensorflow as tf
from saved_models import LOADERS, WORDS, X, assert_same, grapline, ops_of, through_session, traced

tf1 = tf.compat.v1
TRAINING_OPS = {"RandomUniform", "Switch", "Merge", "If", "StatelessIf", "AssignSub", "AssignSubVariableOp", "Floor"}
FREEZING = pytest.mark.parametrize("freeze", [[], ["--freeze"]], ids=["trainable", "frozen"])


@contextlib.contextmanager
def tf1_session():
    tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
            yield session
    finally:
        tf1.enable_control_flow_v2()


def run_graph(path, fetches, feeds):
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        tf.import_graph_def(oracle.read_graph(path), name="")
        return session.run(fetches, feeds)


def weights(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


def centered(x, average, is_training):
    """Updates a variable in one branch, as a batch norm does."""

    def train():
        with tf.control_dependencies([average.assign_sub(0.5 * (average - tf.reduce_mean(x, 0)))]):
            return x - tf.reduce_mean(x, 0)

    return tf.cond(is_training, train, lambda: x - average)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("source", ["model.meta", "model.pb"])
def test_a_training_graph_is_bound_cut_and_frozen(bin_dir, tmp_path, source, use_resource):
    with tf1_session() as session:
        rows = tf1.data.make_one_shot_iterator(tf.data.Dataset.from_tensors((np.int32([1, 2]), X)))
        _, x = rows.get_next()
        is_training = tf1.placeholder_with_default(True, [], name="is_training")
        keep = tf1.placeholder(tf.float32, name="keep")
        w, average = (tf1.Variable(weights(3), name=name, use_resource=use_resource) for name in ("w", "average"))
        hidden = centered(x * w, average, is_training)
        hidden = hidden / keep * tf.floor(keep + tf.random.uniform(tf.raw_ops.Shape(input=hidden)))
        y = tf.tanh(tf1.nn.dropout(hidden, keep_prob=tf.reshape(keep, []), noise_shape=[3]), name="y")
        tf1.train.GradientDescentOptimizer(0.1).minimize(y, var_list=[w])
        session.run(tf1.global_variables_initializer())
        tf1.train.Saver().save(session, str(tmp_path / "model"))
        (tmp_path / "model.pb").write_bytes(session.graph_def.SerializeToString())
        want = session.run(y, {x: X, is_training: False, keep: 1})
    flags = ["--freeze", f"--checkpoint={tmp_path / 'model'}", "--fetch=y", "--bind=is_training=false", "--bind=keep=1"]
    flags += ["--input=IteratorGetNext:1=float32[?,3]", "--rename=IteratorGetNext:1=x", "--rename=y=scores"]
    grapline(bin_dir, "optimize", tmp_path / source, "-o", tmp_path / "out.pb", *flags)
    assert ops_of(tmp_path / "out.pb") == {"Placeholder", "Const", "Mul", "Sub", "Tanh"}
    assert_same(np.tile(want, [2, 1]), run_graph(tmp_path / "out.pb", "scores:0", {"x:0": np.tile(X, [2, 1])}))


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """TensorFlow 2, with a batch of 2, a loop, dropout, and one function under two keys."""
    root = tf.Module()
    root.w, root.average = tf.Variable(weights(3, 3)), tf.Variable(weights(3), trainable=False)

    def serve(x, rate, training):
        hidden = tf.nn.dropout(centered(x @ root.w, root.average, training), rate, noise_shape=[3])
        hidden = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, tf.tanh(h @ root.w)), (0, hidden))[1]
        return {"hidden": hidden, "total": tf.reduce_sum(hidden, 1)}

    root.serve = traced(serve, tf.TensorSpec([2, 3]), tf.TensorSpec([]), tf.TensorSpec([], tf.bool))
    folder = tmp_path_factory.mktemp("module") / "model"
    tf.saved_model.save(root, folder, {"serving_default": root.serve, "twin": root.serve})
    return folder, tf.nest.map_structure(np.array, root.serve(X, 0.0, False))


@FREEZING
@pytest.mark.parametrize("load", LOADERS)
def test_keys_of_tensorflow_2_are_bound_loosened_and_renamed(bin_dir, module, tmp_path, load, freeze):
    flags = ["--bind=training=false", "--bind=rate=0", "--input=x=float32[?,3]", "--rename=x=rows", "--rename=total=a"]
    grapline(bin_dir, "optimize", module[0], "-o", tmp_path / "out", *flags, *freeze)
    want = {"hidden": np.tile(module[1]["hidden"], [3, 1]), "a": np.tile(module[1]["total"], 3)}
    calls = [(key, {"rows": np.tile(X, [3, 1])}) for key in ("serving_default", "twin")]
    assert_same([want, want], load(tmp_path / "out", calls))
    signature = oracle.read_saved_model(tmp_path / "out").meta_graphs[0].signature_def["twin"]
    assert tf.TensorShape(signature.outputs["a"].tensor_shape).is_compatible_with([6])
    assert not freeze or not ops_of(tmp_path / "out") & {*TRAINING_OPS, "VarHandleOp"}


def test_the_objects_keep_their_gradients_and_other_functions(bin_dir, module, tmp_path):
    flags = ["--bind=serving_default_training=false", "--rename=rate=y", "--rename=x=a"]
    grapline(bin_dir, "optimize", module[0], "-o", tmp_path / "out", *flags)
    old, new = tf.saved_model.load(module[0]), tf.saved_model.load(tmp_path / "out")
    x, rate, training = tf.constant(X), tf.constant(0.0), tf.constant(False)

    def gradient(root, key, **inputs):
        with tf.GradientTape() as tape:
            total = root.signatures[key](**inputs)["total"]
        return tape.gradient(total, root.w).numpy()

    want = gradient(old, "twin", x=x, rate=rate, training=training)
    assert_same(want, gradient(new, "serving_default", a=x, y=rate))
    assert_same(want, gradient(new, "twin", a=x, y=rate, training=training))
    assert_same(module[1]["total"], new.serve(x, rate, training)["total"].numpy())
    tf.saved_model.save(new, tmp_path / "again", dict(new.signatures))


def test_a_graph_is_named_after_the_new_keys(bin_dir, module, tmp_path):
    flags = ["--freeze", "--bind=training=0", "--bind=rate=0", "--rename=serving_default_x=rows", "--rename=total=sum"]
    grapline(bin_dir, "optimize", module[0], "-o", tmp_path / "out.pb", *flags)
    assert_same(module[1]["total"], run_graph(tmp_path / "out.pb", "sum:0", {"rows:0": X}))
    assert not ops_of(tmp_path / "out.pb") & TRAINING_OPS


@FREEZING
@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize("name", ["references", "resources"])
def test_each_meta_graph_of_tensorflow_1_follows(bin_dir, saved, tmp_path, name, load, freeze):
    flags = ["--bind=n=5", "--input=x=[2,3]", "--rename=x=rows", "--rename=y=z", "--rename=text=strings"]
    flags += ["--strip-default-attrs", "--strip-debug-info", "--set-device=/cpu:0"]
    grapline(bin_dir, "optimize", saved(name), "-o", tmp_path / "out", *flags, *freeze)
    find, tags = ("find", {"words": WORDS}), ("train", "cpu")
    y, lines = through_session(saved(name), [("serving_default", {"x": X, "n": 5}), find])
    assert_same([{"z": y["y"]}, lines], load(tmp_path / "out", [("serving_default", {"rows": X}), find]))
    want = through_session(saved(name), [("learn", {"x": X})], tags)
    assert_same(want, through_session(tmp_path / "out", [("learn", {"rows": X})], tags))


def test_a_renamed_input_keeps_its_collections_and_gradients(bin_dir, saved, tmp_path):
    grapline(bin_dir, "optimize", saved("references"), "-o", tmp_path / "out", "--rename=x=rows", "--bind=n=5")

    def gradient(folder, name, feeds):
        with tf1_session() as session:
            y = tf1.saved_model.loader.load(session, ["serve"], str(folder)).signature_def["serving_default"].outputs
            y, x = map(session.graph.get_tensor_by_name, (y["y"].name, name))
            return session.run(tf.gradients(y, x), {x: X, **feeds})

    assert_same(gradient(saved("references"), "x:0", {"n:0": 5}), gradient(tmp_path / "out", "rows:0", {}))


@FREEZING
@pytest.mark.parametrize("load", LOADERS)
def test_a_signature_is_cut_behind_its_parser(bin_dir, tmp_path, load, freeze):
    with tf1_session() as session:
        text = tf1.placeholder(tf.string, [None], name="text")
        features = {"a": tf.io.FixedLenFeature([3], tf.float32), "b": tf.io.FixedLenFeature([3], tf.float32)}
        a, b = tf.io.parse_example(text, features).values()
        y = a * tf1.Variable(2.0) - b
        tf1.add_to_collection("features", b)
        session.run(tf1.global_variables_initializer())
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"examples": text}, {"y": y})
    flags = [f"--input={a.name}=float32", f"--input={b.name}=[3]", f"--rename={a.name}=a", f"--rename={b.name}=b"]
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", *flags, *freeze)
    assert_same([{"y": 2 * X - X[0]}], load(tmp_path / "out", [("serving_default", {"a": X, "b": X[0]})]))
    assert "ParseExampleV2" not in ops_of(tmp_path / "out")


@pytest.mark.parametrize(
    "dtype, text, value",
    [
        (tf.bool, "[[true], [false]]", [[True], [False]]),
        (tf.uint64, "18446744073709551615", 2**64 - 1),
        (tf.int8, "[-128]", [-128]),
        (tf.bfloat16, "[0.1, -inf]", [0.1, -np.inf]),
        (tf.float16, "nan", np.nan),
        (tf.complex128, "1.5-2j", 1.5 - 2j),
        (tf.string, '[a b, "é,"]', ["a b", "é,"]),
        (tf.float32, "[]", []),
    ],
)
def test_a_bound_value_is_the_one_that_would_be_fed(bin_dir, tmp_path, dtype, text, value):
    with tf1_session() as session:
        want = session.run(tf.identity(tf1.placeholder(dtype, name="x"), name="y"), {"x:0": value})
        (tmp_path / "in.pb").write_bytes(session.graph_def.SerializeToString())
    grapline(bin_dir, "optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb", f"--bind=x={text}")
    np.testing.assert_array_equal(run_graph(tmp_path / "out.pb", "y:0", {}), want, strict=True)


@pytest.mark.parametrize("dtype, share, tolerance", [("float16", 0.55, 2e-3), ("int8", 0.35, 5e-2)])
def test_stored_weights_are_small_and_close(bin_dir, tmp_path, dtype, share, tolerance):
    """A table, a depthwise filter whose channels differ much in size, and a matrix that a loop is handed."""
    root, sizes = tf.Module(), np.logspace(-2, 2, 128, dtype=np.float32)
    root.table, root.matrix = tf.Variable(weights(640, 128)), tf.Variable(weights(128, 128) / 12)
    root.filter = tf.Variable(weights(3, 3, 128, 1) * sizes[:, None])

    def serve(ids):
        image = tf.nn.depthwise_conv2d(tf.gather(root.table, ids)[None], root.filter, [1] * 4, "VALID")
        step = lambda i, h: (i + 1, h @ root.matrix)  # noqa: E731
        return {"y": tf.while_loop(lambda i, _: i < ids[0, 1], step, (0, tf.tanh(image[0, 0]) / sizes.clip(max=1)))[1]}

    tf.saved_model.save(root, tmp_path / "in", traced(serve, tf.TensorSpec([3, 3], tf.int32)))
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "full", "--freeze")
    said = grapline(
        bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "small", "--freeze", "--store-weights", dtype
    )
    grapline(bin_dir, "optimize", tmp_path / "small", "-o", tmp_path / "again", "--freeze", "--numerics=fast")
    full, small, again = (
        sum(path.stat().st_size for path in (tmp_path / name).rglob("*.*")) for name in ("full", "small", "again")
    )
    assert "storing 3 weights" in said and max(again, small) < share * full
    calls = [("serving_default", {"ids": np.arange(9, dtype=np.int32).reshape(3, 3)})]
    for load in LOADERS:
        want, got = (load(tmp_path / name, calls)[0]["y"] for name in ("in", "again"))
        assert 0 < np.linalg.norm(got - want) < tolerance * np.linalg.norm(want)


@pytest.mark.parametrize("load", LOADERS)
def test_generated_keys_suit_python(bin_dir: Path, tmp_path: Path, load: Callable) -> None:
    with tf1_session() as session:
        a, b, c = (tf1.placeholder(tf.float32, [], name) for name in ["in", "a-b", "a_b"])
        y = tf.add(tf.negative(a, name="class") * b, c, name="y")
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"a": a, "b": b, "c": c}, {"y": y})
        (tmp_path / "in.pb").write_bytes(session.graph_def.SerializeToString())
    for source, flags, inputs in [
        ("in.pb", ["--freeze", "--fetch=y", "--verify"], {"in_1": -2.0, "a-b_1": 3.0, "a_b": 4.0}),
        ("in", ["--input=class=[]"], {"class_1": 2.0, "b": 3.0, "c": 4.0}),
    ]:
        said = grapline(bin_dir, "optimize", tmp_path / source, "-o", tmp_path / "out", *flags)
        assert f'"{next(iter(inputs))}"' in said
        assert load(tmp_path / "out", [("serving_default", inputs)])[0]["y"] == 10


def test_a_branch_for_another_rank_still_loads(bin_dir: Path, tmp_path: Path) -> None:
    with tf1_session() as session:
        x = tf1.placeholder(tf.float32, None)
        y = tf.cond(tf.equal(tf.rank(x), 3), lambda: tf.squeeze(x, [2]), lambda: x * x)
        narrow, wide = tf.raw_ops.Switch(data=x, pred=tf.equal(tf.rank(x), 3))
        z = tf.raw_ops.Merge(inputs=[narrow, tf.squeeze(wide, [2])])[0]
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, {"y": y, "z": z})
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--input=x=[2,3]", "--verify")
    for load in LOADERS:
        assert_same([{"y": X * X, "z": X}], load(tmp_path / "out", [("serving_default", {"x": X})]))
    with tf1_session() as session:
        tf1.saved_model.loader.load(session, ["serve"], str(tmp_path / "out"))
        x, y = (session.graph.get_tensor_by_name(tensor.name) for tensor in (x, y))
        assert_same([2 * X], session.run(tf.gradients(y, x), {x: X}))
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out.pb", "--input=x=[2,3]", "--freeze")
    assert not ops_of(tmp_path / "out.pb") & {"Squeeze", "PlaceholderWithDefault"}
