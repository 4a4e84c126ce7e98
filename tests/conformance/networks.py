"""Small networks from `x` to `y`: built in TensorFlow, optimized by the executable, and run."""

import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import oracle
from oracle import tf, tf1


class Weights:
    """The same numbers for each network that asks for the same shapes."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def weights(self, *shape: int) -> np.ndarray:
        return self.rng.normal(scale=0.5, size=shape).astype("float32")


def build(network: Callable[[tf.Tensor], tf.Tensor], shape: list[int | None]) -> tf1.GraphDef:
    with tf.Graph().as_default() as graph:
        tf.identity(network(tf1.placeholder(tf.float32, shape, "x")), "y")
    return graph.as_graph_def()


def optimized(bin_dir: Path, folder: Path, graph: tf1.GraphDef, *flags: str) -> tf1.GraphDef:
    before, after = folder / "before.pb", folder / "after.pb"
    before.write_bytes(graph.SerializeToString())
    subprocess.run([bin_dir / "grapline", "optimize", before, "-o", after, "--fetch=y", *flags], check=True)
    return oracle.read_graph(after)


def run(graph: tf1.GraphDef, x: np.ndarray) -> np.ndarray:
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        tf.import_graph_def(graph, name="")
        return np.asarray(session.run("y:0", {"x:0": x}))


def ops_of(graph: tf1.GraphDef) -> Counter[str]:
    """How often each op occurs, but for the constants and the two ends."""
    return Counter(node.op for node in graph.node if node.op not in ("Const", "Placeholder", "Identity"))
