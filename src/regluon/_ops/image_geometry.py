"""Cropping, resizing and flipping images, which have their channels last."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .image_resampling import LANCZOS, NEAREST, resample
from .registry import operator
from .support import expect_room


def expect_image(data: Tensor, batch: bool = False, any_channels: bool = False) -> None:
    if data.ndim != 3 and not (batch and data.ndim == 4):
        forms = "(height, width, channels)" + (" or (batch, height, width, channels)" if batch else "")
        raise ArgumentError(f"data must have shape {forms}, got {tuple(data.shape)}.")
    if data.shape[-1] not in (1, 3) and not any_channels:
        raise ArgumentError(
            f"the last axis of data must hold 1 or 3 channels, got shape {tuple(data.shape)}. "
            "If the channels come first, call this before to_tensor."
        )


@operator("_image_crop", aliasing=True)
def crop(data: Tensor, *, x: int, y: int, width: int, height: int) -> Tensor:
    """The part of an HWC or NHWC image whose top left corner is at (x, y)."""
    expect_image(data, batch=True)
    rows, columns = data.shape[-3:-1]
    if not (0 <= x < x + width <= columns and 0 <= y < y + height <= rows):
        raise ArgumentError(
            f"x={x}, y={y}, width={width} and height={height} must select at least one pixel, and none outside "
            f"the image, which is {columns} wide and {rows} high."
        )
    return data[..., y : y + height, x : x + width, :]


@operator("_image_resize", aliasing=True)
def resize(data: Tensor, *, size: Shape = (), keep_ratio: bool = False, interp: int = 1) -> Tensor:
    """Resize an HWC or NHWC image to `size`: (width, height), or one length for both sides or, with `keep_ratio`,
    for the shorter. `interp` is 0 (nearest), 1 (bilinear), 2 (bicubic), 3 (area) or 4 (Lanczos)."""
    expect_image(data, batch=True, any_channels=True)
    if len(size) not in (1, 2) or min(size) < 1:
        raise ArgumentError(f"size must be a positive length or (width, height), got {size}.")
    if not NEAREST <= interp <= LANCZOS:
        raise ArgumentError(
            f"interp must be 0 (nearest), 1 (bilinear), 2 (bicubic), 3 (area) or 4 (Lanczos), got {interp}."
        )
    rows, columns, channels = data.shape[-3:]
    if not rows * columns * channels:
        raise ArgumentError(f"the image must not be empty, got shape {tuple(data.shape)}.")
    width, height = size[0], size[-1]
    if keep_ratio and len(size) == 1:
        width, height = (side * size[0] // min(rows, columns) for side in (columns, rows))
    expect_room((*data.shape[:-3], height, width, channels), data.dtype)
    return resample(data, height, width, interp) if data.ndim == 4 else resample(data[None], height, width, interp)[0]


@operator("_image_flip_left_right")
def flip_left_right(data: Tensor) -> Tensor:
    """Mirror an HWC image from left to right."""
    expect_image(data)
    return data.flip(1)


@operator("_image_flip_top_bottom")
def flip_top_bottom(data: Tensor) -> Tensor:
    """Mirror an HWC image from top to bottom."""
    expect_image(data)
    return data.flip(0)


def _heads(data: Tensor) -> bool:
    expect_image(data)
    return not data.is_meta and torch.rand((), device="cpu").item() < 0.5


@operator("_image_random_flip_left_right", random=True, aliasing=True)
def random_flip_left_right(data: Tensor) -> Tensor:
    """Half of the time, mirror an HWC image from left to right."""
    return flip_left_right(data) if _heads(data) else data


@operator("_image_random_flip_top_bottom", random=True, aliasing=True)
def random_flip_top_bottom(data: Tensor) -> Tensor:
    """Half of the time, mirror an HWC image from top to bottom."""
    return flip_top_bottom(data) if _heads(data) else data
