"""A frozen model computes what the model did with its checkpoint."""

import numpy as np
import oracle
import pytest
import tensorflow as tf
from saved_models import (
    LOADERS,
    MODELS,
    WORDS,
    X,
    assert_same,
    grapline,
    ops_of,
    save_sparse,
    through_python,
    through_session,
    traced,
)

tf1 = tf.compat.v1
VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}


def run_graph(path, fetches, feeds, init=()):
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        tf.import_graph_def(oracle.read_graph(path), name="")
        session.run(init, {name: value for name, value in feeds.items() if isinstance(value, str)})
        return session.run(fetches, feeds)


def variables_of(folder):
    return [node.name for node in oracle.read_graph(folder).node if node.op in VARIABLE_OPS]


@pytest.mark.parametrize("passes", [[], ["--passes="]], ids=["optimized", "only frozen"])
@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize("name", MODELS)
def test_saved_model_to_saved_model(bin_dir, saved, tmp_path, name, load, passes):
    said = grapline(bin_dir, "optimize", saved(name), "-o", tmp_path / "out", "--freeze", *passes)
    assert_same(through_session(saved(name), MODELS[name][1]), load(tmp_path / "out", MODELS[name][1]))
    assert not (tmp_path / "out/variables").exists()
    # Besides the one that is written, a variable holds the path of the asset that is read while serving.
    left = variables_of(tmp_path / "out")
    assert (len(left), "total" in left) == ((2, True) if name == "state" else (0, False))
    assert all(f'"{variable}"' in said for variable in left)


def test_each_meta_graph_is_frozen_for_its_own_signatures(bin_dir, saved, tmp_path):
    grapline(bin_dir, "optimize", saved("references"), "-o", tmp_path / "out", "--freeze")
    calls, tags = [("learn", {"x": X})] * 2, ("train", "cpu")
    assert_same(through_session(saved("references"), calls, tags), through_session(tmp_path / "out", calls, tags))


@pytest.mark.parametrize("name", ["control flow", "references", "resources"])
def test_a_graph_is_named_after_the_signature(bin_dir, saved, tmp_path, name):
    flags = ["--freeze", "--tags=serve", "--signature=serving_default"]
    grapline(bin_dir, "optimize", saved(name), "-o", tmp_path / "out.pb", *flags)
    (want,) = through_session(saved(name), [("serving_default", {"x": X, "n": 4})])
    assert_same(want, run_graph(tmp_path / "out.pb", {key: f"{key}:0" for key in want}, {"x:0": X, "n:0": 4}))
    assert not ops_of(tmp_path / "out.pb") & {*VARIABLE_OPS, "ReadVariableOp", "RestoreV2"}


def test_a_frozen_loop_is_optimized_in_full(bin_dir, tmp_path):
    root = tf.Module()
    root.w = tf.Variable([1.0, 2.0, 3.0])

    def serve(x):
        return {"y": tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h * root.w)), (0, x))[1]}

    tf.saved_model.save(root, str(tmp_path / "in"), traced(serve, tf.TensorSpec(X.shape)))
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "once.pb", "--freeze")
    grapline(bin_dir, "optimize", tmp_path / "once.pb", "-o", tmp_path / "twice.pb")
    assert (tmp_path / "once.pb").read_bytes() == (tmp_path / "twice.pb").read_bytes()


def test_a_graph_has_working_tables_but_no_variables(bin_dir, saved, tmp_path):
    source, out = saved("state"), tmp_path / "out.pb"
    said = grapline(bin_dir, "optimize", source, "-o", out, "--freeze", "--signature=add", code=2)
    assert '"total"' in said and "Write a folder" in said and not out.exists()

    said = grapline(bin_dir, "optimize", source, "-o", out, "--freeze")
    assert 'run "init_all_tables"' in said
    assets = oracle.read_saved_model(source).meta_graphs[0].asset_file_def
    paths = {each.tensor_info.name: str(source / "assets" / each.filename) for each in assets if each.filename in said}
    (want,) = through_session(source, [("serving_default", {"words": WORDS})])
    assert_same(want, run_graph(out, {key: f"{key}:0" for key in want}, {"words:0": WORDS, **paths}, "init_all_tables"))


