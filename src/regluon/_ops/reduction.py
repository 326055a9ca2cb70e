"""Reductions along axes."""

import functools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .axes import distinct_axes
from .registry import operator
from .support import axis_of, clamped, expect_float, expect_shape, has_values, with_gradient

Axes = tuple[int, ...]
Kernel = Callable[[Tensor, Axes, bool], Tensor]  # (data, at least one axis, keepdims)
KERNELS: dict[str, Kernel] = {}  # by operator name


@functools.lru_cache(maxsize=1024)
def reduced_axes(axis: Axes | None, rank: int, exclude: bool = False) -> Axes:
    """The axes that a reduction removes, in order. No axis means all of them, whatever `exclude` says."""
    if not axis:
        return tuple(range(rank))
    named = distinct_axes(axis, rank)
    return tuple(position for position in range(rank) if (position in named) != exclude)


def _define(names: str, kernel: Kernel, what: str) -> None:
    def function(data: Tensor, *, axis: Shape | None = None, keepdims: bool = False, exclude: bool = False) -> Tensor:
        if axes := reduced_axes(axis, data.ndim, exclude):
            return kernel(data, axes, keepdims)
        return kernel(data.unsqueeze(0), (0,), False)  # to torch, no axes would mean all

    function.__doc__ = f"{what} over `axis`, over all the other axes if `exclude`, or by default over the whole array."
    operator(*names.split(), fixed=("axis", "keepdims", "exclude"))(function)
    KERNELS[names.split()[0]] = kernel


def _restored(reduced: Tensor, data: Tensor, axes: Axes) -> Tensor:
    """A reduction's result with its axes back, so that it broadcasts against the data."""
    if reduced.ndim != data.ndim:
        for axis in axes:
            reduced = reduced.unsqueeze(axis)
    return reduced


