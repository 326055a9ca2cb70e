"""Running totals."""

import torch
from torch import Tensor

from .registry import SHARED, operator
from .support import axis_of


@operator(
    "_np_cumsum",
    "cumsum",
    dtypes=lambda attrs, inputs: [attrs.dtype or (torch.int64 if inputs[0] is torch.bool else SHARED)],
)
def cumsum(a: Tensor, *, axis: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    """Running totals along an axis, or over all elements as a vector. They are summed in `dtype`, by default a's."""
    dtype = dtype or (torch.int64 if a.dtype is torch.bool else a.dtype)
    if axis is None:
        return a.reshape(-1).cumsum(0, dtype=dtype)
    return a.cumsum(axis_of(axis, a.ndim), dtype=dtype)
