"""Each encoding of a tensor decodes to what TensorFlow reads, and TensorFlow reads the same from what we encode."""

import numpy as np
import pytest
from kernel_oracle import Case, ask, new_proto, node_of, tf
from tensorflow.core.framework import types_pb2

DTYPES = [
    dtype
    for dtype in (tf.as_dtype(number) for number in types_pb2.DataType.values() if 0 < number < 100)
    if dtype not in (tf.resource, tf.variant)
]
SHAPES = [(), (1,), (2, 3), (0, 2), (5000,)]
INTS = [-3, 1, 200, 70000, 0, -(2**31), 5, 6]
FLOATS = [-0.0, 1.5, float("nan"), 1e-40, float("-inf"), 3.0, 4.0, 5.0] * 2
LISTS = {
    "float32": {"float_val": FLOATS},
    "float64": {"double_val": FLOATS},
    "float16": {"half_val": [0x8000, 0x3C00, 0x7E01, 1, 0x13C00, 2, 3, 4]},
    "complex64": {"scomplex_val": FLOATS},
    "complex128": {"dcomplex_val": FLOATS},
    "int64": {"int64_val": [-(2**63), *INTS]},
    "uint32": {"uint32_val": [2**32 - 1, *range(7)]},
    "uint64": {"uint64_val": [2**64 - 1, *range(7)]},
    "bool": {"bool_val": [True, False] * 4},
    "string": {"string_val": [b"\xff\0", b"x" * 200, b"", b"a"] * 2},
}
LISTS["bfloat16"] = LISTS["float16"]


def element_size(dtype):
    return np.dtype(dtype.as_numpy_dtype).itemsize


def encodings(dtype, shape):
    """Typed lists that are empty, short, full and long; then packed content that is whole, cut and too long."""
    is_byte_float = dtype.name.startswith(("float8", "float4"))
    ((name, values),) = LISTS.get(
        dtype.name, {"float8_val": bytes(range(1, 9))} if is_byte_float else {"int_val": INTS}
    ).items()
    for count in (0, 1, 2, 6, 8):
        yield new_proto(dtype, shape, **{name: values[: count * (2 if dtype.is_complex else 1)]})
    count = int(np.prod(shape))
    if dtype == tf.string:
        contents = [bytes([2] * count) + b"ab" * count]
    else:
        size = count * element_size(dtype)
        noise = np.random.default_rng(0).integers(2 if dtype == tf.bool else 256, size=size, dtype=np.uint8)
        contents = [noise.tobytes(), b"\1" * size]
    for content in contents:
        yield from (new_proto(dtype, shape, tensor_content=data) for data in (content, content[:-1], content + b"\0"))
        yield new_proto(dtype, shape, tensor_content=content, **{name: values})


def read(encoded, dtype):
    """The shape and data that TensorFlow's own parser gives, or None."""
    try:
        value = tf.raw_ops.ParseTensor(serialized=encoded, out_type=dtype).numpy()
    except tf.errors.InvalidArgumentError:
        return None
    return np.shape(value), np.array(value, object).tolist() if dtype == tf.string else np.asarray(value).tobytes()


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)
def test_decoding_and_encoding(dtype):
    protos = [proto for shape in SHAPES for proto in encodings(dtype, shape)]
    node = node_of(Case("Identity", 0, T=dtype))
    answers = ask((node, [proto.SerializeToString()]) for proto in protos)
    for proto, answer in zip(protos, answers, strict=True):
        want = read(proto.SerializeToString(), dtype)
        got = None if answer.error else read(answer.outputs[0], dtype)
        assert (want is None, got == want) == (bool(answer.error), True), str(proto)[:300]
    assert sum(not answer.error for answer in answers) > len(protos) // 2
