"""Every property that `optimizer/ir/src/ops/properties.rs` declares, against TensorFlow's kernels and OpDefs."""

import functools
import json
import math
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from executables import BIN_DIR
from op_elementwise import FLOATS, bits, category, differ, is_denormal, is_float, value, variants, wide
from op_examples import EXAMPLES, NO_OPS, PLANE, RNG, STEPS, VOLUME, Example, f, kernel
from shape_harness import SESSION, op
from tensorflow.python.framework import kernels, op_def_registry

PROPERTIES = json.loads(subprocess.run([BIN_DIR / "op_properties"], check=True, stdout=subprocess.PIPE).stdout)
CHECKS = {}


def ops(*properties):
    return [name for each in properties for name in PROPERTIES[each]]


# The ops that cannot be exercised for a property, and why.
NOT_RUN = {
    "is_placeholder": {"PlaceholderV2": "TensorFlow has removed it"},
    "is_smooth": {"Snapshot": "TensorFlow has no gradient for it, so none can be wrong"},
    "is_merge": {"_XlaMerge": "only XLA's own rewrites make it"},
    "is_discontinuous": {"QuantizeAndDequantize": "TensorFlow has removed it"},
    "is_fake_quantization": {"QuantizeAndDequantize": "TensorFlow has removed it"},
    "may_forward_input": {
        **dict.fromkeys(ops("is_control_flow"), "it runs only in a graph, where buffers cannot be seen"),
        **dict.fromkeys(
            "Concat ConcatV2 ConjugateTranspose Roll SelectV2 TopKV2".split(),
            "it is listed as a precaution: no input is known that this version forwards",
        ),
        "_ParallelConcatUpdate": "it cannot be run eagerly",
        "All": "it shares its kernel with Sum",
        "Any": "it shares its kernel with Sum",
        "Conj": "it forwards real numbers, which its OpDef does not allow",
    },
    "writes_in_place": {"_ParallelConcatUpdate": "it cannot be run eagerly"},
}
NOT_RUN["is_control_flow"] = NOT_RUN["is_merge"]

# The elementwise ops that may give NaN, an infinity or a finite number depending on an element's position, even for
# inputs that are not denormal. For denormal ones, so may Atan2, BesselY1, Log, Pow, Xlog1py and Xlogy, and so
# may most arithmetic on complex numbers that are not finite.
POSITION_DECIDES_CATEGORY = {
    "SigmoidGrad": "vector and scalar code multiply in different orders, and one of them overflows",
    "SqrtGrad": "vector and scalar code divide in different orders, and one of them underflows or overflows",
}


def checks(*properties):
    """Registers a function that checks the properties for one op."""

    def register(function):
        CHECKS.update(dict.fromkeys(properties, function))
        return function

    return register


def test_every_property_has_a_check_and_every_exemption_is_of_a_member():
    assert sorted(CHECKS) == sorted(PROPERTIES)
    assert all(PROPERTIES.values())
    assert all(set(names) <= set(PROPERTIES[each]) for each, names in NOT_RUN.items())


@pytest.mark.parametrize("property_", PROPERTIES)
def test_property(property_):
    failures = {}
    for name in PROPERTIES[property_]:
        try:
            if name not in NOT_RUN.get(property_, {}):
                CHECKS[property_](name)
        except (AssertionError, LookupError, tf.errors.OpError) as error:
            failures[name] = f"{type(error).__name__}: {error}"[:300]
    assert not failures, "\n".join(f"{name}: {failure}" for name, failure in failures.items())


def one_of(*properties):
    """The check of a property that is the union of others."""

    def check(name):
        (member_of,) = [each for each in properties if name in PROPERTIES[each]]
        CHECKS[member_of](name)

    return check


# Signatures


def has(inputs=None, outputs=None, attrs="", **fields):
    """A check of the OpDef. `inputs` and `outputs` are a count, or a function of the arguments."""

    def check(name):
        definition = op_def_registry.get(name)
        for wanted, args in [(inputs, definition.input_arg), (outputs, definition.output_arg)]:
            assert wanted is None or (wanted(args) if callable(wanted) else len(args) == wanted), args
        assert set(attrs.split()) <= {attr.name for attr in definition.attr}
        assert {field: getattr(definition, field) for field in fields} == fields

    return check


def is_handle(arg):
    return arg.type == tf.resource or arg.is_ref


def starts_with_handle(args):
    return is_handle(args[0])


