"""Batches from arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core import checks
from .._core.errors import ArgumentTypeError, MXNetError, UsageError, warn
from ._base import DataDesc, DataIter

_ENDINGS = ("pad", "discard", "roll_over")
Named = list[tuple[str, Any]]


def _on_disk(source: object) -> bool:
    return any(kind.__module__.startswith("h5py.") and kind.__name__ == "Dataset" for kind in type(source).__mro__)


def _named(sources: object, name: str) -> Named:
    """The arrays with their names. A list is numbered, and a dict is put in the order of its keys."""
    if isinstance(sources, Mapping):
        pairs = sorted(sources.items(), key=lambda pair: pair[0])
    else:
        listed = [] if sources is None else sources if isinstance(sources, list) else [sources]
        if isinstance(sources, tuple):
            raise ArgumentTypeError(f"NDArrayIter: {name} must be an array, or a list or dict of arrays, got a tuple.")
        pairs = [(name if len(listed) == 1 else f"_{place}_{name}", source) for place, source in enumerate(listed)]
    named = []
    for key, source in pairs:
        try:
            named.append((key, source if isinstance(source, nd.NDArray) or _on_disk(source) else nd.array(source)))
        except MXNetError as error:
            raise ArgumentTypeError(f"NDArrayIter: {key} is not an array. {error}") from None
    return named


def _take(source: nd.NDArray, rows: np.ndarray) -> nd.NDArray:
    return nd.take(source, nd.array(rows, source.context, "int64"))


class NDArrayIter(DataIter):
    """Batches along the first axis of an array, or of a list or dict of arrays.

    NumPy arrays become float32, NDArrays keep their dtype, and h5py data sets are read a batch at a time. Shuffling
    follows `np.random.seed`. `last_batch_handle` says what becomes of an incomplete batch: "pad" fills it up from the
    beginning, "discard" drops it, and "roll_over" puts it at the start of the next epoch.
    """

    def __init__(
        self,
        data: object,
        label: object = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(checks.count(self, "batch_size", batch_size))
        self.last_batch_handle = checks.choice_or(self, "last_batch_handle", last_batch_handle, _ENDINGS, "discard")
        self.shuffle, self.layout = shuffle, layout
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        if not self.data:
            raise UsageError("NDArrayIter needs at least one data array.")
        lengths = {name: len(source) for name, source in self.data + self.label}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            if min(lengths.values()) < len(self.data[0][1]):
                raise UsageError(f"NDArrayIter: all arrays must have the same number of examples, but {listed}.")
            warn(f"NDArrayIter uses only the first {len(self.data[0][1])} examples of each array, since {listed}.")
        self.num_data, self.num_source = len(self.data[0][1]), len(self.data) + len(self.label)
        self.idx = np.arange(self.num_data)
        self._stored_at = np.arange(self.num_data)  # for sources on disk, which cannot be reordered
        self._left_over = np.arange(0)
        self._begin()

    @property
    def data_list(self) -> list[Any]:
        return [source for _, source in self.data + self.label]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._described(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._described(self.label)

    def _described(self, named: Named) -> list[DataDesc]:
        return [
            DataDesc(name, (self.batch_size, *source.shape[1:]), np.float32 if _on_disk(source) else source.dtype)
            for name, source in named
        ]

    def _begin(self) -> None:
        if self.shuffle and self.num_data:
            np.random.shuffle(self.idx)
            self._stored_at = self._stored_at[self.idx]
            self.data, self.label = (
                [(name, source if _on_disk(source) else _take(source, self.idx)) for name, source in named]
                for named in (self.data, self.label)
            )
            if len(self._left_over):
                self._left_over = np.argsort(self.idx)[self._left_over]
        self._carried, self._left_over = self._left_over, np.arange(0)
        self.cursor = -self.batch_size - len(self._carried)  # the carried examples stand before the first

    def reset(self) -> None:
        self._begin()

    def hard_reset(self) -> None:
        """Begin a new epoch, without the examples that would roll over."""
        self._left_over = np.arange(0)
        self._begin()

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        if self.cursor >= self.num_data:
            return False
        if self.cursor + self.batch_size <= self.num_data or self.last_batch_handle == "pad":
            return True
        if self.last_batch_handle == "roll_over":
            self._left_over = self._rows(self.num_data)
        return False

    def _rows(self, stop: int) -> np.ndarray:
        rows = np.arange(max(self.cursor, 0), stop) % self.num_data
        return np.concatenate([self._carried, rows]) if self.cursor < 0 else rows

    def _batch(self, named: Named) -> list[nd.NDArray]:
        if not -len(self._carried) <= self.cursor < self.num_data:
            raise UsageError("NDArrayIter has no current batch. Call iter_next(), after reset() if the epoch is over.")
        rows = self._rows(self.cursor + self.batch_size)
        return [self._read(source, rows) if _on_disk(source) else _take(source, rows) for _, source in named]

    def _read(self, source: Any, rows: np.ndarray) -> nd.NDArray:
        ascending, places = np.unique(self._stored_at[rows], return_inverse=True)  # h5py takes no other order
        return nd.array(source[ascending.tolist()][places])

    def getdata(self) -> list[nd.NDArray]:
        return self._batch(self.data)

    def getlabel(self) -> list[nd.NDArray]:
        return self._batch(self.label)

    def getpad(self) -> int:
        """The number of examples that fill the batch up or, with "roll_over", that come from the epoch before."""
        if self.last_batch_handle == "pad":
            return max(self.cursor + self.batch_size - self.num_data, 0)
        return len(self._carried) if self.cursor < 0 else 0
