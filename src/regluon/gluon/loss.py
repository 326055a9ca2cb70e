"""Loss functions, as blocks. Unless one says otherwise, it returns a value for each sample along `batch_axis`.

Each takes a `sample_weight` that broadcasts against the elementwise loss, and scales the result by its `weight`.
"""

from __future__ import annotations

import math
from types import ModuleType
from typing import Unpack

from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, warn
from .._core.homes import home_of
from .._frontend.methods import Methods
from ..symbol import Symbol
from ._block import Naming
from ._types import Operand
from .block import HybridBlock

_TINY = 1e-12  # keeps logarithms and quotients finite


def _apply_weighting(
    F: ModuleType, loss: Operand, weight: float | None = None, sample_weight: Operand | None = None
) -> Operand:
    """`loss * sample_weight * weight`, without the factors that are None."""
    weighted = loss
    if sample_weight is not None:  # the sign lets mx.np's dtypes differ, and broadcasts on all but a classic Symbol
        by_sign = isinstance(sample_weight, Methods) and type(loss) is not Symbol
        weighted = loss * sample_weight if by_sign else F.broadcast_mul(loss, sample_weight)
    return weighted if weight is None else weighted * checks.number("Loss", "weight", weight)


def _reshape_like(F: ModuleType, x: Operand, y: Operand) -> Operand:
    """`x` in the shape of `y`."""
    try:
        return F.reshape_like(x, y)
    except ArgumentError as error:
        error.advise("The loss needs an array of labels with one value for each predicted value.")
        raise


def _refuse_arrays(loss: Loss, *settings: object) -> None:
    if home_of(type(loss)) == __name__ and any(isinstance(setting, Methods) for setting in settings):
        name = type(loss).__name__
        raise ArgumentTypeError(f"{name} is a class. Make the loss first, then call it: {name}()(pred, label).")


def _softplus_excess(F: ModuleType, x: Operand) -> Operand:
    """`log(1 + exp(x)) - relu(x)`, which cannot overflow."""
    return F.Activation(-F.abs(x), act_type="softrelu")


def _logistic(F: ModuleType, logit: Operand, label: Operand) -> Operand:
    return F.relu(logit) - logit * label + _softplus_excess(F, logit)


class Loss(HybridBlock):
    """The base of all losses. Define `hybrid_forward`."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Unpack[Naming]) -> None:
        super().__init__(**kwargs)
        _refuse_arrays(self, weight, batch_axis)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _sample_means(self, F: ModuleType, loss: Operand, sample_weight: Operand | None) -> Operand:
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight), axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """Half the mean squared difference."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Unpack[Naming]) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        squares = F.square(_reshape_like(F, label, pred) - pred)
        half = 0.5 if self._weight is None else self._weight / 2
        return F.mean(_apply_weighting(F, squares, half, sample_weight), axis=self._batch_axis, exclude=True)


