"""Updates of one weight by Adam and its descendants. They follow the conventions of updates.py."""

import torch
from torch import Tensor

from . import update_rules as rules
from .registry import AnyTensor, operator
from .support import expect_float, expect_shape
from .update_rules import traits, update


@operator("adam_update", **traits("mean", "var", grad=None))
def adam_update(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    """A step of Adam. The caller folds the bias correction into lr."""
    settings = lr, wd, (beta1, beta2, epsilon), rescale_grad, clip_gradient
    return update(rules.adam, weight, grad, {"mean": mean, "var": var}, *settings)


@operator("_adamw_update", **traits("mean", "var", grad=None, rescale_grad=(1,)))
def adamw_update(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rescale_grad: AnyTensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    eta: float,
    clip_gradient: float = -1.0,
) -> Tensor:
    """A step of Adam with decoupled weight decay, times eta. Skipped if rescale_grad is 0 or not finite."""
    settings = lr, wd, eta, (beta1, beta2, epsilon), rules.loss_scale(rescale_grad), clip_gradient
    return update(rules.adamw, weight, grad, {"mean": mean, "var": var}, *settings)


@operator("_mp_adamw_update", **traits("mean", "var", "weight32", grad=None, rescale_grad=(1,)))
def mp_adamw_update(
    weight: Tensor,
    grad: Tensor,
    mean: AnyTensor,
    var: AnyTensor,
    weight32: AnyTensor,
    rescale_grad: AnyTensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    eta: float,
    clip_gradient: float = -1.0,
) -> Tensor:
    """adamw_update on weight32, a float32 copy of the weight, which is updated too."""
    settings = lr, wd, eta, (beta1, beta2, epsilon), rules.loss_scale(rescale_grad), clip_gradient
    return update(rules.adamw, weight, grad, {"mean": mean, "var": var, "weight32": weight32}, *settings)


@operator("lamb_update_phase1", **traits("mean", "var", grad=None))
def lamb_update_phase1(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: int,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """The direction of LAMB's step number t."""
    settings = wd, t, (beta1, beta2, epsilon), bias_correction, rescale_grad, clip_gradient
    return update(rules.lamb_direction, weight, grad, {"mean": mean, "var": var}, *settings)


@operator("mp_lamb_update_phase1", **traits("mean", "var", grad=None, weight32=None), dtypes=[torch.float32])
def mp_lamb_update_phase1(
    weight: Tensor,
    grad: Tensor,
    mean: AnyTensor,
    var: AnyTensor,
    weight32: AnyTensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: int,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """lamb_update_phase1 on weight32, a float32 copy of the weight. The result is float32."""
    rules.check(weight, grad, {"mean": mean, "var": var, "weight32": weight32})
    settings = wd, t, (beta1, beta2, epsilon), bias_correction, rescale_grad, clip_gradient
    return rules.apply(rules.lamb_direction, weight32, grad.float(), {"mean": mean, "var": var}, *settings)


def _lamb_step(weight: Tensor, g: Tensor, r1: Tensor, r2: Tensor, *settings: float) -> Tensor:
    expect_float("weight", weight)
    for name, tensor, shape in (("g", g, weight.shape), ("r1", r1, (1,)), ("r2", r2, (1,))):
        expect_shape(name, tensor, shape)
    return rules.lamb_step(weight, g, r1, r2, *settings)


@operator("lamb_update_phase2", **traits(g=None, r1=(1,), r2=(1,)))
def lamb_update_phase2(
    weight: Tensor,
    g: Tensor,
    r1: Tensor,
    r2: Tensor,
    *,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
) -> Tensor:
    """LAMB's step along g, scaled by the weight's norm r1 over g's norm r2. Bounds apply to r1 unless negative."""
    return _lamb_step(weight, g, r1, r2, lr, lower_bound, upper_bound)


@operator(
    "mp_lamb_update_phase2", **traits(g=None, r1=(1,), r2=(1,), weight32=None), dtypes=lambda attrs, inputs: inputs[:1]
)
def mp_lamb_update_phase2(
    weight: AnyTensor,
    g: Tensor,
    r1: Tensor,
    r2: Tensor,
    weight32: Tensor,
    *,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
) -> Tensor:
    """lamb_update_phase2 from weight32, in weight's dtype. Unlike the other mp updates, it leaves weight32 as it is."""
    expect_shape("weight32", weight32, weight.shape)
    rules.expect_dtype("weight32", weight32, torch.float32)
    return _lamb_step(weight32, g, r1, r2, lr, lower_bound, upper_bound).to(weight.dtype)
