"""Shape cases for control flow, functions, variables, lists and arrays."""

from typing import Any

import numpy as np
import tensorflow as tf
from shape_cases_arrays import add
from shape_harness import Inputs, op

F32 = {"element_dtype": tf.float32}


def after(first: Any, then: Any) -> Any:
    with tf.control_dependencies(tf.nest.flatten(first)):
        return then()


def function(body: Any, *arguments: Any) -> Any:
    """Traces `body` for tensors of any shape."""
    concrete = tf.function(body, autograph=False).get_concrete_function(
        *[tf.TensorSpec(None, argument.dtype) for argument in arguments]
    )
    concrete.add_to_graph()
    return concrete


def grow(count: Any, growing: Any, steady: Any) -> list[Any]:
    return [count + 1, tf.concat([growing, steady], 0), tf.nn.relu(steady)]


def functional_loop(name: str, x: Inputs) -> Any:
    state = [tf.constant(0), x.f("ab"), x.f("cb")]
    return op(name, state, cond=function(lambda i, *_: i < 2, *state), body=function(grow, *state))


def framed_loop(kind: str, start: Any, step: Any) -> Any:
    """Two iterations of a first-generation loop, whose ops have the prefix `kind`."""
    frame = {"frame_name": start.name}

    def variable(kind: str, start: Any) -> Any:
        entered = op(kind + "Enter", start, **frame)
        return op(kind + "Merge", [entered, entered])[0]

    count, value = variable("", tf.constant(0)), variable(kind, start)
    one, limit = (op("Enter", number, is_constant=True, **frame) for number in [1, 2])
    goes_on = op("LoopCond", count < limit)
    count.op._update_input(1, op("NextIteration", op("Switch", count, goes_on)[1] + one))
    done, staying = op(kind + "Switch", value, goes_on)
    value.op._update_input(1, op(kind + "NextIteration", step(staying)))
    return op(kind + "Exit", done)


def branches(name: str, x: Inputs) -> Any:
    inputs = [x.f("ab")]
    one, other = (function(f, *inputs) for f in [lambda t: [t, tf.concat([t, t], 1)], lambda t: [-t, t]])
    if "If" in name:
        return op(name, x.f("", tf.bool), inputs, Tout=[tf.float32] * 2, then_branch=one, else_branch=other)
    return op(name, x.zeros(""), inputs, Tout=[tf.float32] * 2, branches=[one, other])


def two_calls(name: str, x: Inputs) -> Any:
    """The sizes that one function finds in two tensors of one shape differ."""
    ones = x.f("a")
    called = function(lambda t: [tf.where(t), tf.shape(t)], ones)
    return [op(name, [t], Tout=[tf.int64, tf.int32], f=called) for t in [ones, ones * 0]]


def reference(x: Inputs, letters: str = "ab", kind: str = "VariableV2") -> Any:
    return op("Assign", op(kind, shape=x.sizes(letters), dtype=tf.float32), x.f(letters))


def unchecked_assign(name: str, x: Inputs) -> Any:
    variable = op(name, shape=x.sizes("ab"), dtype=tf.float32)
    assigned = op("Assign", op("RefIdentity", reference_to := op("Assign", variable, x.f("ab"))), x.f("c"), **UNCHECKED)
    return after([assigned, reference_to], lambda: op("Identity", variable))


def with_resource(x: Inputs, declared: Any, value: Any, use: Any) -> Any:
    handle = op("VarHandleOp", dtype=tf.float32, shape=declared, shared_name=x.mode)
    return after(op("AssignVariableOp", handle, value), lambda: use(handle))


def read(handle: Any) -> Any:
    return op("ReadVariableOp", handle, dtype=tf.float32)


def updated(name: str, x: Inputs, operands: Any, variables: int = 1) -> Any:
    """The first of some resource variables, after the op has updated them."""
    handles = [op("VarHandleOp", dtype=tf.float32, shape=x.sizes("ab"), shared_name=f"{x.mode}{i}") for i in range(2)]
    assigned = [op("AssignVariableOp", handle, tf.ones(x.sizes("ab"))) for handle in handles]
    return after(after(assigned, lambda: op(name, *handles[:variables], *operands)), lambda: read(handles[0]))


