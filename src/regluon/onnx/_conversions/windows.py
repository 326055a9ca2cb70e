"""Convolution, pooling and resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch

from ..._ops.registry import Attrs
from .._arrays import (
    aligned,
    arange,
    clip,
    concat,
    count,
    maximum,
    moveaxis,
    reduce,
    reshape,
    select,
    transpose,
    transposed,
    unsqueeze,
    vector,
    widened,
)
from .._library import FLOAT, INT64
from .._table import converts
from .._terms import Dim, Scalar, Term, binary, cast, is_static, op, pinned, settle, where


def _channel_axis(a: Attrs) -> int:
    return -1 if (getattr(a, "layout", None) or "").endswith("C") else 1


def geometry(a: Attrs) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """The stride, the pad and the dilation, for each axis of the kernel."""
    axes = len(a.kernel)
    return a.stride[:axes] or (1,) * axes, a.pad[:axes] or (0,) * axes, getattr(a, "dilate", ()) or (1,) * axes


@converts("Convolution Convolution_v1", axiswise=True)
def convolution(a: Attrs, x: Term, weight: Term, bias: Term | None = None) -> Term:
    (stride, pad, dilate), channels = geometry(a), _channel_axis(a)
    x, weight = moveaxis(x, channels, 1), moveaxis(weight, channels, 1)
    settle(x.shape[1], weight.shape[1])
    window = {"kernel_shape": a.kernel, "strides": stride, "pads": pad * 2, "dilations": dilate}
    return moveaxis(op("Conv", x, weight, bias, group=a.num_group, **window), 1, channels)


@converts("Deconvolution", axiswise=True)
def deconvolution(a: Attrs, x: Term, weight: Term, bias: Term | None = None) -> Term:
    (stride, pad, dilate), channels = geometry(a), _channel_axis(a)
    x, weight, adj = moveaxis(x, channels, 1), moveaxis(weight, channels, 1), a.adj or (0,) * len(a.kernel)
    settle(x.shape[1], weight.shape[0])
    if any(a.target_shape):
        axes = zip(pinned(x.shape[2:]), a.kernel, stride, dilate, a.target_shape, strict=True)
        surplus = [step * (size - 1) + gap * (width - 1) + 1 - wanted for size, width, step, gap, wanted in axes]
        pad, adj = tuple((extra + 1) // 2 for extra in surplus), tuple(extra % 2 for extra in surplus)
    window = {"kernel_shape": a.kernel, "strides": stride, "pads": pad * 2, "dilations": dilate, "output_padding": adj}
    return moveaxis(op("ConvTranspose", x, weight, bias, group=a.num_group, **window), 1, channels)


def _overhangs(a: Attrs, sizes: Sequence[Dim]) -> list[Dim]:
    """For each axis, how much padding beyond `pad` makes rounding down give MXNet's number of windows."""
    stride, pad, _ = geometry(a)
    found = []
    for size, width, step, margin in zip(sizes, a.kernel, stride, pad, strict=True):
        most = {"valid": 0, "full": step - 1, "same": width - 1}[a.pooling_convention]
        if is_static(size, width, step, margin):
            most = max(most - (size + 2 * margin + most - width) % step, 0)
        found.append(most)
    return found


