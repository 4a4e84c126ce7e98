"""Writes seeded random graphs as cases: half constant, half fed, and full of near-identities."""

from __future__ import annotations

import argparse
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from collections.abc import Callable

import oracle
from oracle import tf, tf1

import numpy as np

from case import find_cases, write_case

raw = tf.raw_ops
SHAPES = [[], [1], [3], [1, 3], [2, 1], [2, 3], [3, 3], [2, 1, 3], [2, 2, 3], [0, 3]]
DTYPES = [tf.float32, tf.float32, tf.float32, tf.int32, tf.int64, tf.float64]


@dataclass(frozen=True)
class Value:
    tensor: tf.Tensor
    # Inputs are small multiples of 1/4, so sums and products are exact in any order. A rounded
    # value never reaches a step function, where a legal last-bit change would flip the result.
    rounded: bool = False


class Builder:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.values: list[Value] = []
        self.feeds: list[tuple[str, tf.DType, list[int]]] = []

    def numbers(self, dtype: tf.DType, shape: list[int]) -> np.ndarray:
        count = int(np.prod(shape))
        if self.rng.random() < 0.35:
            flat: list[float] = [self.rng.choice([0, 1, 1, -1, 2])] * count
        else:
            flat = [self.rng.randint(-8, 8) / (4 if dtype.is_floating else 1) for _ in range(count)]
        return np.array(flat, dtype.as_numpy_dtype).reshape(shape)

    def leaf(self, dtype: tf.DType, fed: bool) -> Value:
        shape = self.rng.choice(SHAPES)
        if not fed:
            return Value(tf.constant(self.numbers(dtype, shape)))
        declared = [None if self.rng.random() < 0.3 else size for size in shape]
        tensor = tf1.placeholder(dtype, declared, name=f"x{len(self.feeds)}")
        self.feeds.append((tensor.name, dtype, shape))
        return Value(tensor)

    def pick(self, dtype: tf.DType | None = None) -> Value:
        pool = [v for v in self.values[-12:] if dtype in (None, v.tensor.dtype)]
        if pool and self.rng.random() < 0.75:
            return self.rng.choice(pool)
        return self.leaf(dtype or self.rng.choice(DTYPES), fed=self.rng.random() < 0.3)

    def step(self) -> Value:
        r, first = self.rng, self.pick()
        second = self.pick(first.tensor.dtype)
        a, b, rank = first.tensor, second.tensor, first.tensor.shape.rank or 0
        axis, order = r.randrange(-rank, rank) if rank else 0, r.sample(range(rank), rank)
        smooth: list[Callable[[], Any]] = [
            lambda: r.choice([raw.AddV2, raw.Sub, raw.Mul, raw.Maximum, raw.Minimum])(x=a, y=b),
            lambda: r.choice([raw.AddV2, raw.Sub, raw.Mul, raw.SquaredDifference])(x=b, y=a),
            lambda: r.choice([tf.negative, tf.abs, tf.square, tf.nn.relu, tf.nn.relu6])(a),
            lambda: r.choice([tf.identity, tf.stop_gradient, tf.zeros_like, tf.ones_like])(a),
            lambda: tf.add_n([a, a, tf.negative(a)]),
            lambda: tf.transpose(a, order),
            lambda: tf.reshape(a, r.choice([[-1], [1, -1], raw.Shape(input=a)])),
            lambda: tf.squeeze(tf.expand_dims(a, axis), [axis]),
            lambda: tf.concat([a, tf.negative(a), a], axis),
            lambda: r.choice(tf.unstack(tf.stack([a, tf.abs(a)], axis), 2, axis)),
            lambda: r.choice(tf.split(tf.concat([a, tf.square(a)], axis), 2, axis)),
            lambda: tf.tile(a, [r.choice([1, 1, 2]) for _ in order]),
            lambda: tf.pad(a, [[r.choice([0, 0, 1]), r.choice([0, 1])] for _ in order]),
            lambda: tf.reverse(a, [axis]),
            lambda: a[r.choice([np.s_[:], np.s_[::-1], np.s_[1:], np.s_[..., :2], np.s_[None, ..., -1::-2]])],
            lambda: tf.reduce_sum(a, r.choice([None, axis, []]), keepdims=r.random() < 0.5),
            lambda: tf.cumsum(a, axis, exclusive=r.random() < 0.5, reverse=r.random() < 0.5),
            lambda: tf.matmul(a, b, transpose_a=r.random() < 0.3, transpose_b=r.random() < 0.5),
            lambda: tf.fill(raw.Shape(input=a), tf.reduce_sum(b)),
            lambda: tf.cast(r.choice([raw.Shape, raw.Size, raw.Rank])(input=a), a.dtype),
            lambda: tf.function(lambda p, q: tf.identity(p) * 2 + tf.reduce_sum(q), autograph=False)(a, b),
            lambda: tf.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, v + tf.reduce_sum(b)), (0, a))[1],
        ]
        stepped: list[Callable[[], Any]] = [
            lambda: tf.cast(tf.cast(a, r.choice([tf.int32, tf.bool, tf.float64])), r.choice(DTYPES)),
            lambda: tf.where(r.choice([tf.less, tf.equal, tf.greater_equal])(a, b), a, b),
            lambda: r.choice([raw.FloorDiv, raw.FloorMod])(x=a, y=tf.constant(r.choice([1, -2, 4]), a.dtype)),
            lambda: r.choice([tf.sign, tf.round])(a),
            lambda: r.choice([tf.argmax, tf.argmin])(r.choice([tf.nn.relu, tf.negative])(a), axis),
            lambda: r.choice([tf.reduce_max, tf.reduce_min])(tf.concat([tf.reshape(a, [-1]), [1]], 0)),
            lambda: tf.cond(tf.reduce_sum(b) > 0, lambda: a + 1, lambda: tf.identity(a) * 2),
        ]
        rounding: list[Callable[[], Any]] = [
            lambda: r.choice([tf.tanh, tf.sigmoid, tf.math.erf, tf.nn.softmax, tf.nn.softplus])(a),
            lambda: r.choice([tf.sqrt, tf.math.rsqrt, tf.math.log])(tf.abs(a) + 2),
            lambda: a / r.choice([1.0, 2.0, 3.0]),
        ]
        rounded = first.rounded or second.rounded
        make = r.choice(smooth + stepped * (not rounded) + rounding * a.dtype.is_floating)
        waits = [r.choice(self.values).tensor.op] if self.values and r.random() < 0.15 else []
        with tf.control_dependencies(waits):
            return Value(make(), rounded or make in rounding)

    def runs(self) -> list[dict[str, Any]]:
        return [
            {
                name: {"dtype": dtype.name, "shape": shape, "value": self.numbers(dtype, shape).ravel().tolist()}
                for name, dtype, shape in self.feeds
            }
            for _ in range(3)
        ]


