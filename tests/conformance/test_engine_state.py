"""Updates of variables and tables, gradients of control flow, and ragged variants in the built-in engine."""

import itertools

import numpy as np
import pytest
from oracle import tf, tf1
from test_engine import ROWS, after, check_each, raw

START = ROWS[0] + 1
NUMBERS = itertools.count()


def variable(value):
    """A new resource variable, and a function that reads it after an op."""
    handle = raw.VarHandleOp(dtype=tf.as_dtype(value.dtype), shape=None, shared_name=f"v{next(NUMBERS)}")
    handle = after(raw.AssignVariableOp(resource=handle, value=value), handle)
    return handle, lambda op: raw.ReadVariableOp(resource=after(op, handle), dtype=value.dtype)


def reference(value):
    return raw.Assign(ref=raw.VariableV2(shape=value.shape, dtype=value.dtype), value=value)


def test_writes_to_parts_of_variables():
    def build(index):
        writes = [(f"Scatter{it}", [index, 0], START[1:] - 8.5) for it in ("Mul", "Div", "Min", "Max")]
        writes += [(f"ScatterNd{it}", [[index, 1]], START[1, :1]) for it in ("Update", "Add", "Sub", "Min", "Max")]
        for op, indices, updates in writes:
            yield getattr(raw, op)(ref=reference(START), indices=indices, updates=updates)
            handle, read = variable(START)
            first = {"ref" if "Nd" in op else "resource": handle}
            yield read(getattr(raw, f"Resource{op}")(**first, indices=indices, updates=updates))
        for value in (START[0], START[0, 0]):
            where = {"begin": [index], "end": [0], "strides": [1], "shrink_axis_mask": 1, "value": -value}
            handle, read = variable(START)
            yield read(raw.ResourceStridedSliceAssign(ref=handle, **where))
            yield raw.StridedSliceAssign(ref=reference(START), **where)

    raised, runs = check_each(build, [0, 2, 3])
    assert 0 < raised < runs


def test_counting_and_destroying():
    def build(start):
        handle, read = variable(start)
        yield (count := raw.ResourceCountUpTo(resource=handle, limit=2, T=tf.int32)), read(count)
        yield raw.CountUpTo(ref=reference(start), limit=2)
        handle, _ = variable(start)
        yield raw.VarIsInitializedOp(resource=after(raw.DestroyResourceOp(resource=handle), handle))

    assert check_each(build, [1, 2])[0] == 2


ADAM = {"beta1_power": 0.8, "beta2_power": 0.7, "beta1": 0.9, "beta2": 0.95, "epsilon": 0.01}
OPTIMIZERS = [
    ("Adam", ["m", "v"], ADAM),
    ("Adam", ["m", "v"], ADAM | {"use_nesterov": True}),
    ("Momentum", ["accum"], {"momentum": 0.9}),
    ("Momentum", ["accum"], {"momentum": 0.9, "use_nesterov": True}),
    ("KerasMomentum", ["accum"], {"momentum": 0.9}),
    ("KerasMomentum", ["accum"], {"momentum": 0.9, "use_nesterov": True}),
    ("Adagrad", ["accum"], {}),
    ("AdagradV2", ["accum"], {"epsilon": 0.1, "update_slots": False}),
    ("RMSProp", ["ms", "mom"], {"rho": 0.8, "momentum": 0.5, "epsilon": 0.01}),
]


def test_optimizers():
    def build(rows):
        for name, slots, scalars in OPTIMIZERS:
            starts = {slot: START + number for number, slot in enumerate(["var", *slots])}
            inputs = {"lr": 0.25, "grad": tf.constant(START - 5)[:rows], **scalars}
            variables = {slot: variable(value) for slot, value in starts.items()}
            step = getattr(raw, f"ResourceApply{name}")(**{slot: it[0] for slot, it in variables.items()}, **inputs)
            yield [read(step) for _, read in variables.values()]
            if name != "KerasMomentum":
                yield getattr(raw, f"Apply{name}")(**{slot: reference(it) for slot, it in starts.items()}, **inputs)

    raised, runs = check_each(build, [3, 2])
    assert raised == runs / 2


