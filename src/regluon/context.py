"""Devices: `cpu(i)` and `gpu(i)`."""

from ._core.context import Context, current_context, num_gpus
from ._core.context import memory_info as _memory_info

__all__ = ["Context", "cpu", "cpu_pinned", "gpu", "gpu_memory_info", "current_context", "num_gpus"]


def cpu(device_id: int = 0) -> Context:
    """The host. Different numbers are different contexts over the same memory and cores."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Host memory meant for copies to a GPU."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """A CUDA or ROCm device, or Apple's GPU. That it exists is checked when something is first put there."""
    return Context("gpu", device_id)


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """A GPU's free and total memory, in bytes."""
    return _memory_info(device_id)
