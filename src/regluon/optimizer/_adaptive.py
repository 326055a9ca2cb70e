"""Optimizers that give each element a rate of its own, from the history of its gradients."""

from __future__ import annotations

import math
from typing import Unpack

from ..ndarray import NDArray
from ._base import Index, Options, OptionsWithRate, register
from ._builtin import Batch, Builtin, zeros


class TwoStates(Builtin):
    def create_state(self, index: Index, weight: NDArray) -> tuple[NDArray, ...]:
        return zeros(weight, 2)


@register
class Adam(TwoStates):
    """Steps scaled by running means of the gradient and of its square. Decay is added to the gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = self._moments(beta1, beta2, epsilon)
        self.lazy_update = lazy_update

    def _step(self, batch: Batch) -> None:
        corrections = {t: math.sqrt(1 - self.beta2**t) / (1 - self.beta1**t) for t in set(batch.counts)}
        lrs = [lr * corrections[t] for lr, _, t in batch.rates()]
        self._run("adam_step", batch, lrs=lrs, betas=(self.beta1, self.beta2), epsilon=self.epsilon)


@register
class Adamax(TwoStates):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    def __init__(
        self, learning_rate: float = 0.002, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Unpack[Options]
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, _ = self._moments(beta1, beta2, 0)

    def _step(self, batch: Batch) -> None:
        shared = self.beta1, self.beta2, *self._scaling
        self._follow("adamax", batch, ((lr / (1 - self.beta1**t), *shared, wd) for lr, wd, t in batch.rates()))


@register
class Nadam(TwoStates):
    """Adam with Nesterov's momentum, which rises from beta1 / 2 towards beta1 at a pace set by `schedule_decay`."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = self._moments(beta1, beta2, epsilon)
        self.schedule_decay = self._number("schedule_decay", schedule_decay)
        self.m_schedule = 1.0  # the product of the momenta so far, which MXNet took over all weights together

    def _step(self, batch: Batch) -> None:
        settings = []
        for lr, wd, t in batch.rates():
            now, ahead = (self.beta1 * (1 - 0.96 ** (step * self.schedule_decay) / 2) for step in (t, t + 1))
            self.m_schedule *= now
            rates = lr * (1 - now) / (1 - self.m_schedule), lr * ahead / (1 - self.m_schedule * ahead)
            settings.append((rates, t, (self.beta1, self.beta2, self.epsilon), *self._scaling, wd))
        self._follow("nadam", batch, settings)


@register
class AdaGrad(Builtin):
    """Divides each element's gradient by the root of the sum of its squares so far."""

    def __init__(self, eps: float = 1e-7, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = self._number("eps", eps)

    def create_state(self, index: Index, weight: NDArray) -> NDArray:
        return weight.zeros_like()

    def _step(self, batch: Batch) -> None:
        self._follow("adagrad", batch, ((lr, wd, self.float_stable_eps, *self._scaling) for lr, wd, _ in batch.rates()))


@register
class AdaDelta(TwoStates):
    """Scales the gradient by the ratio of recent steps to recent gradients. The learning rate plays no part."""

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = self._number("rho", rho, 0, 1), self._number("epsilon", epsilon)

    def _step(self, batch: Batch) -> None:
        self._follow("adadelta", batch, ((wd, self.rho, self.epsilon, *self._scaling) for wd in batch.wds))


@register
class RMSProp(Builtin):
    """Divides the gradient by its root mean square, which fades by `gamma1`.

    With `centered`, it divides by the standard deviation instead, and the steps have momentum `gamma2`.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2 = self._number("gamma1", gamma1, 0, 1), self._number("gamma2", gamma2)
        self.epsilon, self.centered = self._number("epsilon", epsilon), centered
        self.clip_weights = None if clip_weights is None else self._number("clip_weights", clip_weights)

    def create_state(self, index: Index, weight: NDArray) -> tuple[NDArray, ...]:
        return zeros(weight, 3 if self.centered else 1)

    def _step(self, batch: Batch) -> None:
        rule, gammas = ("centered_rmsprop", (self.gamma1, self.gamma2)) if self.centered else ("rmsprop", self.gamma1)
        shared = gammas, self.epsilon, self.clip_weights or -1.0, *self._scaling
        self._follow(rule, batch, ((lr, *shared, wd) for lr, wd, _ in batch.rates()))


@register
class Ftrl(TwoStates):
    """Proximal Follow the Regularized Leader. The L1 penalty `lamda1` sets weights to exactly zero."""

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Unpack[Options]
    ) -> None:
        super().__init__(**kwargs)
        # As in MXNet, this rate does not replace a schedule's base_lr.
        self.lr = self._number("learning_rate", learning_rate)
        self.lamda1, self.beta = self._number("lamda1", lamda1), self._number("beta", beta)

    def _step(self, batch: Batch) -> None:
        self._follow("ftrl", batch, ((lr, self.lamda1, self.beta, *self._scaling, wd) for lr, wd, _ in batch.rates()))


@register
class FTML(Builtin):
    """Follow the Moving Leader, in which recent gradients count for more than old ones."""

    def __init__(
        self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Unpack[OptionsWithRate]
    ) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = self._moments(beta1, beta2, epsilon)

    def create_state(self, index: Index, weight: NDArray) -> tuple[NDArray, ...]:
        return zeros(weight, 3)

    def _step(self, batch: Batch) -> None:
        moments = self.beta1, self.beta2, self.epsilon
        self._follow("ftml", batch, ((lr, t, moments, *self._scaling, wd) for lr, wd, t in batch.rates()))
