"""Whole graphs in the built-in engine against TensorFlow: results, failures, and state from run to run.

GRAPLINE_FLOW_SEEDS=START:STOP draws other nests of control flow.
"""

import itertools
import os
import random
from pathlib import Path

import numpy as np
import oracle
import pytest
from case import find_cases
from executables import BIN_DIR
from flow_graphs import Generator
from kernel_cases.layers import texts
from kernel_oracle import TensorProto, ask, encoded
from oracle import tf, tf1

SEEDS = range(*map(int, os.environ.get("GRAPLINE_FLOW_SEEDS", "0:100").split(":")))
TRAPS = find_cases([Path(oracle.__file__).parent / "traps"])
raw = tf.raw_ops


def in_engine(graph, runs):
    """Each run is feeds, fetches and targets."""
    nodes = [
        tf1.NodeDef(attr={"feeds": texts(*feeds), "fetches": texts(*fetches), "targets": texts(*targets)})
        for feeds, fetches, targets in runs
    ]
    nodes[0].attr["graph"].s = graph.SerializeToString()
    inputs = ([encoded(value) for value in feeds.values()] for feeds, _, _ in runs)
    for answer in ask(zip(nodes, inputs, strict=True), [BIN_DIR / "session_probe"]):
        assert not answer.error or answer.error.startswith("Raised"), answer.error
        yield answer.error or [tf.make_ndarray(TensorProto.FromString(output)) for output in answer.outputs]


def in_tensorflow(graph, runs):
    config = oracle.plain_config()
    with tf.Graph().as_default(), tf1.Session(config=config) as session:
        tf.import_graph_def(oracle.with_plain_calls(graph), name="")
        for feeds, fetches, targets in runs:
            try:
                values = session.run([fetches, targets], feeds)[0]
                yield [np.asarray(value, object if isinstance(value, bytes) else None) for value in values]
            except tf.errors.OpError as error:
                yield repr(error.message[-200:])


def check(graph, runs, case=TRAPS[0], *, is_compared=lambda *_: True):
    """Gives how many runs raise."""
    pairs = list(zip(in_tensorflow(graph, runs), in_engine(graph, runs), strict=True))
    faults = [
        f"{runs[number]}: {why}"
        for number, (want, got) in enumerate(pairs)
        if is_compared(number, pairs) and (why := oracle.difference(case, [want], [got]))
    ]
    assert not faults, "\n".join(faults)
    return sum(isinstance(want, str) for want, _ in pairs)


def test_random_control_flow():
    raised = 0
    for seed in SEEDS:
        made, rng, runs = Generator(seed), random.Random(seed), []
        for number in range(8):
            feeds = {f"x{at}:0": np.array(rng.randint(-1, 4), np.int32) for at in (0, 1)}
            feeds |= {f"p{at}:0": np.array(bool(number >> at & 1)) for at in (0, 1)}
            fetches, finals = ([f"{name}:0" for name in names] for names in (made.fetches, made.finals))
            runs += [({}, [], made.init), (feeds, fetches[: 1 if number & 4 else None], []), ({}, finals, [])]
        # How far a run got before it failed is not defined.
        raised += check(made.graph, runs, is_compared=lambda at, pairs: not isinstance(pairs[at - 1][0], str))
    assert raised


@pytest.mark.parametrize("case", TRAPS, ids=lambda case: case.name)
def test_trap(case):
    fetches, targets = ([name for name in case.fetch if (":" in name) == is_tensor] for is_tensor in (True, False))
    runs = [({}, [], [op]) for op in case.init] + [(feeds, fetches, targets) for feeds in case.runs()]
    check(oracle.read_graph(case.model), runs, case)


def check_each(build, *feed_lists):
    """`build` takes an int32 scalar for each list, and gives tensors that are each fetched alone with all feeds."""
    with tf.Graph().as_default() as graph:
        inputs = [tf1.placeholder(tf.int32, []) for _ in feed_lists]
        fetches = [tf.nest.flatten(outputs) for outputs in build(*inputs)]
    feeds = [
        {x.name: np.array(it, np.int32) for x, it in zip(inputs, row, strict=True)}
        for row in itertools.product(*feed_lists)
    ]
    runs = [(fed, [x.name for x in outputs], []) for outputs in fetches for fed in feeds]
    return check(graph.as_graph_def(), runs), len(runs)


ROWS = [np.arange(12, dtype=np.float32).reshape(3, 2, 2), np.array([b"a", b"bb"] * 6, object).reshape(3, 2, 2)]


