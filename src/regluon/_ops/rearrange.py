"""Operators that repeat, mirror, pad and regroup an array's elements."""

from typing import Literal

import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import operator
from .support import axis_of, expect_rank, expect_room


@operator("tile", aliasing=True)
def tile(data: Tensor, *, reps: Shape) -> Tensor:
    """Repeat the whole array `reps` times along each axis. The shorter of reps and the shape gains leading ones."""
    if min(reps, default=1) < 1:
        raise ArgumentError(f"reps must be positive, got {reps}.")
    sizes = (1,) * (len(reps) - data.ndim) + data.shape
    pairs = list(zip((1,) * (data.ndim - len(reps)) + reps, sizes, strict=True))
    shape = [count * size for count, size in pairs]
    expect_room(shape, data.dtype)
    # One copy, and one sum for the gradient; torch's own tile takes a sum for each axis.
    spaced = data.reshape([n for size in sizes for n in (1, size)])
    return spaced.expand([n for pair in pairs for n in pair]).reshape(shape)


@operator("repeat", aliasing=True)
def repeat(data: Tensor, *, repeats: int, axis: int | None = None) -> Tensor:
    """Repeat each element `repeats` times along an axis; without one, along the flattened array."""
    if repeats < 0:
        raise ArgumentError(f"repeats must not be negative, got {repeats}.")
    data, axis = (data.reshape(-1), 0) if axis is None else (data, axis_of(axis, data.ndim))
    shape = (*data.shape[: axis + 1], repeats, *data.shape[axis + 1 :])
    expect_room(shape, data.dtype)
    return data.unsqueeze(axis + 1).expand(shape).flatten(axis, axis + 1)


@operator("reverse", "flip")
def reverse(data: Tensor, *, axis: Shape) -> Tensor:
    """Reverse the order of the elements along the given axes."""
    axes = [axis_of(position, data.ndim) for position in axis]
    return data.flip([position for position in set(axes) if axes.count(position) % 2])


@operator("Pad", "pad")
def pad(
    data: Tensor, *, mode: Literal["constant", "edge", "reflect"], pad_width: Shape, constant_value: float = 0.0
) -> Tensor:
    """Pad the spatial axes of 4-D or 5-D data. pad_width holds (before, after) for every axis, one after another."""
    expect_rank("data", data, 4, 5)
    if len(pad_width) != 2 * data.ndim:
        raise ArgumentError(f"pad_width must hold {2 * data.ndim} numbers, two for each axis, got {pad_width}.")
    if any(pad_width[:4]):
        raise ArgumentError(f"the first two axes cannot be padded, got pad_width={pad_width}. Transpose or concat.")
    shape = list(data.shape)
    widths: list[int] = []
    for axis in range(data.ndim - 1, 1, -1):
        before, after = pad_width[2 * axis], pad_width[2 * axis + 1]
        if mode == "reflect" and max(before, after) >= shape[axis]:
            raise ArgumentError(f"mode='reflect' can pad axis {axis} by {shape[axis] - 1} at most, got {pad_width}.")
        shape[axis] += before + after
        widths += (before, after)
    expect_room(shape, data.dtype)
    if mode == "constant":
        return functional.pad(data, widths, value=constant_value)
    return functional.pad(data, widths, "replicate" if mode == "edge" else "reflect")
