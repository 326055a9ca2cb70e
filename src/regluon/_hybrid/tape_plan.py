"""Makes the tape know as much of a compiled graph as it does imperatively: which outputs reach which arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._compiler.effects import leaves_moves
from .._core.moving import Move
from .._graph import Graph, Node, Value
from ..ndarray._tape import MovingStep, Step


class _Part(NamedTuple):
    """The nodes through which just the same outputs' gradients pass. To the tape they are one Step."""

    reaches: int
    sources: list[int]  # positions among the input arrays followed by the weights
    parts: list[int]  # the `reaches` of the parts that feed it


class _Norm(NamedTuple):
    """A BatchNorm whose statistics the backward pass moves, if it wants a gradient from before it."""

    reaches: int
    sources: list[int]  # as a part's, and then on among the earlier norms


class TapePlan:
    def __init__(self, graph: Graph, arrays: list[Value]) -> None:
        """`arrays` are the graph's input arrays followed by its weights. It sets each node's `reaches`."""
        positions = {value: position for position, value in enumerate(arrays)}
        self._parts = _parts_of(graph, positions)
        self.norms = _norms_of(graph, positions) if any(map(leaves_moves, graph.nodes)) else {}

    def steps(self, given: list[Step | None], moves: Sequence[Move]) -> dict[int, Step]:
        """One call's Steps, by the `reaches` of the nodes that each stands for. `given` has those of the arrays."""
        norms = self._norm_steps(given, moves) if moves else {}
        made: dict[int, Step] = {}
        for part in self._parts:
            parents = [step for source in part.sources if (step := given[source])]
            parents += [made[reaches] for reaches in part.parts if reaches in made]
            if parents:
                made[part.reaches] = Step(parents + norms.get(part.reaches, []))
        return made

    def _norm_steps(self, given: list[Step | None], moves: Sequence[Move]) -> dict[int, list[Step]]:
        by_node, known = {move.node: [move] for move in moves}, list(given)
        found: dict[int, list[Step]] = {}
        for serial, norm in self.norms.items():
            parents = [step for source in norm.sources if (step := known[source])]
            known.append(made := MovingStep(parents, by_node.get(serial, [])) if parents else None)
            if made is not None:
                found.setdefault(norm.reaches, []).append(made)
        return found


def _is_taped(node: Node) -> bool:
    return node.recording and node.op != "detach"


def _parts_of(graph: Graph, positions: dict[Value, int]) -> list[_Part]:
    for bit, value in enumerate(graph.outputs):
        value.node.reaches |= 1 << bit
    parts: dict[int, _Part] = {}
    for node in reversed(graph.nodes):
        if not _is_taped(node):
            node.reaches = 0
        if not node.reaches:
            continue
        part = parts.setdefault(node.reaches, _Part(node.reaches, [], []))
        for value in filter(None, node.inputs):
            if value in positions:
                part.sources.append(positions[value])
            else:
                value.node.reaches |= node.reaches
    for node in graph.nodes:
        for value in filter(None, node.inputs):
            if node.reaches and value.node.reaches not in (0, node.reaches):
                parts[node.reaches].parts.append(value.node.reaches)
    ordered = sorted(parts.values(), key=lambda part: -part.reaches.bit_count())
    return [_Part(part.reaches, sorted(set(part.sources)), sorted(set(part.parts))) for part in ordered]


def _norms_of(graph: Graph, positions: dict[Value, int]) -> dict[int, _Norm]:
    """By their nodes' serial numbers, in order."""
    nearest = {value: 1 << position for value, position in positions.items()}  # a bit for each source
    norms: dict[int, _Norm] = {}
    for node in filter(_is_taped, graph.nodes):
        bits = 0
        for value in node.inputs:
            bits |= nearest.get(value, 0)
        if leaves_moves(node):
            sources, bits = _set_bits(bits), 1 << (len(positions) + len(norms))
            norms[node.serial] = _Norm(node.reaches, sources)
        nearest.update(dict.fromkeys(node.outputs, bits))
    return norms


def _set_bits(bits: int) -> list[int]:
    found = []
    while bits:
        found.append(bits.bit_length() - 1)
        bits ^= 1 << found[-1]
    return found
