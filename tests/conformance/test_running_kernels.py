"""The kernels as the engine runs them, against TensorFlow's own."""

import os

import ml_dtypes
import numpy as np
import pytest
from kernel_cases import MAKERS, RUNNING, Values, dtypes_of
from kernel_cases.layers import texts
from kernel_oracle import RUN, Case, TensorProto, definition, difference, evaluate, faults, supported_ops, tf
from test_kernels import mutated

SEED = int(os.environ.get("GRAPLINE_KERNEL_SEED", "0"))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# TensorFlow has no kernel for these on a CPU, so they are held to the ops that they stand for.
WITHOUT_ORACLE = ["BatchNormWithGlobalNormalization", "_FusedDepthwiseConv2dNative", "TopK"]
TRIED = [tf.float32, tf.float64, tf.float16, tf.bfloat16, tf.int32, tf.uint8, tf.string]


def decoded(ours):
    return tf.make_ndarray(TensorProto.FromString(ours))


def far_apart(op, dtype, want, ours, exact):
    """Floats may be off by some epsilons of the largest element. All else is exact."""
    if not (dtype.is_floating or dtype.is_complex):
        return difference(op, dtype, want, ours, exact)
    got = decoded(ours)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"wanted {want.dtype}{want.shape}, got {got.dtype}{got.shape}"
    info = ml_dtypes.finfo(want.dtype)
    want, got = (x.astype(np.complex128) for x in (want, got))
    allowed = (8 if info.bits == 16 else 64) * float(info.eps) * np.abs(want[np.isfinite(want)]).max(initial=0)
    near = np.isclose(got, want, rtol=0, atol=allowed + float(info.tiny), equal_nan=True)
    return None if near.all() else f"wanted {want[~near][:4].real}, got {got[~near][:4].real}"


def check(cases, answers, *, confirm_invalid):
    found = faults(cases, answers, confirm_invalid=confirm_invalid, compare=far_apart)
    assert not found, f"{len(found)} faults:\n" + "\n".join(found[:: len(found) // 8 + 1])


def test_the_ops_with_cases_are_those_that_run():
    assert sorted([*MAKERS, *RUNNING, *WITHOUT_ORACLE]) == supported_ops(RUN)


def dtypes_to_try(op):
    has_choice = any(attr.name == "T" for attr in definition(op).attr) and "Stateless" not in op
    return [dtype for dtype in TRIED if has_choice and dtype in dtypes_of(op)] or [tf.float32]


@pytest.mark.parametrize("op", sorted(RUNNING))
def test_kernel_that_is_never_folded(op):
    first, *others = dtypes_to_try(op)
    cases = list(RUNNING[op](op, Values(first, SEED)))
    answers = evaluate(cases, RUN)
    assert any(not answer.error for answer in answers)
    assert not [
        (case, it.error) for case, it in zip(cases, answers, strict=True) if it.error and "Invalid" not in it.error
    ]
    check(cases, answers, confirm_invalid=True)
    # Each set of attrs costs a session, so the other dtypes get one.
    more = [next(RUNNING[op](op, Values(dtype, SEED))) for dtype in others]
    check(more, evaluate(more, RUN), confirm_invalid=False)


def is_tame(case):
    """Where folding declines extreme numbers, TensorFlow's own results differ among themselves."""
    floats = [x.astype(np.float64) for x in case.inputs if tf.as_dtype(x.dtype).is_floating]
    return all(((x == 0) | ((1e-4 < abs(x)) & (abs(x) < 1e4))).all() for x in floats)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.int32], ids=lambda dtype: dtype.name)
