"""Convolutions whose taps are moved by learned offsets."""

import functools
import math
from typing import Literal

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError, UnsupportedError
from .attributes import Shape
from .dense import BIAS_ADVICE, bias_unless_disabled
from .gathering import as_table, corners, neighbours, weighted_rows
from .registry import Attrs, operator
from .support import expect_float, expect_room, expect_shape, widened
from .windows import Sizes, channels_are_last, geometry, window_counts

Layout = Literal["NCW", "NCHW", "NCDHW"]
_SAMPLES_AT_ONCE = 1 << 23


def _shapes(attrs: Attrs, shape: Sizes) -> dict[str, Sizes]:
    filters, groups = attrs.num_filter, attrs.num_group
    if len(attrs.kernel) != 2:
        raise UnsupportedError(f"kernel must have two axes, got {attrs.kernel}. For a sequence, use a height of 1.")
    channels_are_last(attrs.layout, len(shape), 2)
    if groups < 1 or filters < 1 or filters % groups:
        raise ArgumentError(f"num_filter={filters} must be a positive multiple of num_group={groups}.")
    return {"weight": (filters, shape[1] // groups, *attrs.kernel), "bias": (filters,)}


def _check(
    data: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, bias: Tensor | None, attrs: Attrs
) -> None:
    expect_float("data", data)
    shapes = _shapes(attrs, data.shape)
    batch, channels, *size = data.shape
    for name in ("num_group", "num_deformable_group"):
        if (groups := getattr(attrs, name)) < 1 or channels % groups:
            raise ArgumentError(f"{name}={groups} must divide the {channels} channels of data.")
    expect_shape("weight", weight, shapes["weight"])
    if bias is not None:
        expect_shape("bias", bias, shapes["bias"])
    stride, pad, dilate = geometry(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    outputs = window_counts(size, attrs.kernel, stride, pad, dilate)
    taps = attrs.num_deformable_group * math.prod(attrs.kernel)
    for name, given, depth in (("offset", offset, 2), ("mask", mask, 1)):
        if given is not None and given.shape != (batch, depth * taps, *outputs):
            raise ArgumentError(
                f"{name} must have shape {(batch, depth * taps, *outputs)}, got {tuple(given.shape)}: the output's "
                f"size, with {depth} channel{'s' * (depth - 1)} for each tap of the kernel in each deformable group."
            )
    expect_room((batch, attrs.num_filter, *outputs), data.dtype)


def _columns(data: Tensor, offset: Tensor, mask: Tensor | None, attrs: Attrs) -> Tensor:
    """The samples under the kernel, as (batch, height, width, taps, channels)."""
    kernel, groups = attrs.kernel, attrs.num_deformable_group
    stride, pad, dilate = geometry(kernel, attrs.stride, attrs.pad, attrs.dilate)
    arange = functools.partial(torch.arange, device=data.device)
    # The axes from here on are image, output row, output column, kernel row, kernel column and group.
    moves = widened(offset).unflatten(1, (groups, *kernel, 2)).permute(4, 0, 5, 6, 2, 3, 1).contiguous()
    y, x = (
        arange(outputs)[:, None] * step - margin + arange(taps) * gap
        for outputs, taps, step, margin, gap in zip(offset.shape[2:], kernel, stride, pad, dilate, strict=True)
    )
    y, x = moves[0] + y[:, None, :, None, None], moves[1] + x[:, None, :, None]
    height, width = data.shape[2:]
    if mask is None:  # the first version drops to zero at once before the first pixel, and repeats the last
        share = ((y >= 0) & (y < height) & (x >= 0) & (x < width)).to(y.dtype)
    else:  # the second fades to zero over one pixel on every side
        share = widened(mask).unflatten(1, (groups, *kernel)).permute(0, 4, 5, 2, 3, 1)
        share = share * ((y > -1) & (y < height) & (x > -1) & (x < width))
        data, y, x, height, width = functional.pad(data, (1, 1, 1, 1)), y + 1, x + 1, height + 2, width + 2
    first_row = arange(len(data) * groups).reshape(-1, 1, 1, 1, 1, groups) * (height * width)
    lines, y_weights = neighbours(y, height, flat_on_pixels=False)
    rows, weights = corners(first_row, width, (lines, y_weights * share), neighbours(x, width, flat_on_pixels=False))
    samples = weighted_rows(as_table(data.unflatten(1, (groups, -1))), rows.flatten(0, -2), weights.flatten(0, -2))
    return samples.to(data.dtype).reshape(*y.shape[:3], math.prod(kernel), data.shape[1])


def _convolve(
    data: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, bias: Tensor | None, attrs: Attrs
) -> Tensor:
    _check(data, offset, mask, weight, bias, attrs)
    shape, groups = (len(data), attrs.num_filter, *offset.shape[2:]), attrs.num_group
    if data.is_meta or not data.numel():
        return data.new_zeros(shape)
    filters = weight.permute(0, 2, 3, 1).reshape(groups, attrs.num_filter // groups, -1).transpose(1, 2)
    step = max(1, _SAMPLES_AT_ONCE // (data.shape[1] * math.prod(attrs.kernel) * math.prod(shape[2:])))
    images, parts = data.split(step), []
    masks = [None] * len(images) if mask is None else mask.split(step)
    for some, offsets, shares in zip(images, offset.split(step), masks, strict=True):
        columns = _columns(some, offsets, shares, attrs).flatten(0, 2).unflatten(2, (groups, -1))
        parts.append(torch.bmm(columns.permute(2, 0, 1, 3).flatten(2), filters).transpose(0, 1).flatten(1))
    output = parts[0] if len(parts) == 1 else torch.cat(parts)
    return (output if bias is None else output + bias).unflatten(0, (len(data), *shape[2:])).permute(0, 3, 1, 2)


@operator("_contrib_DeformableConvolution", uses=bias_unless_disabled, shapes=_shapes, advice=BIAS_ADVICE)
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """Convolve NCHW data with each tap of the kernel moved, at each output pixel, by a (y, x) pair of `offset`."""
    window = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad, "layout": layout}
    attrs = Attrs(**window, num_filter=num_filter, num_group=num_group, num_deformable_group=num_deformable_group)
    return _convolve(data, offset, None, weight, bias, attrs)


@operator("_contrib_ModulatedDeformableConvolution", uses=bias_unless_disabled, shapes=_shapes, advice=BIAS_ADVICE)
def modulated_deformable_convolution(
    data: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: Layout | None = None,
) -> Tensor:
    """DeformableConvolution with each moved tap also multiplied by `mask`."""
    window = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad, "layout": layout}
    attrs = Attrs(**window, num_filter=num_filter, num_group=num_group, num_deformable_group=num_deformable_group)
    return _convolve(data, offset, mask, weight, bias, attrs)
