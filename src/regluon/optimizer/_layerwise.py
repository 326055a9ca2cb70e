"""Optimizers for large batches, which scale each weight's step by its norm."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from .._core import checks
from ..ndarray import NDArray
from ._adaptive import TwoStates
from ._base import Index, Options, OptionsWithRate, register
from ._builtin import Batch
from ._descent import WithMomentum

_WARMUP_POWERS = {"linear": 1.0, "power2": 2.0, "sqrt": 0.5}

_STRATEGIES = (*_WARMUP_POWERS, "lars", "none")


class _Layerwise(WithMomentum):
    _aggregates = False

    def _descend(self, batch: Batch, momentum: float, ratio: Callable[[Index], tuple[object, ...]]) -> None:
        for moving, part in self._parts(batch):
            rule, own = ("layerwise_momentum", (momentum,)) if moving else ("layerwise", ())
            steps = zip(part.lrs, part.wds, map(ratio, part.indices), strict=True)
            self._follow(rule, part, ((*step, *own, *self._scaling) for step in steps))


@register
class LARS(_Layerwise):
    """SGD at the rate lr * eta * |weight| / (|grad| + wd * |weight| + eps).

    Weights that `param_idx2name` calls a bias, gamma or beta keep the plain rate. `momentum_correction` scales the
    velocity when the rate changes.
    """

    _master_last, _decaying = True, ("_weight",)

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Unpack[OptionsWithRate],
    ) -> None:
        super().__init__(**kwargs)
        self.momentum, self.momentum_correction = self._number("momentum", momentum), momentum_correction
        self.eta, self.eps = self._number("eta", eta), self._number("eps", eps)
        self.lazy_update, self.aggregate_num = lazy_update, 4
        self.last_lr: float | None = None
        self.cur_lr: float | None = None

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        # From one group of `aggregate_num` weights to the next, as in MXNet: only a step's first sees a change.
        rate = self.learning_rate
        self.last_lr, self.cur_lr = rate if self.cur_lr is None else self.cur_lr, rate
        return [rate * multiplier for multiplier in self._multipliers(indices, "lr_mult")]

    def _ratio(self, index: Index) -> tuple[object, ...]:
        plain = str(self.idx2name.get(index, index)).endswith(("bias", "gamma", "beta"))
        return () if plain else ("lars", self.eta, self.eps)

    def _step(self, batch: Batch) -> None:
        change = (self.cur_lr or 0) / self.last_lr if self.momentum_correction and self.last_lr else 1
        self._descend(batch, self.momentum * change, self._ratio)


@register
class LBSGD(_Layerwise):
    """SGD on the mean of every `batch_scale` gradients, at a rate that grows by that factor over `warmup_epochs`.

    `warmup_strategy` is the curve: "linear", "power2", "sqrt", or "none" for a jump at the end.
    With "lars" the rate follows the norms instead.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(multi_precision=multi_precision, **kwargs)
        self.momentum, self.num_epochs = self._number("momentum", momentum), num_epochs
        self.warmup_strategy = checks.choice_or(self, "warmup_strategy", warmup_strategy, _STRATEGIES, "none")
        self.warmup_epochs = self._number("warmup_epochs", warmup_epochs, 0)
        self.batch_scale = checks.count(self, "batch_scale", batch_scale)
        self.updates_per_epoch = self._number("updates_per_epoch", updates_per_epoch, 0)
        self.init_updates = self._number("begin_epoch", begin_epoch, 0) * updates_per_epoch
        self.cumgrads: dict[Any, dict[str, Any]] = {}

    def _count_step(self, indices: Sequence[Index]) -> tuple[list[float], list[float]]:
        # This one optimizer of MXNet's read the schedule before it counted the step.
        rates = list(map(self._get_lr, indices)), list(map(self._get_wd, indices))
        self._update_count(indices)
        return rates

    def _get_lbmult(self, nup: int) -> float:
        length = self.warmup_epochs * self.updates_per_epoch
        if nup >= length:
            return float(self.batch_scale)
        if self.warmup_strategy == "none":
            return 1.0
        return 1 + (self.batch_scale - 1) * (nup / length) ** _WARMUP_POWERS[self.warmup_strategy]

    def _step(self, batch: Batch) -> None:
        by_norm = self.warmup_strategy == "lars"
        for index, weight, grad, state, lr, wd, count in zip(*batch, strict=True):
            key = (index, self._device_id) if self._device_id else index
            pile = self.cumgrads.setdefault(key, {"cum_grad": 0, "num_cums": self.init_updates})
            earlier = pile["cum_grad"]
            pile["cum_grad"] = grad + (earlier.as_in_context(grad.context) if isinstance(earlier, NDArray) else earlier)
            pile["num_cums"] += 1
            if pile["num_cums"] % self.batch_scale == 0:
                mean, pile["cum_grad"] = pile["cum_grad"] / self.batch_scale, 0
                rate = lr if by_norm else lr * self._get_lbmult(pile["num_cums"])
                one = Batch([index], [weight], [mean], [state], [rate], [wd], [count])
                self._descend(one, self.momentum, lambda _: ("large_batch",) if by_norm else ())


@register
class LAMB(TwoStates):
    """Adam's direction plus decay, scaled to lr times the weight's norm. The two bounds limit that norm."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = self._moments(beta1, beta2, epsilon)
        self.lower_bound = None if lower_bound is None else self._number("lower_bound", lower_bound)
        self.upper_bound = None if upper_bound is None else self._number("upper_bound", upper_bound)
        self.bias_correction, self.aggregate_num = bias_correction, 45

    def _update_all(
        self,
        indices: list[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        singly: bool = False,
    ) -> None:
        super()._update_all(indices, weights, grads, states, singly=True)  # each weight reads the schedule by itself

    def _step(self, batch: Batch) -> None:
        bounds = self.lower_bound or -1.0, self.upper_bound or -1.0
        shared = bounds, (self.beta1, self.beta2, self.epsilon), self.bias_correction, *self._scaling
        self._follow("lamb", batch, ((*own, *shared) for own in batch.rates()))
