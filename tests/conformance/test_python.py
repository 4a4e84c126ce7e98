"""The Python package, laid out as its wheel is, in a process that has TensorFlow."""

import importlib
import json
import os
import re
import shutil
import sys
import tomllib

import jsonschema
import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import ROOT, call, read_graph

CLASSIFIER = ROOT / "examples/classifier.pb"
IMAGE = np.random.default_rng(0).random([2, 16, 16, 3], np.float32)


@pytest.fixture(scope="module")
def grapline(bin_dir, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "python/grapline", site / "grapline")
    (site / "grapline/_native.abi3.so").symlink_to(bin_dir / "libgrapline_python.so")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site))
        patch.setenv("PATH", str(bin_dir), prepend=os.pathsep)
        yield importlib.import_module("grapline")


def in_tensorflow(graph_def):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("Identity:0", {"image:0": IMAGE})


def example_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[0]


def test_the_readmes_example(grapline, capsys):
    exec(example_of("README.md"), {})
    assert "[[13. 13.]]" in capsys.readouterr().out


def test_the_manuals_example_runs_without_tensorflow(grapline):
    script = example_of("docs/python.md") + "import sys; assert 'tensorflow' not in sys.modules"
    assert "the limit is 10" in call(sys.executable, "-c", script, cwd=ROOT)


def test_the_result_is_of_the_inputs_kind(grapline, tmp_path):
    graph_def = read_graph(CLASSIFIER)
    result = grapline.optimize(graph_def, fetch="Identity", verify=True, inputs={"image": IMAGE})
    np.testing.assert_allclose(in_tensorflow(result.model), in_tensorflow(graph_def), rtol=1e-4)
    jsonschema.validate(result.report, json.loads((ROOT / "docs/report.schema.json").read_text()))
    assert len(result.model.node) == result.report["after"]["nodes"] < len(graph_def.node)

    assert type(result.model).FromString(grapline.optimize(CLASSIFIER.read_bytes()).model) == result.model
    assert grapline.optimize(graph_def, tmp_path / "out.pbtxt").model == result.model
    assert read_graph(grapline.optimize(CLASSIFIER).model) == result.model
    assert grapline.optimize(str(CLASSIFIER), tmp_path / "out.pb").model == str(tmp_path / "out.pb")
    assert grapline.optimize(graph_def, dry_run=True).model is None
    saved = grapline.optimize(ROOT / "cli/tests/data/module", freeze=True).model
    assert tf.saved_model.load(saved).signatures


def test_the_other_commands(grapline):
    small = grapline.optimize(CLASSIFIER.read_bytes()).model
    assert grapline.inspect(small)["inputs"][0]["name"] == "image"
    assert grapline.diff(CLASSIFIER, small)["differences"] and not grapline.diff(small, small)["differences"]
    assert grapline.verify(CLASSIFIER, small, inputs=[{"image": IMAGE}] * 2)["runs"] == 2
    assert grapline.check(small, baseline=CLASSIFIER.read_bytes(), compatible=True)["findings"] == []
    for inputs in (IMAGE, {"image": IMAGE}):
        (got,) = grapline.run(small, inputs).values()
        np.testing.assert_allclose(got, in_tensorflow(read_graph(CLASSIFIER)), rtol=1e-4)
    with pytest.raises(grapline.Error, match="the limit is 3") as caught:
        grapline.check(small, max_ops=3)
    assert caught.value.exit_code == 1 and caught.value.report["findings"][0]["topic"] == "policy"
    with pytest.warns(grapline.ModelWarning, match="`embed_weights` is ignored without `freeze`"):
        grapline.optimize(small, embed_weights=True)


def test_strings_keep_their_last_zeros(grapline):
    with tf.Graph().as_default() as graph:
        text = tf.compat.v1.placeholder(tf.string, [None], "file")
        tf.identity(text + text, "twice")
    (got,) = grapline.run(graph.as_graph_def(), {"file": [b"a\0", "é", b""]}).values()
    assert got.tolist() == [b"a\0a\0", "éé".encode(), b""]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"fech": "y"}, 'did you mean "fetch"'),
        ({"numerics": "quick"}, "for `numerics`"),
        ({"max_error": 0.1}, "need `precision`"),
        ({"freeze": object()}, "`freeze` does not take"),
        ({"inputs": {"image": [None]}, "verify": True}, "`inputs` cannot be used"),
    ],
)
def test_errors_name_keywords(grapline, flags, message):
    with pytest.raises(grapline.Error, match=message) as caught:
        grapline.optimize(CLASSIFIER, **flags)
    assert caught.value.exit_code == 2 and "--" not in str(caught.value)


def test_a_plugin_runs_in_the_executable(grapline, bin_dir):
    options = {"swap_op.from": "Relu", "swap_op.to": "Elu"}
    with pytest.warns(grapline.ModelWarning):
        result = grapline.optimize(CLASSIFIER, plugin=bin_dir / "libgrapline_example_plugin.so", plugin_option=options)
    assert "Elu" in result.report["after"]["ops"]


def test_a_call_releases_the_gil(grapline, tmp_path):
    """The call cannot end until this thread has written the model."""
    os.mkfifo(tmp_path / "pipe")
    script = f"""if True:
        import grapline, threading
        thread = threading.Thread(target=lambda: print(grapline.inspect({str(tmp_path / "pipe")!r})["nodes"]))
        thread.start()
        with open({str(tmp_path / "pipe")!r}, "wb") as pipe:
            pipe.write(open({str(CLASSIFIER)!r}, "rb").read())"""
    assert int(call("timeout", 60, sys.executable, "-c", script)) == len(read_graph(CLASSIFIER).node)


@pytest.mark.parametrize("command", ["optimize", "verify", "check", "run", "inspect", "diff"])
def test_the_types_have_each_flag(grapline, bin_dir, command):
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", call(bin_dir / "grapline", command, "--help"), re.MULTILINE))
    keywords = getattr(importlib.import_module("grapline._flags"), f"{command.title()}Flags", None)
    keywords = (keywords or sys.modules["grapline._flags"].ReadFlags).__optional_keys__
    others = {"help", "quiet", "json", "all", "print-config", "output", *(["inputs"] if command == "run" else [])}
    assert {flag.replace("-", "_") for flag in flags - others} == keywords


def test_the_versions_agree(grapline):
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == grapline.__version__
