"""Learning rates that change with the number of updates. Pass one to an optimizer as `lr_scheduler`."""

from __future__ import annotations

import bisect
import itertools
import logging
import math
from collections.abc import Sequence

from ._core import checks
from ._core.errors import UnsupportedError, UsageError

__all__ = ["LRScheduler", "FactorScheduler", "MultiFactorScheduler", "PolyScheduler", "CosineScheduler"]


class LRScheduler:
    """The base of schedules. A subclass defines `__call__(num_update)`, which returns the rate.

    For the first `warmup_steps` updates the rate rises from `warmup_begin_lr` towards `base_lr` ("linear"), or stays
    at `warmup_begin_lr` ("constant").
    """

    def __init__(
        self, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0, warmup_mode: str = "linear"
    ) -> None:
        self.base_lr = self.warmup_final_lr = checks.number(self, "base_lr", base_lr)
        self.warmup_steps = checks.count(self, "warmup_steps", warmup_steps, least=0)
        self.warmup_begin_lr = checks.number(self, "warmup_begin_lr", warmup_begin_lr)
        self.warmup_mode = checks.choice(self, "warmup_mode", warmup_mode, ("linear", "constant"))
        if warmup_begin_lr > base_lr:
            raise UsageError(f"{type(self).__name__}: warmup_begin_lr ({warmup_begin_lr}) exceeds base_lr ({base_lr}).")

    def get_warmup_lr(self, num_update: int) -> float:
        """The rate of an update that belongs to the warm-up."""
        if num_update >= self.warmup_steps:
            raise UsageError(f"Update {num_update} comes after the warm-up, which has {self.warmup_steps} steps.")
        rise = self.warmup_final_lr - self.warmup_begin_lr if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + rise * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        raise UnsupportedError(f"{type(self).__name__} must define __call__(num_update).")


def _shrinking(owner: LRScheduler, factor: float) -> float:
    if checks.number(owner, "factor", factor) > 1:
        raise UsageError(f"{type(owner).__name__}: factor must be at most 1, so that the rate falls; got {factor}.")
    return factor


def _lower(schedule: LRScheduler, rate: float, num_update: int) -> None:
    if rate != schedule.base_lr:
        logging.info("From update %d on, the learning rate is %.5e", num_update, rate)
    schedule.base_lr = rate


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`. It never goes back."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.step, self.factor = checks.number(self, "step", step, least=1), _shrinking(self, factor)
        self.stop_factor_lr = checks.number(self, "stop_factor_lr", stop_factor_lr)
        self.count = 0  # the update after which the rate last fell

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        falls = math.ceil((num_update - self.count) / self.step) - 1
        if falls > 0:
            self.count += falls * self.step
            _lower(self, max(self.base_lr * self.factor**falls, self.stop_factor_lr), num_update)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the updates listed in `step`. It never goes back."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        marks = [checks.number(self, "each step", at, least=1) for at in step] if hasattr(step, "__iter__") else []
        if not marks or any(early >= late for early, late in itertools.pairwise(marks)):
            raise UsageError(f"{type(self).__name__}: step must be a list of increasing numbers, got {step!r}.")
        self.step, self.factor = marks, _shrinking(self, factor)
        self.cur_step_ind = self.count = 0  # how many of the steps have passed, and the last of those

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        passed = bisect.bisect_left(self.step, num_update)
        if passed > self.cur_step_ind:
            _lower(self, self.base_lr * self.factor ** (passed - self.cur_step_ind), num_update)
            self.cur_step_ind, self.count = passed, self.step[passed - 1]
        return self.base_lr


class _Glide(LRScheduler):
    """A curve from the constructor's `base_lr`, at the end of the warm-up, to `final_lr` at `max_update`."""

    def _span(self, max_update: int, final_lr: float) -> None:
        self.max_update = checks.count(self, "max_update", max_update)
        self.final_lr = checks.number(self, "final_lr", final_lr)
        self.base_lr_orig, self.max_steps = self.base_lr, self.max_update - self.warmup_steps

    def _height(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        progress = (num_update - self.warmup_steps) / self.max_steps if num_update < self.max_update else 1.0
        self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * self._height(progress)
        return self.base_lr


class PolyScheduler(_Glide):
    """Falls from `base_lr` to `final_lr` at `max_update`, as (1 - progress) ** pwr."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self._span(max_update, final_lr)
        self.power = checks.usual(self, "pwr", pwr, 0)

    def _height(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Glide):
    """Falls from `base_lr` to `final_lr` at `max_update`, along half a period of the cosine."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self._span(max_update, final_lr)

    def _height(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
