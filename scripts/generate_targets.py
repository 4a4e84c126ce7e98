"""Derives the built-in profiles of `--target` from their consumers' own op lists.

    generate_targets.py tf1.15 PYTHON   # an interpreter that has TensorFlow 1.15
    generate_targets.py opencv SOURCE   # the folder of OpenCV 4's source

Only facts are taken: the names of ops and attrs, and the values that attrs may have.
"""

from __future__ import annotations

import argparse
import base64
import json
import re
import subprocess
from pathlib import Path
from typing import TypeAlias

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2

ROOT = Path(__file__).resolve().parent.parent

# For each op, what the profile says of its attrs and inputs, as YAML.
Ops: TypeAlias = dict[str, dict[str, str]]
# For each attr that a kernel limits, the numbers of its dtypes.
Kernel: TypeAlias = dict[str, list[int]]

ASK_TENSORFLOW_1 = """
import base64, json, tensorflow as tf
from tensorflow.python import pywrap_tensorflow as c_api
from tensorflow.python.framework import kernels
print(json.dumps({
    "version": tf.__version__,
    "graph_version": tf.GRAPH_DEF_VERSION,
    "ops": base64.b64encode(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).decode(),
    "kernels": [
        [k.op, k.device_type, {c.name: list(c.allowed_values.list.type) for c in k.constraint}]
        for k in kernels.get_all_registered_kernels().kernel
        if "XLA" not in k.device_type and not k.label
    ],
}))
"""

# What the CPU kernels of TensorFlow 1.15 reject only at run time, and those of TensorFlow 2 support.
TENSORFLOW_1_LIMITS: Ops = {
    **dict.fromkeys(["ArgMax", "ArgMin"], {"input": "{rank: [1, 2, 3, 4, 5]}"}),
    "BiasAdd": {"value": "{rank: [2, 3, 4, 5]}"},
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], {"data_format": "[NHWC]"}),
    **dict.fromkeys(["Slice", "StridedSlice"], {"input": "{rank: [0, 1, 2, 3, 4, 5, 6, 7]}"}),
}

# OpenCV's importer has no signatures. These are the attrs that it reads without TensorFlow's defaults...
OPENCV_READS = {"alpha", "axis", "beta", "bias", "data_format", "depth_radius", "end_mask", "epsilon"}
# ...the values that it assumes, whatever a node says...
OPENCV_ASSUMES = {
    "adj_x": "[false]",
    "adj_y": "[false]",
    "dilations": "[[1, 1, 1, 1], [1, 1, 1, 1, 1]]",
    "ellipsis_mask": "[0]",
    "is_training": "[false]",
    "new_axis_mask": "[0]",
    "shrink_axis_mask": "[0]",
    "squeeze_dims": "[[1, 2]]",
    "transpose_a": "[false]",
    "transpose_b": "[false]",
}
# ...the inputs that must be constants at load time...
OPENCV_CONSTANT_INPUTS = {
    *("axis", "begin", "bias", "block_shape", "clip_value_max", "clip_value_min", "concat_dim", "crop_size", "crops"),
    *("dim", "dimension", "end", "filter", "input_sizes", "max_range", "mean", "min_range", "offset", "paddings"),
    *("perm", "reduction_indices", "scale", "shape", "size", "split_dim", "strides", "variance"),
}
# ...and the rest of what it gets wrong or refuses. An empty entry is an op that it handles outside its dispatch table.
OPENCV_LIMITS: Ops = {
    "BatchToSpaceND": {},
    "Const": {"dtype": "[float32, float16, int32, quint8]"},
    "Dequantize": {"input": "constant", "T": "[quint8]", "mode": "[MIN_FIRST]", "axis": "[-1]"},
    "Identity": {"T": "required"},
    "MatMul": {"a": "computed"},
    "MirrorPad": {"mode": "[REFLECT]"},
    "PlaceholderWithDefault": {},
    "RealDiv": {"x": "computed"},
    "Softmax": {"logits": "{rank: [1, 2, 3]}"},
    "Sub": {"x": "computed"},
}


def current_ops() -> dict[str, op_def_pb2.OpDef]:
    table = text_format.Parse((ROOT / "optimizer/ir/ops.pbtxt").read_text(), op_def_pb2.OpList())
    return {op.name: op for op in table.op}


def allowed_values(attr: op_def_pb2.OpDef.AttrDef) -> list[str]:
    values = attr.allowed_values.list
    return sorted([tf.as_dtype(dtype).name for dtype in values.type] + [text.decode() for text in values.s])


