"""The handlers that step the optimizer, keep the metrics, validate, and stop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ...._core import checks
from ....metric import EvalMetric, Loss
from ._events import BatchEnd, EpochBegin, EpochEnd, EventHandler, Handlers, TrainBegin, TrainEnd, list_of
from ._metrics import Goal, Metrics, single_metrics

if TYPE_CHECKING:
    from ._estimator import Estimator


class GradientUpdateHandler(BatchEnd):
    """Steps the trainer after each batch. Pass a subclass to clip or accumulate gradients; it replaces this one."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> None:
        losses = kwargs["loss"]
        estimator.trainer.step(sum(map(len, losses if isinstance(losses, list | tuple) else [losses])))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets metrics before each epoch, and updates them after each batch: a Loss with the loss."""

    def __init__(self, metrics: Metrics, priority: float = -1000) -> None:
        self.metrics, self.priority = single_metrics("metrics", metrics), priority

    def epoch_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        for each in self.metrics:
            each.reset()

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> None:
        for each in self.metrics:
            each.update(*((0, kwargs["loss"]) if isinstance(each, Loss) else (kwargs["label"], kwargs["pred"])))


class Counting(TrainBegin, BatchEnd, EpochEnd):
    """A handler that counts the batches and epochs of one `fit`."""

    current_batch = current_epoch = 0

    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self.current_batch = self.current_epoch = 0


def optional_count(owner: object, name: str, value: int | None) -> int | None:
    return value if value is None else checks.count(owner, name, value, least=0)


def is_due(count: int, period: int | None) -> bool:
    return bool(period and count % period == 0)


class StoppingHandler(Counting):
    """Ends the training at the limit that `fit` was given, or at its own if that comes first."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch = optional_count(self, "max_epoch", max_epoch)
        self.max_batch = optional_count(self, "max_batch", max_batch)
        self.stop_training = False

    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        self.stop_training = False

    def _stop_at(self, count: int, *limits: int | None) -> bool:
        self.stop_training |= any(limit is not None and count >= limit for limit in limits)
        return self.stop_training

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> bool:
        self.current_batch += 1
        return self._stop_at(self.current_batch, self.max_batch, estimator.max_batch)

    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> bool:
        self.current_epoch += 1
        return self._stop_at(self.current_epoch, self.max_epoch, estimator.max_epoch)


class ValidationHandler(Counting):
    """Calls `eval_fn`, usually `estimator.evaluate`, every `epoch_period` epochs and every `batch_period` batches.

    `event_handlers` are passed on to it.
    """

    def __init__(
        self,
        val_data: Iterable[object],
        eval_fn: Callable[..., object],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Handlers = None,
    ) -> None:
        self.val_data, self.eval_fn, self.priority = val_data, eval_fn, priority
        self.epoch_period = optional_count(self, "epoch_period", epoch_period)
        self.batch_period = optional_count(self, "batch_period", batch_period)
        self.event_handlers = list_of(EventHandler, "event_handlers", event_handlers) or None

    def _validate(self, estimator: Estimator) -> None:
        self.eval_fn(val_data=self.val_data, batch_axis=estimator.batch_axis, event_handlers=self.event_handlers)

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> None:
        self.current_batch += 1
        if is_due(self.current_batch, self.batch_period):
            self._validate(estimator)

    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self.current_epoch += 1
        if is_due(self.current_epoch, self.epoch_period):
            self._validate(estimator)


class EarlyStoppingHandler(TrainBegin, EpochEnd, TrainEnd):
    """Ends the training once `monitor` has failed `patience` times in a row to beat its best by `min_delta`.

    The best starts at `baseline`. `mode` is "min", "max", or "auto", in which losses and errors should fall.
    """

    def __init__(
        self,
        monitor: EvalMetric,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self._goal, self.monitor = Goal(self, monitor, mode), monitor
        self.min_delta = checks.number(self, "min_delta", min_delta)
        self.patience = checks.count(self, "patience", patience, least=0)
        self.baseline = None if baseline is None else checks.number(self, "baseline", baseline)
        self._start()

    def _start(self) -> None:
        self.wait = self.stopped_epoch = self.current_epoch = 0
        self.best = self._goal.worst if self.baseline is None else self.baseline
        self.stop_training = False

    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self._start()

    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> bool:
        value = self._goal.reading()
        if value is not None and self._goal.improves(value, self.best, self.min_delta):
            self.best, self.wait = value, 0
        elif value is not None:
            self.wait += 1
            if self.wait >= self.patience:
                self.stop_training, self.stopped_epoch = True, self.current_epoch
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        if self.stop_training:
            estimator.logger.info(
                "[Epoch %d] Stopped early: %s got no better than %.4f", self.stopped_epoch, self.monitor.name, self.best
            )
