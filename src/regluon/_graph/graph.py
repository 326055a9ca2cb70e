"""Nodes, the values that flow between them, and walks over them. Nothing here recurses over a graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._core.errors import Location, MXNetError

VARIABLE = "null"  # the operator name of a graph's inputs, as in MXNet's files


class Origin(NamedTuple):
    """Where a recorded node came from."""

    location: Location
    blocks: tuple[str, ...]  # outermost first
    prefix: str  # the innermost block's, for the node's name in an export


@dataclass(eq=False, slots=True, repr=False)
class Value:
    """One output of a node: an array or, in a recorded graph, a Python number.

    The recorder notes what it saw. The dtype, the context and the rank hold for every call; the sizes do not.
    """

    node: Node
    index: int
    shape: tuple[int, ...] | None = None
    dtype: Any = None
    ctx: Any = None
    number: Any = None
    place: int = -1  # where each call's shape or number for it is listed

    def __repr__(self) -> str:
        return f"<{self.node.name or self.node.op}:{self.index}>"


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One use of an operator. In a recorded graph an attribute may hold Values, which stand for numbers."""

    op: str
    inputs: list[Any] = field(default_factory=list)  # a Value, or None where an optional input is absent
    attrs: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    notes: dict[str, str] = field(default_factory=dict)  # `__lr_mult__` and the like, which no operator reads
    outputs: list[Value] = field(default_factory=list)
    training: bool = False
    recording: bool = False
    paused: bool = False  # inside an autograd.pause() of the block's own
    ctx: Any = None
    origin: Origin | None = None
    reaches: int = 0  # a bit for each of the graph's outputs whose gradient passes through the node
    serial: int = field(default_factory=itertools.count().__next__)  # tells which of two nodes was made later

    def __repr__(self) -> str:
        return f"<node {self.op} {self.name or ''}>"

    def add_output(self, like: Value | None = None, **seen: Any) -> Value:
        if like is not None:
            seen = {
                "shape": like.shape,
                "dtype": like.dtype,
                "ctx": like.ctx,
                "number": like.number,
                "place": like.place,
            }
        self.outputs.append(Value(self, len(self.outputs), **seen))
        return self.outputs[-1]

    def sibling(self, op: str, inputs: list[Any], like: Value, **attrs: Any) -> Node:
        """A new node that runs in this one's circumstances, with one output that resembles `like`."""
        node = replace(self, op=op, inputs=inputs, attrs=attrs, name=None, outputs=[])
        node.add_output(like)
        return node

    def operands(self) -> list[Value]:
        """Every value that the node reads."""
        found = [value for value in self.inputs if value is not None]
        for attribute in self.attrs.values():
            found += values_in(attribute)
        return found


def values_in(attribute: Any) -> Iterator[Value]:
    if type(attribute) is Value:
        yield attribute
    elif type(attribute) in (tuple, list):
        for item in attribute:
            yield from values_in(item)


def substituted(attribute: Any, replace: Callable[[Value], object]) -> Any:
    """An attribute with each Value in it replaced."""
    if type(attribute) is Value:
        return replace(attribute)
    if type(attribute) in (tuple, list):
        return type(attribute)(substituted(item, replace) for item in attribute)
    return attribute


def upstream(values: Iterable[Value], within: Callable[[Node], bool] | None = None) -> list[Node]:
    """The nodes that these values come from, each after its inputs, in MXNet's depth-first order.

    The walk does not go past a node that is not `within`.
    """
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Value]]] = [(None, iter(values))]
    while stack:
        node, pending = stack[-1]
        source = next((value.node for value in pending if value.node not in seen), None)
        if source is not None:
            seen.add(source)
            stack.append((source, iter(source.operands() if within is None or within(source) else ())))
        else:
            stack.pop()
            if node is not None:
                order.append(node)
    return order


@dataclass(eq=False)
class Graph:
    """Nodes in the order in which they run. That order matters, because some have effects."""

    inputs: list[Value] = field(default_factory=list)  # supplied by each call
    captured: list[Value] = field(default_factory=list)  # parameters and other arrays that outlive a call
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    taped: bool = False  # whether it is given tensors that are on the tape

    def copy(self) -> Graph:
        """A graph whose nodes may be changed. It shares the inputs and the captured values."""
        twins: dict[Value, Value] = {}
        nodes = []
        for node in self.nodes:
            twin = replace(node, inputs=list(node.inputs), attrs=dict(node.attrs), outputs=[])
            for value in node.outputs:
                twins[value] = twin.add_output(value)
            nodes.append(twin)
        graph = Graph(list(self.inputs), list(self.captured), nodes, list(self.outputs), self.taped)
        graph.replace(twins)
        return graph

    def replace(self, replacements: dict[Value, Value]) -> None:
        """Make everything that reads a key read its value instead."""
        for node in self.nodes:
            redirect(node, replacements)
        self.outputs = [replacements.get(value, value) for value in self.outputs]

    def users(self) -> dict[Value, list[Node | None]]:
        """Who reads each value, once per use. None stands for the graph's caller."""
        found: dict[Value, list[Node | None]] = {value: [] for value in self.inputs + self.captured}
        for node in self.nodes:
            for value in node.operands():
                found[value].append(node)
            found.update((value, []) for value in node.outputs)
        for value in self.outputs:
            found[value].append(None)
        return found

    def verify(self) -> None:
        """Check that each value is made once, and before it is read."""
        made = {*self.inputs, *self.captured}
        for node in self.nodes:
            if not made.issuperset(node.operands()) or not made.isdisjoint(node.outputs):
                raise MXNetError(f"Internal error: {node} is out of order in its graph.")
            if any(value.node is not node for value in node.outputs):
                raise MXNetError(f"Internal error: {node} does not own its outputs.")
            made.update(node.outputs)
        if not made.issuperset(self.outputs):
            raise MXNetError("Internal error: a graph returns a value that it does not compute.")


def redirect(node: Node, replacements: dict[Value, Value]) -> None:
    node.inputs = [replacements.get(value, value) for value in node.inputs]
    for name, attribute in node.attrs.items():
        node.attrs[name] = substituted(attribute, lambda value: replacements.get(value, value))
