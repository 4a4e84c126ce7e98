"""Cases of elementwise ops, casts and quantization."""

import itertools
from typing import Any

import numpy as np
from kernel_oracle import Case, tf

from .common import Cases, Values, cases_of, flags

UNARY = """Abs Sign Neg Square Sqrt Floor Ceil Round Rint IsNan IsInf IsFinite LeakyRelu Relu Relu6 Invert
    PopulationCount LogicalNot Conj Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh Erf Erfc Exp Expm1 Log
    Log1p Inv Reciprocal Rsqrt Sigmoid Softplus Softsign Elu Selu Lgamma"""
BINARY = """Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan Xdivy FloorDiv FloorMod TruncateDiv Maximum Minimum
    SquaredDifference BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift LogicalAnd LogicalOr Mod TruncateMod Pow
    Atan2 Xlogy Xlog1py Less LessEqual Greater GreaterEqual Equal NotEqual ApproximateEqual"""


@cases_of(f"{UNARY} Identity IdentityN StopGradient PreventGradient Snapshot ZerosLike OnesLike Rank")
def unary(op: str, x: Values) -> Cases:
    yield from (Case(op, value) for value in (x(), x(2, 0), x(3, 23), x.edges()))
    if op == "LeakyRelu":
        yield from (Case(op, x.edges(), alpha=alpha) for alpha in (0.0, -0.3, 1.7))


@cases_of(BINARY)
def binary(op: str, x: Values) -> Cases:
    shapes = [((2, 1, 3), (4, 1)), ((), (5,)), ((5,), (1, 1)), ((2, 0), (1,)), ((2,), (3,)), ((9, 8), (9, 8))]
    for a, b in [*shapes, ((2, 1) * 3, (1, 2) * 3), ((2, 2, 1) * 2, (1, 1, 2) * 2)]:
        yield Case(op, x(*a), x.of(x.rng.integers(1, 7, b)))
    if op in ("Equal", "NotEqual"):
        yield from (Case(op, x(2), x(size), incompatible_shape_error=False) for size in (1, 3))


@cases_of("CheckNumerics")
def check_numerics(op: str, x: Values) -> Cases:
    yield from (Case(op, value, message="m") for value in (x(2, 3), *x.edges()))


@cases_of("Real Imag ComplexAbs Complex")
def complex_parts(op: str, x: Values) -> Cases:
    for out in [tf.complex64, tf.complex128] if op == "Complex" else [tf.float32, tf.float64]:
        for value in (x(70), x.edges(), *x.edges()):
            yield Case(op, value, x(), Tout=out) if op == "Complex" else Case(op, value, Tout=out)


@cases_of("Cast")
def cast(op: str, x: Values) -> Cases:
    yield from (Case(op, x.small(2, 3), DstT=to) for to in (x.dtype, tf.float32, tf.string, tf.qint8))


@cases_of("Bitcast")
def bitcast(op: str, x: Values) -> Cases:
    for to in (tf.uint8, tf.float16, tf.int32, tf.float64):
        yield from (Case(op, x.small(*shape), type=to) for shape in [(), (3, 2), (4,), (0, 8)])


@cases_of("Select SelectV2")
def select(op: str, x: Values) -> Cases:
    shapes: Any
    for shapes in [
        [(), (2, 3), (2, 3)],
        [(2,), (2, 3), (2, 3)],
        [(3,), (2, 3), ()],
        [(2, 3)] * 3,
        [(2, 1), (3,), (1,)],
    ]:
        yield Case(op, np.asarray(x.rng.normal(size=shapes[0]) > 0), x(*shapes[1]), x(*shapes[2]))


@cases_of("ClipByValue")
def clip(op: str, x: Values) -> Cases:
    for low, high in itertools.product([(), (70,), (1,)], repeat=2):
        yield Case(op, x(70), x.of(np.full(low, 1)), x.of(np.full(high, 3)))
    yield from (Case(op, *x.rng.choice(x.edges(), (3, 1)).repeat(x.pick(1, 67), 1)) for _ in range(40))