def _sum(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    if data.is_floating_point():
        return data.sum(axes, keepdims)
    return data.sum(axes, keepdims, dtype=data.dtype)


def _mean(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    if data.is_floating_point():
        alone = len(axes) == 1 and type(size := data.shape[axes[0]]) is int and size == 1  # as in most losses
        return data.sum(axes, keepdims) if alone else data.mean(axes, keepdims)
    count = math.prod(data.shape[axis] for axis in axes)
    return data.sum(axes, keepdims).div(count or 1, rounding_mode="trunc").to(data.dtype)


def _prod(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    for axis in reversed(axes):
        data = data.prod(axis, keepdims, dtype=data.dtype)
    return data


def _nansum(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    return (torch.nansum if data.is_floating_point() else _sum)(data, axes, keepdims)


def _nanprod(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    return _prod(data.masked_fill(data.isnan(), 1), axes, keepdims)


def _to_every_tie(grad: Tensor, output: Tensor, data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    """Each element that equals the extreme gets the whole gradient; torch would share it out."""
    # A comparison that writes floats is vectorised, and so is the product after it. With bools neither is.
    ties = torch.eq(data.detach(), _restored(output.detach(), data, axes), out=torch.empty_like(data))
    return ties.mul_(_restored(grad, data, axes))


def _extreme(kernel: Kernel) -> Kernel:
    recorded = with_gradient(lambda data, axes, keepdims: kernel(data, axes, keepdims), _to_every_tie)

    def extreme(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
        try:
            return recorded(data, axes=axes, keepdims=keepdims) if data.requires_grad else kernel(data, axes, keepdims)
        except IndexError:
            raise ArgumentError("an axis of size 0 has no largest or smallest element.") from None

    return extreme


def _softmax_of_finite(grad: Tensor, output: Tensor, data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    """Torch takes exp(data - output), which is NaN beside infinities and inexact for large values."""
    if not data.numel():
        return torch.zeros_like(data)
    limit = torch.finfo(data.dtype).max
    weights = (data.clamp(max=limit) - data.detach().amax(axes, True).clamp(-limit, limit)).exp()
    return weights * (_restored(grad, data, axes) / clamped(weights.sum(axes, True), low=1))


_recorded_logsumexp = with_gradient(lambda data, axes, keepdims: data.logsumexp(axes, keepdims), _softmax_of_finite)


def _logsumexp(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    expect_float("data", data)
    wide = data.float() if data.dtype.itemsize < 4 else data
    return _recorded_logsumexp(wide, axes=axes, keepdims=keepdims).to(data.dtype)


_define("sum sum_axis", _sum, "The sum")
_define("mean", _mean, "The mean")
_define("prod", _prod, "The product")
_define("nansum", _nansum, "The sum, with NaN counted as 0,")
_define("nanprod", _nanprod, "The product, with NaN counted as 1,")
_define("max max_axis", _extreme(torch.amax), "The largest value")
_define("min min_axis", _extreme(torch.amin), "The smallest value")
_define("logsumexp", _logsumexp, "log(sum(exp(data))), without overflow,")
_define("_square_sum", lambda data, axes, keepdims: _sum(data * data, axes, keepdims), "The sum of squares")


def _length_gradient(grad: Tensor, output: Tensor, data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    return data / _restored(output.masked_fill(output == 0, 1), data, axes) * _restored(grad, data, axes)


def _euclidean(data: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    """In float32 the squares overflow long before the norm does, and torch's running sum of them drifts."""
    if not (data.is_mps and data.numel()):
        length: Tensor = torch.linalg.vector_norm(data.double(), 2, axes, keepdims)
        return length.to(data.dtype)
    wide = data.float()  # Apple's GPU has no float64, so the values are scaled instead
    scale = wide.abs().amax(axes, True).nan_to_num_(1, 1).clamp_min_(torch.finfo(wide.dtype).tiny)
    length = (wide / scale).square_().sum(axes, True).sqrt_().mul_(scale)
    return (length if keepdims else length.squeeze(axes)).to(data.dtype)


_length = with_gradient(_euclidean, _length_gradient)


@operator("norm", fixed=("axis", "keepdims"))
def norm(
    data: Tensor,
    *,
    ord: int = 2,
    axis: Shape | None = None,
    out_dtype: torch.dtype | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum of absolute values (ord=1) or the Euclidean length (ord=2), over `axis` or over the whole array."""
    if ord not in (1, 2):
        raise ArgumentError(f"ord must be 1 or 2, got {ord}.")
    axes, dtype = reduced_axes(axis, data.ndim), out_dtype or data.dtype
    data = data.to(torch.promote_types(data.dtype, dtype))
    result = data.abs().sum(axes, keepdims) if ord == 1 else _length(data, axes=axes, keepdims=keepdims)
    return result.to(dtype)


def _position(kernel: Callable[..., tuple[Tensor, Tensor]], data: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    lines, along = (data.reshape(-1), 0) if axis is None else (data, axis_of(axis, data.ndim))
    if not lines.shape[along]:
        raise ArgumentError("an axis of size 0 has no largest or smallest element.")
    is_plain = type(lines) is Tensor and lines.is_cpu and lines.dtype is torch.float32 and has_values(lines)
    if is_plain and lines.ndim > 1 and along == lines.ndim - 1:  # NumPy's is vectorised, and torch's is not
        search = np.argmax if kernel is torch.max else np.argmin
        found = torch.from_numpy(search(lines.detach().numpy(), along, keepdims=keepdims).astype(np.float32))
    else:
        found = kernel(lines.detach(), along, keepdims)[1].to(data.dtype)
    return found.reshape([1] * data.ndim) if keepdims and axis is None else found


@operator("argmax", fixed=("keepdims",))
def argmax(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first largest value lies along an axis, or in the flattened array. The result has data's dtype."""
    return _position(torch.max, data, axis, keepdims)


@operator("argmin", fixed=("keepdims",))
def argmin(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first smallest value lies along an axis, or in the flattened array. The result has data's dtype."""
    return _position(torch.min, data, axis, keepdims)


@operator("argmax_channel")
def argmax_channel(data: Tensor) -> Tensor:
    """argmax along axis 1."""
    return _position(torch.max, data, 1, False)


@operator("_contrib_allclose", scalar=True, dtypes=[torch.uint8])
def allclose(a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True) -> Tensor:
    """A uint8 1 if |a - b| <= atol + rtol * |b| everywhere, and 0 otherwise."""
    expect_shape("b", b, tuple(a.shape))
    dtype = torch.promote_types(a.dtype, torch.float32) if a.is_floating_point() else torch.float64
    a, b = a.detach().to(dtype), b.detach().to(dtype)
    if a.numel() and a.is_cpu:  # without infinities and NaN, arithmetic does it several times faster
        worst = (a - b).abs_().sub_(b.abs(), alpha=rtol).amax()
        if worst.isfinite():
            return (worst <= atol).to(torch.uint8)
    return a.isclose(b, rtol, atol, equal_nan).all().to(torch.uint8)
