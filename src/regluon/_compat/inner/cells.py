"""Of `mxnet.gluon.rnn.rnn_cell`: what a cell needs that has an `unroll` of its own."""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ...gluon._types import Operand
from ...gluon.rnn import RecurrentCell
from ...gluon.rnn._cell import StateInfo
from ...gluon.rnn._sequences import Series, States, Timeline, is_merged
from ...symbol import Symbol

__all__ = ["_cells_begin_state", "_cells_state_info", "_format_sequence", "_get_begin_state"]
__all__ += ["_mask_sequence_variable_length"]


def _cells_state_info(cells: Iterable[RecurrentCell], batch_size: int) -> StateInfo:
    return [info for cell in cells for info in cell.state_info(batch_size)]


def _cells_begin_state(cells: Iterable[RecurrentCell], **kwargs: Any) -> list[Operand]:
    return [state for cell in cells for state in cell.begin_state(**kwargs)]


def _get_begin_state(
    cell: RecurrentCell, F: ModuleType, begin_state: States | None, inputs: Series, batch_size: int
) -> States:
    if begin_state is not None:
        return begin_state
    sample = inputs if is_merged(inputs) else inputs[0]
    place = {} if isinstance(sample, Symbol) else {"ctx": sample.context}
    return cell.begin_state(batch_size, F.zeros, **place)


def _format_sequence(
    length: int | None, inputs: Series, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Series, int, ModuleType, int]:
    """The sequence, its time axis, `nd` or `sym`, and the batch size, which is 0 for Symbols."""
    given = Timeline(length, inputs, in_layout or layout)
    axis, sequence = layout.index("T"), given.in_form(inputs, merge)
    if is_merged(sequence) and axis != given.axis:
        sequence = given.F.swapaxes(sequence, axis, given.axis)
    size = 0 if isinstance(given.sample, Symbol) else given.sample.shape[given._batch_axis]
    return sequence, axis, given.F, size


def _mask_sequence_variable_length(
    F: ModuleType, data: Series, length: int, valid_length: Operand, time_axis: int, merge: bool
) -> Series:
    return Timeline(length, data, "NTC" if time_axis else "TNC", valid_length).masked(data, bool(merge))
