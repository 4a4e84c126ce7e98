"""Whole models compute the same in TensorFlow before and after `grapline optimize`."""

import subprocess
import sys
from pathlib import Path

import pytest

JUDGE = Path(__file__).parent.parent / "judge"
FLAGS = {"safe": [], "exact": ["--args=--numerics exact", "--tolerance=0"]}


def run(script, *arguments):
    done = subprocess.run([sys.executable, "-B", JUDGE / script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run("random_graphs.py", folder / "random", "0", "300")
    run("zoo.py", folder / "zoo", "mobilenet-v2", "gpt-small", "lstm", "unrolled-10k")
    return folder


@pytest.mark.parametrize("numerics", FLAGS)
def test_traps_random_graphs_and_real_architectures(bin_dir, generated, numerics):
    run("judge.py", JUDGE / "traps", generated, "--bin", bin_dir / "grapline", "--repeat=2", *FLAGS[numerics])
