"""Runs single ops in our evaluator and in TensorFlow, and compares the results."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf
from executables import BIN_DIR

tf1 = tf.compat.v1
TensorProto = type(tf1.AttrValue().tensor)
Command = Sequence[Any]
FOLD: Command = (BIN_DIR / "kernel_probe",)
RUN: Command = (*FOLD, "--run")

# Results are near if they differ by this many times the dtype's epsilon: of each element, or, where an op adds terms
# that may cancel, of the largest element.
ULPS, ULPS_OF_16_BITS, ULPS_OF_SUMS = 8, 4, 64
SUMMING = ("Sum", "Mean", "Norm", "Prod", "MatMul", "Einsum", "AddN", "LogSoftmax", "Elu", "Selu")


class Case:
    """One call of an op. An attr that the dtypes or the number of inputs imply need not be given."""

    def __init__(self, op: str, *inputs: Any, **attrs: Any) -> None:
        self.op, self.attrs = op, attrs
        self.inputs = [x if isinstance(x, np.ndarray) else np.array(x, getattr(x, "dtype", np.int32)) for x in inputs]

    def defined_outputs(self) -> int | None:
        """Outside training, batch normalization leaves the rest uninitialized."""
        return 3 if self.attrs.get("is_training") is False else None

    def key(self) -> tuple:
        return self.op, tuple(x.dtype for x in self.inputs), repr(self.attrs)

    def __repr__(self) -> str:
        shown = [f"{x.dtype}{list(x.shape)}{x.ravel()[:8].tolist()}" for x in self.inputs]
        return f"{self.op}({', '.join(shown)}) {self.attrs or ''}"


@dataclass
class Answer:
    """What our evaluator gave."""

    error: str = ""
    exact: bool = False
    outputs: list[bytes] = field(default_factory=list)


@cache
def dtype_of(dtype: np.dtype) -> tf.DType:
    return tf.as_dtype(dtype)


@cache
def definition(op: str) -> Any:
    return tf.Graph().op_def_for_type(op)


def supported_ops(command: Command = FOLD) -> list[str]:
    return subprocess.run([*command, "--list"], capture_output=True, check=True, text=True).stdout.split()


def node_of(case: Case) -> tf.compat.v1.NodeDef:
    node, args = tf1.NodeDef(op=case.op), definition(case.op).input_arg
    lists = [arg for arg in args if arg.number_attr or arg.type_list_attr]
    given = [case.attrs[arg.number_attr] for arg in lists if arg.number_attr in case.attrs]
    length = (len(case.inputs) - len(args) + len(lists) - sum(given)) // max(len(lists) - len(given), 1)
    dtypes = [dtype_of(x.dtype).as_datatype_enum for x in case.inputs]
    for arg in args:
        count = case.attrs.get(arg.number_attr, length) if arg in lists else 1
        own, dtypes = dtypes[:count], dtypes[count:]
        if arg.number_attr:
            node.attr[arg.number_attr].i = count
        if arg.type_attr and own:
            node.attr[arg.type_attr].type = own[0]
        if arg.type_list_attr:
            node.attr[arg.type_list_attr].list.type.extend(own)
    for name, value in case.attrs.items():
        if isinstance(value, tf.DType):
            node.attr[name].type = value.as_datatype_enum
        elif isinstance(value, tf.TensorShape):
            node.attr[name].shape.CopyFrom(value.as_proto())
        elif isinstance(value, tf1.AttrValue):
            node.attr[name].CopyFrom(value)
        elif isinstance(value, list):
            node.attr[name].list.i.extend(value)
        elif isinstance(value, str):
            node.attr[name].s = value.encode()
        else:
            setattr(node.attr[name], {bool: "b", int: "i", float: "f"}[type(value)], value)
    return node


def new_proto(dtype: tf.DType, shape: Iterable[int], **fields: Any) -> Any:
    sizes = {"dim": [{"size": size} for size in shape]}
    return TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=sizes, **fields)


def encoded(x: np.ndarray) -> bytes:
    data = {"string_val": map(tf.compat.as_bytes, x.ravel())} if x.dtype == object else {"tensor_content": x.tobytes()}
    return new_proto(dtype_of(x.dtype), x.shape, **data).SerializeToString()


def ask(requests: Iterable[tuple[tf.compat.v1.NodeDef, list[bytes]]], command: Command = FOLD) -> list[Answer]:
    graph = tf1.GraphDef()
    for node, inputs in requests:
        graph.node.append(node)
        graph.node[-1].attr["_inputs"].list.s.extend(inputs)
    reply = subprocess.run(command, input=graph.SerializeToString(), stdout=subprocess.PIPE, check=True).stdout
    attrs = [node.attr for node in tf1.GraphDef.FromString(reply).node]
    return [Answer(attr["error"].s.decode(), attr["exact"].b, list(attr["outputs"].list.s)) for attr in attrs]


def evaluate(cases: list[Case], command: Command = FOLD) -> list[Answer]:
    nodes = {key: node_of(case) for key, case in {case.key(): case for case in cases}.items()}
    return ask(((nodes[case.key()], [encoded(x) for x in case.inputs]) for case in cases), command)


def plain_session(graph: tf.Graph) -> tf.compat.v1.Session:
    config = tf1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
    return tf1.Session(graph=graph, config=config)


def run_alike(cases: list[Case], *, shaped: bool = False) -> Iterator[tuple[list[tf.DType], list[np.ndarray]] | str]:
    """TensorFlow's outputs, or its error, for cases of one key. Inputs are fed, so only the kernel judges them."""
    node = node_of(cases[0])
    try:
        with tf.Graph().as_default() as graph:
            feeds = [tf1.placeholder(dtype_of(x.dtype), x.shape if shaped else None) for x in cases[0].inputs]
            outputs = graph.create_op(node.op, feeds, name="op", attrs=dict(node.attr)).outputs
    except (ValueError, TypeError) as error:
        # A few ops cannot be built on inputs of unknown shape.
        yield from [str(error)] if shaped else (result for case in cases for result in run_alike([case], shaped=True))
        return
    with plain_session(graph) as session:
        for case in cases:
            try:
                values = session.run(outputs, dict(zip(feeds, case.inputs, strict=True)))
                yield (
                    [x.dtype for x in outputs],
                    [np.asarray(x, object if isinstance(x, bytes) else None) for x in values],
                )
            except tf.errors.OpError as error:
                yield error.message


