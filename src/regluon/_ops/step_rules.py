"""The arithmetic of the optimizers that have no public update operator. Each rule changes the weight in place."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .update_rules import Moments, Rate, add_times, prepared, sgd, sgd_momentum


def _norm(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dtype=torch.promote_types(x.dtype, torch.float32))


def _decay(weight: Tensor, rate: float) -> Tensor:
    return weight.mul_(1 - rate) if rate else weight


def adagrad(
    weight: Tensor, grad: Tensor, history: Tensor, lr: float, wd: float, epsilon: float, rescale: float, clip: float
) -> Tensor:
    grad = prepared(grad, rescale, clip)
    return _decay(weight, lr * wd).addcdiv_(grad, history.addcmul_(grad, grad).add(epsilon).sqrt_(), value=-lr)


def group_adagrad(
    weight: Tensor, grad: Tensor, history: Tensor, lr: float, epsilon: float, rescale: float, clip: float
) -> Tensor:
    grad = prepared(grad, rescale, clip)
    return weight.addcdiv_(grad, history.add_(grad.square().mean(1, keepdim=True)).add(epsilon).sqrt_(), value=-lr)


def adadelta(
    weight: Tensor, grad: Tensor, grads: Tensor, moves: Tensor, wd: float, rho: float, epsilon: float, *scaling: float
) -> Tensor:
    """`grads` and `moves` are running means of squares."""
    grad = prepared(grad, scaling[0], scaling[1])
    grads.mul_(rho).addcmul_(grad, grad, value=1 - rho)
    move = moves.add(epsilon).div_(grads.add(epsilon)).sqrt_().mul_(grad)
    moves.mul_(rho).addcmul_(move, move, value=1 - rho)
    return _decay(weight, wd).sub_(move)


def adamax(
    weight: Tensor, grad: Tensor, mean: Tensor, peak: Tensor, lr: float, beta1: float, beta2: float, *preparation: float
) -> Tensor:
    rescale, clip, wd = preparation
    grad = prepared(grad, rescale, clip, weight, wd)
    torch.maximum(peak.mul_(beta2), grad.abs(), out=peak)
    # An element that has never had a gradient would be 0 / 0.
    return weight.addcdiv_(mean.lerp_(grad, 1 - beta1), peak.masked_fill(peak == 0, 1), value=-lr)


def nadam(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rates: tuple[Rate, Rate],
    t: int,
    moments: Moments,
    *preparation: float,
) -> Tensor:
    """`rates` are those of the gradient and of its mean, with their bias corrections."""
    (beta1, beta2, epsilon), (rescale, clip, wd) = moments, preparation
    grad = prepared(grad, rescale, clip, weight, wd)
    root = var.mul_(beta2).addcmul_(grad, grad, value=1 - beta2).div(1 - beta2**t).sqrt_().add_(epsilon)
    direction = add_times(mean.lerp_(grad, 1 - beta1) * rates[1], grad, rates[0])
    return weight.addcdiv_(direction, root, value=-1)


def _compensated(weight: Tensor, grad: Tensor, previous: Tensor, lamda: float, *preparation: float) -> Tensor:
    rescale, clip, wd = preparation
    grad = prepared(grad, rescale, clip)
    direction = (weight - previous).mul_(grad).mul_(grad).mul_(lamda).add_(grad).add_(weight, alpha=wd)
    previous.copy_(weight)
    return direction


def delayed(weight: Tensor, grad: Tensor, previous: Tensor, lr: float, *settings: float) -> Tensor:
    return weight.sub_(_compensated(weight, grad, previous, *settings), alpha=lr)


def delayed_momentum(
    weight: Tensor, grad: Tensor, mom: Tensor, previous: Tensor, lr: float, momentum: float, *settings: float
) -> Tensor:
    return weight.add_(mom.mul_(momentum).sub_(_compensated(weight, grad, previous, *settings), alpha=lr))


def langevin(weight: Tensor, grad: Tensor, lr: float, wd: float, seed: int, rescale: float, clip: float) -> Tensor:
    noise = torch.empty_like(weight).normal_(
        0, math.sqrt(lr), generator=torch.Generator(weight.device).manual_seed(seed)
    )
    return _decay(weight, lr * wd / 2).sub_(prepared(grad, rescale, clip), alpha=lr / 2).add_(noise)


def _lars_ratio(size: Tensor, slope: Tensor, wd: float, rescale: float, eta: float, epsilon: float) -> Tensor:
    slope = slope * abs(rescale)
    return (eta * size / (slope + wd * size + epsilon)).masked_fill((size == 0) | (slope == 0), 1)


def _large_batch_ratio(size: Tensor, slope: Tensor, wd: float, rescale: float) -> Tensor:
    size = size.square()
    return (size / (slope.square() + wd * size + 1e-18)).sqrt_().clamp_(0.01, 100)


# Each takes the norms of a weight and of its gradient.
RATIOS: dict[str, Callable[..., Tensor]] = {"lars": _lars_ratio, "large_batch": _large_batch_ratio}


def _layer_rate(weight: Tensor, grad: Tensor, lr: float, wd: float, rescale: float, ratio: tuple) -> float | Tensor:
    return lr * RATIOS[ratio[0]](_norm(weight), _norm(grad), wd, rescale, *ratio[1:]) if ratio else lr


def layerwise(weight: Tensor, grad: Tensor, lr: float, wd: float, ratio: tuple, rescale: float, clip: float) -> Tensor:
    """Gradient descent at a rate that follows the norms. `ratio` names the formula and holds its constants."""
    return sgd(weight, grad, _layer_rate(weight, grad, lr, wd, rescale, ratio), wd, rescale, clip)


def layerwise_momentum(
    weight: Tensor, grad: Tensor, mom: Tensor, lr: float, wd: float, ratio: tuple, momentum: float, *scaling: float
) -> Tensor:
    rate = _layer_rate(weight, grad, lr, wd, scaling[0], ratio)
    return sgd_momentum(weight, grad, mom, rate, wd, momentum, *scaling)
