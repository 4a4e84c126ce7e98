"""One call of the native module, which takes paths and JSON."""

from __future__ import annotations

import functools
import json
import math
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from . import _native
from ._arrays import save_inputs
from ._models import Model, encoded, is_path


class Error(Exception):
    """Why a call failed."""

    __module__ = "grapline"

    def __init__(self, message: str, exit_code: int = 2, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        """The command's: 1 for a finding, 2 for bad input, 3 for a failed pass, 4 for a model that cannot be run."""
        self.report = report
        """The call's report, as far as it got."""


class ModelWarning(UserWarning):
    """What the command prints as a warning."""

    __module__ = "grapline"


class Call:
    """Has a temporary folder for the models and arrays that are given in memory."""

    def __init__(self, command: str) -> None:
        self.command = command
        self.folder = Path(tempfile.mkdtemp(prefix="grapline-"))

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def path_of(self, model: Model, name: str = "the model") -> str:
        """Messages call a model that is in memory by `name`."""
        if is_path(model):
            path = os.fspath(model)
            # On the command line, a dash is a standard stream.
            return os.path.join(".", path) if path == "-" else path
        data = encoded(model)
        if data is None:
            raise Error(f"a model is a path, bytes, a GraphDef or a MetaGraphDef, not a {type(model).__name__}")
        file = self.folder / name
        file.write_bytes(data)
        return str(file)

    def run(self, operands: list[str], flags: Mapping[str, Any], report_file: Path | None = None) -> dict[str, Any]:
        """Returns the command's JSON."""
        find_plugin_host()
        options = dict(flags)
        if options.get("inputs") is not None:
            try:
                options["inputs"] = save_inputs(options["inputs"], self.folder)
            except ValueError as error:
                raise Error(f"`inputs` cannot be used: {error}") from None
        text = json.dumps({key: plain(key, value) for key, value in options.items()})
        document, messages, failure = _native.call(self.command, operands, text)
        if report_file and report_file.exists():
            document = report_file.read_text(encoding="utf-8")
        report = json.loads(document) if document else {}
        for message in messages if self.command != "check" else report.get("warnings", []):
            warnings.warn(self.without_folder(message), ModelWarning, stacklevel=3)
        if failure:
            findings = "".join(f"\n  {finding['message']}" for finding in report.get("findings", [])[:10])
            raise Error(self.without_folder(failure[1] + findings), failure[0], report or None)
        return report

    def format_of(self, path: str) -> str | None:
        """`None` for a file that cannot be read, which the call itself then reports."""
        document, _, _ = _native.call("inspect", [path], "{}")
        return json.loads(document)["format"] if document else None

    def without_folder(self, message: str) -> str:
        return message.replace(f"{self.folder}{os.sep}", "")


def listed(value: Any) -> list[Any]:
    return [] if value is None else [value] if is_path(value) else list(value)


def plain(key: str, value: Any) -> Any:
    """The value as JSON can hold it."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return plain(key, value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(key, each) for name, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(key, each) for each in value]
    raise Error(f"`{key}` does not take a {type(value).__name__}")


@functools.cache
def find_plugin_host() -> None:
    """Plugins run in the executable of the same wheel, which need not be on the PATH."""
    files = [file for found in metadata.distributions(name="grapline") for file in found.files or []]
    installed = (str(file.locate()) for file in files if file.name == "grapline")
    _native.set_plugin_host(next(filter(os.path.isfile, installed), "grapline"))
