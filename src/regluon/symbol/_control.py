"""`contrib.foreach`, `while_loop` and `cond` on Symbols: each body runs once, and what it builds is cut out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import ArgumentError, UsageError
from .._core.modes import using
from .._core.naming import next_name, scopes
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_int
from .._ops.registry import OPERATORS
from ..ndarray import _structure
from ..ndarray._control import branch_step
from ..ndarray._interceptors import Turn
from . import _json
from ._node import output_name
from ._subgraph import COND, FOREACH, WHILE, Flow, Subgraph, variables_of
from ._symbol import Symbol


def _values(symbols: Sequence[Symbol]) -> list[Value]:
    for symbol in symbols:
        if not isinstance(symbol, Symbol) or len(symbol) != 1:
            got = f"one with {len(symbol)}" if isinstance(symbol, Symbol) else f"a {type(symbol).__name__}"
            raise UsageError(f"A loop or cond on Symbols takes and returns Symbols with one output each, got {got}.")
    return [symbol._values[0] for symbol in symbols]


class _Builder:
    def __init__(self, looped: Sequence[Symbol]) -> None:
        self.inputs = _values(looped)
        self._looped = len(self.inputs)
        self._shared: dict[Value, int] = {}  # what the bodies read from outside, and where it is among the inputs

    def cut(self, body: Turn, kept_last: int | None = None) -> tuple[Subgraph, int]:
        """A body's subgraph and its number of results. The last `kept_last` of those are a loop's new states.

        MXNet wants a loop's body to read all its variables, so those that it does not are returned as extra outputs.
        """
        stand_ins = [
            Node(VARIABLE, name=f"{value.node.name}-{at}") for at, value in enumerate(self.inputs[: self._looped])
        ]
        start = Node(VARIABLE).serial
        with using(in_block=False):
            results = _values(body([Symbol([node.add_output()]) for node in stand_ins]))
        count = len(results)
        if kept_last is not None:
            used = set(variables_of(results))
            results[count - kept_last : count - kept_last] = [n.outputs[0] for n in stand_ins if n not in used]
        feeds = {node: position for position, node in enumerate(stand_ins)}
        twins = {node.outputs[0]: node.outputs[0] for node in stand_ins}
        names = {node.name for node in stand_ins}

        def inside(value: Value) -> Value:
            if value not in twins:
                name = output_name(value)
                variable = Node(VARIABLE, name=f"{name}-{len(names)}" if name in names else name)
                names.add(variable.name)
                feeds[variable], twins[value] = self._position(value), variable.add_output()
            return twins[value]

        for node in upstream(results, lambda node: node.serial > start):
            if node.op != VARIABLE and node.serial > start:
                twin = Node(node.op, [v and inside(v) for v in node.inputs], node.attrs, node.name, dict(node.notes))
                twins.update((value, twin.add_output()) for value in node.outputs)
        heads = _distinct([inside(value) for value in results])
        return Subgraph(heads, {node: feeds[node] for node in variables_of(heads)}), count

    def _position(self, value: Value) -> int:
        if value not in self._shared:
            self._shared[value] = len(self.inputs)
            self.inputs.append(value)
        return self._shared[value]

    def finish(self, kind: str, flow: Flow, count: int) -> list[Symbol]:
        notes = {_json.note_name(key): str(text) for key, text in scopes.attributes[-1].get(None).items()}
        node = Node(kind, self.inputs, {"flow": flow}, next_name(None, kind), notes)
        outputs = _json.completed(OPERATORS[kind], node, ()).outputs
        return [Symbol([value]) for value in outputs[: count - len(flow.states)] + outputs[flow.stacked :]]


def _distinct(heads: list[Value]) -> list[Value]:
    """MXNet needs each of a subgraph's outputs to be computed, and to have memory of its own."""
    seen: set[Value] = set()
    for position, value in enumerate(heads):
        if value.node.op == VARIABLE or value in seen:
            heads[position] = Node("_copy", [value], {}, next_name(None, "identity")).add_output()
        seen.add(value)
    return heads


def foreach(step: Turn, data: list[Symbol], states: list[Symbol]) -> list[Symbol]:
    builder = _Builder([*data, *states])
    body, count = builder.cut(step, len(states))
    flow = Flow([body], range(len(data)), range(len(data), len(data) + len(states)))
    return builder.finish(FOREACH, flow, count)


def while_loop(test: Turn, step: Turn, states: list[Symbol], limit: object) -> list[Symbol]:
    builder = _Builder(states)
    condition, (body, count) = builder.cut(test)[0], builder.cut(step, len(states))
    # In MXNet's order, which shows in list_arguments().
    order = list(dict.fromkeys([*condition.feeds.values(), *body.feeds.values()]))
    builder.inputs = [builder.inputs[at] for at in order]
    subgraphs = [
        Subgraph(heads, {node: order.index(at) for node, at in feeds.items()}) for heads, feeds in (condition, body)
    ]
    return builder.finish(WHILE, Flow(subgraphs, (), [*map(order.index, range(len(states)))], parse_int(limit)), count)


def cond(pred: Symbol, then_func: Callable[[], object], else_func: Callable[[], object]) -> Any:
    builder = _Builder([])
    layouts: list[_structure.Layout] = []
    flat = functools.partial(branch_step, layouts=layouts)
    condition = builder.cut(lambda _: [pred])[0]
    (first, count), (second, other) = builder.cut(flat(then_func)), builder.cut(flat(else_func))
    if count != other or not count:
        raise ArgumentError(f"cond: the branches must return equally many Symbols, got {count} and {other}.")
    return _structure.rebuild(layouts[0], builder.finish(COND, Flow([condition, first, second]), count))
