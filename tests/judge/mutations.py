"""Checks that `grapline verify` passes each GraphDef against its optimized form, and fails it after one small change.

Each change is made to one op or one weight tensor, at places spread over the graph, in the original and in the optimized
model. Some leave the function as it is, such as a shift of all the logits of a softmax. So a change that `verify` lets
through is listed, and is a failure only if TensorFlow shows that the outputs moved.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from oracle import difference, execute, read_graph, tf, tf1  # first: it sets TensorFlow's environment

import numpy as np

from case import Case, find_cases

SWAPS = {"Relu": "Elu", "Relu6": "Selu", "Tanh": "Softsign", "Sigmoid": "Tanh", "AddV2": "Sub", "Sub": "AddV2"}
SWAPS |= {"Mul": "AddV2", "Rsqrt": "Sqrt", "Mean": "Max", "MaxPool": "AvgPool", "Erfc": "Erf", "Softmax": "LogSoftmax"}


def one_element(values: np.ndarray) -> np.ndarray:
    changed = values.copy()
    changed.flat[values.size // 3] += 1 + np.abs(values).max()
    return changed


WEIGHT_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "times 1.01": lambda values: values * 1.01,
    "plus 0.001": lambda values: values + 0.001,
    "one element": one_element,
}


def spread(items: list[Any], count: int, offset: int) -> list[Any]:
    """From the first to the last, moved along by `offset`."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)
    return [items[(place + offset) % len(items)] for place in places]


def mutate(graph: tf1.GraphDef, count: int, offset: int) -> Iterator[str]:
    """Makes each change in turn, describes it, and undoes it."""
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    for node in spread([node for node in nodes if node.op in SWAPS], count, offset):
        original, node.op = node.op, SWAPS[node.op]
        dropped = node.attr.pop("explicit_paddings", None) if original == "MaxPool" else None
        yield f"{node.name}: {original} to {node.op}"
        node.op = original
        if dropped is not None:
            node.attr["explicit_paddings"].CopyFrom(dropped)
    constants = [node for node in nodes if node.op == "Const" and node.attr["dtype"].type == tf.float32]
    weights = [node for node in constants if len(node.attr["value"].tensor.tensor_content) > 4]
    for number, node in enumerate(spread(weights, count, offset)):
        tensor = node.attr["value"].tensor
        content = tensor.tensor_content
        name, change = list(WEIGHT_CHANGES.items())[(number + offset) % len(WEIGHT_CHANGES)]
        tensor.tensor_content = change(np.frombuffer(content, np.float32)).astype(np.float32).tobytes()
        yield f"{node.name}: {name}"
        tensor.tensor_content = content


def check(case: Case, binary: Path, folder: Path, count: int, offset: int) -> bool:
    def grapline(*arguments: object) -> subprocess.CompletedProcess[str]:
        command = [binary, *arguments, "-q", *(f"--fetch={name}" for name in case.fetch)]
        return subprocess.run([str(word) for word in command], capture_output=True, text=True)

    optimized, changed = folder / "optimized.pb", folder / "changed.pb"
    grapline("optimize", case.model, "-o", optimized).check_returncode()
    if (unchanged := grapline("verify", case.model, optimized)).returncode:
        print(f"{case.name}: FALSE ALARM: {unchanged.stderr}", flush=True)
        return False
    grapline("optimize", case.model, "-o", pruned := folder / "pruned.pb", "--passes=pruning").check_returncode()
    caught, total, is_right = 0, 0, True
    for source in (pruned, optimized):
        graph = read_graph(source)
        for change in mutate(graph, count, offset):
            changed.write_bytes(graph.SerializeToString())
            done = grapline("verify", case.model, changed)
            caught, total = caught + (done.returncode == 1), total + 1
            if done.returncode != 1:
                moved = done.stderr.strip() or difference(case, execute(case, case.model), execute(case, changed))
                print(f"  exit {done.returncode} in {source.stem} {change}; {moved or 'TensorFlow sees no change'}")
                is_right &= not moved
    print(f"{case.name}: passes unchanged, and {caught} of {total} changes are caught", flush=True)
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--count", type=int, default=6, help="the ops, and the weights, to change in each graph")
    parser.add_argument("--offset", type=int, default=0, help="picks other places and changes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = [case for case in find_cases(args.cases) if not case.is_saved_model]
        results = [check(case, args.bin, Path(folder), args.count, args.offset) for case in cases]
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