def runnable_values(attr: op_def_pb2.OpDef.AttrDef, kernels: list[Kernel]) -> list[str]:
    """The values that the signature allows and some kernel takes; empty if there is no limit."""
    allowed = allowed_values(attr)
    if not all(attr.name in kernel for kernel in kernels):
        return allowed
    taken = {tf.as_dtype(dtype).name for kernel in kernels for dtype in kernel[attr.name]}
    return sorted(taken.intersection(allowed or taken))


def older_limits(old: op_def_pb2.OpDef, new: op_def_pb2.OpDef, kernels: list[Kernel]) -> dict[str, str]:
    known = {attr.name: attr for attr in old.attr}
    limits = {}
    for attr in new.attr:
        was = known.get(attr.name)
        if was is None:
            limits[attr.name] = "unknown"
        elif (values := runnable_values(was, kernels)) and values != allowed_values(attr):
            limits[attr.name] = f"[{', '.join(values)}]"
        elif attr.HasField("default_value") and attr.default_value != was.default_value:
            limits[attr.name] = "required"
    return limits | TENSORFLOW_1_LIMITS.get(old.name, {})


def tensorflow_1(python: Path) -> tuple[str, list[str], Ops]:
    answer = json.loads(subprocess.run([python, "-c", ASK_TENSORFLOW_1], capture_output=True, check=True).stdout)
    listed = op_def_pb2.OpList.FromString(base64.b64decode(answer["ops"])).op
    on_cpu: dict[str, list[Kernel]] = {}
    elsewhere: dict[str, list[Kernel]] = {}
    for name, device, kernel in answer["kernels"]:
        (on_cpu if device in ("CPU", "DEFAULT") else elsewhere).setdefault(name, []).append(kernel)
    current, kernels = current_ops(), elsewhere | on_cpu
    ops = {op.name: older_limits(op, current.get(op.name, op), kernels[op.name]) for op in listed if op.name in kernels}
    return f"TensorFlow {answer['version']}", [f"graph_version: {answer['graph_version']}"], ops


def opencv_limits(op: op_def_pb2.OpDef) -> dict[str, str]:
    limits = {arg.name: "constant" for arg in op.input_arg if arg.name in OPENCV_CONSTANT_INPUTS}
    for attr in op.attr:
        if attr.name == "T":
            limits["T"] = "[float32, float16]"
        elif attr.name in OPENCV_ASSUMES:
            limits[attr.name] = OPENCV_ASSUMES[attr.name]
        elif attr.name in OPENCV_READS and attr.HasField("default_value"):
            limits[attr.name] = "required"
    return limits | OPENCV_LIMITS.get(op.name, {})


def opencv(source: Path) -> tuple[str, list[str], Ops]:
    def found(pattern: str, file: str) -> list[str]:
        return re.findall(pattern, (source / "modules" / file).read_text())

    version = found(r"#define CV_VERSION_(?:MAJOR|MINOR) +(\d+)", "core/include/opencv2/core/version.hpp")
    parsed = found(r'dispatch\["(\w+)"\]', "dnn/src/tensorflow/tf_importer.cpp")
    current = current_ops()

    # Any other node becomes the layer of its op's name, which is correct if there are no attrs to translate.
    def is_plain_function(op: op_def_pb2.OpDef) -> bool:
        return len(op.input_arg) == 1 and [attr.name for attr in op.attr] == ["T"]

    layers = found(r"CV_DNN_REGISTER_LAYER_CLASS\((\w+),", "dnn/src/init.cpp")
    functions = [name for name in layers if name in current and is_plain_function(current[name])]
    ops = {name: opencv_limits(current[name]) for name in [*parsed, *functions, *OPENCV_LIMITS] if name in current}
    return f"OpenCV {'.'.join(version)}", ["dense_constants: true"], ops


def main() -> None:
    derive = {"tf1.15": tensorflow_1, "opencv": opencv}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=derive)
    parser.add_argument("consumer", type=Path)
    arguments = parser.parse_args()
    consumer, settings, ops = derive[arguments.target](arguments.consumer)
    lines = [f"# Generated by scripts/generate_targets.py from {consumer}. Do not edit.", "version: 1", *settings]
    lines.append("ops:")
    for name, limits in sorted(ops.items()):
        entries = ", ".join(f"{key}: {limit}" for key, limit in limits.items())
        lines.append(f"  - {name}: {{{entries}}}" if limits else f"  - {name}")
    (ROOT / f"optimizer/target/profiles/{arguments.target}.yaml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
