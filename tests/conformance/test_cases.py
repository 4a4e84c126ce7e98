"""Every case in tests/cases computes the same in TensorFlow before and after its rewrite."""

import json
import subprocess
from pathlib import Path

import numpy as np
import oracle
from oracle import tf, tf1

SPECIAL_FLOATS = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.0, -1.0]
TOLERANCES = {"safe": 1e-5, "fast": 1e-4}


def read(path):
    return oracle.read_graph(Path(path))


def made_up_runs(graph, numerics):
    """Open sizes of 3, 1 and 0, both values of each boolean, and special floats unless they may be ignored."""
    rng = np.random.default_rng(0)
    placeholders = [node for node in graph.node if node.op == "Placeholder"]
    for number, size in enumerate([3, 3, 1, 0] + [3] * 8):
        run = {}
        for index, node in enumerate(placeholders):
            dtype, declared = tf.as_dtype(node.attr["dtype"].type), node.attr["shape"].shape
            shape = [2, size] if declared.unknown_rank else [size if dim.size < 0 else dim.size for dim in declared.dim]
            values = rng.integers(-8, 9, shape) / (4 if dtype.is_floating else 1)
            if dtype.is_bool:
                values = np.full(shape, (number >> index % 2) % 2)
            elif dtype.is_complex:
                values = values + 1j * rng.integers(-8, 9, shape)
            elif dtype.is_floating and number >= 4 and numerics != "fast":
                values = rng.choice(SPECIAL_FLOATS, shape)
            run[f"{node.name}:0"] = np.asarray(values).astype(str if dtype == tf.string else dtype.as_numpy_dtype)
        yield run


def outcomes(graph, case, runs):
    config = oracle.plain_config()
    config.device_count["CPU"] = 2
    with tf.Graph().as_default() as loaded, tf1.Session(config=config) as session:
        tf.import_graph_def(oracle.with_plain_calls(graph), name="")
        has_output = lambda name: ":" not in name and loaded.get_operation_by_name(name).outputs  # noqa: E731
        fetches = [f"{name}:0" if has_output(name) else name for name in case["fetches"]]
        session.run(case["keeps"])
        for run in runs:
            try:
                yield [np.asarray(value) for value in session.run(fetches, run) if value is not None]
            except tf.errors.OpError as error:
                yield error.message


def assert_same(want, got, numerics):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want)
    elif numerics == "exact":
        np.testing.assert_array_equal(got, want)
        signs = [np.signbit(each.real) & ~np.isnan(each) for each in (got, want)]
        np.testing.assert_array_equal(*signs, "a zero has another sign")
    else:
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCES[numerics] * scale)


def check(case):
    before, after = read(case["before"]), read(case["after"])
    given = [{f"{n.name}:0": tf.make_ndarray(n.attr["value"].tensor) for n in read(run).node} for run in case["runs"]]
    runs = given or list(made_up_runs(before, case["numerics"]))
    pairs = list(zip(list(outcomes(before, case, runs)), list(outcomes(after, case, runs)), strict=True))
    assert given or any(isinstance(want, list) for want, _ in pairs), f"no run works: {pairs[0][0]}"
    for want, got in pairs:
        if isinstance(want, list):
            assert isinstance(got, list), got
            for x, y in zip(want, got, strict=True):
                assert_same(x, y, case["numerics"])
        elif given:
            assert isinstance(got, str), f"it no longer fails with: {want}"


def static_shapes(graph):
    with tf.Graph().as_default() as loaded:
        tf.import_graph_def(graph, name="")
    return {op.name: [output.shape for output in op.outputs] for op in loaded.get_operations()}


def record_shapes(case):
    """Gives every node `_output_shapes`, as `as_graph_def(add_shapes=True)` does."""
    graph = read(case["before"])
    shapes = static_shapes(graph)
    for node in graph.node:
        node.attr["_output_shapes"].list.CopyFrom(
            tf1.AttrValue.ListValue(shape=[s.as_proto() for s in shapes[node.name]])
        )
    Path(case["before"]).write_bytes(graph.SerializeToString())


def check_static_shapes(case):
    before, after = static_shapes(read(case["before"])), static_shapes(read(case["after"]))
    for name in {fetch.split(":")[0] for fetch in case["fetches"]}:
        for was, now in zip(before[name], after[name], strict=True):
            assert now.is_subtype_of(was), f"{name} had the static shape {was}, and has {now}"


def export(bin_dir, folder):
    cases = json.loads(subprocess.run([bin_dir / "export_cases", folder], check=True, stdout=subprocess.PIPE).stdout)
    assert len(cases) > 50
    return cases


def assert_all_pass(cases, *checks):
    failures = []
    for case in cases:
        try:
            for each in checks:
                each(case)
        except (AssertionError, ValueError, TypeError, tf.errors.OpError) as error:
            failures.append(f"{case['name']}: {str(error)[:500]}")
    assert not failures, "\n\n".join(failures)


def test_each_case_computes_what_it_did(bin_dir, tmp_path):
    assert_all_pass(export(bin_dir, tmp_path), check)


def test_each_case_keeps_recorded_shapes_true_and_as_exact(bin_dir, tmp_path):
    for case in export(bin_dir, tmp_path):
        record_shapes(case)
    assert_all_pass(export(bin_dir, tmp_path), check_static_shapes, check)
