"""Grappler's side of speed.py, in a process of its own."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "judge"))

import grappler  # noqa: E402
import oracle  # noqa: E402
from case import find_cases  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--beside", type=Path, help="grapline's result: print the time, and the ops in all three")
    args = parser.parse_args()
    [case] = find_cases([args.case])
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, str(turn)) for turn in range(args.repeat)]
        seconds = median(grappler.optimize(case, output) for output in outputs)
        if args.beside:
            ops = [oracle.count_nodes(oracle.read_graph(model))[1] for model in (case.model, args.beside, outputs[0])]
            print(json.dumps({"seconds": seconds, "ops": ops}))


if __name__ == "__main__":
    main()
