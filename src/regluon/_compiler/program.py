"""A recorded graph, optimised and ready to call."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor

from .._core import switches
from .._core.errors import HybridizeWarning, warn
from .._core.memory import keep_freed_memory
from .._graph import VARIABLE, Graph, Node
from .._native import library
from . import backends, cuda_graphs, passes
from .codegen import Generated, is_profiled
from .effects import is_functional
from .native.shapes import Sizes
from .native.table import can_lower
from .passes import Pass, optimize
from .passes.hoist import split_off_weights
from .passes.settings import is_on_cuda
from .prepared import Prepared

# Rough seconds on one core.
_PER_NODE, _PER_ELEMENT, _PER_MULTIPLICATION = 1.5e-5, 5e-10, 2e-11


class Optimized:
    """Off the tape, whatever depends on the weights alone is computed once, and again after they change."""

    def __init__(self, recorded: Graph, functional: bool, weights: Sequence[Hashable], passes: Sequence[Pass]) -> None:
        """The code takes the graph's inputs, then the call's Sizes, and then what `weights` gives."""
        graph = recorded.copy()
        graph.inputs.append(Node(VARIABLE, name="sizes").add_output())
        optimize(graph, functional, passes)
        early = split_off_weights(graph) if functional and switches.is_on("split_off_weights") else None
        self.prepared = Prepared(early, weights) if early else None
        self.main = Generated(graph, "run", exact=not functional)

    def weights(self, captured: Sequence[Tensor]) -> Sequence[Any]:
        return captured if self.prepared is None else self.prepared(captured)


def _work_of(graph: Graph, sizes: Sizes) -> float:
    seconds = 0.0
    for node in graph.nodes:
        elements = sum(math.prod(sizes.shapes[value.place]) for value in node.outputs)
        is_layer = node.op in ("Convolution", "Deconvolution", "FullyConnected")
        depth = math.prod(sizes.shapes[node.inputs[1].place][1:]) if is_layer else 0
        seconds += _PER_NODE + elements * (_PER_ELEMENT + depth * _PER_MULTIPLICATION)
    return 3 * seconds if graph.taped else seconds


class Program:
    """Its graph draws nothing, writes nothing but running statistics, and is given only inputs that it can take."""

    def __init__(self, recorded: Graph, weights: Sequence[Hashable]) -> None:
        """`weights` says which array each captured value is, so that programs can share what they make of one."""
        self._recorded, self._weights, self._functional = recorded, weights, is_functional(recorded)
        if switches.is_on("keep_freed_memory"):
            keep_freed_memory()
        self._may_be_native = self._functional and switches.is_on("native") and any(map(can_lower, recorded.nodes))
        self._passes: Sequence[Pass] | None = None
        self._backend: tuple[str, backends.Runner] | None = None
        self._on_cuda = any(map(is_on_cuda, recorded.nodes))
        is_replayable = self._on_cuda and self._functional and cuda_graphs.is_wanted(recorded)
        self._replayer = cuda_graphs.Replayer(recorded) if is_replayable else None

    def _optimized(self) -> Optimized:
        if not self._may_be_native or library.in_use is False:
            chosen = passes.TORCH_PASSES
        elif library.in_use is None:
            chosen = passes.FIRST_PASSES
        else:
            chosen = passes.PROFILED_PASSES if is_profiled() else passes.NATIVE_PASSES
        if chosen is not self._passes:
            series = [*passes.CUDA_PASSES, *chosen] if self._on_cuda else chosen
            self._form = Optimized(self._recorded, self._functional, self._weights, series)
            self._passes = chosen
        return self._form

    def use(self, backend: str) -> None:
        try:
            if not self._functional:
                raise backends.Unfit("the block reads running statistics that it also updates")
            self._backend = backend, backends.LOADERS[backend]().runner(self._recorded)
        except backends.Unfit as reason:
            self._give_up(backend, reason)

    def _give_up(self, backend: str, reason: Exception) -> None:
        self._backend = None
        warn(f"backend={backend!r} cannot run this graph: {reason}. regluon's own compiler runs it.", HybridizeWarning)

    @property
    def source(self) -> str:
        heading = f"# Run by {self._backend[0]} where it can, and otherwise by this code.\n" if self._backend else ""
        form = self._optimized()
        return heading + (form.prepared.source + "\n" if form.prepared else "") + form.main.source + form.main.remarks

    def __call__(self, inputs: Sequence[Tensor | float], captured: Sequence[Tensor], sizes: Sizes) -> list[Tensor]:
        if backend := self._backend:
            try:
                if (served := backend[1](inputs, captured)) is not None:
                    return served
            except backends.Unfit as reason:
                self._give_up(backend[0], reason)
        if library.in_use is None and self._may_be_native:
            library.count_work(sizes.memo.get(self) or sizes.memo.setdefault(self, _work_of(self._recorded, sizes)))
        form = self._optimized()
        weights = form.weights(captured)
        if self._replayer and (served := self._replayer(form.main.run, inputs, sizes, weights, captured)) is not None:
            return served
        return form.main.run(*inputs, sizes, *weights)

    def culprit(self, error: BaseException) -> tuple[Node, list[Any]] | None:
        """The node at which a call failed, and its inputs."""
        return None if self._passes is None else self._form.main.culprit(error.__traceback__)
