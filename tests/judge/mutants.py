"""Small changes to a graph, each of which a verifier should notice unless it leaves the function as it is."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from oracle import tf, tf1  # first: it sets TensorFlow's environment

import numpy as np

from case import node_of

OPS = {"Relu": "Elu", "Relu6": "Selu", "Tanh": "Softsign", "Sigmoid": "Tanh", "AddV2": "Sub", "Sub": "AddV2"}
OPS |= {"Mul": "AddV2", "Rsqrt": "Sqrt", "Mean": "Max", "MaxPool": "AvgPool", "Erfc": "Erf", "Softmax": "LogSoftmax"}
COMPARISONS = {"Less": "LessEqual", "LessEqual": "Less", "Greater": "GreaterEqual", "GreaterEqual": "Greater"}
COMPARISONS |= {"Equal": "NotEqual", "NotEqual": "Equal", "Minimum": "Maximum", "Maximum": "Minimum"}
BOUNDED = {*COMPARISONS, "ClipByValue"}


@dataclass(frozen=True)
class Site:
    """A node, and the nodes of its graph or function by name."""

    node: tf1.NodeDef
    neighbours: dict[str, tf1.NodeDef]
    is_in_branch: bool


# Changes the site's graph, and says how. `None` if it does not apply there.
Mutation = Callable[[Site, random.Random], str | None]


@cache
def definition(op: str) -> Any:
    return tf.Graph().op_def_for_type(op)


def sites(graph: tf1.GraphDef, fetch: list[str]) -> list[Site]:
    """The nodes that the fetches need, and those of the functions that they reach."""
    top, needed, pending = {node.name: node for node in graph.node}, set(), [*map(node_of, fetch)]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending.extend(map(node_of, top[name].input))
    found = [Site(node, top, "cond" in node.name) for node in graph.node if node.name in needed]
    unreached = {function.signature.name: function for function in graph.library.function}
    for site in found:  # grows as functions are reached
        callees = [f.name for attr in site.node.attr.values() for f in (attr.func, *attr.list.func)]
        is_in_branch = site.is_in_branch or site.node.op.endswith(("If", "Case"))
        for function in (unreached.pop(name) for name in sorted({site.node.op, *callees}) if name in unreached):
            body = {node.name: node for node in function.node_def}
            found.extend(Site(node, body, is_in_branch) for node in function.node_def)
    return found


def swap_op(swaps: dict[str, str]) -> Mutation:
    def mutate(site: Site, _: random.Random) -> str | None:
        node, old = site.node, site.node.op
        if old not in swaps:
            return None
        allowed = next(attr for attr in definition(swaps[old]).attr if attr.name == "T").allowed_values
        if allowed.list.type and node.attr["T"].type not in allowed.list.type:
            return None
        node.op = swaps[old]
        if old == "MaxPool":
            node.attr.pop("explicit_paddings", None)
        return f"{old} to {node.op}"

    return mutate


def change_constant(node: tf1.NodeDef, change: Callable[[np.ndarray], np.ndarray]) -> None:
    tensor = node.attr["value"].tensor
    values = tf.make_ndarray(tensor)
    tensor.CopyFrom(tf.make_tensor_proto(np.asarray(change(values)).astype(values.dtype)))


def change_weight(site: Site, rng: random.Random) -> str | None:
    def one_element(values: np.ndarray) -> np.ndarray:
        changed = values.copy()
        changed.flat[values.size // 3] += 1 + np.abs(values).max()
        return changed

    if site.node.op != "Const" or site.node.attr["dtype"].type != tf.float32:
        return None
    if np.prod([dim.size for dim in site.node.attr["value"].tensor.tensor_shape.dim]) < 2:
        return None
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {"times 1.01": lambda values: values * 1.01}
    changes |= {"plus 0.001": lambda values: values + 0.001, "one element": one_element}
    change_constant(site.node, changes[name := rng.choice(sorted(changes))])
    return name


def move_bound(site: Site, rng: random.Random) -> str | None:
    operands = [site.neighbours.get(node_of(name)) for name in site.node.input if not name.startswith("^")]
    constants = [node for node in operands if node is not None and node.op == "Const"]
    if site.node.op not in BOUNDED or not constants:
        return None
    bound, sign = rng.choice(constants), rng.choice([-1, 1])
    dtype = tf.as_dtype(bound.attr["dtype"].type)
    if not (dtype.is_floating or dtype.is_integer):
        return None
    change_constant(bound, lambda it: it + sign * (0.1 * np.abs(it) + 0.01 if dtype.is_floating else np.int64(1)))
    return f"the bound {bound.name} {'up' if sign > 0 else 'down'}"


def swap_branches(site: Site, _: random.Random) -> str | None:
    node = site.node
    if node.op in ("Select", "SelectV2"):
        node.input[1], node.input[2] = node.input[2], node.input[1]
    elif node.op in ("If", "StatelessIf"):
        then, otherwise = (node.attr[name].func for name in ("then_branch", "else_branch"))
        then.name, otherwise.name = otherwise.name, then.name
    elif node.op in ("Case", "StatelessCase") and len(branches := node.attr["branches"].list.func) > 1:
        branches[-2].name, branches[-1].name = branches[-1].name, branches[-2].name
    else:
        return None
    return "branches swapped"


def change_branch(site: Site, rng: random.Random) -> str | None:
    return (swap_op(OPS)(site, rng) or change_weight(site, rng)) if site.is_in_branch else None


MUTATIONS: dict[str, Mutation] = {"op": swap_op(OPS), "weight": change_weight, "comparison": swap_op(COMPARISONS)}
MUTATIONS |= {"bound": move_bound, "branches": swap_branches, "inside a branch": change_branch}


def rename_outputs(graph: tf1.GraphDef, site: Site) -> None:
    """After its op has changed, a function's other nodes must name its output as the new op does."""
    name = definition(site.node.op).output_arg[0].name
    for function in graph.library.function:
        if any(node is site.node or node == site.node for node in function.node_def if node.name == site.node.name):

            def renamed(tensor: str) -> str:
                node, *rest = tensor.split(":")
                return f"{node}:{name}:{rest[1]}" if node == site.node.name and len(rest) == 2 else tensor

            for node in function.node_def:
                node.input[:] = map(renamed, list(node.input))
            function.ret.update({key: renamed(tensor) for key, tensor in function.ret.items()})


