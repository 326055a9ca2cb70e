"""Operators on batches of padded sequences. Time is `axis`, and the batch is the other of the first two axes."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import beside
from .attributes import Number, Shape
from .registry import AnyTensor, Attrs, operator
from .support import expect_shape, scalar_like
from .vectorised import worthwhile


def _uses(attrs: Attrs) -> tuple[str, ...]:
    return ("sequence_length",) if attrs.use_sequence_length else ()


def _shapes(attrs: Attrs, shape: Shape) -> dict[str, Shape]:
    return {"sequence_length": (shape[0 if attrs.axis else 1],)}


_TRAITS = {
    "uses": _uses,
    "shapes": _shapes,
    "fixed": ("use_sequence_length",),
    "advice": {"sequence_length": "Pass it, or set use_sequence_length=False."},
}


def _check(data: Tensor, sequence_length: Tensor | None, axis: int) -> None:
    if data.ndim < 2:
        raise ArgumentError(f"data must have a time axis and a batch axis, got shape {tuple(data.shape)}.")
    if axis not in (0, 1):
        raise ArgumentError(f"axis, the time axis, must be 0 or 1, got {axis}.")
    if sequence_length is not None:
        expect_shape("sequence_length", sequence_length, (data.shape[1 - axis],))


def _steps(data: Tensor, axis: int) -> Tensor:
    """The time of each position, to broadcast over the first two axes."""
    return torch.arange(data.shape[axis], device=data.device).unsqueeze(1 - axis)


def _rows(data: Tensor, times: Tensor, axis: int) -> Tensor:
    """Each sequence at the given times. Copying whole rows is much faster than gathering elements."""
    members = _steps(data, 1 - axis)
    rows = members * data.shape[1] + times if axis else times * data.shape[1] + members
    return data.flatten(0, 1).index_select(0, rows.flatten()).reshape(rows.shape + data.shape[2:])


def _filled(data: Tensor, unwanted: Tensor, value: float) -> Tensor:
    marks = unwanted.reshape(unwanted.shape + (1,) * (data.ndim - 2))
    if data.ndim > 2 and worthwhile(data) and data.is_contiguous():
        if value == 0 and data.is_floating_point():  # relu's gradient is a choice between its input and 0, vectorised
            masked: Tensor = torch.ops.aten.threshold_backward.default(data, (~marks).to(data.dtype), 0)
            return masked
        rows = unwanted.flatten().nonzero().squeeze(1)
        return data.flatten(0, 1).index_fill(0, rows, scalar_like(value, data)).reshape(data.shape)
    return torch.where(marks, beside(scalar_like(value, data), data), data)


@operator("SequenceMask", aliasing=True, **_TRAITS)
def sequence_mask(
    data: Tensor,
    sequence_length: AnyTensor | None = None,
    *,
    use_sequence_length: bool = False,
    value: Number = 0.0,
    axis: int = 0,
) -> Tensor:
    """data with `value` beyond the end of each sequence."""
    _check(data, sequence_length, axis)
    if sequence_length is None:
        return data
    return _filled(data, _steps(data, axis) >= sequence_length.long().unsqueeze(axis), value)


@operator("SequenceLast", aliasing=True, **_TRAITS)
def sequence_last(
    data: Tensor, sequence_length: AnyTensor | None = None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """The last element of each sequence, or zeros for an empty one."""
    _check(data, sequence_length, axis)
    if not data.shape[axis]:
        raise ArgumentError(f"data has no time steps along axis {axis}.")
    if sequence_length is None:
        return data.select(axis, -1)
    last = sequence_length.long().unsqueeze(axis) - 1
    return _filled(_rows(data, last.clamp(0, data.shape[axis] - 1), axis), last < 0, 0).squeeze(axis)


@operator("SequenceReverse", **_TRAITS)
def sequence_reverse(
    data: Tensor, sequence_length: AnyTensor | None = None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """Each sequence backwards, with its padding left where it is."""
    _check(data, sequence_length, axis)
    if sequence_length is None:
        return data.flip(axis)
    steps, lengths = _steps(data, axis), sequence_length.long().clamp_max(data.shape[axis]).unsqueeze(axis)
    return _rows(data, torch.where(steps < lengths, lengths - 1 - steps, steps), axis)
