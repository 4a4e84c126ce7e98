"""Measures grapline's whole process, with the default passes, and prints Markdown tables.

zoo: time, peak memory and ops left, beside Grappler and beside `cp`. It needs TensorFlow.
scale: each graph of hard_graphs.py at a tenth of its size and in full.
start: a graph of ten nodes, beside `true`.
"""

from __future__ import annotations

import argparse
import filecmp
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import chart
from hard_graphs import KINDS
from measure import ROOT, Command, Cost, built_grapline, heading, in_turns, mib, ms, remove, row, run

PYTHON = [sys.executable, "-B"]
BENCH = ROOT / "tests/bench"
PARTS = ("zoo", "scale", "start")


@dataclass
class Result:
    name: str
    size: int
    copy: Cost
    ours: Cost
    grappler_seconds: float
    grappler_process: Cost
    ops: list[int]

    @property
    def speedup(self) -> float:
        return self.grappler_seconds / self.ours.seconds


@dataclass
class Bench:
    grapline: Path
    scratch: Path
    repeat: int

    def optimize(self, model: Path, output: Path, fetch: list[str]) -> Command:
        return [self.grapline, "optimize", model, "-o", output, "--quiet", *(f"--fetch={name}" for name in fetch)]

    def check_threads(self, command: Command, output: Path) -> None:
        """Holds what `command` has just written against what one thread writes."""
        many = output.rename(self.scratch / "many")
        run([*command, "--threads=1"])
        first, second = (path / "saved_model.pb" if path.is_dir() else path for path in (many, output))
        if not filecmp.cmp(first, second, shallow=False):
            raise SystemExit(f"one thread writes other bytes than many: {command}")
        remove(many)

    def of_case(self, folder: Path) -> Result:
        spec = json.loads((folder / "case.json").read_text())
        model = folder / spec["model"]
        output = self.scratch / ("out" if model.is_dir() else "out.pb")
        command = self.optimize(model, output, spec.get("fetch", []))
        copy, ours = in_turns([["cp", "-r", "--reflink=never", model, output], command], output, self.repeat)
        self.check_threads(command, output)
        peer: Command = [*PYTHON, BENCH / "peer.py", folder]
        theirs = json.loads(subprocess.check_output([*peer, "--repeat=3", "--beside", output]))
        size = sum(file.stat().st_size for file in (model, *model.rglob("*")) if file.is_file())
        return Result(folder.name, size, copy, ours, theirs["seconds"], run(peer), theirs["ops"])

    def zoo(self, folder: Path, chart_file: Path | None) -> None:
        subprocess.run([*PYTHON, ROOT / "tests/judge/zoo.py", folder], check=True, stdout=sys.stderr)
        results = [self.of_case(case.parent) for case in sorted(folder.glob("*/case.json"))]
        heading("Model", "`cp`", "grapline", "Grappler", "Times as fast", "Grappler's whole process")
        for it in results:
            times = map(ms, (it.copy.seconds, it.ours.seconds, it.grappler_seconds))
            row(it.name, *times, f"{it.speedup:.0f}", ms(it.grappler_process.seconds))
        print(f"\nThe geometric mean is {geometric_mean(it.speedup for it in results):.0f} times as fast.")
        heading("Model", "Size", "grapline's peak", "Grappler's peak", "Ops", "Left by grapline", "Left by Grappler")
        for it in results:
            sizes = map(mib, (it.size, it.ours.peak_bytes, it.grappler_process.peak_bytes))
            row(it.name, *sizes, *(f"{count:,}" for count in it.ops))
        if chart_file:
            seconds = {it.name: [it.copy.seconds, it.ours.seconds, it.grappler_seconds] for it in results}
            notes = {it.name: f"{it.speedup:.0f}×" for it in results}
            chart_file.write_text(chart.dots(["cp", "grapline", "Grappler"], seconds, notes))

    def generated(self, kind: str, size: int) -> Path:
        model = self.scratch / f"{kind}-{size}.pb"
        run([*PYTHON, BENCH / "hard_graphs.py", kind, str(size), model])
        return model

    def scale(self) -> None:
        heading("Graph", "Time", "Against a tenth of it", "Peak memory", "Against a tenth of it")
        output = self.scratch / "out.pb"
        for name, kind in KINDS.items():
            models = [self.generated(name, size) for size in (kind.full_size // 10, kind.full_size)]
            commands = [self.optimize(model, output, ["y"]) for model in models]
            small, large = in_turns(commands, output, self.repeat)
            self.check_threads(commands[1], output)
            for path in (*models, output):
                remove(path)
            times = ms(large.seconds), f"{large.seconds / small.seconds:.1f}"
            row(kind.about, *times, mib(large.peak_bytes), f"{large.peak_bytes / small.peak_bytes:.1f}")

    def start(self) -> None:
        binary, text, output = self.generated("chain", 9), self.scratch / "ten.pbtxt", self.scratch / "out.pb"
        run([self.grapline, "convert", binary, "-o", text])
        commands = [["true"], *(self.optimize(model, output, ["y"]) for model in (binary, text))]
        heading("`true`", "Ten nodes, binary", "Ten nodes, text")
        row(*(ms(cost.seconds) for cost in in_turns(commands, output, 50 * self.repeat)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated; default: all")
    parser.add_argument("--bin", type=Path, help="the grapline executable; default: build it")
    parser.add_argument("--zoo", type=Path, default=ROOT / "target/zoo", help="where the models are, or will be made")
    parser.add_argument("--repeat", type=int, default=7, help="timed runs of each command; the median counts")
    parser.add_argument("--chart", type=Path, help="write the zoo's times to this SVG file")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.bin or built_grapline(), Path(scratch), args.repeat)
        parts = {"zoo": lambda: bench.zoo(args.zoo, args.chart), "scale": bench.scale, "start": bench.start}
        for part in args.only or PARTS:
            parts[part]()


if __name__ == "__main__":
    main()
