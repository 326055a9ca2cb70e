"""Passes that only remove nodes."""

from collections.abc import Hashable
from typing import Any

from ..._graph import Graph, Node, Value
from ..._graph.graph import redirect
from ..._ops.registry import OPERATORS
from ..effects import has_effect


def drop_dead_nodes(graph: Graph) -> None:
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs) or has_effect(node):
            needed.update(node.operands())
            kept.append(node)
    graph.nodes = kept[::-1]


def fingerprint(attribute: Any) -> Hashable:
    if type(attribute) in (tuple, list):
        return tuple(map(fingerprint, attribute))
    # By repr, since 1 and 1.0, or 0.0 and -0.0, are equal and yet give different results.
    return repr(attribute) if isinstance(attribute, (int, float, str)) else id(attribute)


def merge_repeats(graph: Graph) -> None:
    """Compute once what the block computes twice."""
    first: dict[Hashable, Node] = {}
    merged: dict[Value, Value] = {}
    for node in graph.nodes:
        redirect(node, merged)
        if has_effect(node) or OPERATORS[node.op].view:  # an output may be a view, and must stay its own
            continue
        attrs = tuple(sorted((name, fingerprint(attribute)) for name, attribute in node.attrs.items()))
        # Nodes that serve different outputs stay apart: a backward pass from one must not use up the other's.
        key = node.op, tuple(node.inputs), attrs, node.training, node.recording, node.ctx, node.reaches
        if (earlier := first.setdefault(key, node)) is not node:
            merged.update(zip(node.outputs, earlier.outputs, strict=True))
    graph.nodes = [node for node in graph.nodes if not node.outputs or node.outputs[0] not in merged]
    graph.outputs = [merged.get(value, value) for value in graph.outputs]
