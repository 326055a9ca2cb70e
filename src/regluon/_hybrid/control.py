"""Records `foreach`, `while_loop` and `cond` as nodes that hold graphs of their own."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from .._compiler.numbers import NUMBER_OPS
from .._core.modes import state
from .._core.sizes import Symbolic, hint
from .._core.writes import overwrite
from .._graph import Graph, Node, Value, values_in
from .._ops.attributes import parse_int
from .._ops.registry import AnyTensor, Operator, operator
from ..ndarray import NDArray, _structure
from ..ndarray._control import Step, branch_step, is_true, run_foreach, run_while
from ..ndarray._unsized import Unsized
from .snapshot import ATOMS
from .surroundings import Surroundings

if TYPE_CHECKING:
    from .recorder import Recorder

CONTROL = "control"
_DEEPEST_EXPLORATION = 4  # a function that calls itself in a branch would be explored without end


@operator(CONTROL, internal=True, sized_by_data=True)
def _control(*data: AnyTensor, kind: str, bodies: Any, counts: Any, limit: Any, numbers: Any) -> None:
    """A loop or a branch. It is run by `replay`, on NDArrays, and never compiled as an operator."""


@dataclass(eq=False)
class Body:
    """A graph inside a node. Besides its own inputs, it reads values of the graphs around it."""

    graph: Graph
    results: list[Any]  # Values, and plain Python constants

    def outside(self) -> list[Value]:
        own = {*self.graph.inputs, *(value for node in self.graph.nodes for value in node.outputs)}
        read = [value for node in self.graph.nodes for value in node.operands()] + list(values_in(self.results))
        return [value for value in dict.fromkeys(read) if value not in own]

    def outline(self) -> Any:
        """What two runs of the same code must agree in, for one to stand for the other."""
        steps = [node.op for node in self.graph.nodes if node.op not in NUMBER_OPS]
        return steps, list(map(kind_of, self.graph.inputs + self.results))


def kind_of(value: Any) -> Any:
    """What a graph takes for granted about a value."""
    if isinstance(value, Value):
        return type(value.number) if value.shape is None else (value.dtype, value.ctx, len(value.shape))
    return (value._data.dtype, value._ctx, value._data.ndim) if isinstance(value, NDArray) else value


def all_nodes(graph: Graph) -> list[Node]:
    """A graph's nodes, and those of the bodies inside it."""
    nodes = list(graph.nodes)
    for node in nodes:
        for body in node.attrs["bodies"] if node.op == CONTROL else ():
            nodes += body.graph.nodes if body else ()
    return nodes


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


class _OutOfBounds(BaseException):
    """A branch that is not being taken needs something that could not be undone."""


