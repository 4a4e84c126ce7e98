"""Warm-up requests stay true. They are written with TensorFlow Serving's own messages, and replayed in TensorFlow."""

import json
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import call

if os.environ.get("CI") != "true":
    pytest.importorskip("tensorflow_serving")
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

FILE = "assets.extra/tf_serving_warmup_requests"
X = np.arange(12, dtype=np.float32).reshape(4, 3)
IDS = np.int32([0, 1, 2, 1])


class Model(tf.Module):
    def __init__(self):
        self.table = tf.Variable(np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]))
        self.calls = tf.Variable(0)

    @tf.function(
        input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.bool)]
    )
    def serve(self, x, ids, training):
        y = x + tf.gather(self.table, ids)
        return {"y": tf.where(training, -y, y), "total": tf.reduce_sum(y)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def regress(self, inputs):
        return {"outputs": tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([1], tf.float32)})["x"] * 2}

    @tf.function(input_signature=[])
    def count(self):
        return {"calls": self.calls.assign_add(1)}


def predict(signature="", outputs=(), **changes):
    log = PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = signature
    request.output_filter.extend(outputs)
    for key, value in {"x": X, "ids": IDS, "training": False, **changes}.items():
        if value is not None:
            request.inputs[key].CopyFrom(tf.make_tensor_proto(value))
    return log


def regress():
    log = PredictionLog()
    log.regress_log.request.model_spec.signature_name = "regress"
    log.regress_log.request.input.example_list.examples.add().features.feature["x"].float_list.value.append(0)
    return log


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("exported"), Model()
    tf.saved_model.save(model, folder, {"serving_default": model.serve, "regress": model.regress, "count": model.count})
    return folder


@pytest.fixture
def with_requests(exported, tmp_path):
    def make(*logs):
        shutil.copytree(exported, tmp_path / "in", dirs_exist_ok=True)
        (tmp_path / "in/assets.extra").mkdir(exist_ok=True)
        with tf.io.TFRecordWriter(str(tmp_path / "in" / FILE)) as writer:
            for log in logs:
                writer.write(log.SerializeToString())
        return tmp_path / "in"

    return make


def replay(folder):
    """Runs each request by the rules of TensorFlow Serving. Returns their signatures and inputs."""
    replayed = []
    records = list(tf.data.TFRecordDataset(str(folder / FILE)).as_numpy_iterator())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        for log in map(PredictionLog.FromString, records):
            request = getattr(log, log.WhichOneof("log_type")).request
            key = request.model_spec.signature_name or "serving_default"
            if log.HasField("regress_log"):
                inputs = {"inputs": [each.SerializeToString() for each in request.input.example_list.examples]}
                outputs = ["outputs"]
            else:
                inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
                outputs = list(request.output_filter or signatures[key].outputs)
            assert key in signatures and set(inputs) == set(signatures[key].inputs)
            feeds = {signatures[key].inputs[name].name: value for name, value in inputs.items()}
            session.run([signatures[key].outputs[name].name for name in outputs], feeds)
            replayed.append((key, inputs))
    return replayed


def optimize(bin_dir, model, *flags):
    output = model.with_name("out")
    printed = call(bin_dir / "grapline", "optimize", model, "-o", output, *flags)
    call(bin_dir / "grapline", "check", output, "--deny-warnings")
    return output, printed


@pytest.mark.parametrize("flags", [[], ["--freeze", "--target=serving"]])
def test_requests_that_still_suit_are_copied(bin_dir, with_requests, flags):
    model = with_requests(predict(), regress())
    output, _ = optimize(bin_dir, model, "--deny-warnings", "--signature=serving_default,regress", *flags)
    assert (output / FILE).read_bytes() == (model / FILE).read_bytes() and len(replay(output)) == 2


def test_they_follow_the_signatures_and_their_keys(bin_dir, with_requests):
    model = with_requests(predict(outputs=["y"]), regress())
    edits = ["--signature=serving_default", "--rename=x=pixels", "--rename=y=scores", "--bind=training=false"]
    ((key, inputs),) = replay(optimize(bin_dir, model, *edits, "--deny-warnings", "--verify")[0])
    assert key == "serving_default" and np.array_equal(inputs["pixels"], X)
    assert [key for key, _ in replay(optimize(bin_dir, model, "--rename=inputs=examples")[0])][1] == "regress"
    call(bin_dir / "grapline", "convert", model, "-o", model.with_name("one"), "--signature=regress")
    assert [key for key, _ in replay(model.with_name("one"))] == ["regress"]


