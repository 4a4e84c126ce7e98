"""Both encodings of a GraphDef, against TensorFlow's own protobuf parsers and printer."""

import random
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from executables import BIN_DIR
from google.protobuf import text_format
from tensorflow.core.framework import graph_pb2, tensor_pb2

GRAPLINE = BIN_DIR / "grapline"


def convert(data, to):
    return subprocess.run([GRAPLINE, "convert", "-", "-o", "-", "--format", to], input=data, capture_output=True)


def converted(data, to):
    run = convert(data, to)
    assert (run.returncode, run.stderr) == (0, b"")
    return run.stdout


def canonical(binary):
    """Bytes compare NaNs and zeros by their bits, which messages do not."""
    return graph_pb2.GraphDef.FromString(binary).SerializeToString(deterministic=True)


def python_parse(text):
    return text_format.Parse(text, graph_pb2.GraphDef()).SerializeToString(deterministic=True)


def cpp_parse(text):
    wrapped = b"graph_def {" + text + b"\n}"
    _, [graph] = tf.io.decode_proto(
        wrapped, "tensorflow.MetaGraphDef", ["graph_def"], [tf.string], message_format="text"
    )
    return canonical(graph.numpy()[0])


def with_attr(value):
    return f'node {{ name: "a" op: "A" attr {{ key: "k" value {{ {value}\n}} }} }}'.encode()


def assert_survives(graph, has_denormals=False):
    binary = graph.SerializeToString(deterministic=True)
    text, theirs = converted(binary, "pbtxt"), text_format.MessageToBytes(graph, as_utf8=True)
    assert python_parse(text) == binary
    # The C++ parser is reached through a kernel, and kernels flush denormals.
    assert has_denormals or cpp_parse(text) == binary
    assert canonical(converted(text, "pb")) == binary
    assert canonical(converted(theirs, "pb")) == python_parse(theirs)


def traced_graph():
    @tf.function
    def model(x):
        for _ in tf.range(3):
            x = tf.cond(tf.reduce_sum(x) > 0, lambda x=x: x * 0.5, lambda x=x: tf.nn.softmax(x))
        return x, tf.constant(["é", "'\"\n\\"])

    return model.get_concrete_function(tf.TensorSpec([None, 2])).graph.as_graph_def(add_shapes=True)


def test_a_traced_graph_survives_and_is_printed_as_tensorflow_prints_it():
    graph = traced_graph()
    assert_survives(graph)
    # Python's printer alone leaves out a map key that is zero.
    printed = re.sub(rb" *key: 0\n", b"", converted(graph.SerializeToString(), "pbtxt"))
    assert printed == text_format.MessageToBytes(graph)


@pytest.mark.parametrize("denormal", [False, True])
def test_floats_survive_bit_for_bit(denormal):
    def sample(dtype, bits, edges):
        patterns = np.frombuffer(random.Random(0).randbytes(40_000), bits)
        values = np.concatenate([np.array(edges, bits), patterns]).view(dtype)
        values = values[~np.isnan(values)]
        is_denormal = abs(values) < np.finfo(dtype).tiny
        return [*values[is_denormal == denormal], float("nan"), -float("nan"), 0.0, -0.0, np.inf, -np.inf]

    # 0x15AE43FD is the float whose shortest digits, read through a double, give its neighbour.
    floats = sample(np.float32, np.uint32, [1, 0x00800000, 0x7F7FFFFF, 0x15AE43FD, 0x95AE43FD])
    doubles = sample(np.float64, np.uint64, [1, 0x7FEFFFFFFFFFFFFF])
    graph = graph_pb2.GraphDef()
    tensor = graph.node.add(name="a", op="Const").attr["value"].tensor
    tensor.CopyFrom(tensor_pb2.TensorProto(float_val=floats, double_val=doubles))
    assert_survives(graph, has_denormals=denormal)


