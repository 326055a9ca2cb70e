"""What the Estimator and its handlers need to know about metrics."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .... import metric
from ...._core import checks
from ...._core.errors import ArgumentError, warn
from ....metric import EvalMetric
from ._events import list_of

Metrics = EvalMetric | Sequence[EvalMetric] | None
_COSTS = (
    *(metric.Loss, metric.MAE, metric.MSE, metric.RMSE),
    *(metric.CrossEntropy, metric.NegativeLogLikelihood, metric.Perplexity),
)


def single_metrics(name: str, given: Metrics) -> list[EvalMetric]:
    """The metrics in an argument, with composite ones taken apart."""
    found: list[EvalMetric] = []
    for each in list_of(EvalMetric, name, given):
        found += single_metrics(name, each.metrics) if isinstance(each, metric.CompositeEvalMetric) else [each]
    return found


class Goal:
    """A metric, and the direction in which it gets better."""

    def __init__(self, handler: object, monitor: EvalMetric | None, mode: str) -> None:
        if not isinstance(monitor, EvalMetric) or isinstance(monitor, metric.CompositeEvalMetric):
            raise ArgumentError(
                f"{type(handler).__name__}: monitor must be one of estimator.train_metrics or estimator.val_metrics, "
                f"got {monitor!r}."
            )
        if checks.choice(handler, "mode", mode, ("auto", "min", "max")) == "auto":
            is_cost = isinstance(monitor, _COSTS) or any(word in str(monitor.name).lower() for word in ("loss", "err"))
            mode = "min" if is_cost else "max"
        self._monitor, self._sign = monitor, 1 if mode == "max" else -1
        self.worst = -self._sign * math.inf

    @property
    def name(self) -> str:
        return self._monitor.name

    def reading(self) -> float | None:
        """The metric's value, if it has one."""
        name, value = self._monitor.get()
        if math.isnan(value):
            warn(f"The monitored metric {name!r} is NaN: it has seen no batch yet, or the training has diverged.")
            return None
        return float(value)

    def improves(self, value: float, best: float, margin: float = 0) -> bool:
        return self._sign * (value - best) > margin
