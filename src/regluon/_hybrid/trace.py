"""A finished recording: how to replay it for a call, and how to take back a replay that turns out not to fit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._compiler import GuardFailure
from .._compiler.effects import draws, memory_root, written_by
from .._core.context import CPU, generator_of
from .._core.errors import MXNetError
from .._graph import Graph, Node
from .._ops.failures import explained
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import ndarray
from ..ndarray._tape import live_step
from .control import CONTROL, Undo, all_nodes
from .replay import Routine, Stopped


class Result(NamedTuple):
    """A leaf of what the block returns: one of the graph's outputs, one of the call's arguments, or a constant."""

    output: int | None = None
    argument: int | None = None
    constant: Any = None
    numpy: bool = False  # the output is an mx.np array


class Miss(Exception):
    """The trace does not fit this call, and has left no mark. The node is where that showed."""

    def __init__(self, node: Node | None, cause: Exception | None) -> None:
        self.node, self.cause = node, cause


class Trace:
    def __init__(
        self, graph: Graph, captured: list[NDArray], positions: list[int], results: list[Result], layout: Any
    ) -> None:
        """`positions` says which of a call's leaves are the graph's inputs."""
        self.graph, self.captured, self.positions = graph, captured, positions
        self.results, self.layout = results, layout
        self._numpy_results = [position for position, result in enumerate(results) if result.numpy]
        nodes = all_nodes(graph)
        ops = [OPERATORS[node.op] for node in nodes]
        self.taped = any(node.recording for node in nodes)
        self.backend: str | None = None
        self._tape_needed: list[bool] | None = None
        self._opaque = any(op.opaque for op in ops)
        self._draws_on = {node.ctx for node in nodes if draws(node)}
        externals = graph.inputs + graph.captured
        roots = {memory_root(value) for node in nodes for value in written_by(node)}
        if any(root not in externals and root.node.op in (CONTROL, "null") for root in roots):
            roots.update(externals)  # what comes out of a branch or into a loop's body may be any of them
        self._written = [at for at, value in enumerate(externals) if value in roots and value.shape is not None]
        names = {op.name for op in ops}
        # Whether any call may stop halfway and need to be taken back, and not just the first with its sizes.
        self.recoverable = CONTROL in names or ("guard" in names and any(op.sized_by_data for op in ops))

    @functools.cached_property
    def routine(self) -> Routine:
        """Compiled when first needed, so that the recording call returns at once."""
        arrays = dict(zip(self.graph.captured, self.captured, strict=True))
        writes = any(OPERATORS[node.op].writes and written_by(node) for node in all_nodes(self.graph))
        routine = Routine(self.graph, self.graph.outputs, arrays, exact=writes or self._opaque)
        if self.backend:
            for program in routine.programs():
                program.use(self.backend)
        return routine

    def require_tape(self, arguments_on_tape: list[bool]) -> None:
        """What a write does while recording, and whether it is allowed, depends on which arrays are on the tape."""
        self._tape_needed = arguments_on_tape + [live_step(array) is not None for array in self.captured]

    def replay(self, leaves: Sequence[Any], proven: bool) -> Any:
        """Run the graph. Until it is `proven` for a call's sizes, it may stop halfway, and is then rolled back."""
        inputs = [leaves[position] for position in self.positions]
        if self._tape_needed is not None:
            arrays = [leaf for leaf in leaves if isinstance(leaf, NDArray)] + self.captured
            if [live_step(array) is not None for array in arrays] != self._tape_needed:
                raise Miss(None, None)
        has_effects = self._draws_on or self._written
        undo = self._checkpoint(inputs) if has_effects and (self.recoverable or not proven) else None
        try:
            outputs = self.routine(inputs, {})
        except Stopped as stop:
            if not isinstance(stop.cause, GuardFailure) and (self._opaque or (has_effects and not undo)):
                raise _as_imperative(stop) from None
            if undo:
                undo()
            raise Miss(stop.node, stop.cause) from None
        results = [
            outputs[output] if output is not None else constant if argument is None else leaves[argument]
            for output, argument, constant, _ in self.results
        ]
        for position in self._numpy_results:
            results[position] = results[position]._alias(ndarray)
        return results[0] if self.layout is None else _structure.rebuild(self.layout, results)

    def _checkpoint(self, inputs: Sequence[Any]) -> Callable[[], None]:
        """A function that takes back the random draws and the writes of a replay."""
        externals = [*inputs, *self.captured]
        restore_arrays = Undo()
        restore_arrays.remember(externals[position]._data for position in self._written)
        generators = [generator_of(ctx or CPU) for ctx in self._draws_on]
        states = [generator.get_state() for generator in generators]

        def undo() -> None:
            restore_arrays()
            for generator, before in zip(generators, states, strict=True):
                generator.set_state(before)

        return undo


def _as_imperative(stop: Stopped) -> Exception:
    """The error that the imperative call would have raised, with its block and line."""
    if stop.node is None:
        return stop.cause
    failure = explained(OPERATORS[stop.node.op], stop.cause, stop.operands)
    if isinstance(failure, MXNetError) and stop.node.origin and not failure.blocks:
        failure.blocks, failure.location = stop.node.origin.blocks[1:], stop.node.origin.location
    return failure
