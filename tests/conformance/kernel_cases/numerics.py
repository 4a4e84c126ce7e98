"""Cases for Fourier transforms, linear algebra, special functions and selection."""

from __future__ import annotations

import itertools

import numpy as np
from kernel_oracle import Case, tf

from .common import RUNNING, Cases, Values, cases_of, flags, longs

COMPLEX = [tf.complex64, tf.complex128]


@cases_of(" ".join(f"{kind}FFT{rank}" for kind in ("", "I", "R", "IR") for rank in ("", "2D", "3D")), RUNNING)
def fourier(op: str, x: Values) -> Cases:
    rank = int(op[-2]) if op.endswith("D") else 1
    for dtype, shape in itertools.product(COMPLEX, [(2, 3, 4, 8), (2, 5, 6, 37), (0, 2, 2, 2), (4, 4)]):
        values = Values(dtype.real_dtype if op.startswith("R") else dtype, int(x.rng.integers(99)))(*shape)
        if "R" not in op:
            yield Case(op, values)
            continue
        for lengths in (shape, [2, 3, 5], [3, 4, 14], [3, 4, 15], [3, 4, 16], [4, 4, 8]):
            yield Case(op, values, lengths[-rank:], Treal=dtype.real_dtype, Tcomplex=dtype)


@cases_of("Angle", RUNNING)
def angle(op: str, x: Values) -> Cases:
    yield from (Case(op, np.append(Values(it, 0)(9), Values(it, 0).edges()), Tout=it.real_dtype) for it in COMPLEX)


@cases_of("Digamma Erfinv Ndtri", RUNNING)
def special(op: str, x: Values) -> Cases:
    yield Case(op, x.of([0, 1, -1, 2, 0.5, np.inf, np.nan]))
    yield Case(op, x.of([-2.5, -0.3, 0.1, 1.5, 9, 300] if op == "Digamma" else np.linspace(-0.95, 0.95, 20)))
    yield from [Case(op, x.of([1e-30, 1e-6]))] if op != "Erfinv" else []


@cases_of("NextAfter", RUNNING)
def next_after(op: str, x: Values) -> Cases:
    yield Case(op, x(4, 1), x.of([np.inf, 0, np.nan]))


@cases_of("CumulativeLogsumexp", RUNNING)
def log_sum_exp(op: str, x: Values) -> Cases:
    for attrs in flags("exclusive", "reverse"):
        yield from (Case(op, x(3, 4, 2), axis, **attrs) for axis in (1, -1, 3))
        yield Case(op, x.of([-np.inf, -np.inf, 500, 1, np.inf, 2]), 0, **attrs)


def regular(x: Values, *batch: int) -> np.ndarray:
    """Well conditioned, and in need of pivoting."""
    return x.of(x(*batch, 4, 4, scale=1) + 6 * np.eye(4)[[1, 0, 2, 3]])


@cases_of("MatrixInverse MatrixDeterminant LogMatrixDeterminant", RUNNING)
def of_matrix(op: str, x: Values) -> Cases:
    for attrs in flags("adjoint") if op == "MatrixInverse" else [{}]:
        for matrix in (regular(x, 2, 3), x.of([[1, 2], [2, 4]]), x(2, 3), x(2, 0, 0), x(3)):
            yield Case(op, matrix, **attrs)


@cases_of("MatrixSolve MatrixTriangularSolve", RUNNING)
def solve(op: str, x: Values) -> Cases:
    for attrs in flags("adjoint") if op == "MatrixSolve" else flags("adjoint", "lower"):
        matrices = regular(x, 2) if op == "MatrixSolve" else regular(x, 2)[:, [1, 0, 2, 3]]
        yield from (Case(op, matrices, x(*shape), **attrs) for shape in [(2, 4, 3), (3, 1, 4, 1), (2, 3, 3), (2, 4, 0)])


@cases_of("Cholesky", RUNNING)
def cholesky(op: str, x: Values) -> Cases:
    # Where the factorization fails, TensorFlow leaves the upper triangle uninitialized.
    factors = regular(x, 3)
    yield from (Case(op, it) for it in (x.of(factors @ factors.swapaxes(1, 2)), x.of([[-1]]), x(2, 3)))


@cases_of("Cross", RUNNING)
def cross(op: str, x: Values) -> Cases:
    yield from (Case(op, x.small(*shape), x.small(*shape)) for shape in [(2, 4, 3), (3,), (3, 2)])


@cases_of("NthElement", RUNNING)
def nth_element(op: str, x: Values) -> Cases:
    yield from (Case(op, x(2, 3, 7), n, **attrs) for attrs in flags("reverse") for n in (2, 0, 6, 7))


@cases_of("UniqueV2 UniqueWithCountsV2", RUNNING)
def unique(op: str, x: Values) -> Cases:
    values = x.of(x.rng.integers(2, size=(9, 2, 2)))
    yield from (Case(op, values, longs(axis)) for axis in ([0], [-1], [], [3]))
    yield from (Case(op, x.small(20), longs(axis)) for axis in ([0], []))
