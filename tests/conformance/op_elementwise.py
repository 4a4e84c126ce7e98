"""Runs elementwise ops on awkward values, in vector lanes and in the scalar tail of a tensor."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from op_examples import kernel
from tensorflow.python.framework import op_def_registry

FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
DTYPES = [*FLOATS, tf.int32, tf.int64, tf.uint8, tf.bool, tf.string]
# Fewer elements than any vector of AVX holds, and a multiple of what any unrolled loop takes at once.
TAIL, LANES = 3, 64
# Where exp, sinh and cosh overflow or underflow in each float type.
OVERFLOWS = [11.09, 11.1, 11.78, 17, 87.4, 88.5, 88.72, 88.73, 89, 89.41, 89.5, 104, 709.5, 709.78, 709.79, 710.4, 746]
ATTRS: dict[str, dict[str, Any]] = {
    "Bucketize": {"boundaries": [-1.0, 0.0, 2.5]},
    "StaticRegexFullMatch": {"pattern": "1.*"},
    "StaticRegexReplace": {"pattern": "1", "rewrite": "22"},
    "StringToHashBucket": {"num_buckets": 99},
    "StringToHashBucketFast": {"num_buckets": 99},
    "StringToHashBucketStrong": {"num_buckets": 99, "key": [1, 2]},
}
# The integers that make an op fail.
INVALID: dict[str, Callable[[np.ndarray], np.ndarray]] = {"Pow": lambda values: values < 0}
INVALID |= dict.fromkeys(
    "Div RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod".split(), lambda values: values == 0
)


@functools.cache
def pool(dtype: Any, arity: int) -> np.ndarray:
    """The values that each input takes. There are fewer for more inputs, since all combinations are run."""
    kind = dtype.as_numpy_dtype
    if dtype == tf.string:
        return np.array([b"1234", b"0012", b"7777", b"1e10", b"9876"], object)
    if dtype == tf.bool:
        return np.array([False, True])
    if dtype.is_integer:
        return np.array([0, 1, -1, 2, -7, 8, 31, 32, 33, 64, 100, dtype.max, dtype.min + 1]).astype(kind)
    if dtype.is_complex:
        return np.stack(grid([pool(dtype.real_dtype, 2)] * 2), -1).view(kind).ravel()
    limits = np.finfo(np.float32 if dtype == tf.bfloat16 else kind)
    sizes = [0, 1, 2.5, np.inf]
    if arity <= 2:
        sizes += [0.3, 2, 3, 100.5, float(dtype.max), float(dtype.max) ** 0.6, limits.tiny, limits.tiny / 4]
    if arity == 1:
        sizes += [*OVERFLOWS, 0.5, 1.5, 6, *np.geomspace(float(limits.tiny), float(dtype.max) / 2, 40)]
        sizes += [*np.linspace(0.01, 40, 60)]
    with np.errstate(over="ignore"):
        return np.array([np.nan, *sizes, *np.negative(sizes)]).astype(kind)


def grid(pools: list[np.ndarray]) -> list[np.ndarray]:
    return [each.ravel() for each in np.meshgrid(*pools, indexing="ij")]


TAILS: dict[tuple[Any, bytes], list[Any]] = {}


def tails(values: np.ndarray) -> list[Any]:
    """The values in tensors of `TAIL` elements. Many ops take the same ones."""
    key = values.dtype, repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
    if key not in TAILS:
        TAILS[key] = tf.unstack(np.resize(values, (-(-values.size // TAIL), TAIL)))
    return TAILS[key]


@dataclass
class Variant:
    """An elementwise op with its dtypes chosen."""

    name: str
    dtype: Any
    pools: list[np.ndarray]
    function: Callable[..., Any]

    def __call__(self, *inputs: Any) -> np.ndarray:
        return np.asarray(self.function(*map(tf.constant, inputs)).numpy())

    def __repr__(self) -> str:
        return f"{self.name} of {self.dtype.name}"

    @functools.cached_property
    def inputs(self) -> list[np.ndarray]:
        return grid(self.pools)

    def in_lanes(self, *inputs: np.ndarray) -> np.ndarray:
        """The results for vectors, which are padded so that no element is left for the scalar tail."""
        count = max(each.size for each in inputs)
        return self(*[np.resize(each, count + -count % LANES) if each.ndim else each for each in inputs])[:count]

    @functools.cached_property
    def in_tail(self) -> np.ndarray:
        results = list(map(self.function, *map(tails, self.inputs)))
        return np.asarray(tf.raw_ops.Pack(values=results).numpy()).ravel()[: self.inputs[0].size]

    def elsewhere(self, broadcasts: bool) -> Iterator[np.ndarray]:
        """The results of `in_tail` from each other code path: vector lanes, and each kind of broadcast."""
        yield self.in_lanes(*self.inputs)
        if broadcasts:
            yield self(*np.meshgrid(*self.pools, indexing="ij", sparse=True)).ravel()
        if broadcasts and len(self.pools) == 2:
            left, right = self.pools
            yield np.stack([self.in_lanes(np.array(x, left.dtype), right) for x in left]).ravel()
            yield np.stack([self.in_lanes(left, np.array(y, right.dtype)) for y in right], 1).ravel()


def candidates(name: str, dtype: Any) -> Iterator[Variant]:
    attrs, arity = ATTRS.get(name, {}), len(op_def_registry.get(name).input_arg)
    if name == "Cast":
        for target in [*FLOATS, tf.int32, tf.int64, tf.uint8, tf.bool]:
            values = pool(dtype, 1)
            if dtype.is_floating and target.is_integer:
                # The conversion of a float that is out of range is undefined.
                values = values[(wide(values) >= target.min) & (wide(values) < target.max)]
            yield Variant(name, dtype, [values], kernel(name, DstT=target))
    elif name == "AddN":
        for count in [2, 3]:
            yield Variant(name, dtype, [pool(dtype, count)] * count, lambda *terms: kernel(name)(list(terms)))
    elif name == "SelectV2":
        yield Variant(name, dtype, [pool(tf.bool, 3), pool(dtype, 3), pool(dtype, 3)], kernel(name))
    elif name == "FakeQuantWithMinMaxVars":
        yield Variant(name, dtype, [pool(dtype, 1)], lambda x: kernel(name)(x, -1.0, 3.0))
    else:
        if dtype.is_complex and name != "Conj":
            attrs = {"Tout": dtype.real_dtype}
        if name == "Complex" and dtype == tf.float64:
            attrs = {"Tout": tf.complex128}
        values = pool(dtype, arity)
        if dtype.is_integer and name in INVALID:
            values = values[~INVALID[name](values)]
        yield Variant(name, dtype, [values] * arity, kernel(name, **attrs))


@functools.cache
def variants(name: str) -> list[Variant]:
    """The op in each of `DTYPES` that has a CPU kernel, or in complex numbers if it takes nothing else."""
    definition = op_def_registry.get(name)
    data = definition.input_arg[name == "SelectV2"]
    attr = next((attr for attr in definition.attr if attr.name == data.type_attr), None)
    allowed = (attr.allowed_values.list.type or DTYPES) if attr else [data.type]
    dtypes = [dtype for dtype in DTYPES if dtype in allowed] or [tf.complex64, tf.complex128]
    found = []
    for variant in (variant for dtype in dtypes for variant in candidates(name, dtype)):
        try:
            variant(*variant.inputs)
        except (tf.errors.NotFoundError, tf.errors.UnimplementedError):
            continue
        found.append(variant)
    assert found, f"{name} has no kernel"
    return found


def is_float(values: np.ndarray) -> bool:
    return bool(tf.as_dtype(values.dtype).is_floating)


def wide(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def differ(a: np.ndarray, b: np.ndarray, view: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Where two results differ. Floats are compared through `view`, and all NaNs are equal."""
    assert a.shape == b.shape and a.dtype == b.dtype
    if a.dtype.kind == "c":
        return np.asarray(differ(a.real, b.real, view) | differ(a.imag, b.imag, view))
    if not is_float(a):
        return np.asarray(a != b)
    a, b = wide(a), wide(b)
    return np.asarray((np.isnan(a) != np.isnan(b)) | (~np.isnan(a) & (view(a) != view(b))))


def bits(values: np.ndarray) -> np.ndarray:
    return values.view(np.uint64)


def value(values: np.ndarray) -> np.ndarray:
    """Makes 0.0 and -0.0 equal."""
    return values


def category(values: np.ndarray) -> np.ndarray:
    """Makes all finite numbers equal."""
    return np.where(np.isfinite(values), 0, values)


def is_denormal(values: np.ndarray) -> np.ndarray:
    if not is_float(values):
        return np.zeros(values.shape, bool)
    # Kernels compute 16-bit floats as float32, in which no float16 is denormal.
    tiny = np.finfo(np.float64 if values.dtype == np.float64 else np.float32).tiny
    return np.asarray((wide(values) != 0) & (np.abs(wide(values)) < float(tiny)))
