"""Operators that read or write the elements that an array of indices or conditions selects."""

import math
from typing import Literal

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import beside
from .._core.writes import will_write, written
from .attributes import Number, Shape
from .registry import AnyTensor, Attrs, operator
from .support import (
    as_indices,
    axis_of,
    expect_rank,
    expect_room,
    expect_shape,
    has_values,
    in_range,
    index_refused,
    scalar_like,
)


@operator("where")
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


def checked_indices(indices: Tensor, size: int, lowest: int = 0) -> Tensor:
    """Indices as int64, which must lie in [lowest, size)."""
    whole = indices.long()
    if not whole.is_cpu:
        return in_range(whole, lowest, size, lambda index: index_refused(index, size))
    if whole.numel() and has_values(whole):
        for extreme in map(int, whole.aminmax()):
            if not lowest <= extreme < size:
                raise index_refused(extreme, size)
    return whole


@operator("take", fixed=("axis",), checks_values=lambda attrs: attrs.mode == "raise")
def take(a: Tensor, indices: AnyTensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip") -> Tensor:
    """The slices of `a` at `indices` along an axis. `mode` says what becomes of an index outside it."""
    axis, shape = axis_of(axis, a.ndim), a.shape
    size = shape[axis]
    chosen = checked_indices(indices, size) if mode == "raise" or not size else as_indices(indices, size, mode)
    if chosen.ndim == 1:
        return a.index_select(axis, chosen)
    return a.index_select(axis, chosen.reshape(-1)).reshape(shape[:axis] + chosen.shape + shape[axis + 1 :])


def _index_shape(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, list[int]]:
    sizes = list(shape)
    del sizes[axis_of(attrs.axis or 0, len(sizes))]
    return {"index": sizes or [1]}


@operator("pick", "choose_element_0index", shapes=_index_shape, fixed=("keepdims",))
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
    return result.fill_(off).scatter_(
        -1, clipped, torch.where(clipped == whole, beside(on, result), beside(off, result))
    )


def _coordinates(indices: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    """The rows of `indices`, one for each leading axis of `shape`."""
    if indices.ndim < 2 or not 1 <= indices.shape[0] <= len(shape):
        raise ArgumentError(
            f"indices must have shape (M, ...), with two axes or more and M from 1 to {len(shape)}, "
            f"got {tuple(indices.shape)}."
        )
    return tuple(checked_indices(row, size, -size) for row, size in zip(indices.unbind(), shape, strict=False))


@operator("gather_nd", rank_varies=True, checks_values=True)
def gather_nd(data: Tensor, indices: AnyTensor) -> Tensor:
    """data[indices[0], indices[1], ...]: each row of indices addresses one of data's leading axes."""
    return data[_coordinates(indices, data.shape)]


def _scatter(target: Tensor, values: Tensor, name: str, indices: Tensor) -> Tensor:
    coordinates = _coordinates(indices, target.shape)
    expect_shape(name, values, (*indices.shape[1:], *target.shape[len(coordinates) :]))
    return target.index_put_(coordinates, values)


@operator("scatter_nd", checks_values=True)
def scatter_nd(data: Tensor, indices: AnyTensor, *, shape: Shape) -> Tensor:
    """Zeros of `shape`, with data at the places that gather_nd would read. A repeated place keeps one value."""
    expect_room(shape, data.dtype)
    return _scatter(data.new_zeros(shape), data, "data", indices)


@operator("_scatter_set_nd", in_place="scatter_into", checks_values=True)
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: AnyTensor, *, shape: Shape) -> Tensor:
    """A copy of lhs, with rhs at the places that gather_nd would read."""
    expect_shape("lhs", lhs, shape)
    return _scatter(lhs.clone(), rhs, "rhs", indices)


@operator("scatter_into", writes=("lhs",), outputs=0, internal=True)
def scatter_into(lhs: Tensor, rhs: Tensor, indices: AnyTensor, *, shape: Shape) -> tuple[()]:
    """_scatter_set_nd with out=lhs, which need not touch the other elements."""
    expect_shape("lhs", lhs, shape)
    will_write(lhs)
    written(_scatter(lhs.data, rhs.clone(), "rhs", indices))
    return ()


@operator("batch_take")
def batch_take(a: Tensor, indices: AnyTensor) -> Tensor:
    """a[i, indices[i]] for each row i, in the shape of indices. They are clipped to the row."""
    rows = math.prod(a.shape[:-1])
    if a.ndim < 2 or indices.numel() != rows:
        raise ArgumentError("a must have two axes or more, and indices one element for each of its rows.")
    return pick(a.reshape(rows, a.shape[-1]), indices.reshape(rows)).reshape(indices.shape)


@operator("fill_element_0index")
def fill_element(lhs: Tensor, mhs: Tensor, rhs: AnyTensor) -> Tensor:
    """A copy of the matrix lhs with mhs[i] in row i, at column rhs[i]. A column outside the row changes nothing."""
    expect_rank("lhs", lhs, 2)
    expect_shape("rhs", rhs, lhs.shape[:1])
    expect_shape("mhs", mhs, lhs.shape[:1])
    if not lhs.shape[1]:
        return lhs.clone()
    columns = rhs.long().unsqueeze(1)
    clipped = columns.clamp(0, lhs.shape[1] - 1)
    return lhs.scatter(1, clipped, torch.where(clipped == columns, mhs.unsqueeze(1), lhs.gather(1, clipped)))


@operator("_onehot_encode")
def onehot_encode(lhs: AnyTensor, rhs: Tensor) -> Tensor:
    """The indices lhs as one-hot rows, in the shape and dtype of the matrix rhs."""
    expect_rank("rhs", rhs, 2)
    expect_shape("lhs", lhs, rhs.shape[:1])
    return one_hot(lhs, depth=rhs.shape[1], dtype=rhs.dtype)


@operator("_contrib_boolean_mask", sized_by_data=True)
def boolean_mask(data: Tensor, index: AnyTensor, *, axis: int = 0) -> Tensor:
    """The slices of data along an axis for which the vector `index` is nonzero."""
    expect_shape("index", index, (data.shape[axis_of(axis, data.ndim)],))
    if data.is_meta:
        return data.clone()  # the largest that the result can be
    return data.index_select(axis, index.nonzero().squeeze(1))


@operator("_contrib_index_copy", checks_values=True)
def index_copy(old_tensor: Tensor, index_vector: AnyTensor, new_tensor: Tensor) -> Tensor:
    """A copy of old_tensor with the rows of new_tensor at index_vector."""
    expect_rank("index_vector", index_vector, 1)
    expect_shape("new_tensor", new_tensor, (*index_vector.shape, *old_tensor.shape[1:]))
    return old_tensor.index_copy(0, checked_indices(index_vector, old_tensor.shape[0]), new_tensor)


@operator("_contrib_index_array", dtypes=[torch.int64])
def index_array(data: Tensor, *, axes: Shape | None = None) -> Tensor:
    """Each element's own position along `axes`, or along all of them, in a new last axis of int64."""
    chosen = range(data.ndim) if axes is None else [axis_of(axis, data.ndim, "axes") for axis in axes]
    result = torch.empty((*data.shape, len(chosen)), dtype=torch.int64, device=data.device)
    for column, axis in enumerate(chosen):
        result[..., column].movedim(axis, -1).copy_(torch.arange(data.shape[axis], device=data.device))
    return result


def _expect_grid(shape: Shape) -> None:
    """The first size never enters the arithmetic, so -1 may stand for it."""
    if not shape or min(shape[1:], default=1) < 1:
        raise ArgumentError(f"shape must hold positive sizes, of which the first may be -1; got {shape}.")


@operator("_ravel_multi_index", "ravel_multi_index")
def ravel_multi_index(data: Tensor, *, shape: Shape) -> Tensor:
    """Turn coordinates, with one row for each axis of `shape`, into positions in the flattened array."""
    _expect_grid(shape)
    if data.ndim < 2 or data.shape[0] != len(shape):
        raise ArgumentError(f"data must have one row for each of the {len(shape)} axes of shape={shape}.")
    first, *others = data.long().unbind()
    flat = first.clone()
    for row, size in zip(others, shape[1:], strict=True):
        flat.mul_(size).add_(row)
    return flat.to(data.dtype)


@operator("_unravel_index", "unravel_index")
def unravel_index(data: Tensor, *, shape: Shape) -> Tensor:
    """Turn positions in a flattened array into coordinates, with one row for each axis of `shape`."""
    _expect_grid(shape)
    # Doubles divide several times faster than integers, and hold every value of the other types exactly.
    rest = data if data.dtype is torch.int64 else data.detach().double().trunc()
    rows = []
    for size in shape[:0:-1]:
        quotient = rest.div(size, rounding_mode="trunc")
        rows.append(rest.sub(quotient, alpha=size))
        rest = quotient
    return torch.stack([rest, *rows[::-1]]).to(data.dtype)
