"""Operators that add, drop, reorder and broadcast axes. They return views, which a compiled graph need not copy."""

import math
from collections.abc import Sequence

from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import AnyTensor, operator
from .support import axis_of, expect_room
from .vectorised import transposed, worthwhile


def distinct_axes(axes: Sequence[int], rank: int, name: str = "axis") -> tuple[int, ...]:
    """Axes counted from the front, none of them named twice."""
    result = tuple(axis_of(axis, rank, name) for axis in axes)
    if len(set(result)) != len(result):
        raise ArgumentError(f"{name}={tuple(axes)} names an axis twice.")
    return result


@operator("Flatten", "flatten", aliasing=True)
def flatten(data: Tensor) -> Tensor:
    """A matrix that keeps the first axis and joins all the others."""
    return data.flatten(1) if data.ndim > 1 else data.reshape(data.numel(), 1)


@operator("transpose", aliasing=True)
def transpose(data: Tensor, *, axes: Shape = ()) -> Tensor:
    """Put the axes in the order `axes`; by default, reverse them."""
    if axes == (0, 2, 3, 1) and data.ndim == 4 and worthwhile(data) and data.is_contiguous():
        # What follows a move of the channels to the end, such as a detector's reshape, would copy a view more slowly.
        return transposed(data.flatten(2)).unflatten(1, data.shape[2:])
    try:
        return data.permute(*axes or range(data.ndim - 1, -1, -1))
    except (RuntimeError, IndexError):
        raise ArgumentError(f"axes must name each of the {data.ndim} axes once, got {axes}.") from None


@operator("SwapAxis", "swapaxes", aliasing=True)
def swap_axes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    """Exchange two axes."""
    rank = data.ndim
    return data.transpose(axis_of(dim1, rank, "dim1"), axis_of(dim2, rank, "dim2"))


@operator("expand_dims", aliasing=True)
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    """Insert an axis of size 1, so that it is the result's `axis`."""
    return data.unsqueeze(axis_of(axis, data.ndim + 1))


@operator("squeeze", aliasing=True, rank_varies=True, fixed=("axis",))
def squeeze(data: Tensor, *, axis: Shape | None = None) -> Tensor:
    """Drop the given axes, which must have size 1; by default, every axis of size 1."""
    if axis is None:
        return data.squeeze()
    result = data.squeeze(distinct_axes(axis, data.ndim))
    if result.ndim != data.ndim - len(axis):
        raise ArgumentError(f"only axes of size 1 can be squeezed, but axis={axis} names another.")
    return result


def _span(name: str, begin: int | None, end: int | None, rank: int) -> tuple[int, int]:
    first = 0 if begin is None else begin + rank * (begin < 0)
    last = rank if end is None else end + rank * (end < 0)
    if not 0 <= first < last <= rank:
        raise ArgumentError(f"{name}_begin={begin} and {name}_end={end} must enclose some of {name}'s {rank} axes.")
    return first, last


@operator("reshape_like", aliasing=True, fixed=("lhs_begin", "lhs_end", "rhs_begin", "rhs_end"))
def reshape_like(
    lhs: Tensor,
    rhs: AnyTensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """lhs in rhs's shape. With the attributes, a run of rhs's axes takes the place of a run of lhs's."""
    shape: Sequence[int] = rhs.shape
    if not (lhs_begin is lhs_end is rhs_begin is rhs_end is None):
        start, stop = _span("lhs", lhs_begin, lhs_end, lhs.ndim)
        shape = (*lhs.shape[:start], *shape[slice(*_span("rhs", rhs_begin, rhs_end, rhs.ndim))], *lhs.shape[stop:])
    if math.prod(shape) != lhs.numel():
        raise ArgumentError(f"cannot fit the {lhs.numel()} elements of lhs into shape {tuple(shape)}.")
    return lhs.reshape(shape)


def broadcast(data: Tensor, shape: Sequence[int]) -> Tensor:
    expect_room(shape, data.dtype)
    try:
        return data.expand(shape)
    except RuntimeError:
        raise ArgumentError(
            f"cannot broadcast shape {tuple(data.shape)} to {tuple(shape)}: only axes of size 1 can grow."
        ) from None


@operator("broadcast_to", aliasing=True)
def broadcast_to(data: Tensor, *, shape: Shape = ()) -> Tensor:
    """Repeat axes of size 1 to fill `shape`, in which 0 keeps data's size."""
    if 0 in shape and len(shape) >= data.ndim:
        own = (1,) * (len(shape) - data.ndim) + data.shape
        shape = tuple(size or kept for size, kept in zip(shape, own, strict=True))
    return broadcast(data, shape)


@operator("broadcast_axis", "broadcast_axes", aliasing=True)
def broadcast_axis(data: Tensor, *, axis: Shape = (), size: Shape = ()) -> Tensor:
    """Repeat each of the given axes, which must have size 1, `size` times."""
    if len(axis) != len(size):
        raise ArgumentError(f"axis and size must be equally long, got {axis} and {size}.")
    shape = list(data.shape)
    for position, wanted in zip(axis, size, strict=True):
        shape[axis_of(position, len(shape))] = wanted
    return broadcast(data, shape)


@operator("broadcast_like", aliasing=True)
def broadcast_like(
    lhs: Tensor, rhs: AnyTensor, *, lhs_axes: Shape | None = None, rhs_axes: Shape | None = None
) -> Tensor:
    """Broadcast lhs to rhs's shape, or only its `lhs_axes` to the sizes of rhs's `rhs_axes`."""
    if lhs_axes is None and rhs_axes is None:
        return broadcast(lhs, rhs.shape)
    if not lhs_axes or not rhs_axes or len(lhs_axes) != len(rhs_axes):
        raise ArgumentError(f"lhs_axes and rhs_axes must name equally many axes, got {lhs_axes} and {rhs_axes}.")
    shape = list(lhs.shape)
    for own, other in zip(lhs_axes, rhs_axes, strict=True):
        shape[axis_of(own, lhs.ndim, "lhs_axes")] = rhs.shape[axis_of(other, rhs.ndim, "rhs_axes")]
    return broadcast(lhs, shape)