def runnable(builder: Builder, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
    """Drops tensors whose open dimensions turn out not to fit, or whose values outgrow exactness."""
    feed = {name: builder.numbers(dtype, shape) for name, dtype, shape in builder.feeds}
    kept = []
    with tf1.Session(config=oracle.plain_config()) as runtime:
        for tensor in tensors:
            try:
                if np.all(np.abs(runtime.run(tensor, feed)) < 1e4):
                    kept.append(tensor)
            except tf.errors.OpError:
                continue
    return kept


def write_graph(folder: Path, seed: int) -> None:
    builder = Builder(seed)
    (tf1.enable_control_flow_v2 if seed % 2 else tf1.disable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        while len(builder.values) < 30:
            try:
                builder.values.append(builder.step())
            except (ValueError, TypeError, IndexError, tf.errors.OpError):
                continue  # these operands do not suit this op
        candidates = [v.tensor for v in builder.values[-4:] + builder.rng.sample(builder.values, 4)]
        fetch = sorted({t.name for t in runnable(builder, candidates) if graph.is_fetchable(t.op)})
    if not fetch:
        return
    write_case(folder, about=f"Random graph, seed {seed}.", model="graph.pb", fetch=fetch, runs=builder.runs())
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (case,) = find_cases([folder])
    try:
        sound = not any(isinstance(outcome, str) for outcome in oracle.execute(case, case.model))
    except ValueError:  # a half-built loop from a rejected step
        sound = False
    if not sound:
        (folder / "case.json").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int, help="first seed")
    parser.add_argument("end", type=int, help="one past the last seed")
    args = parser.parse_args()
    for seed in range(args.first, args.end):
        write_graph(args.folder / f"random-{seed:06}", seed)


if __name__ == "__main__":
    main()