def names(*wanted):
    return lambda args: set(wanted) <= {arg.name for arg in args}


CHECKS |= {
    "is_recv": has(0, 1, "tensor_name send_device recv_device", is_stateful=True),
    "is_variable": has(0, starts_with_handle, "dtype shape shared_name", is_stateful=True),
    "is_table": has(None, starts_with_handle, "key_dtype value_dtype", is_stateful=True),
    "initializes_table": has(lambda args: is_handle(args[0]) and args[0].name == "table_handle", 0),
    "is_save": has(lambda args: args[0].type == tf.string and args[-1].type_list_attr, 0, is_stateful=True),
    "is_restore": has(lambda args: all(arg.type == tf.string for arg in args), 1, is_stateful=True),
    "is_partitioned_call": has(1, 1, "f Tin Tout"),
    "is_if": has(names("cond"), 1, "then_branch else_branch"),
    "is_case": has(names("branch_index"), 1, "branches"),
    "is_while": has(1, 1, "cond body"),
    "is_if_or_case": one_of("is_if", "is_case"),
    "is_call": one_of("is_partitioned_call", "is_if_or_case", "is_while"),
}


@checks("is_arg_or_retval")
def check_arg_or_retval(name):
    has(int(name == "_Retval"), int(name == "_Arg"), "T index")(name)


@checks("reads_input_pipeline")
def check_reads_input_pipeline(name):
    has(starts_with_handle, 1, "component_types" if "Queue" in name else "output_types")(name)


@checks("is_xla")
def check_xla(name):
    # If it runs on a CPU at all, XLA compiles it, or it launches what XLA has compiled.
    devices = {each.device_type for each in kernels.get_registered_kernels_for_op(name).kernel}
    assert "CPU" not in devices or "XLA_CPU_JIT" in devices or name in {"XlaLaunch", "XlaLaunchV2", "XlaClusterOutput"}


@checks("is_tensor_array")
def check_tensor_array(name):
    definition = op_def_registry.get(name)
    assert names("handle")([*definition.input_arg, *definition.output_arg])


@checks("is_tensor_list")
def check_tensor_list(name):
    definition = op_def_registry.get(name)
    assert any(arg.type == tf.variant for arg in [*definition.input_arg, *definition.output_arg])
    assert hasattr(tf.raw_ops, name) and getattr(tf.raw_ops, name).__module__.endswith("gen_list_ops")


# Sources and TF1 control flow, which need a graph


def session():
    return tf.compat.v1.Session(config=SESSION)


@checks("is_const")
def check_const(name):
    has(0, 1, is_stateful=False)(name)
    with tf.Graph().as_default(), session() as running:
        assert running.run(op(name, value=tf.make_tensor_proto(7), dtype=tf.int32)) == 7


@checks("is_placeholder")
def check_placeholder(name):
    has(None, 1, "dtype shape")(name)
    with tf.Graph().as_default(), session() as running:
        x = op(name, 1, shape=[]) if op_def_registry.get(name).input_arg else op(name, dtype=tf.int32, shape=[])
        assert running.run(x + 1, {x: 7}) == 8


def variable(running, start):
    reference = op("VariableV2", shape=[], dtype=tf.float32)
    running.run(op("Assign", reference, start))
    return reference


@checks("is_switch")
def check_switch(name):
    with tf.Graph().as_default(), session() as running:
        x = variable(running, 7.0)
        dead, live = op(name, x, 1, num_outs=2) if name == "_SwitchN" else op(name, x, True)
        assert running.run(live) == 7
        with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
            running.run(dead)


@checks("is_merge")
def check_merge(name):
    with tf.Graph().as_default(), session() as running:
        assert running.run(list(op(name, list(op("RefSwitch", variable(running, 7.0), True))))) == [7, 1]


@checks("is_enter", "is_exit", "is_next_iteration")
def check_loop(name):
    """Counts to 3 in a loop that has the op."""
    prefix = "Ref" * name.startswith("Ref")
    with tf.Graph().as_default() as graph:
        counter = op("VariableV2", shape=[], dtype=tf.float32)
        start = op(prefix + "Enter", op("Assign", counter, 0.0), frame_name="loop")
        one, limit = (op("Enter", each, frame_name="loop", is_constant=True) for each in [1.0, 3.0])
        count = op(prefix + "Merge", [start, start])[0]
        done, going = op(prefix + "Switch", count, op("LoopCond", op("Less", count, limit)))
        following = op(prefix + "NextIteration", op("AssignAdd" if prefix else "AddV2", going, one))
        count.op._update_input(1, following)
        result = op(prefix + "Exit", done)
        assert name in {node.type for node in graph.get_operations()}
        with session() as running:
            assert running.run(result) == 3


