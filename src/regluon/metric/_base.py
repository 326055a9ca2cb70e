"""The base class of metrics, metrics made of other metrics or of a function, and making one by name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy

from .. import registry
from .._core.errors import ArgumentTypeError, MXNetError, OutOfRangeError, UnsupportedError, suggestion
from ._batches import Array, Arrays, pairs, values

Names = Iterable[str] | None
Measure = Callable[[numpy.ndarray, numpy.ndarray], object]  # from labels and predictions, a value or (sum, count)


class MissingArrayError(MXNetError, KeyError):
    """A metric asks for an output or a label that is not there."""


class EvalMetric:
    """The base of metrics. A subclass's `update` adds to `sum_metric` and `num_inst`, and `get` divides them.

    The global statistics are a second pair, `global_sum_metric` and `global_num_inst`, which `reset_local` leaves
    alone. A subclass that keeps them passes `has_global_stats=True`. Other keywords go into `get_config`.
    """

    sum_metric: Any
    num_inst: Any

    def __init__(self, name: object, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """The arguments with which `create` makes a metric like this one."""
        names = {"name": self.name, "output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, **names}

    def update(self, labels: Arrays, preds: Arrays) -> None:
        """Take in a batch: an array of labels and one of predictions, or a list of each."""
        raise UnsupportedError(f"{type(self).__name__} must define update().")

    def update_dict(self, label: Mapping[str, Array], pred: Mapping[str, Array]) -> None:
        """Take in the arrays that `label_names` and `output_names` choose; all of them by default."""
        label, pred = self._chosen(label, pred)
        self.update(list(label.values()), list(pred.values()))

    def _chosen(self, labels: Mapping[str, Array], preds: Mapping[str, Array]) -> list[Mapping[str, Array]]:
        chosen = []
        for kind, given, names in (("label", labels, self.label_names), ("output", preds, self.output_names)):
            for name in names or ():
                if name not in given:
                    advice = suggestion(name, given) or f" There are: {', '.join(given)}."
                    raise MissingArrayError(f"The metric {self.name} needs the {kind} {name!r}.{advice}")
            chosen.append(given if names is None else {name: given[name] for name in names})
        return chosen

    def _add(self, total: Any, count: Any) -> None:
        total, count = plain(total), plain(count)
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count

    def reset(self) -> None:
        """Forget all batches."""
        self.sum_metric, self.num_inst = 0.0, 0
        self.global_sum_metric: Any = 0.0
        self.global_num_inst: Any = 0

    def reset_local(self) -> None:
        """Start `get` afresh. `get_global` goes on."""
        self.sum_metric, self.num_inst = 0.0, 0

    def _value(self, total: Any, count: Any) -> Any:
        return plain(total / count) if count != 0 else math.nan

    def get(self) -> tuple[Any, Any]:
        """The name, and the value since the last reset of either kind: NaN before the first batch."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """The name, and the value since the last `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        """`get` as a list of (name, value) pairs."""
        return _paired(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """`get_global` as a list of (name, value) pairs."""
        return _paired(*self.get_global()) if self._has_global_stats else self.get_name_value()


def plain(number: Any) -> Any:
    """Under NumPy 2, a float32 would keep a running sum in float32, and JSON could not hold it."""
    return number.item() if isinstance(number, numpy.generic | numpy.ndarray) and not number.ndim else number


def _paired(names: Any, results: Any) -> list[tuple[str, Any]]:
    return list(zip(*(x if isinstance(x, list) else [x] for x in (names, results)), strict=False))


MetricLike = EvalMetric | type[EvalMetric] | str | Mapping[str, object] | Measure | Sequence["MetricLike"]

register = registry.get_register_func(EvalMetric, "metric")
alias = registry.get_alias_func(EvalMetric, "metric")
_create = registry.get_create_func(EvalMetric, "metric")


def create(metric: MetricLike, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from a name, a configuration, a function `(label, pred)`, a metric, or a list of those."""
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(part, *args, **kwargs) for part in metric])
    if callable(metric) and not isinstance(metric, type | EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    return _create(metric, *args, **kwargs)


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together. `get` returns a list of names and a list of values."""

    def __init__(
        self,
        metrics: Iterable[MetricLike] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []  # filled afterwards, as the base class would reset them
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics += map(create, metrics or ())

    def add(self, metric: MetricLike) -> None:
        """Append anything that `create` takes."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        if not -len(self.metrics) <= index < len(self.metrics):
            raise OutOfRangeError(f"{self.name} holds {len(self.metrics)} metric(s), so none at index {index}.")
        return self.metrics[index]

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Array], preds: Mapping[str, Array]) -> None:
        labels, preds = (
            {name: array for name, array in given.items() if names is None or name in names}
            for given, names in ((labels, self.label_names), (preds, self.output_names))
        )
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[list[Any], list[Any]]:
        return _joined(metric.get() for metric in self.metrics)

    def get_global(self) -> tuple[list[Any], list[Any]]:
        return _joined(metric.get_global() for metric in self.metrics)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [metric.get_config() for metric in self.metrics]}


def _joined(answers: Iterable[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    names: list[Any] = []
    results: list[Any] = []
    for name, result in answers:
        names += [name] if isinstance(name, str) else name
        results += [plain(result)] if isinstance(name, str) and not isinstance(result, list) else map(plain, result)
    return names, results


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, which gets NumPy arrays and returns a value or a pair (sum, count).

    With `allow_extra_outputs`, predictions that have no labels are left out.
    """

    def __init__(
        self,
        feval: Measure,
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if not callable(feval):
            raise ArgumentTypeError(f"CustomMetric takes a function of (label, pred), got {feval!r}.")
        if name is None:
            name = str(getattr(feval, "__name__", type(feval).__name__))
            name = f"custom({name})" if "<" in name else name
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds, self._allow_extra_outputs):
            result = self._feval(values(label), values(pred))
            self._add(*(result if isinstance(result, tuple) else (result, 1)))

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError("A CustomMetric holds a function, so it has no configuration. Subclass EvalMetric.")


def np(numpy_feval: Measure, name: str | None = None, allow_extra_outputs: bool = False) -> CustomMetric:
    """A CustomMetric from a function of NumPy arrays."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
