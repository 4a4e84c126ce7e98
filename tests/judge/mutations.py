"""Measures how many wrong models `grapline verify` catches, and checks that it refuses no right one.

Each case is optimized with `--verify`. Then the input and the output get one small change at a time: to an op, a weight,
a comparison, a bound or a branch, or to an output beside a mask. Many changes leave the function as it is, so a mutant
counts only if some input is known to tell it from its parent. That input is found by `verify --outputs-only` under any
of several seeds, or by TensorFlow on variations of the case's own inputs. It exits with 1 if a right result is refused,
or if fewer than 99% of the mutants that count are caught.
"""

from __future__ import annotations

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oracle import Outcome, execute, read_graph, read_saved_model, tf  # first: it sets the environment

import numpy as np

from case import Case, find_cases
from mutants import mutants, sites, with_mask

LEAST_SHARE = 0.99
OTHER_SEEDS = (1, 2)
Run = dict[str, np.ndarray]


@dataclass(frozen=True)
class VariedCase(Case):
    """A case with more runs: its own, scaled, rounded, negated, and with the given constants in them."""

    constants: tuple[float, ...] = ()

    def runs(self) -> list[Run]:
        own, rng = super().runs(), np.random.default_rng(0)
        if max((x.size for run in own for x in run.values()), default=0) > 10_000:
            return [*own, {key: -3 * x if x.dtype.kind == "f" else x for key, x in own[0].items()}]

        def varied(x: np.ndarray, kind: int) -> np.ndarray:
            if x.dtype.kind in "Oc":
                return x
            constants = rng.choice([*self.constants, 0, 1, -1], x.shape if kind % 2 else None)
            new = [rng.normal(0, 1, x.shape) * 10 ** rng.uniform(-2, 3), rng.integers(-6, 7, x.shape) / 2, constants]
            new += [constants, np.where(rng.random(x.shape) < 0.3, constants, x), rng.integers(-3, 4, x.shape), x, x]
            with np.errstate(all="ignore"):
                # A large integer may be the length of a loop.
                values = np.clip(new[kind], -300, 300) if x.dtype.kind in "iu" or x.size == 1 else new[kind]
                return np.broadcast_to(values, x.shape).astype(x.dtype)

        return own + [{key: varied(x, int(rng.integers(8))) for key, x in run.items()} for run in (own * 64)[:64]]


def tells_apart(want: list[Outcome], got: list[Outcome], tolerance: float) -> str | None:
    """A mutant and its parent round alike, so each element is held to its own magnitude."""
    for number, (parent, mutant) in enumerate(zip(want, got, strict=True)):
        if isinstance(parent, str):
            continue
        if isinstance(mutant, str):
            return f"run {number} raises {mutant}"
        for index, (a, b) in enumerate(zip(parent, mutant, strict=True)):
            if a.shape != b.shape or (a.dtype.kind in "iubOS" and not np.array_equal(a, b)):
                return f"run {number}, output {index} differs"
            if a.dtype.kind not in "iubOS" and a.size:
                a, b = a.astype(np.complex128), b.astype(np.complex128)
                # An element that is small by cancellation has the error of a typical one.
                typical = np.quantile(np.nan_to_num(np.abs(a), posinf=0), 0.45, method="lower")
                if not np.allclose(b, a, tolerance, max(tolerance * typical, 1e-30), equal_nan=True):
                    return f"run {number}, output {index} is off by {np.nanmax(np.abs(a - b)):.3g}"
    return None


