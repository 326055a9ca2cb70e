"""Convolution and its transpose, over one, two or three axes."""

from typing import Literal

from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .convolution_sums import Form, convolve
from .dense import BIAS_ADVICE, bias_unless_disabled
from .registry import Attrs, operator
from .support import expect_float, expect_room, expect_shape
from .windows import Sizes, channels_are_last, geometry, per_axis, window_counts

Layout = Literal["NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"]
Tuning = Literal["off", "limited_workspace", "fastest"]


def _weight_shape(channels: int, kernel: Sizes, filters: int, groups: int, last: bool, transposed: bool) -> Sizes:
    if groups < 1 or filters < 1 or filters % groups:
        raise ArgumentError(f"num_filter={filters} must be a positive multiple of num_group={groups}.")
    outer, inner = (channels, filters // groups) if transposed else (filters, channels // groups)
    return (outer, *kernel, inner) if last else (outer, inner, *kernel)


def _shapes(attrs: Attrs, shape: Sizes, transposed: bool = False) -> dict[str, Sizes]:
    last = channels_are_last(attrs.layout, len(shape), len(attrs.kernel))
    weight = _weight_shape(shape[-1 if last else 1], attrs.kernel, attrs.num_filter, attrs.num_group, last, transposed)
    return {"weight": weight, "bias": (attrs.num_filter,)}


def _check_inputs(
    data: Tensor, weight: Tensor, bias: Tensor | None, kernel: Sizes, filters: int, groups: int, *form: bool
) -> None:
    channels = data.shape[-1 if form[0] else 1]
    expected = _weight_shape(channels, kernel, filters, groups, *form)
    if channels % groups:
        raise ArgumentError(f"num_group={groups} must divide the {channels} channels of data.")
    if weight.shape != expected:
        other_end = data.shape[1 if form[0] else -1]
        misplaced = weight.shape == _weight_shape(other_end, kernel, filters, groups, *form)
        advice = (
            f" The channels belong on axis {-1 if form[0] else 1}: move them there with transpose()."
            if misplaced
            else ""
        )
        raise ArgumentError(
            f"weight must have shape {expected} for data with {channels} channels, kernel={kernel}, "
            f"num_filter={filters} and num_group={groups}, got {tuple(weight.shape)}.{advice}"
        )
    if bias is not None:
        expect_shape("bias", bias, (filters,))
    expect_float("data", data)


@operator("Convolution", uses=bias_unless_disabled, shapes=_shapes, advice=BIAS_ADVICE)
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: Tuning | None = None,
    cudnn_off: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """Cross-correlate data with `num_filter` filters. The weight has the data's layout, with filters for the batch."""
    stride, pad, dilate = geometry(kernel, stride, pad, dilate)
    last = channels_are_last(layout, data.ndim, len(kernel))
    _check_inputs(data, weight, bias, kernel, num_filter, num_group, last, False)
    if last:
        data, weight = data.movedim(-1, 1), weight.movedim(-1, 1)
    batch, _, *sizes = data.shape
    expect_room((batch, num_filter, *window_counts(sizes, kernel, stride, pad, dilate)), data.dtype)
    output = convolve(data, weight, bias, Form(stride, pad, dilate, False, (0,) * len(kernel), num_group))
    return output.movedim(1, -1) if last else output


operator("Convolution_v1", uses=bias_unless_disabled, shapes=_shapes, advice=BIAS_ADVICE)(convolution)


def trimmed_to(target: Sizes, whole: Sizes) -> tuple[Sizes, Sizes]:
    """The pad and adj that give a target shape. An odd surplus is cut from the start."""
    if len(target) != len(whole) or not all(0 < want <= size for want, size in zip(target, whole, strict=True)):
        raise ArgumentError(f"target_shape={target} must be positive and fit into the unpadded output, {whole}.")
    surplus = [size - want for want, size in zip(target, whole, strict=True)]
    return tuple((extra + 1) // 2 for extra in surplus), tuple(extra % 2 for extra in surplus)


@operator(
    "Deconvolution",
    uses=bias_unless_disabled,
    shapes=lambda attrs, shape: _shapes(attrs, shape, transposed=True),
    advice=BIAS_ADVICE,
)
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    adj: Shape = (),
    target_shape: Shape = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 512,
    no_bias: bool = True,
    cudnn_tune: Tuning | None = None,
    cudnn_off: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """The transpose of Convolution. `pad` trims both ends of the output and `adj` extends the far end;
    `target_shape`, if given, sets both."""
    stride, pad, dilate = geometry(kernel, stride, pad, dilate)
    adj = per_axis("adj", adj, kernel, 0)
    last = channels_are_last(layout, data.ndim, len(kernel))
    _check_inputs(data, weight, bias, kernel, num_filter, num_group, last, True)
    if last:
        data, weight = data.movedim(-1, 1), weight.movedim(-1, 1)
    batch, _, *sizes = data.shape
    whole = tuple(s * (n - 1) + d * (k - 1) + 1 for n, k, s, d in zip(sizes, kernel, stride, dilate, strict=True))
    if targeted := any(target_shape):
        pad, adj = trimmed_to(target_shape, whole)
    if any(extra >= step for extra, step in zip(adj, stride, strict=True)):
        source = f", which target_shape={target_shape} calls for," if targeted else ""
        raise ArgumentError(f"adj={adj}{source} must be smaller than stride={stride} on every axis.")
    sizes = [size - 2 * margin + extra for size, margin, extra in zip(whole, pad, adj, strict=True)]
    if any(size < 1 for size in sizes):
        raise ArgumentError(f"pad={pad} leaves nothing of an output of size {whole}.")
    expect_room((batch, num_filter, *sizes), data.dtype)
    output = convolve(data, weight, bias, Form(stride, pad, dilate, True, adj, num_group))
    return output.movedim(1, -1) if last else output
