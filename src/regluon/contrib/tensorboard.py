"""Sends a Module's metrics to TensorBoard."""

from __future__ import annotations

from typing import Any

from .._core.errors import UnsupportedError

__all__ = ["LogMetricsCallback"]


class LogMetricsCallback:
    """A callback for the end of a batch or an evaluation, which writes each metric's value under its epoch."""

    def __init__(self, logging_dir: str, prefix: str | None = None) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise UnsupportedError("LogMetricsCallback needs TensorBoard: pip install tensorboard") from None
        self.prefix, self.summary_writer = prefix, SummaryWriter(logging_dir)

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric is not None else ():
            self.summary_writer.add_scalar(name if self.prefix is None else f"{self.prefix}-{name}", value, param.epoch)
