"""Callbacks for `fit`: checkpoints after an epoch, and progress after a batch. The logs are in MXNet's formats."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable

from ._core import checks
from ._formats.files import Path
from .metric import EvalMetric
from .module import BucketingModule, Module
from .module._checkpoints import Arrays, save_checkpoint
from .module._events import BatchEndParam, LogValidationMetricsCallback, plain_score
from .symbol import Symbol

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    period = max(1, int(period))

    def after_epoch(
        iter_no: int, sym: Symbol | None = None, arg: Arrays | None = None, aux: Arrays | None = None
    ) -> None:
        finished = iter_no + 1
        if not finished % period:
            save(finished, sym, arg, aux)

    return after_epoch


def do_checkpoint(prefix: Path, period: int = 1) -> Callable[..., None]:
    """An `epoch_end_callback` that saves the graph and the weights every `period` epochs."""
    return _every(period, lambda epoch, *model: save_checkpoint(prefix, epoch, *model))


def module_checkpoint(
    mod: Module | BucketingModule, prefix: Path, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Like `do_checkpoint`, through the module, which can save its optimizer's states as well."""
    options: dict[str, bool] = {"save_optimizer_states": True} if save_optimizer_states else {}
    return _every(period, lambda epoch, *_: mod.save_checkpoint(prefix, epoch, **options))


def _readings(metric: EvalMetric | None, restart: bool) -> list[tuple[str, float]]:
    if metric is None:
        return []
    values = [(name, plain_score(value)) for name, value in metric.get_name_value()]
    if restart:
        metric.reset_local()
    return values


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """A `batch_end_callback` that logs the metric every `period` batches; with `auto_reset`, over those alone."""
    checks.count("log_train_metric", "period", period)

    def after_batch(param: BatchEndParam) -> None:
        if param.nbatch % period:
            return
        for name, value in _readings(param.eval_metric, auto_reset):
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)

    return after_batch


class Speedometer:
    """Logs the speed and the metric every `frequent` batches. With `auto_reset` the metric covers those alone."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = (
            batch_size,
            checks.count(self, "frequent", frequent),
            auto_reset,
        )
        self.init, self.tic, self.last_count = False, 0.0, 0
        self._count_at_tic = 0

    def __call__(self, param: BatchEndParam) -> None:
        count = param.nbatch
        under_way = self.init and count >= self.last_count  # or else an epoch has begun
        self.init, self.last_count = True, count
        if under_way and count % self.frequent:
            return
        if under_way:
            self._report(param, (count - self._count_at_tic or self.frequent) * self.batch_size)
        self.tic, self._count_at_tic = time.time(), count

    def _report(self, param: BatchEndParam, samples: int) -> None:
        seconds = time.time() - self.tic
        speed = f"Speed: {samples / seconds if seconds > 0 else math.inf:.2f} samples/sec"
        if param.eval_metric is None:
            logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, param.nbatch, speed)
            return
        first = param.nbatch - self.frequent if self.auto_reset else 0
        scores = "".join(f"\t{name}={value:f}" for name, value in _readings(param.eval_metric, self.auto_reset))
        logging.info("Epoch[%d] Batch [%d-%d]\t%s%s", param.epoch, first, param.nbatch, speed, scores)


class ProgressBar:
    """Logs a bar of `length` characters that fills over `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = checks.number(self, "total", total, least=1), checks.count(self, "length", length)

    def __call__(self, param: BatchEndParam) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))
