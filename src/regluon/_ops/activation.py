"""Activation functions and dropout."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as functional
from torch import Tensor

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import Env, operator
from .support import axis_of, expect_float, with_gradient
from .unary import softsign
from .vectorised import worthwhile

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softrelu": functional.softplus,
    "softsign": softsign,
}


@operator("Activation", elementwise=True)
def activation(data: Tensor, *, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]) -> Tensor:
    """Apply the named function to each element. softrelu is log(1 + exp(data))."""
    expect_float("data", data)
    return ACTIVATIONS[act_type](data)


def _elu_forward(data: Tensor, slope: float) -> Tensor:
    """Torch's kernel spends its time in expm1. This takes exp - 1, as MXNet did, and needs a slope in (0, 1]."""
    curve = data.clamp(max=0).exp_()
    torch.add(data.new_full((), -slope), curve, alpha=slope, out=curve)
    return torch.maximum(data, curve, out=curve)


def _elu_backward(grad: Tensor, output: Tensor, data: Tensor, slope: float) -> Tensor:
    result: Tensor = torch.ops.aten.elu_backward.default(grad, slope, 1, 1, True, output)
    return result


_elu = with_gradient(_elu_forward, _elu_backward)


def _prelu(data: Tensor, gamma: Tensor) -> Tensor:
    if gamma.ndim == 1 and data.ndim > 1:
        if gamma.shape[0] not in (1, data.shape[1]):
            raise ArgumentError(
                f"gamma must have shape ({data.shape[1]},), a slope for each channel, or (1,), "
                f"got {tuple(gamma.shape)}."
            )
        return torch.prelu(data, gamma)
    if gamma.ndim > data.ndim or any(n not in (1, size) for n, size in zip(gamma.shape, data.shape, strict=False)):
        raise ArgumentError(f"gamma of shape {tuple(gamma.shape)} must match the leading axes of data.")
    return torch.where(data > 0, data, data * gamma.reshape(*gamma.shape, *(1,) * (data.ndim - gamma.ndim)))


@operator(
    "LeakyReLU",
    uses=lambda attrs: ("gamma",) if attrs.act_type == "prelu" else (),
    shapes=lambda attrs, shape: {"gamma": (shape[1] if len(shape) > 1 else 1,)},
    advice={"gamma": "act_type='prelu' learns its slopes. Use gluon.nn.PReLU, which owns them, or pass gamma=."},
    random=lambda attrs, training: training and attrs.act_type == "rrelu",
)
def leaky_relu(
    data: Tensor,
    gamma: Tensor | None = None,
    *,
    act_type: Literal["leaky", "elu", "selu", "gelu", "prelu", "rrelu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
    env: Env,
) -> Tensor:
    """Rectifiers that let negative values through. leaky and elu scale them by `slope` and prelu by gamma;
    rrelu draws each slope between the bounds when training, and otherwise takes their mean."""
    expect_float("data", data)
    if act_type == "leaky":
        return functional.leaky_relu(data, slope)
    if gamma is not None:
        return _prelu(data, gamma)
    if act_type == "elu":
        quick = 0 < slope <= 1 and data.dtype is torch.float32 and worthwhile(data)
        return _elu(data, slope=slope) if quick else functional.elu(data, slope)
    if act_type == "gelu":
        return functional.gelu(data)
    if act_type == "selu":
        return torch.selu(data)
    if not env.training:
        return functional.leaky_relu(data, (lower_bound + upper_bound) / 2)
    slopes = torch.rand(data.shape, dtype=data.dtype, device=data.device)
    return torch.where(data > 0, data, data * slopes.mul_(upper_bound - lower_bound).add_(lower_bound))


@operator("Dropout", aliasing=True, random=lambda attrs, training: attrs.p > 0 and (training or attrs.mode == "always"))
def dropout(
    data: Tensor,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: Shape = (),
    cudnn_off: bool | None = False,
    env: Env,
) -> Tensor:
    """When training, zero each element with probability p and scale the rest by 1 / (1 - p).
    One draw is shared along `axes`."""
    shape = _drawn_shape(data, p, axes)
    if p == 0 or not (env.training or mode == "always"):
        return data
    return data * _mask(data, shape, p)


@operator("dropout_mask", random=True, internal=True)
def dropout_mask(data: Tensor, *, p: float = 0.5, axes: Shape = ()) -> Tensor:
    """What Dropout multiplies by. It needs none of data's values, so it can be drawn before they are computed."""
    return _mask(data, _drawn_shape(data, p, axes), p)


def _drawn_shape(data: Tensor, p: float, axes: Shape) -> list[int]:
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must lie in [0, 1], got {p}.")
    shape = list(data.shape)
    for axis in axes:
        shape[axis_of(axis, data.ndim, "axes")] = 1
    return shape


def _mask(data: Tensor, shape: list[int], p: float) -> Tensor:
    expect_float("data", data)
    kept = torch.rand(shape, device=data.device).ge_(p).to(data.dtype)  # on a CPU, bernoulli_ can take twice as long
    return kept.mul_(1 / (1 - p)) if p < 1 else kept
