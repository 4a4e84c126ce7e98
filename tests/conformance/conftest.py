import os
from pathlib import Path

import pytest

# Set before any test imports TensorFlow: its plain CPU kernels are the reference.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session")
def bin_dir():
    """The folder that holds `grapline` and the probes."""
    return Path(os.environ.get("GRAPLINE_BIN_DIR", Path(__file__).parents[2] / "target" / "release")).resolve()
