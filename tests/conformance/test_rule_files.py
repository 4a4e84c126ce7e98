"""The tutorial of docs/rules.md works as it is written."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf
from plugin_tools import ROOT, call, read_graph
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

PACKAGE = Path(tf.__file__).parent
TUTORIAL = (ROOT / "docs/rules.md").read_text().split("\n## ")[1]
IN_TENSORFLOW = ["--tensorflow", PACKAGE, "--plugin"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def build_kernel(library, *flags):
    links = [PACKAGE / "libtensorflow_framework.so.2", PACKAGE / "libtensorflow_cc.so.2"]
    source = ROOT / "tests/plugins/kernels/dense_gelu.cc"
    call("c++", "-std=c++17", "-shared", "-fPIC", "-I", PACKAGE / "include", source, *links, "-o", library, *flags)
    return library


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "dense_gelu.yaml").write_text(blocks("yaml")[0])
    (folder / "ops.pbtxt").write_text(blocks("protobuf")[0])
    build_kernel(folder / "libacme.so")
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(blocks("python")[0], names)
    traced = tf.function(lambda x: names["model"](x)).get_concrete_function(tf.TensorSpec([None, 16]))
    (folder / "graph.pb").write_bytes(
        convert_variables_to_constants_v2(traced).graph.as_graph_def().SerializeToString()
    )
    return folder


def test_the_tutorials_commands(bin_dir, folder):
    commands = "".join(blocks("sh")).replace("TF_DIR", str(PACKAGE)).splitlines()
    path = {"PATH": f"{bin_dir}:{os.environ['PATH']}"}
    assumed, checked, verified = (call("sh", "-c", command, cwd=folder, env=path) for command in commands)
    for printed in (assumed, verified):
        assert re.search(r"AcmeDenseGelu +0 +2", printed) and "Verified" in printed
    assert "assumed" in assumed and "assumed" not in verified
    assert "dense-gelu holds on" in checked


def test_a_graph_def_is_fused_too(bin_dir, folder):
    optimize = [bin_dir / "grapline", "optimize", "graph.pb", "-o", "out.pb", "--rules", "dense_gelu.yaml", "--verify"]
    call(*optimize, *IN_TENSORFLOW, "libacme.so", cwd=folder)
    ops = Counter(node.op for node in read_graph(folder / "out.pb").node)
    assert ops["AcmeDenseGelu"] == 2 and not ops["MatMul"] and not ops["Erfc"]


def test_a_wrong_kernel_is_caught(bin_dir, folder):
    flags = [*IN_TENSORFLOW, build_kernel(folder / "libwrong.so", "-DTANH")]
    assert "is wrong" in call(bin_dir / "grapline", "rules", "check", "dense_gelu.yaml", *flags, cwd=folder, code=1)
    optimize = [bin_dir / "grapline", "optimize", "graph.pb", "--dry-run", "--rules", "dense_gelu.yaml", "--verify"]
    call(*optimize, *flags, cwd=folder, code=1)


def test_the_sdks_example_fuses_the_same_layers(bin_dir, folder):
    plugin = ["--plugin", bin_dir / "libgrapline_example_plugin.so", "--op-defs", "ops.pbtxt"]
    call(bin_dir / "grapline", "optimize", "graph.pb", "-o", "sdk.pb", *plugin, cwd=folder)
    assert Counter(node.op for node in read_graph(folder / "sdk.pb").node)["AcmeDenseGelu"] == 2
    verify = [bin_dir / "grapline", "verify", "graph.pb", "sdk.pb", *IN_TENSORFLOW, "libacme.so"]
    call(*verify, cwd=folder)
