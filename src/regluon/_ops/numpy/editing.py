"""NumPy-mode operators that take elements out of an array, put others in, and pad it.

Where the rules for positions are intricate, NumPy applies them to an array of positions, and torch gathers the values.
"""

import math
import re
from typing import Annotated, Any, Literal

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from ..._core.errors import ArgumentError
from ..._core.transfers import tensor_on
from .. import indexing
from ..attributes import Number, Shape, parse_shape
from ..registry import operator
from ..support import expect_room, scalar_like
from .support import axis_of, lines_of, on_cpu

Index = int | None


def _chosen(data: Tensor, axis: int, positions: np.ndarray) -> Tensor:
    return data.index_select(axis, tensor_on(data.device, positions, torch.int64))


@operator("_npi_take", fixed=("axis",), checks_values=lambda attrs: attrs.mode == "raise")
def take(a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip") -> Tensor:
    """The slices of `a` at `indices` along an axis. With "raise", a negative index counts from the end."""
    a, axis = lines_of(a, axis)
    if mode == "raise":
        indices, mode = indexing.checked_indices(indices.detach(), a.shape[axis], -a.shape[axis]), "wrap"
    return indexing.take(a, indices, axis=axis, mode=mode)


@operator("_npi_unravel_index_fallback", checks_values=True)
def unravel_index(indices: Tensor, *, shape: Shape) -> Tensor:
    """Turn positions in a flattened array into coordinates, with a row for each axis of `shape`."""
    if not indices.is_meta and ((indices < 0) | (indices.long() >= math.prod(shape))).any():
        raise ArgumentError(f"an index lies outside the {math.prod(shape)} elements of the shape {shape}.")
    return indexing.unravel_index(indices, shape=shape)


def _places(obj: Tensor | None, start: Index, stop: Index, step: Index, int_ind: Index) -> Any:
    if obj is not None:
        return on_cpu(obj if obj.dtype is torch.bool else obj.long())
    return slice(start, stop, step) if int_ind is None else int_ind


@operator(
    "_npi_delete",
    uses=lambda attrs: ("obj",) if attrs.step is None and attrs.int_ind is None else (),
    sized_by_data=True,
)
def delete(
    arr: Tensor,
    obj: Tensor | None = None,
    *,
    start: Index = None,
    stop: Index = None,
    step: Index = None,
    int_ind: Index = None,
    axis: int | None = None,
) -> Tensor:
    """Leave out the slices along an axis that an index, a slice or an array names."""
    lines, axis = lines_of(arr, axis)
    if obj is not None and obj.is_meta:
        return lines.clone()  # the largest that the result can be
    return _chosen(lines, axis, np.delete(np.arange(lines.shape[axis]), _places(obj, start, stop, step, int_ind)))


@operator("_npi_insert_scalar", uses=lambda attrs: ("values",) if attrs.val is None else ())
@operator("_npi_insert_slice", uses=lambda attrs: ("values",) if attrs.val is None else ())
@operator(
    "_npi_insert_tensor", uses=lambda attrs: (("values",) if attrs.val is None else ()) + ("obj",), sized_by_data=True
)
def insert(
    arr: Tensor,
    values: Tensor | None = None,
    obj: Tensor | None = None,
    *,
    val: Number | None = None,
    start: Index = None,
    stop: Index = None,
    step: Index = None,
    int_ind: Index = None,
    axis: int | None = None,
) -> Tensor:
    """Put values before the places along an axis that an index, a slice or an array names."""
    lines, axis = lines_of(arr, axis)
    new = (scalar_like(val or 0, arr) if values is None else values).to(arr)
    positions = np.insert(
        np.arange(lines.numel()).reshape(lines.shape),
        _places(obj, start, stop, step, int_ind),
        np.arange(new.numel()).reshape(new.shape) + lines.numel(),
        axis,
    )
    return _chosen(torch.cat([lines.reshape(-1), new.reshape(-1)]), 0, positions.ravel()).reshape(positions.shape)


def _parse_widths(value: Any) -> tuple[tuple[int, ...], ...]:
    rows = re.findall(r"[(\[][^()\[\]]+[)\]]", value) if isinstance(value, str) else value
    pairs = tuple(map(parse_shape, rows))
    if any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ArgumentError(f"must hold pairs (before, after) of sizes that are not negative, got {pairs}.")
    return pairs


@operator("_npi_pad", aliasing=True)
def pad(
    data: Tensor,
    *,
    pad_width: Annotated[tuple[Shape, ...], _parse_widths],
    mode: Literal["constant", "edge", "maximum", "minimum", "reflect", "symmetric", "wrap"] = "constant",
    constant_value: Number = 0.0,
    reflect_type: Literal["even"] = "even",
) -> Tensor:
    """Add elements before and after each axis. A single pair of widths serves for all axes."""
    widths = pad_width * data.ndim if len(pad_width) == 1 else pad_width
    if len(widths) != data.ndim:
        raise ArgumentError(f"pad_width must hold one pair, or one for each of the {data.ndim} axes; got {pad_width}.")
    expect_room([size + sum(pair) for size, pair in zip(data.shape, widths, strict=True)], data.dtype)
    if mode == "constant":
        value = scalar_like(constant_value, data).item()
        return functional.pad(data, [width for pair in reversed(widths) for width in pair], value=value)
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        size = data.shape[axis]
        if not size:
            raise ArgumentError(f"axis {axis} is empty, so only mode='constant' can pad it.")
        if mode == "maximum" or mode == "minimum":
            extreme = (torch.amax if mode == "maximum" else torch.amin)(data, axis, True)
            data = _chosen(torch.cat([data, extreme], axis), axis, np.pad(np.arange(size), pair, constant_values=size))
        else:
            data = _chosen(data, axis, np.pad(np.arange(size), pair, mode))
    return data


@operator("_npi_diff", aliasing=True)
def diff(a: Tensor, *, n: int = 1, axis: int = -1) -> Tensor:
    """The differences between neighbours along an axis, taken n times."""
    if n < 0:
        raise ArgumentError(f"n must not be negative, got {n}.")
    return a.diff(n, axis_of(axis, a.ndim)) if n else a


@operator("_npi_ediff1d", uses=lambda attrs: ("input2", "input3")[: attrs.to_begin_arr_given + attrs.to_end_arr_given])
def ediff1d(
    input1: Tensor,
    input2: Tensor | None = None,
    input3: Tensor | None = None,
    *,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: Number | None = None,
    to_end_scalar: Number | None = None,
) -> Tensor:
    """The differences between neighbours in the flattened array, with optional values before and after them."""

    def end(array: Tensor | None, number: float | None) -> list[Tensor]:
        part = array if number is None else scalar_like(number, input1)
        return [] if part is None else [part.to(input1).reshape(-1)]

    first, last = (input2, input3) if to_begin_arr_given else (None, input2)
    return torch.cat([*end(first, to_begin_scalar), input1.reshape(-1).diff(), *end(last, to_end_scalar)])
