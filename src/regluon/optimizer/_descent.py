"""Gradient descent and its variants with momentum."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any, Unpack

from .. import ndarray
from ..ndarray import NDArray
from ._base import Index, Optimizer, Options, OptionsWithRate, register
from ._builtin import Batch, Builtin


class WithMomentum(Builtin):
    """A weight has a velocity if there was momentum at its first step."""

    momentum: float

    def create_state(self, index: Index, weight: NDArray) -> NDArray | None:
        return weight.zeros_like() if self.momentum else None

    def _step_mixed(self, batch: Batch) -> None:
        """MXNet had no lazy form of these updates in mixed precision."""
        super()._step_mixed(batch._replace(grads=list(map(self._dense_gradient, batch.grads))))

    def _parts(self, batch: Batch) -> Iterator[tuple[bool, Batch]]:
        """The weights that have a velocity and those that have none, if there are any."""
        moving = [state is not None for state in batch.states]
        if all(moving) or not any(moving):
            yield moving[0], batch
            return
        for wanted in (True, False):
            places = [place for place, has in enumerate(moving) if has == wanted]
            yield wanted, Batch._make([column[place] for place in places] for column in batch)


@register
class SGD(WithMomentum):
    """Gradient descent: velocity = momentum * velocity - lr * (grad + wd * weight); weight += velocity."""

    _master_last = True

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update, self.aggregate_num = self._number("momentum", momentum), lazy_update, 4

    def _step(self, batch: Batch) -> None:
        for _, part in self._parts(batch):
            self._run("sgd_step", part, lrs=part.lrs, momentum=self.momentum)


@register
class ccSGD(SGD):
    """An old name of SGD."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)


@register
class NAG(WithMomentum):
    """Gradient descent with Nesterov's momentum, which looks one step ahead along the velocity."""

    _master_last = True

    def __init__(self, momentum: float = 0.0, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.momentum = self._number("momentum", momentum)

    def _step(self, batch: Batch) -> None:
        for moving, part in self._parts(batch):
            if moving:  # MXNet updated in place, so at any precision its velocity decayed by the new weight
                shared = self.momentum, *self._scaling
                self._follow("mixed_nesterov", part, ((lr, wd, *shared) for lr, wd, _ in part.rates()))
            else:
                self._run("sgd_step", part, lrs=part.lrs, momentum=0.0)


@register
class Signum(WithMomentum):
    """Steps of size lr along the sign of the momentum. `wd` passes through the momentum, and `wd_lh` does not."""

    def __init__(
        self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Unpack[Options]
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.wd_lh = self._number("momentum", momentum), self._number("wd_lh", wd_lh)

    def _step(self, batch: Batch) -> None:
        for moving, part in self._parts(batch):
            if moving:
                shared = self.momentum, *self._scaling, self.wd_lh
                self._follow("signum", part, ((lr, wd, *shared) for lr, wd, _ in part.rates()))
            else:
                self._follow("sign_sgd", part, ((lr, wd + self.wd_lh) for lr, wd, _ in part.rates()))


@register
class DCASGD(Builtin):
    """Gradient descent that corrects for a late gradient, by lamda * grad ** 2 * (weight - previous weight)."""

    _aggregates = False

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = self._number("momentum", momentum), self._number("lamda", lamda)

    def create_state(self, index: Index, weight: NDArray) -> tuple[NDArray | None, NDArray]:
        return weight.zeros_like() if self.momentum else None, weight.copy()

    def _step(self, batch: Batch) -> None:
        rule, momentum = ("delayed", ()) if batch.states[0][0] is None else ("delayed_momentum", (self.momentum,))
        self._follow(rule, batch, ((lr, *momentum, self.lamda, *self._scaling, wd) for lr, wd, _ in batch.rates()))


@register
class SGLD(Builtin):
    """Langevin dynamics: half a step of gradient descent, plus normal noise of variance lr."""

    # The noise is a function of this, the weight and the step. So a weight's copies stay equal, and a run can resume.
    _seed: int | None = None

    def __init__(self, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)

    def _step(self, batch: Batch) -> None:
        if self._seed is None:
            self._seed = int(ndarray.random.randint(0, 2**31 - 1).asscalar())
        steps = zip(batch.indices, batch.rates(), strict=True)
        settings = [(lr, wd, zlib.crc32(f"{self._seed} {index} {t}".encode())) for index, (lr, wd, t) in steps]
        self._follow("langevin", batch, ((*own, *self._scaling) for own in settings))


@register
class Test(Optimizer):
    """For testing a store: it adds the scaled gradient to the weight."""

    __test__ = False  # for pytest

    def __init__(self, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)

    def create_state(self, index: Index, weight: NDArray) -> NDArray:
        return weight.zeros_like()

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: NDArray) -> None:
        (weight + grad * self.rescale_grad).copyto(weight).copyto(state)
