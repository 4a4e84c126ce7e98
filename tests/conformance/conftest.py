import functools
import os

import pytest
from executables import BIN_DIR

# Set before any test imports TensorFlow: its plain CPU kernels are the reference.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session")
def bin_dir():
    """The folder that holds `grapline` and the probes."""
    return BIN_DIR


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives the folder of one of `saved_models.MODELS`, which is saved once."""
    import saved_models

    @functools.cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp("saved") / "model"
        saved_models.MODELS[name][0](folder)
        return folder

    return folder_of


@pytest.fixture
def with_grappler():
    """TensorFlow's default settings. Importing `oracle` turns Grappler off for the whole process."""
    from oracle import tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
