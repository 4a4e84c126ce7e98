"""Cases of shape and array ops."""

import numpy as np
from kernel_oracle import Case, tf

from .common import Cases, Values, cases_of, longs


@cases_of("Shape ShapeN Size")
def shape_of(op: str, x: Values) -> Cases:
    yield from (Case(op, x(*shape)) for shape in [(), (2, 0, 3), (4, 5)])
    yield Case(op, *[x(2), x(1, 3)][: 2 if op == "ShapeN" else 1], out_type=tf.int64)


@cases_of("EnsureShape")
def ensure_shape(op: str, x: Values) -> Cases:
    yield from (Case(op, x(2, 3), shape=tf.TensorShape(shape)) for shape in (None, [2, None], [3, 3], [2]))


@cases_of("Reshape BroadcastTo Tile")
def to_shape(op: str, x: Values) -> Cases:
    for shape, to in [((2, 3), [3, -1]), ((2, 3), [2, 3]), ((2, 3), [-1, -1]), ((2, 3), [4, -1]), ((3,), [2, 3])]:
        yield Case(op, x(*shape), to)
    for shape, to in [((0, 4), [0, -1]), ((0, 4), [2, -1]), ((4,), [0, -1]), ((), []), ((1, 2), [0, 2]), ((1,), [])]:
        yield Case(op, x(*shape), to)
    yield Case(op, x(2, 1, 3), longs([2, 1, 3]))
    yield Case(op, x(2, 1, 2, 1, 2, 1), [2] * 6)


@cases_of("ExpandDims")
def expand_dims(op: str, x: Values) -> Cases:
    yield from (Case(op, x(2, 3), axis) for axis in (0, -1, [2], 3, -4, [0, 1], longs(-3)))


@cases_of("Squeeze")
def squeeze(op: str, x: Values) -> Cases:
    yield from (Case(op, x(1, 2, 1), squeeze_dims=axes) for axes in ([], [-1, 2], [1], [3]))


@cases_of("BroadcastArgs BroadcastGradientArgs")
def broadcast_args(op: str, x: Values) -> Cases:
    shapes = [[], [1], [1, 1], [3], [2, 1], [2, 3], [0], [1, 2, 1], [4, 1, 1, 3]]
    yield from (Case(op, x.of(a), x.of(b)) for a in shapes for b in shapes)


@cases_of("ConcatOffset")
def concat_offset(op: str, x: Values) -> Cases:
    for axis in (0, 1, -1, 2):
        yield Case(op, axis, [2, 3], [2, 5], [2, 1])
        yield Case(op, axis, longs([2, 3]), longs([4, 3]))


@cases_of("DataFormatDimMap DataFormatVecPermute")
def data_format(op: str, x: Values) -> Cases:
    for source, target in [("NHWC", "NCHW"), ("NCHW", "WHCN"), ("NDHWC", "NCDHW"), ("NHWC", "NHWW"), ("abcd", "dcab")]:
        for value in ([0, 1, 2, -1], [-4, 3], [1, 2, 3], [0, 1, 2, 3, -2], [[0, 1], [2, 3], [1, 1], [3, 0]], 1):
            yield Case(op, x.of(value), src_format=source, dst_format=target)


@cases_of("InvertPermutation")
def invert_permutation(op: str, x: Values) -> Cases:
    yield from (Case(op, x.of(value)) for value in ([2, 0, 3, 1], [], [0, 0], [1], [-1, 0], [[0]]))


@cases_of("Fill")
def fill(op: str, x: Values) -> Cases:
    yield from (Case(op, shape, x()) for shape in ([], [2, 3], [0], [-1], 3, longs([40, 40])))
    yield from (Case(op, [2], x(size)) for size in (1, 2))


@cases_of("Range")
def range_of(op: str, x: Values) -> Cases:
    for ends in [(0, 5, 1), (7, -3, -2), (3, 3, 1), (0, 5, 0), (5, 0, 1), (0.1, 30, 0.1), (-0.0, 1, 0.3), (1, 900, 7)]:
        yield Case(op, *x.of(ends))
    yield from (Case(op, x(), x(), x(scale=0.2)) for _ in range(40))


@cases_of("LinSpace")
def lin_space(op: str, x: Values) -> Cases:
    yield from (Case(op, x(), x(), count) for count in (0, 1, 2, 7, 300, longs(5)))
    yield from (Case(op, x.of(-0.0), x.of(1), count) for count in (1, 3))


