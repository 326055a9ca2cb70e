"""Metrics of predicted numbers. Each batch counts the same, whatever its size."""

from __future__ import annotations

import math

import numpy

from .._core import checks
from ._base import EvalMetric, Names, alias, register
from ._batches import Arrays, mismatch, pairs, values
from ._classification import AVERAGES


class _Error(EvalMetric):
    def _measure(self, errors: numpy.ndarray) -> float | numpy.floating:
        raise NotImplementedError

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            # A vector is a column, so that (n,) and (n, 1) do not broadcast to a square.
            wanted, got = (x[:, None] if x.ndim == 1 else x for x in (values(label, "float64"), values(pred)))
            try:
                shape = numpy.broadcast_shapes(wanted.shape, got.shape)
            except ValueError:
                shape = None
            if shape is None or math.prod(shape) > max(wanted.size, got.size):
                raise mismatch(self, label, pred, "arrays of one shape")
            self._add(self._measure(wanted - got), 1)


@register
class MAE(_Error):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _measure(self, errors: numpy.ndarray) -> float | numpy.floating:
        return numpy.abs(errors).mean()


@register
class MSE(_Error):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _measure(self, errors: numpy.ndarray) -> float | numpy.floating:
        return numpy.square(errors).mean()


@register
class RMSE(_Error):
    """The root of each batch's mean squared error, averaged over the batches."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _measure(self, errors: numpy.ndarray) -> float | numpy.floating:
        return math.sqrt(numpy.square(errors).mean())


class _Moments:
    """The means of two series and their products about those means, which stay exact under a large offset."""

    def __init__(self) -> None:
        self.count, self.means, self.products = 0, numpy.zeros(2), numpy.zeros((2, 2))

    def add(self, series: numpy.ndarray) -> _Moments:
        if count := series.shape[1]:
            means = series.mean(axis=1)
            centred, shift, share = series - means[:, None], means - self.means, count / (self.count + count)
            self.products += centred @ centred.T + numpy.outer(shift, shift) * self.count * share
            self.means += shift * share
            self.count += count
        return self

    def correlation(self) -> float:
        spread = math.sqrt(self.products[0, 0] * self.products[1, 1])
        return float(self.products[0, 1] / spread) if spread else math.nan


@register
@alias("pearsonr")
class PearsonCorrelation(EvalMetric):
    """Pearson's correlation: "macro" averages it over the batches, "micro" takes all samples together."""

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        self.average = checks.choice(self, "average", average, AVERAGES)
        unusual = {} if average == "macro" else {"average": average}
        super().__init__(name, output_names, label_names, has_global_stats=True, **unusual)

    def reset(self) -> None:
        super().reset()
        self.reset_micro()

    def reset_micro(self) -> None:
        """Forget the samples that "micro" has taken together."""
        self._recent, self._overall = _Moments(), _Moments()

    def reset_local(self) -> None:
        super().reset_local()
        self._recent = _Moments()

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            wanted, got = values(label, "float64"), values(pred, "float64")
            if wanted.squeeze().shape != got.squeeze().shape:
                raise mismatch(self, label, pred, "arrays of one shape")
            series = numpy.stack([wanted.ravel(), got.ravel()])
            if self.average == "macro":
                self._add(_Moments().add(series).correlation(), 1)
            else:
                self._add(0, 1)
                self.sum_metric = self._recent.add(series).correlation() * self.num_inst
                self.global_sum_metric = self._overall.add(series).correlation() * self.global_num_inst
