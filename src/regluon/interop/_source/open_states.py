"""Lets the zero states of a saved graph follow the batch. MXNet inferred their size, and a recording would fix it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from ..._core.errors import MXNetError
from ..._graph import VARIABLE, Node, Value, upstream
from ...symbol._infer import propagate

Shapes = Mapping[str, tuple[int, ...]]
_Axis = tuple[str, int]  # of the input with that name
_Name = TypeVar("_Name")


def _open_axis(node: Node) -> int | None:
    shape = node.attrs.get("shape") if node.op == "_zeros" else None
    return shape.index(0) if isinstance(shape, tuple) and shape.count(0) == 1 else None


def ways_to_grow(inputs: Mapping[_Name, Sequence[int]], size: int) -> Iterator[list[tuple[_Name, int]]]:
    """Each axis of that size alone, and then with one of every other input."""
    axes = [(name, at) for name, shape in inputs.items() for at, own in enumerate(shape) if own == size]
    yield from ([axis] for axis in axes)
    for name, at in axes:
        alike = sorted((axis for axis in axes if axis[0] != name), key=lambda axis: axis[1] != at)
        yield [(name, at), *dict(reversed(alike)).items()]


def _leaders(
    heads: Sequence[Value], states: Mapping[Value, int], inputs: Shapes, weights: Shapes
) -> dict[Value, _Axis]:
    """For each state, the axis of an input that its open axis grows with."""

    def sizes(grown: Sequence[_Axis]) -> dict[Value, int]:
        shapes = {name: tuple(n + ((name, at) in grown) for at, n in enumerate(old)) for name, old in inputs.items()}
        try:
            known = propagate(heads, {**weights, **shapes})
        except MXNetError:
            return {}
        return {state: size for state, axis in states.items() if (shape := known.get(state)) and (size := shape[axis])}

    before, leaders = sizes([]), dict[Value, _Axis]()
    for size in set(before.values()):
        for group in ways_to_grow(inputs, size):
            for state, after in sizes(group).items():
                if before.get(state) == size == after - 1:
                    leaders.setdefault(state, group[0])
    return leaders


def with_open_states(heads: Sequence[Value], inputs: Shapes, weights: Shapes) -> list[Value]:
    """A graph with the same outputs, in which such states take their size from an input."""
    nodes = upstream(heads)
    fused = {value for node in nodes if node.op == "RNN" for value in node.inputs}  # it sizes its states itself
    states = {
        node.outputs[0]: axis
        for node in nodes
        if (axis := _open_axis(node)) is not None and node.outputs[0] not in fused
    }
    leaders = _leaders(heads, states, inputs, weights) if states else {}
    variables = {node.name: node.outputs[0] for node in nodes if node.op == VARIABLE}
    twins: dict[Value, Value] = {}
    for node in nodes:
        operands = [twins.get(value, value) for value in node.inputs]
        if node.outputs and (state := node.outputs[0]) in leaders:
            name, axis = leaders[state]
            shape = tuple(size or 1 for size in node.attrs["shape"])
            one = Node(node.op, [], node.attrs | {"shape": shape}, f"{node.name}_row").add_output()
            axes = {"lhs_axes": (states[state],), "rhs_axes": (axis,)}
            twins[state] = Node("broadcast_like", [one, variables[name]], axes, node.name).add_output()
        elif operands != node.inputs:
            twin = Node(node.op, operands, node.attrs, node.name, node.notes)
            twins.update((value, twin.add_output()) for value in node.outputs)
    return [twins.get(value, value) for value in heads]
