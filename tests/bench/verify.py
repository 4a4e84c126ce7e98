"""Times `grapline optimize --verify` beside TensorFlow running the input and the output once each.

grapline's time is that of its whole process. TensorFlow's is the judge's `oracle.execute`: loading each model and
making the case's runs, in a Python that has already imported it. This exits with 1 if some model takes both over a
second and over twice as long as TensorFlow.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "judge"))

from case import Case, find_cases
from oracle import execute


def one_turn(case: Case, binary: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output" if case.is_saved_model else "output.pb")
        flags = [f"--fetch={name}" for name in case.fetch]
        flags += [f"--{flag}={name}" for name in case.init for flag in ("keep", "init")]
        start = time.perf_counter()
        subprocess.run([binary, "optimize", case.model, "-o", output, "--verify", "-q", *flags], check=True)
        middle = time.perf_counter()
        execute(case, case.model)
        execute(case, output)
        return time.perf_counter() - middle, middle - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs of each side, in turns; the median counts")
    parser.add_argument("--saved-models", action="store_true", help="skip the GraphDefs")
    args = parser.parse_args()
    are_quick = []
    for case in (case for case in find_cases(args.cases) if case.is_saved_model or not args.saved_models):
        turns = [one_turn(case, args.bin) for _ in range(args.repeat)]
        theirs, ours = (median(side) for side in zip(*turns, strict=True))
        are_quick.append(ours < max(1, 2 * theirs))
        print(
            f"{case.name:32} TensorFlow {theirs:6.2f} s, grapline {ours:6.2f} s, ratio {ours / theirs:5.2f}", flush=True
        )
    sys.exit(0 if are_quick and all(are_quick) else 1)


if __name__ == "__main__":
    main()
