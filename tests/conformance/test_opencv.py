"""Optimizing does not break OpenCV's import, and OpenCV computes correctly whatever `--target opencv` accepts."""

import subprocess

import cv2
import numpy as np
import opencv_graphs
import oracle
import pytest
from case import find_cases

GRAPHS = {it.name: it for it in (*opencv_graphs.single_ops(), *opencv_graphs.patterns(), *opencv_graphs.keras_layers())}

# Some default rewrite would break each of these.
READ_BEFORE = """
    atrous-image atrous-bias-batch clipped-relu-image dense-by-transposed-image dense-plus-vector-sequence
    difference-image flat-row l2-after-conv shared-conv-image squeeze-rows-before-conv twin-convolutions-image
    twin-kernels-image twin-pads-image twin-products-after-conv twin-slopes-image two-pads-image
    square-from-one-image
""".split()

LOWERED = """
    attend-batch centered-sequence channel-slice-image concat-last-image conv1d-sequence dense-residual-rows
    expand-1-row flat-and-back-before-conv flat-image index-sequence keras-conv1d-1 keras-decoder-any
    keras-grouped-conv-any keras-prelu-any keras-upsampling-any keras-upsampling-conv-1 l2-image
    op-Softplus-of-large pad-same-conv-image plus-vector-batch plus-whole-image prelu-sequence reduce-1_3-image
    reduce-1-sequence scale-plus-input-image second-half-batch shared-conv-bias-batch shared-pad-image
    slice-axis-1-after-conv softmax-before-conv spatial-softmax-image stack-last-sequence tensordot-image
    times-column-batch to-one-row-batch transpose-0213-image transpose-0132-image uneven-split-image
    sparse-conv-image thin-depthwise-image thin-padded-depthwise-batch
""".split()

REFUSED = {
    "argmax-image": "(ArgMax): OpenCV takes and gives only float32",
    "clip-by-vectors-image": "(ClipByValue): the target needs a constant",
    "constant-batch-product-image": "(BatchMatMul): OpenCV would use other axes",
    "crop-and-resize-image": "(CropAndResize): OpenCV is not known to compute it",
    "reduce-1-rows": "fewer than two axes",
    "reversed-image": "(StridedSlice): OpenCV would use other axes or strides",
    "sparse-pool-image": "(MaxPool): OpenCV would pad it in another way",
}


class Trial:
    def __init__(self, bin_dir, folder, graph):
        graph.write(folder)
        (self.case,) = find_cases([folder])
        self.want, self.output = oracle.execute(self.case, self.case.model), folder / "out.pb"
        self.command = [
            bin_dir / "grapline",
            "optimize",
            self.case.model,
            "-o",
            self.output,
            "--fetch",
            *self.case.fetch,
        ]

    def optimize(self, *flags):
        return subprocess.run([*self.command, *flags], capture_output=True, text=True)

    def error_in_opencv(self, model):
        net, (value,) = cv2.dnn.readNetFromTensorflow(str(model)), self.case.runs()[0].values()
        net.setInput(np.moveaxis(value, -1, 1) if value.ndim == 4 else value)
        result = net.forward()
        return oracle.difference(self.case, self.want, [[np.moveaxis(result, 1, -1) if result.ndim == 4 else result]])

    def assert_output_is_right(self):
        assert self.error_in_opencv(self.output) is None
        assert oracle.difference(self.case, self.want, oracle.execute(self.case, self.output)) is None


@pytest.mark.parametrize("name", READ_BEFORE)
def test_what_opencv_read_it_still_reads(bin_dir, tmp_path, name):
    trial = Trial(bin_dir, tmp_path, GRAPHS[name])
    assert trial.error_in_opencv(trial.case.model) is None
    for flags in ([], ["--freeze"], ["--target=opencv"]):
        assert trial.optimize(*flags).returncode == 0
        trial.assert_output_is_right()


def test_the_summary_names_the_rules_that_were_held_back(bin_dir, tmp_path):
    trial, note = Trial(bin_dir, tmp_path, GRAPHS["atrous-image"]), "OpenCV still reads the model: dilated-convolution"
    assert [note in trial.optimize(*flags).stderr for flags in ([], ["--target=tf2"])] == [True, False]


@pytest.mark.parametrize("name", LOWERED)
def test_the_target_lowers_what_opencv_would_misread(bin_dir, tmp_path, name):
    trial = Trial(bin_dir, tmp_path, GRAPHS[name])
    done = trial.optimize("--target=opencv")
    assert done.returncode == 0, done.stderr
    trial.assert_output_is_right()


def test_moving_the_batch_needs_a_fixed_one(bin_dir, tmp_path):
    trial = Trial(bin_dir, tmp_path, GRAPHS["transpose-3120-image"])
    done = trial.optimize("--target=opencv")
    assert (done.returncode, "--fixed-batch" in done.stderr) == (1, True), done.stderr
    assert trial.optimize("--target=opencv", "--fixed-batch").returncode == 0
    trial.assert_output_is_right()


@pytest.mark.parametrize("name", REFUSED)
def test_the_target_refuses_the_rest(bin_dir, tmp_path, name):
    done = Trial(bin_dir, tmp_path, GRAPHS[name]).optimize("--target=opencv")
    assert (done.returncode, REFUSED[name] in done.stderr) == (1, True), done.stderr


def test_mixes_of_patterns_are_right_if_accepted(bin_dir, tmp_path):
    trials = [Trial(bin_dir, tmp_path / str(seed), opencv_graphs.mixed(seed)) for seed in range(40)]
    accepted = [trial for trial in trials if trial.optimize("--target=opencv").returncode == 0]
    assert len(accepted) >= 25
    for trial in accepted:
        trial.assert_output_is_right()
