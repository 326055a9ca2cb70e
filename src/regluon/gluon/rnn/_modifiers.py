"""Cells that regularize or wrap other cells."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from ... import autograd
from ..._core import checks
from ..._core.errors import UsageError
from ...symbol import Symbol
from .._types import Operand, Sizes
from ..parameter import ParameterDict
from ._cell import ZEROS, HybridRecurrentCell, RecurrentCell, StateInfo, Stepped, Unrolled
from ._composite import BidirectionalCell, checked_cell
from ._sequences import Series, States, Timeline, as_list, is_merged


class DropoutCell(HybridRecurrentCell):
    """Dropout between the cells of a stack. It has no states."""

    def __init__(
        self, rate: float, axes: Sizes = (), prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = checks.number(self, "rate", rate, 0, 1), axes

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return []

    def hybrid_forward(self, F: ModuleType, inputs: Operand, states: Any) -> tuple[Operand, Any]:
        return F.Dropout(
            inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd"
        ) if self._rate else inputs, states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """Drop from a merged sequence at once, so that `axes` count its time axis. Padding is left as it came."""
        self.reset()
        time = Timeline(length, inputs, layout)
        inputs = time.in_form(inputs, merge_outputs)
        if is_merged(inputs):
            return self.hybrid_forward(time.F, inputs, [])
        return [self(step, [])[0] for step in inputs], []


class ModifierCell(HybridRecurrentCell):
    """The base of cells that change how `base_cell` steps. They have its parameters and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        if checked_cell(self, base_cell)._modified:
            raise UsageError(f"The cell {base_cell.name} already has a modifier. Wrap that modifier instead.")
        super().__init__(prefix=base_cell.prefix + self._alias())
        base_cell._modified = True
        self.base_cell = base_cell

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self.base_cell.state_info(batch_size)

    def begin_state(self, func: Callable[..., Operand] = ZEROS, **kwargs: Any) -> list[Operand]:  # type: ignore[override]
        """The base cell's first states. Give `batch_size` by name."""
        if not callable(func):
            raise UsageError(f"{type(self).__name__}.begin_state takes func first. Write batch_size={func!r}.")
        return self.base_cell.begin_state(func=func, **kwargs)


class ZoneoutCell(ModifierCell):
    """While training, each unit of the output and of the states keeps its last value with the given probability."""

    def __init__(self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if isinstance(base_cell, BidirectionalCell):
            raise UsageError("ZoneoutCell works step by step, which a BidirectionalCell cannot. Wrap its two cells.")
        self.zoneout_outputs = checks.number(self, "zoneout_outputs", zoneout_outputs, 0, 1)
        self.zoneout_states = checks.number(self, "zoneout_states", zoneout_states, 0, 1)
        super().__init__(base_cell)
        self._prev_output: Operand | None = None

    def _alias(self) -> str:
        return "zoneout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out={self.zoneout_outputs}, p_state={self.zoneout_states}, {self.base_cell})"

    def reset(self) -> None:
        super().reset()
        self._prev_output = None

    def hybrid_forward(self, F: ModuleType, inputs: Operand, states: States) -> Stepped:
        def mixed(rate: float, new: Operand, old: Operand) -> Operand:
            return F.where(F.Dropout(F.ones_like(new), p=rate), new, old)

        output, new_states = self.base_cell(inputs, states)
        if not (isinstance(inputs, Symbol) or autograd.is_training()):
            self._prev_output = None  # nothing is kept back when predicting
            return output, new_states
        if self.zoneout_outputs:
            previous = F.zeros_like(output) if self._prev_output is None else self._prev_output
            output = self._prev_output = mixed(self.zoneout_outputs, output, previous)
        if self.zoneout_states:
            new_states = [mixed(self.zoneout_states, *pair) for pair in zip(new_states, as_list(states), strict=False)]
        return output, new_states


class ResidualCell(ModifierCell):
    """Adds the input to the base cell's output, so the two must have one shape."""

    def hybrid_forward(self, F: ModuleType, inputs: Operand, states: States) -> Stepped:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=self._step + "fwd"), states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """Unroll the base cell, then add the inputs. See `RecurrentCell.unroll`."""
        self.reset()
        time = Timeline(length, inputs, layout, valid_length)
        outputs, states = self.base_cell.unroll(length, inputs, begin_state, layout, merge_outputs, valid_length)
        skipped = time.masked(inputs, is_merged(outputs))
        if is_merged(outputs):
            return time.F.elemwise_add(outputs, skipped), states
        return [time.F.elemwise_add(*pair) for pair in zip(outputs, skipped, strict=True)], states
