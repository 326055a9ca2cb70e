"""A finished recording, and how to replay it on NDArrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._compiler import GuardFailure, Program
from .._compiler.effects import draws, memory_root, written_by
from .._core.errors import MXNetError
from .._core.writes import overwrite
from .._graph import Graph, Node, Value
from .._ops.failures import explained
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._tape import Step, live_step
from . import structure


class Result(NamedTuple):
    """A leaf of what the block returns: one of the graph's outputs, one of the call's arguments, or a constant."""

    output: int | None = None
    argument: int | None = None
    constant: Any = None


class Miss(Exception):
    """The trace does not fit this call, and has left no mark. The node is where that showed."""

    def __init__(self, node: Node | None, cause: Exception | None) -> None:
        self.node, self.cause = node, cause


class _Part(NamedTuple):
    """The nodes through which just the same outputs' gradients pass. To the tape they are one Step."""

    reaches: int
    sources: list[int]  # positions among the inputs and the captured arrays
    parts: list[int]  # the `reaches` of the parts that feed it


class Trace:
    def __init__(
        self, graph: Graph, captured: list[NDArray], positions: list[int], results: list[Result], layout: Any
    ) -> None:
        """`positions` says which of a call's leaves are the graph's inputs."""
        self.graph, self.captured, self.positions, self.results, self.layout = (
            graph,
            captured,
            positions,
            results,
            layout,
        )
        self.taped = any(node.recording for node in graph.nodes)
        self._externals = {value: position for position, value in enumerate(graph.inputs + graph.captured)}
        self._tensors = [array._data for array in captured]
        self._parts = self._plan_tape() if self.taped else []
        self._tape_needed: list[bool] | None = None
        self._opaque = any(OPERATORS[node.op].opaque for node in graph.nodes)
        self._draws_on = {node.ctx for node in graph.nodes if draws(node)}
        roots = {memory_root(value) for node in graph.nodes for value in written_by(node)}
        self._written = [position for value, position in self._externals.items() if value in roots]
        self._guards_data = {"guard"} <= {node.op for node in graph.nodes} and any(
            OPERATORS[node.op].sized_by_data for node in graph.nodes
        )

    @functools.cached_property
    def program(self) -> Program:
        return Program(self.graph)

    def require_tape(self, arguments_on_tape: list[bool]) -> None:
        """What a write does while recording, and whether it is allowed, depends on which arrays are on the tape."""
        self._tape_needed = arguments_on_tape + [live_step(array) is not None for array in self.captured]

    def _plan_tape(self) -> list[_Part]:
        """Makes the tape know as much as it does imperatively: which outputs reach which arrays."""
        for bit, value in enumerate(self.graph.outputs):
            value.node.reaches |= (value.shape is not None) << bit
        parts: dict[int, _Part] = {}
        for node in reversed(self.graph.nodes):
            if not node.recording or node.op == "detach":
                node.reaches = 0
            for value in node.inputs if node.reaches else ():
                part = parts.setdefault(node.reaches, _Part(node.reaches, [], []))
                if value in self._externals:
                    part.sources.append(self._externals[value])
                elif value is not None:
                    value.node.reaches |= node.reaches
        for node in self.graph.nodes:
            for value in node.inputs if node.reaches else ():
                if value is not None and value.node.reaches not in (0, node.reaches):
                    parts[node.reaches].parts.append(value.node.reaches)
        ordered = sorted(parts.values(), key=lambda part: -part.reaches.bit_count())
        return [_Part(part.reaches, sorted(set(part.sources)), sorted(set(part.parts))) for part in ordered]

    def replay(self, leaves: Sequence[Any], proven: bool) -> Any:
        """Run the graph. Until it is `proven` for a call's sizes, it may stop halfway, and is then rolled back."""
        inputs = [leaves[position] for position in self.positions]
        if self._tape_needed is not None:
            arrays = [leaf for leaf in leaves if isinstance(leaf, NDArray)] + self.captured
            if [live_step(array) is not None for array in arrays] != self._tape_needed:
                raise Miss(None, None)
        steps: list[Step | None] = []
        if self.taped:
            externals = inputs + self.captured
            steps = [live_step(x) if type(x) is NDArray else None for x in externals]
            given = [
                x._tracked if s else x._data if type(x) is NDArray else x for x, s in zip(externals, steps, strict=True)
            ]
            tensors, captured = given[: len(inputs)], given[len(inputs) :]
        else:
            tensors, captured = [x._data if type(x) is NDArray else x for x in inputs], self._tensors
        has_effects = self._draws_on or self._written
        undo = self.checkpoint(inputs) if has_effects and (self._guards_data or not proven) else None
        try:
            outputs = self.program(tensors, captured)
        except Exception as error:
            node, operands = self.program.culprit(error) or (None, [])
            if isinstance(error, GuardFailure) or (not self._opaque and (undo or not has_effects)):
                if undo:
                    undo()
                raise Miss(node, error) from None
            if node is None:
                raise
            raise _as_imperative(node, operands, error) from None
        return self._assemble(outputs, leaves, steps)

    def checkpoint(self, inputs: Sequence[Any]) -> Callable[[], None]:
        """A function that takes back the random draws and the writes of a replay."""
        externals = [*inputs, *self.captured]
        arrays = [(externals[position]._data, externals[position]._data.clone()) for position in self._written]
        generators = [_generator_of(ctx) for ctx in self._draws_on]
        states = [generator.get_state() for generator in generators]

        def undo() -> None:
            for target, values in arrays:
                overwrite(target, values)
            for generator, before in zip(generators, states, strict=True):
                generator.set_state(before)

        return undo

    def _assemble(self, outputs: list[Any], leaves: Sequence[Any], steps: list[Step | None]) -> Any:
        made: dict[int, Step] = {}
        for part in self._parts:
            parents = [step for source in part.sources if (step := steps[source])]
            parents += [made[reaches] for reaches in part.parts if reaches in made]
            if parents:
                made[part.reaches] = Step(parents)
        outputs = [_wrapped(x, v, made.get(v.node.reaches)) for x, v in zip(outputs, self.graph.outputs, strict=True)]
        results = [
            outputs[output] if output is not None else constant if argument is None else leaves[argument]
            for output, argument, constant in self.results
        ]
        return results[0] if self.layout is None else structure.rebuild(self.layout, results)


def _wrapped(output: Tensor, value: Value, step: Step | None) -> Any:
    if value.shape is None:
        return output
    if step is None:
        return NDArray(output, value.ctx)
    array = NDArray(output.detach(), value.ctx)
    array._step, array._tracked = step, output
    return array


def _generator_of(ctx: Any) -> torch.Generator:
    return torch.cuda.default_generators[ctx.device_id] if ctx.device_type == "gpu" else torch.default_generator


def _as_imperative(node: Node, operands: list[Any], error: Exception) -> Exception:
    """The error that the imperative call would have raised, with its block and line."""
    failure = explained(OPERATORS[node.op], error, operands)
    if isinstance(failure, MXNetError) and node.origin and not failure.blocks:
        failure.blocks, failure.location = node.origin.blocks[1:], node.origin.location
    return failure
