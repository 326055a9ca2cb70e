"""What the iterators over files share: the order of their examples, and the class that users see."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from .._core.errors import ArgumentTypeError, UsageError
from ..context import cpu
from ..ndarray import NDArray
from ._base import DataBatch, DataDesc, DataIter


class Batch(NamedTuple):
    """Arrays that nothing else will write to."""

    data: Any  # NumPy's, or else a sparse NDArray
    label: np.ndarray | NDArray
    ids: np.ndarray
    pad: int


class Source(Protocol):
    """Where an `MXDataIter` gets its batches. Shapes include the batch axis."""

    data_shape: tuple[int, ...]
    label_shape: tuple[int, ...]
    data_dtype: np.dtype
    label_dtype: np.dtype

    def epoch(self) -> Iterator[Batch]:
        """Begin an epoch, giving up any other."""


class Schedule:
    """Which examples make up each batch.

    An incomplete last batch is filled with the first examples of the next epoch. With `round_batch` that epoch then
    goes on after them, unless this one was given up early.
    """

    def __init__(
        self,
        count: int,
        batch_size: int,
        round_batch: bool,
        shuffler: np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.count, self.batch_size, self.round_batch, self.shuffler = count, batch_size, round_batch, shuffler
        self._following, self._borrowed = self._order(), 0
        self.finished = False  # set by whoever hands the last batch to the user

    def _order(self) -> np.ndarray:
        return np.arange(self.count) if self.shuffler is None else self.shuffler.permutation(self.count)

    def epoch(self) -> tuple[np.ndarray, int]:
        """The examples of an epoch, a row for each batch, and how many of the last row only fill it up."""
        order = self._following[self._borrowed if self.finished else 0 :]
        self._following, self.finished = self._order(), False
        pad = -len(order) % self.batch_size
        self._borrowed = pad if self.round_batch and self.count > self.batch_size else 0
        return np.concatenate([order, np.resize(self._following[:pad], pad)]).reshape(-1, self.batch_size), pad


class MXDataIter(DataIter):
    """The common class of the iterators that read files. Its getters give one array each, not a list."""

    def __init__(self, handle: Source, data_name: str = "data", label_name: str = "softmax_label", **_: object) -> None:
        if not hasattr(handle, "epoch"):
            raise ArgumentTypeError("MXDataIter is a base class. Make a CSVIter, an MNISTIter or an ImageRecordIter.")
        super().__init__(handle.data_shape[0])
        self.handle = handle
        self.provide_data = [DataDesc(data_name, handle.data_shape, handle.data_dtype.type)]
        self.provide_label = [DataDesc(label_name, handle.label_shape, handle.label_dtype.type)]
        self._batches = handle.epoch()
        self._current: DataBatch | None = None
        self._repeat = False

    def debug_skip_load(self) -> None:
        """Give one batch over and over, to time training without the cost of loading."""
        self._repeat = True

    def reset(self) -> None:
        self._batches, self._current = self.handle.epoch(), None

    def iter_next(self) -> bool:
        if not (self._repeat and self._current):
            self._current = None
            if (batch := next(self._batches, None)) is not None:
                data, label = (x if isinstance(x, NDArray) else NDArray(torch.from_numpy(x), cpu()) for x in batch[:2])
                self._current = DataBatch([data], [label], batch.pad, batch.ids.astype(np.uint64))
        return self._current is not None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch([self.getdata()], [self.getlabel()], self.getpad(), self.getindex())

    def _batch(self) -> DataBatch:
        if self._current is None:
            raise UsageError(f"{type(self).__name__} has no current batch. Call iter_next() first.")
        return self._current

    def getdata(self) -> NDArray:
        return self._batch().data[0]

    def getlabel(self) -> NDArray:
        return self._batch().label[0]

    def getindex(self) -> np.ndarray:
        return self._batch().index

    def getpad(self) -> int | None:
        return self._batch().pad
