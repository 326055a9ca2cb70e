"""Gathers the nodes that can run natively into as few regions as their order allows."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from ..._graph import VARIABLE, Graph, Node, Value
from ..._ops import loss_heads
from ..._ops.registry import OPERATORS, operator
from ..effects import memory_root, written_by
from ..native.region import Region
from ..native.table import LOWERINGS, can_lower
from .exits import seen_outside
from .hoist import steady_values

_TORCH = -1  # the key of a node that stays torch's. That of any other is its `reaches`
_WORTH_A_CALL = 2  # the least cost of a region


@operator("region", internal=True, outputs=lambda attrs: 1)
def region(*inputs: Tensor, native: Any, sizes: Any) -> Sequence[Tensor]:
    outputs: Sequence[Tensor] = native(inputs, sizes)
    return outputs


def _keys(graph: Graph) -> dict[Node, int]:
    """A backward pass uses a region up whole, so its nodes must serve the same outputs, or none."""
    steady, outside = steady_values(graph), seen_outside(graph)
    keys: dict[Node, int] = {}
    behind_a_loss: set[Value] = set()
    for node in graph.nodes:
        op = OPERATORS[node.op]
        is_ours = can_lower(node) and steady.isdisjoint(node.outputs)
        if op.view:  # of an array that the caller has, it must stay a view
            is_ours = is_ours and memory_root(node.outputs[0]) not in outside
        elif node.op == "own":
            is_ours = is_ours and keys.get(node.inputs[0].node, _TORCH) != _TORCH
        # Such a head fires whenever the backward pass comes to it, which it does to every input of a region.
        if node.reaches and (op.fn.__module__ == loss_heads.__name__ or not behind_a_loss.isdisjoint(node.inputs)):
            behind_a_loss.update(node.outputs)
            is_ours = False
        keys[node] = node.reaches if is_ours else _TORCH
    return keys


def _runs(graph: Graph, keys: dict[Node, int]) -> list[list[Node]]:
    """The nodes in runs of one key. Torch's go as early as they can, and leave the others the longest runs."""
    position = {node: at for at, node in enumerate(graph.nodes)}
    followers: dict[Node, list[Node]] = {node: [] for node in graph.nodes}
    awaited: dict[Node, int] = {}
    last_writer: list[Node] = []
    for node in graph.nodes:
        sources = {value.node for value in node.operands() if value.node in position}
        if written_by(node):
            sources, last_writer = sources.union(last_writer), [node]
        awaited[node] = len(sources)
        for source in sources:
            followers[source].append(node)
    ready: dict[int, list[int]] = {}
    for node in graph.nodes:
        if not awaited[node]:
            ready.setdefault(keys[node], []).append(position[node])
    runs = []
    while ready:
        # Nodes that serve no output join any region.
        key = _TORCH if _TORCH in ready else min(ready, key=lambda key: (not key, ready[key][0]))
        run: list[Node] = []
        while open_keys := [each for each in ([_TORCH] if key == _TORCH else [key, 0]) if each in ready]:
            chosen = min(open_keys, key=lambda each: ready[each][0])
            run.append(graph.nodes[heapq.heappop(ready[chosen])])
            key = key or keys[run[-1]]
            if not ready[chosen]:
                del ready[chosen]
            for follower in followers[run[-1]]:
                awaited[follower] -= 1
                if not awaited[follower]:
                    heapq.heappush(ready.setdefault(keys[follower], []), position[follower])
            if not key and not ready.get(0) and _TORCH not in ready and ready:
                key = min(ready, key=lambda key: ready[key][0])
        runs.append(run)
    return runs


def _is_contiguous(value: Value) -> bool:
    return value.node.op in (VARIABLE, "region")


def _as_one_node(
    run: list[Node], users: dict[Value, list[Node | None]], sizes: Value, made: dict[Value, Value]
) -> Node:
    """`made` has the outputs of the earlier regions, and gets this one's."""
    members: set[Node | None] = set(run)
    read = dict.fromkeys(value for node in run for value in node.operands() if value.node not in members)
    arrays, numbers = [v for v in read if v.shape is not None], [v for v in read if v.shape is None]
    outputs = [value for node in run for value in node.outputs if not members.issuperset(users[value])]
    reaches = max(node.reaches for node in run)
    inner = Graph(arrays + numbers, [], run, outputs, taped=any(node.recording for node in run) or bool(reaches))
    native = Region(inner.copy(), [_is_contiguous(made.get(value, value)) for value in arrays])
    chief = max(run, key=lambda node: LOWERINGS[node.op].cost)
    node = replace(chief, op="region", inputs=arrays, attrs={"native": native, "sizes": sizes}, outputs=[])
    node.recording, node.reaches, node.notes = inner.taped, reaches, {"was": chief.op}
    made.update((value, node.add_output(like=value)) for value in outputs)
    return node


def _form(graph: Graph, one_by_one: bool) -> None:
    keys, users = _keys(graph), graph.users()
    runs = [[node] for node in graph.nodes] if one_by_one else _runs(graph, keys)
    nodes: list[Node] = []
    made: dict[Value, Value] = {}
    for run in runs:
        if keys[run[0]] == _TORCH or sum(LOWERINGS[node.op].cost for node in run) < _WORTH_A_CALL:
            nodes += run
        else:
            nodes.append(_as_one_node(run, users, graph.inputs[-1], made))
    graph.nodes = nodes
    graph.replace(made)


def form_regions(graph: Graph) -> None:
    """The graph's last input must stand for the call's Sizes."""
    _form(graph, one_by_one=False)


def form_single_regions(graph: Graph) -> None:
    """For the profiler, which times operators."""
    _form(graph, one_by_one=True)