@pytest.mark.parametrize(
    ("flags", "rows"),
    [(["--input=x=[2,3]", "--input=ids=[2]"], 2), (["--input=x=[6,3]"], 6), (["--bind=ids=[0,1]"], 2)],
)
def test_they_follow_new_shapes(bin_dir, with_requests, flags, rows):
    output, printed = optimize(bin_dir, with_requests(predict()), *flags, "--freeze", "--signature=serving_default")
    ((_, inputs),) = replay(output)
    assert inputs["x"].shape == (rows, 3) and "resized or made-up" in printed
    assert "--bind" in flags[0] or np.array_equal(inputs["x"][:2], X[:2])


@pytest.mark.parametrize(
    ("log", "finding"),
    [
        (predict("serving"), 'there is no signature "serving"'),
        (predict(xs=X), 'has no input "xs"'),
        (predict(ids=None), 'it lacks the input "ids"'),
        (predict(ids=np.int64(IDS)), "is int64"),
        (predict(x=X.reshape(3, 4)), "has the shape [3, 4]"),
        (predict(outputs=["z"]), 'has no output "z"'),
        (predict(ids=IDS + 5), "Gather"),
        (PredictionLog(), "it is not for Predict"),
    ],
)
def test_check_finds_a_request_that_fails(bin_dir, with_requests, log, finding):
    printed = call(bin_dir / "grapline", "check", with_requests(predict(), log), "--json", code=1, stdout=True)
    (found,) = json.loads(printed)["findings"]
    assert found["topic"] == "warm_up" and found["message"].startswith("request 2") and finding in found["message"]


def test_a_stale_or_damaged_file_is_not_shipped_silently(bin_dir, with_requests):
    model = with_requests(predict("gone"), predict())
    output, printed = optimize(bin_dir, model)
    assert "warm-up request 1 is left out" in printed and len(replay(output)) == 1
    output, _ = optimize(bin_dir, with_requests(predict(ids=IDS + 5)), "--verify")
    assert len(replay(output)) == 1
    model = with_requests(predict(), predict())
    (model / FILE).write_bytes((model / FILE).read_bytes()[:-1])
    assert "record 2 is truncated" in call(bin_dir / "grapline", "check", model, code=1)
    assert "record 2 is truncated" in call(bin_dir / "grapline", "optimize", model, "--dry-run")


def test_warm_up_writes_them_for_each_signature_that_changes_no_state(bin_dir, exported, tmp_path):
    shutil.copytree(exported, tmp_path / "in")
    output, printed = optimize(bin_dir, tmp_path / "in", "--warm-up")
    assert [key for key, _ in replay(output)] == [
        "regress",
        "serving_default",
    ] and "change the model's state" in printed
    np.savez(tmp_path / "real.npz", x=X, ids=IDS, training=False)
    output, _ = optimize(bin_dir, tmp_path / "in", "--warm-up", "--inputs", tmp_path / "real.npz")
    assert np.array_equal(dict(replay(output))["serving_default"]["x"], X)
    assert "SavedModel" in call(bin_dir / "grapline", "optimize", output, "-o", tmp_path / "a.pb", "--warm-up", code=2)


def test_verify_and_bench_run_on_them(bin_dir, tmp_path):
    """The two models differ only on one text, which no made-up input is."""
    secret = int(tf.strings.to_hash_bucket_fast("open sesame", 2**40))
    for name, factor in [("before", 1.0), ("after", 2.0)]:

        def serve(text, factor=factor):
            is_secret = tf.strings.to_hash_bucket_fast(text, 2**40) == secret
            return {"y": tf.where(is_secret, factor, 0.0) + tf.cast(tf.strings.length(text), tf.float32)}

        root = tf.Module()
        root.serve = tf.function(serve).get_concrete_function(tf.TensorSpec([None], tf.string, "text"))
        tf.saved_model.save(root, tmp_path / name, root.serve)
    verify = [bin_dir / "grapline", "verify", tmp_path / "before", tmp_path / "after", "--outputs-only"]
    call(*verify)
    (tmp_path / "before/assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(tmp_path / "before" / FILE)) as writer:
        writer.write(predict(x=None, ids=None, training=None, text=["open sesame"]).SerializeToString())
    assert "warm-up request" in call(*verify, code=1)
    bench = [bin_dir / "grapline", "bench", tmp_path / "before", "--tensorflow", os.path.dirname(tf.__file__)]
    assert "warm-up requests" in call(*bench)
