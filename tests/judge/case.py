"""A case: one model, what to fetch from it, and the inputs to try. See docs/testing.md."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from collections.abc import Iterable

import numpy as np


def node_of(tensor: str) -> str:
    return tensor.lstrip("^").split(":")[0]


@dataclass(frozen=True)
class Case:
    folder: Path
    spec: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / self.spec["model"]

    @property
    def is_saved_model(self) -> bool:
        return self.model.is_dir()

    @property
    def fetch(self) -> list[str]:
        return self.spec.get("fetch", [])

    @property
    def init(self) -> list[str]:
        return self.spec.get("init", [])

    @property
    def feed(self) -> list[str]:
        return sorted({name for run in self.spec["runs"] for name in run})

    def runs(self) -> list[dict[str, np.ndarray]]:
        rng = np.random.default_rng(7)
        return [{k: _array(v, rng) for k, v in run.items()} for run in self.spec["runs"]]


def _array(spec: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    dtype = spec["dtype"]
    if dtype == "string":
        return np.array(spec["value"], dtype=object)
    if "value" in spec:  # "nan", "inf" and "-0.0" may be written as strings
        values = np.array(spec["value"], dtype=object)
        if np.dtype(dtype).kind == "f":
            values = np.vectorize(float, otypes=[np.float64])(values)
        return values.astype(dtype).reshape(spec.get("shape", values.shape))
    low, high = spec.get("range", [0, 1])
    if np.dtype(dtype).kind in "iub":
        return np.asarray(rng.integers(low, high, spec["shape"], endpoint=True)).astype(dtype)
    return np.asarray(rng.uniform(low, high, spec["shape"])).astype(dtype)


def find_cases(roots: Iterable[Path]) -> list[Case]:
    files = sorted(f for root in roots for f in root.rglob("case.json"))
    return [Case(f.parent, json.loads(f.read_text())) for f in files]


def write_case(folder: Path, **spec: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.json").write_text(json.dumps(spec, indent=1) + "\n")