def table(name: str, x: Inputs) -> Any:
    handle = op(name, key_dtype=tf.int32, value_dtype=tf.int32, shared_name=x.mode)
    filled = op("LookupTableImportV2", handle, [1], [2])
    return after(filled, lambda: [op("LookupTableFindV2", handle, x.zeros("ab"), 0), op("LookupTableSizeV2", handle)])


def array(name: str, x: Inputs) -> Any:
    handle, flow = op(name, x.i(4), dtype=tf.float32, element_shape=[None, x.n("b")], clear_after_read=False)
    flow = op("TensorArrayWriteV3", handle, 0, x.f("ab"), flow)
    flow = op("TensorArrayScatterV3", handle, [1, 2], x.f("2ab"), flow)
    item = op("TensorArrayReadV3", handle, 1, flow, dtype=tf.float32)
    items = op("TensorArrayGatherV3", handle, x.i([0, 2]), flow, dtype=tf.float32)
    return [flow, item, items, op("TensorArraySizeV3", handle, flow)]


def element_shape(x: Inputs, sizes: Any) -> Any:
    return -1 if sizes == -1 else x.i(sizes)


def list_reads(x: Inputs, items: Any, asked: Any) -> list[Any]:
    return [
        op("TensorListLength", items),
        op("TensorListGetItem", items, 0, element_shape(x, asked), **F32),
        op("TensorListGetItem", items, 1, element_shape(x, asked), **F32),
        op("TensorListStack", items, element_shape(x, asked), **F32),
        op("TensorListGather", items, x.i([1, 0, 1]), element_shape(x, asked), **F32),
    ]


def half_set(x: Inputs, declared: Any) -> Any:
    return op("TensorListSetItem", op("TensorListReserve", element_shape(x, declared), x.i(2), **F32), 0, x.f("ab"))


def list_loop(name: str, x: Inputs) -> Any:
    """Items of a new size go into the list in each iteration."""

    def body(count: Any, items: Any, item: Any) -> list[Any]:
        return [count + 1, op("TensorListPushBack", items, item), tf.concat([item, item], 0)]

    state = [tf.constant(0), op("EmptyTensorList", -1, -1, **F32), x.f("ab")]
    _, items, last = op(name, state, cond=function(lambda i, *_: i < 2, *state), body=function(body, *state))
    return [last, *[op("TensorListGetItem", items, index, -1, **F32) for index in [0, 1]]]


def next_element(name: str, x: Inputs) -> Any:
    dataset = tf.data.Dataset.from_tensors(np.zeros((3, 2))).unbatch().batch(2)
    return tf.compat.v1.data.make_one_shot_iterator(dataset).get_next()


UNCHECKED = {"validate_shape": False}
add("While StatelessWhile", functional_loop)
add("While", list_loop)
add("If StatelessIf Case StatelessCase", branches)
add("PartitionedCall StatefulPartitionedCall", two_calls)
add("Exit", lambda o, x: framed_loop("", x.f("ab"), tf.nn.relu))
add("RefExit", lambda o, x: op("Identity", framed_loop("Ref", reference(x), lambda t: op("RefIdentity", t))))
add("Merge", lambda o, x: op(o, [op("Switch", x.f(s), x.f("", tf.bool))[side] for side, s in enumerate(["ab", "cb"])]))
add("_XlaMerge", lambda o, x: op(o, *[x.f("ab")] * 2), has_kernel=False)
add("_SwitchN", lambda o, x: op(o, x.f("ab"), 1, num_outs=3)[1])
add("IteratorGetNext", next_element)
add("OptionalHasValue", lambda o, x: [op(o, op("OptionalNone")), op(o, op("OptionalFromValue", [x.f("a")]))])

