"""Cases for the kernels of text, examples, and sparse and ragged tensors."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from kernel_oracle import Case, tf, tf1

from .common import RUNNING, Cases, Values, cases_of, flags, longs
from .layers import texts


def strings(values: Any) -> np.ndarray:
    return np.vectorize(lambda it: it if isinstance(it, bytes) else it.encode(), [object])(np.array(values, object))


def types(*dtypes: tf.DType) -> Any:
    return tf1.AttrValue(list={"type": [dtype.as_datatype_enum for dtype in dtypes]})


def shapes(*sizes: list[int | None]) -> Any:
    return tf1.AttrValue(list={"shape": [tf.TensorShape(shape).as_proto() for shape in sizes]})


SENTENCES = strings(["", " ", "Hello, World!", "  a  b\tc\v ", "a,,b,", ",", "Größe ΣΑΣ", "aaa<br />b-c"])


@cases_of("AsString", RUNNING)
def as_string(op: str, x: Values) -> Cases:
    values = np.concatenate([x.edges(), x(9)])
    styles: list[dict[str, Any]] = [
        {},
        {"width": 12},
        {"width": 12, "fill": "0"},
        {"precision": 2},
        {"scientific": True},
        {"shortest": True, "precision": 3},
    ]
    for attrs in styles:
        if x.dtype.is_floating or "width" in attrs or not attrs:
            yield Case(op, values, **attrs)


@cases_of("StringToNumber", RUNNING)
def to_number(op: str, x: Values) -> Cases:
    spellings = ["12", " -7 ", "+3", "1.5", "1e3", ".5", "inf", "nan", "", "x", "1 2", "3000000000", "1e99"]
    for dtype, text in itertools.product([tf.float32, tf.float64, tf.int32, tf.int64], spellings):
        yield Case(op, strings([text]), out_type=dtype)


@cases_of("StringLower StringUpper StringStrip", RUNNING)
def edit(op: str, x: Values) -> Cases:
    yield from (
        Case(op, SENTENCES, **attrs) for attrs in ([{}] if op == "StringStrip" else [{}, {"encoding": "utf-8"}])
    )


@cases_of("RegexReplace StaticRegexReplace", RUNNING)
def replace(op: str, x: Values) -> Cases:
    punctuation = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
    rules = [(punctuation, ""), (r"(\w+),(\s*)", r"\2\1$1\\"), ("a*", "-"), ("^.|[[:upper:]]", r"<\0>"), (r"\s+", "_")]
    for (pattern, rewrite), everywhere in itertools.product(rules, [False, True]):
        sentences = strings([it.replace(b"\v", b"\f") for it in SENTENCES])
        if op == "RegexReplace":
            yield Case(op, sentences, strings(pattern), strings(rewrite), replace_global=everywhere)
        else:
            yield Case(op, sentences, pattern=pattern, rewrite=rewrite, replace_global=everywhere)


@cases_of("StringSplit StringSplitV2", RUNNING)
def split(op: str, x: Values) -> Cases:
    options = [{"skip_empty": False}] if op == "StringSplit" else [{"maxsplit": most} for most in (0, 1, 2)]
    for attrs, separator in itertools.product([{}, *options], ["", ",", ", ", "aa"]):
        yield Case(op, SENTENCES, strings(separator), **attrs)


@cases_of("StringJoin", RUNNING)
def join(op: str, x: Values) -> Cases:
    yield Case(op, SENTENCES, strings("!"), SENTENCES[::-1], separator="--")
    yield Case(op, strings("a"), strings("b"))
    yield Case(op, SENTENCES, SENTENCES[1:])


def example(x: Values) -> bytes:
    message = tf.train.Example()
    features, count = message.features.feature, lambda: x.rng.integers(4)
    if count():
        features["pair"].float_list.value.extend(x.rng.normal(size=x.pick(*[2] * 15, 3)))
    if count():
        features["words"].bytes_list.value.extend(b"w" * count() for _ in range(count()))
    if count():
        features["ids"].int64_list.value.extend(x.rng.integers(-5, 2**40, 2 * count()))
    if count():
        features["tags"].int64_list.value.extend(x.rng.integers(9, size=count()))
    return message.SerializeToString(deterministic=True)


@cases_of("ParseExample ParseExampleV2", RUNNING)
def parse(op: str, x: Values) -> Cases:
    attrs = {"sparse_types": types(tf.string), "dense_shapes": shapes([2], [None, 2])}
    batches = [[example(x) for _ in range(x.rng.integers(1, 4))] for _ in range(25)] + [[b"\x0a\x05"]]
    for batch in batches:
        names, defaults = np.array([], object), [np.float32(x.pick([1, 2], [1, 2], [])), longs(-1)]
        if op == "ParseExample":
            keys = map(strings, ["words", "pair", "ids"])
            yield Case(op, strings(batch), names, *keys, *defaults, Nsparse=1, Ndense=2, **attrs)
            continue
        ragged = {"ragged_value_types": types(tf.int64), "ragged_split_types": types(tf.int32)}
        for serialized in (batch, batch[0]):
            keys = map(strings, [["words"], ["pair", "ids"], ["tags"]])
            yield Case(op, strings(serialized), names, *keys, *defaults, num_sparse=1, **attrs, **ragged)


@cases_of("Bucketize", RUNNING)
def bucketize(op: str, x: Values) -> Cases:
    for boundaries in ([-1, 0.5, 0.5, 2], [2, 1]):
        yield Case(op, np.concatenate([x.small(20), x(20)]), boundaries=tf1.AttrValue(list={"f": boundaries}))


@cases_of("UpperBound LowerBound", RUNNING)
def search(op: str, x: Values) -> Cases:
    for dtype, length in itertools.product([tf.int32, tf.int64], [1, 8]):
        yield Case(op, np.sort(x.small(3, length)), x.small(3, 9), out_type=dtype)


@cases_of("Bincount DenseBincount", RUNNING)
def count(op: str, x: Values) -> Cases:
    for shape, is_weighted in itertools.product([(9,), (3, 9)], [False, True]):
        values = np.int32(x.rng.integers(7, size=shape))
        yield Case(op, values, 5, x.small(*shape) if is_weighted else x(0))
        if op == "DenseBincount":
            yield Case(op, values, 5, x(0), binary_output=True)
    yield Case(op, [-1], 5, x(0))


@cases_of("SparseReshape", RUNNING)
def sparse_reshape(op: str, x: Values) -> Cases:
    for wanted, count in itertools.product([[24], [-1, 4], [2, 3, 4], [4, 1, -1], [5, -1]], [0, 6]):
        yield Case(op, x.rng.integers([2, 3, 4], size=(count, 3)), longs([2, 3, 4]), longs(wanted))


@cases_of("SparseFillEmptyRows", RUNNING)
def fill_empty_rows(op: str, x: Values) -> Cases:
    for count, rows in itertools.product([0, 3, 20], [3, 5]):
        yield Case(op, x.rng.integers(4, size=(count, 2)), x(count), longs([rows, 4]), x())


@cases_of(" ".join(f"SparseSegment{a}{b}" for a in ("Sum", "Mean", "SqrtN") for b in ("", "WithNumSegments")), RUNNING)
def sparse_segments(op: str, x: Values) -> Cases:
    for count, rows in [(0, 5), (3, 5), (14, 5), (14, 2)]:
        chosen, ids = np.int32(x.rng.integers(5, size=count)), np.sort(np.int32(x.rng.integers(6, size=count)))
        yield Case(op, x(rows, 3), chosen, ids, *([8] if op.endswith("Segments") else []))


@cases_of("RaggedTensorToTensor", RUNNING)
def ragged_to_dense(op: str, x: Values) -> Cases:
    outer, inner, ids = longs([0, 2, 2, 3]), longs([0, 1, 4, 5]), longs([0, 0, 2, 2, 2])
    by_splits, by_ids = texts("ROW_SPLITS"), texts("FIRST_DIM_SIZE", "VALUE_ROWIDS")
    for shape in (-1, [-1, -1], [2, 2], [5, 4]):
        yield Case(op, longs(shape), x(5), x(), inner, row_partition_types=by_splits)
        yield Case(op, longs(shape), x(5), x(), longs(4), ids, row_partition_types=by_ids)
    for shape in (-1, [-1, 1, 2, 2]):
        yield Case(op, longs(shape), x(5, 2), x(2), outer, inner, row_partition_types=texts(*["ROW_SPLITS"] * 2))


@cases_of("SparseTensorDenseMatMul", RUNNING)
def sparse_product(op: str, x: Values) -> Cases:
    for attrs, bound in itertools.product(flags("adjoint_a", "adjoint_b"), [3, 5]):
        shape, dense = longs([5, 3] if attrs["adjoint_a"] else [3, 5]), x(5, 4)
        yield Case(
            op, x.rng.integers(bound, size=(9, 2)), x(9), shape, dense.T if attrs["adjoint_b"] else dense, **attrs
        )


@cases_of("DecodeRaw", RUNNING)
def decode_raw(op: str, x: Values) -> Cases:
    for dtype, attrs in itertools.product([tf.uint8, tf.int32, tf.float32], flags("little_endian")):
        for values in (["abcdefgh", "12345678"], "abcdef", ["abcd", "abcdefgh"], [""]):
            yield Case(op, strings(values), out_type=dtype, **attrs)
