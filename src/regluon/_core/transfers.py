"""Copies between the host and a GPU. Torch's plain ones stop the host until the device has done all earlier work."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .errors import MXNetError, device_failure
from .late_errors import raise_late_errors


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, which on the way to a CUDA device does not wait."""
    if tensor.is_cpu and device.type == "cpu":
        return tensor
    try:
        if tensor.is_cpu and device.type == "cuda":
            return _uploaded(tensor, device)
        result = tensor.to(device)  # Apple's GPU would read the host's memory later, when it may have changed
    except (RuntimeError, TypeError) as error:
        raise device_failure(error) or error from None
    if result.is_cpu:
        raise_late_errors()
    return result


def _uploaded(tensor: Tensor, device: torch.device) -> Tensor:
    if torch.cuda.is_current_stream_capturing():
        raise MXNetError("a CUDA graph cannot hold a copy from the host.")
    # The driver has taken ordinary memory when the call returns. Page-locked memory it reads later.
    if tensor.is_pinned():
        tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    return tensor.to(device, non_blocking=True)


def tensor_on(device: torch.device, values: Any, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.tensor`, for Python's numbers."""
    if device.type != "cuda":
        return torch.tensor(values, dtype=dtype, device=device)
    return _uploaded(torch.tensor(values, dtype=dtype, device="cpu"), device)


def beside(operand: Tensor, other: Tensor) -> Tensor:
    """A number comes as a tensor on the host. Few kernels take it so beside one that is elsewhere."""
    if other.is_cpu or not operand.is_cpu or operand.ndim:
        return operand
    return torch.full((), operand.item(), dtype=operand.dtype, device=other.device)