@checks("is_control_flow")
def check_control_flow(name):
    if name == "LoopCond":
        check_loop(name)
    elif name == "ControlTrigger":
        # Unlike any other op, it runs after a dead control input.
        with tf.Graph().as_default(), session() as running:
            with tf.control_dependencies([op("Identity", op("Switch", 1, True)[0])]):
                trigger = op(name)
            with tf.control_dependencies([trigger]):
                assert running.run(tf.constant(7)) == 7
    else:
        one_of("is_switch", "is_merge", "is_enter", "is_exit", "is_next_iteration")(name)


# Elementwise ops


def assert_same(variant, a, b, view=bits, where=True):
    """Compares two results for the variant's inputs. Denormal inputs are left out, as they are by `exact`."""
    is_normal = ~np.any([is_denormal(each) for each in variant.inputs], axis=0)
    wrong = np.flatnonzero(differ(a, b, view) & is_normal & where)[:3]
    assert not wrong.size, f"{variant} at {[each[wrong] for each in variant.inputs]}: {a[wrong]} and {b[wrong]}"


@checks("is_elementwise")
def check_elementwise(name):
    has(None, 1)(name)
    for variant in variants(name):
        order = RNG.permutation(variant.inputs[0].size)
        moved = variant.in_lanes(*[each[order] for each in variant.inputs])
        assert_same(variant, variant.in_lanes(*variant.inputs), moved[np.argsort(order)])
        cube = [np.resize(each, (2, 3, 4)) for each in variant.inputs]
        assert variant(*cube).shape == (2, 3, 4)


@checks("is_unary_elementwise")
def check_unary_elementwise(name):
    has(lambda args: len(args) == 1 and not args[0].number_attr)(name)
    assert name in PROPERTIES["is_elementwise"]


@checks("is_broadcasting")
def check_broadcasting(name):
    for variant in variants(name):
        inputs = [np.resize(each, shape) for each, shape in zip(variant.pools, [(4, 1, 3), (2, 1), (3,)], strict=False)]
        broadcast, tiled = variant(*inputs), variant(*np.broadcast_arrays(*inputs))
        assert broadcast.shape == (4, 2, 3)
        if is_float(tiled):
            np.testing.assert_allclose(wide(broadcast), wide(tiled), rtol=0.01)
        else:
            np.testing.assert_array_equal(broadcast, tiled)


def results_by_position(name):
    for variant in variants(name):
        for result in variant.elsewhere(name in PROPERTIES["is_broadcasting"]):
            yield variant, result, variant.in_tail


@checks("is_position_independent")
def check_position_independent(name):
    for variant, elsewhere, in_tail in results_by_position(name):
        assert_same(variant, elsewhere, in_tail)


@pytest.mark.parametrize("name", sorted(set(ops("is_elementwise")) - set(POSITION_DECIDES_CATEGORY)))
def test_position_changes_only_the_rounding_of_finite_floats(name):
    for variant, elsewhere, in_tail in results_by_position(name):
        assert_same(variant, elsewhere, in_tail, category)


def on_every_variant(expected, view=bits, dtypes=None):
    """A check that compares the op's results with `expected(variant, *inputs)`."""

    def check(name):
        chosen = [variant for variant in variants(name) if dtypes is None or variant.dtype in dtypes]
        assert chosen
        for variant in chosen:
            assert_same(variant, variant(*variant.inputs), expected(variant, *variant.inputs), view)

    return check


CHECKS["is_identity"] = on_every_variant(lambda _, x: x)
CHECKS["is_idempotent"] = on_every_variant(lambda variant, x: variant(variant(x)))


@checks("is_involution")
def check_involution(name):
    for variant in variants(name):
        assert_same(variant, variant(variant(*variant.inputs)), *variant.inputs)


@checks("is_commutative")
def check_commutative(name):
    view = value if name in PROPERTIES["picks_either_zero"] else bits
    on_every_variant(lambda variant, x, y: variant(y, x), view, [*FLOATS, tf.int32, tf.int64, tf.uint8, tf.bool])(name)


