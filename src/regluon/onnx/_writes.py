"""Writes in place. ONNX's values never change, so a write renews every value that shares the array's memory."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

from .._compiler.effects import written_by
from .._core.errors import UnsupportedError
from .._export.control import CONTROL
from .._graph import Node, Value, substituted, values_in
from .._ops.brackets import ARRAY, spelled_out
from .._ops.registry import OPERATORS
from ._arrays import reshape
from ._conversions.brackets import stored
from ._terms import Term, pinned

if TYPE_CHECKING:
    from ._walk import Walk

_BRACKETS = ("getitem", "_np_getitem")


class Memory:
    """The views among the values of one graph."""

    def __init__(self, walk: Walk, nodes: list[Node], results: list[Any], inputs: list[Value]) -> None:
        self._walk, self._own = walk, set(inputs)
        self._following = dict(itertools.pairwise(nodes))
        self._last_reader: dict[Value, float] = dict.fromkeys(values_in(results), math.inf)  # of it, or of a view
        self._places = {node: place for place, node in enumerate(nodes)}
        for node in reversed(nodes):
            for value in node.operands():
                self._last_reader.setdefault(value, self._places[node])
            if _aliases(node):
                ends = (self._last_reader.get(value, 0) for value in (node.inputs[0], *node.outputs))
                self._last_reader[node.inputs[0]] = max(ends)
        self._aliases: list[Node] = []  # so far, the nodes whose result may share their first input's memory
        self._passed: set[Value] = set()  # what a loop or a branch may have returned as it is

    def note(self, node: Node) -> None:
        """Called when a node has been converted."""
        if node.op == CONTROL:
            bodies = [body for body in node.attrs["bodies"] if body]
            made = {x for body in bodies for n in body.graph.nodes if not OPERATORS[n.op].view for x in n.outputs}
            if any(result not in made for body in bodies for result in body.results if isinstance(result, Value)):
                self._passed.update(node.outputs, node.inputs)
        self._own.update(node.outputs)
        if written_by(node):
            if not node.outputs or not OPERATORS[node.op].writes:
                raise UnsupportedError("it changes the model's state, and an ONNX model has none.")
            self._write(node, node.inputs[0], self._walk.known[node.outputs[0]])
        if _aliases(node):
            self._aliases.append(node)

    def _write(self, writer: Node, target: Value, contents: Term) -> None:
        walk, known = self._walk, self._walk.known
        while (view := target.node) in self._aliases and self._shares(view, writer):
            whole = known[target := view.inputs[0]]
            if view.op in _BRACKETS:
                contents = stored(whole, contents, [], walk.attrs_of(view).key)
            else:
                contents = reshape(contents, whole.shape)
        if target not in self._own or target in self._passed:
            raise UnsupportedError(
                "it writes to a parameter, or to an array that a loop or a branch also holds. Make a new array instead."
            )
        known[target], changed = contents, {target}
        now = self._places[writer]
        self._aliases = [view for view in self._aliases if any(self._last_reader.get(x, 0) > now for x in view.outputs)]
        for view in self._aliases:
            if view.inputs[0] in changed and self._shares(view, writer):
                changed.update(view.outputs)
                if written_by(view):
                    known[view.outputs[0]] = known[view.inputs[0]]
                else:
                    walk.convert(view)

    def _shares(self, view: Node, writer: Node) -> bool:
        """x[key] is a view just when its elements lie in one run, which may depend on the sizes."""
        if view.op not in _BRACKETS:
            return True
        source: Any = view.inputs[0]
        key = [entry for entry in spelled_out(view.attrs["key"], len(source.shape)) if entry is not None]
        slices = [at for at, entry in enumerate(key) if type(entry) is tuple]
        if ARRAY in key or any(_seen(key[at][2] or 1) < 0 for at in slices):
            return False
        if not slices or (key[slices[0]][2] in (None, 1) and set(key[slices[0] + 1 :]) <= {(None, None, None)}):
            return True
        stores = [writer, self._following.get(writer, writer)]
        if any(
            n.op == "setitem" and n.inputs[0] is source and _seen(n.attrs["key"]) == _seen(view.attrs["key"])
            for n in stores
        ):
            return False  # x[key] += y, which means the same for a view and for a copy
        sizes = pinned(self._walk.known[source].shape)
        key = pinned(substituted(key, self._walk.known.__getitem__))
        taken = [
            range(n)[slice(*entry)] if type(entry) is tuple else range(1) for n, entry in zip(sizes, key, strict=True)
        ]
        span = sum((len(run) - 1) * run.step * math.prod(sizes[at + 1 :]) for at, run in enumerate(taken))
        return span + 1 == math.prod(map(len, taken))


def _aliases(node: Node) -> bool:
    return OPERATORS[node.op].view or bool(written_by(node))


def _seen(attribute: Any) -> Any:
    return substituted(attribute, lambda value: value.number)
