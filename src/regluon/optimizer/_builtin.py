"""SGD and Adam."""

from __future__ import annotations

import math
from typing import Any

from .._core.errors import ArgumentError
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _dispatch
from ._base import Optimizer, register


class _AllAtOnce(Optimizer):
    """An optimizer whose `_step` updates any number of weights with one operator."""

    def _step(self, indices: list[Any], weights: list[NDArray], grads: list[NDArray], states: list[Any]) -> None:
        raise NotImplementedError

    def update(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        if grad.shape != weight.shape:
            raise ArgumentError(f"A weight of shape {weight.shape} cannot take a gradient of shape {grad.shape}.")
        self._step([index], [weight], [grad], [state])

    def _update_all(self, indices: list[Any], weights: list[NDArray], grads: list[NDArray], states: list[Any]) -> None:
        kind = type(self)
        own = kind.update is _AllAtOnce.update and kind.update_multi_precision is Optimizer.update_multi_precision
        fitting = all(weight._data.shape == grad._data.shape for weight, grad in zip(weights, grads, strict=True))
        if own and fitting and not (self.multi_precision and any(map(self._needs_master, weights))):
            self._step(indices, weights, grads, states)
        else:
            super()._update_all(indices, weights, grads, states)

    def _run(self, name: str, arrays: list[NDArray], indices: list[Any], **attrs: Any) -> None:
        attrs |= {"wds": self._get_wds(indices), "rescale_grad": self.rescale_grad}
        _dispatch.invoke(OPERATORS[name], arrays, attrs | {"clip_gradient": self.clip_gradient or -1.0})


@register
class SGD(_AllAtOnce):
    """Gradient descent: velocity = momentum * velocity - lr * (grad + wd * weight); weight += velocity."""

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update

    def create_state(self, index: Any, weight: NDArray) -> NDArray | None:
        return weight.zeros_like() if self.momentum else None

    def _step(self, indices: list[Any], weights: list[NDArray], grads: list[NDArray], states: list[Any]) -> None:
        moving = [state is not None for state in states]
        if any(moving) and not all(moving):  # momentum was switched on after some weights' first step
            Optimizer._update_all(self, indices, weights, grads, states)
            return
        self._update_count(indices)
        arrays = weights + grads + (states if moving[0] else [])
        self._run("sgd_step", arrays, indices, lrs=self._get_lrs(indices), momentum=self.momentum)


@register
class Adam(_AllAtOnce):
    """Steps scaled by running means of the gradient and of its square. Decay is added to the gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray, NDArray]:
        return weight.zeros_like(), weight.zeros_like()

    def _step(self, indices: list[Any], weights: list[NDArray], grads: list[NDArray], states: list[Any]) -> None:
        self._update_count(indices)
        steps = [self._index_update_count[index] for index in indices]
        corrections = {step: math.sqrt(1 - self.beta2**step) / (1 - self.beta1**step) for step in set(steps)}
        lrs = [lr * corrections[step] for lr, step in zip(self._get_lrs(indices), steps, strict=True)]
        arrays = weights + grads + [state[0] for state in states] + [state[1] for state in states]
        self._run("adam_step", arrays, indices, lrs=lrs, betas=(self.beta1, self.beta2), epsilon=self.epsilon)
