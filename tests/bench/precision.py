"""Compares `--precision` with ONNX Runtime on the models of `hub_models.py`: speed, and accuracy on other sentences.

Every engine has one thread. They take turns, and the times are CPU times. The 200 sentences are put together from
phrases, and are not among the inputs that grapline measures its error on.
"""

from __future__ import annotations

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "judge"))

import numpy as np
import tensorflow.compat.v1 as tf1
from case import Case, find_cases
from transformers import AutoTokenizer

Feeds = dict[str, np.ndarray]
Engine = Callable[[Feeds], np.ndarray]

SUBJECTS = "The plot|Her second novel|This hotel|The soundtrack|Our guide|The new phone|Dinner|The last act".split("|")
VERDICTS = (
    "was a delight|felt tired and slow|is better than I feared|never quite works|left us cold|deserves every prize|"
    "is a waste of money|has a quiet charm|could have been worse|surprised nobody"
).split("|")
ENDINGS = ".| from start to finish.|, although the price is high.|, and I would tell my friends so.| this year.".split(
    "|"
)


def sentences() -> list[str]:
    every = [f"{a} {b}{c}" for a, b, c in itertools.product(SUBJECTS, VERDICTS, ENDINGS)]
    return random.Random(0).sample(every, 200)


def in_tensorflow(model: Path) -> Engine:
    config = tf1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    session = tf1.Session(graph=tf1.Graph(), config=config)
    with session.graph.as_default():
        signature = tf1.saved_model.loader.load(session, ["serve"], str(model)).signature_def["serving_default"]
    (output,) = signature.outputs.values()
    return lambda feeds: session.run(output.name, {signature.inputs[key].name: x for key, x in feeds.items()})


def replace_erfc(path: Path) -> None:
    """tf2onnx leaves the Erfc of a GELU, which ONNX does not have."""
    import onnx

    model, nodes = onnx.load(path), []
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(1, np.float32), "erfc_one"))
    for node in model.graph.node:
        if node.op_type == "Erfc":
            nodes.append(onnx.helper.make_node("Erf", node.input, [f"{node.name}/erf"]))
            node = onnx.helper.make_node("Sub", ["erfc_one", f"{node.name}/erf"], node.output)
        nodes.append(node)
    model.graph.CopyFrom(
        onnx.helper.make_graph(nodes, "model", model.graph.input, model.graph.output, model.graph.initializer)
    )
    onnx.save(model, path)


def in_onnx_runtime(model: Path, scratch: Path) -> dict[str, Engine]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    wide, narrow = scratch / "float32.onnx", scratch / "int8.onnx"
    flags = ["--saved-model", str(model), "--signature_def=serving_default", "--opset=17", "--output", str(wide)]
    subprocess.run([sys.executable, "-m", "tf2onnx.convert", *flags], check=True, capture_output=True)
    replace_erfc(wide)
    quantize_dynamic(wide, narrow)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def engine(path: Path) -> Engine:
        session = onnxruntime.InferenceSession(path, options)
        return lambda feeds: session.run(None, feeds)[0]

    return {f"ONNX Runtime {path.stem}": engine(path) for path in (wide, narrow)}


def seconds(engine: Engine, feeds: Feeds) -> float:
    engine(feeds)
    count, start = 0, time.process_time()
    while (spent := time.process_time() - start) < 0.1:
        engine(feeds)
        count += 1
    return spent / count


def compare(case: Case, engines: dict[str, Engine]) -> None:
    tokenizer, original = AutoTokenizer.from_pretrained(case.spec["source"]), in_tensorflow(case.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = sentences()
    encoded = [tokenizer(texts[at : at + 20], padding=True) for at in range(0, len(texts), 20)]
    batches = [{key: np.array(batch[key], np.int32) for key in case.runs()[0]} for batch in encoded]

    def rows(engine: Engine) -> np.ndarray:
        """One for each sentence: a language model's is its prediction after four tokens."""
        results = [engine(batch) for batch in batches]
        return np.concatenate([result[:, 3] if result.ndim == 3 else result for result in results])

    want = rows(original)
    for name, engine in engines.items():
        gains = [median(seconds(original, run) / seconds(engine, run) for _ in range(7)) for run in case.runs()]
        got = rows(engine)
        cosine = np.mean((want * got).sum(1) / np.linalg.norm(want, axis=1) / np.linalg.norm(got, axis=1))
        error, agreement = np.abs(want - got).max() / np.abs(want).max(), np.mean(want.argmax(1) == got.argmax(1))
        cells = [case.name, name, f"{geometric_mean(gains):.2f}", f"{error:.3f}", f"{cosine:.4f}", f"{agreement:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, searched for case.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/grapline"), help="the grapline executable")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--no-peer", action="store_true", help="leave out ONNX Runtime")
    args = parser.parse_args()
    print("| Model | Engine | Times as fast | Error | Mean cosine | Same top class |\n|" + " --- |" * 6)
    for case in find_cases(args.cases):
        with tempfile.TemporaryDirectory() as scratch:
            output, flags = Path(scratch, "output"), ["--freeze", f"--precision={args.precision}", "--quiet"]
            subprocess.run([args.bin, "optimize", case.model, "-o", output, *flags], check=True)
            peers = {} if args.no_peer else in_onnx_runtime(case.model, Path(scratch))
            compare(case, {f"grapline {args.precision}": in_tensorflow(output), **peers})


if __name__ == "__main__":
    main()