def test_parts_of_sparse_and_composite_tensors_get_names(bin_dir, tmp_path):
    save_sparse(tmp_path / "in")
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out.pb", "--freeze")
    feeds = {"in/indices:0": [[0, 1], [2, 0]], "in/values:0": [1.0, 2.0], "in/dense_shape:0": [3, 2]}
    got = run_graph(tmp_path / "out.pb", ["out/component_0:0", "out/component_1:0"], feeds)
    assert [each.tolist() for each in got] == [[3.0, 6.0], [0, 1, 1, 2]]


@pytest.mark.parametrize("load", LOADERS)
def test_one_function_under_two_keys_is_computed_by_one_set_of_nodes(bin_dir, tmp_path, load):
    root = tf.Module()
    root.w = tf.Variable(tf.ones([3, 3]))
    root.f = traced(lambda x: {"y": tf.tanh(x @ root.w)}, tf.TensorSpec([None, 3]))
    tf.saved_model.save(root, str(tmp_path / "in"), {"serve": root.f, "serving_default": root.f})
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze")
    calls = [("serve", {"x": X}), ("serving_default", {"x": -X})]
    assert_same(load(tmp_path / "in", calls), load(tmp_path / "out", calls))
    assert [node.op for node in oracle.read_graph(tmp_path / "out").node].count("MatMul") == 1


def values_of(dtype, shape):
    numbers = np.arange(np.prod(shape)).reshape(shape) % 100
    return tf.constant(numbers.astype(str)) if dtype == tf.string else tf.cast(numbers, dtype)


def save_partitioned(prefix, dtype, parts, axis):
    """A variable that is split along `axis` and over two devices. Its meta graph gives it whole as `y`."""
    with tf.Graph().as_default(), tf1.Session(config=tf1.ConfigProto(device_count={"CPU": 2})) as session:
        whole, pieces, start = values_of(dtype, [300, 5]), [], 0
        for number, size in enumerate(map(len, np.array_split(range(whole.shape[axis]), parts))):
            offset, shape = [0, 0], list(whole.shape)
            offset[axis], shape[axis], start = start, size, start + size
            with tf.device(f"/cpu:{number % 2}"):
                piece = tf1.Variable(tf.slice(whole, offset, shape), name=f"v/part_{number}")
            if parts > 1:
                piece._set_save_slice_info(tf.Variable.SaveSliceInfo("v", list(whole.shape), offset, shape))
            pieces.append(piece)
        tf.identity(tf.concat(pieces, axis), name="y")
        saver = tf1.train.Saver(pieces if parts > 1 else {"v": pieces[0]}, sharded=True)
        session.run(tf1.global_variables_initializer())
        saver.export_meta_graph(f"{prefix}.meta", clear_devices=True)
        saver.save(session, str(prefix), write_meta_graph=False)


