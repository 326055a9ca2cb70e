"""Calls the kernel for bilinear resizing."""

from __future__ import annotations

import torch
from torch import Tensor

from ..._core.memory import float_result
from . import library


def bilinear(data: Tensor, rows: int, columns: int, align_corners: bool) -> Tensor | None:
    """None where PyTorch has rules of its own: for an axis that keeps its size, or is left with one pixel."""
    batch, channels, height, width = data.shape
    planar = data.is_contiguous()
    if not (planar or data.is_contiguous(memory_format=torch.channels_last)):
        return None
    if not data.numel() or rows in (1, height) or columns in (1, width):
        return None
    output = float_result((batch, channels, rows, columns), not planar)
    planes, inner = (batch * channels, 1) if planar else (batch, channels)
    sizes = planes, height, width, inner, rows, columns, align_corners, library.threads_for(16 * output.numel())
    return None if library.kernels.resize(data.data_ptr(), output.data_ptr(), *sizes) else output
