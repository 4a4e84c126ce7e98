"""Times `grapline optimize --verify` beside Grappler optimizing the same model unverified, and prints the ratio.

Each time is that of a whole process, so Grappler's includes Python's import of TensorFlow. It exits with 1 unless
grapline is the quicker on every model.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

JUDGE = Path(__file__).resolve().parents[1] / "judge"
WITH_GRAPPLER = """
import sys
from pathlib import Path
import case, grappler
grappler.optimize(case.find_cases([Path(sys.argv[1])])[0], Path(sys.argv[2]))
"""


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, cwd=JUDGE)
    return time.perf_counter() - start


def one_turn(case: Path, binary: Path) -> tuple[float, float]:
    spec = json.loads((case / "case.json").read_text())
    model, fetches = case / spec["model"], [f"--fetch={name}" for name in spec.get("fetch", [])]
    with tempfile.TemporaryDirectory() as scratch:
        theirs, ours = (Path(scratch, stem + model.suffix) for stem in ["theirs", "ours"])
        return (
            seconds(sys.executable, "-B", "-c", WITH_GRAPPLER, case, theirs),
            seconds(binary, "optimize", model, "-o", ours, "--verify", "-q", *fetches),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders with a case.json, such as the zoo's resnet-50")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs of each side, in turns; the median counts")
    args = parser.parse_args()
    ratios = []
    for case in args.cases:
        turns = [one_turn(case.resolve(), args.bin.resolve()) for _ in range(args.repeat)]
        theirs, ours = (median(side) for side in zip(*turns, strict=True))
        ratios.append(theirs / ours)
        print(f"{case.name}: Grappler {theirs:.2f} s, grapline with --verify {ours:.2f} s, {ratios[-1]:.1f}x")
    sys.exit(0 if min(ratios) > 1 else 1)


if __name__ == "__main__":
    main()
