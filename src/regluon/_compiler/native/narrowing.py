"""Computes only the rows that a slice keeps, as of the first token after an encoder's last attention."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._graph import Graph, Node, Value
from ..._ops.brackets import spelled_out
from ..._ops.registry import OPERATORS, Attrs
from .shapes import Formula, Formulas
from .terms import Shape, Term, bounds_along

_WHOLE = ((None, None, None), (0, None, None), (None, None, 1), (0, None, 1))


class Cut(NamedTuple):
    """All that is read of a value is what `node` keeps along this axis, which counts from the end."""

    node: Node
    axis: int


def _key(op: str, attrs: Any, rank: int) -> list[Any]:
    """A slicing operator's entry for each axis. An integer or a tuple (start, stop, step)."""
    if op == "slice_axis":
        return [(attrs.begin, attrs.end, None) if axis == attrs.axis % rank else _WHOLE[0] for axis in range(rank)]
    if op == "slice":
        key = tuple(zip(attrs.begin, attrs.end, attrs.step or [None] * len(attrs.begin), strict=True))
    else:
        key = attrs.key
    return [entry for entry in spelled_out(key, rank) if entry is not None]


def _cut_by(node: Node) -> Cut | None:
    if node.op not in ("slice_axis", "slice", "getitem", "_np_getitem") or len(node.operands()) > 1:
        return None
    key = _key(node.op, OPERATORS[node.op].complete(node.attrs), len(node.inputs[0].shape))
    axes = [axis for axis in range(-len(key), 0) if key[axis] not in _WHOLE]
    if len(axes) != 1 or (type(key[axes[0]]) is tuple and key[axes[0]][2] not in (None, 1)):
        return None
    return Cut(node, axes[0])


def _axis_before(node: Node, attrs: Attrs, axis: int) -> int | None:
    """Where an axis of the result lies in the data, if the node treats each place along it alike and by itself."""
    rank = len(node.outputs[0].shape or ())
    if node.op == "transpose":
        return (attrs.axes or range(rank)[::-1])[axis] % rank - rank
    if node.op == "SwapAxis":
        first, second = attrs.dim1 % rank - rank, attrs.dim2 % rank - rank
        return {first: second, second: first}.get(axis, axis)
    if axis == -1:
        return None
    if node.op == "FullyConnected":
        is_alike = not attrs.flatten or len(node.inputs[0].shape) == 2
    elif node.op == "LayerNorm":
        is_alike = attrs.axis in (-1, rank - 1)
    elif node.op == "LeakyReLU":
        is_alike = attrs.act_type != "prelu"
    else:
        is_alike = node.op in ("Activation", "Dropout") or (OPERATORS[node.op].elementwise and bool(node.inputs))
    return axis if is_alike else None


class Narrowing:
    """Only off the tape: a row that is left out might have sent NaN to a weight's gradient."""

    def __init__(self, graph: Graph, formulas: Formulas) -> None:
        self._formulas = formulas
        self._narrow: dict[Value, Cut] = {}  # the values of which only that part is computed
        self._reads: dict[Node, list[Cut | None]] = {}  # what such a value's node, or a slice, needs of each input
        wanted: dict[Value, set[Cut | None]] = {value: {None} for value in graph.outputs}
        if graph.taped:
            return
        for node in reversed(graph.nodes):
            reads = self._needs(node, wanted.get(node.outputs[0], {None}))
            for value, cut in zip(node.inputs, reads, strict=True):
                wanted.setdefault(value, set()).add(cut)

    def _needs(self, node: Node, wanted: set[Cut | None]) -> list[Cut | None]:
        cut, *others = wanted
        reads: list[Cut | None] = [None] * len(node.inputs)
        axis = cut and not others and _axis_before(node, OPERATORS[node.op].complete(node.attrs), cut.axis)
        if cut and axis:
            arrays = node.inputs if OPERATORS[node.op].elementwise else node.inputs[:1]
            reads[: len(arrays)] = [Cut(cut.node, axis) if len(x.shape) >= -axis else None for x in arrays]
            self._narrow[node.outputs[0]], self._reads[node] = cut, reads
        elif (own := _cut_by(node)) is not None:
            reads[0] = own
        return reads

    def is_done(self, node: Node) -> bool:
        """Whether a node is a slice whose input holds nothing but its result."""
        cut = self._narrow.get(node.inputs[0]) if node.inputs else None
        return cut is not None and cut.node is node

    def shape_of(self, value: Value) -> Formula:
        shape = self._formulas.shape_at(value.place)
        cut = self._narrow.get(value)
        return shape if cut is None else self._formulas.derive(_kept_shape, shape, cut.axis, _entry(cut.node))

    def operand(self, node: Node, position: int, term: Term) -> Term:
        """The part of an input that a node reads."""
        cut = self._reads[node][position] if node in self._reads else None
        if cut is None or node.inputs[position] in self._narrow:
            return term
        arguments = term.shape, cut.axis, _entry(cut.node)
        return term.slice(self._formulas.derive(_kept_shape, *arguments), self._formulas.derive(_bounds, *arguments))


def _entry(node: Node) -> Any:
    key = _key(node.op, OPERATORS[node.op].complete(node.attrs), len(node.inputs[0].shape))
    return next(entry for entry in key if entry not in _WHOLE)


def _kept(size: int, entry: Any) -> range:
    """An axis of size 1 is broadcast, and stays."""
    if size == 1:
        return range(1)
    return range(size)[slice(*entry) if type(entry) is tuple else slice(entry, entry + 1 or None)]


def _kept_shape(shape: Shape, axis: int, entry: Any) -> Shape:
    sizes = list(shape)
    sizes[axis] = len(_kept(shape[axis], entry))
    return tuple(sizes)


def _bounds(shape: Shape, axis: int, entry: Any) -> Shape:
    return bounds_along(len(shape), axis % len(shape), _kept(shape[axis], entry).start)
