"""Saves the gradients of SavedModels' signatures, as a program that goes on training them would compute them.

Usage: FOLDER TAGS [PLUGIN]... FOLDER holds the models `0` and `1`, and for each call an `inputs-N.npz`, whose array
`.signature` names the signature. For each model and call this writes `gradients-MODEL-N.npz`. If TensorFlow raises,
that file has only the array `.error`.
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def trainable_variables(model: Any) -> dict[str, Any]:
    """By name, which several may share."""
    counts: Counter[str] = Counter()
    variables = {}
    for child in tf.train.TrackableView(model).descendants():
        if isinstance(child, tf.Variable) and child.trainable and child.dtype.is_floating:
            counts[child.name] += 1
            variables[f"variable {child.name}" + "'" * (counts[child.name] - 1)] = child
    return variables


def gradients(model: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    function = model.signatures[arrays.pop(".signature").item().decode()]
    specs = function.structured_input_signature[1]
    inputs = {key: tf.cast(value, specs[key].dtype) if value.dtype.kind == "f" else tf.constant(value, specs[key].dtype)
              for key, value in arrays.items()}  # fmt: skip
    sources = trainable_variables(model) | {f"input {key}": x for key, x in inputs.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(list(sources.values()))
        outputs = [y for y in tf.nest.flatten(function(**inputs), expand_composites=True) if y.dtype.is_floating]
    # With equal weights, the gradient of a softmax would be 0.
    random = np.random.default_rng(0)
    weights = [tf.cast(random.uniform(0.5, 1.5, y.shape), y.dtype) for y in outputs]
    found = tape.gradient(outputs, sources, weights, unconnected_gradients="zero") if outputs and sources else {}
    dense = {name: tf.convert_to_tensor(gradient) for name, gradient in found.items()}
    return {name: (tf.cast(it, tf.float32) if it.dtype.size < 4 else it).numpy() for name, it in dense.items()}


def main(folder: Path, tags: list[str], plugins: list[str]) -> None:
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    for plugin in plugins:
        tf.load_library(plugin)
    for side in "01":
        model = None
        for inputs in sorted(folder.glob("inputs-*.npz")):
            try:
                model = tf.saved_model.load(str(folder / side), tags) if model is None else model
                arrays = gradients(model, dict(np.load(inputs)))
            except Exception as error:
                lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
                arrays = {".error": np.array(f"{type(error).__name__}: {lines[-1][:300]}")}
            np.savez(folder / inputs.name.replace("inputs", f"gradients-{side}"), **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [tag for tag in sys.argv[2].split(",") if tag], sys.argv[3:])
