"""Moves what depends on nothing but the weights, such as a packed kernel or a constant, out of each call."""

from ..._graph import Graph, Value
from ..._ops.registry import OPERATORS
from ..effects import has_effect


def steady_values(graph: Graph) -> set[Value]:
    """The values that are kept from call to call. No pass may overwrite those, or hand them to the caller."""
    steady = set(graph.captured)
    if not graph.taped:
        for node in graph.nodes:
            operands = node.operands()
            # An output may be a view, which each call must make anew.
            if steady.issuperset(operands) and not has_effect(node) and not OPERATORS[node.op].view:
                steady.update(node.outputs)
    return steady


def split_off_weights(graph: Graph) -> Graph | None:
    """Return a graph from the captured arrays to what the rest needs of them. `graph` keeps that rest."""
    steady = steady_values(graph)
    early = [node for node in graph.nodes if not steady.isdisjoint(node.outputs)]
    if not early:
        return None
    late = [node for node in graph.nodes if steady.isdisjoint(node.outputs)]
    read = [value for node in late for value in node.operands()] + graph.outputs
    needed = [value for value in dict.fromkeys(read) if value in steady]
    weights = Graph([], graph.captured, early, needed)
    graph.captured, graph.nodes = needed, late
    return weights
