"""The base classes of cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ... import ndarray
from ..._core.errors import UnsupportedError
from ...ndarray._interceptors import active
from ...ndarray._numpy import in_mode
from ...symbol import Symbol
from .._types import Operand
from ..block import Block, HybridBlock
from ..nn import LeakyReLU
from ..parameter import ParameterDict
from ._sequences import Series, States, Timeline, as_list, settle_states

StateInfo = list[dict[str, Any]]
Stepped = tuple[Operand, list[Operand]]  # one step's output, and the new states
Unrolled = tuple[Any, list[Operand]]  # the outputs, whose form depends on `merge_outputs`, and the last states
Nonlinearity = str | Callable[..., Operand]  # a name, a block or a function
ZEROS: Callable[..., Operand] = ndarray.zeros


class _Loop:
    """The work of `unroll`, in the form of a block. So a hybridized call can take one shortcut for all of its steps."""

    def __init__(self, cell: RecurrentCell, length: int | None, layout: str, merge_outputs: bool | None) -> None:
        self._cell, self._settings = cell, (length, layout, merge_outputs)
        self._label, self.prefix = cell._label, cell.prefix

    def _shortcuts(self) -> dict[Any, Any] | None:
        is_plain = {int, str, bool, type(None)}.issuperset(map(type, self._settings))
        notes = self._cell._shortcuts() if is_plain and isinstance(self._cell, HybridBlock) else None
        return None if notes is None else notes.setdefault(self._settings, {})

    def forward(self, inputs: Series, begin_state: States | None, valid_length: Operand | None) -> tuple[Series, Any]:
        length, layout, merge_outputs = self._settings
        time = Timeline(length, inputs, layout, valid_length)
        steps = time.steps(inputs)
        states = time.zero_states(self._cell) if begin_state is None else begin_state
        outputs, history = [], []
        for step in steps:
            output, states = self._cell(step, states)
            outputs.append(output)
            if valid_length is not None:
                history.append(as_list(states))
        if valid_length is not None:
            states = [time.last(values) for values in zip(*history, strict=True)]
        return time.masked(outputs, merge_outputs), states


class RecurrentCell(Block):
    """One step of a recurrent network: `output, new_states = cell(input, states)`.

    A subclass defines `state_info` and `forward`.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self._modified = False
        # They number the steps and first states in a Symbol's names. Arrays leave them alone,
        # since a hybridized call can skip the Python only of a cell that stays as it is.
        self._counter = self._init_counter = -1

    def _cells(self) -> Iterator[RecurrentCell]:
        return (child for child in self._children.values() if isinstance(child, RecurrentCell))

    def reset(self) -> None:
        """Forget the last sequence. `unroll` does this itself."""
        self._counter = self._init_counter = -1
        for cell in self._cells():
            cell.reset()

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The `shape` and `__layout__` of each state."""
        raise UnsupportedError(f"{type(self).__name__} must define state_info().")

    def begin_state(self, batch_size: int = 0, func: Callable[..., Operand] = ZEROS, **kwargs: Any) -> list[Operand]:
        """The states before the first step, each made by `func(shape=..., name=..., **kwargs)`.

        A `batch_size` of 0 is taken from the first input.
        """
        infos = enumerate(self.state_info(batch_size), self._init_counter + 1)
        states = [
            in_mode(func(name=f"{self._prefix}begin_state_{n}", **{**(info or {}), **kwargs})) for n, info in infos
        ]
        if states and isinstance(states[0], Symbol):
            self._init_counter += len(states)
        return states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """Run `length` steps over an array in `layout`, or a list of steps. Returns the outputs and the last states.

        The outputs are one array or a list, as `merge_outputs` says; for None, whichever takes less work.
        With `valid_length`, a sample's outputs are zero beyond its length, and its states are those at its end.
        """
        self.reset()
        loop, arrays = _Loop(self, length, layout, merge_outputs), (inputs, begin_state, valid_length)
        result: Unrolled = loop.forward(*arrays) if active.tracer is None else active.tracer.forward(loop, arrays, {})
        return result

    @property
    def _step(self) -> str:
        """What the names of this step's nodes begin with."""
        return f"t{self._counter}_" if self._counter >= 0 else ""

    def _get_activation(self, F: ModuleType, inputs: Operand, activation: Nonlinearity, **kwargs: object) -> Operand:
        """Apply an activation that is given as a name, a block or a function."""
        if isinstance(activation, LeakyReLU):
            return F.LeakyReLU(inputs, act_type="leaky", slope=activation._alpha, **kwargs)
        if isinstance(activation, Block):
            return activation(inputs)
        if activation in ("tanh", "relu", "sigmoid", "softsign"):
            return getattr(F, activation)(inputs, **kwargs)
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        settle_states(args, 0)
        return super()._call(args, kwargs)

    def forward(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, Symbol):
            self._counter += 1
        return super().forward(inputs, *args, **kwargs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell that can be compiled. A subclass defines `state_info` and `hybrid_forward(F, inputs, states, ...)`."""