def test_running_differs_from_folding_only_within_tensorflows_results(dtype):
    cases = [case for op in sorted(MAKERS) if dtype in dtypes_of(op) for case in MAKERS[op](op, Values(dtype, SEED))]
    x = Values(dtype, SEED)
    cases += [Case("MatMul", x(300, 270), x(290, 270), transpose_b=True), Case("Mean", x(3000, 3) + x.of(9), 0)]
    cases += [Case("BatchMatMulV2", x(3, 1, 70, 80), x(4, 70, 90), adj_x=True)]
    if dtype.is_floating:
        cases += [Case(op, x.of([-0.0, -1e-3, 3.7, 8, 16, 18, 36])) for op in ("Relu", "Tanh", "Sigmoid", "Erf", "Elu")]
        cases += [Case("Cast", x.of([np.nan, -3e9, 1.5]), DstT=tf.int32), Case("Softmax", x.of([[1, np.inf], [1, 2]]))]
    triples = zip(cases, evaluate(cases), evaluate(cases, RUN), strict=True)
    changed = [(case, folded, ran) for case, folded, ran in triples if folded != ran]
    assert not [(case, ran.error) for case, folded, ran in changed if ran.error and not folded.error]
    kept = [(case, ran) for case, _, ran in changed if is_tame(case) or case.op in ("Cast", "Softmax")]
    check([case for case, _ in kept], [ran for _, ran in kept], confirm_invalid=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_nan_and_infinity_are_ranked_as_in_tensorflow(dtype):
    lowest = np.finfo(dtype).min
    x = np.array([np.nan, 1, 1, np.nan, np.nan, np.nan, -np.inf, -np.inf, -np.inf, lowest], dtype)
    cases = [Case("Unique", x), Case("UniqueWithCounts", x), Case("ListDiff", x, x[:2])]
    cases += [Case("ArgMax", x.reshape(-1, 2), 1), Case("ArgMin", -x.reshape(-1, 2), 1)]
    pools = [("MaxPool", x, [1, 1, 2, 1]), ("MaxPoolWithArgmax", x, [1, 1, 2, 1])]
    pools += [("MaxPool3D", x, [1, 1, 1, 2, 1])] if dtype == np.float32 else []
    for op, values, pairs in pools:
        cases.append(Case(op, values.reshape(*pairs[:-2], -1, 1), ksize=pairs, strides=pairs, padding="VALID"))
    answers = evaluate(cases, RUN)
    assert not any(answer.error for answer in answers)
    check(cases, answers, confirm_invalid=True)


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32, tf.complex64], ids=lambda dtype: dtype.name)
def test_edge_values_do_not_stop_a_run(dtype):
    x = Values(dtype, SEED)
    cases = [case for op in sorted(MAKERS) if dtype in dtypes_of(op) for case in MAKERS[op](op, x)]
    stopped = {
        case.op: (case, it.error)
        for case, it in zip(cases, evaluate(cases, RUN), strict=True)
        if "Undefined" in it.error
    }
    assert not stopped, "\n".join(map(str, stopped.values()))


@pytest.mark.parametrize("dtype", [tf.complex64, tf.complex128], ids=lambda dtype: dtype.name)
def test_complex_numbers(dtype):
    x = Values(dtype, SEED)
    unary = "Exp Expm1 Log Log1p Sqrt Rsqrt Reciprocal Inv Sin Cos Tan Sinh Cosh Tanh Sigmoid Sign Square"
    values = np.append(x(9, scale=1), x.of([2, -3, 1j]))
    cases = [Case(op, values) for op in unary.split()] + [Case(op, x.of([0, 90])) for op in ("Sqrt", "Sign", "Tanh")]
    cases += [Case(op, x.of([[0], [2 - 1j]]), x.of([1, 2, 0.5 + 1j])) for op in ("Pow", "RealDiv", "SquaredDifference")]
    cases += [Case(op, x(3), x.of([0, 2, 1j])) for op in ("DivNoNan", "MulNoNan")]
    cases += [Case(op, x.of([1e-30, 1e25j]), x.of([2j, 1e-3])) for op in ("Mul", "RealDiv")]
    cases += [Case("ComplexAbs", x.of([1e30 + 1e30j, 0]), Tout=dtype.real_dtype), Case("Mean", x(3, 4), 1)]
    cases += [Case("MatMul", x(3, 4), x(3, 2), transpose_a=True), Case("BatchMatMul", x(2, 3, 4), x(2, 4, 1))]
    cases += [Case("BatchMatMulV2", x(2, 4, 3), x(5, 4), adj_x=True, adj_y=True)]
    cases += [Case("BatchMatMulV3", x(2, 3), x(3, 2), Tout=dtype)]
    answers = evaluate(cases, RUN)
    assert not [(case, it.error) for case, it in zip(cases, answers, strict=True) if it.error]
    check(cases, answers, confirm_invalid=True)


def test_a_jpeg_is_decoded_to_within_a_few_levels():
    ramp = np.add.outer(np.arange(20), np.arange(24))
    pictures = [np.uint8(np.dstack([3 * ramp, 200 - 2 * ramp, ramp + 50])[..., :count]) for count in (1, 3)]
    pairs = [(tf.io.encode_jpeg(picture).numpy(), channels) for picture in pictures for channels in (0, 1, 3)]
    cases = [Case("DecodeJpeg", np.array(file, object), channels=channels) for file, channels in pairs]
    for (file, channels), answer in zip(pairs, evaluate(cases, RUN), strict=True):
        want, got = tf.io.decode_jpeg(file, channels).numpy(), decoded(answer.outputs[0])
        assert want.shape == got.shape and np.abs(np.int32(want) - got).max() <= 5


