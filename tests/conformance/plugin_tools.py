"""What the tests of plugins share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from tensorflow.core.framework.graph_pb2 import GraphDef

ROOT = Path(__file__).resolve().parents[2]


def call(
    *command: object, code: int = 0, cwd: Path | None = None, env: dict[str, str] | None = None, stdout: bool = False
) -> str:
    """Expects the exit code, and gives all that the command printed, or only its `stdout`."""
    environment = {**os.environ, **(env or {})}
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout if stdout else done.stdout + done.stderr


def drive(*arguments: object, python: object = sys.executable, **options: Any) -> None:
    call(python, "-B", Path(__file__).with_name("plugin_driver.py"), *arguments, **options)


def results_of(graph: Path, fetch: str, **options: Any) -> list[Any]:
    """What a fresh TensorFlow process computes."""
    output = graph.with_suffix(".json")
    drive("run", output, "--graph", graph, "--fetch", fetch, **options)
    return json.loads(output.read_text())


def read_graph(path: Path) -> GraphDef:
    return GraphDef.FromString(path.read_bytes())
