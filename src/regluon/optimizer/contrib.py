"""Optimizers that MXNet counted as experimental."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from .. import ndarray
from .._core.errors import UsageError
from ..ndarray import NDArray
from ._base import Index, OptionsWithRate, register
from ._builtin import Batch, Builtin

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(Builtin):
    """AdaGrad with one rate for each row of a matrix, which suits embeddings. It has no weight decay."""

    def __init__(self, eps: float = 1e-5, **kwargs: Unpack[OptionsWithRate]) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = self._number("eps", eps)

    def create_state(self, index: Index, weight: NDArray) -> NDArray:
        if weight.ndim != 2:
            raise UsageError(f"GroupAdaGrad updates matrices, got shape {weight.shape}. Give that weight to AdaGrad.")
        return ndarray.zeros((weight.shape[0], 1), weight.context, weight.dtype)

    def _check(
        self, indices: Sequence[Index], weights: Sequence[NDArray], grads: Sequence[NDArray], states: Sequence[Any]
    ) -> None:
        super()._check(indices, weights, grads, states)
        if any(self._get_wds(indices)):
            raise UsageError("GroupAdaGrad has no weight decay. Set wd=0.")

    def _step(self, batch: Batch) -> None:
        self._follow("group_adagrad", batch, ((lr, self.float_stable_eps, *self._scaling) for lr in batch.lrs))
