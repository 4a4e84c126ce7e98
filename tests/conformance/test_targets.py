"""A model that `--target` accepts loads in that consumer, and gives TensorFlow's results."""

import os
import re
import subprocess
from pathlib import Path

import cv2
import keras
import numpy as np
import oracle
import pytest
import tensorflow as tf
from saved_models import MODELS, X, assert_same, grapline, ops_of, through_python, through_session, traced

PROFILE = (Path(__file__).parents[2] / "optimizer/target/profiles/opencv.yaml").read_text()
IMAGE = np.random.default_rng(0).uniform(-1, 1, (2, 17, 16, 3)).astype(np.float32)
TENSORFLOW_1 = os.environ.get("GRAPLINE_TF1_PYTHON")


def small_mobilenet():
    """One block of each kind that MobileNetV2 has, with its padding, shortcut and head."""
    keras.utils.set_random_seed(0)
    layers = keras.layers

    def normalized(x, is_linear=False):
        spread = {f"{part}_initializer": keras.initializers.RandomUniform(0.5, 1.5) for part in ("gamma", "beta")}
        x = layers.BatchNormalization(moving_mean_initializer="random_normal", **spread)(x)
        return x if is_linear else layers.ReLU(6.0)(x)

    def block(x, stride):
        x = normalized(layers.Conv2D(128, 1, use_bias=False)(x))
        x = layers.ZeroPadding2D(((1, 1), (0, 1)))(x) if stride == 2 else x
        x = normalized(layers.DepthwiseConv2D(3, stride, "valid" if stride == 2 else "same", use_bias=False)(x))
        return normalized(layers.Conv2D(16, 1, use_bias=False)(x), is_linear=True)

    image = keras.Input(IMAGE.shape[1:], name="x")
    x = block(normalized(layers.Conv2D(16, 3, padding="same", use_bias=False)(image)), 2)
    x = layers.GlobalAveragePooling2D()(x + block(x, 1))
    return keras.Model(image, layers.Dense(5, activation="softmax")(layers.Dropout(0.5)(x)))


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mobilenet") / "model"
    small_mobilenet().export(folder, verbose=False)
    return folder, through_python(folder, [("serving_default", {"x": IMAGE})])[0]["output_0"]


def through_opencv(path, image):
    net = cv2.dnn.readNetFromTensorflow(str(path))
    net.setInput(np.ascontiguousarray(image.transpose(0, 3, 1, 2)))
    result = net.forward()
    return result.transpose(0, 2, 3, 1) if result.ndim == 4 else result


def test_opencv_runs_a_frozen_mobilenet(bin_dir, mobilenet, tmp_path):
    grapline(bin_dir, "optimize", mobilenet[0], "-o", tmp_path / "out.pb", "--freeze", "--target=opencv")
    assert_same(mobilenet[1], through_opencv(tmp_path / "out.pb", IMAGE))


def test_opencv_and_tensorflow_agree_on_weights_of_8_bits(bin_dir, mobilenet, tmp_path):
    flags = ["--freeze", "--target=opencv", "--store-weights=int8", "--strip-default-attrs"]
    grapline(bin_dir, "optimize", mobilenet[0], "-o", tmp_path / "out.pb", *flags)
    assert "Dequantize" in ops_of(tmp_path / "out.pb")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(oracle.read_graph(tmp_path / "out.pb"), name="")
        rounded = session.run("output_0:0", {"x:0": IMAGE})
    np.testing.assert_allclose(through_opencv(tmp_path / "out.pb", IMAGE), rounded, atol=1e-5)
    np.testing.assert_allclose(rounded, mobilenet[1], atol=0.05)


def weights(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)


def pooled(x):
    return tf.reduce_mean(x, [1, 2], keepdims=True)


# OpenCV would load most of these as they are written, and give other numbers.
LAYERS = {
    "dilation": lambda x: tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 3, 3, 4), 1, "SAME", dilations=3), weights(4)),
    "dilation with uneven padding": lambda x: tf.nn.conv2d(x, weights(2, 2, 3, 4), 1, "SAME", dilations=3),
    "constant minus tensor": lambda x: 0.5 - tf.tanh(-x),
    "clipping": lambda x: tf.clip_by_value(x, -0.1, 0.2) + tf.maximum(x, 0.1),
    "transposed weights": lambda x: tf.matmul(tf.reduce_mean(x, [1, 2]), weights(4, 3), transpose_b=True),
    "default attrs": lambda x: tf.nn.leaky_relu(tf.nn.max_pool2d(x, 2, 2, "VALID")),
    "uniform weights": lambda x: tf.nn.conv2d(x, tf.fill([3, 3, 3, 64], 0.25), 1, "SAME"),
    "flatten": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]) @ weights(16 * 15 * 3, 2),
    "softmax of an image": tf.nn.softmax,
    "squeeze": lambda x: tf.squeeze(pooled(x)) @ weights(3, 2),
    "squeeze and excite": lambda x: x * tf.sigmoid(pooled(x)),
}


def function_of(op):
    (operand, _) = op.__signature__.parameters
    return lambda x: op(**{operand: x * 0.4 + (1.5 if op is tf.raw_ops.Acosh else 0.5)})


# Each op of the profile that takes just one tensor and a name.
for name in re.findall(r"- (\w+): \{T: \[float32, float16\]\}", PROFILE):
    if name != "AddN" and len(getattr(tf.raw_ops, name).__signature__.parameters) == 2:
        LAYERS[name] = function_of(getattr(tf.raw_ops, name))


