"""What `update` is given: one array of labels and one of predictions, or a list of each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from .. import ndarray
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError
from ..ndarray import NDArray

Array = NDArray | numpy.ndarray
Arrays = Array | Iterable[Array]  # one, or one for each output


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Return both if they have one length, or with `shape` one shape. With `wrap`, a lone array comes in a list."""
    kind, measure = ("shape", lambda x: x.shape) if shape else ("length", len)
    if measure(labels) != measure(preds):
        raise ArgumentError(
            f"The labels have {kind} {measure(labels)} and the predictions {measure(preds)}; they must be equal."
        )
    if wrap:
        labels, preds = ([x] if isinstance(x, NDArray) else x for x in (labels, preds))
    return labels, preds


def arrays(metric: object, what: str, given: Any) -> list[Array]:
    found = [given] if hasattr(given, "shape") else list(given) if hasattr(given, "__iter__") else [given]
    for item in found:
        if not hasattr(item, "shape"):
            raise ArgumentTypeError(
                f"{type(metric).__name__}: {what} must be an array or a list of arrays, got {type(item).__name__}."
            )
    return found


def pairs(metric: object, labels: Arrays, preds: Arrays, extra_outputs: bool = False) -> list[tuple[Array, Array]]:
    labels, preds = arrays(metric, "labels", labels), arrays(metric, "preds", preds)
    if len(labels) != len(preds) and not extra_outputs:
        raise ArgumentError(
            f"{type(metric).__name__} got {len(labels)} array(s) of labels and {len(preds)} of predictions. "
            "Pass one array of labels for each array of predictions."
        )
    return list(zip(labels, preds, strict=False))


def values(array: ArrayLike, dtype: DTypeLike | None = None) -> numpy.ndarray:
    return numpy.asarray(array._readable() if isinstance(array, NDArray) else array, dtype)


def classes(array: ArrayLike) -> numpy.ndarray:
    return values(array).astype("int64").ravel()


def on_device(array: Array) -> NDArray:
    """Scores may be large, so they are reduced where they are, and only the result is copied."""
    return array.detach().as_nd_ndarray() if isinstance(array, NDArray) else ndarray.array(array, dtype=array.dtype)


def mismatch(metric: object, label: Array, pred: Array, expected: str) -> UsageError:
    return UsageError(
        f"{type(metric).__name__}: labels of shape {tuple(label.shape)} do not fit predictions of shape "
        f"{tuple(pred.shape)}. Expected {expected}, with the labels as the first argument."
    )


def scores(metric: object, label: Array, pred: Array, axis: int) -> NDArray:
    """The predictions, checked to hold a row of class scores along `axis` for each label."""
    shape = tuple(pred.shape)
    if not -len(shape) <= axis < len(shape) or label.size * shape[axis] != pred.size:
        raise mismatch(metric, label, pred, f"a score for each class along axis {axis} for every label")
    return on_device(pred)


def best_classes(metric: object, label: Array, pred: Array, axis: int = 1) -> numpy.ndarray:
    """Predictions of the labels' shape are classes already. Others are scores."""
    if tuple(pred.shape) == tuple(label.shape):
        return classes(pred)
    return classes(scores(metric, label, pred, axis).argmax(axis=axis))
