"""Cases of gather, scatter and segment ops."""

from typing import Any

import numpy as np
from kernel_oracle import Case

from .common import Cases, Values, cases_of, flags, longs


@cases_of("Gather GatherV2")
def gather(op: str, x: Values) -> Cases:
    for indices in (1, [1, 0], [[1, 1, 0], [0, 1, 1]], [], [4], [-1, 0], [[[0], [1], [1]], [[1], [0], [0]]]):
        if op == "Gather":
            yield from (Case(op, x(*shape), indices) for shape in [(2, 3), (2, 0), ()])
            continue
        for axis, batch_dims in [(0, 0), (-1, 0), (1, 1), (2, 1), (2, 2), (2, -1), (0, 1), (3, 0)]:
            yield Case(op, x(2, 3, 4), longs(indices), axis, batch_dims=batch_dims)


@cases_of("GatherNd")
def gather_nd(op: str, x: Values) -> Cases:
    indices: Any
    for indices in (
        [1],
        [[1, 2], [0, 0]],
        [[[1, 2, 3]]],
        [[], []],
        [[2]],
        [[0, -1]],
        [0] * 4,
        0,
        np.zeros((0, 2), np.int32),
    ):
        yield from (Case(op, x(*shape), indices) for shape in [(2, 3, 4), (2, 3, 0)])


@cases_of("ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax")
def scatter(op: str, x: Values) -> Cases:
    make: Any
    many = x.rng.integers(3, size=(70, 1)).tolist()
    for indices, shape in [
        ([[2], [0]], (2, 9)),
        ([[[1, 8]], [[0, 2]]], (2, 1)),
        (many, (70, 9)),
        ([[3]], (1, 9)),
        ([[1]], (1, 8)),
        (np.zeros((0, 1), np.int32), (0, 9)),
    ]:
        for make in (x, *[x.special] * 4) if all(shape) else (x,):
            yield (
                Case(op, indices, make(*shape), [3, 9])
                if op == "ScatterNd"
                else Case(op, make(3, 9), indices, make(*shape))
            )


@cases_of("DynamicStitch ParallelDynamicStitch")
def stitch(op: str, x: Values) -> Cases:
    for first in (2, 0, 5, -1):
        yield from (Case(op, first, [[3, 0], [1, 2 if first == 0 else 4]], x(2), x(2, 2, size)) for size in (2, 3))
    yield Case(op, [], x(0, 2))


@cases_of("DynamicPartition")
def partition(op: str, x: Values) -> Cases:
    for parts in (1, [2, 0], [[0, 2, 2], [0, 0, 2]], [3, 0], [0]):
        yield Case(op, x(2, 3), parts, num_partitions=3)


@cases_of("SparseToDense")
def sparse_to_dense(op: str, x: Values) -> Cases:
    for attrs in flags("validate_indices"):
        for indices, shape in [
            (1, [3]),
            ([0, 2], [3]),
            ([[0, 1], [1, 0]], [2, 2]),
            ([2, 0], [3]),
            ([1, 1], [3]),
            ([0, 3], [3]),
        ]:
            yield from (Case(op, indices, shape, values, x(), **attrs) for values in (x(), x(2)))


@cases_of(" ".join(f"Segment{name} UnsortedSegment{name}" for name in ("Sum", "Prod", "Max", "Min")) + " SegmentMean")
def segment(op: str, x: Values) -> Cases:
    makers: list[Any] = [x, *[x.special] * 5]
    count = [4] if op.startswith("Unsorted") else []
    for ids in ([0, 0, 0, 1, 3, 3], [2, 0, 2], [-1, 1], [4], [], [1] * 70):
        for shape in [(len(ids),), (len(ids), 9)]:
            yield from (Case(op, make(*shape), ids, *count) for make in (makers if ids else [x]))
    yield Case(op, x(2, 2, 3), longs([[0, 1], [1, 1]]), *count)
    yield from (Case(op, np.full((3, 2), edge), [0, 1, 1], *count) for edge in x.edges())