class L1Loss(Loss):
    """The mean absolute difference."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[Naming]) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        return self._sample_means(F, F.abs(_reshape_like(F, label, pred) - pred), sample_weight)


class HuberLoss(Loss):
    """For a distance d: `d**2 / (2 * rho)` up to `rho`, and `d - rho / 2` beyond."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = checks.number(self, "rho", rho, least=_TINY)

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        distance, rho = F.abs(_reshape_like(F, label, pred) - pred), self._rho
        loss = F.where(distance > rho, distance - rho / 2, F.square(distance) * (0.5 / rho))
        return self._sample_means(F, loss, sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross entropy between labels in [0, 1] and logits or, with `from_sigmoid`, probabilities.

    `pos_weight` multiplies the term of the positive class.
    """

    def __init__(
        self, from_sigmoid: bool = False, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self,
        F: ModuleType,
        pred: Operand,
        label: Operand,
        sample_weight: Operand | None = None,
        pos_weight: Operand | None = None,
    ) -> Operand:
        label = _reshape_like(F, label, pred)
        if self._from_sigmoid:
            positive = _apply_weighting(F, F.log(pred + _TINY) * label, None, pos_weight)
            loss = -(positive + F.log(1.0 - pred + _TINY) * (1.0 - label))
        elif pos_weight is None:
            loss = _logistic(F, pred, label)
        else:
            emphasis = F.broadcast_mul(pos_weight - 1, label) + 1
            loss = pred - pred * label + emphasis * (_softplus_excess(F, pred) + F.relu(-pred))
        return self._sample_means(F, loss, sample_weight)


class LogisticLoss(Loss):
    """The cross entropy of logits, for labels that are "signed" (-1 or 1) or "binary" (0 or 1)."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = checks.choice(self, "label_format", label_format, ("signed", "binary"))

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        label = _reshape_like(F, label, pred)
        binary = (label + 1.0) / 2.0 if self._label_format == "signed" else label
        return self._sample_means(F, _logistic(F, pred, binary), sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """The cross entropy of a softmax along `axis`.

    Labels are class indices or, without `sparse_label`, distributions.
    `from_logits` means that the predictions are log-probabilities already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        _refuse_arrays(self, axis)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            try:
                likelihood = F.pick(log_p, label, axis=self._axis, keepdims=True)
            except ArgumentError as error:
                error.advise("The loss takes scores, then a class index for each. One-hot needs sparse_label=False.")
                raise
        else:
            likelihood = F.sum(log_p * _reshape_like(F, label, log_p), axis=self._axis, keepdims=True)
        return self._sample_means(F, -likelihood, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence `sum(label * (log(label) - pred))` of each sample.

    Predictions are log-probabilities or, without `from_logits`, scores for a softmax along `axis`.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        terms = _apply_weighting(F, label * (F.log(label + _TINY) - log_p), self._weight, sample_weight)
        return F.sum(terms, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification, on scores before the softmax. The last class is the blank.

    Labels are padded with -1, unless `label_lengths` says where they end.
    """

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Unpack[Naming]
    ) -> None:
        self._layout = checks.choice(self, "layout", layout, ("NTC", "TNC"))
        self._label_layout = checks.choice(self, "label_layout", label_layout, ("NT", "TN"))
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: ModuleType,
        pred: Operand,
        label: Operand,
        pred_lengths: Operand | None = None,
        label_lengths: Operand | None = None,
        sample_weight: Operand | None = None,
    ) -> Operand:
        loss = F.CTCLoss(
            pred if self._layout == "TNC" else F.swapaxes(pred, 0, 1),
            label if self._label_layout == "NT" else F.swapaxes(label, 0, 1),
            pred_lengths,
            label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._weight, sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = checks.number(self, "margin", margin)

    def _shortfall(self, F: ModuleType, pred: Operand, label: Operand) -> Operand:
        return F.relu(self._margin - pred * _reshape_like(F, label, pred))


class HingeLoss(_MarginLoss):
    """The mean of `max(0, margin - pred * label)`, for labels -1 and 1."""

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        return self._sample_means(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The mean of `max(0, margin - pred * label) ** 2`, for labels -1 and 1."""

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        return self._sample_means(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """`max(0, |positive - pred|**2 - |negative - pred|**2 + margin)`. It takes no sample weights."""

    def hybrid_forward(self, F: ModuleType, pred: Operand, positive: Operand, negative: Operand) -> Operand:
        near, far = (F.square(_reshape_like(F, other, pred) - pred) for other in (positive, negative))
        gap = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _apply_weighting(F, F.relu(gap + self._margin), self._weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts, as one mean over the whole batch.

    Predictions are logarithms of rates or, without `from_logits`, rates.
    `compute_full` adds Stirling's approximation of log(target!).
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: ModuleType, pred: Operand, target: Operand, sample_weight: Operand | None = None, epsilon: float = 1e-8
    ) -> Operand:
        target = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - target * log_rate
        if self._compute_full:
            n = F.maximum(target, 1)  # smaller counts add nothing, and log(0) would spoil the mean
            loss = loss + (target > 1) * (n * F.log(n) - n + 0.5 * F.log(2 * math.pi * n))
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """For pairs of vectors: `1 - cos` where the label is 1, and `max(0, cos - margin)` where it is -1.

    The result is a column, with a row for each pair.
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Unpack[Naming]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = checks.number(self, "margin", margin)

    def hybrid_forward(
        self, F: ModuleType, input1: Operand, input2: Operand, label: Operand, sample_weight: Operand | None = None
    ) -> Operand:
        pair = _reshape_like(F, input1, input2), input2
        lengths = F.norm(pair[0], axis=-1) * F.norm(pair[1], axis=-1)
        cosine = F.reshape(F.sum(pair[0] * pair[1], axis=-1) / F.maximum(lengths, _TINY), shape=(-1, 1))
        label = F.reshape(label, shape=(-1, 1))
        loss = (1 - cosine) * (label == 1) + F.relu(cosine - self._margin) * (label == -1)
        return _apply_weighting(F, loss, self._weight, sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row i of `x1` should be nearer to row i of `x2` than to the others.

    It is the divergence of a softmax over negated squared distances from a target that gives the other rows
    `smoothing_parameter` between them. `weight` and `batch_axis` have no effect.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float | None = 1.0,
        batch_axis: int = 0,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if weight not in (None, 1) or batch_axis != 0:
            warn("SDMLLoss ignores weight and batch_axis, as it did in MXNet. Scale its result yourself.")
        self.smoothing_parameter = checks.number(self, "smoothing_parameter", smoothing_parameter, 0, 1)
        self.kl_loss = KLDivLoss()

    def hybrid_forward(self, F: ModuleType, x1: Operand, x2: Operand) -> Operand:
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(x1, 1), F.expand_dims(x2, 0))), axis=2)
        own = F.diag(F.ones_like(F.diag(F.BlockGrad(distances))))
        others = F.broadcast_div(1 - own, F.maximum(F.sum(1 - own, axis=1, keepdims=True), 1))
        target = own * (1 - self.smoothing_parameter) + others * self.smoothing_parameter
        return self.kl_loss(F.log_softmax(-distances, axis=1), target)
