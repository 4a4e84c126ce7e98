"""Cases of reductions, scans, sorting and matrix products."""

import numpy as np
from kernel_oracle import Case, tf

from .common import Cases, Values, cases_of, flags, longs


@cases_of("Sum Prod Mean Max Min All Any EuclideanNorm")
def reduction(op: str, x: Values) -> Cases:
    for shape, axes in [
        *(((2, 3, 4), axes) for axes in ([], 0, [-1], [0, 2], [[1, 0]], [0, 1, 2], [3], [1, -2])),
        *(((2, 0), axes) for axes in (0, 1)),
        *(((70, 67), axes) for axes in (0, 1, [0, 1])),
        ((2, 3, 2, 3, 2), [1, 3]),
        ((3, 1), 1),
        ((), []),
        ((), 0),
        ((9000,), 0),
        ((30,), 0),
    ]:
        yield from (
            Case(op, value, axes) for value in (x(*shape), x.small(*shape), x.of(x.rng.uniform(0.9, 1.1, shape)))
        )
    yield Case(op, x(2, 3, 4), longs([1]), keep_dims=True)
    for shape in [(1,), (2,), (3,), (67,), (3, 9), (9, 3)] * 6:
        yield Case(op, x.special(*shape), x.pick(0, -1))
    yield from (Case(op, np.full(count, edge), 0) for edge in x.edges() for count in (1, 3, 67))


@cases_of("ArgMax ArgMin")
def arg_extreme(op: str, x: Values) -> Cases:
    for shape, axis in [((3, 4), 0), ((2, 70, 9), 1), ((9, 70), -1), ((9000,), 0), ((0, 2), 0), ((0, 2), 1), ((2,), 1)]:
        yield Case(op, x.small(*shape), axis)
    yield from (Case(op, x.special(count), longs(0), output_type=tf.int32) for count in [2, 67] * 10)
    yield from (Case(op, np.full(count, edge), 0) for edge in x.edges() for count in (3, 67))
    yield from (Case(op, np.stack([first, second]), 0) for first in x.edges() for second in x.edges())


@cases_of("Cumsum Cumprod")
def scan(op: str, x: Values) -> Cases:
    for attrs in flags("exclusive", "reverse"):
        for value, axis in [(x(70, 9, scale=1), 0), (x(2, 5, 3), -2), (x.special(9), 0), (x(0, 2), 1), (x(), 0)]:
            yield Case(op, value, axis, **attrs)
    yield Case(op, x.of([-0.0, -0.0]), longs(0))


@cases_of("Softmax LogSoftmax")
def softmax(op: str, x: Values) -> Cases:
    yield from (Case(op, x(*shape)) for shape in [(), (1,), (5,), (9, 16), (2, 3, 70), (2, 1000), (0, 3), (3, 0)])
    yield from (Case(op, x.special(count)) for count in [3, 67] * 20)
    yield Case(op, x(9, 5, scale=60))


@cases_of("TopKV2")
def top_k(op: str, x: Values) -> Cases:
    for shape, k in [
        ((3, 70), 1),
        ((3, 70), 9),
        ((70,), 70),
        ((2, 3), 0),
        ((2, 3), 4),
        ((0, 3), 2),
        ((), 1),
        ((3,), -1),
    ]:
        yield Case(op, x.small(*shape), k)
    yield from (Case(op, x.special(6), longs(k), index_type=tf.int64, sorted=k > 1) for k in [1, 3] * 8)


@cases_of("Unique UniqueWithCounts ListDiff Where")
def sets(op: str, x: Values) -> Cases:
    for value in (x.small(70), x.small(0), x.small(2, 3, 2), x.small(), *(x.special(5) for _ in range(10))):
        yield Case(op, value, x.special(3)) if op == "ListDiff" else Case(op, value)


@cases_of("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3")
def matmul(op: str, x: Values) -> Cases:
    names = ("transpose_a", "transpose_b") if op == "MatMul" else ("adj_x", "adj_y")
    out = {"Tout": x.dtype} if op.endswith("V3") else {}
    for attrs in flags(*names):
        for a, b in [((3, 3), (3, 3)), ((2, 3), (2, 4)), ((2, 1, 3, 3), (4, 3, 3)), ((3, 5, 5), (3, 5, 5))]:
            yield Case(op, x(*a), x(*b), **attrs, **out)
    for rows, depth, columns in [(2, 0, 3), (0, 2, 3), (1, 300, 1), (9, 70, 260), (5, 1, 4), (1, 20, 9), (9, 20, 1)]:
        yield from (Case(op, make(rows, depth), make(depth, columns), **out) for make in (x, x.small))
    yield from (Case(op, x.special(size, 3), x.special(3, size), **out) for size in [1, 2, 9] * 10)


@cases_of("Einsum")
def einsum(op: str, x: Values) -> Cases:
    for equation, *shapes in [
        ("ab,bc->ac", (2, 3), (3, 4)),
        ("ab,bc->ca", (2, 0), (0, 4)),
        ("ab,bc->ac", (2, 3), (1, 4)),
        ("...ab,...cb->...ca", (2, 1, 2, 3), (3, 4, 3)),
        ("a...b,b->...a", (2, 3, 4), (4,)),
        ("aab,bcd->da", (2, 2, 3), (3, 2, 4)),
        ("ba,ba->b", (2, 3), (2, 3)),
        ("a,b->ab", (2,), (3,)),
        (",->", (), ()),
        ("abc->cab", (2, 3, 4)),
        ("aa->", (3, 3)),
        ("aba->ba", (3, 2, 3)),
        ("ab->aba", (2, 3)),
        ("...a->a", (2, 3)),
    ]:
        yield from (Case(op, *(make(*shape) for shape in shapes), equation=equation) for make in (x, x.small))
