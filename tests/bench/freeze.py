"""Times `grapline optimize --freeze` beside TensorFlow's own freezing, and prints the ratio.

grapline's time is that of its whole process: it reads, freezes, optimizes and writes. TensorFlow's is that of
`tf.saved_model.load` and `convert_variables_to_constants_v2`, without its import and without writing the result.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def with_tensorflow(model: Path) -> None:
    loaded = tf.saved_model.load(str(model))
    convert_variables_to_constants_v2(loaded.signatures["serving_default"], lower_control_flow=False)


def with_grapline(binary: Path, model: Path, folder: Path) -> None:
    output = folder / f"{time.monotonic_ns()}.pb"
    subprocess.run(
        [binary, "optimize", model, "-o", output, "--freeze", "--signature=serving_default", "-q"], check=True
    )


def seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="folders, searched for SavedModels")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs of each side, in turns; the median counts")
    args = parser.parse_args()
    models = sorted(file.parent for root in args.models for file in root.rglob("saved_model.pb"))
    if not models:
        parser.error("there is no SavedModel in these folders")

    ratios = []
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            sides = partial(with_tensorflow, model), partial(with_grapline, args.bin, model, Path(scratch))
            runs = [[seconds(side) for side in sides] for _ in range(args.repeat)]
        theirs, ours = (median(side) for side in zip(*runs, strict=True))
        ratios.append(theirs / ours)
        print(f"{model}: TensorFlow {theirs:.3f} s, grapline {ours:.3f} s, {ratios[-1]:.0f}x", flush=True)
    print(f"geometric mean: {geometric_mean(ratios):.0f}x")


if __name__ == "__main__":
    main()
