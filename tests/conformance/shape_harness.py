"""Builds a case under several degrees of knowledge, and holds inferred facts against what TensorFlow computes."""

import json
import random
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from executables import BIN_DIR
from tensorflow.python.framework import op_def_library, op_def_registry

PROBE = BIN_DIR / "infer_shapes"
SESSION = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
SESSION.graph_options.rewrite_options.disable_meta_optimizer = True
SESSION.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0

# The sizes of one tensor and its values. Either is None if it is unknown, and a symbol is a string.
Fact = tuple[list[int | str] | None, list[int | str] | None]
MODES = ["static", "partial", "symbolic", "fed", "unranked"]


def op(name: str, *inputs: Any, **attrs: Any) -> Any:
    """Adds any op, hidden ones too."""
    definition = op_def_registry.get(name)
    inferred = {attr for arg in definition.input_arg for attr in [arg.type_attr, arg.number_attr, arg.type_list_attr]}
    defaults = {a.name: None for a in definition.attr if a.HasField("default_value") and a.name not in inferred}
    given = {arg.name: value for arg, value in zip(definition.input_arg, inputs, strict=True)}
    return op_def_library.apply_op(name, name=name.lstrip("_"), **(defaults | given | attrs))


class Inputs:
    """Makes a case's inputs. Letters stand for sizes, and the mode says how much the graph declares of them."""

    def __init__(self, size_of: Callable[[str], int], mode: str, rng: random.Random) -> None:
        self.size_of, self.mode, self.rng = size_of, mode, rng
        self.feeds: dict[Any, np.ndarray] = {}

    def sizes(self, letters: str) -> list[int]:
        return [int(letter) if letter.isdigit() else self.size_of(letter) for letter in letters]

    def n(self, letter: str) -> int:
        return self.size_of(letter)

    def f(self, letters: str, dtype: Any = tf.float32, value: Any = 1) -> Any:
        """A tensor that is filled with one value."""
        kind = object if dtype == tf.string else dtype.as_numpy_dtype
        return self.data(np.full(self.sizes(letters), value, kind), dtype)

    def zeros(self, letters: str, dtype: Any = tf.int32) -> Any:
        return self.f(letters, dtype, 0)

    def data(self, value: Any, dtype: Any = tf.float32) -> Any:
        """A tensor whose values are never known."""
        value = np.asarray(value, object if dtype == tf.string else dtype.as_numpy_dtype)
        hidden = {"static": 0, "partial": 0.5, "fed": 0.2}.get(self.mode, 1)
        shape = [None if self.rng.random() < hidden else size for size in value.shape]
        is_unranked = self.mode == "unranked" and self.rng.random() < 0.7
        return self.feed(value, dtype, None if is_unranked else shape)

    def i(self, value: Any, dtype: Any = tf.int32) -> Any:
        """Integers that decide a shape: a constant, the shape of another tensor, or a feed."""
        value = np.asarray(self.sizes(value) if isinstance(value, str) else value, dtype.as_numpy_dtype)
        if self.mode == "fed" and self.rng.random() < 0.7:
            return self.feed(value, dtype, value.shape)
        if self.mode == "unranked" and self.rng.random() < 0.2:
            return self.feed(value, dtype, None)
        if self.mode != "symbolic" or value.size == 0 or self.rng.random() < 0.3:
            return tf.constant(value)
        elements = [self.symbol(int(element), dtype) for element in value.flat]
        return op("Reshape", op("Pack", elements), tf.constant(value.shape, tf.int32))

    def symbol(self, value: int, dtype: Any) -> Any:
        if not 0 <= value < 1000 or self.rng.random() < 0.4:
            return tf.constant(value, dtype)
        return op("Size", self.feed(np.zeros(value, np.float32), tf.float32, [None]), out_type=dtype)

    def feed(self, value: np.ndarray, dtype: Any, shape: Any) -> Any:
        # A control input that only a feed carried would be lost.
        with tf.control_dependencies(None):
            placeholder = op("Placeholder", dtype=dtype, shape=shape)
        self.feeds[placeholder] = value
        return placeholder


