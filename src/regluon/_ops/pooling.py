"""Pooling over one, two or three axes."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from . import planar_pooling
from .attributes import Shape
from .registry import operator
from .support import expect_float, expect_rank, expect_room, widened, with_gradient
from .windows import Sizes, channels_are_last, geometry, window_counts

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]


def _max(data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes, ceil: bool) -> Tensor:
    if len(kernel) == 1:
        return torch.max_pool1d(data, kernel, stride, pad, 1, ceil)
    if planar_pooling.suits(data):
        return planar_pooling.maximum(data, kernel, stride, pad, counts, ceil)
    return (torch.max_pool2d if len(kernel) == 2 else torch.max_pool3d)(data, kernel, stride, pad, 1, ceil)


def _average(
    data: Tensor, kernel: Sizes, stride: Sizes, pad: Sizes, ceil: bool, count_pad: bool, divisor: int | None
) -> Tensor:
    if len(kernel) == 1:
        rows = _average(data.unsqueeze(2), (1, *kernel), (1, *stride), (0, *pad), ceil, count_pad, divisor)
        return rows.squeeze(2)
    if len(kernel) == 2 and not ceil and planar_pooling.suits(data):
        return planar_pooling.average(data, kernel, stride, pad, count_pad, divisor)
    if len(kernel) == 2:
        return functional.avg_pool2d(data, kernel, stride, pad, ceil, count_pad, divisor)
    wide = widened(data)  # the CPU has no narrower kernel for three axes
    return functional.avg_pool3d(wide, kernel, stride, pad, ceil, count_pad, divisor).to(data.dtype)


def _padded(data: Tensor, before: Sizes, after: Sizes, value: float) -> Tensor:
    margins = [margin for pair in zip(before[::-1], after[::-1], strict=True) for margin in pair]
    return functional.pad(data, margins, value=value)


def _after(sizes: Sizes, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes) -> Sizes:
    """How far the last window reaches past the data."""
    return tuple((c - 1) * s + k - n - p for n, k, s, p, c in zip(sizes, kernel, stride, pad, counts, strict=True))


def _pool(
    data: Tensor, kind: str, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes, ceil: bool, count_pad: bool
) -> Tensor:
    """The max, avg or sum of `counts` windows. Torch's kernels allow less padding than MXNet, drop a last window
    that holds only padding and, over three axes, want the kernel within the data. Those cases are padded first."""
    sizes, native = data.shape[2:], True
    if ceil and not torch.compiler.is_exporting():  # which would tie the program to odd or to even sizes
        ceil = any(end > margin for end, margin in zip(_after(sizes, kernel, stride, pad, counts), pad, strict=True))
    for size, width, step, margin, count in zip(sizes, kernel, stride, pad, counts, strict=True):
        native = native and 2 * margin <= width <= size and not (ceil and (count - 1) * step >= size + margin)
    if not native:
        return _pool_padded(data, kind, kernel, stride, pad, counts, count_pad)
    if kind == "max":
        return _max(data, kernel, stride, pad, counts, ceil)
    return _average(data, kernel, stride, pad, ceil, count_pad, 1 if kind == "sum" else None)


def _pool_padded(
    data: Tensor, kind: str, kernel: Sizes, stride: Sizes, pad: Sizes, counts: Sizes, count_pad: bool
) -> Tensor:
    sizes, zeros = data.shape[2:], (0,) * len(kernel)
    after = _after(sizes, kernel, stride, pad, counts)
    expect_room((*data.shape[:2], *map(sum, zip(sizes, pad, after, strict=True))), data.dtype)
    if kind == "max":
        return _max(_padded(data, pad, after, torch.finfo(data.dtype).min), kernel, stride, zeros, counts, False)
    padded = _padded(data, pad, after, 0.0)
    if kind == "sum":
        return _average(padded, kernel, stride, zeros, False, True, 1)
    counted = _padded(data.new_ones((1, 1, *sizes)), pad, pad, float(count_pad))
    counted = _padded(counted, zeros, tuple(end - margin for end, margin in zip(after, pad, strict=True)), 0.0)
    means, shares = (_average(x, kernel, stride, zeros, False, True, None) for x in (padded, counted))
    return means / shares.masked_fill(shares == 0, 1.0)


def _pool_same(data: Tensor, kind: str, kernel: Sizes, stride: Sizes, pad: Sizes) -> Tensor:
    if len(kernel) != 1 or any(pad):
        raise ArgumentError("pooling_convention='same' takes a kernel with one axis and no pad. Use 'valid' with pad.")
    stride, pad, _ = geometry(kernel, stride)
    return _pool_padded(data, kind, kernel, stride, pad, (-(-data.shape[2] // stride[0]),), False)


def _pool_whole(data: Tensor, kind: str) -> Tensor:
    axes = tuple(range(2, data.ndim))
    if kind == "avg":
        return data.mean(axes, keepdim=True)
    if kind == "sum":
        return data.sum(axes, keepdim=True)
    if not data.requires_grad:
        return data.amax(axes, keepdim=True)
    # amax would share the gradient among ties; the first one gets it all.
    return data.flatten(2).max(2).values.reshape(*data.shape[:2], *(1,) * len(axes))


def _power_sum(data: Tensor, power: int | None, total: Callable[[Tensor], Tensor]) -> Tensor:
    """The root of the total of powers. Odd powers keep their sign, and a total of zero passes no gradient."""
    if power not in (1, 2, 3):
        raise ArgumentError(f"pool_type='lp' needs a p_value of 1, 2 or 3, got {power}.")
    if power == 1:
        return total(data)
    sums = total(widened(data).pow(power))
    return (sums.masked_fill(sums == 0, 1.0).abs().pow(1 / power) * sums.detach().sign()).to(data.dtype)


@operator("Pooling")
def pooling(
    data: Tensor,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Literal["valid", "full", "same"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: Layout | None = None,
) -> Tensor:
    """Reduce each window, or with `global_pool` each whole channel, to one value. The number of windows is
    rounded down by "valid" and up by "full"; "same" starts one at every stride along a single axis."""
    expect_float("data", data)
    if global_pool:
        expect_rank("data", data, 3, 4, 5)
    elif not kernel:
        raise ArgumentError("kernel is required unless global_pool=True.")
    last = channels_are_last(layout, data.ndim, data.ndim - 2 if global_pool else len(kernel))
    if last:
        data = data.movedim(-1, 1)
    stride, pad = stride[: len(kernel)], pad[: len(kernel)]  # "same" needed three zeros for its one axis

    def reduce(values: Tensor, kind: str = "sum") -> Tensor:
        if global_pool:
            return _pool_whole(values, kind)
        if pooling_convention == "same":
            return _pool_same(values, kind, kernel, stride, pad)
        steps, margins, gaps = geometry(kernel, stride, pad)
        ceil = pooling_convention == "full"
        counts = window_counts(values.shape[2:], kernel, steps, margins, gaps, ceil)
        return _pool(values, kind, kernel, steps, margins, counts, ceil, count_include_pad is not False)

    output = _power_sum(data, p_value, reduce) if pool_type == "lp" else reduce(data, pool_type)
    return output.movedim(1, -1) if last else output


def _tied_max_backward(grad: Tensor, output: Tensor, data: Tensor, kernel: Sizes, stride: Sizes) -> Tensor:
    windows = functional.unfold(data, kernel, stride=stride).unflatten(1, (data.shape[1], -1))
    shares = (windows == output.flatten(2).unsqueeze(2)) * grad.flatten(2).unsqueeze(2)
    return functional.fold(shares.flatten(1, 2), data.shape[2:], kernel, stride=stride)


_tied_max = with_gradient(lambda data, kernel, stride: torch.max_pool2d(data, kernel, stride), _tied_max_backward)


@operator("Pooling_v1")
def pooling_v1(
    data: Tensor,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
) -> Tensor:
    """Early Pooling, for NCHW data. Its padding is zeros even for max, every tie for the maximum
    gets the gradient, and avg always divides by the kernel's area."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    sizes = data.shape[2:]
    if global_pool:
        kernel, stride, pad = tuple(sizes), (), ()
    elif len(kernel) != 2:
        raise ArgumentError(f"kernel must have 2 axes unless global_pool=True, got {kernel}.")
    stride, pad, gaps = geometry(kernel, stride, pad)
    counts = window_counts(sizes, kernel, stride, pad, gaps, pooling_convention == "full")
    expect_room((*data.shape[:2], *counts), data.dtype)
    after = _after(sizes, kernel, stride, pad, counts)
    beyond = tuple(max(end - margin, 0) for end, margin in zip(after, pad, strict=True))
    if any(pad):
        data = _padded(data, pad, pad, 0.0)
    if any(beyond):
        data = _padded(data, (0, 0), beyond, -torch.inf if pool_type == "max" else 0.0)
    if pool_type == "max":
        return _tied_max(data, kernel=kernel, stride=stride)
    return _average(data, kernel, stride, (0, 0), False, True, 1 if pool_type == "sum" else None)


@operator("_contrib_AdaptiveAvgPooling2D")
def adaptive_average_pooling(data: Tensor, *, output_size: Shape = ()) -> Tensor:
    """Average NCHW data over a grid of `output_size` cells: one number or two, and 1 by default."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    size = output_size or (1,)
    if len(size) > 2 or min(size) < 1:
        raise ArgumentError(f"output_size must hold one or two positive sizes, got {output_size}.")
    expect_room((*data.shape[:2], size[0], size[-1]), data.dtype)
    return functional.adaptive_avg_pool2d(data, (size[0], size[-1]))