@pytest.mark.parametrize("dtype", [tf.float32, tf.string], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("stored, wanted", [((3, 0), (3, 0)), ((3, 0), (2, 1)), ((2, 1), (1, 0)), ((1, 0), (4, 0))])
def test_shards_and_slices(bin_dir, tmp_path, dtype, stored, wanted):
    save_partitioned(tmp_path / "stored", dtype, *stored)
    save_partitioned(tmp_path / "wanted", dtype, *wanted)
    assert len(list(tmp_path.glob("stored.data-*"))) == min(stored[0], 2)
    flags = ["--freeze", "--fetch=y", "--checkpoint", tmp_path / "stored"]
    grapline(bin_dir, "optimize", tmp_path / "wanted.meta", "-o", tmp_path / "out.pb", *flags)
    assert_same(values_of(dtype, [300, 5]).numpy(), run_graph(tmp_path / "out.pb", "y:0", {}))


@pytest.mark.parametrize("output", ["out.pb", "out"])
def test_a_bare_graph_with_every_dtype_and_a_long_index(bin_dir, tmp_path, output):
    dtypes = "float16 bfloat16 float32 float64 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool complex64 string"
    shapes = [[], [0, 2], [2, 3]]
    values = {f"{name}_{len(s)}{sum(s)}": values_of(tf.as_dtype(name), s) for name in dtypes.split() for s in shapes}
    # More keys than fit in one block of the index.
    stored = {**values, **{f"{number}/{'unused' * 100}": tf.constant(number) for number in range(600)}}
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "ckpt"),
        tensor_names=list(stored),
        shape_and_slices=[""] * len(stored),
        tensors=list(stored.values()),
    )
    with tf.Graph().as_default() as graph:
        for name, value in values.items():
            handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=name, name=name)
            tf.raw_ops.ReadVariableOp(resource=handle, dtype=value.dtype, name=f"read_{name}")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = ["--freeze", "--checkpoint", tmp_path / "ckpt", "--fetch", ",".join(f"read_{name}" for name in values)]
    grapline(bin_dir, "optimize", tmp_path / "in.pb", "-o", tmp_path / output, *flags)
    want = {f"read_{name}": value.numpy() for name, value in values.items()}
    if output == "out":
        assert_same([want], through_session(tmp_path / output, [("serving_default", {})]))
    else:
        assert_same(want, run_graph(tmp_path / output, {name: f"{name}:0" for name in want}, {}))


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda data: data[:-1], "ends before"),
        (lambda data: bytes([data[0] ^ 1]) + data[1:], "does not match its checksum"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "does not match its checksum"),
    ],
)
@pytest.mark.parametrize("dtype", [tf.float32, tf.string], ids=lambda dtype: dtype.name)
def test_damage_names_the_variable(bin_dir, tmp_path, dtype, damage, cause):
    save_partitioned(tmp_path / "ckpt", dtype, 2, 0)
    shard = tmp_path / "ckpt.data-00001-of-00002"
    shard.write_bytes(damage(shard.read_bytes()))
    flags = ["--freeze", "--fetch=y", "--checkpoint", tmp_path / "ckpt"]
    said = grapline(bin_dir, "optimize", tmp_path / "ckpt.meta", "-o", tmp_path / "out.pb", *flags, code=2)
    assert 'variable "v/part_1"' in said and cause in said and not (tmp_path / "out.pb").exists()


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("w", tf.zeros([4]), "is float32[4], and the model wants float32[3]"),
        ("w", tf.zeros([3], tf.float64), "is float64[3], and the model wants float32[3]"),
        ("W", tf.zeros([3]), 'has no tensor "w"'),
    ],
)
def test_a_checkpoint_of_another_model_names_the_variable(bin_dir, saved, tmp_path, name, value, cause):
    tf.raw_ops.SaveV2(prefix=str(tmp_path / "other"), tensor_names=[name], shape_and_slices=[""], tensors=[value])
    flags = ["--freeze", "--checkpoint", tmp_path / "other"]
    said = grapline(bin_dir, "optimize", saved("resources"), "-o", tmp_path / "out", *flags, code=2)
    assert 'variable "w"' in said and cause in said


def test_tables_work_where_only_a_collection_names_their_initializers(bin_dir, tmp_path):
    with tf.Graph().as_default(), tf1.Session() as session:
        words = tf1.placeholder(tf.string, [None])
        table = tf1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"words": words}, {"y": table.lookup(words)})
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out", "--freeze")
    assert through_python(tmp_path / "out", [("serving_default", {"words": WORDS})])[0]["y"].tolist() == [2, 0, 1]


def test_a_result_past_the_limit_of_protobuf_is_refused(bin_dir, tmp_path):
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "ckpt"), tensor_names=["w"], shape_and_slices=[""], tensors=[tf.range(2**20)]
    )
    # Each node becomes a constant of 4 MiB, which no pass is there to merge.
    with tf.Graph().as_default() as graph:
        names = [
            tf.raw_ops.VariableV2(shape=[2**20], dtype=tf.int32, shared_name="w", name="w").name for _ in range(513)
        ]
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = ["--freeze", "--passes=", "--checkpoint", tmp_path / "ckpt", "--fetch", ",".join(names)]
    said = grapline(bin_dir, "optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb", *flags, code=2)
    assert "2 GiB; write a SavedModel folder" in said and not (tmp_path / "out.pb").exists()


def test_one_node_takes_a_reference_and_a_resource(bin_dir, tmp_path):
    with tf.Graph().as_default(), tf1.Session() as session:
        index, flag = (tf1.Variable(value, use_resource=False) for value in (1, True))
        rows, total = tf1.Variable([1.0, 2.0], use_resource=True), tf1.Variable(4.0, use_resource=False)
        gathered = tf.raw_ops.ResourceGather(resource=rows.handle, indices=index._ref(), dtype=tf.float32)
        y = gathered + tf.raw_ops.RefSwitch(data=total._ref(), pred=flag._ref())[1]
        session.run(tf1.global_variables_initializer())
        tf1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": tf1.placeholder(tf.float32)}, {"y": y})
    grapline(bin_dir, "optimize", tmp_path / "in", "-o", tmp_path / "out.pb", "--freeze", "--passes=")
    assert run_graph(tmp_path / "out.pb", "y:0", {}) == 6.0
