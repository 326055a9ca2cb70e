"""Pooling of large contiguous float32 maps on the CPU, where torch's kernels are not vectorised.

These routes are two to ten times faster there. Channels-last data and GPUs have no need of them.
"""

import math
from typing import Any

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core import torch_private
from .windows import Sizes

_WORTHWHILE = 1 << 15  # elements


def suits(data: Tensor) -> bool:
    return (
        data.numel() >= _WORTHWHILE
        and data.is_cpu
        and data.dtype is torch.float32
        and data.is_contiguous()
        and torch.backends.mkldnn.is_available()
        and not torch.compiler.is_compiling()
    )


def _max_along(data: Tensor, axis: int, width: int, step: int, margin: int, count: int) -> Tensor:
    """One pass for each position in the window, over the windows in which that position is not padding."""
    before, size = (slice(None),) * axis, data.shape[axis]
    output = data[(*before, slice(0, (count - 1) * step + 1, step))]
    # The last window may hold nothing so far in, and then holds the last element.
    output = output.clone() if output.shape[axis] == count else torch.cat((output, data.narrow(axis, -1, 1)), axis)
    for shift in range(-margin, width - margin):
        first, stop = max(-(shift // step), 0), min((size - 1 - shift) // step + 1, count)
        if shift and first < stop:
            part = output.narrow(axis, first, stop - first)
            others = data[(*before, slice(first * step + shift, (stop - 1) * step + shift + 1, step))]
            torch.maximum(part, others, out=part)
    return output


class _RecordedMax(torch.autograd.Function):
    """oneDNN's max pooling, whose own gradient could not be differentiated again."""

    @staticmethod
    def forward(tape: Any, data: Tensor, window: tuple[Any, ...]) -> Tensor:
        source = data.detach().to_mkldnn().requires_grad_()  # makes oneDNN note where each maximum was
        with torch.enable_grad():
            pooled = (torch.max_pool2d if data.ndim == 4 else torch.max_pool3d)(source, *window)
        tape.window = window
        tape.save_for_backward(pooled, source)
        return pooled.to_dense()

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> tuple[Tensor | None, None]:
        (grad,), (pooled, source) = grads, tape.saved_tensors
        if not torch.is_grad_enabled():
            (found,) = torch_private.gradients([pooled], [grad.to_mkldnn()], [source], True, False)
            return None if found is None else found.to_dense(), None
        data = source.detach().to_dense()
        pool = functional.max_pool2d_with_indices if data.ndim == 4 else functional.max_pool3d_with_indices
        places = pool(data, *tape.window)[1].flatten(2)
        return torch.zeros_like(data).flatten(2).scatter_add(2, places, grad.flatten(2)).reshape(data.shape), None


def maximum(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes, ceil: bool) -> Tensor | None:
    """For two or three axes, and windows that each hold data. None where torch's kernel is needed after all."""
    if not data.requires_grad:
        for axis, along in enumerate(zip(kernel, stride, pad, counts, strict=True), 2):
            data = _max_along(data, axis, *along)
        return data
    if not data.detach().sum().isfinite():  # oneDNN would hide NaN and -inf
        return None
    output: Tensor = _RecordedMax.apply(data, (kernel, stride, pad, (1,) * len(kernel), ceil))
    return output


def average(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, count_pad: bool, divisor: int | None) -> Tensor:
    """A convolution of each channel by itself. For two axes, and windows that stay within the padding."""
    channels = data.shape[1]
    weight = data.new_full((channels, 1, *kernel), 1 / (divisor or math.prod(kernel)))
    output = torch.conv2d(data, weight, None, stride, pad, 1, channels)
    if count_pad or divisor or not any(pad):
        return output
    return output / torch.conv2d(data.new_ones((1, 1, *data.shape[2:])), weight[:1], None, stride, pad)
