"""Of `mxnet.gluon.rnn.rnn_cell`: what a cell needs that has an `unroll` of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...gluon.rnn import RecurrentCell
from ...gluon.rnn._sequences import Timeline, is_merged
from ...symbol import Symbol

__all__ = ["_cells_begin_state", "_cells_state_info", "_format_sequence", "_get_begin_state"]
__all__ += ["_mask_sequence_variable_length"]


def _cells_state_info(cells: Iterable[RecurrentCell], batch_size: int) -> list[Any]:
    return [info for cell in cells for info in cell.state_info(batch_size)]


def _cells_begin_state(cells: Iterable[RecurrentCell], **kwargs: Any) -> list[Any]:
    return [state for cell in cells for state in cell.begin_state(**kwargs)]


def _get_begin_state(cell: RecurrentCell, F: Any, begin_state: Any, inputs: Any, batch_size: int) -> Any:
    if begin_state is not None:
        return begin_state
    sample = inputs if is_merged(inputs) else inputs[0]
    place = {} if isinstance(sample, Symbol) else {"ctx": sample.context}
    return cell.begin_state(batch_size, F.zeros, **place)


def _format_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int, Any, int]:
    """The sequence, its time axis, `nd` or `sym`, and the batch size, which is 0 for Symbols."""
    given = Timeline(length, inputs, in_layout or layout)
    axis, sequence = layout.index("T"), given.in_form(inputs, merge)
    if is_merged(sequence) and axis != given.axis:
        sequence = given.F.swapaxes(sequence, axis, given.axis)
    size = 0 if isinstance(given.sample, Symbol) else given.sample.shape[given._batch_axis]
    return sequence, axis, given.F, size


def _mask_sequence_variable_length(
    F: Any, data: Any, length: int, valid_length: Any, time_axis: int, merge: bool
) -> Any:
    return Timeline(length, data, "NTC" if time_axis else "TNC", valid_length).masked(data, bool(merge))
