"""Metrics of predicted classes."""

from __future__ import annotations

import math

import numpy

from .._core import checks
from .._core.errors import ArgumentError
from ._base import EvalMetric, Names, alias, register
from ._batches import Array, Arrays, best_classes, classes, mismatch, pairs, scores, values

AVERAGES = ("macro", "micro")


@register
@alias("acc")
class Accuracy(EvalMetric):
    """The share of right answers. Predictions are scores along `axis`, or classes if they have the labels' shape."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        self.axis = axis
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            self._add(numpy.count_nonzero(best_classes(self, label, pred, self.axis) == classes(label)), label.size)


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of labels that are among the `top_k` best of their (batch, classes) scores."""

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        self.top_k = checks.count(self, "top_k", top_k)
        name = f"{name.removesuffix(f'_{top_k}')}_{top_k}"  # a configuration's name has the suffix already
        super().__init__(name, output_names, label_names, top_k=top_k, has_global_stats=True)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            if len(pred.shape) != 2:
                raise mismatch(self, label, pred, "scores of shape (batch, classes)")
            rows = values(scores(self, label, pred, 1), "float32")
            k = min(self.top_k, rows.shape[1])
            best = numpy.argpartition(rows, -k, axis=1)[:, -k:]
            self._add(numpy.count_nonzero(best == classes(label)[:, None]), len(rows))


def _ratio(above: float, below: float) -> float:
    return above / below if below else 0.0


class _Outcomes:
    """How often the class 1 was predicted rightly and wrongly. F1 shows it as `metrics`."""

    def __init__(self) -> None:
        self.true_positives = self.false_positives = self.false_negatives = self.true_negatives = 0

    def count(self, actual: numpy.ndarray, predicted: numpy.ndarray) -> None:
        neither, wrongly, missed, rightly = numpy.bincount(2 * actual + predicted, minlength=4).tolist()
        self.true_positives += rightly
        self.false_positives += wrongly
        self.false_negatives += missed
        self.true_negatives += neither

    @property
    def total_examples(self) -> int:
        return self.true_positives + self.false_positives + self.false_negatives + self.true_negatives

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def fscore(self) -> float:
        return _ratio(2 * self.true_positives, 2 * self.true_positives + self.false_positives + self.false_negatives)

    def matthewscc(self) -> float:
        right, wrong = (self.true_positives, self.true_negatives), (self.false_positives, self.false_negatives)
        margins = math.prod(a + b for a in right for b in wrong)
        return _ratio(math.prod(right) - math.prod(wrong), math.sqrt(margins))


class _BinaryScore(EvalMetric):
    """A score of two classes: "macro" averages it over the calls of `update`, "micro" takes all samples together."""

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        self.average = checks.choice_or(self, "average", average, AVERAGES, "micro")
        unusual = {} if self.average == "macro" else {"average": self.average}
        super().__init__(name, output_names, label_names, has_global_stats=True, **unusual)

    def _score(self, outcomes: _Outcomes) -> float:
        raise NotImplementedError

    def reset(self) -> None:
        super().reset()
        self.metrics, self._overall = _Outcomes(), _Outcomes()

    def reset_local(self) -> None:
        super().reset_local()
        self.metrics = _Outcomes()

    def _positives(self, label: Array, pred: Array) -> tuple[numpy.ndarray, numpy.ndarray]:
        actual = classes(label)
        if len(kinds := numpy.unique(actual)) > 2:
            raise ArgumentError(f"{type(self).__name__} is for two classes, and the labels hold {len(kinds)}. Try PCC.")
        if len(pred.shape) < 2:
            raise mismatch(self, label, pred, "scores of shape (batch, 2)")
        return actual == 1, classes(scores(self, label, pred, 1).argmax(axis=1)) == 1

    def update(self, labels: Arrays, preds: Arrays) -> None:
        macro = self.average == "macro"
        tallies = [_Outcomes()] if macro else [self.metrics, self._overall]
        for batch in [self._positives(*pair) for pair in pairs(self, labels, preds)]:
            for tally in tallies:
                tally.count(*batch)
        if macro:
            self._add(self._score(tallies[0]), 1)
        else:
            self.num_inst, self.global_num_inst = (tally.total_examples for tally in tallies)
            self.sum_metric, self.global_sum_metric = (self._score(t) * t.total_examples for t in tallies)


@register
class F1(_BinaryScore):
    """The harmonic mean of precision and recall for the class 1, from scores of shape (batch, 2)."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, outcomes: _Outcomes) -> float:
        return outcomes.fscore


@register
class MCC(_BinaryScore):
    """Matthews' correlation coefficient for two classes, from scores of shape (batch, 2)."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, outcomes: _Outcomes) -> float:
        return outcomes.matthewscc()


def _correlation(confusion: numpy.ndarray) -> float:
    total, predicted, actual = confusion.sum(), confusion.sum(axis=1), confusion.sum(axis=0)
    spread = (total**2 - predicted @ predicted) * (total**2 - actual @ actual)
    return float((confusion.trace() * total - predicted @ actual) / math.sqrt(spread)) if spread else math.nan


@register
class PCC(EvalMetric):
    """Matthews' coefficient for any number `k` of classes, over all samples so far.

    `lcm` and `gcm` are the local and the global confusion matrix, indexed [predicted, actual].
    """

    def __init__(
        self, name: str = "pcc", output_names: Names = None, label_names: Names = None, has_global_stats: bool = True
    ) -> None:
        self.k = 2
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def reset(self) -> None:
        self.gcm, self.global_num_inst = numpy.zeros((self.k, self.k)), 0
        self.reset_local()

    def reset_local(self) -> None:
        self.lcm, self.num_inst = numpy.zeros((self.k, self.k)), 0

    @property
    def sum_metric(self) -> float:
        return _correlation(self.lcm) * self.num_inst

    @property
    def global_sum_metric(self) -> float:
        return _correlation(self.gcm) * self.global_num_inst

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(self, labels, preds):
            cells = numpy.stack([best_classes(self, label, pred), classes(label)])
            if cells.min(initial=0) < 0:
                raise ArgumentError(f"PCC counts classes from 0, and got the class {cells.min()}.")
            if (more := int(cells.max(initial=0)) + 1 - self.k) > 0:
                self.lcm, self.gcm, self.k = (
                    numpy.pad(self.lcm, (0, more)),
                    numpy.pad(self.gcm, (0, more)),
                    self.k + more,
                )
            for confusion in (self.lcm, self.gcm):
                numpy.add.at(confusion, tuple(cells), 1)
        self.num_inst += 1
        self.global_num_inst += 1
