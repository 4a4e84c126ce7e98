"""`grapline check` finds what TensorFlow refuses and nothing else, and `grapline diff` reads what it writes."""

import subprocess
from pathlib import Path

import pytest
import saved_models
import tensorflow as tf
from executables import BIN_DIR
from google.protobuf import text_format
from oracle import plain_config

tf1 = tf.compat.v1
SOUND, *FAULTS = (Path(__file__).parents[2] / "cli/tests/data/faults.txt").read_text().split("\n== ")


def grapline(*arguments):
    return subprocess.run([BIN_DIR / "grapline", *arguments], capture_output=True, text=True)


def runs(text):
    graph_def = text_format.Merge(text, tf1.GraphDef())
    try:
        with tf.Graph().as_default() as graph, tf1.Session(config=plain_config()) as session:
            tf1.import_graph_def(graph_def, name="")
            node = graph.get_operation_by_name("y")
            session.run([node, *node.outputs])
    except (ValueError, tf.errors.OpError):
        return False
    return True


@pytest.mark.parametrize("case", FAULTS, ids=range(len(FAULTS)))
def test_tensorflow_refuses_each_finding_and_no_warning(case):
    expected, nodes = case.split("\n", 1)
    assert runs(SOUND + nodes) == expected.startswith("warning: "), expected


@pytest.mark.parametrize(
    "fields",
    [
        *(f"}} versions {{ min_consumer: {tf.version.GRAPH_DEF_VERSION + step}" for step in (0, 1)),
        *(f"}} versions {{ bad_consumers: {tf.version.GRAPH_DEF_VERSION + step}" for step in (0, 1)),
        *(f'device: "{device}"' for device in ("CPU:0", "CPU", "CPU:*")),
    ],
)
def test_versions_and_devices_are_judged_as_tensorflow_does(fields, tmp_path):
    text = f'node {{ name: "y" op: "NoOp" {fields} }}'
    (tmp_path / "in.pbtxt").write_text(text)
    assert grapline("check", tmp_path / "in.pbtxt").returncode == int(not runs(text))


@pytest.mark.parametrize("name", saved_models.MODELS)
def test_what_tensorflow_saves_has_no_finding_and_equals_its_text(name, saved, tmp_path):
    for arguments in [
        ("check", saved(name)),
        ("convert", saved(name), "-o", tmp_path / "text", "--format", "saved-model-text"),
        ("diff", saved(name), tmp_path / "text"),
    ]:
        run = grapline(*arguments)
        assert run.returncode == 0, run.stdout + run.stderr


def test_a_second_export_differs_in_the_variable_that_was_trained(tmp_path):
    root = tf.Module()
    root.kernel, root.bias = tf.Variable(tf.ones([3, 4])), tf.Variable(tf.zeros([4]))
    tf.saved_model.save(root, str(tmp_path / "before"))
    root.kernel[1, 2].assign(1.25)
    tf.saved_model.save(root, str(tmp_path / "after"))
    run = grapline("diff", tmp_path / "before", tmp_path / "after")
    assert run.returncode == 1
    line = "~ kernel (variable)  float32[3,4], 1 of 12 values differs, by at most 0.25 (the largest was 1)"
    assert f"Variables: 1 changed\n  {line}\n" in run.stdout