def with_channels_first(case):
    def reordered(entries):
        return [entries[0], entries[-1], *entries[1:-1]]

    inputs, attrs = list(case.inputs), dict(case.attrs)
    data = 2 if "Backprop" in case.op else 0
    inputs[data] = np.ascontiguousarray(np.moveaxis(inputs[data], -1, 1))
    for at in [0] if data and len(inputs[0]) > 2 else [1, 2] if case.op == "MaxPoolV2" else []:
        inputs[at] = np.int32(reordered(inputs[at]))
    attrs |= {name: reordered(attrs[name]) for name in ("strides", "dilations", "ksize") if name in attrs}
    if "explicit_paddings" in attrs:
        attrs["explicit_paddings"] = np.ravel(reordered(np.reshape(attrs["explicit_paddings"], (-1, 2)))).tolist()
    layout = "CHANNELS_FIRST" if case.op == "Conv" else "NCHW" if inputs[data].ndim == 4 else "NCDHW"
    return Case(case.op, *inputs, data_format=layout, **attrs)


def test_channels_first_is_channels_last_transposed():
    """TensorFlow runs few of these on a CPU."""
    ops = [op for op in RUNNING if ("Conv" in op or "Pool" in op) and not op.startswith("FusedPad")]
    ops = [op for op in ops if "Quantized" not in op]
    ops = [op for op in ops if op != "MaxPoolWithArgmax" and "Grad" not in op and "BackpropFilter" not in op]
    refused = map(with_channels_first, RUNNING["MaxPoolWithArgmax"]("MaxPoolWithArgmax", Values(tf.float32, SEED)))
    assert all(answer.error for answer in evaluate([*refused], RUN))
    cases = [case for op in ops for case in RUNNING[op](op, Values(tf.float32, SEED))]
    for case, last, first in zip(
        cases, evaluate(cases, RUN), evaluate([*map(with_channels_first, cases)], RUN), strict=True
    ):
        assert first.error == last.error, case
        if not last.error:
            assert np.array_equal(np.moveaxis(decoded(first.outputs[0]), 1, -1), decoded(last.outputs[0])), case


def test_ops_that_tensorflow_cannot_run_match_their_parts():
    x = Values(tf.float32, SEED)
    data, weights, matrix, (mean, offset, scale), variance = x(2, 7, 7, 3), x(3, 3, 3, 1), x(3, 3), x(3, 3), abs(x(3))
    window, product = {"strides": [1, 1, 1, 1], "padding": "SAME"}, matrix @ matrix + offset
    dilated = tf.nn.depthwise_conv2d(data, weights, **window, dilations=[2, 3])
    norm = {"variance_epsilon": 0.01, "scale_after_normalization": True}
    pairs = [
        (
            Case(WITHOUT_ORACLE[0], data, mean, variance, offset, scale, **norm),
            tf.nn.batch_normalization(data, mean, variance, offset, scale, 0.01),
        ),
        (Case("DepthwiseConv2dNative", data, weights, dilations=[1, 2, 3, 1], **window), dilated),
        (
            Case(
                WITHOUT_ORACLE[1],
                data,
                weights,
                offset,
                dilations=[1, 2, 3, 1],
                fused_ops=texts("BiasAdd", "Relu"),
                **window,
            ),
            tf.nn.relu(dilated + offset),
        ),
        (Case("_FusedMatMul", matrix, matrix, offset, fused_ops=texts("BiasAdd", "GeluExact")), tf.nn.gelu(product)),
        (
            Case("_FusedMatMul", matrix, matrix, offset, fused_ops=texts("BiasAdd", "GeluApproximate")),
            tf.nn.gelu(product, True),
        ),
        (
            Case("_FusedMatMul", matrix, matrix, offset, matrix, fused_ops=texts("BiasAdd", "Add")),
            tf.add(product, matrix),
        ),
        (Case("TopK", matrix, k=2), tf.math.top_k(matrix, 2).values),
    ]
    for (case, want), answer in zip(pairs, evaluate([case for case, _ in pairs], RUN), strict=True):
        assert not answer.error and not far_apart(case.op, tf.float32, want.numpy(), answer.outputs[0], False), case


def test_odd_shapes_and_indices_are_refused_without_a_panic():
    rng = np.random.default_rng(SEED)
    cases = [case for op, make in RUNNING.items() for case in [*make(op, Values(dtypes_to_try(op)[0], SEED))][:12]]
    answers = evaluate([mutated(case, rng) for case in cases if case.inputs for _ in range(10)], RUN)
    assert {bool(answer.error) for answer in answers} == {False, True}