@dataclass
class Case:
    name: str
    build: Callable[[Inputs], Any]
    # How many times it is also tried with sizes of 0 and 1.
    edges: int = 3
    # Without a CPU kernel, the truth is what TensorFlow infers from static shapes.
    has_kernel: bool = True


@dataclass
class Run:
    """One graph, with the true value and TensorFlow's static shape of each tensor that is checked."""

    title: str
    graph_def: Any
    values: dict[str, np.ndarray]
    static: dict[str, list[int | None]]


def runs_of(case: Case, seed: str) -> Iterator[Run]:
    """The first run has distinct sizes and must work. TensorFlow may refuse the others."""
    rng = random.Random(seed)
    for attempt in range(case.edges + 1):
        sizes: dict[str, int] = {}

        def size_of(letter: str, sizes: dict[str, int] = sizes, is_edge: bool = attempt > 0) -> int:
            if letter not in sizes:
                sizes[letter] = rng.choice([0, 1, 1, 2, 5]) if is_edge else len(sizes) + 4
            return sizes[letter]

        try:
            yield run(case, size_of, MODES if attempt == 0 else ["static", *rng.sample(MODES[1:], 2)], rng, sizes)
        except (tf.errors.OpError, ValueError):
            if attempt == 0:
                raise
        if not sizes:
            return


def run(case: Case, size_of: Callable[[str], int], modes: list[str], rng: random.Random, sizes: object) -> Run:
    feeds: dict[Any, np.ndarray] = {}
    outputs = []
    with tf.Graph().as_default() as graph:
        for mode in modes:
            inputs = Inputs(size_of, mode, rng)
            with tf.name_scope(mode):
                built = tf.nest.flatten(case.build(inputs))
            outputs.append([tensor for tensor in built if tensor.dtype not in (tf.resource, tf.variant)])
            feeds |= inputs.feeds
    checked = tf.nest.flatten(outputs)
    if case.has_kernel:
        with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
            results = session.run(checked, feeds)
    else:
        results = [np.zeros(tensor.shape.as_list()) for tensor in outputs[0]] * len(modes)
    values = {tensor.name: value for tensor, value in [*feeds.items(), *zip(checked, results, strict=True)]}
    # Some of TensorFlow's static shapes are wrong.
    claims = [t for t in checked if t.shape.rank is not None and t.shape.is_compatible_with(np.shape(values[t.name]))]
    static = {tensor.name: tensor.shape.as_list() for tensor in claims}
    return Run(f"{case.name} with {sizes}", graph.as_graph_def(), values, static)


def probe(paths: Iterable[Path]) -> list[Any]:
    lines = subprocess.run([PROBE, *paths], check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines]


def falsehoods(facts: dict[str, Fact], values: dict[str, np.ndarray]) -> Iterator[str]:
    symbols: dict[str, int] = {}

    def holds(claims: list[int | str] | None, truth: Any) -> bool:
        if claims is None:
            return True
        return len(claims) == len(truth) and all(
            claim == real
            if isinstance(claim, int)
            else symbols.setdefault(claim, real) == real and (real >= 0 or not claim.endswith("+"))
            for claim, real in zip(claims, map(int, truth), strict=True)
        )

    for name, value in values.items():
        (dims, elements), shape = facts[name], np.shape(value)
        if not holds(dims, shape):
            yield f"{name} has the shape {shape}, not {dims}"
        elif elements is not None and not holds(elements, np.ravel(value)):
            yield f"{name} holds {value}, not {elements}"


def imprecisions(facts: dict[str, Fact], static: dict[str, list[int | None]]) -> Iterator[str]:
    for name, theirs in static.items():
        ours = facts[name][0]
        if ours is None or any(a is not None and isinstance(b, str) for a, b in zip(theirs, ours, strict=False)):
            yield f"{name}: TensorFlow knows {theirs}, and we {ours}"
