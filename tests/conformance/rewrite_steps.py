"""The steps of which `rewrite_graphs` makes its graphs. Each makes a new value from the last."""

from __future__ import annotations

from contextlib import suppress

from oracle import tf
from rewrite_graphs import DTYPES, Builder, Step, Unfit, Value, made_up

UNARY = """Neg Neg Abs Square Sign Floor Ceil Round Rint Relu Relu6 LeakyRelu LogicalNot Invert Conj ZerosLike OnesLike
Identity Snapshot StopGradient""".split()
BINARY = """Add AddV2 AddV2 Sub Sub Mul Mul RealDiv Div FloorDiv TruncateDiv FloorMod Maximum Minimum SquaredDifference
BitwiseAnd BitwiseOr BitwiseXor LogicalAnd LogicalOr BiasAdd""".split()
COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual".split()


def operand(b: Builder, x: Value) -> Value:
    """Something to combine with `x`: often neutral, often spread out, and often of a shape that broadcasts."""
    shape = [b.pick(size, size, 1) for size in x.shape][b.random.randint(0, x.rank) :]
    shape = [b.pick(1, 2), *shape] if b.chance(0.1) else shape
    number = b.pick(0, 0, -0.0, 1, 1, -1, 2, 6, 0.25)
    match b.random.randrange(9):
        case 0 | 1:
            return b.constant(made_up(b.rng, tf.float32, shape, False) * 0 + 1 if number == 1 else number, x.dtype)
        case 2:
            return b.constant(made_up(b.rng, x.dtype, shape, False) * b.pick(0, 1), x.dtype)
        case 3:
            return b.op("Fill", b.op("Shape", relative(b, x)), b.constant(number, x.dtype))
        case 4:
            return b.op("BroadcastTo", b.placeholder(x.dtype, [*shape]), b.op("Shape", x))
        case 5:
            return b.placeholder(x.dtype, [b.pick(size, {2: "n", 3: "m"}.get(size, size)) for size in shape])
        case 6:
            return unary(b, relative(b, x))
    return relative(b, x)


def relative(b: Builder, x: Value) -> Value:
    return b.pick(x, *(other for other in b.pool if (other.dtype, other.shape) == (x.dtype, x.shape)))


def unary(b: Builder, x: Value) -> Value:
    return b.op(b.pick(*UNARY), x)


def binary(b: Builder, x: Value) -> Value:
    return b.op(b.pick(*BINARY), *b.random.sample([x, operand(b, x)], 2))


def comparison(b: Builder, x: Value) -> Value:
    holds = b.op(b.pick(*COMPARISONS), x, operand(b, x))
    holds = b.op("LogicalNot", holds) if b.chance(0.5) else holds
    return holds if b.chance(0.2) else b.op(b.pick("Select", "SelectV2"), holds, operand(b, x), operand(b, x))


def idiom(b: Builder, x: Value) -> Value:
    match b.random.randrange(5):
        case 0:
            return b.op("Maximum", x, b.op("Mul", x, b.constant(b.pick(0.25, 1), x.dtype)))
        case 1:
            return b.op("Minimum", b.op("Relu", x), b.constant(6, x.dtype))
        case 2:
            return b.op("Square", b.op("Sub", x, operand(b, x)))
        case 3:
            return b.op(b.pick("Add", "Sub", "Mul", "RealDiv"), b.op("Neg", x), b.op("Neg", operand(b, x)))
    return b.op("AddN", [relative(b, x) for _ in range(b.pick(1, 2, 3))])


def cast(b: Builder, x: Value) -> Value:
    for dtype in [tf.as_dtype(b.pick(*DTYPES)), b.pick(x.dtype, tf.as_dtype(b.pick(*DTYPES)))]:
        # A float out of an integer's range becomes whatever the CPU makes of it.
        if x.dtype.is_integer or x.dtype.is_bool or not dtype.is_integer:
            x = b.op("Cast", x, DstT=dtype, Truncate=b.chance(0.1))
    return x


def transpose(b: Builder, x: Value) -> Value:
    order = b.random.sample(range(x.rank), x.rank)
    moved = b.op("Transpose", x, b.indices(order))
    if b.chance(0.4):
        return moved
    moved = b.pick(unary, binary, cast, comparison)(b, moved)
    return b.op("Transpose", moved, b.indices([order.index(axis) for axis in range(x.rank)]))


def size(b: Builder, x: Value, axis: int) -> Value:
    shape, axis = b.op("Shape", relative(b, x)), axis % x.rank
    if b.chance(0.3):
        return b.op("GatherV2", shape, b.indices(axis), b.indices(0))
    if b.chance(0.3):
        return b.op("Unpack", shape, num=x.rank)[axis]
    return b.op("StridedSlice", shape, *(b.constant([it]) for it in (axis, axis + 1, 1)), shrink_axis_mask=1)


