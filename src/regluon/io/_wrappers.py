"""Iterators that draw on other iterators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from .._core import checks
from .._core.errors import UsageError
from ._base import DataBatch, DataDesc, DataIter


def _next_or_none(iterator: Any) -> Any:
    try:
        return iterator.next()
    except StopIteration:
        return None


class _Relay(DataIter):
    """Hands on the batch that `iter_next` put in `current_batch`."""

    current_batch: Any = None

    def next(self) -> Any:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> Any:
        return self.current_batch.index

    def getpad(self) -> int | None:
        return self.current_batch.pad


class ResizeIter(_Relay):
    """Gives `size` batches an epoch, restarting `data_iter` when it runs out and, with `reset_internal`, at `reset`."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.reset_internal, self.cur = data_iter, reset_internal, 0
        self.size = checks.count(self, "size", size, least=0)
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur >= self.size:
            return False
        batch = _next_or_none(self.data_iter)
        if batch is None:
            self.data_iter.reset()
            batch = _next_or_none(self.data_iter)
        if batch is None:
            raise UsageError(f"ResizeIter: the {type(self.data_iter).__name__} gives no batch, even after reset().")
        self.current_batch, self.cur = batch, self.cur + 1
        return True


Renaming = Sequence[Mapping[str, str]] | None


class PrefetchingIter(_Relay):
    """Fetches the next batch of one or more iterators in threads, and joins their arrays into one batch.

    `rename_data` and `rename_label` hold a dict of new names for each iterator.
    """

    def __init__(self, iters: Any, rename_data: Renaming = None, rename_label: Renaming = None) -> None:
        self.iters = list(iters) if isinstance(iters, (list, tuple)) else [iters]
        self.n_iter, self.rename_data, self.rename_label = len(self.iters), rename_data, rename_label
        if not self.iters:
            raise UsageError("PrefetchingIter needs at least one iterator.")
        for name, renaming in (("rename_data", rename_data), ("rename_label", rename_label)):
            if renaming is not None and (isinstance(renaming, Mapping) or len(renaming) != self.n_iter):
                raise UsageError(f"PrefetchingIter: {name} must be a list of {self.n_iter} dicts, got {renaming!r}.")
        super().__init__(self.provide_data[0][1][0])
        self._threads = ThreadPoolExecutor(self.n_iter, "regluon-prefetch")  # they end when this is collected
        self._fetch()

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._described("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._described("provide_label", self.rename_label)

    def _described(self, attribute: str, renaming: Renaming) -> list[DataDesc]:
        described = []
        for iterator, names in zip(self.iters, renaming or [{}] * self.n_iter, strict=True):
            for each in getattr(iterator, attribute, None) or ():
                full = each if isinstance(each, DataDesc) else DataDesc(*each)
                described.append(full._replace(name=names.get(full.name, full.name)))
        return described

    def _fetch(self) -> None:
        self._pending = [self._threads.submit(_next_or_none, iterator) for iterator in self.iters]

    def reset(self) -> None:
        wait(self._pending)
        for iterator in self.iters:
            iterator.reset()
        self._fetch()

    def iter_next(self) -> bool:
        batches = [future.result() for future in self._pending]
        if all(batch is None for batch in batches):
            return False
        if any(batch is None for batch in batches) or len({batch.pad for batch in batches}) > 1:
            raise UsageError("PrefetchingIter: the iterators do not have the same number of examples.")
        first = batches[0]
        self.current_batch = DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            first.pad,
            first.index,
            getattr(first, "bucket_key", None),
            self.provide_data,
            self.provide_label,
        )
        self._fetch()
        return True
