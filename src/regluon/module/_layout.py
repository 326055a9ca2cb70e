"""The shapes and dtypes of a graph's arrays, and executors that are made without working out their outputs'."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping

import numpy as np

from .. import ndarray
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError
from ..ndarray import NDArray
from ..symbol import Symbol
from ..symbol._binding import Binding
from ..symbol._heads import predicting
from ._batches import output_axes
from ._labels import without_labels
from ._weights import Spec, listed

Shapes = dict[str, tuple[int, ...]]
_REMEMBERED = 256


class Layout:
    """What follows from a choice of inputs: the graph to bind, its dtypes, and its shapes for any sizes."""

    def __init__(
        self, symbol: Symbol, weights: Collection[str], given: Shapes, dtypes: Mapping[str, DTypeLike]
    ) -> None:
        self.graph = symbol
        self._seen: dict[Hashable, Shapes] = {}
        unsized = _unsized(shapes := self._infer(given))
        self._weight_shapes = {name: shapes[name] for name in weights}
        self._dtypes = _dtypes(symbol, {name: dtypes[name] for name in given})
        only_labels = unsized and self._weight_shapes.keys().isdisjoint(unsized)
        if only_labels and (cut := _without(symbol, unsized, given)) is not None:
            self.graph, self._seen = cut, {}
            shapes = self._infer(given)
            self._dtypes |= _dtypes(cut, {name: dtypes[name] for name in given})
        self.inputs = set(shapes)
        self.output_names, self.output_axes = self.graph.list_outputs(), output_axes(self.graph)
        self._all_given = shapes.keys() <= {*weights, *given}

    def _infer(self, given: Shapes) -> Shapes:
        if (key := tuple(given.items())) not in self._seen:
            if len(self._seen) >= _REMEMBERED:
                del self._seen[next(iter(self._seen))]
            args, _, auxs = self.graph.infer_shape_partial(**given)
            names = self.graph.list_arguments() + self.graph.list_auxiliary_states()
            self._seen[key] = dict(zip(names, [*args, *auxs], strict=True))
        return self._seen[key]

    def specs(self, given: Shapes, about_to_run: bool = False) -> dict[str, Spec]:
        """Each variable's shape and dtype. Inference can cost more than a pass, which checks the shapes anyway."""
        shapes = self._weight_shapes | given if about_to_run and self._all_given else self._infer(given)
        shapes = shapes | {name: shape for name, shape in self._weight_shapes.items() if name not in shapes}
        if unsized := _unsized(shapes):
            raise ArgumentError(
                f"Cannot work out the shapes of {listed(unsized)} from {given}. "
                "If they are inputs, put them in data_names or label_names, and give bind their shapes."
            )
        return {name: (shape, self._dtypes[name]) for name, shape in shapes.items()}


def _dtypes(graph: Symbol, given: Mapping[str, DTypeLike]) -> dict[str, DTypeLike]:
    args, _, auxs = graph.infer_type_partial(**given)
    names = graph.list_arguments() + graph.list_auxiliary_states()
    return {name: dtype or np.float32 for name, dtype in zip(names, [*args, *auxs], strict=True)}


def _without(symbol: Symbol, labels: list[str], given: Shapes) -> Symbol | None:
    """A graph that does without some labels: one with all the outputs, or else with those that predict."""
    predictions = Symbol([symbol.handle[at] for at in predicting(symbol.handle, given)])
    for graph in (symbol, predictions):
        cut = without_labels(graph, labels)
        if (inputs := set(cut.list_inputs())).isdisjoint(labels) and inputs >= given.keys():
            return cut
    return None


def _unsized(shapes: Shapes) -> list[str]:
    return [name for name, shape in shapes.items() if not shape or 0 in shape]


class AboutToRun(Binding):
    """A binding whose outputs get their shapes from the first pass."""

    def blank_outputs(self) -> list[NDArray]:
        return [ndarray.zeros((1,), ctx=self.context_of(head.node)) for head in self.symbol.handle]