def size_arithmetic(b: Builder, x: Value) -> Value:
    value = size(b, x, b.axis(x.rank)) if b.chance(0.8) else b.op(b.pick("Size", "Rank"), x)
    for _ in range(b.pick(0, 1, 2, 3)):
        other = size(b, x, b.axis(x.rank)) if b.chance(0.5) else b.constant(b.pick(-2, -1, 0, 1, 2, 3))
        names = "AddV2 Sub Mul FloorDiv FloorMod TruncateDiv Maximum Minimum".split()
        value = b.op(b.pick(*names), *b.random.sample([value, other], 2))
    return value


def reshape(b: Builder, x: Value) -> Value:
    match b.random.randrange(5):
        case 0:
            return b.op("ExpandDims", x, b.indices(b.axis(x.rank + 1)))
        case 1:
            return b.op("Squeeze", x, axis=[i for i, it in enumerate(x.shape) if it == 1 and b.chance(0.6)])
        case 2:
            return b.op("Reshape", x, b.op("Shape", relative(b, x), out_type=b.pick(tf.int32, tf.int64)))
    sizes = [size(b, x, axis) if b.chance(0.7) else b.constant(it) for axis, it in enumerate(x.shape)]
    sizes += [b.constant(1)] * b.pick(0, 1)
    b.random.shuffle(sizes)
    if len(sizes) > 1 and b.chance(0.5):
        sizes[:2] = [b.op("Mul", *sizes[:2])]
    if sizes and b.chance(0.5):
        sizes[b.axis(len(sizes))] = b.constant(-1)
    return b.op("Reshape", x, b.op("Pack", sizes) if sizes else b.constant([]))


def reshaped_around(b: Builder, x: Value) -> Value:
    inner = b.pick(unary, binary, cast, reduction)(b, reshape(b, x))
    return b.op("Reshape", inner, b.pick(b.op("Shape", x), b.constant([-1])))


def reduction(b: Builder, x: Value) -> Value:
    if b.chance(0.15):
        return b.op("Cast", b.op(b.pick("ArgMax", "ArgMin"), x, b.indices(b.axis(x.rank))), DstT=tf.int32)
    axes = [axis - b.pick(0, x.rank) for axis, it in enumerate(x.shape) if b.chance(0.7 if it == 1 else 0.2)]
    name = b.pick("All", "Any") if x.dtype.is_bool else b.pick("Sum", "Mean", "Prod", "Max", "Min")
    return b.op(name, x, b.indices(axes), keep_dims=b.chance(0.5))


