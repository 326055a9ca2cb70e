"""Feeds a Module from a Gluon DataLoader."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import ndarray
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError
from ..io import DataDesc, DataIter
from ..ndarray import NDArray

__all__ = ["DataLoaderIter"]


class DataLoaderIter(DataIter):
    """A DataIter over a loader's (data, label) batches. A short last batch is filled up with zeros."""

    def __init__(
        self,
        loader: Iterable[Any],
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
    ) -> None:
        first = next(iter(loader), None)
        if not isinstance(first, (list, tuple)) or len(first) != 2:
            raise ArgumentError("DataLoaderIter needs a loader that gives at least one batch of (data, label).")
        super().__init__(first[0].shape[0])
        self._loader, self.dtype = loader, dtype
        self.provide_data = [DataDesc(data_name, first[0].shape, dtype)]
        self.provide_label = [DataDesc(label_name, first[1].shape, dtype)]
        self.reset()

    def reset(self) -> None:
        self._batches = iter(self._loader)
        self._batch: Any = None

    def iter_next(self) -> bool:
        self._batch = next(self._batches, None)
        return self._batch is not None

    def _full(self, array: NDArray) -> list[NDArray]:
        array = array.astype(self.dtype, copy=False)
        if missing := self.getpad():
            array = ndarray.concat(array, ndarray.zeros((missing, *array.shape[1:]), array.ctx, self.dtype), dim=0)
        return [array]

    def getdata(self) -> list[NDArray]:
        return self._full(self._batch[0])

    def getlabel(self) -> list[NDArray]:
        return self._full(self._batch[1])

    def getpad(self) -> int:
        return int(self.batch_size - self._batch[0].shape[0])
