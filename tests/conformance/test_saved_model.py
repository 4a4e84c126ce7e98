"""An optimized SavedModel opens in both of TensorFlow's loaders, and has the values and gradients that it had."""

import numpy as np
import oracle
import pytest
import tensorflow as tf
from saved_models import LOADERS, MODELS, SPEC, X, assert_same, grapline, ops_of, save_sparse, through_session, traced
from tensorflow.python.framework import meta_graph

tf1 = tf.compat.v1


@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize("name", MODELS)
def test_values(bin_dir, saved, tmp_path, name, load):
    grapline(bin_dir, "optimize", saved(name), "-o", tmp_path / "out")
    assert_same(load(saved(name), MODELS[name][1]), load(tmp_path / "out", MODELS[name][1]))
    before, after = (oracle.read_saved_model(each).meta_graphs for each in (saved(name), tmp_path / "out"))
    assert [meta.meta_info_def.tags for meta in before] == [meta.meta_info_def.tags for meta in after]
    assert oracle.count_nodes(after[0].graph_def) < oracle.count_nodes(before[0].graph_def)
    assert {op.name for op in after[0].meta_info_def.stripped_op_list.op} == ops_of(tmp_path / "out")


@tf.custom_gradient
def clipped(x):
    y = tf.exp(tf.identity(x) / 4)
    return y, lambda dy: tf.clip_by_value(dy * y, -0.5, 0.5)


def swapping(x, w):
    return tf.add_n(tf.while_loop(lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b, a * 1.0), (0, x, x * w))[1:2])


def accumulating(x, w):
    def step(i, h, unused, rows):
        return i + 1, tf.sin(h * w), unused + 1.0, rows.write(i, h * h)

    start = (0, x, 0.0, tf.TensorArray(tf.float32, 3))
    return tf.reduce_sum(tf.while_loop(lambda i, *_: i < 3, step, start)[3].stack(), 0)


def dilated(x, w):
    image = tf.tile(tf.reshape(x * w, [1, 2, 3, 1]), [1, 3, 2, 1])
    blocks = tf.space_to_batch(image, [2, 2], [[0, 0], [0, 0]])
    return tf.batch_to_space(tf.nn.conv2d(blocks, tf.ones([2, 2, 1, 1]), 1, "VALID"), [2, 2], [[0, 0], [0, 0]])


def padded_pool(x, w):
    image = tf.pad(tf.nn.relu6(tf.reshape(x * w, [1, 2, 3, 1])), [[0, 0], [0, 1], [0, 1], [0, 0]])
    return tf.nn.max_pool2d(image, 2, 2, "VALID")


def one_loop_twice(x, w):
    loop = traced(lambda h: tf.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, tf.tanh(h * w)), (0, h))[1], SPEC)
    return loop(x) - loop(-x)


def capturing(x, a, b):
    return tf.cond(x[1, 0] > 0, lambda: x * a + tf.cos(b), lambda: x - a * b)


# Each is a function of the input and of a variable that starts as ones. X has zeros and a six.
DIFFERENTIATED = {
    "custom": lambda x, w: clipped(x * w) * 3,
    "custom in a call": lambda x, w: traced(clipped, SPEC)(x * w) * 3,
    "stopped": lambda x, w: x * tf.stop_gradient(x * w),
    "straight through": lambda x, w: x * w + tf.stop_gradient(tf.round(x * w) - x * w),
    "leaky": lambda x, w: (lambda h: tf.maximum(h, h * 0.25))(x * w),
    "capped": lambda x, w: tf.minimum(tf.nn.relu(x * w), 6.0),
    "unused piece": lambda x, w: tf.stack([x, x * w])[0],
    "smooth": lambda x, w: tf.square(tf.transpose(tf.transpose(x * 1.0)) - tf.negative(-w)),
    "branch": lambda x, w: tf.cond(x[1, 0] > 0, lambda: tf.identity(x * w), lambda: x),
    "branch with two results": lambda x, w: tf.multiply(*tf.cond(x[1, 0] > 0, lambda: (x * w,) * 2, lambda: (x, x))),
    "known branch": lambda x, w: tf.cond(tf.constant(2) > 1, lambda: x * tf.stop_gradient(x) * w, lambda: x - w),
    "loop that never runs": lambda x, w: tf.while_loop(lambda h: tf.constant(False), lambda h: [h * w], [x * w])[0],
    "swapping loop": swapping,
    "accumulating loop": accumulating,
    "a branch on a tensor and its copy": lambda x, w: capturing(x * w, x, tf.identity(x)),
    "a branch on equal tensors": lambda x, w: capturing(x * w, tf.sin(x), tf.sin(x)),
    "a branch on equal constants": lambda x, w: capturing(x * w, tf.constant(2.0), tf.constant(2.0)),
    "a branch on one argument twice": lambda x, w: traced(capturing, SPEC, SPEC, SPEC)(x * w, x, x),
    "a branch on a variable in a call": lambda x, w: traced(
        lambda h: tf.cond(h[1, 0] > 0, lambda: tf.sin(h * w), lambda: h * h), SPEC
    )(x),
    "dilated": dilated,
    "padded pool": padded_pool,
}


