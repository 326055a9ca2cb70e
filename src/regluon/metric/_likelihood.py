"""Metrics of predicted probabilities, and the mean of a loss."""

from __future__ import annotations

import math

import numpy

from .. import ndarray
from .._core.errors import OutOfRangeError
from ..ndarray import NDArray
from ._base import EvalMetric, Names, alias, register
from ._batches import Arrays, arrays, classes, pairs, scores, values


def _chances(predictions: NDArray, indices: numpy.ndarray, axis: int) -> numpy.ndarray:
    """The probability given to each label."""
    shape = list(predictions.shape)
    shape[axis] = 1
    index = ndarray.array(indices.reshape(shape), predictions.context, "int64")
    return values(ndarray.pick(predictions, index, axis=axis, keepdims=True), "float64").ravel()


@register
class Perplexity(EvalMetric):
    """`exp(mean(-log p))` over the probabilities `p` of all labels but `ignore_label`, which may be None.

    The predictions have the classes along `axis`, as in (batch, vocabulary) or (time, batch, vocabulary).
    """

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.ignore_label, self.axis = ignore_label, axis
        unusual = {} if axis == -1 else {"axis": axis}
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, has_global_stats=True, **unusual)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            indices = classes(label)
            chances = _chances(scores(self, label, pred, self.axis), indices, self.axis)
            if self.ignore_label is not None:
                chances = chances[indices != self.ignore_label]
            self._add(-numpy.log(numpy.maximum(chances, 1e-10)).sum(), chances.size)

    def _value(self, total: float, count: float) -> float:
        return math.exp(super()._value(total, count))


class _MeanSurprise(EvalMetric):
    def __init__(self, eps: float, name: str, output_names: Names, label_names: Names) -> None:
        self.eps = eps
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            predictions, indices = scores(self, label, pred, 1), classes(label)
            count = predictions.shape[1]
            if (stray := indices[(indices < -count) | (indices >= count)]).size:
                raise OutOfRangeError(f"{type(self).__name__} got the label {stray[0]}, but only {count} classes.")
            self._add(-numpy.log(_chances(predictions, indices % count, 1) + self.eps).sum(), indices.size)


@register
@alias("ce")
class CrossEntropy(_MeanSurprise):
    """The mean of `-log(p + eps)` over the labels' probabilities `p`, from predictions of shape (batch, classes)."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
@alias("nll_loss")
class NegativeLogLikelihood(_MeanSurprise):
    """CrossEntropy under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Loss(EvalMetric):
    """The mean of all elements of the losses that `update` gets in the place of predictions."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, _: object, preds: Arrays) -> None:
        for losses in arrays(self, "preds", preds):
            self._add(values(losses).sum(dtype="float64"), losses.size)


@register
class Torch(Loss):
    """Loss under the name "torch"."""

    def __init__(self, name: str = "torch", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """Loss under the name "caffe"."""

    def __init__(self, name: str = "caffe", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)
