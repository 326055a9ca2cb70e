"""The arithmetic of the optimizer updates, shared by their single, multi-weight and mixed-precision forms.

A rule returns the new weight and changes only its states, which must come from `writable`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.writes import overwrite, will_write
from .attributes import Shape
from .support import expect_float, expect_shape

Rule = Callable[..., Tensor]
Rate = float | Tensor  # a tensor of one element, where the rates are already on the device


def traits(*states: str, **others: Shape | None) -> dict[str, Any]:
    """For an update that writes `states`. Those and `others` have the weight's shape, unless one is given."""
    named = {**dict.fromkeys(states), **others}
    return {"writes": states, "shapes": lambda attrs, shape: {name: own or shape for name, own in named.items()}}


def expect_dtype(name: str, tensor: Tensor, dtype: torch.dtype) -> None:
    if tensor.dtype is not dtype:
        raise ArgumentTypeError(f"{name} must be {name_of(dtype)}, got {name_of(tensor.dtype)}. Use astype().")


def check(weight: Tensor, grad: Tensor, states: dict[str, Tensor]) -> None:
    """A weight32 among the states means mixed precision, in which every state is float32."""
    expect_float("weight", weight)
    expect_shape("grad", grad, weight.shape)
    expect_dtype("grad", grad, weight.dtype)
    for name, state in states.items():
        expect_shape(name, state, weight.shape)
        expect_dtype(name, state, torch.float32 if "weight32" in states else weight.dtype)


def writable(state: Tensor) -> Tensor:
    """A state's memory, to be changed at once, unseen by torch's tape."""
    will_write(state)
    return state.data


def apply(rule: Rule, weight: Tensor, grad: Tensor, states: dict[str, Tensor], *settings: Any) -> Tensor:
    """Run a rule on checked inputs: on weight32 if that is among the states."""
    master = states.get("weight32")
    own = [writable(state) for name, state in states.items() if name != "weight32"]
    if master is None:
        return rule(weight, grad, *own, *settings)
    result = rule(master, grad.float(), *own, *settings)
    overwrite(master, result)
    return result.to(weight.dtype)


def update(rule: Rule, weight: Tensor, grad: Tensor, states: dict[str, Tensor], *settings: Any) -> Tensor:
    check(weight, grad, states)
    return apply(rule, weight, grad, states, *settings)


def update_each(
    rule: Rule,
    data: Sequence[Tensor],
    names: Sequence[str],
    count: int,
    each: Mapping[str, Sequence[Any]],
    *settings: Any,
) -> tuple[Tensor, ...]:
    """Update `count` weights, each followed in `data` by its gradient and the states called `names`.

    The rule's first settings come from `each`, which has a value for every weight.
    """
    stride = 2 + len(names)
    if count < 1 or len(data) != count * stride:
        raise ArgumentError(
            f"expected {', '.join(('weight', 'grad', *names))} for each of {count} weights, got {len(data)} arrays."
        )
    for name, values in each.items():
        if len(values) != count:
            raise ArgumentError(f"{name} must have a value for each of the {count} weights, got {len(values)}.")
    groups = [
        (data[at], data[at + 1], dict(zip(names, data[at + 2 : at + stride], strict=True)))
        for at in range(0, len(data), stride)
    ]
    for group in groups:  # a refused call changes nothing
        check(*group)
    return tuple(apply(rule, *group, *own, *settings) for group, *own in zip(groups, *each.values(), strict=True))


def prepared(grad: Tensor, rescale: float, clip: float, weight: Tensor | None = None, wd: float = 0.0) -> Tensor:
    """The gradient, scaled, with any weight decay added, and then clipped. It may be `grad` itself."""
    if rescale != 1:
        grad = grad * rescale
    if wd and weight is not None:
        grad = grad.add(weight, alpha=wd)
    return grad.clamp(-clip, clip) if clip >= 0 else grad


def add_times(target: Tensor, other: Tensor, factor: Rate) -> Tensor:
    return target.addcmul_(other, factor) if isinstance(factor, Tensor) else target.add_(other, alpha=factor)


def _average_square(average: Tensor, grad: Tensor, decay: float) -> Tensor:
    return average.mul_(decay).addcmul_(grad, grad, value=1 - decay)


