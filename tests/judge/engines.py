"""Checks that `grapline run` computes what TensorFlow does, on each run of each case, from a freshly loaded model.

A case that grapline declines to run, with exit code 4, is listed and is no failure.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracle import Outcome, difference, execute  # first: it sets TensorFlow's environment

import numpy as np

from case import Case, find_cases

UNRUNNABLE = 4


@dataclass(frozen=True)
class OneRun(Case):
    feeds: dict[str, np.ndarray]

    def runs(self) -> list[dict[str, np.ndarray]]:
        return [self.feeds]


def storable(array: np.ndarray) -> np.ndarray:
    """Strings as bytes, since grapline reads no pickles."""
    if array.dtype != object:
        return array
    strings: list[str | bytes] = array.ravel().tolist()
    return np.array([it.encode() if isinstance(it, str) else it for it in strings], bytes).reshape(array.shape)


def in_grapline(case: OneRun, command: list[object], folder: Path) -> Outcome:
    """The outputs, or else why the model cannot be run."""
    inputs, outputs = folder / "inputs.npz", folder / "outputs.npz"
    arrays: dict[str, Any] = {name: storable(array) for name, array in case.feeds.items()}
    np.savez(inputs, **arrays)
    flags = [f"--fetch={name}" for name in case.fetch] + [f"--init={name}" for name in case.init]
    if case.is_saved_model:
        tags, signature = case.spec.get("tags", ["serve"]), case.spec.get("signature", "serving_default")
        flags = [f"--tags={','.join(tags)}", f"--signature={signature}"]
    words = [*command, case.model, "--inputs", inputs, "-o", outputs, "-q", *flags]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode == UNRUNNABLE:
        return done.stderr.strip()
    if done.returncode:
        sys.exit(f"{case.name}: exit {done.returncode}: {done.stderr}")
    with np.load(outputs) as saved:
        return [saved[name] for name in (sorted(saved) if case.is_saved_model else saved)]


def check(case: Case, command: list[object], folder: Path) -> tuple[str, str]:
    """A verdict, and its reason."""
    for number, feeds in enumerate(case.runs()):
        run = OneRun(case.folder, case.spec, feeds)
        [want], got = execute(run, case.model), in_grapline(run, command, folder)
        if isinstance(got, str) and not isinstance(want, str):
            return "not run", got
        if why := difference(case, [want if isinstance(want, str) else [*map(storable, want)]], [got]):
            return "WRONG", why.replace("run 0", f"run {number}")
    return "agrees", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--tensorflow", type=Path, help="is passed on, in place of the built-in engine")
    args = parser.parse_args()
    command = [args.bin, "run", *(["--tensorflow", args.tensorflow] if args.tensorflow else [])]
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in find_cases(args.cases):
            verdict, why = check(case, command, Path(folder))
            verdicts[verdict] += 1
            print(f"{case.name}: {verdict} {why}", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items()))
    sys.exit(0 if verdicts["agrees"] and not verdicts["WRONG"] else 1)


if __name__ == "__main__":
    main()