@pytest.mark.parametrize("rows", ROWS, ids=["float32", "string"])
@pytest.mark.parametrize("shape", [-1, [-1, 2], [2, 2]], ids=str)
def test_lists(rows, shape):
    def build(size, index):
        typed = {"element_dtype": tf.as_dtype(rows.dtype), "element_shape": shape}
        whole = raw.TensorListFromTensor(tensor=rows, element_shape=shape)
        scatter = {"tensor": rows[:2], "indices": [index, 1]}
        reserved = raw.TensorListReserve(num_elements=size, **typed)
        popped, last = raw.TensorListPopBack(input_handle=reserved, **typed)
        empty = raw.EmptyTensorList(max_num_elements=size, **typed)
        for _ in range(2):
            empty = raw.TensorListPushBack(input_handle=empty, tensor=rows[0])
        # TensorFlow trusts a shape that is fully known, and crashes if it is untrue.
        lengths = [2, 2, 2] if shape == [2, 2] else [size, 6 - size]
        lists = [
            whole,
            reserved,
            popped,
            empty,
            raw.TensorListSetItem(input_handle=reserved, index=index, item=rows[1]),
            raw.TensorListSetItem(
                input_handle=whole, index=index, item=tf1.placeholder_with_default(rows[1, :1], None)
            ),
            raw.TensorListResize(input_handle=whole, size=size),
            raw.TensorListScatter(element_shape=shape, **scatter),
            raw.TensorListScatterV2(element_shape=shape, num_elements=size, **scatter),
            raw.TensorListScatterIntoExistingList(input_handle=whole, tensor=rows[:2], indices=[size, 1]),
            raw.TensorListSplit(tensor=rows.reshape(6, 2), element_shape=shape, lengths=tf.cast(lengths, tf.int64)),
        ]
        yield last
        yield raw.TensorListConcat(input_handle=whole, element_dtype=rows.dtype, element_shape=[None, 2])
        for each in lists:
            yield (
                raw.TensorListLength(input_handle=each),
                raw.TensorListElementShape(input_handle=each, shape_type=tf.int32),
            )
            yield raw.TensorListGetItem(input_handle=each, index=index, **typed)
            yield raw.TensorListStack(input_handle=each, **typed)
            yield raw.TensorListGather(input_handle=each, indices=[index, 0], **typed)
            yield raw.TensorListConcatV2(input_handle=each, leading_dims=np.zeros(0, np.int64), **typed)

    raised, runs = check_each(build, [0, 1, 3], [0, 2, 4])
    assert 0 < raised < runs


@pytest.mark.parametrize("shape", [None, [2, 2]], ids=str)
@pytest.mark.parametrize("attrs", [{}, {"dynamic_size": True, "clear_after_read": False}], ids=str)
def test_arrays(shape, attrs):
    def build(size, index):
        rows, dtype = ROWS[0], tf.float32
        fills = [
            lambda **array: array["flow_in"],
            lambda **array: raw.TensorArrayWriteV3(index=index, value=rows[0], **array),
            lambda **array: raw.TensorArrayScatterV3(indices=[2, index, 1], value=rows, **array),
            lambda **array: raw.TensorArraySplitV3(value=rows.reshape(6, 2), lengths=np.int64([2, 2, 2]), **array),
        ]
        for fill in fills:
            handle, flow = raw.TensorArrayV3(size=size, dtype=dtype, element_shape=shape, **attrs)
            array = {"handle": handle, "flow_in": fill(handle=handle, flow_in=flow)}
            yield raw.TensorArraySizeV3(**array)
            yield raw.TensorArrayReadV3(index=index, dtype=dtype, **array)
            yield raw.TensorArrayGatherV3(indices=[index, 0], dtype=dtype, **array)
            yield raw.TensorArrayConcatV3(dtype=dtype, **array)

    raised, runs = check_each(build, [0, 1, 3], [0, 2, 4])
    assert 0 < raised < runs


