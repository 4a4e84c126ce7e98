"""Optimizes TensorFlow models without TensorFlow.

Each function is the `grapline` command of its name, and each of that command's flags is a keyword: `--fixed-batch` is
`fixed_batch=True`. A model is a path, an `s3://` or `gs://` URL, bytes, or a `GraphDef` or `MetaGraphDef`.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import _native
from ._arrays import load_arrays
from ._call import Call, Error, ModelWarning, listed
from ._models import Message, Model, Pathlike, default_output, model_like

if TYPE_CHECKING:
    import numpy
    from typing_extensions import Unpack

    from ._flags import CheckFlags, Inputs, OptimizeFlags, ReadFlags, RunFlags, VerifyFlags

__all__ = ["Error", "Message", "ModelWarning", "Result", "check", "diff", "inspect", "optimize", "run", "verify"]
__version__: str = _native.VERSION

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Result(Generic[M]):
    model: M
    """The optimized model, of the same kind as the one that was given. After `dry_run`, it is `None`."""
    report: dict[str, Any]
    """What `--report` writes as JSON."""


def optimize(model: M, output: Pathlike | None = None, **flags: Unpack[OptimizeFlags]) -> Result[M]:
    """Rewrites a model into a faster one that computes the same results.

    Without an `output`, a path's result goes to a temporary folder, which lasts until the interpreter exits.
    """
    with Call("optimize") as call:
        source, report = call.path_of(model), call.folder / "report.json"
        options: dict[str, Any] = {
            **flags,
            "output": output and call.path_of(output),
            "report": [*listed(flags.get("report")), report],
        }
        if output is None and not flags.get("dry_run"):
            options["output"], options["format"] = default_output(model, source, flags.get("format"), call)
        call.run([source], options, report_file=report)
        document = json.loads(report.read_text(encoding="utf-8"))
        written = (
            model_like(model, options["output"], document["output"]["format"]) if document["output_written"] else None
        )
        return Result(cast("M", written), document)


def verify(before: Model, after: Model, **flags: Unpack[VerifyFlags]) -> dict[str, Any]:
    """Checks that two models compute the same results, and raises `Error` unless they do."""
    with Call("verify") as call:
        return call.run([call.path_of(before, "the first model"), call.path_of(after, "the second model")], flags)


def inspect(model: Model, **flags: Unpack[ReadFlags]) -> dict[str, Any]:
    """Lists a model's signatures, inputs, likely outputs, ops, parameters, devices and functions."""
    with Call("inspect") as call:
        return call.run([call.path_of(model)], flags)


def diff(before: Model, after: Model, **flags: Unpack[ReadFlags]) -> dict[str, Any]:
    """Shows how two models differ. Its `differences` is empty if they do not."""
    with Call("diff") as call:
        return call.run([call.path_of(before, "the first model"), call.path_of(after, "the second model")], flags)


def check(model: Model, **flags: Unpack[CheckFlags]) -> dict[str, Any]:
    """Validates a model, checks it against a policy and a baseline, and raises `Error` if there are findings."""
    with Call("check") as call:
        baseline = flags.get("baseline")
        options = {**flags, "baseline": None if baseline is None else call.path_of(baseline, "the baseline")}
        return call.run([call.path_of(model)], options)


def run(model: Model, inputs: Inputs | None = None, **flags: Unpack[RunFlags]) -> dict[str, numpy.ndarray[Any, Any]]:
    """Runs a model once, and returns each output by name. Inputs that are not given get random values."""
    with Call("run") as call:
        if "output" in flags:
            raise Error("`run` has no `output`; it returns the arrays")
        outputs = call.folder / "outputs.npz"
        call.run([call.path_of(model)], {**flags, "inputs": inputs, "output": outputs})
        return load_arrays(outputs)
