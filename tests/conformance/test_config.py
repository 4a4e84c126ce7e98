"""A config means the same in every form that TensorFlow writes it in."""

import subprocess

import pytest
from executables import BIN_DIR
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf.config_pb2 import ConfigProto, GraphOptions
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig

GRAPLINE = BIN_DIR / "grapline"

FORMS = {
    "binary": lambda message: message.SerializeToString(),
    "text": lambda message: text_format.MessageToString(message).encode(),
    "one line": lambda message: text_format.MessageToString(
        message, as_one_line=True, use_short_repeated_primitives=True, pointy_brackets=True
    ).encode(),
    "JSON": lambda message: json_format.MessageToJson(message).encode(),
    "JSON with numbers": lambda message: json_format.MessageToJson(
        message, preserving_proto_field_name=True, use_integers_for_enums=True
    ).encode(),
}

NESTED = r"""
    optimizers: ["constfold", "pruning", "constfold"]
    auto_parallel { enable: true num_replicas: 2 }
    scoped_allocator_opts { enable_op: "CollectiveReduce" }
    inter_optimizer_verifier_config { structure_verifier: ON verification_timeout_in_ms: 5000000000 }
    post_optimization_verifier_config { structure_verifier: OFF }
    custom_optimizers {
      name: "dependency"
      parameter_map { key: "text" value { s: "caf\303\251" } }
      parameter_map { key: "bytes" value { s: "\377\000" } }
      parameter_map { key: "zero" value { i: 0 } }
      parameter_map { key: "floats" value { list { f: [0.1, -inf, 3.4028235e38] } } }
      parameter_map { key: "type" value { type: DT_BFLOAT16 } }
      parameter_map { key: "shape" value { shape { dim { size: -1 } } } }
      parameter_map { key: "tensor" value { tensor { dtype: DT_INT32 tensor_content: "\001\000\000\000" } } }
      parameter_map { key: "func" value { func { name: "f" attr { key: "b" value { b: false } } } } }
    }
"""


def scalar_settings():
    """Each scalar field of TensorFlow's own RewriterConfig, with a value and the line that prints it."""
    for field in RewriterConfig.DESCRIPTOR.fields:
        if field.enum_type:
            value = field.enum_type.values[1 + field.number % 2]
            yield field.name, value.number, f"{field.name}: {value.name}"
        elif not field.message_type and not field.is_repeated:
            value = {field.TYPE_BOOL: True, field.TYPE_STRING: "scope/"}.get(field.type, -3)
            yield field.name, value, f"{field.name}: {str(value).lower()}"


def printed(config):
    command = [GRAPLINE, "optimize", "--print-config", "--config", "-"]
    result = subprocess.run(command, input=config, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def printed_in_every_form(config):
    options = GraphOptions(rewrite_options=config)
    messages = [config, options, ConfigProto(graph_options=options, allow_soft_placement=True)]
    expected = printed(config.SerializeToString())
    for message in messages:
        for form, write in FORMS.items():
            assert printed(write(message)) == expected, f"{type(message).__name__} as {form}"
    assert printed(expected.encode()) == expected
    return expected.splitlines()


@pytest.mark.parametrize(("field", "value", "line"), list(scalar_settings()))
def test_a_field_alone(field, value, line):
    assert line in printed_in_every_form(RewriterConfig(**{field: value}))


def test_all_fields_together():
    config = text_format.Parse(NESTED, RewriterConfig(**{field: value for field, value, _ in scalar_settings()}))
    assert len(config.ListFields()) == len(RewriterConfig.DESCRIPTOR.fields)
    lines = {line.strip() for line in printed_in_every_form(config)}
    assert lines >= {line for _, _, line in scalar_settings()}
    assert lines >= {"s: café", "base64: /wA=", "i: 0", "- 0.1", "- -.inf", "verification_timeout_in_ms: 5000000000"}


def test_an_empty_config_is_the_default():
    assert "constant_folding: DEFAULT" in printed_in_every_form(RewriterConfig())
