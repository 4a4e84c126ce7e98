"""Seeded graphs of nested branches, loops and calls, in both generations of control flow.

Every number is an int32 scalar. The variable `total` is only added to, so the order of its writes does not matter.
Reads and writes of `cell` are put in one order by a token that passes through every branch, loop and call.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorflow.core.framework import graph_pb2, node_def_pb2, types_pb2
from tensorflow.core.framework.attr_value_pb2 import AttrValue as Attr
from tensorflow.python.framework import op_def_registry, tensor_util

INT, BOOL, HANDLE = types_pb2.DT_INT32, types_pb2.DT_BOOL, types_pb2.DT_RESOURCE


@dataclass(frozen=True)
class Value:
    scope: Scope
    node: str
    dtype: int
    port: int = 0
    # How a function's body spells it after the node's name.
    suffix: str = ""


def types(values: Sequence[Value]) -> Attr:
    return Attr(list={"type": [value.dtype for value in values]})


class Scope:
    """The top graph or a function, or a first-generation branch or loop in one. `bring` takes in an outer value."""

    def __init__(self, names: itertools.count[int], outer: Scope | None, bring: Callable[[Value], Value] | None):
        self.names, self.outer, self.bring = names, outer, bring
        self.nodes: list[node_def_pb2.NodeDef] = outer.nodes if outer else []
        self.in_function: bool = outer.in_function if outer else False
        self.brought: dict[Value, Value] = {}
        # What a node waits for if no input ties it to this branch or iteration.
        self.pivot: str | None = None
        self.effects: list[str] = []

    def local(self, value: Value) -> Value:
        if value.scope is self or self.outer is None or self.bring is None:
            return value
        if value not in self.brought:
            self.brought[value] = self.bring(self.outer.local(value))
        return self.brought[value]

    def spell(self, value: Value) -> str:
        return value.node + value.suffix if self.in_function else f"{value.node}:{value.port}"

    def raw(
        self, op: str, inputs: Sequence[Value], dtypes: Sequence[int], after: Sequence[str] = (), **attrs: Attr
    ) -> list[Value]:
        """Adds a node just as given. One without outputs is returned as a value too, for its name."""
        name = f"{op.lower()}{next(self.names)}"
        spelled = [self.spell(value) for value in inputs] + [f"^{source}" for source in after]
        self.nodes.append(node_def_pb2.NodeDef(name=name, op=op, input=spelled, attr=attrs))
        outputs = [arg.name for arg in op_def_registry.get(op).output_arg] or [""]
        suffix = (lambda i: f":{outputs[i]}:0") if len(outputs) > 1 else (lambda i: f":{outputs[0]}:{i}")
        return [Value(self, name, dtype, port, suffix(port)) for port, dtype in enumerate(dtypes or [INT])]

    def many(
        self, op: str, inputs: Sequence[Value], dtypes: Sequence[int], after: Sequence[str] = (), **attrs: Attr
    ) -> list[Value]:
        gate = [self.pivot] if self.pivot and all(value.scope is not self for value in inputs) else []
        return self.raw(op, [self.local(value) for value in inputs], dtypes, [*after, *gate], **attrs)

    def op(self, op: str, *inputs: Value, gives: int | None = None, after: Sequence[str] = ()) -> Value:
        attrs = {} if op.startswith("Logical") else {"T": Attr(type=inputs[-1].dtype)}
        return self.many(op, inputs, [gives or inputs[-1].dtype], after, **attrs)[0]

    def const(self, value: int | bool) -> Value:
        dtype, tensor = BOOL if isinstance(value, bool) else INT, tensor_util.make_tensor_proto(value)
        return self.many("Const", [], [dtype], dtype=Attr(type=dtype), value=Attr(tensor=tensor))[0]

    def own(self, value: Value) -> Value:
        return value if value.scope is self else self.op("Identity", value)


def moved(value: Value, scope: Scope) -> Value:
    return Value(scope, value.node, value.dtype, value.port, value.suffix)


# Builds a block from a scope and its parameters, of which the last is the token.
Block = Callable[[Scope, list[Value]], list[Value]]


class Generator:
    """`graph` has the inputs x0, x1, p0 and p1, the results in `fetches`, `init`, and the reads in `finals`."""

    def __init__(self, seed: int):
        self.rng, self.names = random.Random(seed), itertools.count()
        self.graph = graph_pb2.GraphDef(versions={"producer": 1882})
        # TensorFlow then turns If and While into Switch and Merge as it loads them.
        self.is_lowered = self.rng.random() < 0.4
        self.first_generation = self.rng.choice([0, 0.5, 0.5, 1, 1])
        self.effect_rate = self.rng.choice([0, 0.1, 0.3])
        top, scalar = Scope(self.names, None, None), Attr(shape={})
        inputs = []
        for name, dtype in [("x0", INT), ("x1", INT), ("p0", BOOL), ("p1", BOOL)]:
            top.raw("Placeholder", [], [dtype], dtype=Attr(type=dtype), shape=scalar)
            top.nodes[-1].name = name
            inputs.append(Value(top, name, dtype))
        self.total, self.cell = (
            top.raw("VarHandleOp", [], [HANDLE], dtype=Attr(type=INT), shape=scalar, shared_name=Attr(s=name))[0]
            for name in (b"total", b"cell")
        )
        variables = self.total, self.cell
        self.init = [self.on_variable(top, "AssignVariableOp", [it, top.const(1)]).node for it in variables]
        self.finals = [self.on_variable(top, "ReadVariableOp", [it]).node for it in variables]
        results = self.block(top, [*inputs, top.const(2)], top.const(0), 3, depth=3)
        self.fetches = [(top.op("Identity", it) if self.rng.random() < 0.7 or it.port else it).node for it in results]
        self.graph.node.extend(top.nodes)

    def on_variable(self, scope: Scope, op: str, inputs: list[Value], after: Sequence[str] = ()) -> Value:
        return scope.many(op, inputs, [INT], after, dtype=Attr(type=INT))[0]

    def number(self, scope: Scope, pool: list[Value]) -> Value:
        numbers = [value for value in pool if value.dtype == INT]
        return self.rng.choice(numbers[-self.rng.choice([2, 4, 99]) :]) if self.rng.random() < 0.85 else scope.const(1)

    def predicate(self, scope: Scope, pool: list[Value]) -> Value:
        roll, known = self.rng.random(), self.rng.choice([value for value in pool if value.dtype == BOOL])
        if roll < 0.1:
            after = [scope.op("Identity", self.number(scope, pool)).node]
            return scope.op("Identity", scope.const(self.rng.random() < 0.5), after=after)
        if roll < 0.35:
            return scope.const(self.rng.random() < 0.5)
        if roll < 0.75:
            return known if roll < 0.65 else scope.op("LogicalNot", known)
        pool.append(scope.op("Less", self.number(scope, pool), self.number(scope, pool), gives=BOOL))
        return pool[-1]

    def block(self, scope: Scope, visible: list[Value], token: Value, count: int, depth: int) -> list[Value]:
        """Some statements; gives `count` numbers and the token."""
        pool, rng = list(visible), self.rng
        for _ in range(rng.randint(0, 3) + 2 * (depth == 3)):
            a, b = self.number(scope, pool), self.number(scope, pool)
            if rng.random() < self.effect_rate:
                value, token = self.effect(scope, a, token)
                pool.append(value)
            elif depth > 0 and rng.random() < 0.2 * depth:
                build = rng.choice([self.branch, self.branch, self.branch, self.loop, self.loop, self.call])
                *values, token = build(scope, pool, token, depth - 1)
                pool.extend(values)
            elif rng.random() < 0.15:
                pool.append(scope.op(rng.choice(["Select", "SelectV2"]), self.predicate(scope, pool), a, b))
            else:
                pool.append(scope.op(rng.choice(["AddV2", "Sub", "Mul", "Maximum"]), a, b))
        return [self.number(scope, pool) for _ in range(count)] + [token]

    def effect(self, scope: Scope, value: Value, token: Value) -> tuple[Value, Value]:
        kind = self.rng.choice(["check", "add", "read", "write"])
        if kind == "check":
            holds = scope.op("NotEqual", value, scope.const(self.rng.randint(0, 4)), gives=BOOL)
            done = scope.many("Assert", [holds, value], [], T=types([value]))[0]
        elif kind == "add":
            done = self.on_variable(scope, "AssignAddVariableOp", [self.total, value])
        elif kind == "write":
            done = self.on_variable(scope, "AssignVariableOp", [self.cell, value], [scope.op("Identity", token).node])
        else:
            done = value = self.on_variable(scope, "ReadVariableOp", [self.cell], [scope.op("Identity", token).node])
        scope.effects.append(done.node)
        if kind in ("read", "write"):
            return value, scope.op("Identity", token, after=[done.node])
        return scope.op("Identity", value, after=[done.node]), token

    def is_first_generation(self, scope: Scope) -> bool:
        return self.rng.random() < self.first_generation * (not scope.in_function or 0.3 * (not self.is_lowered))

    def branch(self, scope: Scope, pool: list[Value], token: Value, depth: int) -> list[Value]:
        predicate, count = self.predicate(scope, pool), self.rng.randint(1, 2)
        block: Block = lambda inner, _: self.block(inner, pool, token, count, depth)  # noqa: E731
        if self.is_first_generation(scope):
            return self.switch_and_merge(scope, scope.own(predicate), block)
        is_case = self.rng.random() < 0.3
        names, passed = self.functions(scope, [], [block] * (self.rng.randint(1, 3) if is_case else 2))
        attrs = {"Tin": types(passed), "Tout": types([token] * (count + 1))}
        if is_case:
            index = scope.const(self.rng.randint(-1, 3)) if self.rng.random() < 0.5 else self.number(scope, pool)
            attrs["branches"] = Attr(list={"func": [{"name": name} for name in names]})
            return self.run(scope, "Case", [index, *passed], count + 1, attrs)
        attrs |= {"then_branch": Attr(func={"name": names[0]}), "else_branch": Attr(func={"name": names[1]})}
        return self.run(scope, "If", [predicate, *passed], count + 1, attrs | {"Tcond": Attr(type=BOOL)})

    def switch_and_merge(self, scope: Scope, predicate: Value, block: Block) -> list[Value]:
        def side(port: int) -> list[Value]:
            def bring(value: Value) -> Value:
                return moved(
                    scope.raw("Switch", [value, predicate], [value.dtype] * 2, T=Attr(type=value.dtype))[port], inner
                )

            inner = Scope(self.names, scope, bring)
            inner.pivot = inner.op("Identity", predicate).node
            return [inner.local(value) for value in block(inner, [])]

        sides = [side(0), side(1)]
        self.rng.shuffle(sides)
        merges = [
            scope.raw("Merge", pair, [INT, INT], T=Attr(type=INT), N=Attr(i=2)) for pair in zip(*sides, strict=True)
        ]
        return [merges[0][1]] * (self.rng.random() < 0.2) + [value for value, _ in merges]

    def loop(self, scope: Scope, pool: list[Value], token: Value, depth: int) -> list[Value]:
        rng = self.rng
        limit = scope.const(rng.randint(0, 2))
        limit = limit if rng.random() < 0.6 else scope.op("Minimum", self.number(scope, pool), scope.const(3))
        kinds = [rng.choice(["twin", "same", "free", "free"]) for _ in range(rng.randint(1, 3))]
        kinds.insert(counter := rng.randint(0, len(kinds)), "twin")
        starts = [scope.const(0) if kind == "twin" else self.number(scope, pool) for kind in kinds] + [token]

        def test(inner: Scope, state: list[Value]) -> list[Value]:
            count = state[counter]
            if rng.random() < self.effect_rate:
                done = self.on_variable(inner, "AssignAddVariableOp", [self.total, rng.choice(state[:-1])])
                inner.effects.append(done.node)
                count = inner.op("Identity", count, after=[done.node])
            return [inner.op("Less", count, limit, gives=BOOL)]

        def body(inner: Scope, state: list[Value]) -> list[Value]:
            results = self.block(inner, pool + state[:-1], state[-1], len(kinds), depth)
            for index, kind in enumerate(kinds):
                if kind != "free":
                    results[index] = inner.op("AddV2", state[index], inner.const(1)) if kind == "twin" else state[index]
            return results

        if self.is_first_generation(scope):
            return self.enter_and_exit(scope, starts, test, body)
        names, passed = self.functions(scope, starts, [test, body], is_loop=True)
        attrs = {"T": types(passed), "cond": Attr(func={"name": names[0]}), "body": Attr(func={"name": names[1]})}
        return self.run(scope, "While", passed, len(starts), attrs)

    def enter_and_exit(self, scope: Scope, starts: list[Value], test: Block, body: Block) -> list[Value]:
        frame, of_int = Attr(s=f"loop{next(self.names)}".encode()), Attr(type=INT)

        def enter(value: Value, is_constant: bool = True) -> Value:
            attrs = {"T": Attr(type=value.dtype), "frame_name": frame, "is_constant": Attr(b=is_constant)}
            return inner.raw("Enter", [value], [value.dtype], [scope.pivot] if scope.pivot else [], **attrs)[0]

        inner, merges, definitions = Scope(self.names, scope, enter), [], []
        for start in starts:
            merges.append(inner.raw("Merge", [enter(scope.local(start), False)], [INT], T=of_int, N=Attr(i=2))[0])
            definitions.append(inner.nodes[-1])
        inner.pivot = merges[0].node
        go = inner.raw("LoopCond", test(inner, merges), [BOOL])[0]
        switches = [inner.raw("Switch", [merge, go], [INT, INT], T=of_int) for merge in merges]
        state = [inner.op("Identity", staying) for _, staying in switches]
        inner.pivot = state[0].node
        for definition, result in zip(definitions, body(inner, state), strict=True):
            definition.input.append(inner.spell(inner.op("NextIteration", result)))
        return [scope.raw("Exit", [leaving], [INT], T=of_int)[0] for leaving, _ in switches]

    def call(self, scope: Scope, pool: list[Value], token: Value, depth: int) -> list[Value]:
        arguments = [self.number(scope, pool), self.number(scope, pool), token]
        block: Block = lambda inner, given: self.block(inner, pool + given[:-1], given[-1], 2, depth)  # noqa: E731
        (name,), passed = self.functions(scope, arguments, [block])
        self.graph.library.function[-1].attr["_noinline"].b = self.rng.random() < 0.6
        attrs = {"Tin": types(passed), "Tout": types(arguments), "f": Attr(func={"name": name})}
        results = self.run(scope, "StatefulPartitionedCall", passed, 3, attrs)
        if self.rng.random() < 0.5:
            return results
        again = [results[0], self.number(scope, pool), results[2], *passed[3:]]
        return results[:2] + self.run(scope, "StatefulPartitionedCall", again, 3, attrs)

    def run(self, scope: Scope, op: str, inputs: list[Value], count: int, attrs: dict[str, Any]) -> list[Value]:
        if self.is_lowered and op != "StatefulPartitionedCall":
            attrs["_lower_using_switch_merge"] = Attr(b=True)
        results = scope.many(op, [scope.own(inputs[0]), *inputs[1:]], [INT] * count, **attrs)
        scope.effects.append(results[0].node)
        # Once it is lowered, only a control edge makes all its effects run.
        return [scope.op("Identity", it, after=[it.node]) for it in results] if self.is_lowered else results

    def functions(
        self, scope: Scope, given: list[Value], blocks: list[Block], is_loop: bool = False
    ) -> tuple[list[str], list[Value]]:
        """Adds functions of one signature, and gives their names and what to pass: `given`, and what they capture."""
        passed = list(given)

        def build(block: Block) -> tuple[Scope, list[Value]]:
            def bring(value: Value) -> Value:
                passed.extend([value] * (value not in passed[len(given) :]))
                return Value(inner, f"a{passed.index(value, len(given))}", value.dtype)

            inner = Scope(self.names, scope, bring)
            inner.nodes, inner.in_function = [], True
            return inner, [
                inner.local(it) for it in block(inner, [Value(inner, f"a{i}", INT) for i in range(len(given))])
            ]

        bodies, names = [build(block) for block in blocks], []
        if is_loop:
            inner, results = bodies[1]
            results += [Value(inner, f"a{index}", passed[index].dtype) for index in range(len(given), len(passed))]
        for inner, results in bodies:
            names.append(f"f{next(self.names)}")
            function = self.graph.library.function.add(
                node_def=inner.nodes, control_ret={it: it for it in inner.effects}
            )
            function.signature.MergeFrom(
                type(function.signature)(name=names[-1], is_stateful=True, control_output=inner.effects)
            )
            for index, value in enumerate(passed):
                function.signature.input_arg.add(name=f"a{index}", type=value.dtype)
            for index, value in enumerate(results):
                function.signature.output_arg.add(name=f"r{index}", type=value.dtype)
                function.ret[f"r{index}"] = inner.spell(value)
        return names, passed
