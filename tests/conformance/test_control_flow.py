"""Random nests of branches, loops and calls give the same results, failures and variables after the pipeline.

GRAPLINE_FLOW_SEEDS=START:STOP runs other seeds.
"""

import os
import random
import subprocess

import oracle
from flow_graphs import Generator
from oracle import tf, tf1

SEEDS = range(*map(int, os.environ.get("GRAPLINE_FLOW_SEEDS", "0:250").split(":")))


def outcomes(graph, made, seed):
    """Both for all the fetches and for the first alone, since a fetch runs only the effects that it needs."""
    rng, found = random.Random(seed), []
    with tf.Graph().as_default(), tf1.Session(config=oracle.plain_config()) as session:
        tf.import_graph_def(oracle.with_plain_calls(graph), name="")
        for number in range(8):
            feeds = {"x0:0": rng.randint(-1, 4), "x1:0": rng.randint(-1, 4)}
            feeds |= {"p0:0": bool(number & 1), "p1:0": bool(number & 2)}
            session.run(made.init)
            try:
                results = session.run([f"{name}:0" for name in made.fetches[: 1 if number & 4 else None]], feeds)
                found.append((results, session.run([f"{name}:0" for name in made.finals])))
            except tf.errors.InvalidArgumentError as error:
                found.append("assertion" if "assertion failed" in error.message else error.message)
    return found


def optimize(bin_dir, source, target, made):
    interface = ["--fetch", ",".join(made.fetches + made.finals), "--keep", ",".join(made.init)]
    done = subprocess.run([bin_dir / "grapline", "optimize", source, "-o", target, *interface], capture_output=True)
    assert done.returncode == 0 and b"warning" not in done.stderr, done.stderr.decode()


def check(bin_dir, folder, seed):
    """Gives the ops before and after, and how many runs fail."""
    made, (before, after, again) = Generator(seed), (folder / f"{name}.pb" for name in ("before", "after", "again"))
    before.write_bytes(made.graph.SerializeToString(deterministic=True))
    optimize(bin_dir, before, after, made)
    graphs = [oracle.read_graph(path) for path in (before, after)]
    want, got = (outcomes(graph, made, seed) for graph in graphs)
    assert all(it == "assertion" or isinstance(it, tuple) for it in want), f"the graph is faulty: {want}"
    assert got == want
    optimize(bin_dir, after, again, made)
    assert again.read_bytes() == after.read_bytes(), "a second run changes the result"
    return *(oracle.count_nodes(graph)[1] for graph in graphs), want.count("assertion")


def test_random_control_flow_does_what_it_did(bin_dir, tmp_path):
    counts, failures = [], []
    for seed in SEEDS:
        try:
            counts.append(check(bin_dir, tmp_path, seed))
        except (AssertionError, ValueError, tf.errors.OpError) as error:
            failures.append(f"seed {seed}: {str(error)[:300]}")
    assert not failures, "\n".join(failures)
    before, after, failed_runs = map(sum, zip(*counts, strict=True))
    assert after < 0.6 * before
    assert failed_runs > 0
