"""Every shape function, against what TensorFlow computes and what it infers."""

import importlib

import pytest
import tensorflow as tf
from shape_cases_arrays import CASES
from shape_harness import falsehoods, imprecisions, probe, runs_of

importlib.import_module("shape_cases_networks")
importlib.import_module("shape_cases_flow")

NAMES = sorted({case.name for case in CASES})

# Where TensorFlow's static shapes may say more than ours, and why.
LESS_PRECISE = {
    "AccumulateNV2": "its shape attr is a hint, which is no evidence",
    "Equal": "without the error, shapes that may not broadcast may give a scalar",
    "NotEqual": "as Equal",
    "QuantizeV2": "the ranges are scalars if the axis turns out to have one slice",
    "TensorListSetItem": "an item that was set keeps its shape, whichever one is asked for",
    "TensorListStack": "tf2onnx may make a list of one item longer",
    "Variable": "an Assign that does not validate may change the shape under any reader",
    "VariableV2": "as Variable",
    "DenseToDenseSetOperation": "the rank of the sets is not worked out",
    "RaggedRange": "the number of rows is not worked out",
}
# Of these, TensorFlow also gathers sizes from inputs that only have to match the ones that we read.
LESS_PRECISE |= dict.fromkeys(
    "BlockLSTM BlockLSTMV2 BroadcastTo MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 Reverse ReverseSequence".split()
    + "BatchMatMul RaggedTensorToTensor Select SoftmaxCrossEntropyWithLogits SpaceToBatch SparseFillEmptyRows".split(),
    "other inputs are not consulted",
)
LESS_PRECISE |= dict.fromkeys(["DecodeBmp", "DecodeJpeg", "DecodePng"], "a WebP file gives a rank of 4")
LESS_PRECISE |= dict.fromkeys(
    ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx"],
    "the kernel takes a rank of 4 or 5 in any format",
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The runs of each op's cases with their facts, or else what TensorFlow raised."""
    folder, runs, errors = tmp_path_factory.mktemp("shapes"), [], {}
    for name in NAMES:
        for number, case in enumerate(case for case in CASES if case.name == name):
            try:
                runs += [(name, run) for run in runs_of(case, f"{name} {number}")]
            except (tf.errors.OpError, ValueError, TypeError) as error:
                errors[name] = error
    paths = [folder / f"{number}.pb" for number in range(len(runs))]
    for path, (_, run) in zip(paths, runs, strict=True):
        path.write_bytes(run.graph_def.SerializeToString())
    by_name = {name: [] for name in NAMES}
    for (name, run), facts in zip(runs, probe(paths), strict=True):
        by_name[name].append((run, facts))
    return by_name, errors


@pytest.mark.parametrize("name", NAMES)
def test_facts_are_true_and_as_precise_as_tensorflows(name, results):
    by_name, errors = results
    if name in errors:
        raise errors[name]
    runs = by_name[name]
    assert [f"{run.title}: {fault}" for run, facts in runs for fault in falsehoods(facts, run.values)] == []
    vaguer = [f"{run.title}: {fault}" for run, facts in runs for fault in imprecisions(facts, run.static)]
    assert name in LESS_PRECISE or vaguer == []


def test_every_op_with_a_shape_function_has_a_case(results):
    [inferred] = probe([])
    graphs = [run.graph_def for runs in results[0].values() for run, _ in runs]
    bodies = [nodes for graph in graphs for nodes in [graph.node, *(f.node_def for f in graph.library.function)]]
    assert set(inferred) - {node.op for nodes in bodies for node in nodes} == set()
