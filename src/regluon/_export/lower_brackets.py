"""Says `x[key]` and `x[key] = value` in MXNet's operators."""

from __future__ import annotations

from typing import Any

import torch

from .. import symbol as F
from .._graph import Node, Value, values_in
from .._ops.brackets import ARRAY, spelled_out
from ..symbol import Symbol
from .lower_numpy import without_axes
from .lower_sizes import Inexpressible, SizeLowering

_WHOLE = (None, None, None)


class NoSuchOperator(Exception):
    """MXNet has nothing that does this. The message says what the block does."""


def _bounds(entries: list[Any]) -> dict[str, Any]:
    """The attributes of `slice` for entries that each stand for an axis. An int keeps its axis, with size 1."""
    if any(values_in(entries)):
        raise Inexpressible
    ranges = [_WHOLE if e == ARRAY else e if isinstance(e, tuple) else (e, e + 1 or None, None) for e in entries]
    return dict(zip(("begin", "end", "step"), zip(*ranges, strict=True), strict=True))


def _basic(sizes: SizeLowering, data: Symbol, source: Value, key: tuple[Any, ...]) -> Symbol:
    """Apply a key's slices, ints and Nones, and leave the axes of its arrays whole."""
    entries = [entry for entry in key if entry is not None]
    for axis, entry in enumerate(entries):
        if isinstance(entry, tuple) and isinstance(entry[1], Value) and entry[0] in (None, 0) and entry[2] in (None, 1):
            along = tuple(entry[1] if other == axis else 1 for other in range(len(entries)))
            if 0 < entry[1].number <= (source.shape or ())[axis]:  # slice_like refuses an end beyond the axis
                data, entries[axis] = F.slice_like(data, sizes.zeros(along, source.dtype), axes=(axis,)), _WHOLE
    if any(entry not in (_WHOLE, ARRAY) for entry in entries):
        data = F.slice(data, **_bounds(entries))
    for position, entry in enumerate(key):
        data = F.expand_dims(data, axis=position) if entry is None else data
    dropped = [position for position, entry in enumerate(key) if not isinstance(entry, tuple | str | None)]
    dropped = dropped[1:] if len(dropped) == len(key) else dropped  # MXNet's arrays keep one axis
    return F.squeeze(data, axis=dropped) if dropped else data


def getitem(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    source, *indices = node.inputs
    key = spelled_out(attrs["key"], len(source.shape))
    data = _basic(sizes, inputs[0], source, key)
    if not node.outputs[0].shape and source.shape and not indices:
        return without_axes(data)
    if not indices:
        return F.identity(data) if data is inputs[0] else data
    remaining = [entry for entry in key if entry is None or isinstance(entry, tuple) or entry == ARRAY]
    axes = [axis for axis, entry in enumerate(remaining) if entry == ARRAY]
    advanced = [position for position, entry in enumerate(key) if entry is not None and not isinstance(entry, tuple)]
    at = axes[0] if advanced[-1] - advanced[0] == len(advanced) - 1 else 0  # where NumPy puts the indices' axes
    if len(axes) == 1 and at == axes[0]:
        return F.take(data, inputs[1], axis=at, mode="wrap")
    others = [axis for axis in range(len(remaining)) if axis not in axes]
    whole = [F.cast(index, dtype="int64") for index in inputs[1:]]
    zeros = F.zeros_like(whole[0])
    for index in whole[1:]:
        zeros = F.broadcast_add(zeros, F.zeros_like(index))
    result = F.gather_nd(data.transpose(axes + others), F.stack(*[F.broadcast_add(zeros, index) for index in whole]))
    rank = max(len(index.shape) for index in indices)
    order = [*range(rank, rank + at), *range(rank), *range(rank + at, rank + len(others))]
    return result.transpose(order) if at else result


def _spread(value: Symbol, source: Value, like: Symbol, dtype: torch.dtype) -> Symbol:
    value = value if source.dtype is dtype else F.cast(value, dtype=dtype)
    return F.reshape_like(F.broadcast_add(F.zeros_like(like), value), like)


def assign(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    return _spread(inputs[1], node.inputs[1], inputs[0], node.outputs[0].dtype)


def setitem(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    target = node.inputs[0]
    key = spelled_out(attrs["key"], len(target.shape))
    if ARRAY in key:
        raise NoSuchOperator("assigns through an array of indices")
    bounds = _bounds([entry for entry in key if entry is not None])
    if node.op == "setitem_scalar":
        if isinstance(attrs["scalar"], Value):
            raise Inexpressible
        result = F._internal._slice_assign_scalar(inputs[0], scalar=attrs["scalar"], **bounds)
    else:
        values = _spread(inputs[1], node.inputs[1], _basic(sizes, inputs[0], target, key), target.dtype)
        result = F._internal._slice_assign(inputs[0], F.reshape_like(values, F.slice(inputs[0], **bounds)), **bounds)
    return F.stop_gradient(result)  # MXNet has no gradient for these, and otherwise refuses the whole graph
