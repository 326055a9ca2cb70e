"""Devices: `cpu(i)` and `gpu(i)`."""

import torch

from ._core.context import Context, current_context, num_gpus
from ._core.context import device_of as _device_of

__all__ = ["Context", "cpu", "cpu_pinned", "gpu", "gpu_memory_info", "current_context", "num_gpus"]


def cpu(device_id: int = 0) -> Context:
    """The host. Different numbers are different contexts over the same memory and cores."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Host memory meant for copies to a GPU."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """A CUDA device. That it exists is checked when something is first put there."""
    return Context("gpu", device_id)


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """A GPU's free and total memory, in bytes."""
    return torch.cuda.mem_get_info(_device_of(gpu(device_id)))