def mutants(graph: tf1.GraphDef, fetch: list[str], count: int, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Makes up to `count` changes of each kind in turn. Yields the kind and a description, and then undoes it."""
    original = graph.SerializeToString()
    for kind, mutate in MUTATIONS.items():
        found, made = sites(graph, fetch), 0
        for index in rng.sample(range(len(found)), len(found)):
            old_op = found[index].node.op
            if made < count and (change := mutate(found[index], rng)):
                if found[index].node.op != old_op:
                    rename_outputs(graph, found[index])
                yield kind, f"{found[index].node.name}: {change}"
                graph.ParseFromString(original)
                found, made = sites(graph, fetch), made + 1


def with_mask(graph: tf1.GraphDef, output: str, factor: float, is_column: bool) -> tf1.GraphDef:
    """Adds `masked/output`: `factor` times a float32 one, beside a mask of -1e9 or a much larger copy."""
    with tf.Graph().as_default() as extra:
        y = tf.reshape(tf1.placeholder(tf.float32, name="masked/y"), [-1], name="masked/flat")
        with tf.name_scope("masked/"):
            large = y * 1e8 if is_column else tf.fill(tf.shape(y), -1e9)
            y = tf.stack([y * factor, large], 1)
        tf.identity(y, "masked/output")
    result = tf1.GraphDef()
    result.CopyFrom(graph)
    for node in extra.as_graph_def().node:
        node.input[:] = [output if name == "masked/y" else name for name in node.input]
        result.node.extend([] if node.op == "Placeholder" else [node])
    return result
