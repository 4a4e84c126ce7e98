"""The keywords of each function, for type checkers and editors. `docs/command-line.md` describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._models import Model, Pathlike

Names: TypeAlias = "str | Sequence[str]"
Paths: TypeAlias = "Pathlike | Sequence[Pathlike]"
Pairs: TypeAlias = "str | Sequence[str] | Mapping[str, Any]"
Inputs: TypeAlias = "Pathlike | Mapping[str, Any] | Sequence[Pathlike | Mapping[str, Any]] | Any"


class ReadFlags(TypedDict, total=False):
    op_defs: Paths
    tags: Names
    signature: Names


class _WeightFlags(ReadFlags, total=False):
    fetch: Names
    checkpoint: Pathlike


class _EngineFlags(_WeightFlags, total=False):
    seed: int
    init: Names
    tensorflow: Pathlike
    plugin: Paths
    plugin_timeout: float


class RunFlags(_EngineFlags, total=False):
    save_inputs: Pathlike


class _RewriteFlags(TypedDict, total=False):
    feed: Names
    rules: Paths
    numerics: Literal["exact", "safe", "fast"]


class VerifyFlags(_EngineFlags, _RewriteFlags, total=False):
    inputs: Inputs
    runs: int
    rtol: float
    atol: float
    outputs_only: bool


class _PipelineFlags(_RewriteFlags, total=False):
    keep: Names
    config: Pathlike
    set: Pairs
    passes: Names
    skip: Names
    fixed_batch: bool
    keep_going: bool
    target: Pathlike
    report: Paths
    deny_warnings: bool


class CheckFlags(_WeightFlags, _PipelineFlags, total=False):
    policy: Pathlike
    ban: Names
    max_ops: int
    max_bytes: int | str
    optimized: bool
    baseline: Model
    compatible: bool
    max_growth: str


class OptimizeFlags(VerifyFlags, _PipelineFlags, total=False):
    format: Literal["pb", "pbtxt", "meta", "meta-text", "saved-model", "saved-model-text"]
    threads: int
    freeze: bool
    embed_weights: bool
    warm_up: bool
    bind: Pairs
    input: Pairs
    rename: Pairs
    clear_devices: bool
    set_device: str
    strip_default_attrs: bool
    strip_debug_info: bool
    store_weights: Literal["float16", "int8"]
    precision: Literal["int8", "bfloat16", "float16"]
    max_error: float
    keep_float: Names
    device: str
    plugin_option: Pairs
    dry_run: bool
    verify: bool
    bench: bool
    explain: Names
    dump_dir: Pathlike
    stop_after: int
