"""TensorFlow as the source of truth: run a model with every rewrite off, and compare results."""

from __future__ import annotations

import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from case import Case, node_of

tf1.logging.set_verbosity(tf1.logging.ERROR)
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

# What one run gave: its fetched values, or the name of the error that it raised.
Outcome = list[np.ndarray] | str


def read_saved_model(folder: Path) -> saved_model_pb2.SavedModel:
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def read_graph(path: Path) -> tf1.GraphDef:
    """The graph of a model; of a SavedModel, the first."""
    if path.is_dir():
        return read_saved_model(path).meta_graphs[0].graph_def
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), tf1.GraphDef())
    return tf1.GraphDef.FromString(path.read_bytes())


def count_nodes(graph: tf1.GraphDef) -> tuple[int, int]:
    """All nodes, and those that are not Const, in the graph and the functions that it reaches."""
    unreached = {f.signature.name: f for f in graph.library.function}
    nodes = list(graph.node)
    for node in nodes:  # grows as functions are reached
        callees = [f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func)]
        for name in (node.op, *callees):
            if name in unreached:
                nodes.extend(unreached.pop(name).node_def)
    return len(nodes), sum(node.op != "Const" for node in nodes)


def plain_config() -> tf1.ConfigProto:
    config = default_config()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
    return config


def with_plain_calls(graph: tf1.GraphDef) -> tf1.GraphDef:
    """A call op carries its own config, and by default runs Grappler on the body that it calls."""
    for node in (*graph.node, *(n for f in graph.library.function for n in f.node_def)):
        if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
            node.attr.pop("config", None)
            node.attr["config_proto"].s = plain_config().SerializeToString()
    return graph


def default_config() -> tf1.ConfigProto:
    return tf1.ConfigProto(allow_soft_placement=True, operation_timeout_in_ms=120_000)


def execute(case: Case, model: Path, plain: bool = True, seconds: int = 120) -> list[Outcome]:
    """Every run of the case, in order, on one loaded copy of the model. Unless `plain`, under default settings."""
    prepare = with_plain_calls if plain else lambda graph: graph
    config = plain_config() if plain else default_config()
    config.operation_timeout_in_ms = 1000 * seconds
    with tf.Graph().as_default(), tf1.Session(config=config) as runtime:
        if model.is_dir():
            loader = SavedModelLoader(str(model))
            for each in loader.saved_model.meta_graphs:
                prepare(each.graph_def)
            meta = loader.load(runtime, case.spec.get("tags", ["serve"]))
            signature = meta.signature_def[case.spec.get("signature", "serving_default")]
            fetch = [signature.outputs[key].name for key in sorted(signature.outputs)]
            names = {key: info.name for key, info in signature.inputs.items()}
        else:
            tf.import_graph_def(prepare(read_graph(model)), name="")
            fetch, names = case.fetch, {name: name for name in case.feed}
        for op in case.init:
            runtime.run(op)
        outcomes: list[Outcome] = []
        for run in case.runs():
            try:
                values = runtime.run(fetch, {names[k]: v for k, v in run.items()})
                outcomes.append([np.asarray(v) for v in values if v is not None])
            except tf.errors.OpError as error:
                outcomes.append(type(error).__name__)
        return outcomes


def interface_difference(case: Case, output: Path) -> str | None:
    """Whether a SavedModel keeps all its signatures, and opens in `tf.saved_model.load` as before."""
    if _signatures(case.model) != _signatures(output):
        return "signatures changed, or name nodes that are gone"
    tags, key = case.spec.get("tags", ["serve"]), case.spec.get("signature", "serving_default")

    def through_python(folder: Path) -> list[Outcome]:
        loaded = tf.saved_model.load(str(folder), tags=tags)
        results = [loaded.signatures[key](**{k: tf.constant(v) for k, v in run.items()}) for run in case.runs()]
        return [[np.asarray(result[name]) for name in sorted(result)] for result in results]

    try:
        want = through_python(case.model)
    except Exception:  # the input does not open this way either
        return None
    why = difference(case, want, through_python(output))
    return why and f"through tf.saved_model.load, {why}"


def _signatures(folder: Path) -> set[tuple]:
    found = set()
    for meta in read_saved_model(folder).meta_graphs:
        nodes = {node.name for node in meta.graph_def.node}
        for name, signature in meta.signature_def.items():
            for side, infos in (("in", signature.inputs), ("out", signature.outputs)):
                for key, info in infos.items():
                    if node_of(info.name) in nodes:
                        found.add((frozenset(meta.meta_info_def.tags), name, side, key, info.dtype))
    return found


def difference(case: Case, want: list[Outcome], got: list[Outcome]) -> str | None:
    """The first way in which `got` departs from `want`, in words."""
    for number, (a, b) in enumerate(zip(want, got, strict=True)):
        if isinstance(a, str) or isinstance(b, str):
            if not (isinstance(a, str) and isinstance(b, str)):
                words = [x if isinstance(x, str) else "a result" for x in (a, b)]
                return f"run {number}: wanted {words[0]}, got {words[1]}"
            continue
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            if why := _tensor_difference(x, y, case.spec.get("tolerance", 1e-4)):
                return f"run {number}, output {index}: {why}"
    return None


def _tensor_difference(want: np.ndarray, got: np.ndarray, tolerance: float) -> str | None:
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return f"wanted {want.dtype}{list(want.shape)}, got {got.dtype}{list(got.shape)}"
    if want.dtype.kind not in "fc" and want.dtype.name != "bfloat16":
        return None if np.array_equal(want, got) else "values differ"
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    want, got = want.astype(wide), got.astype(wide)
    finite = np.isfinite(want)
    if not np.array_equal(finite, np.isfinite(got)) or not np.array_equal(want[~finite], got[~finite], equal_nan=True):
        return "NaN or infinity in other places"
    if not finite.any():
        return None
    error, scale = np.abs(want[finite] - got[finite]).max(), np.abs(want[finite]).max()
    return None if error <= tolerance * scale else f"off by {error:.3g} at scale {scale:.3g}"