@cases_of("BiasAdd BiasAddV1")
def bias_add(op: str, x: Values) -> Cases:
    for attrs in [{}, {"data_format": "NCHW"}] if op == "BiasAdd" else [{}]:
        for shape in [(3,), (2, 3), (2, 3, 4), (2, 3, 1, 3), (0, 3), (1, 3, 2, 2, 3), (1, 3, 1, 2, 2, 3)]:
            yield Case(op, x(*shape), x(3), **attrs)


@cases_of("AddN")
def add_n(op: str, x: Values) -> Cases:
    for count in (1, 2, 3, 11):
        yield from (Case(op, *(make(70) for _ in range(count))) for make in (x, x.small, x.special))
    yield Case(op, x(2), x(1))
    yield Case(op, *[x.of([-0.0])] * 3)


@cases_of("Dequantize")
def dequantize(op: str, x: Values) -> Cases:
    levels, floats = x.of(x.rng.integers(2**32, size=(3, 70))), Values(tf.float32, 0)
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for attrs in [*flags("narrow_range"), {"dtype": tf.bfloat16}]:
            for low, high in [(-1.3, 2.7), (0, 6), (-5.1, 0.3), (0.7, 0.9), (1, 1)]:
                yield Case(op, levels, floats.of(low), floats.of(high), mode=mode, **attrs)
        yield Case(op, levels, floats.of([-1, -2.2, 0]), floats.of([1, 0.7, 3]), mode=mode, axis=0)


@cases_of("QuantizeV2")
def quantize(op: str, x: Values) -> Cases:
    floats = Values(tf.float32, 0)
    # Eighths of the range from 0 to 255 land on every tie.
    numbers = [x.rng.normal(0, 2, 5000), [n / 8 for n in range(-80, 2100)], [0.0, -0.0, 1e30, float("inf")]]
    for values in map(floats.of, numbers):
        for low, high in [(-1.3, 2.7), (0, 255), (-5.1, -0.3), (0.7, 0.9), (0, 0), (-0.0, 1e-3), (2, 1)]:
            yield Case(op, values, floats.of(low), floats.of(high), mode="MIN_FIRST", T=x.dtype)


@cases_of("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize(op: str, x: Values) -> Cases:
    for bits, narrow in [(8, False), (8, True), (3, False), (16, False), (1, False)]:
        for low, high in [(-6.0, 6.0), (-0.1, 63.65), (0.5, 2.0), (-3.3, -1.0), (0.0, 0.0), (-1.0, 1.0), (2.0, 1.0)]:
            attrs: dict[str, Any] = {"num_bits": bits, "narrow_range": narrow}
            ties = (np.arange(-510, 510).reshape(-1, 2) + 0.5) * (high - low) / max(2**bits - 1 - narrow, 1)
            for value in (x(200, 2), x.of(ties), x.edges()[:-1].reshape(-1, 2)):
                if op.endswith("Args"):
                    yield Case(op, value, min=low, max=high, **attrs)
                else:
                    ends = [[low, -1], [high, 2]] if op.endswith("Channel") else [low, high]
                    yield Case(op, value, *x.of(ends), **attrs)


@cases_of("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
def quantize_and_dequantize(op: str, x: Values) -> Cases:
    for attrs in flags("signed_input", "range_given", "narrow_range"):
        for more in [{}] if op.endswith("V3") else [{}, {"round_mode": "HALF_UP", "num_bits": 4}]:
            bits = [5] if op.endswith("V3") else []
            for low, high in [(-1.3, 2.7), (-8, 7), (0, 255), (-4, -1), (1, -1)]:
                for value in (x(700), x.of(np.arange(-32, 29) / 4), x.special(3), x.of([-0.0, -1e-9, -0.5, 3])):
                    yield Case(op, value, *x.of([low, high]), *bits, **attrs, **more)
            below_ties = np.nextafter(x.of([0.5, 1.5, -0.5]), x.of(-2))
            yield Case(op, below_ties, *x.of([-7, 7]), *bits, **attrs, **more)
            yield Case(op, x(4, 2, 9), x.of([-1, -3]), x.of([2, 1]), *bits, axis=1, **attrs, **more)
