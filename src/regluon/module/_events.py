"""What callbacks are told, and how they are called."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

from .._core.errors import ArgumentTypeError
from ..metric import EvalMetric
from ._types import (
    Hooks,
    Logger,
)


class BatchEndParam(NamedTuple):
    """The argument of a callback that runs after a batch, or after an evaluation."""

    epoch: int
    nbatch: int
    eval_metric: EvalMetric | None
    locals: dict[str, Any] | None


class Callbacks:
    """None, a function or a list of functions, as one function. It is checked before the work that it is to follow."""

    def __init__(self, argument: str, given: Hooks) -> None:
        self._functions: list[Any] = (
            [] if given is None else list(given) if isinstance(given, (list, tuple)) else [given]
        )
        if not all(map(callable, self._functions)):
            raise ArgumentTypeError(f"{argument} must be a function or a list of functions, got {given!r}.")

    def __call__(self, *args: object) -> None:
        for function in self._functions:
            function(*args)


class LogValidationMetricsCallback:
    """Logs the metrics at the end of an evaluation."""

    def __call__(self, param: BatchEndParam) -> None:
        if param.eval_metric is not None:
            log_scores(logging, param.epoch, "Validation", param.eval_metric.get_name_value())


def plain_score(value: Any) -> Any:
    """A metric's own function may give an array of one element, which NumPy no longer formats as a number."""
    return value.item() if getattr(value, "size", None) == 1 and hasattr(value, "item") else value


def log_scores(logger: Logger, epoch: int, phase: str, scores: list[tuple[str, float]]) -> None:
    for name, value in scores:
        logger.info("Epoch[%d] %s-%s=%f", epoch, phase, name, plain_score(value))
