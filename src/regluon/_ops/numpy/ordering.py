"""NumPy-mode sorting, counting and order statistics."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..._core.errors import ArgumentError, ArgumentTypeError
from .. import ordering
from ..attributes import Floats, Shape
from ..registry import operator
from ..support import expect_room, widened
from .support import axes_of, floating, lines_of, on_cpu, promoted


@operator("_npi_sort")
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    """The values in order along an axis; with None, those of the flattened array."""
    lines, axis = lines_of(data, axis)
    return ordering.sort(lines, axis=axis, is_ascend=is_ascend)


@operator("_npi_argsort")
def argsort(
    data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The indices that sort an axis, or with None the flattened array. Ties keep their order."""
    lines, axis = lines_of(data, axis)
    return ordering.argsort(lines, axis=axis, is_ascend=is_ascend, dtype=dtype)


@operator(
    "_npi_unique",
    outputs=lambda attrs: 1 + attrs.return_index + attrs.return_inverse + attrs.return_counts,
    sized_by_data=True,
    fixed=("return_index", "return_inverse", "return_counts"),
)
def unique(
    data: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> list[Tensor]:
    """The distinct elements or slices in order; then, as asked, their first places, the inverse and the counts."""
    lines, along = lines_of(data.detach(), axis)
    wanted = (return_index, return_inverse, return_counts)
    if data.is_meta:  # the largest that the results can be
        return [lines.clone(), *(lines.new_empty(lines.shape[along], dtype=torch.int64) for _ in range(sum(wanted)))]
    # Torch neither finds the first places nor merges NaNs, and it is slower.
    found = np.unique(on_cpu(lines), *wanted, axis=None if lines.ndim == 1 else along)  # type: ignore[call-overload]
    values, *others = found if any(wanted) else (found,)
    return [torch.tensor(values).to(data), *(torch.tensor(each.ravel(), device=data.device).long() for each in others)]


@operator("_npi_bincount", uses=lambda attrs: ("weights",) if attrs.has_weights else (), sized_by_data=True)
def bincount(data: Tensor, weights: Tensor | None = None, *, minlength: int = 0, has_weights: bool = False) -> Tensor:
    """How often each number from 0 occurs in a vector, or the sum of its weights."""
    if data.is_floating_point() and data.numel():
        raise ArgumentTypeError("the values must be integers. Use astype('int32').")
    if data.ndim != 1 or (weights is not None and weights.shape != data.shape):
        raise ArgumentError("the values must be a vector, and any weights as many.")
    slots = data.long()
    low, high = map(int, slots.aminmax()) if slots.numel() and not slots.is_meta else (0, -1)
    if low < 0 or minlength < 0:
        raise ArgumentError(f"neither the values nor minlength may be negative, got {min(low, minlength)}.")
    if weights is None:
        weights = torch.ones_like(slots, dtype=torch.int32 if data.dtype is torch.int32 else torch.int64)
    size = max(high + 1, minlength)
    expect_room((size,), weights.dtype)
    return weights.new_zeros(size).index_add(0, slots, weights)


@operator(
    "_npi_histogram", outputs=2, uses=lambda attrs: ("bins",) if attrs.bin_cnt is None else (), checks_values=True
)
def histogram(
    data: Tensor, bins: Tensor | None = None, *, bin_cnt: int | None = None, range: Floats | None = None
) -> tuple[Tensor, Tensor]:
    """The count in each bin, and the bins' edges. Without edges or a range, the bins span the data."""
    if bins is not None:
        data, edges = promoted(data, bins)
        return ordering.histogram(data, edges)
    data = floating(data.detach())
    if range is None:
        range = tuple(map(float, data.aminmax())) if data.numel() and not data.is_meta else (0.0, 1.0)
    return ordering.histogram(data, bin_cnt=bin_cnt, range=range)


_ROUNDINGS = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}


@operator(
    "_npi_percentile",
    uses=lambda attrs: ("q",) if attrs.q_scalar is None else (),
    fixed=("axis", "keepdims"),
    checks_values=True,
)
def percentile(
    a: Tensor,
    q: Tensor | None = None,
    *,
    axis: Shape | None = None,
    interpolation: Literal["higher", "linear", "lower", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Tensor:
    """The values that q percent of the elements over some axes lie below. The axes of q come first."""
    shares = torch.tensor(q_scalar, dtype=torch.float64, device=a.device) if q is None else q.detach().double()
    if not shares.is_meta and not ((shares >= 0) & (shares <= 100)).all():
        raise ArgumentError("percentiles must lie in [0, 100], and quantiles in [0, 1].")
    a, axes = floating(a), axes_of(axis, a.ndim)
    kept = [1 if each in axes else size for each, size in enumerate(a.shape) if keepdims or each not in axes]
    count = math.prod(a.shape[each] for each in axes)
    if not count:
        return a.new_full((*shares.shape, *kept), torch.nan)
    ordered = widened(a).movedim(axes, tuple(range(len(axes)))).reshape(count, math.prod(kept)).sort(0)[0]
    places = shares.reshape(-1) / 100 * (count - 1)
    if interpolation in _ROUNDINGS:
        result = ordered[_ROUNDINGS[interpolation](places).long()]
    else:
        below, above = ordered[places.floor().long()], ordered[places.ceil().long()]
        fraction = places.frac() if interpolation == "linear" else torch.full_like(places, 0.5)
        result = torch.where(below == above, below, below.lerp(above, fraction.to(ordered.dtype).unsqueeze(1)))
    return result.masked_fill(ordered[-1].isnan(), torch.nan).to(a.dtype).reshape((*shares.shape, *kept))
