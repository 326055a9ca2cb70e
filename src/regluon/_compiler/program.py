"""A recorded graph, optimised and ready to call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._core.writes import Watch
from .._graph import Graph, Node
from .codegen import Generated
from .effects import is_functional
from .passes import optimize
from .passes.hoist import split_off_weights


class Program:
    """Off the tape, whatever depends on captured arrays alone is computed once, and again after they change."""

    def __init__(self, recorded: Graph) -> None:
        functional = is_functional(recorded)
        graph = optimize(recorded.copy(), functional)
        self._prepare: Generated | None = None
        self._prepared: tuple[Watch, list[Tensor]] | None = None
        if functional and (weights := split_off_weights(graph)):
            self._prepare = Generated(weights, "prepare", exact=False)
        self._main = Generated(graph, "run", exact=not functional)

    @property
    def source(self) -> str:
        return (self._prepare.source + "\n" if self._prepare else "") + self._main.source

    def __call__(self, inputs: Sequence[Any], captured: Sequence[Tensor]) -> list[Any]:
        if self._prepare is not None:
            prepared = self._prepared
            if prepared is None or prepared[0].stale:
                self._prepared = prepared = None  # frees the old copies before the new are made
                watch = Watch(captured)  # first, so that a write during the preparation is not missed
                self._prepared = prepared = watch, self._prepare.run(*captured)
            captured = prepared[1]
        return self._main.run(*inputs, *captured)

    def culprit(self, error: BaseException) -> tuple[Node, list[Any]] | None:
        """The node at which a call failed, and its inputs."""
        found = self._prepare.culprit(error.__traceback__) if self._prepare else None
        return found or self._main.culprit(error.__traceback__)
