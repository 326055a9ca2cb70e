"""Spares large host tensors their page faults, which can cost more than computing them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import mmap
import os
import platform
import sys
from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import device_failure
from .late_errors import raise_late_errors

_HOST = torch.device("cpu")
_LARGE, _HUGE_PAGE = 1 << 15, 1 << 21
HUGE = 32 << 20  # from this size on malloc never reuses memory, so every small page of a result is a fault
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _MOST_KEPT = -1, -3, 1 << 30


@functools.cache
def keep_freed_memory() -> None:
    """glibc hands a step's freed memory back to the system, and the next step faults it in again. Have it keep some."""
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if platform.libc_ver()[0] == "glibc" and not tuned:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, HUGE)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)


def untouched_zeros(shape: Sequence[int], dtype: torch.dtype, device: torch.device | None = None) -> Tensor:
    """Zeros that take neither time nor memory until they are written, like the gradients of a model that predicts."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE or (device is not None and device.type != "cpu"):
        try:
            return torch.zeros(shape, dtype=dtype, device=device)
        except (RuntimeError, TypeError) as error:
            raise device_failure(error) or error from None
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)  # calloc would clear whatever it reuses
    except (OSError, OverflowError):  # torch will say why
        return torch.zeros(shape, dtype=dtype, device=_HOST)
    if sys.platform == "linux" and size >= _HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):  # not every system has them
            pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=torch.uint8).view(dtype).view(shape)


def as_bytes(tensor: Tensor) -> Tensor:
    """Its elements as a row of uint8. A single one counts as contiguous whatever its stride, so that is set."""
    flat = tensor.contiguous().view(-1)
    return flat.as_strided(flat.shape, (1,)).view(torch.uint8)


def host_copy(tensor: Tensor) -> Tensor:
    if not tensor.is_cpu:
        raise_late_errors()
    if tensor.nbytes < HUGE:
        return tensor.to("cpu", copy=True)
    return untouched_zeros(tensor.shape, tensor.dtype).copy_(tensor)


def float_result(shape: Sequence[int]) -> Tensor:
    """Memory on the host for a kernel to fill."""
    if 4 * math.prod(shape) < HUGE:
        return torch.empty(shape, dtype=torch.float32, device=_HOST)
    return untouched_zeros(shape, torch.float32).detach()
