"""NumPy-mode operators that reshape, reorder and repeat an array."""

import math
from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from .. import axes as classic
from .. import rearrange
from ..attributes import Shape, parse_shape
from ..registry import operator
from ..support import expect_room
from .support import axes_of, axis_of, lines_of


@operator("_np_copy", elementwise=True, aliasing=True)
def copy(a: Tensor) -> Tensor:
    """A copy."""
    return a


@operator("_np_reshape", aliasing=True)
def reshape(a: Tensor, *, newshape: Shape, order: Literal["C"] = "C") -> Tensor:
    """The same elements in another shape, in which one size may be -1."""
    try:
        return a.reshape(newshape)
    except RuntimeError:
        raise ArgumentError(f"cannot reshape {a.numel()} elements into the shape {newshape}.") from None


@operator("_np_transpose", aliasing=True)
def transpose(a: Tensor, *, axes: Shape | None = None) -> Tensor:
    """Put the axes in the order `axes`; by default, reverse them."""
    if axes is not None and len(axes) != a.ndim:
        raise ArgumentError(f"axes must name each of the {a.ndim} axes once, got {axes}.")
    return classic.transpose(a, axes=() if axes is None else axes_of(axes, a.ndim)) if a.ndim else a


@operator("_npi_swapaxes", aliasing=True)
def swapaxes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    """Exchange two axes."""
    return data.transpose(axis_of(dim1, data.ndim), axis_of(dim2, data.ndim))


@operator("_np_moveaxis", aliasing=True)
def moveaxis(a: Tensor, *, source: Shape, destination: Shape) -> Tensor:
    """Move axes to new places. The others keep their order."""
    if len(source) != len(destination):
        raise ArgumentError(f"source and destination must be equally long, got {source} and {destination}.")
    return a.movedim(axes_of(source, a.ndim), axes_of(destination, a.ndim))


@operator("_npi_expand_dims", aliasing=True)
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    """Insert an axis of size 1, so that it is the result's `axis`."""
    return data.unsqueeze(axis_of(axis, data.ndim + 1))


@operator("_np_squeeze", aliasing=True, rank_varies=True, fixed=("axis",))
def squeeze(a: Tensor, *, axis: Shape | None = None) -> Tensor:
    """Drop the given axes, which must have size 1; by default, every axis of size 1."""
    if not a.ndim and axis in ((0,), (-1,)):
        return a
    return classic.squeeze(a, axis=axis and axes_of(axis, a.ndim))


def _define_at_least(rank: int, kernel: Any) -> None:
    def at_least(*arys: Tensor, num_args: int) -> list[Tensor]:
        return [kernel(array) for array in arys]

    at_least.__doc__ = f"Each array, with axes of size 1 added until it has {rank}."
    operator(f"_np_atleast_{rank}d", count="num_args", outputs=lambda attrs: attrs.num_args, aliasing=True)(at_least)


for _rank, _kernel in enumerate((torch.atleast_1d, torch.atleast_2d, torch.atleast_3d), 1):
    _define_at_least(_rank, _kernel)


@operator("_npi_broadcast_to", aliasing=True)
def broadcast_to(array: Tensor, *, shape: Shape = ()) -> Tensor:
    """Broadcast to a shape, in which -2 keeps the array's size."""
    if len(shape) < array.ndim:
        raise ArgumentError(f"cannot broadcast to {shape}, which has fewer axes.")
    own = (-2,) * (len(shape) - array.ndim) + array.shape
    return classic.broadcast(array, [kept if size == -2 else size for size, kept in zip(shape, own, strict=True)])


@operator("_npi_tile", aliasing=True)
def tile(data: Tensor, *, reps: Shape) -> Tensor:
    """Repeat the whole array `reps` times along each axis."""
    if min(reps, default=0) < 0:
        raise ArgumentError(f"reps must not be negative, got {reps}.")
    return data.tile(reps) if 0 in reps else rearrange.tile(data, reps=reps)


