"""NumPy-mode reductions."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..._core.errors import ArgumentError, ArgumentTypeError
from ..attributes import Number, Shape
from ..reduction import KERNELS, Kernel
from ..registry import operator
from ..support import scalar_like, widened, with_gradient
from .support import axes_of, floating, lines_of, promoted

Dtype = torch.dtype | None
_FIXED = ("axis", "keepdims")


def _reduced(kernel: Kernel, a: Tensor, axis: Shape | None, keepdims: bool) -> Tensor:
    axes = () if not a.ndim and axis in ((0,), (-1,)) else axes_of(axis, a.ndim)
    if not axes:  # to torch, no axes would mean all
        return kernel(a.unsqueeze(0), (0,), False)
    return kernel(a, axes if len(axes) == 1 else tuple(sorted(axes)), keepdims)


def _counted(a: Tensor, dtype: Dtype) -> Tensor:
    return a.to(dtype) if dtype else a.long() if a.dtype is torch.bool else a


@operator("_np_sum", fixed=_FIXED)
def sum_(
    a: Tensor, *, axis: Shape | None = None, dtype: Dtype = None, keepdims: bool = False, initial: Number | None = None
) -> Tensor:
    """The sum over some axes. It has the input's dtype, as in MXNet, but booleans are counted."""
    total = _reduced(KERNELS["sum"], _counted(a, dtype), axis, keepdims)
    return total if initial is None else total + scalar_like(initial, total)


@operator("_np_prod", "_np_product", fixed=_FIXED)
def prod(
    a: Tensor, *, axis: Shape | None = None, dtype: Dtype = None, keepdims: bool = False, initial: Number | None = None
) -> Tensor:
    """The product over some axes. It has the input's dtype, or int64 for booleans."""
    total = _reduced(KERNELS["prod"], _counted(a, dtype), axis, keepdims)
    return total if initial is None else total * scalar_like(initial, total)


def _precise(a: Tensor, dtype: Dtype) -> tuple[Tensor, torch.dtype]:
    """The floats to compute a statistic from, and the dtype of the result."""
    if not a.is_floating_point():
        return a.double(), dtype or torch.float32
    return a.double() if dtype is torch.float64 else a, dtype or a.dtype


@operator("_npi_mean", fixed=_FIXED)
def mean(a: Tensor, *, axis: Shape | None = None, dtype: Dtype = None, keepdims: bool = False) -> Tensor:
    """The mean over some axes. That of integers is float32."""
    if dtype is None and a.is_floating_point():
        return _reduced(KERNELS["mean"], a, axis, keepdims)
    a, dtype = _precise(a, dtype)
    return _reduced(KERNELS["mean"], widened(a), axis, keepdims).to(dtype)


def _define_extreme(name: str, other: Callable[[Tensor, Tensor], Tensor], what: str) -> None:
    def extreme(
        a: Tensor, *, axis: Shape | None = None, keepdims: bool = False, initial: Number | None = None
    ) -> Tensor:
        if initial is None:
            return _reduced(KERNELS[name], a, axis, keepdims)
        if not a.numel():
            return torch.full_like(sum_(a, axis=axis, keepdims=keepdims), initial, dtype=a.dtype)
        return other(_reduced(KERNELS[name], a, axis, keepdims), scalar_like(initial, a))

    extreme.__doc__ = f"The {what} value over some axes."
    operator(f"_np_{name}", f"_np_a{name}", fixed=_FIXED)(extreme)


_define_extreme("max", torch.maximum, "largest")
_define_extreme("min", torch.minimum, "smallest")


@operator("_np_all", fixed=_FIXED)
def all_(data: Tensor, *, axis: Shape | None = None, keepdims: bool = False) -> Tensor:
    """Whether every element over some axes is nonzero."""
    return _reduced(torch.all, data.bool(), axis, keepdims)


@operator("_np_any", "_np_sometrue", fixed=_FIXED)
def any_(data: Tensor, *, axis: Shape | None = None, keepdims: bool = False) -> Tensor:
    """Whether some element over some axes is nonzero."""
    return _reduced(torch.any, data.bool(), axis, keepdims)


def _variance(a: Tensor, axis: Shape | None, ddof: int, keepdims: bool) -> Tensor:
    count = math.prod(a.shape[each] for each in axes_of(axis, a.ndim))
    a = widened(a)
    deviations = a - _reduced(KERNELS["mean"], a, axis, True)
    return _reduced(KERNELS["sum"], deviations.square(), axis, keepdims) / max(count - ddof, 0)


_root = with_gradient(torch.sqrt, lambda grad, out, x: grad / (2 * out.masked_fill(out == 0, torch.inf)))


@operator("_npi_var", fixed=_FIXED)
def var(a: Tensor, *, axis: Shape | None = None, dtype: Dtype = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The variance over some axes, with the number of elements less `ddof` as the divisor."""
    a, dtype = _precise(a, dtype)
    return _variance(a, axis, ddof, keepdims).to(dtype)


@operator("_npi_std", fixed=_FIXED)
def std(a: Tensor, *, axis: Shape | None = None, dtype: Dtype = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The root of the variance. Where that is zero, so is the gradient."""
    a, dtype = _precise(a, dtype)
    return _root(_variance(a, axis, ddof, keepdims)).to(dtype)


@operator(
    "_npi_average",
    outputs=lambda attrs: 1 + attrs.returned,
    uses=lambda attrs: ("weights",) * attrs.weighted,
    fixed=("axis", "returned", "weighted"),
)
def average(
    a: Tensor,
    weights: Tensor | None = None,
    *,
    axis: Shape | None = None,
    returned: bool = False,
    weighted: bool = True,
) -> Tensor | tuple[Tensor, Tensor]:
    """The weighted mean and, if `returned`, the sum of the weights. They have a's shape, or lie along one axis."""
    axes = axes_of(axis, a.ndim)
    if weights is None:
        result = mean(a, axis=axes)
        return (result, torch.full_like(result, math.prod(a.shape[each] for each in axes))) if returned else result
    a, weights = map(floating, promoted(a, weights))
    if weights.shape != a.shape:
        if axis is None or len(axes) != 1 or weights.ndim != 1:
            raise ArgumentTypeError("weights must have a's shape, or be a vector along the one axis that is given.")
        if len(weights) != a.shape[axes[0]]:
            raise ArgumentError(f"axis {axes[0]} has size {a.shape[axes[0]]}, but there are {len(weights)} weights.")
        weights = weights.reshape(len(weights), *[1] * (a.ndim - 1 - axes[0])).expand(a.shape)
    total = sum_(weights, axis=axes)
    result = sum_(a * weights, axis=axes) / total
    return (result, total) if returned else result


def _define_position(name: str, kernel: Callable[..., tuple[Tensor, Tensor]], what: str) -> None:
    def position(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
        lines, along = lines_of(data.detach(), axis)
        if not lines.shape[along]:
            raise ArgumentError(f"an axis of size 0 has no {what} element.")
        found = kernel(lines, along, keepdims)[1]
        return found.reshape([1] * data.ndim) if keepdims and lines.ndim != data.ndim else found

    position.__doc__ = f"Where the first {what} value lies along an axis, or in the flattened array."
    operator(f"_npi_{name}", fixed=_FIXED)(position)


_define_position("argmax", torch.max, "largest")
_define_position("argmin", torch.min, "smallest")
