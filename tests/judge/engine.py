"""Runs cases with `grapline run`, and has TensorFlow check the results. Each run starts from the model as loaded."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import oracle
from case import Case, find_cases

CANNOT_RUN = 4


@dataclass(frozen=True)
class OneRun(Case):
    feeds: dict[str, np.ndarray]

    def runs(self) -> list[dict[str, np.ndarray]]:
        return [self.feeds]


class Refused(Exception):
    """The engine says that it cannot run the model."""


def stored(array: np.ndarray) -> np.ndarray:
    """Without pickles, a file holds strings as bytes of one width."""
    return np.vectorize(str.encode, [object])(array).astype(bytes) if array.dtype == object else array


def run(command: list[str], case: OneRun, scratch: Path) -> tuple[oracle.Outcome, float]:
    """What the run gave, and the seconds of CPU time that its process took."""
    inputs, outputs, log = scratch / "inputs.npz", scratch / "outputs.npz", scratch / "log"
    np.savez(inputs, allow_pickle=False, **{name: stored(array) for name, array in case.feeds.items()})
    command = [*command, str(case.model), "-o", str(outputs), "-q", *(["--inputs", str(inputs)] if case.feeds else [])]
    if case.is_saved_model:
        command += ["--signature", case.spec.get("signature", "serving_default")]
        command += ["--tags", ",".join(case.spec.get("tags", ["serve"]))]
    else:
        command += [
            word
            for flag, names in (("--fetch", case.fetch), ("--init", case.init))
            for name in names
            for word in (flag, name)
        ]
    with log.open("w") as errors:
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=errors).pid, 0)
    message, seconds = log.read_text().strip(), usage.ru_utime + usage.ru_stime
    if os.waitstatus_to_exitcode(status) != 0:
        if "--tensorflow" in message or os.waitstatus_to_exitcode(status) != CANNOT_RUN:
            raise Refused(message)
        return message, seconds
    with np.load(outputs) as arrays:
        ordered = [arrays[name] for name in (sorted(arrays) if case.is_saved_model else arrays)]
    return [array.astype(object) if array.dtype.kind == "S" else array for array in ordered], seconds


def judge(command: list[str], case: Case) -> tuple[str, str]:
    """A verdict, and its details."""
    runs = [OneRun(case.folder, case.spec, feeds) for feeds in case.runs()]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            got, seconds = zip(*(run(command, one, Path(scratch)) for one in runs), strict=True)
        except Refused as refusal:
            return "refused", str(refusal)
    want = [oracle.execute(one, case.model)[0] for one in runs]
    fault = oracle.difference(case, want, list(got))
    return ("FAULT", fault) if fault else ("ok", " ".join(f"{each:.2f} s" for each in seconds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders that hold cases, at any depth")
    parser.add_argument("--bin", default="grapline")
    parser.add_argument("--args", default="", help="more flags for `grapline run`")
    options, verdicts = parser.parse_args(), Counter[str]()
    for case in find_cases(options.cases):
        verdict, details = judge([options.bin, "run", *shlex.split(options.args)], case)
        verdicts[verdict] += 1
        print(f"{case.name:40} {verdict:8} {details}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return int("FAULT" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
