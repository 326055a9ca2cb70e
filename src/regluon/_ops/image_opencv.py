"""The operators behind `mx.image.imresize` and `mx.image.copyMakeBorder`."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.transfers import moved
from .attributes import Floats
from .image_geometry import expect_image, resize
from .registry import operator
from .support import expect_room

_CONSTANT, _REPLICATE, _REFLECT, _WRAP, _REFLECT_101 = range(5)
_LINEAR_EXACT = 5


@operator("_cvimresize", aliasing=True)
def imresize(src: Tensor, *, w: int, h: int, interp: int = 1) -> Tensor:
    """Resize an HWC image to `w` by `h`. `interp` is as in `image.resize`."""
    expect_image(src, any_channels=True)
    return resize(src, size=(w, h), interp=1 if interp == _LINEAR_EXACT else interp)


def _sources(size: int, before: int, after: int, border: int, device: torch.device) -> Tensor:
    """Along one axis, the pixel that each new one copies."""
    at = torch.arange(-before, size + after, device=device)
    if border == _REPLICATE or size == 1:
        return at.clamp(0, size - 1)
    if border == _WRAP:
        return at % size
    if border == _REFLECT:
        at = at % (2 * size)
        return at.minimum(2 * size - 1 - at)
    at = at % (2 * size - 2)
    return at.minimum(2 * size - 2 - at)


@operator("_cvcopyMakeBorder")
def copy_make_border(
    src: Tensor, *, top: int, bot: int, left: int, right: int, type: int = 0, value: float = 0.0, values: Floats = ()
) -> Tensor:
    """Put a border around an HWC image. `type` is 0 (`value`, or `values` for each channel), 1 (the edge repeated),
    2 (mirrored), 3 (wrapped around) or 4 (mirrored without repeating the edge)."""
    expect_image(src, any_channels=True)
    if min(top, bot, left, right) < 0:
        raise ArgumentError(f"top, bot, left and right must not be negative, got {top}, {bot}, {left} and {right}.")
    if not _CONSTANT <= type <= _REFLECT_101:
        raise ArgumentError(f"type must be 0 (constant), 1 (edge), 2 (mirror), 3 (wrap) or 4 (reflect), got {type}.")
    rows, columns, channels = src.shape
    shape = (top + rows + bot, left + columns + right, channels)
    expect_room(shape, src.dtype)
    if type != _CONSTANT:
        if not rows * columns:
            raise ArgumentError(f"the image must not be empty, got shape {tuple(src.shape)}.")
        lines = src.index_select(0, _sources(rows, top, bot, type, src.device))
        return lines.index_select(1, _sources(columns, left, right, type, src.device))
    colour = torch.tensor(
        (*values, *[0.0 if values else value] * channels)[:channels], dtype=torch.float64, device="cpu"
    )
    if not src.is_floating_point() and src.dtype is not torch.bool:
        colour = colour.round().clamp(torch.iinfo(src.dtype).min, torch.iinfo(src.dtype).max)
    result = moved(colour.to(src.dtype), src.device).repeat(shape[1]).repeat(shape[0], 1).reshape(shape)
    result[top : top + rows, left : left + columns] = src
    return result
