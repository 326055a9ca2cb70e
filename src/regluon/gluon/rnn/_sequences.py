"""A sequence is either merged, as one array with a time axis, or a list of steps. Its layout is like "NTC"."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.errors import UsageError
from ..._core.sizes import hint
from ..._frontend.methods import namespace_of
from ...ndarray import NDArray
from ...ndarray._numpy import DENSE
from ...ndarray._tape import outline
from ...ndarray._unsized import Unsized
from ...symbol import Symbol
from .._types import Operand

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from ._cell import RecurrentCell

Series = Operand | Sequence[Operand]  # a sequence in either form
States = Operand | Sequence[Operand]  # one array may stand for a list of one


def is_merged(sequence: object) -> TypeIs[Operand]:
    return isinstance(sequence, (NDArray, Symbol))


def as_list(values: States) -> list[Operand]:
    """States or an operator's outputs as a list, also where one array stands for a list of one."""
    return [values] if isinstance(values, NDArray) else list(values)


def settle_states(args: tuple[Any, ...], batch_axis: int) -> None:
    """In a call on (inputs, states), give states that were made with `batch_size=0` the inputs' batch size."""
    if len(args) > 1 and type(args[0]) in DENSE and args[0].ndim > batch_axis:
        for state in args[1] if isinstance(args[1], (list, tuple)) else args[1:2]:
            if isinstance(state, Unsized) and state._pattern:
                state._sized([args[0].shape[batch_axis]] * len(state._pattern))


class Timeline:
    """The time axis of one call of `unroll`, and the conversions between the two forms of a sequence along it."""

    def __init__(self, length: int | None, inputs: Series, layout: str, valid_length: Operand | None = None) -> None:
        if not isinstance(layout, str) or layout.count("T") != 1 or "N" not in layout:
            raise UsageError(f"unroll: layout must name the time and batch axes, like 'NTC' or 'TNC', got {layout!r}.")
        merged = is_merged(inputs)
        if not merged and not (isinstance(inputs, (list, tuple)) and inputs and all(map(is_merged, inputs))):
            raise UsageError(f"unroll: inputs must be an NDArray or a list of them, got {type(inputs).__name__}.")
        self.axis, self.valid_length = layout.index("T"), valid_length
        self.sample = inputs if is_merged(inputs) else inputs[0]
        self.F = namespace_of(self.sample)
        self._batch_axis = (layout if merged else layout.replace("T", "")).index("N")
        found = self._steps_in(inputs, layout)
        self._length = found if length is None else length
        # No guard, which an export could not say: splitting into steps fails on any other length.
        if found is not None and hint(found) != hint(self._length):
            raise UsageError(
                f"unroll: length is {hint(length)}, but inputs in layout {layout} has {hint(found)} steps."
            )

    def _steps_in(self, inputs: Series, layout: str) -> int | None:
        if not isinstance(inputs, NDArray):
            return None if isinstance(inputs, Symbol) else len(inputs)
        if inputs.ndim <= max(self.axis, self._batch_axis):
            raise UsageError(f"unroll: inputs of shape {hint(inputs.shape)} has too few axes for the layout {layout}.")
        return inputs.shape[self.axis]

    def zero_states(self, cell: RecurrentCell) -> list[Operand]:
        """The cell's first states, with the batch size, context and element type of the inputs."""
        sample = self.sample
        if isinstance(sample, Symbol):
            return cell.begin_state(func=self.F.zeros, batch_size=0)
        floats = outline(sample).is_floating_point() and sample.dtype != np.float32
        with sample.context:
            size = sample.shape[self._batch_axis]
            return cell.begin_state(func=self.F.zeros, batch_size=size, **({"dtype": sample.dtype} if floats else {}))

    def steps(self, sequence: Series, axis: int | None = None) -> list[Operand]:
        if not is_merged(sequence):
            return list(sequence)
        if self._length is None:
            raise UsageError("unroll needs a length to take a Symbol apart.")
        axis = self.axis if axis is None else axis
        return as_list(self.F.split(sequence, num_outputs=operator.index(self._length), axis=axis, squeeze_axis=True))

    def merged(self, sequence: Series) -> Operand:
        return sequence if is_merged(sequence) else self.F.stack(*sequence, axis=self.axis)

    def in_form(self, sequence: Series, merge: bool | None) -> Series:
        """Merged or as steps; for None, as it is."""
        return sequence if merge is None else self.merged(sequence) if merge else self.steps(sequence)

    def masked(self, sequence: Series, merge: bool | None) -> Series:
        """Like `in_form`, with zeros beyond each valid length. Masking merges, so None then means merged."""
        if self.valid_length is not None:
            sequence = self.F.SequenceMask(
                self.merged(sequence), self.valid_length, use_sequence_length=True, axis=self.axis
            )
        return self.in_form(sequence, merge)

    def last(self, steps: Sequence[Operand]) -> Operand:
        """Each sample's value at its last valid step."""
        return self.F.SequenceLast(self.F.stack(*steps, axis=0), self.valid_length, use_sequence_length=True, axis=0)

    def backwards(self, steps: list[Operand]) -> list[Operand]:
        """Each sample's valid steps in reverse. Its padding stays at the end."""
        if self.valid_length is None:
            return steps[::-1]
        turned = self.F.SequenceReverse(self.F.stack(*steps, axis=0), self.valid_length, use_sequence_length=True)
        return self.steps(turned, axis=0)
