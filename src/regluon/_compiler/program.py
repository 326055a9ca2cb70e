"""A recorded graph, optimised and ready to call."""

from __future__ import annotations

import time
from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor

from .._core.errors import HybridizeWarning, warn
from .._core.memory import keep_freed_memory
from .._graph import Graph, Node
from . import backends, switches
from .codegen import Generated
from .effects import is_functional
from .native import library
from .passes import PASSES, Pass, optimize
from .passes.hoist import split_off_weights
from .passes.settings import is_cpu_float32
from .prepared import Prepared

_HOT = 0.1  # seconds in one graph, after which building the kernels is worth it


class Optimized:
    """Off the tape, whatever depends on the weights alone is computed once, and again after they change."""

    def __init__(
        self, recorded: Graph, functional: bool, weights: Sequence[Hashable], passes: Sequence[Pass] = PASSES
    ) -> None:
        graph = optimize(recorded.copy(), functional, passes)
        early = split_off_weights(graph) if functional and switches.is_on("split_off_weights") else None
        self.prepared = Prepared(early, weights) if early else None
        self.main = Generated(graph, "run", exact=not functional)

    def weights(self, captured: Sequence[Tensor]) -> Sequence[Any]:
        return captured if self.prepared is None else self.prepared(captured)


class Program:
    """Its graph draws nothing, writes nothing but running statistics, and is given only inputs that it can take."""

    def __init__(self, recorded: Graph, weights: Sequence[Hashable]) -> None:
        """`weights` says which array each captured value is, so that programs can share what they make of one."""
        self._recorded, self._weights, self._functional = recorded, weights, is_functional(recorded)
        if switches.is_on("keep_freed_memory"):
            keep_freed_memory()
        wants_kernels = self._functional and switches.is_on("native") and not switches.native_kernels()
        # While regluon's own kernels are not built: how long it has run.
        self._waited = 0.0 if wants_kernels and any(map(is_cpu_float32, recorded.nodes)) else None
        self._form = Optimized(recorded, self._functional, weights)
        self._backend: tuple[str, backends.Runner] | None = None

    def use(self, backend: str) -> None:
        try:
            if not self._functional:
                raise backends.Unfit("the block reads running statistics that it also updates")
            self._backend = backend, backends.module_of(backend).Runner(self._recorded)
        except backends.Unfit as reason:
            self._give_up(backend, reason)

    def _give_up(self, backend: str, reason: Exception) -> None:
        self._backend = None
        warn(f"backend={backend!r} cannot run this graph: {reason}. regluon's own compiler runs it.", HybridizeWarning)

    @property
    def source(self) -> str:
        heading = f"# Run by {self._backend[0]} where it can, and otherwise by this code.\n" if self._backend else ""
        prepare = self._form.prepared.source + "\n" if self._form.prepared else ""
        return heading + prepare + self._form.main.source

    def __call__(self, inputs: Sequence[Any], captured: Sequence[Tensor]) -> list[Any]:
        if backend := self._backend:
            try:
                if (served := backend[1](inputs, captured)) is not None:
                    return served
            except backends.Unfit as reason:
                self._give_up(backend[0], reason)
        form, waited = self._form, self._waited
        start = 0.0 if waited is None else time.perf_counter()
        outputs = form.main.run(*inputs, *form.weights(captured))
        if waited is not None:
            self._ask_for_kernels(waited + time.perf_counter() - start)
        return outputs

    def _ask_for_kernels(self, waited: float) -> None:
        self._waited = waited if library.kernels is None and library.problem is None else None
        if library.kernels is not None:
            self._form = Optimized(self._recorded, self._functional, self._weights)
        elif waited > _HOT:
            library.start_building()

    def culprit(self, error: BaseException) -> tuple[Node, list[Any]] | None:
        """The node at which a call failed, and its inputs."""
        return self._form.main.culprit(error.__traceback__)