def cut(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    match b.random.randrange(6):
        case 0:
            begin = [b.pick(0, 0, 0, 1) for _ in x.shape]
            sizes = [b.pick(b.constant(-1), b.constant(1), size(b, x, i), size_arithmetic(b, x)) for i in range(x.rank)]
            return b.op("Slice", x, b.constant(begin), b.op("Pack", sizes))
        case 1:
            return b.op("GatherV2", x, b.indices(b.pick(0, 1, [0], [*range(x.shape[axis])])), b.indices(axis))
        case 2:
            return b.op("ReverseV2", x, b.indices([axis]))
    count = b.random.randint(1, x.rank)
    begin, strides = (
        [b.pick(*choices) for _ in range(count)] for choices in [(0, 0, 0, 1, -1, -9), (1, 1, 1, 1, 2, -1)]
    )
    end = [size_arithmetic(b, x) if b.chance(0.2) else b.constant(b.pick(0, 1, 2, 3, -1, 2**31 - 1)) for _ in begin]
    odds = {"begin": 0.6, "end": 0.6, "shrink_axis": 0.15, "new_axis": 0.1, "ellipsis": 0.1}
    masks = {f"{name}_mask": sum(b.chance(odd) << i for i in range(count)) for name, odd in odds.items()}
    return b.op("StridedSlice", x, b.constant(begin), b.op("Pack", end), b.constant(strides), **masks)


def split(b: Builder, x: Value, axis: int) -> list[Value]:
    match b.random.randrange(3):
        case 0 if x.shape[axis] > 0:
            return b.op("Unpack", x, num=x.shape[axis], axis=axis)
        case 1:
            return b.op("Split", b.constant(axis), x, num_split=b.pick(1, 2, 2, 3))
    sizes = b.pick([-1], [0, -1], [1, -1], [-1, 2], [x.shape[axis] // 2] * 2)
    return b.op("SplitV", x, b.indices(sizes), b.constant(axis), num_split=len(sizes))


def join(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank or 1)
    pieces = split(b, x, axis) if x.rank and b.chance(0.4) else [x, relative(b, x), operand(b, x)][: b.pick(1, 2, 2, 3)]
    if len(pieces) == 1 or b.chance(0.4):
        joined = b.op("Pack", pieces, axis=axis)
    else:
        joined = b.op("ConcatV2", pieces, b.indices(axis))
    return b.pick(joined, cut(b, joined)) if b.chance(0.6) else b.pick(*split(b, joined, axis))


def spread(b: Builder, x: Value) -> Value:
    if b.chance(0.5):
        times = [size_arithmetic(b, x) if b.chance(0.2) else b.constant(b.pick(1, 1, 1, 2, 0)) for _ in x.shape]
        tiled = b.op("Tile", x, b.op("Pack", times) if times else b.constant([]))
        return b.op(b.pick(*BINARY), tiled, operand(b, tiled)) if b.chance(0.5) else tiled
    if x.rank == 0:
        raise Unfit
    return b.op("Pad", x, b.indices([[b.pick(0, 0, 0, 1), b.pick(0, 0, 0, 1)] for _ in x.shape]))


def sized(b: Builder, x: Value) -> Value:
    count = size_arithmetic(b, x)
    return b.op("Range", b.constant(b.pick(0, 1)), count, b.constant(b.pick(1, 2))) if b.chance(0.3) else count


def product(b: Builder, x: Value) -> Value:
    if x.rank < 2:
        raise Unfit
    turned = b.op("Transpose", relative(b, x), b.indices([*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    return b.op(b.pick("MatMul", "BatchMatMulV2") if x.rank == 2 else "BatchMatMulV2", *b.random.sample([x, turned], 2))


STEPS: list[Step] = [unary, binary, reshape] * 2
STEPS += [
    reshaped_around,
    comparison,
    idiom,
    cast,
    transpose,
    reduction,
    cut,
    join,
    spread,
    sized,
    product,
    Builder.scoped,
]


def weights(b: Builder, x: Value, *shape: int) -> Value:
    return b.constant(made_up(b.rng, x.dtype, shape, False), x.dtype)


def dense(b: Builder, x: Value) -> Value:
    if x.rank < 2:
        return b.op("ExpandDims", x, b.indices(b.axis(x.rank + 1)))
    width = b.pick(1, 2, 3)
    if b.chance(0.5):
        name, flags = (
            ("MatMul", ["transpose_a", "transpose_b"]) if x.rank == 2 else ("BatchMatMulV2", ["adj_x", "adj_y"])
        )
        shape = b.random.sample([x.shape[b.pick(-1, -2)], width], 2)
        operands = b.random.sample([x, weights(b, x, *b.pick([], [], x.shape[:-2]), *shape)], 2)
        return b.op(name, *operands, **{flag: b.chance(0.4) for flag in flags})
    sizes = dict(zip("abcdef", x.shape, strict=False))
    data, own = "".join(sizes), b.random.sample([*sizes, "y", "z"], b.pick(1, 2, 3))
    labels = sorted({*data, *own})
    result = b.random.sample(labels, len(labels)) if b.chance(0.5) else labels
    result = [label for label in result if b.chance(0.2 if label in data and label in own else 0.9)]
    kernel = weights(b, x, *(sizes.get(label, width) for label in own))
    return b.op("Einsum", [x, kernel], equation=f"{data},{''.join(own)}->{''.join(result)}")


def convolution(b: Builder, x: Value) -> Value:
    if x.rank != 4 or 0 in x.shape:
        return b.op("ExpandDims", x, b.indices(b.axis(x.rank + 1))) if x.rank < 4 else x
    window, channels, width, stride = [b.pick(1, 2, 3), b.pick(1, 3)], x.shape[3], b.pick(1, 2, 3), b.pick(1, 1, 2)
    attrs = {"strides": [1, stride, stride, 1], "padding": b.pick("SAME", "VALID", "VALID")}
    if b.chance(0.4):
        x = b.op(
            "Pad", x, b.indices([[0, 0], *([(it - 1) // 2, b.pick(it // 2, it // 2, 1)] for it in window), [0, 0]])
        )
    if b.chance(0.2):
        sizes = [size(b, x, 0), *(b.constant(it * stride) for it in x.shape[1:3]), b.constant(width)]
        return b.op("Conv2DBackpropInput", b.op("Pack", sizes), weights(b, x, *window, width, channels), x, **attrs)
    return b.op(b.pick("Conv2D", "DepthwiseConv2dNative"), x, weights(b, x, *window, channels, width), **attrs)


def affine(b: Builder, x: Value) -> Value:
    if x.rank == 4 and b.chance(0.3):
        layout = b.pick("NHWC", "NCHW")
        count = x.shape[layout.index("C")]
        moments = [*(weights(b, x, count) for _ in range(3)), b.constant([4] * count, x.dtype)]
        return b.op("FusedBatchNormV3", x, *moments, is_training=False, data_format=layout)[0]
    axis = b.pick(-1, -1, b.axis(x.rank))
    shape = b.pick([], x.shape[-2:], *[[x.shape[axis]] + [1] * (x.rank - 1 - axis % x.rank)] * 4)
    name = b.pick("Mul", "Mul", "AddV2", "Sub", "BiasAdd")
    return b.op(name, *b.random.sample([x, weights(b, x, *shape)], 2))


def turned(b: Builder, x: Value) -> Value:
    return b.op("Transpose", x, b.indices(b.random.sample(range(x.rank), x.rank)))


def layer(b: Builder, x: Value) -> Value:
    for step in [affine, reshape, b.pick(dense, convolution), b.pick(turned, reshape), affine, affine]:
        with suppress(Unfit):
            x = step(b, x) if b.chance(0.7) else x
    return x


# Rounding may change in these, so none of them jumps.
LINEAR_STEPS: list[Step] = [layer, layer, dense, convolution, affine, turned, reshape, product]
