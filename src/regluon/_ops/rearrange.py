"""Operators that repeat, mirror, pad and regroup an array's elements."""

from typing import Literal

import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .axes import distinct_axes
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


def _expect_blocks(data: Tensor, block_size: int) -> None:
    expect_rank("data", data, 4)
    if block_size < 1:
        raise ArgumentError(f"block_size must be positive, got {block_size}.")


@operator("depth_to_space", aliasing=True)
def depth_to_space(data: Tensor, *, block_size: int) -> Tensor:
    """Spread the channels of NCHW data over squares of pixels. The place in the square varies slowest in C."""
    _expect_blocks(data, block_size)
    batch, channels, height, width = data.shape
    depth, rest = divmod(channels, block_size**2)
    if rest:
        raise ArgumentError(f"the {channels} channels must be a multiple of block_size ** 2, which is {block_size**2}.")
    blocks = data.reshape(batch, block_size, block_size, depth, height, width).permute(0, 3, 4, 1, 5, 2)
    return blocks.reshape(batch, depth, height * block_size, width * block_size)


@operator("space_to_depth", aliasing=True)
def space_to_depth(data: Tensor, *, block_size: int) -> Tensor:
    """Gather squares of pixels of NCHW data into channels: the inverse of depth_to_space."""
    _expect_blocks(data, block_size)
    batch, channels, height, width = data.shape
    if height % block_size or width % block_size:
        raise ArgumentError(
            f"the height and width must be multiples of block_size={block_size}, got {(height, width)}."
        )
    rows, columns = height // block_size, width // block_size
    blocks = data.reshape(batch, channels, rows, block_size, columns, block_size).permute(0, 3, 5, 1, 2, 4)
    return blocks.reshape(batch, channels * block_size**2, rows, columns)


def diagonal_matrices(diagonals: Tensor, offset: int) -> Tensor:
    side = diagonals.shape[-1] + abs(offset)
    expect_room((*diagonals.shape[:-1], side, side), diagonals.dtype)
    return diagonals.diag_embed(offset)


@operator("diag", aliasing=True)
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The k-th diagonal across two axes, as a new last axis. Given a vector, the matrix that has it there."""
    if data.ndim == 1:
        return diagonal_matrices(data, k)
    return data.diagonal(k, *distinct_axes((axis1, axis2), data.ndim, "(axis1, axis2)"))