@pytest.mark.parametrize("name", LAYERS)
def test_opencv_computes_what_tensorflow_does(bin_dir, tmp_path, name):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, IMAGE.shape, name="x")
        want = session.run(tf.identity(LAYERS[name](tf.nn.avg_pool2d(x, 2, 1, "VALID")), name="y"), {x: IMAGE})
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = ["--fetch=y", "--target=opencv", "--strip-default-attrs"]
    # Without axes, it would squeeze a batch of one too.
    flags += ["--fixed-batch"] * (name == "squeeze")
    grapline(bin_dir, "optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb", *flags)
    np.testing.assert_allclose(through_opencv(tmp_path / "out.pb", IMAGE), want, rtol=1e-4, atol=1e-4)


def traced_graph(path, build, dtype=tf.float32):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.compat.v1.placeholder(dtype, (1, 4, 4, 4), name="x")), name="y")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


NEW_IN_TENSORFLOW_2 = {
    "groups": lambda x: tf.nn.conv2d(x, weights(3, 3, 2, 6), 1, "SAME"),
    "negative perm": lambda x: tf.raw_ops.Transpose(x=x, perm=[0, -1, 1, 2]),
    "two sizes": lambda x: tf.raw_ops.Conv2DBackpropInput(
        input_sizes=[8, 7], filter=weights(3, 3, 2, 4), out_backprop=x, strides=[1, 2, 2, 1], padding="SAME"
    ),
}
RUN_GRAPH = """
import sys, numpy as np, tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    tf.import_graph_def(tf.GraphDef.FromString(open(sys.argv[1], "rb").read()), name="")
    np.save(sys.argv[3], session.run("y:0", {"x:0": np.load(sys.argv[2])}))
"""


@pytest.mark.skipif(not TENSORFLOW_1, reason="GRAPLINE_TF1_PYTHON does not name a Python with TensorFlow 1.15")
@pytest.mark.parametrize("name", NEW_IN_TENSORFLOW_2)
def test_tensorflow_1_runs_what_was_lowered_for_it(bin_dir, tmp_path, name):
    model, build = tmp_path / "in.pb", NEW_IN_TENSORFLOW_2[name]
    grapline(bin_dir, "optimize", traced_graph(model, build), "-o", tmp_path / "out.pb", "--target=tf1.15")
    np.save(tmp_path / "x.npy", weights(1, 4, 4, 4))
    paths = [tmp_path / name for name in ("out.pb", "x.npy", "y.npy")]
    subprocess.run([TENSORFLOW_1, "-c", RUN_GRAPH, *paths], check=True)
    np.testing.assert_allclose(np.load(paths[2]), build(weights(1, 4, 4, 4)), atol=1e-5)


@pytest.mark.parametrize(
    ("build", "dtype", "reason"),
    [
        (tf.tanh, tf.bfloat16, "(Tanh): T is bfloat16"),
        (tf.nn.softmax, tf.bfloat16, "(Softmax): T is bfloat16"),
        (lambda x: tf.nn.conv2d(x, x, 1, "SAME"), tf.bfloat16, "(Conv2D): T is bfloat16"),
        (
            lambda x: tf.slice(tf.reshape(x, [1, 1, *[2] * 6]), [0] * 8, [1] * 8),
            tf.float32,
            "(Slice): the target takes",
        ),
    ],
)
def test_what_tensorflow_1_has_no_kernel_for_is_refused(bin_dir, tmp_path, build, dtype, reason):
    model = traced_graph(tmp_path / "in.pb", build, dtype)
    command = [bin_dir / "grapline", "optimize", model, "-o", tmp_path / "out.pb", "--target=tf1.15"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, reason in done.stderr) == (1, True), done.stderr


def test_a_saved_model_is_lowered_in_its_functions_too(bin_dir, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(weights(1, 3, 2))
    root.f = traced(lambda x: tf.raw_ops.BatchMatMulV3(x=x[None], y=root.w, Tout=tf.float32), tf.TensorSpec([None, 3]))
    tf.saved_model.save(root, tmp_path / "in", root.f)
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--target=tf1.15")
    assert "BatchMatMulV3" not in ops_of(tmp_path / "out")
    loaded = tf.saved_model.load(tmp_path / "out")
    assert_same(root.f(X).numpy(), loaded.f(X).numpy())


RUN_IN_TENSORFLOW_1 = """
import sys, numpy as np, tensorflow as tf
with tf.Session() as session:
    signature = tf.saved_model.loader.load(session, ["serve"], sys.argv[1]).signature_def["serving_default"]
    feeds = {signature.inputs[key].name: value for key, value in np.load(sys.argv[2]).items()}
    np.save(sys.argv[3], session.run(signature.outputs["looped"].name, feeds))
"""


@pytest.mark.skipif(not TENSORFLOW_1, reason="GRAPLINE_TF1_PYTHON does not name a Python with TensorFlow 1.15")
def test_tensorflow_1_runs_a_model_of_tensorflow_2(bin_dir, saved, tmp_path):
    grapline(bin_dir, "optimize", saved("control flow"), "-o", tmp_path / "out", "--freeze", "--target=tf1.15")
    call = MODELS["control flow"][1][-1]
    np.savez(tmp_path / "feeds.npz", **call[1])
    paths = [tmp_path / name for name in ("out", "feeds.npz", "result.npy")]
    subprocess.run([TENSORFLOW_1, "-c", RUN_IN_TENSORFLOW_1, *paths], check=True)
    assert_same(through_session(saved("control flow"), [call])[0]["looped"], np.load(paths[2]))
