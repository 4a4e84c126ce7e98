"""Measures whole processes. It imports nothing large, since a child's peak memory starts at its parent's."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: float


def built_grapline() -> Path:
    subprocess.run(["cargo", "build", "--quiet", "--release", "-p", "grapline"], cwd=ROOT, check=True)
    return ROOT / "target/release/grapline"


def run(command: Command) -> Cost:
    words = [str(word) for word in command]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"this failed: {' '.join(words)}")
    return Cost(seconds, usage.ru_maxrss * 1024)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def in_turns(commands: Sequence[Command], output: Path, repeat: int) -> list[Cost]:
    """The median cost of each command. Turns spread any drift over all, and each finds `output` absent."""

    def fresh(command: Command) -> Cost:
        remove(output)
        return run(command)

    turns = [[fresh(command) for command in commands] for _ in range(repeat)]
    return [
        Cost(median(cost.seconds for cost in costs), median(cost.peak_bytes for cost in costs))
        for costs in zip(*turns, strict=True)
    ]


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"


def mib(size: float) -> str:
    return f"{size / MIB:,.0f} MiB"
