"""What makers of cases share. Each maker gives the cases of some ops for one dtype, good ones and bad ones."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
from kernel_oracle import Case, definition, tf

FLOATS = [tf.float32, tf.float64, tf.float16, tf.bfloat16]
INTEGERS = [tf.int32, tf.int64, tf.int8, tf.int16, tf.uint8, tf.uint16, tf.uint32, tf.uint64]
QUANTIZED = [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32]
DTYPES = [*FLOATS, *INTEGERS, tf.complex64, tf.complex128, tf.bool, tf.string, *QUANTIZED]
Cases = Iterator[Case]


class Values:
    """Seeded tensors of one dtype."""

    def __init__(self, dtype: tf.DType, seed: int) -> None:
        self.dtype, self.rng = dtype, np.random.default_rng(seed)

    def of(self, values: Any) -> np.ndarray:
        values = np.asarray(values)
        if self.dtype == tf.string:
            return np.array([b"s" * (int(abs(x)) % 5) for x in values.ravel()], object).reshape(values.shape)
        if self.dtype.is_quantized:
            return values.astype(np.int64).astype(self.dtype.as_numpy_dtype[0]).view(self.dtype.as_numpy_dtype)
        return (values.astype(np.int64) if self.dtype.is_integer else values).astype(self.dtype.as_numpy_dtype)

    def __call__(self, *shape: int, scale: float = 3) -> np.ndarray:
        values = self.rng.normal(size=shape) * scale * (10 if self.dtype.is_integer else 1)
        if self.dtype.is_complex:
            values = values + 1j * self.rng.normal(size=shape)
        return self.of(values > 0 if self.dtype == tf.bool else values)

    def small(self, *shape: int) -> np.ndarray:
        """With many ties, and sums that are exact."""
        return self.of(self.rng.integers(-2, 4, shape))

    def special(self, *shape: int) -> np.ndarray:
        """With a few edge values among ordinary ones."""
        x = self.small(*shape)
        x.ravel()[self.rng.integers(x.size, size=2)] = self.rng.choice(self.edges(), 2)
        return x

    def edges(self) -> np.ndarray:
        if self.dtype.is_floating:
            info = ml_dtypes.finfo(self.dtype.as_numpy_dtype)
            sizes = [0.0, float(info.tiny) / 4, float(info.tiny), 0.5, 1, 2, 2.5, float(info.max), np.inf]
            return self.of([*sizes, *(-size for size in sizes), np.nan])
        if self.dtype.is_integer:
            info = np.iinfo(self.dtype.as_numpy_dtype)
            values = {0, 1, 2, 7, info.bits, info.max, info.min, *([-1, -2, -7] if info.min else [])}
            return np.array(sorted(values), self.dtype.as_numpy_dtype)
        if self.dtype.is_complex:
            return self.of([complex(*parts) for parts in itertools.product([0.0, -0.0, -1.5, np.inf], repeat=2)])
        return self.of([0, 1, 2])

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]


MAKERS: dict[str, Callable[[str, Values], Cases]] = {}
# Those of the ops that are run but never folded.
RUNNING: dict[str, Callable[[str, Values], Cases]] = {}


def cases_of(ops: str, makers: dict[str, Callable[[str, Values], Cases]] = MAKERS) -> Callable:
    def register(maker: Callable[[str, Values], Cases]) -> Callable:
        makers.update(dict.fromkeys(ops.split(), maker))
        return maker

    return register


def dtypes_of(op: str) -> list[tf.DType]:
    """The dtypes that the op's definition allows, whether or not there is a kernel."""
    for attr in definition(op).attr:
        if attr.name in ("T", "Tparams", "SrcT", "Ta") or (op, attr.name) == ("Range", "Tidx"):
            allowed = attr.allowed_values.list.type
            return [dtype for dtype in DTYPES if not allowed or dtype.as_datatype_enum in allowed]
    return [tf.as_dtype(definition(op).input_arg[0].type)]


def longs(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def flags(*names: str) -> list[dict[str, bool]]:
    return [dict(zip(names, values, strict=True)) for values in itertools.product([False, True], repeat=len(names))]