@cases_of("OneHot")
def one_hot(op: str, x: Values) -> Cases:
    for axis in (-1, 0, 1, -2, 3):
        yield from (Case(op, [[0, 2, -1], [3, 1, 9]], depth, x(), x(), axis=axis) for depth in (3, 0, -1))
    yield Case(op, np.array(200, np.uint8), 201, x(), x())


@cases_of("Concat ConcatV2 Pack")
def join(op: str, x: Values) -> Cases:
    for shapes in ([(2, 3)] * 3, [(2, 3), (2, 0), (2, 1)], [(), ()], [(2,), (2, 1)]):
        for axis in (0, -1, 2):
            parts = [x(*shape) for shape in shapes]
            yield {"Concat": Case(op, axis, *parts), "ConcatV2": Case(op, *parts, axis)}.get(
                op, Case(op, *parts, axis=axis)
            )


@cases_of("Unpack Split SplitV")
def split(op: str, x: Values) -> Cases:
    for shape, axis in [((3, 6), 0), ((2, 3, 2), -2), ((0, 3), 1), ((4,), 0), ((3,), 1)]:
        if op == "SplitV":
            for sizes in ([1, 0, 2], [1, -1, 1], [-1, -1, 1], [4, -1, 0], [1, 1, 0]):
                yield Case(op, x(*shape), longs(sizes), axis, num_split=3)
        else:
            yield Case(op, x(*shape), num=3, axis=axis) if op == "Unpack" else Case(op, axis, x(*shape), num_split=3)


@cases_of("Slice")
def slice_of(op: str, x: Values) -> Cases:
    for begin, size in [([1, 0], [2, 4]), ([0, 1], [-1, 2]), ([3, 4], [0, -1]), ([2, 0], [2, 1]), ([-1, 0], [1, 1])]:
        yield Case(op, x(3, 4), begin, size)
    yield Case(op, x(), longs([]), longs([]))


@cases_of("StridedSlice StridedSliceGrad TensorStridedSliceUpdate")
def strided_slice(op: str, x: Values) -> Cases:
    if op != "StridedSlice":
        for strides, shape, masks in [
            ([1, -2], (2, 2), {}),
            ([1, -1], (3,), {"shrink_axis_mask": 1}),
            ([1, 1], (2, 0), {}),
        ]:
            yield Case(op, [3, 4] if op == "StridedSliceGrad" else x(3, 4), [1, 3], [3, 0], strides, x(*shape), **masks)
        return
    yield Case(op, x(4, 5), [1, 4], [3, 0], [1, -2])
    for _ in range(150 if x.dtype == tf.float32 else 3):
        count = x.pick(1, 2, 3, 4)
        masks = {
            f"{name}_mask": x.pick(0, int(x.rng.integers(16))) for name in ("begin", "end", "new_axis", "shrink_axis")
        }
        masks["ellipsis_mask"] = x.pick(0, 0, 0, 1, 2, 4, 8, 5)
        for shape in [(), (5,), (3, 4), (2, 0, 3), (4, 3, 5), (4, 3, 5), (3, 1, 4, 3)]:
            strides = x.rng.choice([1] * 9 + [2, 3, -1, -1, -1, -2, 0], count)
            yield Case(op, x(*shape), *x.rng.integers(-5, 6, (2, count)), strides, **masks)
    yield Case(op, x(4, 5), [1, -(2**31)], [2**31 - 1, 4], [2, 1])


@cases_of("Pad PadV2 MirrorPad")
def pad(op: str, x: Values) -> Cases:
    for attrs in [{"mode": "REFLECT"}, {"mode": "SYMMETRIC"}] if op == "MirrorPad" else [{}]:
        value = [x()] if op == "PadV2" else []
        for shape in [(2, 3), (1, 3), (0, 3), (3,)]:
            for margins in ([[1, 0], [2, 1]], [[0, 0], [3, 3]], [[0, 0], [0, 0]], [[0, -1], [0, 0]]):
                yield Case(op, x(*shape), margins, *value, **attrs)
        yield from (Case(op, x(*[2] * rank), np.ones((rank, 2), np.int64), *value, **attrs) for rank in (0, 5, 6, 7))


@cases_of("Transpose ConjugateTranspose")
def transpose(op: str, x: Values) -> Cases:
    yield from (
        Case(op, x(2, 3, 4), order) for order in ([2, 0, 1], [0, 1, 2], [0, 0, 1], [-1, 0, 1], [1, 0], [0, 1, 3])
    )
    yield from (Case(op, x(*shape), longs([1, 0])) for shape in [(131, 37), (0, 2), (1, 4)])
    yield Case(op, x(), [])
    yield from (Case(op, x(*[2] * rank), [*range(rank)][::-1]) for rank in (8, 9))