@checks("is_add")
def check_add(name):
    np.testing.assert_array_equal(kernel(name)(x := f(2, 3), y := f(3)), x + y)


@checks("is_bias_add")
def check_bias_add(name):
    check_add(name)
    with pytest.raises(tf.errors.InvalidArgumentError):
        kernel(name)(f(2, 3), f(2, 3))


@checks("is_comparison")
def check_comparison(name):
    # The result depends only on which input is larger.
    compare = kernel(name)
    for x, y in [(1.0, 2.0), (2.0, 2.0), (3.0, 2.0)]:
        assert compare(x, y).dtype == tf.bool and compare(x, y) == compare(x * 9 - 50, y * 9 - 50)
    assert len({bool(compare(x, 2.0)) for x in [1.0, 2.0, 3.0]}) == 2


@checks("is_ordering")
def check_ordering(name):
    assert kernel(name)(1.0, 2.0) != kernel(name)(2.0, 1.0)
    for variant in variants(name):
        x, y = variant.inputs
        assert not variant(x, y)[np.isnan(wide(x)) | np.isnan(wide(y))].any()


@checks("rounds_to_integer")
def check_rounds_to_integer(name):
    for variant in variants(name):
        x, y = wide(variant.inputs[0]), wide(variant(*variant.inputs))
        x, y = x[np.isfinite(x)], y[np.isfinite(x)]
        assert (y == np.floor(y)).all() and (np.abs(y - x) <= 1).all() and (y == x)[x == np.floor(x)].all(), variant


@checks("picks_either_zero")
def check_picks_either_zero(name):
    # Which zero it picks depends on the CPU. On any CPU, it picks one of its operands or a constant, without rounding.
    for variant, elsewhere, in_tail in results_by_position(name):
        assert_same(variant, elsewhere, in_tail, value)
        options = [*map(wide, variant.inputs), 0, 6]
        assert np.any([(wide(in_tail) == each) | np.isnan(wide(in_tail)) for each in options], axis=0).all(), variant


@checks("is_discontinuous", "is_fake_quantization")
def check_step(name):
    example = STEPS[name]

    def results(index, nudge):
        data = [each.copy() for each in example.data]
        data[index].flat[-1] += nudge
        return [each.numpy() for each in example.run(data)]

    def jumps(a, b):
        if a.shape != b.shape or not is_float(a):
            return not np.array_equal(a, b)
        return np.abs(a - b).max(initial=0) > 0.5

    sides = [(index, nudge) for index in range(len(example.data)) for nudge in [-1e-6, 1e-6]]
    assert any(any(map(jumps, results(index, 0), results(index, nudge))) for index, nudge in sides)


# Array ops


def example_of(name):
    """An elementwise op needs no entry in `EXAMPLES`."""
    if name in EXAMPLES:
        return EXAMPLES[name]
    assert name in PROPERTIES["is_elementwise"], "it has no example"
    return Example(name, tuple(f(4) for _ in op_def_registry.get(name).input_arg), {})


def equals(expected):
    """A check that the results of the op's example are `expected(*data)`."""

    def check(name):
        results, wanted = EXAMPLES[name].run(), expected(*EXAMPLES[name].data)
        assert [each.shape for each in results] == [each.shape for each in wanted]
        for result, each in zip(results, wanted, strict=True):
            np.testing.assert_allclose(result, each, rtol=1e-5)

    return check


CHECKS["is_transpose"] = equals(lambda x: [x.transpose(1, 2, 0)])
CHECKS["is_concat"] = equals(lambda *parts: [np.concatenate(parts, 1)])
CHECKS["is_matmul"] = equals(lambda a, b: [a @ b])


@checks("only_reshapes")
def check_only_reshapes(name):
    (x,), (y,) = EXAMPLES[name].data, EXAMPLES[name].run()
    assert x.shape != y.shape and x.tobytes() == y.numpy().tobytes()


@checks("is_pad")
def check_pad(name):
    (y,) = EXAMPLES[name].run()
    assert y.shape == (3, 5) and np.array_equal(y[1:, :3], EXAMPLES[name].data[0])


@checks("is_split")
def check_split(name):
    parts = EXAMPLES[name].run()
    assert len(parts) == 2 and np.array_equal(np.column_stack(parts), EXAMPLES[name].data[0])