add("Variable VariableV2", lambda o, x: reference(x, "ab", o), unchecked_assign)
add("Variable", lambda o, x: op("Assign", op(o, shape=[], dtype=tf.float32), x.f("ab"), **UNCHECKED))
add("IsVariableInitialized", lambda o, x: op(o, reference(x)))
add("AssignAdd AssignSub", lambda o, x: op(o, reference(x), x.f("ab")))
add(
    "ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMax ScatterMin ScatterUpdate",
    lambda o, x: op(o, reference(x), [0], x.f("1b")),
    edges=1,
)
add("ScatterNdAdd ScatterNdSub ScatterNdUpdate", lambda o, x: op(o, reference(x), [[0]], x.f("1b")), edges=1)
add("ApplyGradientDescent", lambda o, x: op(o, reference(x), 1.0, x.f("ab")))
add("ApplyAdagrad", lambda o, x: op(o, reference(x), reference(x), 1.0, x.f("ab")))
add("ApplyMomentum", lambda o, x: op(o, reference(x), reference(x), 1.0, x.f("ab"), 1.0))
add("ApplyAdam", lambda o, x: op(o, *[reference(x) for _ in range(3)], *[0.5] * 6, x.f("ab")))
add("ApplyRMSProp", lambda o, x: op(o, *[reference(x) for _ in range(3)], *[0.5] * 4, x.f("ab")))
add(
    "ReadVariableOp",
    lambda o, x: with_resource(x, [None, x.n("b")], tf.zeros(x.sizes("ab")), read),
    lambda o, x: with_resource(
        x,
        x.sizes("ab"),
        tf.zeros(x.sizes("ab")),
        lambda handle: [
            op("VariableShape", handle),
            op("VarIsInitializedOp", handle),
            op("ResourceGather", handle, x.zeros("cd"), dtype=tf.float32),
            op("ResourceGather", handle, x.zeros("ad"), dtype=tf.float32, batch_dims=1),
            op("ResourceGatherNd", handle, x.zeros("c1"), dtype=tf.float32),
        ],
    ),
)
add("ResourceScatterAdd ResourceScatterUpdate", lambda o, x: updated(o, x, [[0], x.f("1b")]), edges=1)
add("ResourceScatterNdAdd ResourceScatterNdUpdate", lambda o, x: updated(o, x, [[[0]], x.f("1b")]), edges=1)
add("ResourceApplyGradientDescent", lambda o, x: updated(o, x, [1.0, x.f("ab")]))
add("ResourceApplyAdagrad", lambda o, x: updated(o, x, [1.0, x.f("ab")], variables=2))
add("ResourceSparseApplyAdagrad", lambda o, x: updated(o, x, [1.0, x.f("1b"), [0]], variables=2), edges=1)
add("AssignVariableOp", lambda o, x: with_resource(x, [3], x.feed(np.ones((2, 2)), tf.float32, None), read))
add("HashTableV2 MutableHashTableV2", table)
add("TensorArrayV3", array)
add(
    "TensorArraySplitV3",
    lambda o, x: op(o, (made := op("TensorArrayV3", 2, dtype=tf.float32))[0], x.f("2b"), [1, 1], made[1]),
)
add(
    "TensorListSetItem",
    lambda o, x: list_reads(x, half_set(x, -1), -1),
    lambda o, x: list_reads(x, half_set(x, [-1, x.n("b")]), [-1, -1]),
    lambda o, x: list_reads(x, half_set(x, "ab"), -1),
    lambda o, x: list_reads(x, half_set(x, [-1, -1]), "ab"),
    # An item that was set keeps its shape, and one that was not takes that which is asked for.
    lambda o, x: [op("TensorListGetItem", half_set(x, -1), index, x.i("cd"), **F32) for index in [0, 1]],
)
add("TensorListFromTensor", lambda o, x: list_reads(x, op(o, x.f("3ab"), x.i([-1, x.n("b")])), [-1, -1]))
add("TensorListResize", lambda o, x: list_reads(x, op(o, half_set(x, -1), x.i(3)), -1))
add(
    "TensorListPopBack",
    lambda o, x: op(o, op("TensorListFromTensor", x.f("3ab"), -1), -1, **F32),
    lambda o, x: op(o, half_set(x, -1), x.i("cd"), **F32),
)
add(
    "LookupTableExportV2",
    lambda o, x: op(o, op("MutableHashTableV2", key_dtype=tf.int32, value_dtype=tf.int32), Tkeys=3, Tvalues=3),
)
add(
    "TensorArrayConcatV3",
    lambda o, x: op(
        o,
        (made := op("TensorArrayV3", 1, dtype=tf.float32))[0],
        op("TensorArrayWriteV3", made[0], 0, x.f("abc"), made[1]),
        dtype=tf.float32,
        element_shape_except0=[None, x.n("c")],
    ),
)