class Parent:
    """A model that mutants are made of."""

    def __init__(self, case: Case, path: Path) -> None:
        self.case, self.path = case, path
        # A mutant may loop forever.
        self.seconds = 1 if sum(it.stat().st_size for it in [path, *path.rglob("*")]) < 1e6 else 30
        self.saved = read_saved_model(path) if path.is_dir() else None
        self.graph = self.saved.meta_graphs[0].graph_def if self.saved else read_graph(path)
        signature = (
            self.saved and self.saved.meta_graphs[0].signature_def[case.spec.get("signature", "serving_default")]
        )
        self.fetch = [info.name for _, info in sorted(signature.outputs.items())] if signature else case.fetch
        nodes = [site.node for site in sites(self.graph, self.fetch)]
        dtypes = {attr.type for node in nodes for attr in node.attr.values()}
        self.tolerance = 0.2 if dtypes & {tf.half.as_datatype_enum, tf.bfloat16.as_datatype_enum} else 1e-3
        scalars = [
            it.attr["value"].tensor for it in nodes if it.op == "Const" and not it.attr["value"].tensor.tensor_shape.dim
        ]
        constants = {
            float(tf.make_ndarray(it)) for it in scalars if it.dtype in (tf.float32, tf.float64, tf.int32, tf.int64)
        }
        self.varied = VariedCase(case.folder, case.spec, tuple(sorted(it for it in constants if abs(it) < 1e6)))

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return execute(self.varied, self.path, seconds=self.seconds)

    def write(self, folder: Path) -> Path:
        """The graph as it is now."""
        if not self.saved:
            (folder / "mutant.pb").write_bytes(self.graph.SerializeToString())
            return folder / "mutant.pb"
        shutil.rmtree(path := folder / "mutant", ignore_errors=True)
        shutil.copytree(self.path, path, copy_function=lambda source, copy: Path(copy).symlink_to(source))
        (path / "saved_model.pb").unlink()
        (path / "saved_model.pb").write_bytes(self.saved.SerializeToString())
        return path

    def is_told_from(self, mutant: Path) -> str | None:
        try:
            got = execute(self.varied, mutant, seconds=self.seconds)
            # On a busy machine, a run that would end misses the deadline too.
            if sum(isinstance(it, str) and it == "DeadlineExceededError" for it in got) in range(1, 4):
                got = execute(self.varied, mutant, seconds=10 * self.seconds)
            return tells_apart(self.outcomes, got, self.tolerance)
        except (ValueError, tf.errors.OpError) as error:
            return f"it does not load: {str(error)[:100]}"


