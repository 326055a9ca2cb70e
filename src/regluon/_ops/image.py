"""Operators on images, one at a time or in a batch."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Floats
from .registry import operator
from .support import expect_rank


@operator("_image_to_tensor")
def to_tensor(data: Tensor) -> Tensor:
    """Turn (H, W, C) pixels from 0 to 255 into float32 (C, H, W) from 0 to 1. A batch axis may come first."""
    expect_rank("data", data, 3, 4)
    return data.movedim(-1, -3).to(torch.float32, copy=True, memory_format=torch.contiguous_format).div_(255)


def _per_channel(name: str, values: tuple[float, ...], data: Tensor) -> Tensor | float:
    if len(set(values)) == 1:
        return values[0]
    if len(values) != data.shape[-3]:
        raise ArgumentError(
            f"{name} must be one number, or one for each of the {data.shape[-3]} channels, got {values}. "
            "data must be (C, H, W) or (N, C, H, W), as to_tensor makes it."
        )
    return data.new_tensor(values).reshape(-1, 1, 1)


@operator("_image_normalize")
def normalize(data: Tensor, *, mean: Floats = (0.0, 0.0, 0.0, 0.0), std: Floats = (1.0, 1.0, 1.0, 1.0)) -> Tensor:
    """(data - mean) / std for each channel of (C, H, W) or (N, C, H, W). The result keeps data's dtype."""
    expect_rank("data", data, 3, 4)
    floats = data if data.dtype is torch.float64 else data.float()
    return (floats - _per_channel("mean", mean, floats)).div_(_per_channel("std", std, floats)).to(data.dtype)
