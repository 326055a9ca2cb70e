"""Runs a recorded graph on NDArrays: compiled stretches of operators, with loops and branches between them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from .._compiler import GuardFailure, Program
from .._core.modes import using
from .._graph import VARIABLE, Graph, Node, Value, substituted, values_in
from .._ops.attributes import parse_int
from ..ndarray import NDArray
from ..ndarray._control import is_true, run_foreach, run_while
from ..ndarray._tape import Step, live_step
from .control import CONTROL, Body, kind_of


class Stopped(Exception):
    """A replay ended early, at this node and with these inputs, for this cause."""

    def __init__(self, node: Node | None, operands: list[Any], cause: Exception) -> None:
        self.node, self.operands, self.cause = node, operands, cause


class _Part(NamedTuple):
    """The nodes through which just the same outputs' gradients pass. To the tape they are one Step."""

    reaches: int
    sources: list[int]  # positions among the inputs and the captured arrays
    parts: list[int]  # the `reaches` of the parts that feed it


class Stretch:
    """Operators without control flow, compiled into one function."""

    def __init__(self, graph: Graph, arrays: Mapping[Value, NDArray], exact: bool) -> None:
        self.takes, self.gives = graph.inputs, graph.outputs
        self._captured = [arrays[value] for value in graph.captured]
        self._tensors = [array._data for array in self._captured]
        graph = graph.copy()
        fresh = {v: _variable_like(v) for v in graph.inputs if v.node.op != VARIABLE}  # passes must not look beyond
        graph.replace(fresh)
        graph.inputs = [fresh.get(value, value) for value in graph.inputs]
        self._taped = graph.taped = any(node.recording for node in graph.nodes)
        self._parts = _plan_tape(graph) if self._taped else []
        self._outputs = graph.outputs
        self.program = Program(graph, exact)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        made: dict[int, Step] = {}
        if self._taped:
            arrays = [*inputs, *self._captured]
            steps = [live_step(x) if isinstance(x, NDArray) else None for x in arrays]
            given = [x._tracked if step else _plain(x) for x, step in zip(arrays, steps, strict=True)]
            tensors, captured = given[: len(inputs)], given[len(inputs) :]
            for part in self._parts:
                parents = [step for source in part.sources if (step := steps[source])]
                parents += [made[reaches] for reaches in part.parts if reaches in made]
                if parents:
                    made[part.reaches] = Step(parents)
        else:
            tensors, captured = list(map(_plain, inputs)), self._tensors
        try:
            outputs = self.program(tensors, captured)
        except Exception as error:
            node, operands = self.program.culprit(error) or (None, [])
            raise Stopped(node, operands, error) from None
        return [_wrapped(x, v, made.get(v.node.reaches)) for x, v in zip(outputs, self._outputs, strict=True)]


def _variable_like(value: Value) -> Value:
    node = Node(VARIABLE, name=f"{value.node.op}(...)")
    return node.add_output(shape=value.shape, dtype=value.dtype, ctx=value.ctx, number=value.number)


def _plain(x: Any) -> Any:
    return x._data if isinstance(x, NDArray) else x


def _wrapped(output: Tensor, value: Value, step: Step | None) -> Any:
    if value.shape is None:
        return output
    if step is None:
        return NDArray(output, value.ctx)
    array = NDArray(output.detach(), value.ctx)
    array._step, array._tracked = step, output
    return array


def _plan_tape(graph: Graph) -> list[_Part]:
    """Makes the tape know as much as it does imperatively: which outputs reach which arrays."""
    externals = {value: position for position, value in enumerate(graph.inputs + graph.captured)}
    for bit, value in enumerate(graph.outputs):
        value.node.reaches |= (value.shape is not None) << bit
    parts: dict[int, _Part] = {}
    for node in reversed(graph.nodes):
        if not node.recording or node.op == "detach":
            node.reaches = 0
        for value in node.inputs if node.reaches else ():
            part = parts.setdefault(node.reaches, _Part(node.reaches, [], []))
            if value in externals:
                part.sources.append(externals[value])
            elif value is not None:
                value.node.reaches |= node.reaches
    for node in graph.nodes:
        for value in node.inputs if node.reaches else ():
            if value is not None and value.node.reaches not in (0, node.reaches):
                parts[node.reaches].parts.append(value.node.reaches)
    ordered = sorted(parts.values(), key=lambda part: -part.reaches.bit_count())
    return [_Part(part.reaches, sorted(set(part.sources)), sorted(set(part.parts))) for part in ordered]


