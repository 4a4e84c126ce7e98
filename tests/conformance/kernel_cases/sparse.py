"""Cases for the kernels of sparse and ragged tensors, sets, feature crosses and label sequences."""

from __future__ import annotations

import itertools

import numpy as np
from kernel_oracle import Case, tf

from .common import RUNNING, Cases, Values, cases_of, flags, longs
from .features import strings


def sparse(x: Values, *shape: int, density: float = 0.5) -> list[np.ndarray]:
    indices = np.argwhere(x.rng.random(shape) < density)
    return [np.ascontiguousarray(indices), x.small(len(indices)), longs(shape)]


@cases_of("SparseReorder SparseSoftmax", RUNNING)
def reorder(op: str, x: Values) -> Cases:
    for density in (0.6, 0):
        indices, values, shape = sparse(x, 2, 3, 4, density=density)
        yield from (Case(op, order, values, shape) for order in (indices, x.rng.permutation(indices)))


@cases_of("SparseConcat", RUNNING)
def concat(op: str, x: Values) -> Cases:
    for axis, other in itertools.product([-1, 0], [(3, 4), (3, 2), (1, 4)]):
        parts = zip(sparse(x, 3, 4), sparse(x, *other), strict=True)
        yield Case(op, *itertools.chain(*parts), concat_dim=axis)


@cases_of("SparseSlice", RUNNING)
def sparse_slice(op: str, x: Values) -> Cases:
    for start, sizes in itertools.product([[0, 0], [1, 2], [9, 1]], [[2, 2], [9, 9], [0, 1]]):
        yield Case(op, *sparse(x, 4, 5), longs(start), longs(sizes))


@cases_of("SparseSplit", RUNNING)
def split(op: str, x: Values) -> Cases:
    for count, axis in itertools.product([3, 5], [0, -1, 2]):
        yield Case(op, longs(axis), *sparse(x, 4, 8), num_split=count)


@cases_of("SparseAdd", RUNNING)
def add(op: str, x: Values) -> Cases:
    for threshold, rows in [(2, 4), (0, 4), (0, 3)]:
        yield Case(op, *sparse(x, 4, 5), *sparse(x, rows, 5), x.of(threshold))


@cases_of("SparseSparseMaximum SparseSparseMinimum", RUNNING)
def extreme(op: str, x: Values) -> Cases:
    yield from (Case(op, *sparse(x, 4, 5), *sparse(x, rows, 5)) for rows in (4, 3))


@cases_of("SparseTensorDenseAdd SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", RUNNING)
def with_dense(op: str, x: Values) -> Cases:
    for shape in [(3, 4), (4,), (3, 1), (), (2, 4), (1, 3, 4)]:
        yield Case(op, *sparse(x, 3, 4), x.of(x.rng.integers(1, 5, shape)))


@cases_of("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse", RUNNING)
def reduce(op: str, x: Values) -> Cases:
    for attrs, axes in itertools.product(flags("keep_dims"), [-1, [0], [0, 2], [0, 1, 2], [3]]):
        yield Case(op, *sparse(x, 3, 2, 4, density=0.3), axes, **attrs)


@cases_of("SparseBincount RaggedBincount", RUNNING)
def count(op: str, x: Values) -> Cases:
    for shape, is_weighted, attrs in itertools.product([(3, 9), (9,)], [True, False], flags("binary_output")):
        indices, weights, sizes = sparse(x, *shape)
        values = np.int32(x.rng.integers(7, size=len(weights)))
        rows = [indices, values, sizes] if op == "SparseBincount" else [longs([0, 1, 1, len(weights)]), values]
        yield Case(op, *rows, 5, weights if is_weighted and not attrs["binary_output"] else x(0), **attrs)


@cases_of("HistogramFixedWidth", RUNNING)
def histogram(op: str, x: Values) -> Cases:
    for bounds, bins in [([0, 8], 4), ([-2, 3], 5), ([1, 1], 2), ([0, 1], 0)]:
        yield Case(op, np.concatenate([x.small(20), x(20)]), x.of(bounds), bins)


@cases_of("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation SetSize", RUNNING)
def sets(op: str, x: Values) -> Cases:
    if op == "SetSize":
        yield from (Case(op, *sparse(x, *shape)) for shape in [(2, 3, 5), (4, 2), (4,)])
        return
    for operation, rows in itertools.product(["a-b", "b-a", "intersection", "union"], [3, 2]):
        a = sparse(x, 2, 3, 4) if op.startswith("Sparse") else [x.small(2, 3, 4)]
        b = sparse(x, 2, rows, 5) if "ToSparse" in op else [x.small(2, rows, 5)]
        yield Case(op, *a, *b, set_operation=operation)