def random_scalar(field, rng):
    if field.enum_type:
        return rng.choice([*field.enum_type.values_by_number, 9999])
    return rng.choice(
        {
            field.CPPTYPE_BOOL: [False, True],
            field.CPPTYPE_INT32: [0, -1, 2**31 - 1, -(2**31)],
            field.CPPTYPE_INT64: [0, -1, 2**63 - 1, -(2**63)],
            field.CPPTYPE_UINT32: [0, 7, 2**32 - 1],
            field.CPPTYPE_UINT64: [0, 7, 2**64 - 1],
            field.CPPTYPE_FLOAT: [0.0, -0.0, 0.1, 1e30],
            field.CPPTYPE_DOUBLE: [0.0, -0.0, 0.1, 1e300],
            field.CPPTYPE_STRING: [b"", rng.randbytes(200)] if field.type == field.TYPE_BYTES else ["", "a", "é\t?'😀"],
        }[field.cpp_type]
    )


def fill(message, rng, depth):
    """Gives values to some of the fields that TensorFlow's own descriptor has."""
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if rng.random() < 0.4 or (field.message_type and depth == 0):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key_field, value_field = field.message_type.fields
            for key in [random_scalar(key_field, rng) for _ in range(2)]:
                if value_field.message_type:
                    fill(value[key], rng, depth - 1)
                else:
                    value[key] = random_scalar(value_field, rng)
        elif field.message_type:
            fill(value.add() if hasattr(value, "add") else value, rng, depth - 1)
        elif hasattr(value, "append"):
            value.extend(random_scalar(field, rng) for _ in range(3))
        else:
            setattr(message, field.name, random_scalar(field, rng))


@pytest.mark.parametrize("seed", range(40))
def test_random_values_in_any_field_survive(seed):
    graph = graph_pb2.GraphDef()
    rng = random.Random(seed)
    fill(graph, rng, 7)
    fill(graph.node.add(), rng, 7)
    bodies = [node for function in graph.library.function for node in function.node_def]
    for number, node in enumerate([*graph.node, *bodies]):
        node.name, node.op = f"n{number}", "Custom"
    assert_survives(graph)


SPELLINGS = r"""
    f: 1f | f: 1.F | f: .5 | f: -inf | f: - inf | f: inff | f: Infinity | f: -nan | f: nanf | f: 0x10 | f: 010
    f: 1e39 | f: 1e-50 | f: +1 | f: -0 | f: 3.4028235e+38 | f: 3.40282357e+38 | f: 7.038531e-26 | f: 1e | f: 0,5
    f: --1 | f: 1.2.3 | i: +1 | i: - 1 | i: 010 | i: 08 | i: -0x10 | i: 1L | i: 1.0 | i: 1e3 | i: 9223372036854775808
    i: 0x | i 1 | i: [1] | b: t | b: True | b: TRUE | b: 1 | b: 2 | b: 0x1 | type: 1 | type: 777 | type: -1
    type: "DT_FLOAT" | type: dt_float | s: "\u00e9\U0001F600" | s: "\ud83d\ude00" | s: "\x1\xfff" | s: "\X41"
    s: "\?\a\v\0" | s: "a" 'b' | s: "\x" | s: "a' | i: 1 i: 2 | i: 1 f: 2 | list {} list {}
    func { name: "" name: "b" } | func { name: "a" name: "b" } | 3: 1 | i: 1 // c | list { i: [] } | list { i [1] }
    list { i: [1 2] } | list { shape [{}, <>] } | list: [{}] | list {}; | list {},, | list {>
    func { attr { key: "a" value { i: 1 } } attr { key: "a" value { i: 2 } } } | func { attr [{ key: "a" }] }
    i: 1 # }
"""


@pytest.mark.parametrize("value", [each.strip() for line in SPELLINGS.strip().splitlines() for each in line.split("|")])
def test_a_spelling_is_read_as_one_of_tensorflows_parsers_reads_it_or_refused_by_all(value):
    text = with_attr(value)
    run = convert(text, "pb")
    for parse in (cpp_parse, python_parse):
        try:
            expected = parse(text)
        except (tf.errors.OpError, text_format.ParseError):
            continue
        assert (run.returncode, canonical(run.stdout)) == (0, expected)
        return
    assert run.returncode == 2
    assert b"line 1, column " in run.stderr


def test_random_bytes_are_no_graph():
    rng = random.Random(0)
    for _ in range(300):
        data = rng.choice([b"", b"\n", b"\x18", b"\x22"]) + rng.randbytes(rng.choice([3, 8, 40, 4000]))
        assert convert(data, "pb").returncode == 2, data