@operator("_np_repeat", aliasing=True)
def repeat(data: Tensor, *, repeats: int, axis: int | None = None) -> Tensor:
    """Repeat each element along an axis; without one, along the flattened array."""
    lines, axis = lines_of(data, axis)
    return rearrange.repeat(lines, repeats=repeats, axis=axis)


@operator("_npi_resize_fallback", aliasing=True)
def resize(a: Tensor, *, new_shape: Shape) -> Tensor:
    """A shape filled with a's elements, repeated or cut short."""
    expect_room(new_shape, a.dtype)
    if not a.numel():
        return a.new_zeros(new_shape)
    count = math.prod(new_shape)
    return a.reshape(-1).repeat(-(-count // a.numel()))[:count].reshape(new_shape)


# MXNet's flip needs an axis, and takes the text "None" for all of them.
_Axes = Annotated[Any, lambda value: "None" if isinstance(value, str) and value == "None" else parse_shape(value)]


@operator("_npi_flip", aliasing=True)
def flip(data: Tensor, *, axis: _Axes) -> Tensor:
    """Reverse the order of the elements along some axes."""
    return data.flip(axes_of(None if axis == "None" else axis, data.ndim))


@operator("_npi_rot90", aliasing=True)
def rot90(data: Tensor, *, k: int = 1, axes: Shape = (0, 1)) -> Tensor:
    """Turn by k right angles, from the first of two axes towards the second."""
    if len(axes) != 2:
        raise ArgumentError(f"axes must name two axes, got {axes}.")
    return data.rot90(k % 4, axes_of(axes, data.ndim))


@operator("_np_roll", aliasing=True)
def roll(data: Tensor, *, shift: Shape, axis: Shape | None = None) -> Tensor:
    """Shift elements along some axes, or in the flattened array. Those that leave at one end come in at the other."""
    if axis is None:
        return data.reshape(-1).roll(sum(shift)).reshape(data.shape)
    if len(shift) != len(axis) and 1 not in (len(shift), len(axis)):
        raise ArgumentError(f"shift and axis must be equally long, or one a single number; got {shift} and {axis}.")
    shift, axis = shift * len(axis) if len(shift) == 1 else shift, axis * len(shift) if len(axis) == 1 else axis
    return data.roll(shift, [axis_of(each, data.ndim) for each in axis]) if shift and axis else data


@operator("_np_diagonal", aliasing=True)
def diagonal(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal across two axes, as a new last axis."""
    return data.diagonal(offset, *axes_of((axis1, axis2), data.ndim))


@operator("_np_diag", aliasing=True)
def diag(data: Tensor, *, k: int = 0) -> Tensor:
    """The k-th diagonal of a matrix; or given a vector, the matrix that has it there."""
    if data.ndim not in (1, 2):
        raise ArgumentError("the array must be a vector or a matrix. For more axes, use diagonal or diagflat.")
    return rearrange.diag(data, k=k)


@operator("_np_diagflat")
def diagflat(data: Tensor, *, k: int = 0) -> Tensor:
    """The matrix that has all of data's elements on its k-th diagonal."""
    return rearrange.diagonal_matrices(data.reshape(-1), k)


@operator("_npi_tril")
def tril(data: Tensor, *, k: int = 0) -> Tensor:
    """Zero what lies above the k-th diagonal of the last two axes. A vector stands for every row of a square."""
    if not data.ndim:
        raise ArgumentError("the array must have at least one axis.")
    return (data.expand(len(data), -1) if data.ndim == 1 else data).tril(k)


@operator("_npi_share_memory")
def share_memory(a: Tensor, b: Tensor) -> Tensor:
    """Whether two arrays overlap in memory."""
    shared = False
    if a.device == b.device and not a.is_meta:
        shared = max(a.data_ptr(), b.data_ptr()) < min(a.data_ptr() + a.nbytes, b.data_ptr() + b.nbytes)
    return torch.tensor(shared, device=a.device)
