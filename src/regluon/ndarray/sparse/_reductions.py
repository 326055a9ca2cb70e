"""Sums, norms and counts, from the stored values."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from ..._core.errors import MXNetError
from ..._core.stored import Stored
from ..._ops.reduction import reduced_axes
from ..._ops.support import axis_of
from .. import _dispatch
from .._array import NDArray
from ._forms import Call, Outcome, form


def _summed(stored: Stored, terms: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Add up `terms`, which stand in the places of the stored values. Every axis is kept."""
    shape = [1 if axis in axes else size for axis, size in enumerate(stored.shape)]
    if stored.indptr is None:
        partial = terms.sum(axes, keepdim=True)
        return partial if 0 in axes else terms.new_zeros(shape).index_copy_(0, stored.indices, partial)
    if len(axes) == 2:
        return terms.sum().reshape(shape)
    places = stored.indices if 0 in axes else stored.rows()
    return terms.new_zeros(math.prod(shape)).index_add_(0, places, terms).view(shape)


@form("sum mean _square_sum norm")
def _reduce(call: Call) -> Tensor | Stored | None:
    stored, attrs, name = call.inputs[0]._stored, call.attrs, call.op.name
    try:
        axes = tuple(reduced_axes(attrs.axis, len(stored.shape), getattr(attrs, "exclude", False)))
    except MXNetError as error:
        raise call.refusal(error) from None
    if not axes or getattr(attrs, "ord", 2) not in (1, 2):
        return None
    if name == "_square_sum" and stored.indptr is None and 0 not in axes and attrs.keepdims:
        values = call.on(stored.values)
        return Stored((stored.shape[0], *values.shape[1:]), values, stored.indices)
    wide = torch.float32 if stored.values.is_mps else torch.float64
    terms = stored.values.to(wide if stored.values.is_floating_point() or name == "norm" else torch.int64)
    squared = name == "_square_sum" or (name == "norm" and attrs.ord == 2)
    total = _summed(stored, terms.square() if squared else terms.abs() if name == "norm" else terms, axes)
    if name == "mean":
        total = total / math.prod(stored.shape[axis] for axis in axes)
    elif name == "norm" and squared:
        total = total.sqrt()
    if not attrs.keepdims:
        total = total.reshape([size for axis, size in enumerate(total.shape) if axis not in axes] or [1])
    return total.to(getattr(attrs, "out_dtype", None) or stored.values.dtype)


@form("_contrib_getnnz", records=True)
def _count(call: Call) -> Tensor:
    stored, axis = call.inputs[0]._stored, call.attrs.axis
    if len(stored.shape) != 2:
        raise call.refusal("data must have 2 axes.")
    try:
        axes = (0, 1) if axis is None else (axis_of(axis, 2),)
    except MXNetError as error:
        raise call.refusal(error) from None
    return _summed(stored, torch.ones_like(stored.values, dtype=torch.int64), axes).view(-1)


@form("multi_sum_sq all_finite multi_all_finite")
def _zeros_count_for_nothing(call: Call) -> Outcome:
    inputs = [x if x.stype == "default" else x._values() for x in call.inputs]
    return _dispatch.invoke(call.op, inputs, call.given)


@form("shape_array size_array", records=True)
def _measure(call: Call) -> NDArray:
    return _dispatch.invoke_one(call.op, [NDArray(call.inputs[0]._outline(), call.ctx)], call.given)
