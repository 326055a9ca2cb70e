"""Pooling of large contiguous float32 maps on the CPU, where torch's kernels are not vectorised.

These routes are two to ten times faster there. Channels-last data and GPUs have no need of them.
"""

import math

import torch
import torch.nn.functional as functional
from torch import Tensor

from .support import with_gradient
from .vectorised import transposed, worthwhile
from .windows import Sizes

_LONG_ROW = 24  # from this length on, torch's kernel for one axis beats strided passes


def suits(data: Tensor) -> bool:
    return (
        not torch.compiler.is_exporting()  # a program should say what is meant, for any device
        and worthwhile(data)
        and data.dtype is torch.float32
        and data.is_contiguous()
        and torch.backends.mkldnn.is_available()
    )


def _max_along(data: Tensor, axis: int, width: int, step: int, margin: int, count: int) -> Tensor:
    """One pass for each position in the window, over the windows in which that position is not padding."""
    before, size = (slice(None),) * axis, data.shape[axis]
    output = data[(*before, slice(0, (count - 1) * step + 1, step))]
    # The last window may hold nothing so far in, and then holds the last element.
    shifts = [shift for shift in range(-margin, width - margin) if shift]
    if output.shape[axis] < count:
        output = torch.cat((output, data.narrow(axis, -1, 1)), axis)
    elif 1 in shifts and (count - 1) * step + 1 < size:  # every window has a second element, which saves a copy
        output = torch.maximum(output, data[(*before, slice(1, (count - 1) * step + 2, step))])
        shifts.remove(1)
    else:
        output = output.clone()
    for shift in shifts:
        first, stop = max(-(shift // step), 0), min((size - 1 - shift) // step + 1, count)
        if first < stop:
            part = output.narrow(axis, first, stop - first)
            others = data[(*before, slice(first * step + shift, (stop - 1) * step + shift + 1, step))]
            torch.maximum(part, others, out=part)
    return output


def _to_places(grad: Tensor, output: Tensor, data: Tensor, maxima: Tensor, places: Tensor) -> tuple[Tensor | None, ...]:
    return torch.zeros_like(data).scatter_add_(2, places, grad), None, None


_found_maxima = with_gradient(lambda data, maxima, places: transposed(maxima.mT), _to_places)


def _recorded_max(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, ceil: bool) -> Tensor:
    """Torch's kernel is vectorised across channels that come last, so the planes are interleaved in groups."""
    (batch, channels), sizes = data.shape[:2], data.shape[2:]
    group = next((count for count in (32, 16, 8) if batch * channels % count == 0), channels)
    planes = data.reshape(-1, group, math.prod(sizes))
    interleaved = transposed(planes.detach()).unflatten(1, sizes).movedim(-1, 1)
    pool = functional.max_pool2d_with_indices if len(sizes) == 2 else functional.max_pool3d_with_indices
    maxima, places = pool(interleaved, kernel, stride, pad, (1,) * len(sizes), ceil)
    return _found_maxima(planes, maxima.flatten(2), places.flatten(2)).reshape(batch, channels, *maxima.shape[2:])


def maximum(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes, ceil: bool) -> Tensor:
    """For two or three axes, and windows that each hold data."""
    if data.requires_grad:
        return _recorded_max(data, kernel, stride, pad, ceil)
    for axis, along in enumerate(zip(kernel, stride, pad, counts, strict=True), 2):
        if axis == data.ndim - 1 and data.shape[-1] >= _LONG_ROW:
            rows = torch.max_pool1d(data.flatten(1, -2), kernel[-1], stride[-1], pad[-1], 1, ceil)
            return rows.unflatten(1, data.shape[1:-1])
        data = _max_along(data, axis, *along)
    return data


def average(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, count_pad: bool, divisor: int | None) -> Tensor:
    """A convolution of each channel by itself. For two axes, and windows that stay within the padding."""
    channels = data.shape[1]
    weight = data.new_full((channels, 1, *kernel), 1 / (divisor or math.prod(kernel)))
    output = torch.conv2d(data, weight, None, stride, pad, 1, channels)
    if count_pad or divisor or not any(pad):
        return output
    return output / torch.conv2d(data.new_ones((1, 1, *data.shape[2:])), weight[:1], None, stride, pad)
