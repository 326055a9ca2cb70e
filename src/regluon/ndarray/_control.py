"""`contrib.foreach`, `while_loop` and `cond`: loops and branches on arrays' values that a graph can hold.

The functions here take and return flat lists. A hybridized call runs the same ones, and compiles their bodies.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar

from torch import Tensor

from .._core.errors import ArgumentError, UsageError
from .._core.modes import state
from .._core.sizes import hint
from .._frontend.methods import Methods
from .._frontend.namespaces import convenience
from .._ops.attributes import parse_int
from .._ops.registry import OPERATORS, operator
from . import _dispatch, _structure
from ._array import NDArray
from ._interceptors import ControlFlow, Turn, active
from ._numpy import ndarray


@operator("rows", view=True, outputs=lambda attrs: attrs.count, internal=True)
def _rows(data: Tensor, *, count: int) -> Sequence[Tensor]:
    """Every row at once. Taken one by one, each row's gradient would be as large as the whole array."""
    return data.unbind()


# In NumPy mode, the rows of a vector have no axes.
operator("_np_rows", view=True, outputs=lambda attrs: attrs.count, internal=True)(_rows)


def is_true(value: object) -> bool:
    if not isinstance(value, NDArray):
        return bool(value)
    if value._data.numel() != 1:
        raise ArgumentError(f"A condition must have one element, and this has shape {hint(value.shape)}.")
    return bool(value._data)


def _stacked(steps: list[list[NDArray]], length: int) -> list[NDArray]:
    F, results = NDArray._namespace, []
    for column in zip(*steps, strict=True):
        stack = F.stack(*column)
        if len(column) < length:
            stack = F.concat(stack, F.zeros((length - len(column), *stack.shape[1:]), stack.ctx, stack.dtype), dim=0)
        results.append(stack)
    return results


def branch_step(branch: Callable[[], object], layouts: list[_structure.Layout]) -> Turn:
    """A branch of `cond` as a step that gives a flat list. Each run adds its result's layout to `layouts`."""

    def run(_: Sequence[object]) -> list[Any]:
        leaves, layout = _structure.flatten(branch())
        layouts.append(layout)
        return leaves

    return run


def run_foreach(step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]:
    """The stacked outputs, then the last states."""
    lengths = [len(array) for array in data]
    if not lengths[0] or min(lengths) < lengths[0]:
        raise ArgumentError(f"foreach: the arrays in data must have the same positive length, got {lengths}.")
    op = OPERATORS["_np_rows" if state.np_shape or ndarray in map(type, data) else "rows"]
    columns = [_dispatch.invoke(op, [x], {"count": n}) for x, n in zip(data, lengths, strict=True)]
    steps = []
    for rows in zip(*(column if isinstance(column, list) else [column] for column in columns), strict=False):
        results = step([*rows, *states])
        count = len(results) - len(states)
        steps.append(results[:count])
        states = results[count:]
    return _stacked(steps, lengths[0]) + states


def run_while(test: Turn, step: Turn, states: list[NDArray], limit: int) -> list[NDArray]:
    """The stacked outputs, padded with zeros to `limit` rows, then the last states. No step, no outputs."""
    steps: list[list[NDArray]] = []
    while len(steps) < limit and is_true(test(states)[0]):
        results = step(states)
        count = len(results) - len(states)
        steps.append(results[:count])
        states = results[count:]
    return _stacked(steps, limit) + states


def _arrays(what: str, value: object) -> tuple[list[Any], _structure.Layout]:
    leaves, layout = _structure.flatten(value)
    for leaf in leaves:
        if not isinstance(leaf, Methods):
            raise UsageError(f"{what} must be an NDArray or nested lists of them, got {type(leaf).__name__}.")
    return leaves, layout


class OnSymbols:
    """`symbol`, which lies above this package, says here how it makes a node of a loop or a branch."""

    builder: ClassVar[ModuleType]


def _graph_builder(operand: object) -> ControlFlow | ModuleType | None:
    """What makes a node of the loop or branch: that of Symbols, a tracer's, or None."""
    if isinstance(operand, NDArray):
        return None if active.tracer is None else active.tracer.control_flow()
    return OnSymbols.builder if isinstance(operand, Methods) else None


