"""NumPy arrays to and from `.npz` files. NumPy is imported only once there is an array."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# NumPy drops the zeros at the end of a string. An array whose name has this added gives the true lengths.
LENGTHS = ":lengths"


def save_inputs(inputs: Any, folder: Path) -> list[str]:
    """Takes a path, an array for the only input, a dict of arrays, or a list of paths and dicts."""
    paths = []
    is_list = isinstance(inputs, list | tuple) and all(isinstance(it, str | os.PathLike | Mapping) for it in inputs)
    for number, each in enumerate(inputs if is_list else [inputs]):
        if isinstance(each, str | os.PathLike):
            paths.append(os.fspath(each))
            continue
        import numpy

        paths.append(str(folder / f"inputs[{number}]"))
        if isinstance(each, Mapping):
            with zipfile.ZipFile(paths[-1], "w") as archive:
                for name, value in each.items():
                    for suffix, array in stored(value).items():
                        with archive.open(f"{name}{suffix}.npy", "w", force_zip64=True) as file:
                            numpy.save(file, array)
        elif LENGTHS in (arrays := stored(each)):
            raise ValueError("a string ends in a zero byte; give it in a dict, under its input's name")
        else:
            with open(paths[-1], "wb") as file:
                numpy.save(file, arrays[""])
    return paths


def stored(value: Any) -> dict[str, Any]:
    """The arrays that stand for a value, by the suffix of their names."""
    import numpy

    array = numpy.asarray(value)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return {"": array.astype(numpy.float32)}
    if array.dtype.kind not in "OSU":
        return {"": array}
    texts = list(numpy.asarray(value, dtype=object).flat)
    if not all(isinstance(text, str | bytes) for text in texts):
        raise ValueError("an array of objects may hold only str and bytes")
    strings = [text.encode() if isinstance(text, str) else text for text in texts]
    arrays = {"": numpy.array(strings, dtype=bytes).reshape(array.shape)}
    if any(string.endswith(b"\0") for string in strings):
        arrays[LENGTHS] = numpy.array([len(string) for string in strings]).reshape(array.shape)
    return arrays


def load_arrays(path: Path) -> dict[str, Any]:
    """Strings come as `bytes` objects, as from TensorFlow."""
    import numpy

    with numpy.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files}
    for name in [name for name, array in arrays.items() if array.dtype.kind == "S"]:
        strings = arrays[name] = arrays[name].astype(object)
        for index, length in numpy.ndenumerate(arrays.pop(name + LENGTHS, [])):
            strings[index] = strings[index].ljust(length, b"\0")
    return arrays