class Control:
    """A loop or a branch, run by the imperative code with compiled bodies, so that the tape comes out the same."""

    def __init__(self, node: Node, arrays: Mapping[Value, NDArray], exact: bool) -> None:
        self._node, self.takes, self.gives = node, list(dict.fromkeys(node.operands())), node.outputs
        self.bodies = [
            body and Routine(body.graph, list(values_in(body.results)), arrays, exact) for body in node.attrs["bodies"]
        ]

    def _body(self, position: int, known: dict[Value, Any], arrays: list[Any]) -> list[Any]:
        body: Body | None = self._node.attrs["bodies"][position]
        if body is None or list(map(kind_of, arrays)) != list(map(kind_of, body.graph.inputs)):
            raise Stopped(self._node, [], GuardFailure())
        found = iter(self.bodies[position](arrays, known))
        return [next(found) if isinstance(result, Value) else result for result in body.results]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        node, known = self._node, dict(zip(self.takes, inputs, strict=True))
        rows, states = node.attrs["counts"]
        given = [known[value] for value in node.inputs[: rows + states]]
        first, second = (lambda arrays, at=at: self._body(at, known, arrays) for at in range(2))
        try:
            with using(recording=node.recording, training=node.training):
                if node.attrs["kind"] == "cond":
                    results = (first if is_true(given[0]) else second)([])
                elif node.attrs["kind"] == "foreach":
                    body = node.attrs["bodies"][0]
                    with using(np_shape=bool(body) and any(row.shape == () for row in body.graph.inputs[:rows])):
                        results = run_foreach(first, given[:rows], given[rows:])
                else:
                    limit = parse_int(substituted(node.attrs["limit"], known.__getitem__))
                    results = run_while(first, second, given, limit)
        except Stopped:
            raise
        except Exception as error:
            raise Stopped(None, [], error) from None
        arrays = [result for result in results if isinstance(result, NDArray)]
        if list(map(kind_of, arrays)) != list(map(kind_of, self.gives)):
            raise Stopped(node, [], GuardFailure())
        return arrays


class Routine:
    """A whole graph, or a body, as a list of stages."""

    def __init__(self, graph: Graph, outputs: list[Value], arrays: Mapping[Value, NDArray], exact: bool) -> None:
        self._inputs, self._outputs, self._arrays = graph.inputs, outputs, arrays
        self._whole: Stretch | None = None
        self.stages: list[Stretch | Control] = []
        groups = [list(group) for _, group in itertools.groupby(graph.nodes, lambda node: node.op == CONTROL and node)]
        last_read = {value: index for index, group in enumerate(groups) for node in group for value in node.operands()}
        last_read.update(dict.fromkeys(outputs, len(groups)))
        for index, group in enumerate(groups):
            if group[0].op == CONTROL:
                self.stages.append(Control(group[0], arrays, exact))
                continue
            made = dict.fromkeys(value for node in group for value in node.outputs)
            read = [v for v in dict.fromkeys(v for node in group for v in node.operands()) if v not in made]
            takes, captured = [v for v in read if v not in arrays], [v for v in read if v in arrays]
            gives = [value for value in made if last_read.get(value, 0) > index]
            if (
                len(groups) == 1
                and set(takes) <= set(graph.inputs)
                and sorted(map(id, gives)) == sorted(map(id, outputs))
            ):
                self._whole = Stretch(Graph(graph.inputs, captured, group, outputs), arrays, exact)
            self.stages.append(self._whole or Stretch(Graph(takes, captured, group, gives), arrays, exact))

    def __call__(self, inputs: Sequence[Any], outside: Mapping[Value, Any]) -> list[Any]:
        if self._whole is not None:
            return self._whole(inputs)
        known = {**outside, **dict(zip(self._inputs, inputs, strict=True))}

        def found(values: list[Value]) -> list[Any]:
            return [known[value] if value in known else self._arrays[value] for value in values]

        for stage in self.stages:
            known.update(zip(stage.gives, stage(found(stage.takes)), strict=True))
        return found(self._outputs)

    def programs(self) -> list[Program]:
        """Those of every stretch, in order."""
        found = []
        for stage in self.stages:
            if isinstance(stage, Stretch):
                found.append(stage.program)
            else:
                found += [program for body in stage.bodies if body for program in body.programs()]
        return found

    def sources(self) -> list[str]:
        return [program.source for program in self.programs()]
