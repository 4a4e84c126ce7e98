"""AMD's and Intel's real plugins do here what they do inside TensorFlow. `.ci/vendor-venvs` installs them."""

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import call, drive, read_graph, results_of


class Vendor(NamedTuple):
    variable: str
    prefix: str
    environment: dict
    fetch: str

    @property
    def venv(self):
        if not os.environ.get(self.variable):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{self.variable} is not set")
        return Path(os.environ[self.variable]).absolute()

    @property
    def plugins(self):
        return next(self.venv.glob("lib/python3*/site-packages/tensorflow-plugins"))

    def ops_in(self, path):
        return Counter(node.op for node in read_graph(path).node if node.op.startswith(self.prefix))


AMD = Vendor("GRAPLINE_AMD_VENV", "_Zen", {"TF_ENABLE_ZENDNN_OPTS": "1"}, "y")
# Its dense layers are of use only to the process that made them.
INTEL = Vendor("GRAPLINE_INTEL_VENV", "_ITEX", {}, "features")


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "graph.pb"
    drive("network", path)
    return path


@pytest.mark.parametrize("vendor", [AMD, INTEL], ids=["AMD", "Intel"])
def test_the_same_ops_as_inside_tensorflow_and_the_original_numbers(bin_dir, tmp_path, network, vendor):
    inside = {"python": vendor.venv / "bin/python", "env": vendor.environment}
    theirs, ours, again = (tmp_path / f"{stem}.pb" for stem in ["theirs", "ours", "again"])
    drive("optimize", theirs, "--graph", network, "--fetch", vendor.fetch, **inside)
    optimize = [bin_dir / "grapline", "optimize", "--fetch", vendor.fetch, "--plugin", vendor.plugins]
    call(*optimize, network, "-o", ours, env=vendor.environment)
    assert vendor.ops_in(ours) == vendor.ops_in(theirs)
    assert vendor.ops_in(ours)[f"{vendor.prefix}FusedConv2D"] == 2
    assert not any(node.device for node in read_graph(ours).node)
    expected = results_of(network, vendor.fetch)
    np.testing.assert_allclose(results_of(ours, vendor.fetch, **inside), expected, rtol=1e-4, atol=1e-6)
    # The plugin supplies the signatures of its own ops.
    assert "unknown op" not in call(*optimize, ours, "-o", again, env=vendor.environment)


def test_amds_passes_the_check_and_needs_its_variable(bin_dir):
    check = [bin_dir / "grapline", "plugin", "check", AMD.plugins]
    assert "_ZenFusedMatMul" in call(*check, env=AMD.environment)
    assert "changed nothing" in call(*check, env={"TF_ENABLE_ZENDNN_OPTS": "0"})


def test_amds_output_is_verified_with_its_kernels_and_not_without(bin_dir, tmp_path, network):
    tensorflow, output = ["--tensorflow", AMD.plugins.with_name("tensorflow")], tmp_path / "out.pb"
    flags = ["--fetch", AMD.fetch, "--plugin", AMD.plugins, *tensorflow]
    call(bin_dir / "grapline", "optimize", network, "-o", output, "--verify", *flags, env=AMD.environment)
    assert AMD.ops_in(output)
    call(bin_dir / "grapline", "run", output, *flags, env=AMD.environment)
    for engine in [[], tensorflow]:
        assert "_Zen" in call(bin_dir / "grapline", "verify", network, output, "--fetch", AMD.fetch, *engine, code=4)


def test_another_tensorflow_is_named_as_the_cause(bin_dir):
    other = INTEL.plugins.with_name("tensorflow")
    message = call(bin_dir / "grapline", "plugin", "check", AMD.plugins, "--tensorflow", other, code=2)
    assert "TensorFlow 2.15.1" in message
    assert "does not match" in message


def test_intels_addresses_are_caught(bin_dir, tmp_path, network):
    assert 'attr "meta"' in call(bin_dir / "grapline", "plugin", "check", INTEL.plugins, code=1)
    output = tmp_path / "out.pb"
    assert 'attr "meta"' in call(
        bin_dir / "grapline", "optimize", network, "-o", output, "--plugin", INTEL.plugins, code=3
    )
    assert not output.exists()


@pytest.mark.parametrize(
    ("form", "rows"), [("erf", [4]), ("tanh", [4]), ("erf", [2, 4]), ("tanh", [2, 4]), ("erfc", [2, 4])]
)
def test_amds_is_given_a_gelu_in_the_form_that_it_fuses(bin_dir, tmp_path, form, rows):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [*rows, 16])
        h = tf.nn.bias_add(tf.tensordot(x, tf.constant(0.1, shape=[16, 16]), 1), tf.range(16.0))
        tf.identity(0.5 * h * (1 + tf.math.erf(h / 2**0.5)) if form == "erf" else tf.nn.gelu(h, form == "tanh"), "y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    optimize = [bin_dir / "grapline", "optimize", "in.pb", "-o", "out.pb", "--fetch", "y", "--plugin", AMD.plugins]
    call(*optimize, env=AMD.environment, cwd=tmp_path)
    ops = {node.op for node in read_graph(tmp_path / "out.pb").node}
    assert ops - {"Const", "Placeholder", "Identity", "Reshape"} == {"_ZenFusedMatMul"}
