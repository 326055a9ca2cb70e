"""Sends a Module's metrics to TensorBoard."""

from __future__ import annotations

from .._core.lazy import optional
from ..model import BatchEndParam

__all__ = ["LogMetricsCallback"]


class LogMetricsCallback:
    """A callback for the end of a batch or an evaluation, which writes each metric's value under its epoch."""

    def __init__(self, logging_dir: str, prefix: str | None = None) -> None:
        writer = optional("torch.utils.tensorboard", "LogMetricsCallback", "tensorboard").SummaryWriter
        self.prefix, self.summary_writer = prefix, writer(logging_dir)

    def __call__(self, param: BatchEndParam) -> None:
        if param.eval_metric is None:
            return
        for name, value in param.eval_metric.get_name_value():
            self.summary_writer.add_scalar(name if self.prefix is None else f"{self.prefix}-{name}", value, param.epoch)
