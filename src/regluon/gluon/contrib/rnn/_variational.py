"""Dropout whose mask is the same at every step of a sequence."""

from __future__ import annotations

from types import ModuleType
from typing import TypeVar

from .... import autograd
from ...._core import checks
from ...._core.errors import UsageError
from ....symbol import Symbol
from ..._types import Operand
from ...rnn import BidirectionalCell, ModifierCell, RecurrentCell
from ...rnn._cell import Stepped, Unrolled
from ...rnn._sequences import Series, States, Timeline, as_list

_Series = TypeVar("_Series", bound=Series)


def _dropped(time: Timeline, sequence: _Series, rate: float) -> _Series | Operand:
    return time.F.Dropout(time.merged(sequence), p=rate, axes=(time.axis,)) if rate else sequence


class VariationalDropoutCell(ModifierCell):
    """While training, drops the same units at every step: of the input, of the first state, and of the output.

    `unroll` draws new masks for each sequence. When stepping by hand, call `reset()` between sequences.
    """

    def __init__(
        self, base_cell: RecurrentCell, drop_inputs: float = 0.0, drop_states: float = 0.0, drop_outputs: float = 0.0
    ) -> None:
        self.drop_inputs = checks.number(self, "drop_inputs", drop_inputs, 0, 1)
        self.drop_states = checks.number(self, "drop_states", drop_states, 0, 1)
        self.drop_outputs = checks.number(self, "drop_outputs", drop_outputs, 0, 1)
        if drop_states and isinstance(base_cell, BidirectionalCell):
            raise UsageError("drop_states works step by step, which a BidirectionalCell cannot. Wrap its two cells.")
        super().__init__(base_cell)
        self.drop_inputs_mask = self.drop_states_mask = self.drop_outputs_mask = None

    def _alias(self) -> str:
        return "vardrop"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"

    def reset(self) -> None:
        """Forget the masks."""
        super().reset()
        self._forget()

    def _forget(self) -> None:
        self.drop_inputs_mask = self.drop_states_mask = self.drop_outputs_mask = None

    def _masked(self, F: ModuleType, x: Operand, rate: float, name: str) -> Operand:
        if not rate or not (isinstance(x, Symbol) or autograd.is_training()):
            return x
        if getattr(self, name) is None:
            setattr(self, name, F.Dropout(F.ones_like(x), p=rate))
        return x * getattr(self, name)

    def hybrid_forward(self, F: ModuleType, inputs: Operand, states: States) -> Stepped:
        if self.drop_states:
            first, *others = as_list(states)
            states = [self._masked(F, first, self.drop_states, "drop_states_mask"), *others]
        output, states = self.base_cell(self._masked(F, inputs, self.drop_inputs, "drop_inputs_mask"), states)
        return self._masked(F, output, self.drop_outputs, "drop_outputs_mask"), states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """See `RecurrentCell.unroll`. The masks end with the sequence."""
        if self.drop_states:
            try:
                return super().unroll(length, inputs, begin_state, layout, merge_outputs, valid_length)
            finally:
                self._forget()
        self.reset()
        time = Timeline(length, inputs, layout)
        inputs = _dropped(time, inputs, self.drop_inputs)
        outputs, states = self.base_cell.unroll(length, inputs, begin_state, layout, True, valid_length)
        return time.in_form(_dropped(time, outputs, self.drop_outputs), merge_outputs), states


def dynamic_unroll(
    cell: RecurrentCell,
    inputs: Series,
    begin_state: States | None,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Operand | None = None,
) -> Unrolled:
    """Like `cell.unroll`, as a loop, so that one compiled graph serves sequences of every length.

    Returns the merged outputs and the last states. The dropout masks are the same at every step.
    """
    time = Timeline(None, inputs, layout, valid_length)
    F = time.F

    def time_first(x: Operand) -> Operand:
        return F.swapaxes(x, 0, time.axis) if time.axis else x

    def padded_step(data: list[Operand], states: list[Operand]) -> Stepped:
        step, going = data
        output, new_states = cell(step, states)
        return output, [F.where(going, new, old) for new, old in zip(new_states, states, strict=True)]

    steps = time_first(_dropped(time, time.merged(inputs), drop_inputs))
    states = time.zero_states(cell) if begin_state is None else as_list(begin_state)
    if valid_length is None:
        outputs, states = F.contrib.foreach(cell, steps, states)
    else:
        ticks = F.contrib.arange_like(F.cast(steps, "float32"), axis=0)
        going = F.broadcast_lesser(F.reshape(ticks, (-1, 1)), F.reshape(F.cast(valid_length, "float32"), (1, -1)))
        outputs, states = F.contrib.foreach(padded_step, [steps, going], states)
    return time.masked(_dropped(time, time_first(outputs), drop_outputs), True), states