def _as_lists(layout: _structure.Layout) -> _structure.Layout:
    return layout and (list if layout[0] is tuple else layout[0], layout[1], tuple(map(_as_lists, layout[2])))


class _Body:
    """Adapts the user's loop body to flat lists, and remembers how its results were nested."""

    def __init__(self, name: str, call: Callable[[list[Any], Any], Any], states: object) -> None:
        self._name, self._call = name, call
        self.states, self._states_layout = _arrays(f"{name}: the states", states)
        self._outputs_layout: _structure.Layout = (list, None, ())

    def __call__(self, arrays: list[Any]) -> list[Any]:
        rows = len(arrays) - len(self.states)
        result = self._call(arrays[:rows], _structure.rebuild(self._states_layout, arrays[rows:]))
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise UsageError(f"{self._name}: the body must return a pair, (outputs, new states).")
        outputs, self._outputs_layout = _arrays(f"{self._name}: the outputs", [] if result[0] is None else result[0])
        states, layout = _arrays(f"{self._name}: the new states", [] if result[1] is None else result[1])
        if len(states) != len(self.states):
            raise ArgumentError(f"{self._name}: the body got {len(self.states)} states and returned {len(states)}.")
        if self._name == "foreach":
            self._states_layout = layout
        return outputs + states

    def nested(self, results: list[Any]) -> tuple[Any, Any]:
        count = len(results) - len(self.states)
        layout = self._states_layout if self._name == "foreach" else _as_lists(self._states_layout)
        return _structure.rebuild(_as_lists(self._outputs_layout), results), _structure.rebuild(layout, results[count:])


@convenience("contrib.foreach")
def foreach(
    F: ModuleType, body: Callable[..., object], data: Any, init_states: Any, name: str = "foreach"
) -> tuple[Any, Any]:
    """Run `outputs, states = body(row, states)` for each row of data. Returns the stacked outputs and last states."""
    arrays, layout = _arrays("foreach: data", data)
    if not arrays:
        raise ArgumentError("foreach: data must hold at least one array.")
    step = _Body("foreach", lambda rows, states: body(_structure.rebuild(layout, rows), states), init_states)
    if builder := _graph_builder(arrays[0]):
        return step.nested(builder.foreach(step, arrays, step.states))
    return step.nested(run_foreach(step, arrays, step.states))


@convenience("contrib.while_loop")
def while_loop(
    F: ModuleType,
    cond: Callable[..., object],
    func: Callable[..., object],
    loop_vars: Any,
    max_iterations: Any = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds, at most `max_iterations` times.

    Returns the outputs, stacked and padded with zeros to `max_iterations` rows, and the last loop_vars.
    """
    if max_iterations is None:
        raise ArgumentError("while_loop: max_iterations is required. It is the number of rows in each output.")
    limit = max_iterations.asscalar() if isinstance(max_iterations, NDArray) else max_iterations

    def spread(states: object) -> Sequence[object]:
        return states if isinstance(states, (list, tuple)) else [states]

    step = _Body("while_loop", lambda _, states: func(*spread(states)), loop_vars)
    layout = _structure.flatten(loop_vars)[1]
    if not step.states:
        raise ArgumentError("while_loop: loop_vars must hold at least one array.")

    def test(states: list[Any]) -> list[Any]:
        return [cond(*spread(_structure.rebuild(layout, states)))]

    if builder := _graph_builder(step.states[0]):
        return step.nested(builder.while_loop(test, step, step.states, limit))
    return step.nested(run_while(test, step, step.states, parse_int(limit)))


@convenience("contrib.cond")
def cond(
    F: ModuleType, pred: Any, then_func: Callable[[], object], else_func: Callable[[], object], name: str = "cond"
) -> Any:
    """What `then_func()` returns if the one element of `pred` is nonzero, and otherwise what `else_func()` does."""
    if builder := _graph_builder(pred):
        return builder.cond(pred, then_func, else_func)
    return then_func() if is_true(pred) else else_func()
