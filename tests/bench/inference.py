"""Times GraphDefs in TensorFlow, with its default settings, before and after `grapline optimize`.

Each measurement is a process of its own, and the two forms of a model take turns. It prints a Markdown table of
after / before, from the best of the turns, so below 1 is a gain.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "judge"))

from case import Case, find_cases  # noqa: E402

PHASES = ("load", "first run", "steady run")
STEADY_SECONDS = 1.0


def measure(case: Case, model: Path) -> dict[str, float]:
    import tensorflow.compat.v1 as tf1

    feed = case.runs()[0]
    start = time.perf_counter()
    with tf1.Graph().as_default(), tf1.Session() as session:
        tf1.import_graph_def(tf1.GraphDef.FromString(model.read_bytes()), name="")
        loaded = time.perf_counter()
        session.run(case.fetch, feed)
        marks = [time.perf_counter()]
        while len(marks) < 4 or marks[-1] - marks[0] < STEADY_SECONDS:
            session.run(case.fetch, feed)
            marks.append(time.perf_counter())
    steady = min(end - begin for begin, end in zip(marks, marks[1:], strict=False))
    return dict(zip(PHASES, (loaded - start, marks[0] - loaded, steady), strict=True))


def measure_apart(case: Case, model: Path) -> dict[str, float]:
    command = [sys.executable, "-B", __file__, str(case.folder), "--measure", str(model)]
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    times: dict[str, float] = json.loads(
        subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )
    return times


def row(case: Case, binary: str, turns: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        optimized = Path(scratch, "optimized.pb")
        fetch = ",".join(case.fetch)
        subprocess.run([binary, "optimize", case.model, "-o", optimized, "--fetch", fetch, "--quiet"], check=True)
        pairs = [(measure_apart(case, case.model), measure_apart(case, optimized)) for _ in range(turns)]
    cells = []
    for phase in PHASES:
        before, after = (min(pair[side][phase] for pair in pairs) for side in (0, 1))
        cells.append(f"{after / before:.2f} (of {before * 1000:,.1f} ms)")
    return f"| {case.name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", default="target/release/grapline", help="the grapline executable")
    parser.add_argument("--turns", type=int, default=2, help="processes for each form of each model")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    cases = [case for case in find_cases(args.cases) if not case.is_saved_model]
    if args.measure:
        print(json.dumps(measure(cases[0], args.measure)))
        return
    print(f"| Model | {' | '.join(phase.capitalize() for phase in PHASES)} |\n|{' --- |' * (1 + len(PHASES))}")
    for case in cases:
        print(row(case, args.bin, args.turns), flush=True)


if __name__ == "__main__":
    main()
