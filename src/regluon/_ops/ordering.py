"""Sorting, selection and counting."""

import functools
from typing import Literal

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError
from .attributes import Floats
from .registry import SHARED, Attrs, Dtypes, OutputDtypes, operator
from .support import axis_of, expect_room
from .vectorised import pieces

SHORT_LINE = 16  # up to here MXNet keeps ties in their order, so topk must too


def _lines(data: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (data.reshape(-1), 0) if axis is None else (data, axis_of(axis, data.ndim))


def _as_dtype(indices: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    if dtype.is_floating_point:
        exact = int(2 / torch.finfo(dtype).eps)
    else:
        exact = 1 if dtype is torch.bool else torch.iinfo(dtype).max
    if size - 1 > exact:
        raise ArgumentError(f"{name_of(dtype)} cannot hold every index of an axis of size {size}. Use dtype='int64'.")
    return indices.to(dtype)


@operator("sort")
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    """The values in order along an axis; with axis=None, those of the flattened array. NaN counts as largest."""
    lines, axis = _lines(data, axis)
    return lines.sort(dim=axis, descending=not is_ascend, stable=True)[0]


@operator("argsort")
def argsort(
    data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The indices that sort an axis, or with axis=None the flattened array. Ties keep their order."""
    lines, axis = _lines(data.detach(), axis)
    return _as_dtype(lines.argsort(dim=axis, descending=not is_ascend, stable=True), lines.shape[axis], dtype)


def _topk_dtypes(attrs: Attrs, inputs: Dtypes) -> OutputDtypes:
    if attrs.ret_typ == "indices":
        return [attrs.dtype]
    return [SHARED, attrs.dtype] if attrs.ret_typ == "both" else [SHARED]


@operator("topk", outputs=lambda attrs: 2 if attrs.ret_typ == "both" else 1, fixed=("ret_typ",), dtypes=_topk_dtypes)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["both", "indices", "mask", "value"] = "indices",
    is_ascend: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Tensor | tuple[Tensor, Tensor]:
    """The k largest elements along an axis, or the smallest if `is_ascend`; all of them if k is below 1.

    `ret_typ` asks for their indices, their values, both (values first), or a mask in data's shape.
    """
    lines, axis = _lines(data, axis)
    size = lines.shape[axis]
    if k > size:
        raise ArgumentError(f"k={k} is more than the {size} elements that there are to choose from.")
    if k == 1:
        values, indices = (torch.min if is_ascend else torch.max)(lines, axis, True)
    elif 1 < k < size and size > SHORT_LINE:
        values, indices = lines.topk(k, axis, not is_ascend)
    else:
        values, indices = lines.sort(dim=axis, descending=not is_ascend, stable=True)
        if 1 < k < size:
            values, indices = values.narrow(axis, 0, k), indices.narrow(axis, 0, k)
    if ret_typ == "value":
        return values
    if ret_typ == "mask":
        return torch.zeros_like(lines).scatter_(axis, indices, 1).reshape(data.shape)
    indices = _as_dtype(indices, size, dtype)
    return indices if ret_typ == "indices" else (values, indices)


def _counts(slots: Tensor, bins: int) -> Tensor:
    """Slots number the bins from 1. Slot 0 takes what lies outside the edges, and NaN."""
    return slots.new_empty(bins, dtype=torch.int64) if slots.is_meta else slots.bincount(minlength=bins + 1)[1:]


def _even_histogram(values: Tensor, count: int, limits: Floats | None) -> tuple[Tensor, Tensor]:
    if count < 1:
        raise ArgumentError(f"the number of bins must be positive, got {count}.")
    if limits is None or len(limits) != 2 or not -torch.inf < limits[0] <= limits[1] < torch.inf:
        raise ArgumentError(f"range must be a finite pair (low, high) with low <= high, got {limits}.")
    low, high = limits if limits[0] < limits[1] else (limits[0] - 0.5, limits[1] + 0.5)
    expect_room((count + 1,), torch.float64)
    steps = torch.arange(count + 1, dtype=torch.float64, device=values.device)
    exact = (steps * high + (count - steps) * low) / count
    exact[0], exact[-1] = low, high
    if values.is_floating_point():
        edges = exact.to(values.dtype)
        wide = values.to(torch.promote_types(values.dtype, torch.float32))
        bounds, inside = edges.to(wide.dtype, copy=True), values.clamp(edges[0], edges[-1]).eq_(values)
    else:
        wide, bounds, held = values.double(), exact.trunc(), torch.iinfo(values.dtype)
        edges, inside = bounds.clamp(held.min, held.max).to(values.dtype), wide.clamp(low, high).eq_(wide)
    # Arithmetic is far quicker than a search. It can miss by one bin, since the edges are rounded to data's type.
    guess = (wide - low).mul_(count).div_(high - low).nan_to_num_().clamp_(0, count - 1).int()
    bounds[0], bounds[-1] = -torch.inf, torch.inf
    passed = bounds.index_select(0, guess).le_(wide).add_(bounds[1:].index_select(0, guess).le_(wide))
    return _counts(guess.add_(passed.int()).mul_(inside.int()), count), edges


@operator(
    "_histogram",
    outputs=2,
    uses=lambda attrs: ("bins",) if attrs.bin_cnt is None else (),
    checks_values=True,
    dtypes=[torch.int64, SHARED],
)
def histogram(
    data: Tensor, bins: Tensor | None = None, *, bin_cnt: int | None = None, range: Floats | None = None
) -> tuple[Tensor, Tensor]:
    """The int64 count in each bin, and the bins' edges: `bins`, or those of bin_cnt equal bins across `range`.

    A bin holds its left edge, and the last its right edge too.
    """
    values = data.detach().contiguous().reshape(-1)
    if bins is None:
        counts, ends = zip(*(_even_histogram(part, bin_cnt or 0, range) for part in pieces(values)), strict=True)
        return functools.reduce(torch.add, counts), ends[0]
    if range is not None:
        raise ArgumentError("range goes with a number of bins, and not with their edges.")
    if bins.ndim != 1 or len(bins) < 2:
        raise ArgumentError(f"bins must be a vector of two edges or more, got shape {tuple(bins.shape)}.")
    edges = bins.detach().clone(memory_format=torch.contiguous_format)
    if not edges.is_meta and not (edges[:-1] <= edges[1:]).all():
        raise ArgumentError("the edges in bins must be in ascending order.")
    return _counts(torch.bucketize(values, edges[:-1], right=True).mul_(values <= edges[-1]), len(edges) - 1), edges
