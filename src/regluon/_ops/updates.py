"""Optimizer updates of one weight. Each returns the new weight and changes its states in place.

A negative clip_gradient or clip_weights means no clipping. lazy_update only ever concerned sparse gradients.
"""

from torch import Tensor

from .._core.errors import ArgumentError
from . import update_rules as rules
from .registry import AnyTensor, operator
from .support import expect_rank
from .update_rules import traits, update


@operator("sgd_update", **traits(grad=None))
def sgd_update(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    """A step of gradient descent with weight decay."""
    return update(rules.sgd, weight, grad, {}, lr, wd, rescale_grad, clip_gradient)


@operator("mp_sgd_update", **traits("weight32", grad=None))
def mp_sgd_update(
    weight: Tensor,
    grad: Tensor,
    weight32: AnyTensor,
    *,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    """sgd_update on weight32, a float32 copy of the weight, which is updated too."""
    return update(rules.sgd, weight, grad, {"weight32": weight32}, lr, wd, rescale_grad, clip_gradient)


@operator("sgd_mom_update", **traits("mom", grad=None))
def sgd_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    """A step of gradient descent with momentum."""
    return update(rules.sgd_momentum, weight, grad, {"mom": mom}, lr, wd, momentum, rescale_grad, clip_gradient)


@operator("mp_sgd_mom_update", **traits("mom", "weight32", grad=None))
def mp_sgd_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: AnyTensor,
    weight32: AnyTensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    """sgd_mom_update on weight32, a float32 copy of the weight, which is updated too."""
    return update(
        rules.sgd_momentum,
        weight,
        grad,
        {"mom": mom, "weight32": weight32},
        lr,
        wd,
        momentum,
        rescale_grad,
        clip_gradient,
    )


@operator("nag_mom_update", **traits("mom", grad=None))
def nag_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """A step of gradient descent with Nesterov's momentum."""
    return update(rules.nesterov, weight, grad, {"mom": mom}, lr, wd, momentum, rescale_grad, clip_gradient)


@operator("mp_nag_mom_update", **traits("mom", "weight32", grad=None))
def mp_nag_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: AnyTensor,
    weight32: AnyTensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """nag_mom_update on weight32, a float32 copy of the weight, which is updated too."""
    return update(
        rules.mixed_nesterov,
        weight,
        grad,
        {"mom": mom, "weight32": weight32},
        lr,
        wd,
        momentum,
        rescale_grad,
        clip_gradient,
    )


@operator("signsgd_update", **traits(grad=None))
def signsgd_update(
    weight: Tensor, grad: Tensor, *, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0
) -> Tensor:
    """A step of lr against the gradient's sign, which scaling and clipping leave as it is."""
    return update(rules.sign_sgd, weight, grad, {}, lr, wd)


@operator("signum_update", **traits("mom", grad=None))
def signum_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
) -> Tensor:
    """A step of lr along the momentum's sign. wd passes through the momentum, and wd_lh does not."""
    return update(rules.signum, weight, grad, {"mom": mom}, lr, wd, momentum, rescale_grad, clip_gradient, wd_lh)


@operator("rmsprop_update", **traits("n", grad=None))
def rmsprop_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> Tensor:
    """A step of RMSProp, as Tieleman and Hinton give it."""
    return update(
        rules.rmsprop, weight, grad, {"n": n}, lr, gamma1, epsilon, clip_weights, rescale_grad, clip_gradient, wd
    )


@operator("rmspropalex_update", **traits("n", "g", "delta", grad=None))
def rmspropalex_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> Tensor:
    """A step of centred RMSProp with momentum gamma2, as Graves gives it."""
    settings = lr, (gamma1, gamma2), epsilon, clip_weights, rescale_grad, clip_gradient, wd
    return update(rules.centered_rmsprop, weight, grad, {"n": n, "g": g, "delta": delta}, *settings)


@operator("ftml_update", **traits("d", "v", "z", grad=None))
def ftml_update(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: int,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1.0,
) -> Tensor:
    """Step number t of Follow the Moving Leader."""
    settings = lr, t, (beta1, beta2, epsilon), rescale_grad, clip_grad, wd
    return update(rules.ftml, weight, grad, {"d": d, "v": v, "z": z}, *settings)


@operator("ftrl_update", **traits("z", "n", grad=None))
def ftrl_update(
    weight: Tensor,
    grad: Tensor,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """A step of proximal Follow the Regularized Leader, with L1 penalty lamda1."""
    return update(rules.ftrl, weight, grad, {"z": z, "n": n}, lr, lamda1, beta, rescale_grad, clip_gradient, wd)


@operator(
    "_contrib_group_adagrad_update",
    writes=("history",),
    shapes=lambda attrs, shape: {"grad": shape, "history": (shape[0], 1)},
)
def group_adagrad_update(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-5,
) -> Tensor:
    """A step of AdaGrad with one rate for each row of a matrix."""
    expect_rank("weight", weight, 2)
    rules.check(weight, grad, {})
    if history.shape not in ((len(weight), 1), (len(weight),)):
        raise ArgumentError(f"history must have shape {(len(weight), 1)}, got {tuple(history.shape)}.")
    grad = rules.prepared(grad, rescale_grad, clip_gradient)
    total = rules.writable(history).add_(grad.square().mean(1).reshape(history.shape))
    return weight.addcdiv(grad, total.add(epsilon).sqrt_().reshape(-1, 1), value=-lr)
