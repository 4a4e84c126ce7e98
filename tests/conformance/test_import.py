"""TensorFlow imports the output even where a node does not fit the shapes that have become static.

Each case of the shape functions is tried with one size, rank or constant changed.
"""

import importlib
import random
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from shape_cases_arrays import CASES
from shape_harness import MODES, Inputs

importlib.import_module("shape_cases_flow")
importlib.import_module("shape_cases_networks")
tf1 = tf.compat.v1

MUTANTS = 24
# Ops of which only some of the import's checks are known.
PARTLY_KNOWN = set(
    "BoostedTreesBucketize CombinedNonMaxSuppression Conv2DBackpropInput FusedPadConv2D FusedResizeAndPadConv2D"
    " MatrixSetDiagV2 MatrixSetDiagV3 ParseExampleV2 RaggedRange RaggedTensorToTensor SparseFillEmptyRows"
    " SparseTensorDenseMatMul".split()
)


def graph_of(case, mode="static", seed=0):
    sizes = {}
    with tf.Graph().as_default() as graph:
        case.build(Inputs(lambda letter: sizes.setdefault(letter, len(sizes) + 4), mode, random.Random(seed)))
    return graph.as_graph_def()


def mutant_of(original, rng):
    graph = tf1.GraphDef.FromString(original.SerializeToString())
    is_integer = lambda node: node.op == "Const" and node.attr["dtype"].type in (tf.int32, tf.int64)  # noqa: E731
    nodes = [node for node in graph.node if node.op == "Placeholder" or is_integer(node)]
    if not nodes:
        return graph
    node = rng.choice(nodes)
    if node.op == "Const":
        value = np.array(tf.make_ndarray(node.attr["value"].tensor))
        if value.size:
            value.flat[rng.randrange(value.size)] = rng.choice([-7, -2, -1, 0, 1, 2, 3, 11])
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
        return graph
    shape = [dim.size for dim in node.attr["shape"].shape.dim]
    if shape and rng.random() < 0.7:
        shape[rng.randrange(len(shape))] = rng.choice([0, 1, 2, 3, 11])
    else:
        shape = shape[1:] if shape and rng.random() < 0.5 else [2, *shape]
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return graph


def refusal(graph):
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(graph, name="")
    except ValueError as error:
        return " ".join(str(error).split())[:300]
    return None


def optimized(graphs, bin_dir, folder):
    """Runs them as one graph, in which an `Identity` goes so that something is rewritten."""
    whole = tf1.GraphDef(versions=graphs[0].versions)
    whole.node.add(name="x", op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    for name, source in ("copy", "x"), ("y", "copy"):
        whole.node.add(name=name, op="Identity", input=[source]).attr["T"].type = tf.float32.as_datatype_enum
    for number, graph in enumerate(graphs):
        for original in graph.node:
            node = whole.node.add()
            node.CopyFrom(original)
            node.name = f"{number}/{node.name}"
            node.input[:] = [f"^{number}/{name[1:]}" if name[0] == "^" else f"{number}/{name}" for name in node.input]
            node.attr.pop("_class", None)
    (folder / "in.pb").write_bytes(whole.SerializeToString())
    command = [bin_dir / "grapline", "optimize", folder / "in.pb", "-o", folder / "out.pb", "--passes=pruning"]
    subprocess.run(command, check=True, capture_output=True)
    parts = [tf1.GraphDef(versions=whole.versions) for _ in graphs]
    for node in tf1.GraphDef.FromString((folder / "out.pb").read_bytes()).node:
        if "/" in node.name:
            parts[int(node.name.split("/")[0])].node.append(node)
    return parts


@pytest.fixture(scope="module")
def originals():
    graphs = [(case.name, graph_of(case)) for case in CASES]
    return [(name, graph) for name, graph in graphs if not graph.library.function]


def test_nothing_is_hidden_from_a_node_that_fits(bin_dir, tmp_path):
    graphs = [graph_of(case, mode, seed) for case in CASES for seed, mode in enumerate(MODES)]
    outputs = optimized([graph for graph in graphs if not graph.library.function], bin_dir, tmp_path)
    assert [node.name for graph in outputs for node in graph.node if "dynamic_input" in node.name] == []


def test_what_tensorflow_would_refuse_is_hidden(originals, bin_dir, tmp_path):
    # Each mutant has a seed of its own, since the order of the cases depends on which test imported them first.
    seeded = [
        (name, graph, random.Random(f"{name} {number}")) for name, graph in originals for number in range(MUTANTS)
    ]
    mutants = [(name, mutant_of(graph, rng)) for name, graph, rng in seeded]
    refused = [(name, graph) for name, graph in mutants if name not in PARTLY_KNOWN and refusal(graph)]
    assert len(refused) > 500
    outputs = optimized([graph for _, graph in refused], bin_dir, tmp_path)
    faults = [f"{name}: {why}" for (name, _), graph in zip(refused, outputs, strict=True) if (why := refusal(graph))]
    assert not faults, f"{len(faults)} of {len(refused)}\n" + "\n".join(sorted(set(faults)))
