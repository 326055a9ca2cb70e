"""Elementwise functions of one array."""

from collections.abc import Callable

import torch
import torch.nn.functional as functional
from torch import Tensor

from .attributes import Number
from .registry import AnyTensor, operator
from .support import clamped, with_gradient

Unary = Callable[[Tensor], Tensor]
KERNELS: dict[str, Unary] = {}  # by operator name, for floating-point data; the compiler calls these directly


def _define(name: str, kernel: Unary, doc: str, exact: bool = False) -> None:
    """Register a function. Unless it is `exact` on integers, those go through floats and back."""

    def function(data: Tensor) -> Tensor:
        if exact or data.is_floating_point():
            return kernel(data)
        return kernel(data.double()).to(data.dtype)

    function.__doc__ = doc
    operator(name, elementwise=True)(function)
    KERNELS[name] = kernel


def _round_half_away(data: Tensor) -> Tensor:
    # A whole half would carry the number just below 0.5, and large odd ones, too far.
    return data.sign().mul_(0.5 - torch.finfo(data.dtype).eps / 4).add_(data).trunc_()


def _round_half_down(data: Tensor) -> Tensor:
    below = data.floor()
    return (data - below).gt_(0.5).add_(below)


def _gamma(data: Tensor) -> Tensor:
    negative = (data < 0) & (data.floor().remainder(2) == 1)
    size = data.lgamma().exp()
    return torch.where((data < 0) & (data == data.floor()), torch.nan, torch.where(negative, -size, size))


def _softsign(data: Tensor) -> Tensor:
    """Torch composes its own from three operators, each with a result and a gradient to allocate."""
    scale = data.abs().add_(1)
    return torch.div(data, scale, out=scale)


softsign = with_gradient(_softsign, lambda grad, out, x: x.abs().add_(1).pow_(-2).mul_(grad))
_cbrt = with_gradient(lambda x: x.abs().pow(1 / 3).copysign(x), lambda grad, out, x: grad / (3 * out * out))

_define("abs", torch.abs, "The absolute value.", exact=True)
_define("sign", torch.sign, "-1, 0 or 1, by sign.", exact=True)
_define("negative", torch.neg, "-data.", exact=True)
_define("square", lambda x: x.mul(x), "data ** 2.", exact=True)
_define("relu", torch.relu, "max(data, 0).", exact=True)
_define("ceil", torch.ceil, "Round up.", exact=True)
_define("floor", torch.floor, "Round down.", exact=True)
_define("trunc", torch.trunc, "Round towards zero.", exact=True)
_define("fix", torch.trunc, "Round towards zero.", exact=True)
_define("logical_not", lambda x: (x == 0).to(x.dtype), "1 where data is zero and 0 elsewhere.", exact=True)
_define("round", _round_half_away, "Round to the nearest integer, halves away from zero.")
_define("rint", _round_half_down, "Round to the nearest integer, halves down.")
_define("reciprocal", torch.reciprocal, "1 / data.")
_define("sqrt", torch.sqrt, "The square root.")
_define("rsqrt", torch.rsqrt, "1 / sqrt(data).")
_define("cbrt", _cbrt, "The real cube root.")
_define("rcbrt", lambda x: _cbrt(x).reciprocal(), "1 / cbrt(data).")
_define("exp", torch.exp, "e ** data.")
_define("expm1", torch.expm1, "exp(data) - 1, accurate near zero.")
_define("log", torch.log, "The natural logarithm.")
_define("log2", torch.log2, "The logarithm to base 2.")
_define("log10", torch.log10, "The logarithm to base 10.")
_define("log1p", torch.log1p, "log(1 + data), accurate near zero.")
_define("sin", torch.sin, "The sine of an angle in radians.")
_define("cos", torch.cos, "The cosine of an angle in radians.")
_define("tan", torch.tan, "The tangent of an angle in radians.")
_define("arcsin", torch.asin, "The inverse of sin.")
_define("arccos", torch.acos, "The inverse of cos.")
_define("arctan", torch.atan, "The inverse of tan.")
_define("sinh", torch.sinh, "The hyperbolic sine.")
_define("cosh", torch.cosh, "The hyperbolic cosine.")
_define("tanh", torch.tanh, "The hyperbolic tangent.")
_define("arcsinh", torch.asinh, "The inverse of sinh.")
_define("arccosh", torch.acosh, "The inverse of cosh.")
_define("arctanh", torch.atanh, "The inverse of tanh.")
_define("degrees", torch.rad2deg, "Radians to degrees.")
_define("radians", torch.deg2rad, "Degrees to radians.")
_define("erf", torch.erf, "The Gauss error function.")
_define("erfinv", torch.erfinv, "The inverse of erf.")
_define("gamma", _gamma, "The gamma function.")
_define("gammaln", torch.lgamma, "The logarithm of the gamma function's absolute value.")
_define("sigmoid", torch.sigmoid, "1 / (1 + exp(-data)).")
_define("softsign", softsign, "data / (1 + |data|).")


@operator("clip", elementwise=True)
def clip(data: Tensor, *, a_min: Number, a_max: Number) -> Tensor:
    """Limit values to [a_min, a_max]. The bounds themselves pass the gradient."""
    if data.is_floating_point():
        return clamped(data, a_min, a_max)
    limits = torch.iinfo(data.dtype)
    low, high = (int(min(max(bound, limits.min), limits.max)) for bound in (a_min, a_max))
    return data.clamp(low, high)


@operator("hard_sigmoid", elementwise=True)
def hard_sigmoid(data: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """alpha * data + beta, limited to [0, 1]."""
    return functional.hardtanh((data * alpha).add_(beta), 0.0, 1.0, inplace=not data.requires_grad)


@operator("smooth_l1", elementwise=True)
def smooth_l1(data: Tensor, *, scalar: float = 1.0) -> Tensor:
    """The Huber function: quadratic within 1 / scalar**2 of zero, linear beyond."""
    sharpness = scalar * scalar
    reach = 1 / sharpness if sharpness else torch.inf
    wide = data if data.dtype is torch.float64 else data.float()
    origin = wide.new_zeros(()).expand(wide.shape)
    return functional.smooth_l1_loss(wide, origin, reduction="none", beta=reach).to(data.dtype)


@operator("Cast", "cast", elementwise=True, aliasing=True)
def cast(data: AnyTensor, *, dtype: torch.dtype) -> Tensor:
    """Convert to another element type. Floats become integers by truncation."""
    if dtype is torch.uint8 and data.is_floating_point():
        return data.int().to(dtype)  # a direct cast of a negative float differs between processors
    return data.to(dtype)


@operator("_copy", "identity", elementwise=True, aliasing=True)
def identity(data: Tensor) -> Tensor:
    """A copy."""
    return data


class _Barrier(torch.autograd.Function):
    """Passes no gradient, yet stays on the tape: a loss head behind it must still fire."""

    @staticmethod
    def forward(tape: object, data: Tensor) -> Tensor:
        return data.detach()

    @staticmethod
    def backward(tape: object, *grads: Tensor) -> None:
        return None


@operator("BlockGrad", "stop_gradient", elementwise=True, aliasing=True)
def block_grad(data: Tensor) -> Tensor:
    """A copy through which no gradient flows."""
    return _Barrier.apply(data) if data.requires_grad else data
