"""Writes the shapes of graph that make optimizers quadratic, at any size. Each has one output, `y`.

The messages are put together by hand, since TensorFlow would take minutes to build a million nodes.
"""

from __future__ import annotations

import argparse
import random
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

FLOAT, BOOL = 1, 10
WIDTH = 8


def varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes(digits) + bytes([number])


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def attr(name: str, value: bytes) -> bytes:
    return field(5, field(1, name) + field(2, value))


def shape(*sizes: int) -> bytes:
    return b"".join(field(2, field(1, size)) for size in sizes)


OF_FLOATS = attr("T", field(6, FLOAT))
VERSIONS = field(4, field(1, 2000))


def node_def(name: str, op: str, inputs: Iterable[str] = (), attrs: bytes = OF_FLOATS) -> bytes:
    return field(1, name) + field(2, op) + b"".join(field(3, each) for each in inputs) + attrs


def node(name: str, op: str, inputs: Iterable[str] = (), attrs: bytes = OF_FLOATS) -> bytes:
    return field(1, node_def(name, op, inputs, attrs))


def placeholder(name: str, *sizes: int, dtype: int = FLOAT) -> bytes:
    return node(name, "Placeholder", attrs=attr("dtype", field(6, dtype)) + attr("shape", field(7, shape(*sizes))))


def constant_attrs(content: bytes, *sizes: int) -> bytes:
    tensor = field(1, FLOAT) + field(2, shape(*sizes)) + field(4, content)
    return attr("dtype", field(6, FLOAT)) + attr("value", field(8, tensor))


def vector(value: float) -> bytes:
    return constant_attrs(struct.pack("<f", value) * WIDTH, WIDTH)


def check(name: str, inputs: Iterable[str]) -> bytes:
    return node(name, "CheckNumerics", inputs, OF_FLOATS + attr("message", field(2, name)))


def total(inputs: list[str]) -> bytes:
    return node("y", "AddN", inputs, OF_FLOATS + attr("N", field(3, len(inputs))))


def chain(nodes: int) -> Iterator[bytes]:
    yield placeholder("n0", WIDTH)
    for i in range(1, nodes):
        yield node(f"n{i}", ("Tanh", "Identity", "Sin", "Neg", "Neg")[i % 5], [f"n{i - 1}"])
    yield node("y", "Identity", [f"n{nodes - 1}"])


def consumers(count: int) -> Iterator[bytes]:
    yield placeholder("x", WIDTH)
    yield node("hub", "Identity", ["x"])
    for i in range(count):
        yield node(f"c{i}", "Const", attrs=vector(i + 2))
        yield node(f"m{i}", "Mul", ["hub", f"c{i}"])
    yield total([f"m{i}" for i in range(count)])


def control_inputs(count: int) -> Iterator[bytes]:
    yield placeholder("x", WIDTH)
    for i in range(count):
        yield check(f"k{i}", ["x"])
        yield node(f"i{i}", "Identity", [f"k{i}"])
    yield node("group", "NoOp", [f"^i{i}" for i in range(count)], b"")
    yield node("y", "Tanh", ["x", "^group"])


def wide_outputs(count: int) -> Iterator[bytes]:
    yield placeholder("x", WIDTH)
    for i in range(count):
        yield check(f"k{i}", ["x"])
    types = attr("T", field(1, field(6, bytes([FLOAT]) * count)))
    yield node("all", "IdentityN", [f"k{i}" for i in range(count)], types)
    for i in range(count):
        yield node(f"t{i}", "Tanh", [f"all:{i}"])
    yield total([f"t{i}" for i in range(count)])


def functions(count: int) -> Iterator[bytes]:
    types = field(1, field(6, bytes([FLOAT])))
    yield placeholder("n0", WIDTH)
    for i in range(count):
        callee = attr("f", field(10, field(1, f"f{i}")))
        yield node(f"n{i + 1}", "PartitionedCall", [f"n{i}"], attr("Tin", types) + attr("Tout", types) + callee)
    yield node("y", "Identity", [f"n{count}"])
    library = []
    for i in range(count):
        ends = field(2, field(1, "a") + field(3, FLOAT)) + field(3, field(1, "r") + field(3, FLOAT))
        body = [
            node_def("c", "Const", attrs=vector(i + 2)),
            node_def("m", "Mul", ["a", "c:output:0"]),
            node_def("t", "Tanh", ["m:z:0"]),
            node_def("i", "Identity", ["t:y:0"]),
        ]
        parts = [field(1, field(1, f"f{i}") + ends), *(field(3, each) for each in body)]
        library.append(field(1, b"".join(parts) + field(4, field(1, "r") + field(2, "i:output:0"))))
    yield field(2, b"".join(library))


def equal_constants(count: int) -> Iterator[bytes]:
    yield placeholder("n0", WIDTH)
    for i in range(count):
        yield node(f"c{i}", "Const", attrs=vector(1.5))
        yield node(f"n{i + 1}", "Atan2", [f"n{i}", f"c{i}"])
    yield node("y", "Identity", [f"n{count}"])