class ControlFlow:
    def __init__(self, recorder: "Recorder") -> None:
        self._recorder = recorder
        self._undo: Undo | None = None  # set while exploring a branch not taken
        self._depth = 0
        self.log: Undo | None = None  # set if the whole call is to be taken back

    @property
    def exploring(self) -> bool:
        return self._undo is not None

    def irreversible(self) -> None:
        if self.exploring:
            raise _OutOfBounds

    def before(self, op: Operator, inputs: Sequence[NDArray | None]) -> None:
        """Called before an operator with effects runs."""
        if op.opaque:
            self.irreversible()
            self._recorder.note_draws()
        if (undo := self.log if self._undo is None else self._undo) is not None and (
            op.writes or op.opaque or state.recording
        ):
            undo.remember(x._data for x in inputs if x is not None)

    def _record(self, run: Callable[[list[Any]], list[Any]], arrays: list[NDArray]) -> tuple[list[Any], Body | None]:
        """Run a body once, recording it into a graph of its own."""
        recorder = self._recorder
        if recorder.obstacle:
            return run(arrays), None
        outer, state.recorder = state.recorder, recorder
        try:
            with recorder.inner_graph() as graph:
                results = run([recorder.add_input(array, "loop variable") for array in arrays])
                values = [recorder.result_of(result) for result in results]
        finally:
            state.recorder = None if recorder.obstacle else outer
        return results, Body(graph, values)

    def _loop(self, drive: Callable[..., list[NDArray]], steps: list[Step], code: list[Any]) -> tuple[Any, list[Any]]:
        """Run a loop and record every turn. The first stands for all, so the others must look like it."""
        recorder, surroundings = self._recorder, Surroundings(None, code)
        bodies: list[Body | None] = [None] * len(steps)
        uneven = []

        def recording(position: int) -> Step:
            def step(arrays: list[Any]) -> list[Any]:
                results, body = self._record(steps[position], arrays)
                first = bodies[position] = bodies[position] or body
                if first and body and body.outline() != first.outline():
                    uneven.append(position)
                return results

            return step

        state.recorder = None
        try:
            results = drive(*map(recording, range(len(steps))))
        finally:
            state.recorder = None if recorder.obstacle else recorder
        if name := next(surroundings.snapshot.changes(), None):
            recorder.abandon(f"its loop's body reads and changes {name}", surroundings.lines.get(name))
        elif uneven:
            recorder.abandon("its loop's body does not do the same on every turn")
        return results, bodies

    def foreach(self, step: Step, data: list[NDArray], states: list[NDArray], code: list[Any]) -> list[NDArray]:
        if any(isinstance(x, Unsized) for x in states) and all(x._data.shape[:1] > (0,) for x in data):
            return self._foreach_from_open_states(step, data, states, code)
        return self._foreach(step, data, states, code)

    def _foreach_from_open_states(self, step: Step, data: list[Any], states: list[Any], code: list[Any]) -> list[Any]:
        """Only the first turn can size such states, so it is recorded on its own, ahead of the loop."""
        results = step([array[0] for array in data] + states)
        count = len(results) - len(states)
        firsts, states = [output.expand_dims(0) for output in results[:count]], results[count:]
        # A graph of several turns fails on one row and is recorded again, unless it cannot be taken back.
        if (len(data[0]._data) == 1 or self._recorder._opaque) and data[0].shape[0] == 1:
            return firsts + states
        rest = self._foreach(step, [array[1:] for array in data], states, code)
        return [NDArray._F.concat(*pair, dim=0) for pair in zip(firsts, rest, strict=False)] + rest[count:]

    def _foreach(self, step: Step, data: list[NDArray], states: list[NDArray], code: list[Any]) -> list[NDArray]:
        inputs = [self._recorder.value_of(array) for array in data]
        results, bodies = self._loop(lambda body: run_foreach(body, data, states), [step], code)
        inputs += [self._recorder.value_of(array) for array in states]
        return self._add("foreach", inputs, bodies, results, counts=(len(data), len(states)))

    def while_loop(self, test: Step, step: Step, states: list[NDArray], limit: Any, code: list[Any]) -> list[NDArray]:
        inputs, most = [self._recorder.value_of(array) for array in states], parse_int(hint(limit))
        results, bodies = self._loop(lambda test, step: run_while(test, step, states, most), [test, step], code)
        return self._add("while_loop", inputs, bodies, results, counts=(0, len(states)), limit=limit)

    def cond(self, pred: NDArray, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
        recorder, truth = self._recorder, is_true(pred)
        layouts: list[Any] = []
        flat = functools.partial(branch_step, layouts=layouts)
        inputs = [recorder.value_of(pred)]
        leaves, taken = self._record(flat(then_func if truth else else_func), [])
        if not all(isinstance(leaf, (NDArray, *ATOMS)) and type(leaf) is not Symbolic for leaf in leaves):
            recorder.abandon("a branch of its cond returns something other than arrays and constants")
        other = (
            None if recorder.obstacle else self._explore(flat(else_func if truth else then_func), else_func, then_func)
        )
        if (
            other
            and taken
            and (layouts[0] != layouts[1] or [*map(kind_of, other.results)] != [*map(kind_of, taken.results)])
        ):
            other = None  # what follows was recorded for this branch's results; the other gets a graph of its own
        bodies = [taken, other] if truth else [other, taken]
        return _structure.rebuild(layouts[0], self._add("cond", inputs, bodies, leaves, counts=(1, 0)))

    def _explore(self, branch: Step, *code: Any) -> Body | None:
        """Record the branch that is not taken, and take back all that it did. None if that cannot be done."""
        if self._depth >= _DEEPEST_EXPLORATION:
            return None
        recorder, surroundings = self._recorder, Surroundings(None, code)
        outer, self._undo, self._depth = self._undo, (undo := Undo()), self._depth + 1
        remarks = len(recorder.remarks)
        try:
            with torch.random.fork_rng(
                [state.context.device_id] if state.context and state.context.device_typeid == 2 else []
            ):
                body = self._record(branch, [])[1]
        except (_OutOfBounds, Exception):  # this call's values may well be ones that the branch is meant to avoid
            body = None
        finally:
            undo()
            self._undo, self._depth = outer, self._depth - 1
        if surroundings.restore():
            body = None
        del recorder.remarks[remarks if body is None else len(recorder.remarks) :]
        return body

    def _add(
        self, kind: str, inputs: list[Value], bodies: list[Any], results: list[Any], counts: Any, limit: Any = None
    ) -> list[Any]:
        recorder = self._recorder
        if recorder.obstacle:
            return results
        outside = list(dict.fromkeys(value for body in bodies if body for value in body.outside()))
        attrs = {"kind": kind, "bodies": tuple(bodies), "counts": counts, "limit": limit}
        attrs["numbers"] = tuple(value for value in outside if value.shape is None)
        arrays = inputs + [value for value in outside if value.shape is not None]
        made = iter(recorder.record_control(CONTROL, arrays, attrs, [x for x in results if isinstance(x, NDArray)]))
        return [next(made) if isinstance(result, NDArray) else result for result in results]
