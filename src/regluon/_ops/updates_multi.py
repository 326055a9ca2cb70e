"""Optimizer updates of several weights. The inputs are a weight, its gradient and its states, then the next weight's.

Each returns the new weights. In the mp forms a group ends with weight32, a float32 copy of the weight.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from . import update_rules as rules
from .attributes import Floats, Shape
from .registry import AnyTensor, operator
from .support import expect_float, expect_rank, expect_shape
from .update_rules import update_each

Weights = tuple[Tensor, ...]


def _traits(count: str = "num_weights", stateful: bool = True) -> dict[str, Any]:
    return {"outputs": lambda attrs: getattr(attrs, count), "fixed": (count,), "writes": ("data",) * stateful}


def _preloaded(data: Sequence[Tensor]) -> dict[str, Sequence[Any]]:
    if len(data) < 2 or data[-2].ndim != 1 or data[-1].ndim != 1:
        raise ArgumentError("the last two inputs must be the vectors lrs and wds.")
    return {"lrs": data[-2].unbind(), "wds": data[-1].unbind()}


@operator("multi_sgd_update", **_traits(stateful=False))
def multi_sgd_update(
    *data: AnyTensor,
    lrs: Floats,
    wds: Floats,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """sgd_update for several weights."""
    return update_each(rules.sgd, data, (), num_weights, {"lrs": lrs, "wds": wds}, rescale_grad, clip_gradient)


@operator("multi_mp_sgd_update", **_traits())
def multi_mp_sgd_update(
    *data: AnyTensor,
    lrs: Floats,
    wds: Floats,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """mp_sgd_update for several weights."""
    settings = rescale_grad, clip_gradient
    return update_each(rules.sgd, data, ("weight32",), num_weights, {"lrs": lrs, "wds": wds}, *settings)


@operator("multi_sgd_mom_update", **_traits())
def multi_sgd_mom_update(
    *data: AnyTensor,
    lrs: Floats,
    wds: Floats,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """sgd_mom_update for several weights."""
    settings = momentum, rescale_grad, clip_gradient
    return update_each(rules.sgd_momentum, data, ("mom",), num_weights, {"lrs": lrs, "wds": wds}, *settings)


@operator("multi_mp_sgd_mom_update", **_traits())
def multi_mp_sgd_mom_update(
    *data: AnyTensor,
    lrs: Floats,
    wds: Floats,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """mp_sgd_mom_update for several weights."""
    settings = momentum, rescale_grad, clip_gradient
    return update_each(rules.sgd_momentum, data, ("mom", "weight32"), num_weights, {"lrs": lrs, "wds": wds}, *settings)


@operator("preloaded_multi_sgd_update", **_traits(stateful=False))
def preloaded_multi_sgd_update(
    *data: AnyTensor, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1
) -> Weights:
    """multi_sgd_update with lrs and wds as the last two inputs."""
    return update_each(rules.sgd, data[:-2], (), num_weights, _preloaded(data), rescale_grad, clip_gradient)


@operator("preloaded_multi_mp_sgd_update", **_traits())
def preloaded_multi_mp_sgd_update(
    *data: AnyTensor, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1
) -> Weights:
    """multi_mp_sgd_update with lrs and wds as the last two inputs."""
    return update_each(rules.sgd, data[:-2], ("weight32",), num_weights, _preloaded(data), rescale_grad, clip_gradient)


@operator("preloaded_multi_sgd_mom_update", **_traits())
def preloaded_multi_sgd_mom_update(
    *data: AnyTensor,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """multi_sgd_mom_update with lrs and wds as the last two inputs."""
    settings = momentum, rescale_grad, clip_gradient
    return update_each(rules.sgd_momentum, data[:-2], ("mom",), num_weights, _preloaded(data), *settings)


@operator("preloaded_multi_mp_sgd_mom_update", **_traits())
def preloaded_multi_mp_sgd_mom_update(
    *data: AnyTensor,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """multi_mp_sgd_mom_update with lrs and wds as the last two inputs."""
    settings = momentum, rescale_grad, clip_gradient
    return update_each(rules.sgd_momentum, data[:-2], ("mom", "weight32"), num_weights, _preloaded(data), *settings)


@operator("_multi_adamw_update", **_traits())
def multi_adamw_update(
    *data: AnyTensor,
    lrs: Floats,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wds: Floats,
    etas: Floats,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """adamw_update for several weights, with rescale_grad as the last input."""
    each = {"lrs": lrs, "wds": wds, "etas": etas}
    settings = (beta1, beta2, epsilon), rules.loss_scale(data[-1]), clip_gradient
    return update_each(rules.adamw, data[:-1], ("mean", "var"), num_weights, each, *settings)


@operator("_multi_mp_adamw_update", **_traits())
def multi_mp_adamw_update(
    *data: AnyTensor,
    lrs: Floats,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wds: Floats,
    etas: Floats,
    clip_gradient: float = -1.0,
    num_weights: int = 1,
) -> Weights:
    """mp_adamw_update for several weights, with rescale_grad as the last input."""
    each = {"lrs": lrs, "wds": wds, "etas": etas}
    settings = (beta1, beta2, epsilon), rules.loss_scale(data[-1]), clip_gradient
    return update_each(rules.adamw, data[:-1], ("mean", "var", "weight32"), num_weights, each, *settings)


@operator("_multi_lamb_update", **_traits("num_tensors"))
def multi_lamb_update(
    *data: AnyTensor,
    learning_rates: Floats,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    wds: Floats,
    rescale_grad: float = 1.0,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    clip_gradient: float = -1.0,
    bias_correction: bool = True,
    step_count: Shape,
    num_tensors: int = 1,
) -> Weights:
    """Both phases of LAMB for several weights."""
    each = {"learning_rates": learning_rates, "wds": wds, "step_count": step_count}
    settings = (lower_bound, upper_bound), (beta1, beta2, epsilon), bias_correction, rescale_grad, clip_gradient
    return update_each(rules.lamb, data, ("mean", "var"), num_tensors, each, *settings)


@operator("_multi_mp_lamb_update", **_traits("num_tensors"))
def multi_mp_lamb_update(
    *data: AnyTensor,
    learning_rates: Floats,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    wds: Floats,
    rescale_grad: float = 1.0,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    clip_gradient: float = -1.0,
    bias_correction: bool = True,
    step_count: Shape,
    num_tensors: int = 1,
) -> Weights:
    """Both phases of LAMB for several weights, each on its weight32, which is updated too."""
    each = {"learning_rates": learning_rates, "wds": wds, "step_count": step_count}
    settings = (lower_bound, upper_bound), (beta1, beta2, epsilon), bias_correction, rescale_grad, clip_gradient
    return update_each(rules.lamb, data, ("mean", "var", "weight32"), num_tensors, each, *settings)


@operator("multi_lars", **rules.traits(weights_sum_sq=None, grads_sum_sq=None, wds=None))
def multi_lars(
    lrs: Tensor,
    weights_sum_sq: Tensor,
    grads_sum_sq: Tensor,
    wds: Tensor,
    *,
    eta: float,
    eps: float,
    rescale_grad: float = 1.0,
) -> Tensor:
    """Learning rates times the trust ratios of LARS. A layer whose weight or gradient is zero keeps its rate."""
    expect_float("lrs", lrs)
    expect_rank("lrs", lrs, 1)
    for name, tensor in (("weights_sum_sq", weights_sum_sq), ("grads_sum_sq", grads_sum_sq), ("wds", wds)):
        expect_shape(name, tensor, lrs.shape)
    norms = weights_sum_sq.sqrt()
    trust = eta * norms / (grads_sum_sq.sqrt() * rescale_grad + wds * norms + eps)
    return torch.where((norms > 0) & (grads_sum_sq > 0), lrs * trust, lrs)


@operator("reset_arrays", outputs=0, writes=("data",), count="num_arrays")
def reset_arrays(*data: AnyTensor, num_arrays: int) -> tuple[()]:
    """Fill the arrays with zeros."""
    if len(data) != num_arrays:
        raise ArgumentError(f"num_arrays is {num_arrays}, but {len(data)} arrays were given.")
    for array in data:
        rules.writable(array).zero_()
    return ()
