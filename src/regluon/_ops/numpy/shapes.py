"""NumPy-mode operators that reshape and join arrays."""

from typing import Literal

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..attributes import Shape
from ..registry import operator
from .support import axis_of, promoted


@operator("_np_reshape", "_npi_reshape", aliasing=True)
def reshape(a: Tensor, *, newshape: Shape, order: Literal["C"] = "C") -> Tensor:
    """The same elements in another shape, in which one size may be -1."""
    try:
        return a.reshape(newshape)
    except RuntimeError:
        raise ArgumentError(f"cannot reshape {a.numel()} elements into the shape {newshape}.") from None


@operator("_npi_concatenate", count="num_args")
def concatenate(*data: Tensor, axis: int | None = 0) -> Tensor:
    """Join arrays along an axis; with None, flattened."""
    if axis is None:
        return torch.cat([part.reshape(-1) for part in promoted(*data)])
    axis = axis_of(axis, data[0].ndim)
    if len({(part.ndim, part.shape[:axis], part.shape[axis + 1 :]) for part in data}) > 1:
        raise ArgumentError(f"the arrays must have the same shape, except along axis {axis}.")
    return torch.cat(promoted(*data), axis)
