"""Kernels for one image of bytes. They give the very bytes that torch does, so they serve once they are built."""

from __future__ import annotations

import ctypes
import functools
import itertools
import multiprocessing
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core import switches
from . import library

_WORTH_BUILDING = 256  # images
_images = itertools.count()


@functools.cache
def _is_allowed() -> bool:
    library.look()
    return switches.is_on("native")


def can_take(image: Tensor) -> bool:
    is_plain = type(image) is Tensor and image.dtype is torch.uint8 and image.is_cpu and image.is_contiguous()
    if not is_plain or not _is_allowed() or torch.compiler.is_compiling():
        return False
    if library.kernels is None and next(_images) == _WORTH_BUILDING and multiprocessing.parent_process() is None:
        library.start_building()
    return library.kernels is not None


def blended(images: Tensor, down: Sequence[Tensor], across: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """Of NHWC images. Each axis has int64 positions and int32 weights, for two taps."""
    result, height, width = images.new_empty(shape), shape[0] * shape[1], shape[2] * shape[3]
    library.kernels.blend_pixels(
        *(images.data_ptr(), images.shape[2] * shape[3]),
        *(down[0].data_ptr(), down[1].data_ptr(), height),
        *(across[0].data_ptr(), across[1].data_ptr(), width),
        *((ctypes.c_int32 * 2 * width)(), result.data_ptr()),
    )
    return result


def recoloured(image: Tensor, factor: float, of_blue: float, shifts: Sequence[float]) -> Tensor:
    result = torch.empty_like(image)
    library.kernels.recolour_pixels(image.data_ptr(), image.numel() // 3, factor, of_blue, *shifts, result.data_ptr())
    return result


def channel_sums(image: Tensor) -> list[int]:
    sums = (ctypes.c_int64 * 3)()
    library.kernels.sum_pixels(image.data_ptr(), image.numel() // 3, sums)
    return list(sums)
