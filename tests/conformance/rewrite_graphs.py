"""Seeded graphs that are dense in the patterns that rules look for, in every dtype and inside every kind of scope."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from oracle import tf, tf1
from tensorflow.python.eager.context import eager_mode
from tensorflow.python.ops import control_flow_v2_toggles

DTYPES = (
    "float32 " * 6
    + "int32 " * 3
    + "float64 float16 bfloat16 int64 int16 int8 uint8 uint16 uint32 uint64 bool complex64"
).split()
SPECIAL_FLOATS = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.0, -1.0, 0.5, -0.5, 0.3, -2.5, 7.0]
# The sizes that the graph is built for. Other runs may well fail.
GUIDE_SIZES = {"n": 2, "m": 3}


class Unfit(Exception):
    """TensorFlow has no kernel for a step, or rejects its operands."""


@dataclass(eq=False)
class Value:
    """A tensor of the graph, with what it holds in one run, so that the next step can be made to fit."""

    tensor: Any
    guide: Any

    @property
    def shape(self) -> list[int]:
        return self.guide.shape.as_list()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self.guide.dtype


def made_up(rng: np.random.Generator, dtype: Any, shape: Sequence[int], is_special: bool) -> np.ndarray:
    values = rng.integers(-8, 9, shape) / (4 if dtype.is_floating else 1)
    if dtype.is_bool:
        values = values > 0
    elif dtype.is_complex:
        values = values + 1j * rng.integers(-2, 3, shape)
    elif dtype.is_integer:
        values = np.asarray(values, np.int64) * (rng.choice([1, 31, 2**28 + 1], shape) if is_special else 1)
    elif is_special:
        values = rng.choice(SPECIAL_FLOATS, shape)
    return np.asarray(values).astype(dtype.as_numpy_dtype)


Step = Callable[["Builder", Value], Value]


class Builder:
    """Adds to the default graph."""

    def __init__(self, seed: int, steps: Sequence[Step], dtypes: Sequence[str]) -> None:
        self.random, self.rng, self.steps = random.Random(seed), np.random.default_rng(seed), steps
        self.graph = tf1.get_default_graph()
        self.inputs: dict[Any, list[int | str]] = {}
        self.pool: list[Value] = []
        self.depth = 0
        self.usual_dtype = self.pick(*dtypes)

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def op(self, name: str, *inputs: Any, **attrs: Any) -> Any:
        """Inputs are values or lists of them, in the order of the op's signature."""
        signature = self.graph.op_def_for_type(name)

        def call(field: str) -> Any:
            def take(it: Any) -> Any:
                return [take(each) for each in it] if isinstance(it, list) else getattr(it, field)

            arguments = {arg.name: take(it) for arg, it in zip(signature.input_arg, inputs, strict=True)}
            return getattr(tf.raw_ops, name)(**arguments, **attrs)

        try:
            with eager_mode():
                guide = call("guide")
            tensor = call("tensor")
        except (tf.errors.OpError, ValueError, TypeError) as error:
            raise Unfit from error
        if isinstance(tensor, list | tuple):
            return [Value(*pair) for pair in zip(tensor, guide, strict=True)]
        self.pool.append(Value(tensor, guide))
        return self.pool[-1]

    def constant(self, values: Any, dtype: Any = tf.int32) -> Value:
        array = np.asarray(values).astype(dtype.as_numpy_dtype)
        with eager_mode():
            guide = tf.constant(array)
        return Value(tf.constant(array), guide)

    def indices(self, values: Any) -> Value:
        return self.constant(values, self.pick(tf.int32, tf.int32, tf.int64))

    def placeholder(self, dtype: Any, sizes: list[int | str]) -> Value:
        declared = None if self.chance(0.1) and sizes else [None if it in GUIDE_SIZES else it for it in sizes]
        with tf.init_scope(), tf.control_dependencies(None):
            tensor = tf1.placeholder(dtype, declared)
        self.inputs[tensor] = sizes
        with eager_mode():
            guide = tf.constant(made_up(self.rng, dtype, [int(GUIDE_SIZES.get(str(it), it)) for it in sizes], False))
        return Value(tensor, guide)

    def source(self) -> Value:
        sizes = [
            self.pick("n", "n", "n", "m", "m", 1, 1, 1, 2, 2, 3, 3, 5, 0) for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4))
        ]
        return self.placeholder(tf.as_dtype(self.usual_dtype), sizes)

    def axis(self, rank: int) -> int:
        if rank == 0:
            raise Unfit
        return self.random.randrange(-rank, rank)

    def grow(self, value: Value, count: int) -> Value:
        """Related steps tend to follow each other, since that is what rules match."""
        step = self.pick(*self.steps)
        for _ in range(count):
            step = step if self.chance(0.35) else self.pick(*self.steps)
            waits = [self.pick(*self.pool).tensor.op] if self.pool and self.chance(0.04) else []
            try:
                with tf.control_dependencies([op for op in waits if op.graph is tf1.get_default_graph()]):
                    grown = step(self, value)
            except Unfit:
                continue
            value = grown if np.prod(grown.shape) < 2000 and grown.rank < 7 else value
        return value

    def scoped(self, value: Value) -> Value:
        """A few steps inside a branch, a loop or a function, of either generation."""
        if self.depth > 1:
            raise Unfit
        guides = []

        def inside(tensor: Any) -> Any:
            outer, self.pool = self.pool, list(self.pool)
            result = self.grow(Value(tensor, value.guide), self.pick(0, 1, 2, 4))
            guides.append(result.guide if result.dtype == value.dtype else value.guide)
            self.pool = outer
            return result.tensor if result.dtype == value.dtype else tensor

        self.depth += 1
        kind, switch = self.pick("cond", "loop", "call", "kept call"), self.placeholder(tf.bool, []).tensor
        if self.depth == 1:
            self.pick(control_flow_v2_toggles.enable_control_flow_v2, control_flow_v2_toggles.disable_control_flow_v2)()
        if kind == "cond":
            switch = tf.constant(self.chance(0.5)) if self.chance(0.3) else switch
            tensor = tf.cond(switch, lambda: inside(value.tensor), lambda: inside(value.tensor))
        elif kind == "loop":
            times = self.pick(0, 1, 2) if self.chance(0.4) else tf.cast(switch, tf.int32) + self.pick(0, 1)
            loose = [tf.TensorShape([]), tf.TensorShape(None)]
            tensor = tf.while_loop(
                lambda i, _: i < times, lambda i, x: (i + 1, inside(x)), (0, value.tensor), tuple(loose)
            )[1]
        else:
            attrs = {"_noinline": kind == "kept call"}
            tensor = tf.function(inside, autograph=False, experimental_attributes=attrs)(value.tensor)
        self.depth -= 1
        return Value(tensor, guides[0])