def _gathered(a: Attrs, x: Term, kind: str, counts_pad: bool, early: bool) -> Term:
    """Pooling, one axis at a time, with windows that ONNX's own operators cannot have: sized by the input, or padded
    by more than their size. `early` asks for Pooling_v1's rules."""
    (stride, pad, _), x = geometry(a), widened(x)
    axes = zip(range(2, x.ndim), a.kernel, stride, pad, _overhangs(a, x.shape[2:]), strict=True)
    for axis, width, step, margin, extra in axes:
        size = x.shape[axis]
        places = unsqueeze(arange((size + 2 * margin + extra - width) // step + 1) * step - margin, 1) + arange(width)
        inside, padded = (places >= 0) & (places < size), places < size + margin
        filler: Scalar = torch.finfo(a.results[0].dtype).min if kind == "max" else 0
        if early and kind == "max":
            filler = aligned(where(padded, cast(0, x.dtype), -math.inf), axis, x.ndim + 1)
        windows = where(aligned(inside, axis, x.ndim + 1), select(x, axis, clip(places, 0, size - 1)), filler)
        x = reduce("Max" if kind == "max" else "Sum", windows, [axis + 1])
        if kind == "avg":
            x = x / (width if early else aligned(maximum(count(padded if counts_pad else inside, 1), 1), axis, x.ndim))
    return x


def _pooled(a: Attrs, x: Term, kind: str, early: bool = False) -> Term:
    if a.global_pool:
        if kind == "sum":
            return reduce("Sum", x, range(2, x.ndim), True)
        return op("GlobalMaxPool" if kind == "max" else "GlobalAveragePool", x)
    (stride, pad, _), extra = geometry(a), _overhangs(a, x.shape[2:])
    counts_pad = early or (a.count_include_pad is not False and a.pooling_convention != "same")
    if not is_static(*a.kernel, *stride, *pad):
        return _gathered(a, x, kind, counts_pad, early)
    after = [margin + more for margin, more in zip(pad, extra, strict=True)]
    # AveragePool counts all of its padding or none, and MXNet never counts the overhang.
    mixed = kind == "avg" and not early and counts_pad and any(pad) and any(extra)
    if mixed or (early and kind == "max" and any(pad)) or any(n >= k for n, k in zip(after, a.kernel, strict=True)):
        return _gathered(a, x, kind, counts_pad, early)
    window = {"kernel_shape": a.kernel, "strides": stride, "pads": [*pad, *after]}
    if kind == "max":
        return op("MaxPool", x, **window)
    means = op("AveragePool", x, count_include_pad=int(kind == "sum" or early or (counts_pad and any(pad))), **window)
    return means * math.prod(a.kernel) if kind == "sum" else means


@converts("Pooling", live="kernel stride pad", axiswise=True)
def pooling(a: Attrs, x: Term) -> Term:
    x = moveaxis(x, _channel_axis(a), 1)
    if a.pool_type != "lp" or a.p_value == 1:
        return moveaxis(_pooled(a, x, a.pool_type.replace("lp", "sum")), 1, _channel_axis(a))
    sums = _pooled(a, binary("Pow", widened(x), a.p_value), "sum")
    return moveaxis(binary("Pow", op("Abs", sums), 1 / a.p_value) * op("Sign", sums), 1, _channel_axis(a))


converts("Pooling_v1", live="kernel stride pad", axiswise=True)(lambda a, x: _pooled(a, x, a.pool_type, early=True))


def _cells(size: Dim, cells: Dim, dtype: torch.dtype) -> Term:
    """A row for each cell, which averages the pixels that it touches."""
    edges, pixels = unsqueeze(arange(cells), 1) * size, arange(size)
    inside = cast((pixels >= edges / cells) & (pixels * cells < edges + size), dtype)
    return inside / reduce("Sum", inside, [1], True)


@converts("_contrib_AdaptiveAvgPooling2D", live="output_size", axiswise=True)
def adaptive_pooling(a: Attrs, x: Term) -> Term:
    (height, width), grid = x.shape[2:], a.output_size or (1,)
    rows, columns = grid[0], grid[-1]
    if is_static(rows, columns) and rows == columns == 1:
        return op("GlobalAveragePool", x)
    if is_static(rows, columns, height, width) and not (height % rows or width % columns):
        return op("AveragePool", x, kernel_shape=(kernel := (height // rows, width // columns)), strides=kernel)
    x = widened(x)
    return _cells(height, rows, x.dtype) @ (x @ transposed(_cells(width, columns, x.dtype)))


def _scaled(size: Dim, scale: Scalar, odd: bool) -> Dim:
    """In float32, as the operator computes it."""
    corner = size % 2 if odd else 0
    span = size - corner
    if isinstance(span, Term) or isinstance(scale, Term):
        return cast(cast(span, FLOAT) * cast(scale, FLOAT), INT64) + corner
    return int(np.float32(span) * np.float32(scale)) + corner


@converts("_contrib_BilinearResize2D", live="height width scale_height scale_width", axiswise=True)
def bilinear_resize(a: Attrs, x: Term, like: Term | None = None) -> Term:
    sizes = [a.height, a.width]
    if like is not None:
        sizes = like.shape[2:]
    elif a.mode.startswith("to_"):
        sizes = [size + (size + int("odd" in a.mode)) % 2 * (1 if "up" in a.mode else -1) for size in x.shape[2:]]
    elif a.scale_height is not None:
        sizes = [
            _scaled(x.shape[2], a.scale_height, odd := a.mode == "odd_scale"),
            _scaled(x.shape[3], a.scale_width, odd),
        ]
    shape, rule = [*x.shape[:2], *sizes], "align_corners" if a.align_corners else "pytorch_half_pixel"
    return op("Resize", x, None, None, vector(shape), mode="linear", coordinate_transformation_mode=rule, shape=shape)


def _enlarged(x: Term, scale: Scalar, sizes: Sequence[Dim]) -> Term:
    rules = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    return op("Resize", x, None, vector([1, 1, scale, scale], FLOAT), shape=[*x.shape[:2], *sizes], **rules)


@converts("UpSampling")
def upsampling(a: Attrs, x: Term, *others: Term) -> Term:
    if a.sample_type == "bilinear":
        groups = pinned(others[0].shape[0])
        settle(x.shape[1], groups)
        return op("ConvTranspose", x, others[0], strides=[a.scale] * 2, pads=[a.scale // 2] * 4, group=groups)
    sizes = [size * a.scale for size in x.shape[2:]]
    parts = [_enlarged(x, a.scale, sizes), *(_enlarged(other, sizes[0] // other.shape[2], sizes) for other in others)]
    return concat(parts, 1) if a.multi_input_mode == "concat" else sum(parts[1:], parts[0])


@converts("im2col")
def im2col(a: Attrs, x: Term) -> Term:
    (stride, pad, dilate), (batch, channels), axes = geometry(a), x.shape[:2], len(a.kernel)
    x = op("Pad", x, vector([0, 0, *pad] * 2))
    for axis, width, step, gap in zip(range(2, 2 + 2 * axes, 2), a.kernel, stride, dilate, strict=True):
        windows = arange((x.shape[axis] - gap * (width - 1) - 1) // step + 1)
        x = select(x, axis, unsqueeze(arange(width) * gap, 1) + windows * step)
    columns = transpose(x, [0, 1, *range(2, x.ndim, 2), *range(3, x.ndim, 2)])
    return reshape(columns, [batch, channels * math.prod(a.kernel), math.prod(x.shape[3::2])])