@cases_of("SparseCross SparseCrossV2 SparseCrossHashed RaggedCross", RUNNING)
def cross(op: str, x: Values) -> Cases:
    words, numbers = Values(tf.string, 0), Values(tf.int64, 0)
    columns = [*itertools.chain(*zip(sparse(words, 6, 4), sparse(numbers, 6, 3), strict=True))]
    columns += [words(6, 2), longs(x.rng.integers(-(2**40), 2**40, (6, 1)))]
    if op == "SparseCrossV2":
        yield Case(op, *columns, strings("+"))
    for buckets, is_on in itertools.product([0, 1000], [False, True]):
        attrs = {"hashed_output": is_on, "num_buckets": buckets, "hash_key": 956888297470}
        dtype = tf.int64 if is_on else tf.string
        if op == "SparseCross":
            yield Case(op, *columns, out_type=dtype, internal_type=tf.int64, **attrs)
        elif op == "SparseCrossHashed":
            # TensorFlow crashes on the strong hash of a dense integer.
            yield Case(
                op,
                *columns[:-1],
                words(6, 1) if is_on else columns[-1],
                longs(buckets),
                np.array(is_on),
                longs([3, 2**50]),
            )
        elif op == "RaggedCross":
            inputs = [numbers(7), longs([0, 2, 2, 3, 4, 6, 7]), *columns[:6:2], columns[6]]
            yield Case(op, *inputs, input_order="DRS", out_values_type=dtype, out_row_splits_type=tf.int64, **attrs)


OUTER, INNER = longs([0, 2, 2, 3]), longs([0, 1, 4, 5])


@cases_of("RaggedRange", RUNNING)
def ragged_range(op: str, x: Values) -> Cases:
    for starts, limits, deltas in [
        ([0, 5, 8], [3, 3, 12], 1),
        (9, [1, 9], [-3, 2]),
        (0, 7, 2),
        (0, 1, 0),
        ([1], [2, 3], 1),
    ]:
        yield Case(op, x.of(starts), x.of(limits), x.of(deltas))
    yield from (Case(op, x.of(0), x.of(limit), x.of(0.1)) for limit in (1, 0.3, 2.55))


@cases_of("RaggedGather", RUNNING)
def ragged_gather(op: str, x: Values) -> Cases:
    for indices in ([2, 0, 1, 0], [], [3], [[0, 1, 2], [2, 2, 0]]):
        yield Case(op, INNER, strings([*"abcde"]), indices, OUTPUT_RAGGED_RANK=np.ndim(indices))
        yield Case(op, OUTER, INNER, x(5, 2), indices, OUTPUT_RAGGED_RANK=np.ndim(indices) + 1)


@cases_of("RaggedTensorToSparse", RUNNING)
def to_sparse(op: str, x: Values) -> Cases:
    yield from (
        Case(op, OUTER, INNER, x(5, 2)),
        Case(op, INNER, x(5)),
        Case(op, INNER, x(4)),
        Case(op, OUTER[:1], x(0)),
    )


@cases_of("RaggedFillEmptyRows", RUNNING)
def fill_empty_rows(op: str, x: Values) -> Cases:
    for ids, rows in itertools.product([[0, 0, 2], [], [0, 1, 2]], [5, 3, 2]):
        yield Case(op, longs(ids), x(len(ids)), longs(rows), x())


@cases_of("EditDistance", RUNNING)
def edit_distance(op: str, x: Values) -> Cases:
    for attrs, density in itertools.product(flags("normalize"), [0.8, 0.2]):
        yield Case(op, *sparse(x, 3, 2, 7, density=density), *sparse(x, 4, 2, 6, density=density), **attrs)


@cases_of("CTCGreedyDecoder", RUNNING)
def greedy(op: str, x: Values) -> Cases:
    for attrs, blank, lengths in itertools.product(flags("merge_repeated"), [-1, 0, 4], [[9, 0, 5], [10, 1, 1]]):
        yield Case(op, x.small(9, 3, 4), lengths, blank_index=blank, **attrs)


@cases_of("CTCBeamSearchDecoder", RUNNING)
def beam_search(op: str, x: Values) -> Cases:
    # TensorFlow adds up alignments in `float32` in any dtype, so the first case has only one of each path.
    yield Case(op, x(1, 2, 5), [1, 1], beam_width=3, top_paths=2)
    for attrs, (width, paths) in itertools.product(flags("merge_repeated"), [(1, 1), (3, 2), (20, 4), (2, 3)]):
        for lengths in [[12, 2, 7]] * 6 + [[12, 0, 1]]:
            yield Case(op, x(12, 3, 5, scale=x.pick(1, 3)), lengths, beam_width=width, top_paths=paths, **attrs)


@cases_of("CTCLoss", RUNNING)
def ctc_loss(op: str, x: Values) -> Cases:
    yield Case(op, x(1, 1, 4), longs([[0, 0]]), [2], [1])
    for attrs in flags("preprocess_collapse_repeated", "ctc_merge_repeated", "ignore_longer_outputs_than_inputs"):
        for counts, lengths in [
            ([3, 1, 4], [8, 5, 8]),
            ([2, 0, 3], [8, 4, 4]),
            ([2, 1, 3], [8, 4, 0]),
            ([4, 4, 1], [4, 5, 1]),
            ([4, 1, 1], [3, 8, 8]),
        ]:
            indices = longs([[row, at] for row, count in enumerate(counts) for at in range(count)])
            labels = np.int32(x.rng.integers(1, 3, len(indices)))
            yield Case(op, x(8, 3, 4, scale=1), indices, labels, lengths, **attrs)
