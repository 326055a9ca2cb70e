"""Cutting feature maps into the patches that a convolution sees, and adding patches back together."""

import itertools
import math
from collections.abc import Callable

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import operator
from .support import expect_float, expect_rank, expect_room, with_gradient
from .vectorised import worthwhile
from .windows import Sizes, channels_are_last, geometry, window_counts

Window = tuple[Sizes, Sizes, Sizes, Sizes]  # kernel, stride, pad and dilate
_PER_PASS = 1 << 13  # elements; with fewer, a pass costs more to start than it saves


def _patches(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, dilate: Sizes) -> Tensor:
    """(batch, channels, *kernel, *positions), for any number of axes. Torch's own unfold takes only two."""
    axes = len(kernel)
    if any(pad):
        data = functional.pad(data, [margin for margin in pad[::-1] for _ in range(2)])
    for axis, (width, step, gap) in enumerate(zip(kernel, stride, dilate, strict=True)):
        data = data.unfold(2 + axis, gap * (width - 1) + 1, step)[..., ::gap]
    return data.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))


def _columns(data: Tensor, sizes: Sizes, window: Window) -> Tensor:
    return _patches(data, *window).flatten(2 + len(sizes)).flatten(1, -2)


def _sums(columns: Tensor, sizes: Sizes, window: Window) -> Tensor:
    """The transpose of _columns."""
    kernel, stride, pad, dilate = window
    area, counts = math.prod(kernel), window_counts(sizes, *window)
    batch, channels = len(columns), columns.shape[1] // area
    if worthwhile(columns) and columns.numel() >= area * _PER_PASS:  # a vectorised pass for each place in the window
        sums = columns.new_zeros(
            (batch, channels, *(size + 2 * margin for size, margin in zip(sizes, pad, strict=True)))
        )
        targets = _patches(sums, kernel, stride, (0,) * len(pad), dilate)
        sources = columns.reshape(batch, channels, *kernel, *counts)
        for place in itertools.product(*map(range, kernel)):
            at: tuple[slice | int, ...] = (slice(None), slice(None), *place)
            targets[at].add_(sources[at])
        for axis, (size, margin) in enumerate(zip(sizes, pad, strict=True), 2):
            sums = sums.narrow(axis, margin, size)
        return sums
    if len(kernel) == 2:
        return functional.fold(columns, sizes, kernel, dilate, pad, stride)
    # Number the places from 1, so that all the padding lands on place 0.
    places = torch.arange(1, math.prod(sizes) + 1, device=columns.device).reshape(1, 1, *sizes)
    places = _patches(places, *window).reshape(-1).expand(batch, channels, -1)
    sums = columns.new_zeros((batch, channels, math.prod(sizes) + 1))
    return sums.scatter_add_(2, places, columns.reshape(places.shape))[..., 1:].reshape(batch, channels, *sizes)


# Each is the other's gradient, and several times faster than the one that torch derives.
_to_columns: Callable[..., Tensor] = with_gradient(_columns, lambda grad, out, data, **form: _to_maps(grad, **form))
_to_maps: Callable[..., Tensor] = with_gradient(_sums, lambda grad, out, data, **form: _to_columns(grad, **form))


@operator("im2col", aliasing=True)
def im2col(data: Tensor, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()) -> Tensor:
    """Every window as a column: (batch, channels * window size, number of windows)."""
    expect_float("data", data)
    stride, pad, dilate = geometry(kernel, stride, pad, dilate)
    channels_are_last(None, data.ndim, len(kernel))
    counts = window_counts(data.shape[2:], kernel, stride, pad, dilate)
    shape = (data.shape[0], data.shape[1] * math.prod(kernel), math.prod(counts))
    expect_room(shape, data.dtype)
    return _to_columns(data, sizes=tuple(data.shape[2:]), window=(kernel, stride, pad, dilate))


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
    expect_room((batch, rows // area, *output_size), data.dtype)
    return _to_maps(data, sizes=output_size, window=(kernel, stride, pad, dilate))