def dense_controls(nodes: int) -> Iterator[bytes]:
    choices = random.Random(0)
    yield placeholder("x", WIDTH)
    for i in range(nodes):
        earlier = range(max(0, i - 200), i)
        yield check(f"k{i}", ["x", *(f"^k{j}" for j in choices.sample(earlier, min(len(earlier), 50)))])
    yield node("y", "Tanh", ["x", *(f"^k{i}" for i in range(max(0, nodes - 200), nodes))])


def waiting_chain(links: int) -> Iterator[bytes]:
    yield placeholder("x", WIDTH)
    yield node("w0", "NoOp", attrs=b"")
    for i in range(links):
        yield check(f"k{i}", ["x"])
        yield node(f"w{i + 1}", "NoOp", [f"^w{i}", f"^k{i}"], b"")
    yield node("y", "Tanh", ["x", f"^w{links}"])


def branches(count: int) -> Iterator[bytes]:
    yield placeholder("n0", WIDTH)
    yield placeholder("p", dtype=BOOL)
    for i in range(count):
        yield node(f"s{i}", "Switch", [f"n{i}", "p"])
        yield node(f"f{i}", "Sin", [f"s{i}"])
        yield node(f"t{i}", "Identity", [f"s{i}:1"])
        yield node(f"u{i}", "Tanh", [f"t{i}"])
        yield node(f"n{i + 1}", "Merge", [f"f{i}", f"u{i}"], OF_FLOATS + attr("N", field(3, 2)))
    yield node("y", "Identity", [f"n{count}"])


def weights(layers: int) -> Iterator[bytes]:
    side = 1024
    row = struct.pack(f"<{side}f", *(random.Random(i).uniform(-1, 1) for i in range(side)))
    yield placeholder("n0", 1, side)
    for i in range(layers):
        yield node(f"w{i}", "Const", attrs=constant_attrs(struct.pack("<f", i) + (row * side)[4:], side, side))
        yield node(f"r{i}", "Identity", [f"w{i}"])
        yield node(f"m{i}", "MatMul", [f"n{i}", f"r{i}"])
        yield node(f"n{i + 1}", "Tanh", [f"m{i}"])
    yield node("y", "Identity", [f"n{layers}"])


def text(steps: int) -> Iterator[bytes]:
    def spelled(name: str, op: str, inputs: list[str], attrs: dict[str, str]) -> bytes:
        lines = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{each}"' for each in inputs)]
        lines += [
            f'attr {{\n    key: "{key}"\n    value {{\n      {value}\n    }}\n  }}' for key, value in attrs.items()
        ]
        return ("node {\n" + "".join(f"  {line}\n" for line in lines) + "}\n").encode()

    floats, sizes = "type: DT_FLOAT", f"dim {{ size: {WIDTH} }}"
    yield spelled("n0", "Placeholder", [], {"dtype": floats, "shape": f"shape {{ {sizes} }}"})
    for i in range(steps):
        content = "".join(f"\\{byte:03o}" for byte in struct.pack(f"<{WIDTH}f", *range(i, i + WIDTH)))
        tensor = f'tensor {{ dtype: DT_FLOAT tensor_shape {{ {sizes} }} tensor_content: "{content}" }}'
        yield spelled(f"c{i}", "Const", [], {"dtype": floats, "value": tensor})
        yield spelled(f"r{i}", "Identity", [f"c{i}"], {"T": floats})
        yield spelled(f"n{i + 1}", "Atan2", [f"n{i}", f"r{i}"], {"T": floats})
    yield spelled("y", "Identity", [f"n{steps}"], {"T": floats})


@dataclass(frozen=True)
class Kind:
    pieces: Callable[[int], Iterator[bytes]]
    full_size: int
    about: str

    def write(self, path: Path, size: int) -> None:
        with path.open("wb") as file:
            file.writelines(self.pieces(size))
            file.write(b"versions { producer: 2000 }\n" if self.pieces is text else VERSIONS)


KINDS = {
    "chain": Kind(chain, 1_000_000, "A chain a million nodes deep"),
    "consumers": Kind(consumers, 100_000, "A node with 100,000 consumers"),
    "control-inputs": Kind(control_inputs, 100_000, "A node with 100,000 control inputs"),
    "wide-outputs": Kind(wide_outputs, 100_000, "A node with 100,000 outputs"),
    "functions": Kind(functions, 10_000, "10,000 functions"),
    "equal-constants": Kind(equal_constants, 100_000, "100,000 equal constants"),
    "dense-controls": Kind(dense_controls, 20_000, "20,000 nodes with 50 control inputs each"),
    "waiting-chain": Kind(waiting_chain, 100_000, "A chain of 100,000 `NoOp`s that each wait for a check"),
    "branches": Kind(branches, 50_000, "50,000 branches on one predicate"),
    "weights": Kind(weights, 490, "1.9 GiB of weights"),
    "text": Kind(text, 160_000, "100 MB of text"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("size", type=int)
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    KINDS[arguments.kind].write(arguments.file, arguments.size)