def faults(
    cases: list[Case], answers: list[Answer], *, confirm_invalid: bool, compare: Callable[..., str | None] | None = None
) -> list[str]:
    """Where we give a value that TensorFlow does not, or, if asked, wrongly say that it would raise."""
    compare = compare or difference
    groups: dict[tuple, list[tuple[Case, Answer]]] = {}
    for case, answer in zip(cases, answers, strict=True):
        if not answer.error or (confirm_invalid and answer.error.startswith("Invalid")):
            groups.setdefault(case.key(), []).append((case, answer))
    found = []
    for group in groups.values():
        for (case, answer), want in zip(group, run_alike([case for case, _ in group]), strict=True):
            if isinstance(want, str):
                why = None if answer.error else f"TensorFlow raises: {want[-160:]!r}"
            elif answer.error or len(want[0]) != len(answer.outputs):
                why = f"TensorFlow gives {len(want[0])} outputs, and we give {answer}"
            else:
                outputs = [*zip(*want, answer.outputs, strict=True)][: case.defined_outputs()]
                why = next(filter(None, (compare(case.op, *output, answer.exact) for output in outputs)), None)
            if why:
                found.append(f"{case}: {why}")
    return found


def difference(op: str, dtype: tf.DType, want: np.ndarray, ours: bytes, exact: bool) -> str | None:
    proto = TensorProto.FromString(ours)
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if (proto.dtype, shape) != (dtype.as_datatype_enum, want.shape):
        return f"wanted {dtype.name}{want.shape}, got {tf.as_dtype(proto.dtype).name}{shape}"
    got = np.frombuffer(proto.tensor_content, want.dtype) if proto.tensor_content else tf.make_ndarray(proto)
    want, got = want.ravel(), got.ravel()
    if dtype == tf.string:
        return None if want.tolist() == got.tolist() else f"wanted {want}, got {got}"
    if want.tobytes() == got.tobytes():
        return None
    if not (dtype.is_floating or dtype.is_complex):
        wrong = want != got.view(want.dtype)
    else:
        with np.errstate(all="ignore"):
            wrong = _floats_differ(op, want, got, exact)
    places = np.flatnonzero(wrong)[:4]
    return f"at {places} wanted {want[places].tolist()}, got {got[places].tolist()}" if wrong.any() else None


def _floats_differ(op: str, want: np.ndarray, got: np.ndarray, exact: bool) -> np.ndarray:
    if want.dtype.kind == "c":
        sizes = np.abs(want)
        return _parts_differ(op, want.real, got.real, sizes, exact) | _parts_differ(
            op, want.imag, got.imag, sizes, exact
        )
    return _parts_differ(op, want, got, np.abs(want), exact)


def _parts_differ(op: str, want: np.ndarray, got: np.ndarray, sizes: np.ndarray, exact: bool) -> np.ndarray:
    info = ml_dtypes.finfo(want.dtype)
    least = float(info.smallest_subnormal if want.dtype == np.float16 else info.tiny)
    want, got, sizes = (x.astype(np.float64) for x in (want, got, sizes))
    same = ((want == got) & (np.signbit(want) == np.signbit(got))) | (np.isnan(want) & np.isnan(got))
    if exact:
        return ~same
    ulps = ULPS_OF_16_BITS if info.bits == 16 else ULPS
    if op.removesuffix("V2").removesuffix("V3").endswith(SUMMING):
        ulps, sizes = ulps if info.bits == 16 else ULPS_OF_SUMS, sizes[np.isfinite(sizes)].max(initial=0)
    near = np.isfinite(want) & (want != got) & (np.abs(want - got) <= ulps * float(info.eps) * sizes + least)
    if op in ("Tanh", "Erf", "Sigmoid") and info.bits > 16:
        near &= (np.abs(want) != 1) & (np.abs(got) != 1)
    return ~(same | near)
