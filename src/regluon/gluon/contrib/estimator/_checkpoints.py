"""The handler that saves a training run, and resumes one."""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...._core import checks
from ...._core.errors import FileError, FormatError, HybridizeError, UsageError
from ...._formats import files
from ....metric import EvalMetric
from ..._hybrid_block import HybridBlock
from ._handlers import Counting, is_due, optional_count
from ._metrics import Goal

if TYPE_CHECKING:
    from ._estimator import Estimator

_PARTS = (".params", ".states")


class CheckpointHandler(Counting):
    """Saves the weights and the trainer's states every `epoch_period` epochs and every `batch_period` batches.

    The files are `model_prefix-epoch2batch90.params` and `.states`; the last `max_checkpoints` of a run are kept.
    With `save_best`, `model_prefix-best` holds the one at which `monitor` was best; see EarlyStoppingHandler for
    `mode`. With `resume_from_checkpoint`, `fit` loads the newest one and runs only what is left.
    """

    def __init__(
        self,
        model_dir: files.Path,
        model_prefix: str = "model",
        monitor: EvalMetric | None = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        self.model_dir, self.model_prefix, self.verbose = os.path.expanduser(model_dir), model_prefix, verbose
        self.monitor, self.save_best, self.resume_from_checkpoint = monitor, save_best, resume_from_checkpoint
        self._goal = Goal(self, monitor, mode) if save_best else None
        self.epoch_period = optional_count(self, "epoch_period", epoch_period)
        self.batch_period = optional_count(self, "batch_period", batch_period)
        self.max_checkpoints = checks.count(self, "max_checkpoints", max_checkpoints)
        self.saved_checkpoints: list[str] = []
        self._start()
        try:
            os.makedirs(self.model_dir, exist_ok=True)
        except OSError as error:
            raise FileError(f"Cannot make the folder {self.model_dir}: {error.strerror}.") from None

    def _start(self) -> None:
        self._earlier_epochs = self._earlier_batches = 0
        self._graph_saved = False
        if self._goal:
            self.best = self._goal.worst

    def _path(self, name: str) -> Path:
        return Path(self.model_dir, name)

    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        self._start()
        if self.resume_from_checkpoint:
            self._resume(estimator)

    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> None:
        if is_due(self.current_batch + 1, self.batch_period):
            self._checkpoint(estimator)
        self.current_batch += 1

    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        if is_due(self.current_epoch + 1, self.epoch_period):
            self._checkpoint(estimator)
        self.current_epoch += 1

    # Saving.

    def _checkpoint(self, estimator: Estimator) -> None:
        epoch, batch = self._earlier_epochs + self.current_epoch, self._earlier_batches + self.current_batch
        name = f"{self.model_prefix}-epoch{epoch}batch{batch}"
        self._save(estimator, name)
        self.saved_checkpoints = [*(old for old in self.saved_checkpoints if old != name), name]
        while len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for part in _PARTS:
                self._path(oldest + part).unlink(missing_ok=True)
        if self._goal and (value := self._goal.reading()) is not None and self._goal.improves(value, self.best):
            self._save(estimator, f"{self.model_prefix}-best")
            self.best = value
            with files.writing(self._path(f"{self.model_prefix}-best.json")) as file:
                file.write(json.dumps({"version": 1, "metric": self._goal.name, "value": value}).encode())
        if not self._graph_saved:
            self._graph_saved = True
            self._save_graph(estimator)

    def _save(self, estimator: Estimator, name: str) -> None:
        estimator.net.save_parameters(self._path(name + ".params"))
        estimator.trainer.save_states(self._path(name + ".states"))
        if self.verbose:
            estimator.logger.info("Saved %s", self._path(name))

    def _save_graph(self, estimator: Estimator) -> None:
        target = self._path(f"{self.model_prefix}-symbol.json")
        if not (isinstance(estimator.net, HybridBlock) and estimator.net._active):
            estimator.logger.info("%s is not written, since the network is not hybridized", target)
            return
        with tempfile.TemporaryDirectory(dir=self.model_dir) as folder:
            try:
                os.replace(estimator.net.export(os.path.join(folder, "model"))[0], target)
            except HybridizeError as error:
                estimator.logger.info("%s is not written: %s", target, error)

    # Resuming.

    def _newest(self) -> tuple[int, int, str] | None:
        """The batch, the epoch and the name of the last checkpoint that was written in full."""
        pattern = re.compile(rf"({re.escape(self.model_prefix)}-epoch(\d+)batch(\d+))\.params")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self.model_dir)))
        whole = [(int(m[3]), int(m[2]), m[1]) for m in matches if self._path(m[1] + ".states").exists()]
        return max(whole, default=None)

    def _resume(self, estimator: Estimator) -> None:
        by_epochs = estimator.max_epoch is not None
        unit, other = ("epoch", "batch") if by_epochs else ("batch", "epoch")
        if getattr(self, f"{other}_period"):
            raise UsageError(
                f"A run that is counted by {unit} resumes only from checkpoints made by {unit}. "
                f"Give CheckpointHandler {unit}_period, and {other}_period=None."
            )
        if (newest := self._newest()) is None:
            estimator.logger.info("There is no checkpoint in %s, so the training starts afresh", self.model_dir)
            return
        batch, epoch, name = newest
        # A name holds the number of batches at the end of an epoch, and otherwise the index of the last batch.
        epochs, batches = epoch + 1, batch if by_epochs else batch + 1
        left = getattr(estimator, f"max_{unit}") - (epochs if by_epochs else batches)
        if left < 1:
            raise UsageError(
                f"{self._path(name)} has already reached the last {unit}. "
                "Ask fit() for more, or pass resume_from_checkpoint=False to start afresh."
            )
        self._recall_best()
        estimator.net.load_parameters(self._path(name + ".params"), ctx=estimator.context)
        estimator.trainer.load_states(self._path(name + ".states"))
        setattr(estimator, f"max_{unit}", left)
        self._earlier_epochs, self._earlier_batches = epochs, batches
        estimator.logger.info("Resuming from %s", self._path(name))

    def _recall_best(self) -> None:
        """Otherwise the next checkpoint would replace the best one, however bad it is."""
        path = self._path(f"{self.model_prefix}-best.json")
        if self._goal and path.exists():
            try:
                with files.reading(path) as file:
                    noted = json.load(file)
                if noted["metric"] == self._goal.name:
                    self.best = float(noted["value"])
            except (ValueError, KeyError, TypeError):
                raise FormatError(f"{path} is damaged. Delete it to look for the best checkpoint afresh.") from None