def test_arrays_of_tensorflow_0():
    def build(index):
        # A graph takes the version of one that it imports, and later versions refuse these ops.
        tf.import_graph_def(tf1.GraphDef(versions={"producer": 25}))
        rows, dtype = ROWS[0], tf.float32
        fills = [
            lambda **array: raw.TensorArrayWriteV2(index=index, value=rows[0], **array),
            lambda **array: raw.TensorArrayScatterV2(indices=[2, index, 1], value=rows, **array),
            lambda **array: raw.TensorArraySplitV2(value=rows.reshape(6, 2), lengths=np.int64([2, 2, 2]), **array),
        ]
        for fill in fills:
            handle = raw.TensorArrayV2(size=3, dtype=dtype)
            array = {"handle": handle, "flow_in": fill(handle=handle, flow_in=0.0)}
            yield raw.TensorArrayReadV2(index=index, dtype=dtype, **array)
            yield raw.TensorArrayGatherV2(indices=[index, 1], dtype=dtype, **array)
            yield raw.TensorArrayConcatV2(dtype=dtype, **array)
            with tf.control_dependencies([size := raw.TensorArraySizeV2(**array)]):
                closed = raw.TensorArrayCloseV2(handle=handle)
            yield after(closed, size)

    raised, runs = check_each(build, [0, 4])
    assert 0 < raised < runs


def after(op, tensor):
    with tf.control_dependencies([op]):
        return tf.identity(tensor)


def test_ops_that_pass_a_value_on_or_only_print_it():
    def build(number):
        yield from (raw.GuaranteeConst(input=number), raw.DeepCopy(x=number), raw.DebugGradientIdentity(input=number))
        yield from (raw.PreventGradient(input=number), raw.StopGradient(input=number))
        yield raw.Print(input=number, data=[number], first_n=0)
        yield after(raw.PrintV2(input=raw.StringFormat(inputs=[number], template="%s")), number)
        yield after(raw.FakeParam(dtype=tf.float32, shape=[2]), number)
        yield after(raw.TensorArrayCloseV3(handle=raw.TensorArrayV3(size=1, dtype=tf.float32)[0]), number)
        with tf.control_dependencies([tf.identity(raw.Switch(data=number, pred=number > 0)[1])]):
            trigger = raw.ControlTrigger()
        yield after(trigger, number)

    assert check_each(build, [0, 1])[0] == 0


def test_variables():
    def build(size):
        start, change = ROWS[0], tf.ones([size, 2, 2])
        ref = raw.VariableV2(shape=start.shape, dtype=tf.float32)
        yield from (raw.IsVariableInitialized(ref=ref), tf.identity(ref), raw.Assign(ref=ref, value=change * 3))
        yield from (raw.AssignAdd(ref=ref, value=change), raw.AssignSub(ref=ref, value=change / 4))
        yield raw.ApplyGradientDescent(var=ref, alpha=0.5, delta=change)
        for scatter in (raw.ScatterUpdate, raw.ScatterAdd, raw.ScatterSub):
            yield scatter(ref=ref, indices=[size, 0], updates=start[:2])
        handle = raw.VarHandleOp(dtype=tf.float32, shape=None, shared_name="v")
        twin = raw.VarHandleOp(dtype=tf.float32, shape=None, shared_name="v")
        yield from (raw.VarIsInitializedOp(resource=handle), raw.ReadVariableOp(resource=handle, dtype=tf.float32))
        for write in [
            raw.AssignVariableOp(resource=handle, value=start),
            raw.AssignAddVariableOp(resource=handle, value=change),
            raw.AssignSubVariableOp(resource=handle, value=change / 4),
            raw.ResourceApplyGradientDescent(var=handle, alpha=0.5, delta=change),
            raw.ResourceScatterUpdate(resource=handle, indices=[[size]], updates=7.0),
            raw.ResourceScatterAdd(resource=handle, indices=[1, 1], updates=start[:2]),
            raw.ResourceScatterSub(resource=handle, indices=1, updates=start[2]),
        ]:
            with tf.control_dependencies([write]):
                read = raw.ReadVariableOp(resource=twin, dtype=tf.float32)
            yield read
        yield after(raw.DisableCopyOnRead(resource=twin), raw.VariableShape(input=twin))
        yield raw.Assign(ref=raw.Variable(shape=[3, 2, 2], dtype=tf.float32), value=ROWS[0])
        yield raw.ResourceGather(resource=twin, indices=[size, 0], dtype=tf.float32)
        yield raw.ResourceGather(resource=twin, indices=[[1], [0], [1]], dtype=tf.float32, batch_dims=1)
        yield raw.ResourceGatherNd(resource=twin, indices=[[size, 1]], dtype=tf.float32)

    raised, runs = check_each(build, [2, 3])
    assert 0 < raised < runs


