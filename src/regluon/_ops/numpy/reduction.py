"""NumPy-mode reductions."""

import torch
from torch import Tensor

from ..attributes import Number, Shape
from ..registry import operator
from .support import axes_of


@operator("_np_sum", aliasing=True)
def sum_(
    a: Tensor,
    *,
    axis: Shape | None = None,
    dtype: torch.dtype | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
) -> Tensor:
    """The sum over some axes. It has the input's dtype, as in MXNet, but booleans are counted."""
    dtype = dtype or (torch.int64 if a.dtype is torch.bool else a.dtype)
    axes = axes_of(axis, a.ndim)
    total = a.sum(axes, keepdims, dtype=dtype) if axes else a.to(dtype)
    return total if initial is None else (total + initial).to(dtype)
