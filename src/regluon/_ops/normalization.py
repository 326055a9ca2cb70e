"""Normalizations that keep no statistics between calls."""

import functools
from typing import Literal

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .axes import distinct_axes
from .gathering import weighted_rows
from .registry import Attrs, operator
from .support import axis_of, expect_float, expect_rank, widened
from .vectorised import worthwhile

Results = Tensor | tuple[Tensor, Tensor, Tensor]


def _check_affine(data: Tensor, gamma: Tensor, beta: Tensor, size: int, each: str) -> None:
    expect_float("data", data)
    if gamma.shape != (size,) or beta.shape != (size,):
        name, given = ("gamma", gamma) if gamma.shape != (size,) else ("beta", beta)
        raise ArgumentError(f"{name} must have shape ({size},), an entry for each {each}, got {tuple(given.shape)}.")


def _with_statistics(attrs: Attrs) -> int:
    return 3 if attrs.output_mean_var else 1


@operator(
    "LayerNorm",
    outputs=_with_statistics,
    output_names=("output", "mean", "std"),
    shapes=lambda attrs, shape: dict.fromkeys(("gamma", "beta"), (shape[axis_of(attrs.axis, len(shape))],)),
    fixed=("output_mean_var",),
)
def layer_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> Results:
    """Standardize along one axis, then scale by gamma and add beta.
    `output_mean_var` adds the mean and sqrt(variance + eps), which pass no gradient."""
    axis = axis_of(axis, data.ndim)
    size, moved = data.shape[axis], axis != data.ndim - 1
    _check_affine(data, gamma, beta, size, "position on the normalized axis")
    output, mean, scale = torch.native_layer_norm(data.movedim(axis, -1) if moved else data, (size,), gamma, beta, eps)
    if moved:
        output = output.movedim(-1, axis)
    if not output_mean_var:
        return output
    mean, std = (x.movedim(-1, axis).to(data.dtype, copy=True) for x in (mean, scale.reciprocal()))
    return output, mean, std


def _expect_maps(data: Tensor, why: str = "") -> None:
    if data.ndim < 3:
        raise ArgumentError(f"data must have batch and channel axes and at least one more{why}.")


def _channel_shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(("gamma", "beta"), shape[1:2])


@operator("InstanceNorm", shapes=_channel_shapes)
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: float = 1e-3) -> Tensor:
    """Standardize each channel of each sample, then scale by gamma and add beta."""
    _expect_maps(data)
    _check_affine(data, gamma, beta, data.shape[1], "channel")
    return torch.group_norm(data, data.shape[1], gamma, beta, eps)


@operator(
    "GroupNorm",
    outputs=_with_statistics,
    output_names=("output", "mean", "std"),
    shapes=lambda attrs, shape: dict.fromkeys(("gamma", "beta"), (attrs.num_groups,)),
    fixed=("output_mean_var",),
)
def group_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, num_groups: int = 1, eps: float = 1e-5, output_mean_var: bool = False
) -> Results:
    """Standardize each group of channels of each sample, then scale and shift by that group's gamma and beta.
    `output_mean_var` adds the mean and sqrt(variance + eps), which pass no gradient."""
    _expect_maps(data)
    batch, channels = data.shape[:2]
    if num_groups < 1 or channels % num_groups:
        raise ArgumentError(f"num_groups={num_groups} must be positive and divide the {channels} channels of data.")
    _check_affine(data, gamma, beta, num_groups, "group")
    gamma, beta = (x.unsqueeze(1).expand(-1, channels // num_groups).reshape(channels) for x in (gamma, beta))
    output = torch.group_norm(data, num_groups, gamma, beta, eps)
    if not output_mean_var:
        return output
    mean, variance = moments(data.detach().reshape(batch, num_groups, -1), axes=(2,))
    return output, mean, (variance + eps).sqrt()


@operator("L2Normalization")
def l2_normalization(
    data: Tensor, *, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Tensor:
    """Divide by sqrt(sum of squares + eps), taken over each sample, across the channels, or over each channel."""
    expect_float("data", data)
    if mode != "instance":
        _expect_maps(data, f" for mode={mode!r}")
    axes = (1,) if mode == "channel" else tuple(range(1 if mode == "instance" else 2, data.ndim))
    wide = widened(data)
    squares = (wide * wide).sum(axes, keepdim=True) if axes else wide * wide
    return (wide * (squares + eps).rsqrt()).to(data.dtype)


def _responses(data: Tensor, reach: int, share: float, offset: float) -> Tensor:
    """offset + share * the sum of the squares of the channels at most `reach` away."""
    total = torch.addcmul(data.new_full((), offset), data, data, value=share)
    for shift in range(1, reach + 1):
        below, above = data[:, :-shift], data[:, shift:]
        total[:, shift:].addcmul_(below, below, value=share)
        total[:, :-shift].addcmul_(above, above, value=share)
    return total


@functools.lru_cache(maxsize=16)
def _response_taps(batch: int, channels: int, reach: int, share: float, offset: float) -> tuple[Tensor, Tensor]:
    """For each plane, its neighbours and then a plane of ones, which also stands in for those that are missing."""
    planes, shifts = torch.arange(batch * channels)[:, None], torch.arange(-reach, reach + 1)
    present = (planes + shifts) // channels == planes // channels
    rows = functional.pad((planes + shifts).where(present, len(planes)), (0, 1), value=len(planes))
    return rows, functional.pad(present.float() * share, (0, 1), value=offset)


def _planar_responses(data: Tensor, reach: int, share: float, offset: float) -> Tensor:
    """_responses in two passes over contiguous float32 maps, however many channels are summed."""
    batch, channels, height, width = data.shape
    table = data.new_empty(batch * channels + 1, height * width)
    torch.mul(data, data, out=table[:-1].view(data.shape))
    table[-1] = 1
    return weighted_rows(table, *_response_taps(batch, channels, reach, share, offset)).reshape(data.shape)


@operator("LRN")
def local_response_norm(
    data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2.0, nsize: int
) -> Tensor:
    """Divide by (knorm + alpha / nsize * S) ** beta, where S sums the squares of the channels
    at most (nsize - 1) // 2 away."""
    expect_float("data", data)
    expect_rank("data", data, 4)
    if nsize < 1:
        raise ArgumentError(f"nsize must be positive, got {nsize}.")
    wide, share = widened(data), alpha / nsize
    planar = not data.requires_grad and wide.dtype is torch.float32 and worthwhile(wide) and wide.is_contiguous()
    base = (_planar_responses if planar else _responses)(wide, min((nsize - 1) // 2, data.shape[1] - 1), share, knorm)
    if data.requires_grad:
        return (wide * base.log().mul(-beta).exp()).to(data.dtype)  # several times faster than pow
    return base.log_().mul_(-beta).exp_().mul_(wide).to(data.dtype)


@operator("moments", outputs=2, fixed=("axes", "keepdims"))
def moments(data: Tensor, *, axes: Shape | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance over some axes; by default, all. Integers are truncated at each step."""
    axes = distinct_axes(axes or range(data.ndim), data.ndim, "axes")
    if data.is_floating_point():
        wide = widened(data)
        mean = wide.mean(axes, keepdim=True)
        variance = (wide - mean).square().mean(axes, keepdim=keepdims)
    else:
        mean = data.double().mean(axes, keepdim=True).trunc()
        variance = (data - mean).square().mean(axes, keepdim=keepdims).long()
    return mean.reshape(variance.shape).to(data.dtype), variance.to(data.dtype)
