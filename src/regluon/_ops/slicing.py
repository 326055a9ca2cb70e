"""Operators that read or replace a rectangular part of an array."""

from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Bounds, Shape
from .registry import AnyTensor, operator
from .support import axis_of


def _region(data: Tensor, begin: Bounds, end: Bounds, step: Bounds) -> tuple[tuple[slice, ...], list[int]]:
    """Forward slices that cover the region, since torch has no others, and the axes that are read backwards."""
    if len(begin) != len(end) or len(step) not in (0, len(begin)):
        raise ArgumentError(f"begin, end and any step must be equally long, got {begin}, {end} and {step}.")
    if len(begin) > data.ndim:
        raise ArgumentError(f"begin={begin} has {len(begin)} entries, but the array has only {data.ndim} axes.")
    if not step:
        return tuple(map(slice, begin, end)), []
    if 0 in step:
        raise ArgumentError(f"step must not hold 0, got {step}.")
    slices, backwards = list(map(slice, begin, end, step)), []
    for axis, stride in enumerate(step):
        if stride is not None and stride < 0:
            taken = range(data.shape[axis])[slices[axis]]
            slices[axis] = slice(taken[-1], taken[0] + 1, -stride) if taken else slice(0)
            backwards.append(axis)
    return tuple(slices), backwards


@operator("slice", "crop", aliasing=True)
def slice_(data: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], by Python's rules."""
    region, backwards = _region(data, begin, end, step)
    return data[region].flip(backwards) if backwards else data[region]


@operator("slice_axis", aliasing=True)
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    """The elements from begin up to end along one axis. Negative bounds count from its far end."""
    size = data.shape[axis_of(axis, data.ndim)]
    start = begin + size if begin < 0 else begin
    stop = size if end is None else end + size if end < 0 else end
    if not 0 <= start < stop <= size:
        if size == 0:
            return data
        raise ArgumentError(f"begin={begin} and end={end} must enclose a part of axis {axis}, which has size {size}.")
    return data.narrow(axis, start, stop - start)


@operator("slice_like", aliasing=True)
def slice_like(data: Tensor, shape_like: AnyTensor, *, axes: Shape = ()) -> Tensor:
    """The leading corner of data that is as large as shape_like, along `axes` or along all of them."""
    if not axes and data.ndim != shape_like.ndim:
        raise ArgumentError("without `axes`, data and shape_like must have equally many axes.")
    for axis in axes or range(data.ndim):
        axis = axis_of(axis, data.ndim, "axes")
        size = shape_like.shape[axis_of(axis, shape_like.ndim, "axes")]
        if size > data.shape[axis]:
            raise ArgumentError(f"shape_like is larger than data along axis {axis}: {size} against {data.shape[axis]}.")
        if size < data.shape[axis]:
            data = data.narrow(axis, 0, size)
    return data
