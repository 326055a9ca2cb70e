"""Large host tensors from NumPy's allocator, which maps pages only when they are written, and huge ones if it can."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_LARGE, _ALIGNMENT = 1 << 18, 64


def untouched_zeros(shape: Sequence[int], dtype: torch.dtype, device: torch.device | None = None) -> Tensor:
    """Zeros that take neither time nor memory until they are written, like the gradients of a model that predicts."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE or (device is not None and device.type != "cpu"):
        return torch.zeros(shape, dtype=dtype, device=device)
    block = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return torch.from_numpy(block[start : start + size]).view(dtype).view(shape)
