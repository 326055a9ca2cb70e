"""Dynamic loss scaling, which keeps small gradients from vanishing in 16 bits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ... import autograd, ndarray
from ..._core.context import Context
from ...gluon import Parameter
from ...ndarray import NDArray

__all__ = ["LossScaler"]


class LossScaler:
    """The scale halves when gradients overflow, and doubles after 2000 steps in which none did."""

    def __init__(self) -> None:
        self._loss_scale, self._max_loss_scale = 2.0**16, 2.0**24
        self._scale_seq_len, self._unskipped = 2000, 0

    @property
    def loss_scale(self) -> float:
        return self._loss_scale

    def has_overflow(self, params: Iterable[Parameter]) -> bool:
        """Whether a new gradient of these parameters holds an infinity or NaN. Adjusts the scale for the next step."""
        by_context: dict[Context, list[NDArray]] = {}
        for weight in (weight for param in params for weight in param._arrays.values() if weight._fresh_grad):
            grad: Any = weight.grad  # a weight with a fresh gradient has one
            by_context.setdefault(grad.context, []).append(grad if grad.stype == "default" else grad.data)
        with autograd.pause():
            verdicts = [ndarray.multi_all_finite(*grads, num_arrays=len(grads)) for grads in by_context.values()]
        overflow = not all(verdicts)
        self._unskipped = 0 if overflow else self._unskipped + 1
        if overflow:  # a loss that is NaN for a while must not drive the scale to zero
            self._loss_scale = max(self._loss_scale / 2, 1 / self._max_loss_scale)
        elif self._unskipped >= self._scale_seq_len:
            self._loss_scale, self._unskipped = min(self._loss_scale * 2, self._max_loss_scale), 0
        return overflow
