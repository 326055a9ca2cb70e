"""A recorded graph in words."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from .._compiler.numbers import NUMBER_OPS
from .._core.dtypes import name_of
from .._graph import VARIABLE, Graph, Node, Value, substituted
from .control import CONTROL

_SIGNS = dict(
    zip(
        (getattr(operator, name) for name in "add sub mul truediv floordiv mod pow eq ne lt le gt ge".split()),  # noqa: SIM905
        "+ - * / // % ** == != < <= > >=".split(),  # noqa: SIM905
        strict=True,
    )
)


class _Text(str):
    __repr__ = str.__str__


def formula(number: Any, names: Mapping[Value, str] | None = None, depth: int = 6) -> str:
    """How a number is computed, as in `arg0.shape[2] * 2`."""
    if not isinstance(number, Value):
        return repr(number)
    node = number.node
    if node.op == VARIABLE:
        return (names or {}).get(number, str(node.name))
    if node.op in ("size", "rank"):
        array = node.inputs[0]
        name = (names or {}).get(array) or (array.node.name if array.node.op == VARIABLE else f"{array.node.op}(...)")
        return f"{name}.shape[{node.attrs['axis']}]" if node.op == "size" else f"{name}.ndim"
    if not depth:
        return "..."
    function, parts = node.attrs["function"], [formula(part, names, depth - 1) for part in node.attrs["operands"]]
    if function in _SIGNS:
        return f"({parts[0]} {_SIGNS[function]} {parts[1]})"
    return f"{function.__name__}({', '.join(parts)})"


def _array(name: str, value: Value) -> str:
    return name if value.shape is None else f"{name}: {name_of(value.dtype)}{list(value.shape)}"


def listing(graph: Graph, captured_names: list[str]) -> tuple[list[str], list[str]]:
    """The graph's lines and its guards' lines, each with the user's line."""
    names = {value: str(value.node.name) for value in graph.inputs}
    names.update(zip(graph.captured, captured_names, strict=True))
    guards: list[str] = []
    return _lines(graph, graph.outputs, names, guards), guards


def _lines(graph: Graph, results: list[Any], names: dict[Value, str], guards: list[str]) -> list[str]:
    def declared(values: list[Value]) -> str:
        return ", ".join(_array(names.setdefault(value, f"v{len(names)}"), value) for value in values)

    lines = [f"takes {declared(graph.inputs)}"] if graph.inputs else []
    for node in graph.nodes:
        where = f"  # {node.origin.location}" if node.origin else ""
        if node.op == "guard":
            guards.append(f"{formula(node.attrs['number'], names)} is {node.attrs['equals']}{where}")
        elif node.op == CONTROL:
            given = ", ".join(names[value] for value in node.inputs[: sum(node.attrs["counts"])])
            lines.append(f"{declared(node.outputs)} = {node.attrs['kind']}({given}){where}")
            for body in node.attrs["bodies"]:
                inner = _lines(body.graph, body.results, names, guards) if body else ["(not recorded)"]
                lines += [f"  {'  ' if position else '- '}{line}" for position, line in enumerate(inner)]
        elif node.op not in NUMBER_OPS:
            lines.append(f"{declared(node.outputs)} = {node.op}({_arguments(node, names)}){where}")
    return [*lines, "returns " + ", ".join(names.get(value) or formula(value, names) for value in results)]


def _arguments(node: Node, names: Mapping[Value, str]) -> str:
    shown = [names[value] for value in node.inputs if value is not None]
    for key, attribute in node.attrs.items():
        text = repr(substituted(attribute, lambda number: _Text(formula(number, names))))
        shown.append(f"{key}={' '.join(text.split())[:80]}")
    return ", ".join(shown)
