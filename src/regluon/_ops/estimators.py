"""Elementwise operators from contrib, most of which exist for the sake of their gradients."""

import torch
from torch import Tensor

from .attributes import Number
from .registry import operator
from .support import expect_shape, with_gradient
from .unary import KERNELS

_scaled_gradient = with_gradient(lambda data, scale: data.clone(), lambda grad, out, data, scale: grad * scale)
_straight_through = with_gradient(lambda data, kernel: kernel(data), lambda grad, out, data, kernel: grad)


@operator("_contrib_gradientmultiplier", elementwise=True, aliasing=True)
def gradient_multiplier(data: Tensor, *, scalar: Number = 1.0, is_int: bool = True) -> Tensor:
    """A copy whose gradient is multiplied by `scalar`. With -1, a gradient reversal layer."""
    return _scaled_gradient(data, scale=scalar) if data.requires_grad else data


@operator("_contrib_round_ste", elementwise=True)
def round_ste(data: Tensor) -> Tensor:
    """round(data), with the gradient passed straight through."""
    return _straight_through(data, kernel=KERNELS["round"]) if data.is_floating_point() else data.clone()


@operator("_contrib_sign_ste", elementwise=True)
def sign_ste(data: Tensor) -> Tensor:
    """sign(data), with the gradient passed straight through."""
    return _straight_through(data, kernel=torch.sign)


def _line(x: Tensor, slope: float, intercept: float) -> Tensor:
    return x.new_full((), intercept).add(x, alpha=slope)


# Written out, the gradient takes two passes over the data where torch's would take five.
_quadratic = with_gradient(
    lambda x, a, b, c: x.new_full((), c).addcmul(x, _line(x, a, b)),
    lambda grad, out, x, a, b, c: grad * _line(x, 2 * a, b),
)


@operator("_contrib_quadratic", elementwise=True)
def quadratic(data: Tensor, *, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Tensor:
    """a * data ** 2 + b * data + c."""
    return _quadratic(data if data.is_floating_point() else data.double(), a=a, b=b, c=c).to(data.dtype)


@operator("_identity_with_attr_like_rhs", aliasing=True, shapes=lambda attrs, shape: {"rhs": shape})
def identity_like(lhs: Tensor, rhs: Tensor) -> Tensor:
    """A copy of lhs, which must have rhs's shape and dtype."""
    expect_shape("rhs", rhs, tuple(lhs.shape))
    return lhs
