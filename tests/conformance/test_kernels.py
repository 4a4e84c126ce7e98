"""Every kernel against TensorFlow's own. We may decline a case, but never give a value that TensorFlow does not."""

import itertools
import os

import ml_dtypes
import numpy as np
import pytest
from kernel_cases import BINARY, DTYPES, FLOATS, MAKERS, UNARY, Values, dtypes_of
from kernel_oracle import Case, evaluate, faults, supported_ops, tf

SEED = int(os.environ.get("GRAPLINE_KERNEL_SEED", "0"))
# Long enough for TensorFlow's vector loops, with a scalar tail.
LONG = 67
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(cases, *, confirm_invalid=True):
    """Fails on any fault, and gives the cases that produced a value."""
    answers = evaluate(cases)
    found = faults(cases, answers, confirm_invalid=confirm_invalid)
    assert not found, f"{len(found)} faults:\n" + "\n".join(found[:: len(found) // 12 + 1])
    return accepted(cases, answers)


def accepted(cases, answers):
    return [case for case, answer in zip(cases, answers, strict=True) if not answer.error]


def joined(cases, operand):
    """One operand of all the cases as a vector, with each element where a vector loop reaches it."""
    return np.resize(np.stack([case.inputs[operand] for case in cases]), len(cases) + LONG)


def mutated(case, rng):
    """The case with one input of another shape, or one index changed."""
    inputs = list(case.inputs)
    at = rng.integers(len(inputs))
    x = inputs[at]
    if x.size and x.dtype in (np.int32, np.int64) and rng.integers(2):
        inputs[at] = x.copy()
        inputs[at].flat[rng.integers(x.size)] = rng.integers(-3, 6)
    else:
        shapes = [(), (1,), (0,), (1, *x.shape), x.shape[1:], (*x.shape[:-1], 0), (0, *x.shape[1:]), x.shape[::-1]]
        inputs[at] = np.resize(x, shapes[rng.integers(len(shapes))]) if x.size else x.ravel()
    return Case(case.op, *inputs, **case.attrs)


def test_the_ops_with_cases_are_the_supported_ops():
    assert sorted(MAKERS) == supported_ops()


@pytest.mark.parametrize("op", sorted(MAKERS))
def test_kernel(op):
    first, *others = dtypes_of(op)
    rng, good = np.random.default_rng(SEED), check(list(MAKERS[op](op, Values(first, SEED))))
    assert good, "no case produced a value"
    # TensorFlow aborts on some bad inputs, so it sees only the mutants that we accept.
    mutants = [mutated(good[at], rng) for at in rng.integers(len(good), size=100)]
    # Attrs work alike in every dtype and each set of them costs a session, so the other dtypes draw two sets.
    more = []
    for dtype in others:
        cases = list(MAKERS[op](op, Values(dtype, SEED)))
        keys = [cases[0].key(), cases[rng.integers(len(cases))].key()]
        more += [case for case in cases if case.key() in keys]
    check(mutants + more, confirm_invalid=False)


def sweep(x):
    """Numbers of every size, and densely where functions bend, saturate and overflow."""
    if not x.dtype.is_floating:
        return x(200)
    info, rng = ml_dtypes.finfo(x.dtype.as_numpy_dtype), x.rng
    sizes = np.exp(rng.uniform(np.log(float(info.tiny)), np.log(float(info.max)), 150))
    dense = [rng.uniform(0, end, 100) for end in (0.01, 1, 4, 10, 40, 110)] + [rng.uniform(700, 750, 30)]
    values = np.concatenate([sizes, *dense, np.arange(9) + 0.5, np.arange(12)])
    return x.of(values * rng.choice([-1, 1], values.size))


@pytest.mark.parametrize("op", UNARY.split())
def test_unary_op_on_each_edge_value(op):
    for dtype in dtypes_of(op):
        x = Values(dtype, SEED)
        singles = [Case(op, value) for value in (*x.edges(), *sweep(x))]
        if good := accepted(singles, evaluate(singles)):
            values = joined(good, 0)
            check([*good[:30], *(Case(op, values[at : at + 3]) for at in range(0, len(good), 24)), Case(op, values)])


@pytest.mark.parametrize("op", BINARY.split())
def test_binary_op_on_each_pair_of_edge_values(op):
    for dtype in dtypes_of(op):
        if dtype.is_quantized or dtype == tf.string:
            continue
        x = Values(dtype, SEED)
        edges = [Case(op, *pair) for pair in itertools.product(x.edges(), repeat=2)]
        others = [Case(op, *pair) for pair in zip(x.rng.permutation(sweep(x)), x(200), strict=False)]
        answers = evaluate(edges + others)
        edges, others = accepted(edges, answers[: len(edges)]), accepted(others, answers[len(edges) :])
        if not edges:
            continue
        a, b = (joined(edges + others, operand) for operand in (0, 1))
        cases = [Case(op, a, b), *(Case(op, a[at : at + 3], b[at : at + 3]) for at in range(0, len(edges), 3))]
        # A scalar operand has loops of its own.
        for operand, edge in itertools.product((0, 1), x.edges()) if op != "ApproximateEqual" else ():
            if alike := [case for case in edges if case.inputs[operand].tobytes() == edge.tobytes()]:
                cases.append(Case(op, edge, joined(alike, 1)) if operand == 0 else Case(op, joined(alike, 0), edge))
        check(cases)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_pow_with_a_scalar_exponent(dtype):
    x = Values(dtype, SEED)
    bases = [x.of(x.rng.uniform(*ends, 300)) for ends in [(0.5, 2), (-1.0001, -0.9999), (0, 1e4)]]
    exponents = (2, 3, -1, -2, 7, 15, -16, 0.5, -0.5, 1.3, 40, -90, 1000, 60000)
    assert check([Case("Pow", base, x.of(exponent)) for base in bases for exponent in exponents])


@pytest.mark.parametrize("source", DTYPES[:15], ids=lambda dtype: dtype.name)
def test_cast_between_every_two_dtypes(source):
    x = Values(source, SEED)
    bounds = [2.0**bits + offset for bits in (7, 8, 11, 15, 16, 24, 31, 32, 63, 64) for offset in (-1, -0.5, 0, 1)]
    # The last two round differently by way of float32.
    values = [*x.edges(), *x.of([*bounds, *np.negative(bounds), 1 + 2**-11 + 2**-30, 1 + 2**-8 + 2**-30]), *x(20)]
    for target, truncate in [*itertools.product(DTYPES[:15], [False]), *itertools.product([*FLOATS, tf.int32], [True])]:
        singles = [Case("Cast", value, DstT=target, Truncate=truncate) for value in values]
        good = accepted(singles, evaluate(singles))
        assert good or (source.is_complex and (truncate or target == tf.bool))
        if good:
            check([*good[: len(x.edges())], Case("Cast", joined(good, 0), **good[0].attrs)])