def _limited(weight: Tensor, limit: float) -> Tensor:
    return weight.clamp_(-limit, limit) if limit >= 0 else weight


def _expect_step(t: int) -> None:
    if t < 1:
        raise ArgumentError(f"the step count starts at 1, got {t}.")


def sgd(weight: Tensor, grad: Tensor, lr: Rate, wd: Rate, rescale: float, clip: float) -> Tensor:
    return add_times(weight * (1 - lr * wd), prepared(grad, rescale, clip), -lr)


def sgd_momentum(
    weight: Tensor, grad: Tensor, mom: Tensor, lr: Rate, wd: Rate, momentum: float, rescale: float, clip: float
) -> Tensor:
    add_times(mom.mul_(momentum), prepared(grad, rescale, clip), -lr)
    return weight + add_times(mom, weight, -lr * wd)


def nesterov(
    weight: Tensor, grad: Tensor, mom: Tensor, lr: float, wd: float, momentum: float, rescale: float, clip: float
) -> Tensor:
    grad = prepared(grad, rescale, clip).add(weight, alpha=wd)
    mom.mul_(momentum).sub_(grad, alpha=lr)
    return weight.add(mom, alpha=momentum).sub_(grad, alpha=lr)


def mixed_nesterov(weight: Tensor, grad: Tensor, mom: Tensor, lr: float, wd: float, *settings: float) -> Tensor:
    """In mixed precision, MXNet's momentum takes its decay term from the new weight rather than the old."""
    result = nesterov(weight, grad, mom, lr, wd, *settings)
    if wd:
        mom.add_(weight - result, alpha=lr * wd)
    return result


def sign_sgd(weight: Tensor, grad: Tensor, lr: float, wd: float) -> Tensor:
    return (weight * (1 - lr * wd)).sub_(grad.sign(), alpha=lr)


def signum(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    lr: float,
    wd: float,
    momentum: float,
    rescale: float,
    clip: float,
    wd_lh: float,
) -> Tensor:
    mom.mul_(momentum).sub_(prepared(grad, rescale, clip).add(weight, alpha=wd), alpha=1 - momentum)
    return (weight * (1 - lr * wd_lh)).add_(mom.sign(), alpha=lr)


Moments = tuple[float, float, float]  # beta1, beta2 and epsilon


def _adam_root(grad: Tensor, mean: Tensor, var: Tensor, moments: Moments, correction: float = 1.0) -> Tensor:
    """Advance both moments and return the denominator of the step."""
    beta1, beta2, epsilon = moments
    mean.lerp_(grad, 1 - beta1)
    root = _average_square(var, grad, beta2).sqrt()
    return (root if correction == 1 else root.div_(math.sqrt(correction))).add_(epsilon)


def adam(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    lr: float,
    wd: float,
    moments: Moments,
    rescale: float,
    clip: float,
) -> Tensor:
    return weight.addcdiv(mean, _adam_root(prepared(grad, rescale, clip, weight, wd), mean, var, moments), value=-lr)


def loss_scale(rescale_grad: Tensor) -> Rate:
    """AdamW takes its rescale_grad as an array. One on a GPU stays there, since reading it would wait."""
    if rescale_grad.numel() != 1:
        raise ArgumentError(f"rescale_grad must hold one number, got shape {tuple(rescale_grad.shape)}.")
    return float(rescale_grad.item()) if rescale_grad.is_cpu else rescale_grad.detach().reshape(())


def adamw(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    lr: float,
    wd: float,
    eta: float,
    moments: Moments,
    rescale: Rate,
    clip: float,
) -> Tensor:
    if isinstance(rescale, Tensor):
        counts, before = rescale.isfinite() & (rescale != 0), (mean.clone(), var.clone())
        result = adamw(weight, grad * rescale, mean, var, lr, wd, eta, moments, 1.0, clip)
        for state, old in zip((mean, var), before, strict=True):
            torch.where(counts, state.detach(), old.detach(), out=state.detach())
        return result.where(counts, weight)
    if rescale == 0 or not math.isfinite(rescale):  # how a loss scaler skips a step that overflowed
        return weight.clone()
    root = _adam_root(prepared(grad, rescale, clip), mean, var, moments)
    return (weight * (1 - eta * wd)).addcdiv_(mean, root, value=-eta * lr)


