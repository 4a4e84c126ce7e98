"""The kinds of model that the functions take and return."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

if TYPE_CHECKING:
    from ._call import Call


class Message(Protocol):
    """A `GraphDef` or a `MetaGraphDef`."""

    def SerializeToString(self) -> bytes: ...


Pathlike: TypeAlias = "str | os.PathLike[str]"
Model: TypeAlias = "str | os.PathLike[str] | bytes | Message"

# The formats of each message: binary, and text.
FORMATS = {"GraphDef": ("pb", "pbtxt"), "MetaGraphDef": ("meta", "meta-text")}
FILE_NAMES = {"pb": "model.pb", "pbtxt": "model.pbtxt", "meta": "model.meta", "meta-text": "model.meta.pbtxt"}


def is_path(value: object) -> TypeGuard[Pathlike]:
    return isinstance(value, str | os.PathLike)


def encoded(model: Any) -> bytes | None:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    return model.SerializeToString(deterministic=True) if type(model).__name__ in FORMATS else None


def default_output(model: Model, source: str, format: str | None, call: Call) -> tuple[Path, str]:
    """A temporary path, and the format: the input's, unless one is given."""
    if format is None and "://" in source:
        format = {".pb": "pb", ".pbtxt": "pbtxt", ".meta": "meta"}.get(Path(source).suffix, "saved-model")
    elif format is None:
        format = "saved-model" if os.path.isdir(source) else FORMATS.get(type(model).__name__, (None,))[0]
    format = format or call.format_of(source) or "pb"
    folder = call.folder
    if is_path(model) or format not in FILE_NAMES:
        folder = Path(tempfile.mkdtemp(prefix="grapline-"))
        atexit.register(remove_own, folder, os.getpid())
    return folder / FILE_NAMES.get(format, "model"), format


def remove_own(folder: Path, owner: int) -> None:
    """A forked child runs its parent's exit handlers too."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def model_like(given: Any, output: Pathlike, format: str) -> Any:
    """The output as the same kind as `given`, or as its path if that kind cannot hold it."""
    path = os.fspath(output)
    if isinstance(given, str) or "://" in path:
        return path
    if is_path(given) or format not in FILE_NAMES:
        return Path(path)
    data = Path(path).read_bytes()
    formats = FORMATS.get(type(given).__name__)
    if formats is None:
        return data
    if format == formats[1]:
        from google.protobuf import text_format

        return text_format.Parse(data, type(given)())
    return type(given).FromString(data) if format == formats[0] else Path(path)
