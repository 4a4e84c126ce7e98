"""The plugin ABI is TensorFlow's, and one library behaves alike in both hosts."""

import re
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from plugin_tools import ROOT, call, drive, read_graph, results_of
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.op_def_pb2 import OpDef
from tensorflow.core.grappler.costs.op_performance_data_pb2 import OpInfo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="plugins run on Linux only")

WHEEL = Path(tf.__file__).parent
INCLUDE = ["-I", WHEEL / "include", "-I", ROOT / "plugin-abi/include"]
THEIR_HEADER = ["-include", "stdbool.h", "-include", "tensorflow/c/experimental/grappler/grappler.h"]
LINK = ["-L", WHEEL, "-Wl,--no-as-needed", "-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
FETCH = ["y", "read", "count"]


def build(folder, name, *flags):
    library = folder / f"lib{name}.so"
    call(
        "cc", "-shared", "-fPIC", *INCLUDE, "-DWHEEL_HEADER", ROOT / f"tests/plugins/c/{name}.c", "-o", library, *flags
    )
    return library


@pytest.mark.parametrize("first", [THEIR_HEADER, []], ids=["the wheel's header", "our header"])
def test_sizes_and_offsets_match_the_rust_mirror(bin_dir, tmp_path, first):
    facts = call(bin_dir / "abi_layout").splitlines()
    assert len(facts) > 60
    source = tmp_path / "layout.c"
    checks = "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    source.write_text(f'#include "grapline_plugin.h"\n{checks}')
    call("cc", "-fsyntax-only", *INCLUDE, *first, source)


def test_every_function_of_the_wheels_header_is_exported(bin_dir):
    header = (WHEEL / "include/tensorflow/c/experimental/grappler/grappler.h").read_text()
    ours = (ROOT / "plugin-abi/include/grapline_plugin.h").read_text()
    theirs = set(re.findall(r"TF_CAPI_EXPORT[^;(]*?(\w+)\(", header))
    declared = set(re.findall(r"(TF_\w+)\(", ours)) - {"TF_InitGraph"}
    exported = set(re.findall(r" T (TF_\w+)", call("nm", "-D", bin_dir / "grapline")))
    assert len(theirs) >= 14
    assert theirs <= declared == exported


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Has an unknown batch, values, a variable, a reference, two outputs on a node and a control edge."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4, 6], "x")
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3, 2])
        weights = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        tf.negative(tf.raw_ops.VariableV2(shape=[5], dtype=tf.int64), "read")
        left, right = tf.split(x, 2, axis=2)
        with tf.control_dependencies([tf.size(weights, name="count")]):
            tf.transpose(tf.raw_ops.BatchMatMulV2(x=left * right, y=weights) + [0.5, 1.5], [0, 2, 1], name="y")
    path = tmp_path_factory.mktemp("model") / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def describe(encoded, symbols):
    tensor = OpInfo.TensorProperties.FromString(bytes.fromhex(encoded))
    sizes = [
        dim.size if dim.size >= -1 else symbols.setdefault(dim.size, f"s{len(symbols)}") for dim in tensor.shape.dim
    ]
    value = tf.make_ndarray(tensor.value).tolist() if tensor.HasField("value") else None
    return tensor.dtype, None if tensor.shape.unknown_rank else sizes, value


def answers_in(folder):
    """What the inquisitive plugin was told, with orders, encodings and symbol numbers normalized."""
    answers, symbols = {}, {}
    for line in sorted((folder / "answers.txt").read_text().splitlines()):
        kind, *words = line.split()
        if kind in ("in", "out"):
            answers[kind, words[0]] = [describe(word, symbols) for word in words[2:]]
        elif kind.startswith("wary"):
            answers[kind, words[0]] = [describe(word, {})[0] for word in words[2:]]
            if words[0] == "x":
                answers[kind, "x"] = [describe(word, {}) for word in words[2:]]
        elif kind == "op":
            definitions = [OpDef.FromString(bytes.fromhex(word)) for word in words[2:]]
            answers[kind, words[0]] = words[1], [(op.name, op.input_arg, op.output_arg, op.attr) for op in definitions]
        elif kind != "all":
            answers[kind, *(sorted(words) if kind == "preserve" else words)] = True
    return answers


@pytest.fixture(scope="module")
def tensorflows_answers(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("oracle")
    library = build(folder, "inquisitive", *LINK)
    drive("optimize", "out.pb", "--graph", model, "--plugin", library, "--fetch", *FETCH, cwd=folder)
    return answers_in(folder)


@pytest.mark.parametrize("link", [LINK, []], ids=["linked", "not linked"])
@pytest.mark.parametrize("flags", [["--tensorflow", WHEEL], []], ids=["with TensorFlow", "without"])
def test_a_c_plugin_gets_tensorflows_answers(bin_dir, tmp_path, model, tensorflows_answers, link, flags):
    plugin = ["--plugin", build(tmp_path, "inquisitive", *link), "--passes", "inquisitive", *flags]
    call(bin_dir / "grapline", "optimize", model, "-o", "out.pb", "--fetch", ",".join(FETCH), *plugin, cwd=tmp_path)
    assert answers_in(tmp_path) == tensorflows_answers


@pytest.mark.parametrize(
    ("name", "node", "op"), [("transpose_to_reshape", "turned", "Reshape"), ("drop_reshapes", "same", "Identity")]
)
def test_the_examples_work_in_both_hosts(bin_dir, tmp_path, name, node, op):
    is_c = name == "drop_reshapes"
    library = build(tmp_path, name, *THEIR_HEADER, *LINK) if is_c else bin_dir / "libgrapline_example_plugin.so"
    sample = text_format.Parse((ROOT / "optimizer/pipeline/src/plugin/samples/shapes.pbtxt").read_text(), GraphDef())
    before, theirs, ours = (tmp_path / f"{stem}.pb" for stem in ["before", "theirs", "ours"])
    before.write_bytes(sample.SerializeToString())
    drive("optimize", theirs, "--graph", before, "--plugin", library, "--fetch", "y")
    call(bin_dir / "grapline", "optimize", before, "-o", ours, "--plugin", library, "--passes", name)
    ops = [{each.name: each.op for each in read_graph(path).node} for path in (theirs, ours)]
    assert ops[0] == ops[1]
    assert ops[0][node] == op
    assert results_of(ours, "y") == results_of(before, "y")


def test_errnos_map_to_tensorflows_codes(bin_dir, tmp_path):
    (tmp_path / "errnos.c").write_text(r"""
        #include <stdio.h>
        #include "grapline_plugin.h"
        __attribute__((constructor)) static void print_codes(void) {
            TF_Status *status = TF_NewStatus();
            for (int number = 0; number < 140; number++) {
                TF_SetStatusFromIOError(status, number, "file");
                fprintf(stderr, "errno %d is %d\n", number, TF_GetCode(status));
            }
        }""")
    library = build(tmp_path, "idle", tmp_path / "errnos.c", *LINK)
    theirs = call(sys.executable, "-c", f"import ctypes, tensorflow; ctypes.CDLL('{library}')")
    ours = call(bin_dir / "grapline", "plugin", "check", library)
    theirs, ours = (dict(re.findall(r"errno (\d+) is (\d+)", printed)) for printed in (theirs, ours))
    assert len(theirs) == 140 and ours == theirs
