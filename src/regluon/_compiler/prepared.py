"""What is computed from weights alone, such as a folded and packed kernel. All graphs that need one share it."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor

from .._core.writes import Watch
from .._graph import VARIABLE, Graph, Value, upstream
from .codegen import Generated
from .interpreter import interpret


class _Kept:
    """One result, and the Watch over the weights that it was made from."""

    __slots__ = ("made", "__weakref__")

    def __init__(self) -> None:
        self.made: tuple[Watch, Any] | None = None


_by_recipe: weakref.WeakValueDictionary[Hashable, _Kept] = weakref.WeakValueDictionary()


class Prepared:
    def __init__(self, graph: Graph, weights: Sequence[Hashable]) -> None:
        """`graph` leads from the weights to what the rest of a program needs, which may be a weight itself."""
        self._graph = graph
        self._places = {value: position for position, value in enumerate(graph.captured)}
        recipes: dict[Value | None, Hashable] = {None: None, **dict(zip(graph.captured, weights, strict=True))}
        for node in graph.nodes:
            attrs = frozenset((name, repr(attribute)) for name, attribute in node.attrs.items())
            made = _interned((node.op, node.training, node.ctx, attrs, *(recipes[value] for value in node.inputs)))
            recipes.update((value, (made, value.index)) for value in node.outputs)
        self._kept = [None if v in self._places else _by_recipe.setdefault(recipes[v], _Kept()) for v in graph.outputs]

    @property
    def source(self) -> str:
        return Generated(self._graph, "prepare", exact=False).source

    def __call__(self, captured: Sequence[Tensor]) -> list[Any]:
        results: list[Any] = []
        stale: dict[_Kept, list[int]] = {}  # a layer that is used many times has many outputs with one recipe
        for value, kept in zip(self._graph.outputs, self._kept, strict=True):
            if kept is None:
                results.append(captured[self._places[value]])
            elif (made := kept.made) is not None and not made[0].stale:
                results.append(made[1])
            else:
                kept.made = made = None  # frees the old copy before the new is made
                stale.setdefault(kept, []).append(len(results))
                results.append(None)
        if stale:
            wanted = [self._graph.outputs[positions[0]] for positions in stale.values()]
            # First, so that a write during the work is not missed.
            watches = [Watch(self._weights_behind(value, captured)) for value in wanted]
            nodes = [node for node in upstream(wanted) if node.op != VARIABLE]
            fresh = interpret(Graph([], self._graph.captured, nodes, wanted), (), captured)
            for (kept, positions), watch, result in zip(stale.items(), watches, fresh, strict=True):
                kept.made = watch, result
                for position in positions:
                    results[position] = result
        return results

    def _weights_behind(self, value: Value, captured: Sequence[Tensor]) -> list[Tensor]:
        return [captured[self._places[node.outputs[0]]] for node in upstream([value]) if node.op == VARIABLE]


class _Step:
    """Stands for a node and all before it, so that a long recipe is neither hashed nor compared in depth."""

    __slots__ = ("__weakref__",)


_steps: weakref.WeakValueDictionary[Hashable, _Step] = weakref.WeakValueDictionary()


def _interned(recipe: Hashable) -> _Step:
    return _steps.setdefault(recipe, _Step())
