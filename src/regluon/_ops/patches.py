"""Cutting feature maps into the patches that a convolution sees, and adding patches back together."""

import math

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import operator
from .support import expect_float, expect_rank, expect_room
from .windows import Sizes, channels_are_last, geometry, window_counts


def _patches(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, dilate: Sizes) -> Tensor:
    """(batch, channels, *kernel, *positions), for any number of axes. Torch's own unfold takes only two."""
    axes = len(kernel)
    if any(pad):
        data = functional.pad(data, [margin for margin in pad[::-1] for _ in range(2)])
    for axis, (width, step, gap) in enumerate(zip(kernel, stride, dilate, strict=True)):
        data = data.unfold(2 + axis, gap * (width - 1) + 1, step)[..., ::gap]
    return data.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))


@operator("im2col", aliasing=True)
def im2col(data: Tensor, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()) -> Tensor:
    """Every window as a column: (batch, channels * window size, number of windows)."""
    expect_float("data", data)
    stride, pad, dilate = geometry(kernel, stride, pad, dilate)
    channels_are_last(None, data.ndim, len(kernel))
    counts = window_counts(data.shape[2:], kernel, stride, pad, dilate)
    shape = (data.shape[0], data.shape[1] * math.prod(kernel), math.prod(counts))
    expect_room(shape, data.dtype)
    if len(kernel) == 2 and data.requires_grad:  # slower forward, but much faster backward
        return functional.unfold(data, kernel, dilate, pad, stride)
    return _patches(data, kernel, stride, pad, dilate).reshape(shape)


@operator("col2im")
def col2im(
    data: Tensor, *, output_size: Shape, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()
) -> Tensor:
    """The transpose of im2col: add each column into its window of maps of size `output_size`."""
    expect_float("data", data)
    expect_rank("data", data, 3)
    stride, pad, dilate = geometry(kernel, stride, pad, dilate)
    if len(output_size) != len(kernel) or min(output_size) < 1:
        raise ArgumentError(f"output_size={output_size} must have a positive size for each axis of kernel={kernel}.")
    area, windows = math.prod(kernel), math.prod(window_counts(output_size, kernel, stride, pad, dilate))
    batch, rows, columns = data.shape
    if rows % area or columns != windows:
        raise ArgumentError(
            f"data must have shape (batch, channels * {area}, {windows}) for kernel={kernel} and "
            f"output_size={output_size}, got {tuple(data.shape)}."
        )
    channels, size = rows // area, math.prod(output_size)
    expect_room((batch, channels, size), data.dtype)
    if len(kernel) == 2:
        return functional.fold(data, output_size, kernel, dilate, pad, stride)
    # Number the places from 1, so that all the padding lands on place 0.
    places = torch.arange(1, size + 1, device=data.device).reshape(1, 1, *output_size)
    places = _patches(places, kernel, stride, pad, dilate).reshape(-1).expand(batch, channels, -1)
    sums = data.new_zeros((batch, channels, size + 1)).scatter_add(2, places, data.reshape(places.shape))
    return sums[..., 1:].reshape(batch, channels, *output_size)
