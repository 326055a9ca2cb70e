"""The handler that reports progress."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

from ...._core import checks
from ...._core.errors import ArgumentError
from ._events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, TrainBegin, TrainEnd
from ._metrics import Metrics, single_metrics

if TYPE_CHECKING:
    from ._estimator import Estimator


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Writes times and `metrics` to `estimator.logger`: after each epoch, and every `log_interval` batches."""

    def __init__(self, log_interval: int | str = "epoch", metrics: Metrics = None, priority: float = math.inf) -> None:
        if isinstance(log_interval, str) and log_interval != "epoch":
            raise ArgumentError(f"log_interval must be 'epoch' or a number of batches, got {log_interval!r}.")
        self.log_interval = (
            log_interval if log_interval == "epoch" else checks.count(self, "log_interval", log_interval)
        )
        self.metrics, self.priority = single_metrics("metrics", metrics), priority
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self.log_interval_time = 0.0
        self._fitting = False

    def _readings(self) -> list[str]:
        return [f"{name}: {value:.4f}" for each in self.metrics for name, value in each.get_name_value()]

    def _heading(self) -> str:
        return f"[Epoch {self.current_epoch}]" if self._fitting else "[Validation]"

    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self.train_start, self._fitting = time.time(), True
        self.batch_index = self.current_epoch = self.processed_samples = 0
        length = f"{estimator.max_epoch} epochs" if estimator.max_epoch else f"{estimator.max_batch} batches"
        estimator.logger.info("Training with %s for %s", type(estimator.trainer.optimizer).__name__, length)

    def train_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self._fitting = False
        done = f"Trained {self.current_epoch} epochs in {time.time() - self.train_start:.0f}s"
        estimator.logger.info(", ".join([done, *self._readings()]))

    def epoch_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self.epoch_start = time.time()
        if self._fitting:
            estimator.logger.info("%s Learning rate: %g", self._heading(), estimator.trainer.learning_rate)

    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        done = f"{self._heading()} Finished in {time.time() - self.epoch_start:.3f}s"
        estimator.logger.info(", ".join([done, *self._readings()]))
        self.current_epoch, self.batch_index = self.current_epoch + 1, 0

    def batch_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        self.batch_start = time.time()

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> None:
        if isinstance(self.log_interval, int):
            self.log_interval_time += time.time() - self.batch_start
            losses = kwargs["loss"]
            self.processed_samples += sum(map(len, losses if isinstance(losses, list | tuple) else [losses]))
            if self.batch_index % self.log_interval == 0:
                place = f"{self._heading()}[Batch {self.batch_index}][Samples {self.processed_samples}]"
                readings = ", ".join(self._readings())
                estimator.logger.info(f"{place} time/interval: {self.log_interval_time:.3f}s {readings}".rstrip())
                self.log_interval_time = 0.0
        self.batch_index += 1