class Tester:
    def __init__(self, binary: Path, folder: Path, count: int, seed: int) -> None:
        self.binary, self.folder, self.count, self.seed = binary, folder, count, seed
        self.tally: Counter[tuple[str, str]] = Counter()
        self.refused: list[str] = []
        self.given: list[str] = []

    def grapline(self, case: Case, *arguments: object) -> subprocess.CompletedProcess[str]:
        flags = [f"--fetch={name}" for name in case.fetch] + [f"--init={name}" for name in case.init]
        flags += [] if case.is_saved_model else [f"--feed={name}" for name in case.feed]
        command = [str(word) for word in (self.binary, *arguments, "-q", *flags, *self.given)]
        return subprocess.run(command, capture_output=True, text=True)

    def optimize(self, case: Case, name: str, *flags: str) -> Path | None:
        path = self.folder / (name if case.is_saved_model else f"{name}.pb")
        shutil.rmtree(path, ignore_errors=True)
        keep = [f"--keep={name}" for name in case.init]
        done = self.grapline(case, "optimize", case.model, "-o", path, "--verify", *keep, *flags)
        if "with --inputs" in done.stderr and not self.given:
            print(f"{case.name}: needs --inputs", flush=True)
            self.give_inputs(case)
            return self.optimize(case, name, *flags)
        if done.returncode:
            print(f"{case.name}: {'REFUSED' if done.returncode == 1 else 'not verified'}: {done.stderr.strip()}")
            self.refused += [case.name] * (done.returncode == 1)
        return None if done.returncode else path

    def give_inputs(self, case: Case) -> None:
        for number, run in enumerate(case.runs()):
            arrays: dict[str, Any] = {key: x.astype(bytes) if x.dtype == object else x for key, x in run.items()}
            np.savez(path := self.folder / f"inputs-{number}.npz", **arrays)
            self.given.append(f"--inputs={path}")

    def judge(self, parent: Parent, reference: Path, mutant: Path, kind: str, change: str) -> None:
        def verify(*flags: str) -> subprocess.CompletedProcess[str]:
            return self.grapline(parent.case, "verify", reference, mutant, *flags)

        done = verify()
        if done.returncode == 1:
            is_known = "an intermediate tensor" not in done.stderr or verify("--outputs-only").returncode == 1
            self.tally[kind, "caught" if is_known else "unknown"] += 1
            return
        if done.returncode:
            self.tally[kind, "missed"] += 1
            print(f"{parent.case.name}: NO VERDICT in {parent.path.stem}, {change}; {done.stderr.strip()}", flush=True)
            return
        others = (verify("--outputs-only", f"--seed={seed}") for seed in OTHER_SEEDS)
        proof = parent.is_told_from(mutant) or next((it.stderr for it in others if it.returncode == 1), None)
        self.tally[kind, "missed" if proof else "unknown"] += 1
        if proof:
            print(f"{parent.case.name}: MISSED in {parent.path.stem}, {change}; {proof.strip()[:300]}", flush=True)

    def judge_masks(self, parent: Parent, rng: random.Random) -> None:
        outcome = next((it for it in execute(parent.case, parent.path) if not isinstance(it, str)), [])
        values = zip(parent.fetch, outcome, strict=False)
        names = [name for name, it in values if it.dtype == np.float32 and np.nan_to_num(it, posinf=0, neginf=0).any()]
        for name in rng.sample(names, min(len(names), 1)):
            case, is_column = (
                replace(parent.case, spec=parent.case.spec | {"fetch": ["masked/output:0"]}),
                rng.random() < 0.5,
            )
            for path, factor in [
                (masked := self.folder / "masked.pb", 1.0),
                (mutant := self.folder / "mutant.pb", 1.01),
            ]:
                path.write_bytes(with_mask(parent.graph, name, factor, is_column).SerializeToString())
            self.judge(Parent(case, masked), masked, mutant, "masked output", f"{name} times 1.01")

    def test(self, case: Case) -> None:
        rng, self.given = random.Random(f"{case.name} {self.seed}"), []
        paths = [
            self.optimize(case, "optimized", *case.spec.get("args", [])),
            self.optimize(case, "pruned", "--passes=pruning"),
        ]
        for parent in (Parent(case, path) for path in paths if path and all(paths)):
            for kind, change in mutants(parent.graph, parent.fetch, self.count, rng):
                self.judge(parent, case.model, parent.write(self.folder), kind, change)
            if not case.is_saved_model and parent.path.stem == "optimized":
                self.judge_masks(parent, rng)

    def report(self) -> bool:
        print(f"{'mutation':16} {'caught':>7} {'missed':>7} {'no input is known to tell it apart':>36}")
        for kind in sorted({kind for kind, _ in self.tally}):
            print(
                f"{kind:16} {self.tally[kind, 'caught']:7} {self.tally[kind, 'missed']:7} {self.tally[kind, 'unknown']:36}"
            )
        caught, missed = (
            sum(n for (_, it), n in self.tally.items() if it == wanted) for wanted in ("caught", "missed")
        )
        print(f"{caught} of {caught + missed} caught; {len(self.refused)} right results refused")
        return caught >= LEAST_SHARE * (caught + missed) and caught > 0 and not self.refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--count", type=int, default=2, help="the changes of each kind to each graph")
    parser.add_argument("--seed", type=int, default=0, help="picks other places and changes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tester = Tester(args.bin, Path(folder), args.count, args.seed)
        for case in find_cases(args.cases):
            start = time.perf_counter()
            tester.test(case)
            counts = Counter(outcome for _, outcome in tester.tally.elements())
            print(f"{case.name}: {time.perf_counter() - start:.1f} s; so far {dict(counts)}", file=sys.stderr)
    sys.exit(0 if tester.report() else 1)


if __name__ == "__main__":
    main()
