"""Records `foreach`, `while_loop` and `cond` as nodes that hold graphs of their own."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import ndarray
from .._core.modes import state
from .._core.sizes import Symbolic, hint
from .._core.writes import overwrite
from .._graph import Graph, Node, Value, values_in
from .._ops.attributes import parse_int
from .._ops.registry import OPERATORS, AnyTensor, Operator, operator
from ..ndarray import NDArray, _structure
from ..ndarray._control import branch_step, is_true, run_foreach, run_while
from ..ndarray._interceptors import Turn, active, set_tracer
from ..ndarray._unsized import Unsized
from .numbers import NUMBER_OPS

if TYPE_CHECKING:
    from .recorder import Recorder

CONTROL = "control"
_CONSTANTS = (type(None), bool, int, float, str, np.generic)
_DEEPEST_EXPLORATION = 4  # a function that calls itself in a branch would be explored without end


@operator(CONTROL, internal=True, sized_by_data=True)
def _control(*data: AnyTensor, kind: str, bodies: Any, counts: Any, limit: Any, numbers: Any) -> None:
    """A loop or a branch. Each export says it in its own way."""


@dataclass(eq=False)
class Body:
    """A graph inside a node. Besides its own inputs, it reads values of the graphs around it."""

    graph: Graph
    results: list[object]  # Values, and plain Python constants

    def outside(self) -> list[Value]:
        own = {*self.graph.inputs, *(value for node in self.graph.nodes for value in node.outputs)}
        read = [value for node in self.graph.nodes for value in node.operands()] + list(values_in(self.results))
        return [value for value in dict.fromkeys(read) if value not in own]


def kind_of(value: object) -> object:
    """What a graph takes for granted about a value."""
    if isinstance(value, Value):
        return type(value.number) if value.shape is None else (value.dtype, value.ctx, len(value.shape))
    return (value._data.dtype, value._ctx, value._data.ndim) if isinstance(value, NDArray) else value


def first_difference(first: Graph, second: Graph, same: dict[Value, Value]) -> Node | None:
    """The node at which two recordings part. `same` pairs their values from outside, and gains the pairs inside."""
    same.update(zip(first.inputs, second.inputs, strict=False))
    ours, theirs = _steps_of(first), _steps_of(second)
    for node, other in zip(ours, theirs, strict=False):
        if node.op != other.op or node.attrs.keys() != other.attrs.keys():
            return other
        parts = [node.inputs, *node.attrs.values()], [other.inputs, *other.attrs.values()]
        if not OPERATORS[node.op].opaque and not agree(*parts, same):
            return other
        same.update(zip(node.outputs, other.outputs, strict=False))
    return next(iter(ours[len(theirs) :] + theirs[len(ours) :]), None)


def _steps_of(graph: Graph) -> list[Node]:
    """Without the nodes for numbers, since a size that was asked for before is not recorded again."""
    return [node for node in graph.nodes if node.op not in NUMBER_OPS]


def agree(a: Any, b: Any, same: dict[Value, Value]) -> bool:
    """Whether operands or attributes of two recordings mean the same."""
    if type(a) is not type(b):
        return False
    if type(a) in (tuple, list):
        return len(a) == len(b) and all(agree(*pair, same) for pair in zip(a, b, strict=True))
    if type(a) is Value:
        if a.shape is None and b.shape is None:
            recipes = ([value.node.op, value.node.inputs, *value.node.attrs.values()] for value in (a, b))
            return agree(next(recipes), next(recipes), same)
        return same.get(a, a) is b
    if type(a) is Body:
        return first_difference(a.graph, b.graph, same) is None and agree(a.results, b.results, same)
    if isinstance(a, torch.Tensor):
        return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
    return a is b or repr(a) == repr(b)


class Undo:
    """Old values of tensors. Calling it puts them back."""

    def __init__(self) -> None:
        self._saved: list[tuple[torch.Tensor, torch.Tensor]] = []

    def remember(self, tensors: Iterable[torch.Tensor]) -> None:
        self._saved += [(tensor, tensor.clone()) for tensor in tensors]

    def __call__(self) -> None:
        for target, values in reversed(self._saved):
            if not target.equal(values):
                overwrite(target, values)


def _kinds(body: Body) -> list[object]:
    return [kind_of(value) for value in body.graph.inputs + body.results if isinstance(value, Value)]


class _OutOfBounds(BaseException):
    """A branch that is not being taken needs something that could not be undone."""


class ControlRecorder:
    def __init__(self, recorder: "Recorder", undo: Undo) -> None:
        self._recorder, self._undo = recorder, undo
        self._depth = 0  # of the branches not taken that are being explored

    @property
    def exploring(self) -> bool:
        return self._depth > 0

    def irreversible(self) -> None:
        if self.exploring:
            raise _OutOfBounds

    def before(self, op: Operator, inputs: Sequence[NDArray | None]) -> None:
        """Called before an operator with effects runs."""
        if op.opaque:
            self.irreversible()
        if op.writes or op.opaque or state.recording:
            self._undo.remember(x._data for x in inputs if x is not None)

    def _record(self, run: Turn, arrays: list[NDArray]) -> tuple[list[Any], Body]:
        """Run a body once, recording it into a graph of its own."""
        recorder, outer = self._recorder, active.tracer
        set_tracer(recorder)
        try:
            with recorder.inner_graph() as graph:
                results = run([recorder.add_input(array, "loop variable") for array in arrays])
                values = [recorder.result_of(result) for result in results]
        finally:
            set_tracer(outer)
        return results, Body(graph, values)

    def _loop(self, drive: Callable[..., list[NDArray]], steps: list[Turn]) -> tuple[list[NDArray], list[Body | None]]:
        """Run a loop and record every turn. The first stands for all, so the others must do just the same."""
        turns: list[list[tuple[list[NDArray], Body]]] = [[] for _ in steps]

        def recording(position: int) -> Turn:
            def step(arrays: list[NDArray]) -> list[NDArray]:
                results, body = self._record(steps[position], arrays)
                turns[position].append((arrays, body))
                return results

            return step

        set_tracer(None)  # taking the rows apart and stacking the outputs are the loop's own work
        try:
            results = drive(*map(recording, range(len(steps))))
        finally:
            set_tracer(self._recorder)
        for step, made in zip(steps, turns, strict=True):
            bodies = [body for _, body in made]
            if len(made) == 1 and (again := self._explore(step, made[0][0])):  # one turn shows no counter
                bodies.append(again)
            if not all(agree(bodies[0], body, {}) and _kinds(bodies[0]) == _kinds(body) for body in bodies[1:]):
                self._recorder.interrupt("its loop's body does not do the same on every turn")
        return results, [made[0][1] if made else None for made in turns]

    def foreach(self, step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]:
        if any(isinstance(x, Unsized) for x in states) and all(x._data.shape[:1] > (0,) for x in data):
            return self._foreach_from_open_states(step, data, states)
        return self._foreach(step, data, states)

    def _foreach_from_open_states(self, step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]:
        """Only the first turn can size such states, so it is recorded on its own, ahead of the loop."""
        results = step([array[0] for array in data] + states)
        count = len(results) - len(states)
        firsts, states = [output.expand_dims(0) for output in results[:count]], results[count:]
        if len(data[0]._data) == 1 and data[0].shape[0] == 1:  # the second leaves a guard
            return firsts + states
        rest = self._foreach(step, [array[1:] for array in data], states)
        return [ndarray.concat(*pair, dim=0) for pair in zip(firsts, rest, strict=False)] + rest[count:]

    def _foreach(self, step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]:
        inputs = [self._recorder.value_of(array) for array in data]
        results, bodies = self._loop(lambda body: run_foreach(body, data, states), [step])
        inputs += [self._recorder.value_of(array) for array in states]
        return self._add("foreach", inputs, bodies, results, counts=(len(data), len(states)))

    def while_loop(self, test: Turn, step: Turn, states: list[NDArray], limit: object) -> list[NDArray]:
        inputs, most = [self._recorder.value_of(array) for array in states], parse_int(hint(limit))
        results, bodies = self._loop(lambda test, step: run_while(test, step, states, most), [test, step])
        return self._add("while_loop", inputs, bodies, results, counts=(0, len(states)), limit=limit)

    def cond(self, pred: NDArray, then_func: Callable[[], object], else_func: Callable[[], object]) -> Any:
        recorder, truth = self._recorder, is_true(pred)
        layouts: list[_structure.Layout] = []
        flat = functools.partial(branch_step, layouts=layouts)
        inputs = [recorder.value_of(pred)]
        leaves, taken = self._record(flat(then_func if truth else else_func), [])
        if not all(isinstance(leaf, (NDArray, *_CONSTANTS)) and type(leaf) is not Symbolic for leaf in leaves):
            recorder.interrupt("a branch of its cond returns something other than arrays and constants")
        other = self._explore(flat(else_func if truth else then_func), [])
        if other and (layouts[0] != layouts[1] or [*map(kind_of, other.results)] != [*map(kind_of, taken.results)]):
            other = None  # what follows is recorded for this branch's results
        bodies = [taken, other] if truth else [other, taken]
        return _structure.rebuild(layouts[0], self._add("cond", inputs, bodies, leaves, counts=(1, 0)))

    def _explore(self, step: Turn, arrays: list[NDArray]) -> Body | None:
        """Record a body that these values do not run, and take back its draws and writes. None if that fails."""
        if self._depth >= _DEEPEST_EXPLORATION:
            return None
        gpus = [state.context.device_id] if state.context and state.context.device_type == "gpu" else []
        outer, self._undo, self._depth = self._undo, (undo := Undo()), self._depth + 1
        try:
            with torch.random.fork_rng(gpus):
                return self._record(step, arrays)[1]
        except (_OutOfBounds, Exception):  # these values may well be ones that the branch is meant to avoid
            return None
        finally:
            undo()
            self._undo, self._depth = outer, self._depth - 1

    def _add(
        self,
        kind: str,
        inputs: list[Value],
        bodies: list[Body | None],
        results: Sequence[object],
        counts: tuple[int, int],
        limit: object = None,
    ) -> list[Any]:
        recorder = self._recorder
        outside = list(dict.fromkeys(value for body in bodies if body for value in body.outside()))
        attrs = {"kind": kind, "bodies": tuple(bodies), "counts": counts, "limit": limit}
        attrs["numbers"] = tuple(value for value in outside if value.shape is None)
        arrays = inputs + [value for value in outside if value.shape is not None]
        made = iter(recorder.record_control(CONTROL, arrays, attrs, [x for x in results if isinstance(x, NDArray)]))
        return [next(made) if isinstance(result, NDArray) else result for result in results]