def test_tables(tmp_path):
    (path := tmp_path / "words").write_bytes(b"a\t7\r\nb c\t8\nd\t9")

    def build(count):
        words, numbers = tf.constant(["a", "b c", "d", "a"])[:count], tf.range(count, dtype=tf.int64)
        types = {"key_dtype": tf.string, "value_dtype": tf.int64}
        from_file = raw.InitializeTableFromTextFileV2
        for table, fill, attrs in [
            (raw.HashTableV2(**types), raw.LookupTableImportV2, {"keys": words, "values": numbers}),
            (raw.MutableHashTableV2(**types), raw.LookupTableInsertV2, {"keys": words, "values": numbers}),
            (raw.HashTableV2(**types), raw.InitializeTableV2, {"keys": words, "values": numbers}),
            (raw.HashTableV2(**types), from_file, {"filename": str(path), "key_index": 0, "value_index": 1}),
            (
                raw.HashTableV2(**types),
                from_file,
                {"filename": str(path), "key_index": 0, "value_index": -1, "vocab_size": 2, "offset": 5},
            ),
        ]:
            with tf.control_dependencies([fill(table_handle=table, **attrs)]):
                found = raw.LookupTableFindV2(
                    table_handle=table, keys=[["d", "?"], ["b c", "a"]], default_value=np.int64(-1)
                )
                size = raw.LookupTableSizeV2(table_handle=table)
            yield found, size
        entries, rows = {"keys": words, "values": numbers}, {"keys": words, "values": tf.stack([numbers, -numbers], 1)}
        lines = {"filename": str(path), "key_index": -2, "value_index": -1}
        for table, fill, attrs in [
            (raw.HashTable(**types), raw.InitializeTable, entries),
            (raw.HashTable(**types), raw.InitializeTableFromTextFile, lines),
            (raw.MutableHashTable(**types), raw.LookupTableImport, entries),
            (raw.MutableHashTableOfTensors(value_shape=[2], **types), raw.LookupTableInsert, rows),
        ]:
            default = np.int64([-1, -2] if attrs is rows else -1)
            with tf.control_dependencies([fill(table_handle=table, **attrs)]):
                found = raw.LookupTableFind(table_handle=table, keys=["d", "a\t7", "a"], default_value=default)
                size = raw.LookupTableSize(table_handle=table)
            yield found, size
        table = raw.MutableHashTableOfTensorsV2(value_shape=[2], **types)
        with tf.control_dependencies([raw.LookupTableImportV2(table_handle=table, **rows)]):
            found = raw.LookupTableFindV2(table_handle=table, keys=["d", "?"], default_value=np.int64([-1, -2]))
        yield found
        # A table's order is its own.
        for table, fill, export in [
            (raw.HashTableV2(**types), raw.InitializeTableV2, raw.LookupTableExportV2),
            (raw.MutableHashTable(**types), raw.LookupTableInsert, raw.LookupTableExport),
        ]:
            with tf.control_dependencies([fill(table_handle=table, **entries)]):
                keys, values = export(table_handle=table, Tkeys=tf.string, Tvalues=tf.int64)
            yield tf.shape(keys), tf.reduce_sum(values * tf.cast(tf.equal(keys, "d"), tf.int64))

    raised, runs = check_each(build, [4, 3, 3])
    assert 0 < raised < runs


def test_seeded_random_ops_draw_what_tensorflow_does_in_each_run():
    def build(count):
        for op, dtype in itertools.product(
            [raw.RandomUniform, raw.RandomStandardNormal, raw.TruncatedNormal], [tf.float32, tf.float64]
        ):
            yield op(shape=[count, 3], dtype=dtype, seed=3, seed2=-4)
        yield raw.RandomUniformInt(shape=[count], minval=-5, maxval=99, seed=1)

    assert check_each(build, [5, 0, 2])[0] == 0


def test_conditions_of_any_dtype_and_optionals():
    def build(number):
        then, otherwise = (tf.function(lambda it=it: tf.constant(it)).get_concrete_function() for it in (1, 2))
        for condition in [number, tf.cast(number, tf.float32), tf.zeros([number]), tf.constant(["", "a"])[number]]:
            yield raw.If(cond=condition, input=[], Tout=[tf.int32], then_branch=then, else_branch=otherwise)
            yield raw.ToBool(input=condition)
        for optional in (raw.OptionalNone(), raw.OptionalFromValue(components=[number])):
            yield raw.OptionalHasValue(optional=optional)
            yield raw.OptionalGetValue(optional=optional, output_types=[tf.int32], output_shapes=[[]])

    assert check_each(build, [0, 1])[0] == 2
