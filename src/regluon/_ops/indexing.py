"""Operators that read or write the elements that an array of indices or conditions selects."""

from typing import Literal

import torch
from torch import Tensor

from .._core.errors import ArgumentError, OutOfRangeError
from .attributes import Number
from .registry import AnyTensor, operator
from .support import as_indices, axis_of, expect_room, scalar_like


@operator("where", shapes=lambda attrs, shape: {"x": shape, "y": shape})
def where(condition: AnyTensor, x: Tensor, y: Tensor) -> Tensor:
    """x where condition is nonzero and y elsewhere. A condition with one axis chooses whole rows."""
    shape = x.shape
    if y.shape != shape:
        raise ArgumentError("x and y must have the same shape. Use broadcast_like on the smaller.")
    if condition.shape != shape:
        if condition.shape != shape[:1]:
            raise ArgumentError(f"condition must have x's shape {tuple(shape)}, or {tuple(shape[:1])} to choose rows.")
        condition = condition.reshape(shape[0], *[1] * (len(shape) - 1))
    return torch.where(condition.bool(), x, y)


def _inside(indices: Tensor, size: int) -> Tensor:
    """Indices as int64, where a negative one is as wrong as one that is too large."""
    whole = indices.detach().long()
    if not whole.is_meta and (outside := (whole < 0) | (whole >= size)).any():
        raise OutOfRangeError(f"index {int(whole[outside][0])} is out of range for an axis of size {size}.")
    return whole


@operator("take", fixed=("axis",))
def take(a: Tensor, indices: AnyTensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip") -> Tensor:
    """The slices of `a` at `indices` along an axis. `mode` says what becomes of an index outside it."""
    axis, shape = axis_of(axis, a.ndim), a.shape
    chosen = (
        _inside(indices, shape[axis]) if mode == "raise" or not shape[axis] else as_indices(indices, shape[axis], mode)
    )
    if chosen.ndim == 1:
        return a.index_select(axis, chosen)
    return a.index_select(axis, chosen.reshape(-1)).reshape(*shape[:axis], *chosen.shape, *shape[axis + 1 :])


@operator("pick", "choose_element_0index", fixed=("keepdims",))
def pick(
    data: Tensor,
    index: AnyTensor,
    *,
    axis: int | None = -1,
    keepdims: bool = False,
    mode: Literal["clip", "wrap"] = "clip",
) -> Tensor:
    """One element from each line along `axis`. index has data's shape without that axis, or with 1 for it."""
    if axis is None:
        raise ArgumentError("axis must be an integer, got None. To index the flattened array, use take.")
    shape = list(data.shape)
    axis = axis_of(axis, len(shape))
    size, shape[axis] = shape[axis], 1
    chosen = as_indices(index, size, mode)
    if chosen.ndim == len(shape) - 1:
        chosen = chosen.unsqueeze(axis)
    if list(chosen.shape) != shape:
        expected = tuple(shape[:axis] + shape[axis + 1 :]) or (1,)
        raise ArgumentError(f"index must have shape {expected}, data's without axis {axis}, got {tuple(index.shape)}.")
    picked = data.gather(axis, chosen)
    return picked if keepdims else picked.squeeze(axis)


@operator("one_hot")
def one_hot(
    indices: AnyTensor,
    *,
    depth: int,
    on_value: Number = 1.0,
    off_value: Number = 0.0,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """A new last axis of size `depth`, with on_value at each index. An index outside it sets nothing."""
    if depth < 0:
        raise ArgumentError(f"depth must not be negative, got {depth}.")
    expect_room((*indices.shape, depth), dtype)
    result = torch.empty((*indices.shape, depth), dtype=dtype, device=indices.device)
    if not depth:
        return result
    on, off = scalar_like(on_value, result), scalar_like(off_value, result)
    whole = indices.detach().long().unsqueeze(-1)
    clipped = whole.clamp(0, depth - 1)
    return result.fill_(off).scatter_(-1, clipped, torch.where(clipped == whole, on, off))


def _coordinates(indices: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    """The rows of `indices`, one for each leading axis of `shape`."""
    if indices.ndim < 2 or not 1 <= indices.shape[0] <= len(shape):
        raise ArgumentError(
            f"indices must have shape (M, ...), with two axes or more and M from 1 to {len(shape)}, "
            f"got {tuple(indices.shape)}."
        )
    return tuple(as_indices(row, size, "raise") for row, size in zip(indices.unbind(), shape, strict=False))


@operator("gather_nd", rank_varies=True)
def gather_nd(data: Tensor, indices: AnyTensor) -> Tensor:
    """data[indices[0], indices[1], ...]: each row of indices addresses one of data's leading axes."""
    return data[_coordinates(indices, data.shape)]