def lamb_direction(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    wd: float,
    t: int,
    moments: Moments,
    bias_correction: bool,
    rescale: float,
    clip: float,
) -> Tensor:
    first = second = 1.0
    if bias_correction:
        _expect_step(t)
        first, second = 1 - moments[0] ** t, 1 - moments[1] ** t
    root = _adam_root(prepared(grad, rescale, clip), mean, var, moments, second)
    return (weight * wd).addcdiv_(mean, root, value=1 / first)


def trust_ratio(r1: Tensor, r2: Tensor, low: float, high: float) -> Tensor:
    """That of r1, the weight's norm, to r2, the direction's."""
    r1 = r1.clamp_min(low) if low >= 0 else r1
    r1 = r1.clamp_max(high) if high >= 0 else r1
    return (r1 / r2).masked_fill((r1 == 0) | (r2 == 0), 1)


def lamb_step(weight: Tensor, direction: Tensor, r1: Tensor, r2: Tensor, lr: float, low: float, high: float) -> Tensor:
    return weight.addcmul(direction, trust_ratio(r1, r2, low, high).reshape(()), value=-lr)


def lamb(
    weight: Tensor, grad: Tensor, mean: Tensor, var: Tensor, lr: float, wd: float, t: int, bounds: Any, *settings: Any
) -> Tensor:
    direction = lamb_direction(weight, grad, mean, var, wd, t, *settings)
    wide = torch.promote_types(weight.dtype, torch.float32)
    r1, r2 = (torch.linalg.vector_norm(x, dtype=wide) for x in (weight, direction))
    return lamb_step(weight, direction, r1, r2, lr, *bounds)


def rmsprop(
    weight: Tensor, grad: Tensor, n: Tensor, lr: float, gamma1: float, epsilon: float, limit: float, *preparation: float
) -> Tensor:
    rescale, clip, wd = preparation
    grad = prepared(grad, rescale, clip, weight, wd)
    return _limited(weight.addcdiv(grad, _average_square(n, grad, gamma1).add(epsilon).sqrt_(), value=-lr), limit)


def centered_rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    lr: float,
    gammas: tuple[float, float],
    epsilon: float,
    limit: float,
    *preparation: float,
) -> Tensor:
    rescale, clip, wd = preparation
    grad = prepared(grad, rescale, clip, weight, wd)
    g.lerp_(grad, 1 - gammas[0])
    root = _average_square(n, grad, gammas[0]).addcmul(g, g, value=-1).add_(epsilon).sqrt_()
    return _limited(weight + delta.mul_(gammas[1]).addcdiv_(grad, root, value=-lr), limit)


def ftml(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    lr: float,
    t: int,
    moments: Moments,
    *preparation: float,
) -> Tensor:
    _expect_step(t)
    (beta1, beta2, epsilon), (rescale, clip, wd) = moments, preparation
    grad = prepared(grad, rescale, clip, weight, wd)
    new_d = _average_square(v, grad, beta2).div(1 - beta2**t).sqrt_().add_(epsilon).div_(lr / (1 - beta1**t))
    z.lerp_(grad, 1 - beta1).addcmul_(new_d.sub(d, alpha=beta1), weight, value=-1)
    return (z / d.copy_(new_d)).neg_()


def ftrl(
    weight: Tensor, grad: Tensor, z: Tensor, n: Tensor, lr: float, lamda1: float, beta: float, *preparation: float
) -> Tensor:
    rescale, clip, wd = preparation
    grad, before = prepared(grad, rescale, clip), n.sqrt()
    root = n.addcmul_(grad, grad).sqrt()
    z.add_(grad).addcmul_(before.sub_(root).div_(lr), weight)
    # With beta = 0, a weight that has never had a gradient would be 0 / 0.
    return (
        z.clamp(-lamda1, lamda1).sub_(z).div_(root.add_(beta).div_(lr).add_(wd).clamp_min_(torch.finfo(z.dtype).tiny))
    )
