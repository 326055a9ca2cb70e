"""A recorded graph, optimised and ready to call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._core.writes import Watch
from .._graph import Graph, Node
from .codegen import Generated
from .effects import is_functional
from .numbers import NUMBER_OPS
from .passes import optimize
from .passes.cleanup import check_inputs_first, drop_dead_nodes
from .passes.finite import NotFinite
from .passes.hoist import split_off_weights

_MOST_SIGNATURES = 64


class Program:
    """Off the tape, whatever depends on captured arrays alone is computed once, and again after they change."""

    def __init__(self, recorded: Graph, exact: bool) -> None:
        """`exact` says that something outside the graph, but in the same call, writes in place."""
        check_inputs_first(recorded)
        functional = not exact and is_functional(recorded)
        graph = optimize(recorded.copy(), functional)
        weights = split_off_weights(graph) if functional else None
        self._recorded = recorded
        self._prepare = Generated(weights, "prepare", exact=False) if weights else None
        self._prepared: tuple[Watch, list[Tensor]] | None = None
        self._main = Generated(graph, "run", exact=not functional)
        # Dead code can still refuse a shape, so the first call with each set of shapes runs it.
        self._checked: frozenset[Any] | None = frozenset() if _has_dead_operators(recorded) else None

    @functools.cached_property
    def _plain(self) -> Generated:
        return Generated(self._recorded, "run", exact=True)

    @property
    def source(self) -> str:
        return (self._prepare.source + "\n" if self._prepare else "") + self._main.source

    def __call__(self, inputs: Sequence[Any], captured: Sequence[Tensor]) -> list[Any]:
        if self._checked is not None:
            signature = tuple(x.shape if isinstance(x, Tensor) else x for x in inputs)
            if signature not in self._checked:
                outputs = self._plain.run(*inputs, *captured)
                self._checked = (self._checked if len(self._checked) < _MOST_SIGNATURES else frozenset()) | {signature}
                return outputs
        try:
            return self._main.run(
                *inputs, *(captured if self._prepare is None else self._weights(self._prepare, captured))
            )
        except NotFinite:
            return self._plain.run(*inputs, *captured)

    def _weights(self, prepare: Generated, captured: Sequence[Tensor]) -> list[Tensor]:
        prepared = self._prepared
        if prepared is None or prepared[0].stale:
            self._prepared = prepared = None  # frees the old copies before the new are made
            watch = Watch(captured)  # first, so that a write during the preparation is not missed
            self._prepared = prepared = watch, prepare.run(*captured)
        return prepared[1]

    def culprit(self, error: BaseException) -> tuple[Node, list[Any]] | None:
        """The node at which a call failed, and its inputs."""
        functions = filter(None, (self._main, self._prepare, vars(self).get("_plain")))
        return next(filter(None, (function.culprit(error.__traceback__) for function in functions)), None)


def _has_dead_operators(recorded: Graph) -> bool:
    alive = Graph(recorded.inputs, recorded.captured, recorded.nodes, recorded.outputs)
    drop_dead_nodes(alive)
    return any(node.op not in NUMBER_OPS for node in set(recorded.nodes) - set(alive.nodes))
