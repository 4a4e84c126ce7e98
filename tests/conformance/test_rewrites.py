"""Random graphs compute what they did, whichever tensor is fetched and whatever sizes are fed."""

import os
import subprocess

import numpy as np
import oracle
import pytest
from oracle import tf, tf1
from rewrite_graphs import DTYPES, GUIDE_SIZES, Builder, made_up
from rewrite_steps import LINEAR_STEPS, STEPS
from tensorflow.python.ops import control_flow_v2_toggles

SEEDS = range(*map(int, os.environ.get("GRAPLINE_SEEDS", "0 25").split()))
SIZES = [GUIDE_SIZES, GUIDE_SIZES, *({"n": n, "m": m} for n, m in [(1, 1), (0, 3), (2, 0), (1, 3), (7, 5)])]


def build(seed, numerics):
    try:
        with tf.Graph().as_default():
            builder = Builder(seed, *((STEPS, DTYPES) if numerics == "exact" else (LINEAR_STEPS, ["float32"])))
            starts = [builder.source() for _ in range(3)]
            builder.pool += starts
            ends = [
                builder.grow(builder.pick(start, start, *builder.pool), 7 if numerics == "exact" else 3)
                for start in starts * 2
            ]
    finally:
        control_flow_v2_toggles.enable_control_flow_v2()
    fed = [value for value in builder.random.sample(builder.pool, 2) if value.tensor not in builder.inputs]
    return builder, [end.tensor for end in [*ends, builder.pick(*builder.pool)]], fed


def needed(fetch, feeds):
    """The feeds that a fetch cannot do without."""
    found, seen, pending = {}, set(), [fetch]
    while pending:
        item = pending.pop()
        if item in feeds:
            found[item.name] = feeds[item]
        elif (op := getattr(item, "op", item)) not in seen:
            seen.add(op)
            pending += [*op.inputs, *(it.outputs[0] if it.type == "Placeholder" else it for it in op.control_inputs)]
    return found


def runs(builder, fetches, fed, numerics):
    for number, sizes in enumerate(SIZES):
        shapes = {tensor: [sizes.get(size, size) for size in shape] for tensor, shape in builder.inputs.items()}
        shapes |= {value.tensor: value.shape for value in fed if number == 1}
        is_special = numerics == "exact" and number % 2 == 0
        feeds = {tensor: made_up(builder.rng, tensor.dtype, shape, is_special) for tensor, shape in shapes.items()}
        yield from ((fetch.name, needed(fetch, feeds)) for fetch in fetches)


def outcomes(graph, calls):
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        tf.import_graph_def(oracle.with_plain_calls(graph), name="")
        for fetch, feeds in calls:
            try:
                yield np.asarray(session.run(fetch, feeds))
            except (tf.errors.OpError, ValueError) as error:
                yield str(error)


def bits(array):
    """NaNs count as one value."""
    if array.dtype.kind in "iub":
        return array.tolist()
    return [repr(complex(element)) for element in array.flat]


@pytest.mark.parametrize("numerics", ["exact", "safe"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_computes_what_it_did(seed, numerics, bin_dir, tmp_path):
    builder, fetches, fed = build(seed, numerics)
    paths = [tmp_path / f"{name}.pb" for name in ["before", "after", "again"]]
    paths[0].write_bytes(builder.graph.as_graph_def().SerializeToString())
    flags = [f"--numerics={numerics}", "--quiet", *(f"--fetch={fetch.name}" for fetch in fetches)]
    flags += [f"--feed={value.tensor.name}" for value in fed]
    for source, target in zip(paths, paths[1:], strict=False):
        command = [bin_dir / "grapline", "optimize", source, "-o", target, *flags]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, ""), f"{source}: {' '.join(flags)}"

    calls = list(runs(builder, fetches, fed, numerics))
    before, after = (list(outcomes(oracle.read_graph(path), calls)) for path in paths[:2])
    for (fetch, feeds), want, got in zip(calls, before, after, strict=True):
        if not isinstance(want, str):
            where = f"{fetch} of {paths[0]}, given { ({name: it.shape for name, it in feeds.items()}) }"
            assert not isinstance(got, str), where
            assert (got.dtype, got.shape) == (want.dtype, want.shape), where
            if numerics == "exact":
                assert bits(got) == bits(want), where
            else:
                assert np.abs(got - want).max(initial=0) <= 1e-4 * np.abs(want).max(initial=1), where
    assert paths[1].read_bytes() == paths[2].read_bytes(), f"a second run changes {paths[1]}: {' '.join(flags)}"