@checks("moves_data")
def check_moves_data(name):
    # A kernel that multiplied by a mask would turn the infinities into NaNs.
    for special in [1.25, np.inf]:
        data = [np.where(RNG.random(each.shape) < 0.3, np.float32(special), each) for each in EXAMPLES[name].data]
        results = np.concatenate([each.numpy().ravel() for each in EXAMPLES[name].run(data)])
        assert results.any() and np.isin(results, np.concatenate([[0], *map(np.ravel, data)])).all()


@checks("reads_only_shape")
def check_reads_only_shape(name):
    example = EXAMPLES[name]
    results = [each.numpy().tolist() for each in example.run()]
    assert [each.numpy().tolist() for each in example.run([each * np.nan for each in example.data])] == results
    assert [each.numpy().tolist() for each in example.run([f(7) for _ in example.data])] != results


def forwards(run, data):
    """Whether a result lies in the buffer of an input. The inputs stay referenced, so no kernel may reuse them."""
    inputs = [tf.constant(each) for each in data]
    results = [each for each in tf.nest.flatten(run(inputs)) if each.dtype.is_numeric]
    return any(np.shares_memory(np.from_dlpack(a), np.from_dlpack(b)) for a in inputs for b in results)


def examples_forward(name):
    examples = [table[name] for table in [NO_OPS, EXAMPLES] if name in table]
    return any(forwards(example.run, example.data) for example in examples)


@checks("may_forward_input")
def check_may_forward_input(name):
    if name in PROPERTIES["is_call"]:
        assert forwards(lambda inputs: call(name, "forwards")(*inputs), [f(16)])
    else:
        assert examples_forward(name)


def test_no_other_op_forwards_its_input():
    others = sorted((set(NO_OPS) | set(EXAMPLES)) - set(ops("may_forward_input")))
    assert [name for name in others if examples_forward(name)] == []


@checks("writes_in_place")
def check_writes_in_place(name):
    (x, update), target = EXAMPLES[name].data, tf.constant(EXAMPLES[name].data[0].copy())
    result = kernel(name)(target, [1], update)
    assert np.array_equal(np.from_dlpack(target), result) and not np.array_equal(result, x)


# Reductions and layers


@checks("is_reduction")
def check_reduction(name):
    x = f(2, 3, 4) if name in EXAMPLES else f(2, 3, 4) > (0.7 if name == "All" else 1.8)
    for keep_dims in [False, True]:
        result, expected = kernel(name, keep_dims=keep_dims)(x, [0, -1]), getattr(np, name.lower())
        assert result.shape == ((1, 3, 1) if keep_dims else (3,))
        np.testing.assert_allclose(wide(result.numpy()).ravel(), expected(x, (0, 2)), rtol=1e-5)


@checks("is_batch_matmul")
def check_batch_matmul(name):
    a, b = f(5, 3, 2), f(5, 4, 3)
    result = kernel(name, adj_x=True, adj_y=True, **EXAMPLES[name].attrs)(a, b)
    np.testing.assert_allclose(result, a.swapaxes(1, 2) @ b.swapaxes(1, 2), rtol=1e-5)


@checks("is_convolution")
def check_convolution(name):
    has(names("input", "filter"), 1, "strides dilations padding data_format")(name)
    image, weights = EXAMPLES[name].data
    result = kernel(name, **{**EXAMPLES[name].attrs, "padding": "VALID"})(image, weights).numpy()
    window = image[0][tuple(map(slice, weights.shape[:-1]))]
    np.testing.assert_allclose(result.reshape(-1, 2)[0], np.tensordot(window, weights, window.ndim), rtol=1e-5)


def conv_backprop(operand):
    """A check that the op is the adjoint of its convolution, as a linear function of that operand."""

    def check(name):
        forward = EXAMPLES[name.split("Backprop")[0]]
        (output,), inputs = forward.run(), forward.data
        incoming, attrs = f(*output.shape), VOLUME if "3D" in name else PLANE
        inputs[operand] = inputs[operand].shape
        gradient = kernel(name, **attrs)(*inputs, incoming)
        np.testing.assert_allclose(np.vdot(gradient, forward.data[operand]), np.vdot(output, incoming), rtol=1e-5)

    return check


CHECKS["is_conv_backprop_input"], CHECKS["is_conv_backprop_filter"] = conv_backprop(0), conv_backprop(1)


