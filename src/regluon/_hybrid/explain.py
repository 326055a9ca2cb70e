"""The report behind `block.explain()`."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

from .._core.dtypes import name_of
from .._graph import Node, Value, substituted
from .cache import Cache
from .piece import Piece


class _Text(str):
    __repr__ = str.__str__


def report(label: str, cache: Cache, weight_names: Mapping[int, str]) -> str:
    """`weight_names` has the parameters' names by their arrays' ids."""
    pieces = list(cache.pieces.values())
    graphs = "1 compiled graph" if len(pieces) == 1 else f"{len(pieces)} compiled graphs"
    lines = [f"{label}: {graphs}, {cache.compilations} compilations, {cache.replays} of {cache.calls} calls compiled"]
    lines += [f"the graph breaks where {text} ({location})" for text, location in cache.breaks]
    lines += [f"warned ({location}): {text}" for text, location in cache.told]
    return "\n  ".join(lines) + "".join(textwrap.indent(f"\n\n{_about(p, weight_names)}", "  ") for p in pieces)


def _about(piece: Piece, weight_names: Mapping[int, str]) -> str:
    first = piece.graph.nodes[0]
    mode = f"In {'train' if first.training else 'predict'} mode, {'recording' if first.recording else 'not recording'}"
    parts = {"Graph": _listing(piece, weight_names), "Generated code": piece.program.source.splitlines()}
    body = "".join(f"\n  {title}:" + "".join(f"\n    {line}" for line in lines) for title, lines in parts.items())
    return f"{mode}, on {first.ctx}: compiled, and run {piece.runs} times{body}"


def _listing(piece: Piece, weight_names: Mapping[int, str]) -> list[str]:
    """The graph with the sizes of the call that it was compiled for, and the user's line for each operator."""
    graph = piece.graph
    names = {value: str(value.node.name) for value in graph.inputs}
    for number, (value, weight) in enumerate(zip(graph.captured, piece.weights, strict=True)):
        names[value] = weight_names.get(id(weight.array()), f"weight{number}")

    def declared(value: Value) -> str:
        name = names.setdefault(value, f"v{len(names)}")
        return f"{name} = {value.number}" if value.shape is None else f"{name}: {name_of(value.dtype)}{[*value.shape]}"

    lines = [f"takes {', '.join(map(declared, graph.inputs))}"] if graph.inputs else []
    for node in graph.nodes:
        where = f"  # {node.origin.location}" if node.origin else ""
        lines.append(f"{', '.join(map(declared, node.outputs))} = {node.op}({_arguments(node, names)}){where}")
    return [*lines, "returns " + ", ".join(names[value] for value in graph.outputs)]


def _arguments(node: Node, names: Mapping[Value, str]) -> str:
    shown = [names[value] for value in node.inputs if value is not None]
    for key, attribute in node.attrs.items():
        text = repr(substituted(attribute, lambda number: _Text(names[number])))
        shown.append(f"{key}={' '.join(text.split())[:80]}")
    return ", ".join(shown)