def test_dense_and_anonymous_tables():
    def build(key):
        types, keys = {"key_dtype": tf.int64, "value_dtype": tf.float32}, tf.cast([key, 5, 6, 7], tf.int64)
        dense = {"empty_key": np.int64(0), "deleted_key": np.int64(-1), "value_dtype": tf.float32}
        dense |= {"value_shape": [3], "initial_num_buckets": 4}
        rows, default = START.reshape(4, 3), np.float32([-1, -2, -3])

        def found(table, default=default):
            values = raw.LookupTableFindV2(table_handle=table, keys=np.int64([1, 5, 6, 9]), default_value=default)
            return values, raw.LookupTableSizeV2(table_handle=table)

        for table, values, missing in [
            (raw.MutableDenseHashTableV2(**dense), rows, default),
            (raw.AnonymousMutableDenseHashTable(**dense), rows, default),
            (raw.AnonymousMutableHashTableOfTensors(value_shape=[3], **types), rows, default),
            (raw.AnonymousMutableHashTable(**types), rows[:, 0], default[0]),
        ]:
            table = after(raw.LookupTableInsertV2(table_handle=table, keys=keys, values=values), table)
            table = after(raw.LookupTableRemoveV2(table_handle=table, keys=np.int64([6, 8])), table)
            yield found(table, missing)
        table, restored = (raw.AnonymousMutableDenseHashTable(**dense) for _ in range(2))
        table = after(raw.LookupTableInsertV2(table_handle=table, keys=keys, values=rows), table)
        saved = raw.LookupTableExportV2(table_handle=table, Tkeys=tf.int64, Tvalues=tf.float32)
        yield tf.shape(saved.keys), tf.shape(saved.values), tf.sort(saved.keys, 0)
        yield found(after(raw.LookupTableImportV2(table_handle=restored, keys=saved[0], values=saved[1]), restored))
        buckets = {"keys": np.int64([[0], [1], [6], [-1]]), "values": rows}
        # As after `RestoreV2`, the shapes are unknown.
        buckets = {name: tf1.placeholder_with_default(it, None) for name, it in buckets.items()}
        yield found(after(raw.LookupTableImportV2(table_handle=restored, **buckets), restored))
        table = raw.AnonymousHashTable(**types)
        yield found(after(raw.InitializeTableV2(table_handle=table, keys=keys, values=rows[:, 0]), table), default[0])

    raised, runs = check_each(build, [1, 0])
    assert 0 < raised < runs


def test_shuffles_samples_and_generators_draw_what_tensorflow_does_in_each_run():
    def build(count):
        yield raw.RandomShuffle(value=tf.range(count), seed=3, seed2=4)
        for dtype in (np.float32, np.float64):
            yield raw.Multinomial(logits=dtype([[0, 1, 2], [1, 0, 1]]), num_samples=count, seed=3, seed2=4)
        handle, read = variable(np.int64([-300, 1, 2]))
        yield (old := raw.RngReadAndSkip(resource=handle, alg=1, delta=tf.cast(count, tf.uint64))), read(old)

    assert check_each(build, [6, 1, 9, 5])[0] == 0


def test_stacks():
    def build(size):
        stack = raw.StackV2(max_size=size, elem_type=tf.float32)
        for row in START[:2]:
            stack = after(raw.StackPushV2(handle=stack, elem=row), stack)
        for _ in range(3):
            stack = after(top := raw.StackPopV2(handle=stack, elem_type=tf.float32), stack)
            yield after(raw.StackCloseV2(handle=stack), top)

    assert check_each(build, [-1, 1])[0] == 4


@pytest.mark.parametrize("is_v2", [False, True], ids=["tf1", "tf2"])
def test_gradients_of_control_flow(is_v2):
    def build(count):
        x = tf.constant(START / 10)
        sums = tf.scan(lambda total, row: tf.tanh(total * row), x[:count])
        rows = tf.TensorArray(tf.float32, 3, clear_after_read=False).unstack(x)
        chosen = tf.cond(count > 2, lambda: tf.sigmoid(x) * x, lambda: x * x)
        for y in (sums, rows.read(count - 1) * rows.read(1), chosen):
            yield (slope := tf.gradients(y * y, x)[0])
        if is_v2:
            yield tf.gradients(slope * slope, x)

    (tf1.enable_control_flow_v2 if is_v2 else tf1.disable_control_flow_v2)()
    try:
        assert check_each(build, [2, 3])[0] == 0
    finally:
        tf1.enable_control_flow_v2()


def test_ragged_tensors_as_variants():
    def build(count):
        words = tf.RaggedTensor.from_row_splits(ROWS[1].reshape(6, 2), [0, 1, 1, 6])
        nested = tf.RaggedTensor.from_nested_row_splits(tf.range(5), [[0, 2, 2, 3], [0, 1, 4, 5]])
        for ragged in (words[:count], nested[:count]):
            rank, dtype = ragged.ragged_rank, ragged.dtype
            parts = {"rt_nested_splits": ragged.nested_row_splits, "rt_dense_values": ragged.flat_values}
            whole, rows = (raw.RaggedTensorToVariant(batched_input=it, **parts) for it in (False, True))
            for encoded, outer in [
                (whole, rank),
                (rows, rank),
                (tf.stack([rows, rows]), rank + 1),
                (rows[0], rank - 1),
            ]:
                decode = {"input_ragged_rank": -1, "output_ragged_rank": outer, "Tvalues": dtype}
                yield [*raw.RaggedTensorFromVariant(encoded_ragged=encoded, **decode)]
        spec = tf.RaggedTensorSpec([None, None], tf.int32)
        doubled = tf.map_fn(lambda row: tf.concat([row, row], 1), nested[:count], fn_output_signature=spec)
        yield doubled.flat_values, doubled.nested_row_splits

    assert check_each(build, [3, 1])[0] == 0


def test_sharding_passes_a_value_on_and_a_formatted_string_is_read():
    def build(number):
        yield number.graph.create_op("XlaSharding", [number]).outputs[0]
        yield tf.strings.length(tf.strings.format("{} apples", number))

    assert check_each(build, [12])[0] == 0
