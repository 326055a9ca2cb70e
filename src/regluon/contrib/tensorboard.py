"""Sends a Module's metrics to TensorBoard."""

from __future__ import annotations

from typing import Any

from .._core.lazy import optional

__all__ = ["LogMetricsCallback"]


class LogMetricsCallback:
    """A callback for the end of a batch or an evaluation, which writes each metric's value under its epoch."""

    def __init__(self, logging_dir: str, prefix: str | None = None) -> None:
        writer = optional("torch.utils.tensorboard", "LogMetricsCallback", "tensorboard").SummaryWriter
        self.prefix, self.summary_writer = prefix, writer(logging_dir)

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric is not None else ():
            self.summary_writer.add_scalar(name if self.prefix is None else f"{self.prefix}-{name}", value, param.epoch)