@cases_of("Reverse ReverseV2")
def reverse(op: str, x: Values) -> Cases:
    marks = [np.array(marks, bool) for marks in ([1, 0, 1], [0, 0, 0], [1])]
    for axes in marks if op == "Reverse" else ([0, -1], [], [1, 1], [3], longs([1])):
        yield from (Case(op, x(*shape), axes) for shape in [(2, 3, 4), (2, 0, 3)])


@cases_of("ReverseSequence")
def reverse_sequence(op: str, x: Values) -> Cases:
    for time, batch in [(1, 0), (0, 2), (1, 1), (-1, 0)]:
        for lengths in ([0, 3, 2], [5, 1, 1], [1, 1], [-1, 0, 0]):
            yield Case(op, x(3, 4, 3), lengths, seq_dim=time, batch_dim=batch)


@cases_of("Roll")
def roll(op: str, x: Values) -> Cases:
    for shift, axis in [(1, 0), ([-7, 2], [1, -2]), ([1, 1], [1, 1]), ([1], 0), (1, 2), ([], [])]:
        yield from (Case(op, x(*shape), shift, axis) for shape in [(3, 4), (0, 2)])


@cases_of("SpaceToDepth DepthToSpace")
def depth_blocks(op: str, x: Values) -> Cases:
    yield from (Case(op, x(*shape), block_size=2) for shape in [(2, 4, 6, 8), (1, 3, 2, 2), (0, 2, 2, 4), (2, 2, 4)])
    yield Case(op, x(1, 4, 2, 2), block_size=2, data_format="NCHW")


@cases_of("SpaceToBatch BatchToSpace SpaceToBatchND BatchToSpaceND")
def batch_blocks(op: str, x: Values) -> Cases:
    for shape in [(12, 4, 5, 2), (12, 2, 3, 1), (5, 4, 5), (0, 4, 5, 1)][: 4 if x.dtype == tf.float32 else 1]:
        for margins in ([[0, 0], [1, 0]], [[1, 1], [2, 1]], [[0, 9], [0, 1]], [[-2, 0], [1, 0]]):
            if op.endswith("ND"):
                yield from (Case(op, x(*shape), block, margins) for block in ([2, 3], [1, 2], [0, 1]))
            else:
                yield Case(op, x(*shape), margins, block_size=2)


@cases_of("Diag DiagPart MatrixDiag MatrixDiagPart")
def main_diagonal(op: str, x: Values) -> Cases:
    yield from (Case(op, x(*shape)) for shape in [(), (3,), (3, 3), (2, 3, 2, 3), (2, 4, 3), (0, 0), (2, 0)])


@cases_of("MatrixSetDiag")
def set_main_diagonal(op: str, x: Values) -> Cases:
    yield from (Case(op, x(2, 3, 4), x(*shape)) for shape in [(2, 3), (2, 4), (3,)])


@cases_of("MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2 MatrixDiagPartV3 MatrixSetDiagV2 MatrixSetDiagV3")
def diagonals(op: str, x: Values) -> Cases:
    aligns = [f"{above}_{below}" for above in ("LEFT", "RIGHT") for below in ("LEFT", "RIGHT")]
    for attrs in [{"align": align} for align in aligns] if op.endswith("V3") else [{}]:
        for k, packed in [(0, (3,)), ([-1], (2,)), ([-2, 3], (6, 3)), ([1, 2], (2, 3)), ([-2, -1], (2, 2)), (4, (1,))]:
            if "Part" in op:
                yield Case(op, x(2, 3, 4), k, x(), **attrs)
            elif "Set" in op:
                yield Case(op, x(2, 3, 4), x(2, *packed), k, **attrs)
            else:
                for sizes in [(-1, -1), (3, 4), (-1, 5), (5, -1), (9, 9)]:
                    yield Case(op, x(2, *packed), k, *sizes, x(), **attrs)


@cases_of("MatrixBandPart")
def band_part(op: str, x: Values) -> Cases:
    for below, above in [(0, -1), (-1, 0), (1, 2), (0, 0), (4, 0), (-5, 3)]:
        yield from (Case(op, x(*shape), below, above) for shape in [(2, 3, 5), (5, 3), (3,), (0, 3)])