@pytest.fixture(scope="module")
def trainable(bin_dir, tmp_path_factory):
    """The model as it was saved, as it is optimized with every rule there is, and with its calls inlined alone."""
    folder, root = tmp_path_factory.mktemp("trainable"), tf.Module()
    root.w = tf.Variable(tf.ones([3]))
    spec = tf.TensorSpec(X.shape)

    def bound(function):
        return traced(lambda x: function(x, root.w), spec)

    root.functions = {name: bound(f) for name, f in DIFFERENTIATED.items()}
    served = [root.functions["custom"], root.functions["stopped"], bound(one_loop_twice)]
    root.serve = traced(lambda x: {"y": sum(function(x) for function in served)}, spec)
    tf.saved_model.save(root, str(folder / "in"), root.serve)
    grapline(bin_dir, "optimize", folder / "in", "-o", folder / "out", "--numerics=fast", "--set=remapping=ON")
    grapline(bin_dir, "optimize", folder / "in", "-o", folder / "inlined", "--passes=function")
    return [tf.saved_model.load(str(folder / name)) for name in ("in", "out", "inlined")]


def gradients(function, w):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nest.flatten(function(x))[0]
        loss = tf.reduce_sum(y * tf.reshape(tf.range(1.0, tf.size(y) + 1), y.shape))
    return [y, *(None if each is None else tf.convert_to_tensor(each) for each in tape.gradient(loss, [x, w]))]


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_gradients_on_a_tape(trainable, name):
    before, *others = (gradients(model.functions[name], model.w) for model in trainable)
    for after in others:
        assert_same(before, after)


def test_a_custom_gradient_is_the_one_that_was_written(trainable):
    after = trainable[1]
    np.testing.assert_allclose(gradients(after.functions["custom"], after.w)[1], np.full(X.shape, 0.5))
    assert_same(*(gradients(model.signatures["serving_default"], model.w) for model in trainable[:2]))


@pytest.mark.parametrize("name", ["references", "resources"])
def test_gradients_of_a_tf1_graph(bin_dir, saved, tmp_path, name):
    def run(folder):
        with tf.Graph().as_default() as graph, tf1.Session(config=oracle.plain_config()) as session:
            signature = tf1.saved_model.loader.load(session, ["serve"], str(folder)).signature_def["serving_default"]
            x, n, y = (
                graph.get_tensor_by_name(info.name)
                for info in (*map(signature.inputs.get, "xn"), signature.outputs["y"])
            )
            wanted = [tf.convert_to_tensor(each) for each in tf1.gradients(y, [x, *tf1.trainable_variables()])]
            results = [session.run(wanted, {x: X, n: count}) for count in (1, 4)]
            tf1.train.Saver().save(session, str(tmp_path / "again"), write_meta_graph=False)
            return results

    grapline(bin_dir, "optimize", saved(name), "-o", tmp_path / "out")
    tf1.disable_control_flow_v2()
    try:
        assert_same(run(saved(name)), run(tmp_path / "out"))
    finally:
        tf1.enable_control_flow_v2()


def test_the_result_can_be_saved_again(bin_dir, saved, tmp_path):
    grapline(bin_dir, "optimize", saved("control flow"), "-o", tmp_path / "out")
    loaded = tf.saved_model.load(str(tmp_path / "out"))
    tf.saved_model.save(loaded, str(tmp_path / "again"), {"serving_default": loaded.serve})
    calls = MODELS["control flow"][1]
    assert_same(through_session(saved("control flow"), calls), through_session(tmp_path / "again", calls))


def test_tags_and_signatures_narrow_the_model(bin_dir, saved, tmp_path):
    grapline(bin_dir, "optimize", saved("resources"), "-o", tmp_path / "train", "--tags", "cpu,train")
    assert len(oracle.read_saved_model(tmp_path / "train").meta_graphs) == 1
    calls, tags = [("learn", {"x": X})] * 2, ("train", "cpu")
    assert_same(through_session(saved("resources"), calls, tags), through_session(tmp_path / "train", calls, tags))

    grapline(bin_dir, "optimize", saved("state"), "-o", tmp_path / "one", "--signature", "total")
    assert list(tf.saved_model.load(str(tmp_path / "one")).signatures) == ["total"]
    assert through_session(tmp_path / "one", [("total", {})]) == [{"total": 10.0}]


def test_sparse_and_composite_signatures(bin_dir, tmp_path):
    save_sparse(tmp_path / "in")
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out")
    serve = tf.saved_model.load(str(tmp_path / "out")).signatures["serving_default"]
    indices, shape = tf.constant([[0, 1], [2, 0]], tf.int64), tf.constant([3, 2], tf.int64)
    result = serve(in_indices=indices, in_values=tf.constant([1.0, 2.0]), in_dense_shape=shape)
    assert result["out"].to_list() == [[3.0], [], [6.0]]


def test_text_and_meta_graphs_are_what_tensorflow_reads(bin_dir, saved, tmp_path):
    source, calls = saved("references"), MODELS["references"][1]
    grapline(bin_dir, "convert", source, "-o", tmp_path / "text", "--format", "saved-model-text")
    assert_same(through_session(source, calls), through_session(tmp_path / "text", calls))
    grapline(bin_dir, "convert", tmp_path / "text/saved_model.pbtxt", "-o", tmp_path / "binary")
    assert oracle.read_saved_model(tmp_path / "binary") == oracle.read_saved_model(source)

    grapline(bin_dir, "convert", source, "-o", tmp_path / "in.meta", "--tags", "serve")
    grapline(bin_dir, "optimize", tmp_path / "in.meta", "-o", tmp_path / "out.meta")
    meta = meta_graph.read_meta_graph_file(str(tmp_path / "out.meta"))
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.train.import_meta_graph(meta).restore(session, str(source / "variables/variables"))
        session.run(tf1.local_variables_initializer())
        y = session.run(meta.signature_def["serving_default"].outputs["y"].name, {"x:0": X, "n:0": 5})
    assert_same(through_session(source, calls)[2]["y"], y)
