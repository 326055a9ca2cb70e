"""Operators on images, one at a time or in a batch."""

import functools

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import tensor_on
from .attributes import Floats
from .registry import operator
from .support import expect_rank, has_values, scalar_like


@operator("_image_to_tensor", dtypes=[torch.float32])
def to_tensor(data: Tensor) -> Tensor:
    """Turn (H, W, C) pixels from 0 to 255 into float32 (C, H, W) from 0 to 1. A batch axis may come first."""
    expect_rank("data", data, 3, 4)
    return data.movedim(-1, -3).to(torch.float32, copy=True, memory_format=torch.contiguous_format).div_(255)


@functools.lru_cache(maxsize=64)
def _column(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return tensor_on(device, values, dtype).reshape(-1, 1, 1)


def _per_channel(name: str, values: tuple[float, ...], data: Tensor) -> Tensor:
    if len(set(values)) == 1:
        return scalar_like(values[0], data)
    if len(values) != data.shape[-3]:
        raise ArgumentError(
            f"{name} must be one number, or one for each of the {data.shape[-3]} channels, got {values}. "
            "data must be (C, H, W) or (N, C, H, W), as to_tensor makes it."
        )
    return (_column if has_values(data) else _column.__wrapped__)(values, data.dtype, data.device)


@operator("_image_normalize")
def normalize(data: Tensor, *, mean: Floats = (0.0, 0.0, 0.0, 0.0), std: Floats = (1.0, 1.0, 1.0, 1.0)) -> Tensor:
    """(data - mean) / std for each channel of (C, H, W) or (N, C, H, W). The result keeps data's dtype."""
    expect_rank("data", data, 3, 4)
    if data.dtype not in (torch.float32, torch.float64):
        return normalize(data.float(), mean=mean, std=std).to(data.dtype)
    return (data - _per_channel("mean", mean, data)).div_(_per_channel("std", std, data))
