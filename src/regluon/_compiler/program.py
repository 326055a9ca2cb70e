"""A recorded graph, optimised and ready to call."""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.errors import HybridizeWarning, warn
from .._core.memory import keep_freed_memory
from .._core.writes import Watch
from .._graph import Graph, Node
from . import backends, switches
from .codegen import Generated
from .effects import is_functional
from .native import library
from .numbers import NUMBER_OPS
from .passes import PASSES, Pass, optimize
from .passes.cleanup import check_inputs_first, drop_dead_nodes
from .passes.finite import NotFinite
from .passes.hoist import split_off_weights
from .passes.settings import is_cpu_float32

_MOST_SIGNATURES = 64
_HOT = 0.1  # seconds in one graph, after which building the kernels is worth it


class Optimized:
    """Off the tape, whatever depends on captured arrays alone is computed once, and again after they change."""

    def __init__(self, recorded: Graph, functional: bool, passes: Sequence[Pass] = PASSES) -> None:
        graph = optimize(recorded.copy(), functional, passes)
        weights = split_off_weights(graph) if functional and switches.is_on("split_off_weights") else None
        self.prepare = Generated(weights, "prepare", exact=False) if weights else None
        self.main = Generated(graph, "run", exact=not functional)
        self._prepared: tuple[Watch, list[Tensor]] | None = None

    def weights(self, captured: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.prepare is None:
            return captured
        prepared = self._prepared
        if prepared is None or prepared[0].stale:
            self._prepared = prepared = None  # frees the old copies before the new are made
            watch = Watch(captured)  # first, so that a write during the preparation is not missed
            self._prepared = prepared = watch, self.prepare.run(*captured)
        return prepared[1]


class Program:
    def __init__(self, recorded: Graph, exact: bool) -> None:
        """`exact` says that something outside the graph, but in the same call, writes in place."""
        check_inputs_first(recorded)
        self._recorded, self._functional = recorded, not exact and is_functional(recorded)
        if switches.is_on("keep_freed_memory"):
            keep_freed_memory()
        wants_kernels = self._functional and switches.is_on("native") and not switches.native_kernels()
        # While regluon's own kernels are not built: how long it has run.
        self._waited = 0.0 if wants_kernels and any(map(is_cpu_float32, recorded.nodes)) else None
        self._form = Optimized(recorded, self._functional)
        self._backend: tuple[str, backends.Runner] | None = None
        # Dead code can still refuse a shape, so the first call with each set of shapes runs it.
        self._checked: frozenset[Any] | None = frozenset() if _has_dead_operators(recorded) else None

    def use(self, backend: str) -> None:
        try:
            if not self._functional:
                raise backends.Unfit("the block writes in place, or runs an operator of its own")
            self._backend = backend, backends.module_of(backend).Runner(self._recorded)
        except backends.Unfit as reason:
            self._give_up(backend, reason)

    def _give_up(self, backend: str, reason: Exception) -> None:
        self._backend = None
        warn(f"backend={backend!r} cannot run this graph: {reason}. regluon's own compiler runs it.", HybridizeWarning)

    @functools.cached_property
    def _plain(self) -> Generated:
        return Generated(self._recorded, "run", exact=True)

    @property
    def source(self) -> str:
        heading = f"# Run by {self._backend[0]} where it can, and otherwise by this code.\n" if self._backend else ""
        return heading + (self._form.prepare.source + "\n" if self._form.prepare else "") + self._form.main.source

    def __call__(self, inputs: Sequence[Any], captured: Sequence[Tensor]) -> list[Any]:
        if torch.is_autocast_enabled("cpu"):  # results are then not of the recorded dtypes, which the passes rely on
            return self._plain.run(*inputs, *captured)
        if self._checked is not None:
            signature = tuple(x.shape if isinstance(x, Tensor) else x for x in inputs)
            if signature not in self._checked:
                outputs = self._plain.run(*inputs, *captured)
                self._checked = (self._checked if len(self._checked) < _MOST_SIGNATURES else frozenset()) | {signature}
                return outputs
        if backend := self._backend:
            try:
                if (served := backend[1](inputs, captured)) is not None:
                    return served
            except backends.Unfit as reason:
                self._give_up(backend[0], reason)
        form, waited = self._form, self._waited
        start = 0.0 if waited is None else time.perf_counter()
        try:
            outputs = form.main.run(*inputs, *form.weights(captured))
        except NotFinite:
            return self._plain.run(*inputs, *captured)
        if waited is not None:
            self._ask_for_kernels(waited + time.perf_counter() - start)
        return outputs

    def _ask_for_kernels(self, waited: float) -> None:
        self._waited = waited if library.kernels is None and library.problem is None else None
        if library.kernels is not None:
            self._form = Optimized(self._recorded, self._functional)
        elif waited > _HOT:
            library.start_building()

    def culprit(self, error: BaseException) -> tuple[Node, list[Any]] | None:
        """The node at which a call failed, and its inputs."""
        functions = filter(None, (self._form.main, self._form.prepare, vars(self).get("_plain")))
        return next(filter(None, (function.culprit(error.__traceback__) for function in functions)), None)


def _has_dead_operators(recorded: Graph) -> bool:
    alive = Graph(recorded.inputs, recorded.captured, recorded.nodes, recorded.outputs)
    drop_dead_nodes(alive)
    return any(node.op not in NUMBER_OPS for node in set(recorded.nodes) - set(alive.nodes))