@checks("is_batch_norm")
def check_batch_norm(name):
    has(5, None, "epsilon is_training data_format")(name)
    x, scale, offset, mean, variance = EXAMPLES[name].data
    expected = (x - mean) / np.sqrt(variance + 1e-4) * scale + offset
    np.testing.assert_allclose(EXAMPLES[name].run()[0], expected, atol=1e-5)


@checks("is_batch_norm_grad")
def check_batch_norm_grad(name):
    x, scale, _, mean, variance = EXAMPLES[name.replace("Grad", "")].data
    incoming, unused = f(*x.shape), [f(0)] * name.endswith("V3")
    gradient = kernel(name, is_training=False)(incoming, x, scale, mean, variance, *unused)[0]
    np.testing.assert_allclose(gradient, incoming * scale / np.sqrt(variance + 1e-4), rtol=1e-5)


# Gradients


@functools.cache
def call(name, purpose):
    """A function of one float vector that makes a call with this op."""
    is_stateful = name in ["If", "Case", "While", "StatefulPartitionedCall"]

    def body(x):
        if is_stateful:
            op("Timestamp")
        return x if purpose == "forwards" else x * x + x

    def caller(x):
        if name in PROPERTIES["is_if"]:
            return tf.cond(tf.size(x) > 0, lambda: body(x), lambda: -x)
        if name in PROPERTIES["is_case"]:
            return tf.switch_case(tf.size(x), [lambda: -x, lambda: body(x)])
        if name in PROPERTIES["is_while"]:
            return tf.while_loop(lambda turn, _: turn < 2, lambda turn, x: (turn + 1, body(x)), (0, x))[1]
        return tf.function(body, autograph=False)(x)

    function = tf.function(caller, autograph=False).get_concrete_function(tf.TensorSpec([None]))
    assert name in {node.type for node in function.graph.get_operations()}
    return function


def assert_true_gradient(run, data, step=2**-7):
    """Compares the gradient with one-sided differences on both sides, wherever those are finite. Returns how often."""
    inputs = [tf.constant(each) for each in data]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = run(inputs)
    weights = [f(*each.shape).astype(each.dtype.as_numpy_dtype) for each in outputs]
    gradients = tape.gradient(outputs, inputs, list(map(tf.constant, weights)), unconnected_gradients="zero")

    def loss(index, at, nudge):
        moved = [each.copy() for each in data]
        moved[index].flat[at] += nudge
        return sum(np.vdot(wide(each.numpy()), weight) for each, weight in zip(run(moved), weights, strict=True))

    compared, here = 0, loss(0, 0, 0)
    for index, gradient in enumerate(gradients):
        for at, claimed in enumerate(np.ravel(gradient)):
            below, above = loss(index, at, -step), loss(index, at, step)
            if all(map(math.isfinite, [below, here, above])):
                slope, bend = (above - below) / 2 / step, (above - 2 * here + below) / step
                assert claimed == pytest.approx(slope, rel=0.01, abs=0.01), f"input {index} of {data}"
                # At a corner the two sides differ, though the gradient may be their mean.
                assert abs(bend) < 0.1 * (1 + abs(slope)), f"a corner at input {index} of {data}"
                compared += 1
    return compared


@checks("is_smooth")
def check_smooth(name):
    if name in PROPERTIES["is_call"]:
        run, data = lambda inputs: [call(name, "gradient")(tf.convert_to_tensor(inputs[0]))], [f(2) / 2]
    elif name == "Conj":
        run, data = lambda inputs: [tf.math.imag(kernel(name)(tf.complex(*inputs)))], [f(2), f(2)]
    else:
        # The other outputs of a batch norm are statistics, which have no gradient.
        example, count = example_of(name), 1 if name in PROPERTIES["is_batch_norm"] else None
        run, data = lambda inputs: example.run(inputs)[:count], example.data
    if name in PROPERTIES["is_batch_norm"]:
        # Nor has TensorFlow one for the mean and the variance.
        run, data = lambda inputs: example.run([*inputs, *example.data[3:]])[:1], data[:3]
    assert assert_true_gradient(run, data) == sum(each.size for each in data)
    # Ties, negative numbers, and zeros in each input.
    assert_true_gradient(run, [np.ones_like(each) for each in data])
    assert_true_gradient(run, [np.asarray(-each / 2 - 0.5) for each in data])
    for zeroed in range(len(data)):
        assert_true_gradient(run, [np.full_like(each, 2 * (at != zeroed)) for at, each in enumerate(data)])
