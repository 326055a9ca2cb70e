"""DataLoader: a dataset in batches, made here or ahead of time by workers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ..._core import checks
from ..._core.errors import ArgumentError, ArgumentTypeError, UsageError
from ._batchify import default_batchify_fn, load_batch, pin
from ._pools import Processes, Threads
from ._types import Batchify, Indexable
from .sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader"]

default_mp_batchify_fn = default_batchify_fn  # workers need nothing special of a batch
_Item = TypeVar("_Item")


class DataLoader:
    """Goes through a dataset in batches, once for each loop over it.

    Parameters
    ----------
    dataset
        A Dataset, a list, an array, or anything else with a length and an index.
    batch_size, shuffle, sampler, last_batch
        How to pick the batches; see `BatchSampler`. A `sampler` takes the place of `shuffle`.
    batch_sampler
        Gives each batch's indices, in place of the four arguments above.
    batchify_fn
        Makes a batch of a list of samples. By default they are stacked, field by field.
    num_workers, thread_pool
        How many processes or, with `thread_pool`, threads make batches. With 0 the loop's own thread does.
    pin_memory, pin_device_id
        Whether batches come on `cpu_pinned(pin_device_id)`, from where a GPU copies faster.
    prefetch
        How many batches the workers make ahead: by default two each.
    timeout
        How many seconds to wait for a worker's batch. None means no limit.
    auto_reload
        Whether the workers begin an epoch before it is asked for: now, and whenever one ends.
    """

    def __init__(
        self,
        dataset: Indexable,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[object] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Iterable[object]] | None = None,
        batchify_fn: Batchify | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
    ) -> None:
        if not isinstance(dataset, Indexable):
            raise ArgumentTypeError(
                f"DataLoader needs a dataset with an index, such as a Dataset or a list. Got {type(dataset).__name__}."
            )
        if batchify_fn is not None and not callable(batchify_fn):
            raise ArgumentTypeError(f"DataLoader: batchify_fn must be a function, got {type(batchify_fn).__name__}.")
        if timeout is not None and not checks.number(self, "timeout", timeout) > 0:
            raise UsageError(f"DataLoader: timeout must be a positive number of seconds or None, got {timeout!r}.")
        if batch_sampler is None:
            batch_sampler = self._batches_of(dataset, batch_size, shuffle, sampler, last_batch)
        elif shuffle or any(option is not None for option in (batch_size, sampler, last_batch)):
            raise ArgumentError(
                "DataLoader: a batch_sampler decides the batches, so leave out batch_size, shuffle, sampler and "
                "last_batch."
            )
        self._dataset = dataset
        self._batch_sampler: Any = batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers = self._at_least_none("num_workers", num_workers)
        self._prefetch = 2 * self._num_workers if prefetch is None else self._at_least_none("prefetch", prefetch)
        self._pin_memory = pin_memory
        self._pin_device_id = checks.count(self, "pin_device_id", pin_device_id, least=0)
        self._thread_pool = thread_pool
        self._timeout = math.inf if timeout is None else timeout
        self.auto_reload = auto_reload
        # Lists of at most one, since taking from a list is safe among threads.
        self._idle_workers: list[Processes | Threads] = []
        self._begun_epoch: list[_Epoch] = []
        if auto_reload:
            self.refresh()

    def _batches_of(
        self,
        dataset: Any,
        batch_size: int | None,
        shuffle: bool,
        sampler: Iterable[object] | None,
        last_batch: str | None,
    ) -> BatchSampler:
        if batch_size is None:
            raise ArgumentError("DataLoader needs a batch_size, or a batch_sampler.")
        if sampler is None:
            sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
        elif shuffle:
            raise ArgumentError("DataLoader: a sampler decides the order, so leave out shuffle.")
        return BatchSampler(sampler, checks.count(self, "batch_size", batch_size), last_batch or "keep")

    def _at_least_none(self, name: str, value: int) -> int:
        return checks.count(self, name, max(checks.number(self, name, value), 0), least=0)

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if not self._num_workers:
            for indices in self._batch_sampler:
                yield self._placed(load_batch(self._dataset, self._batchify_fn, indices))
            return
        # The loop owns its workers, so loops may overlap, and one that is left early takes its workers with it.
        epoch = _take(self._begun_epoch)
        if epoch is None or not epoch.workers.is_usable():
            epoch = self._begin()
        try:
            while epoch.has_next():
                yield self._placed(epoch.next(self._timeout))
        except BaseException:
            epoch.workers.close()
            raise
        self._idle_workers[:] = [epoch.workers]
        if self.auto_reload:
            self.refresh()

    def _placed(self, batch: object) -> object:
        return pin(batch, self._pin_device_id) if self._pin_memory else batch

    def _begin(self) -> _Epoch:
        workers = _take(self._idle_workers)
        if workers is None or not workers.is_usable():
            kind = Threads if self._thread_pool else Processes
            workers = kind(self._num_workers, self._dataset, self._batchify_fn)
        try:
            return _Epoch(workers, self._batch_sampler, self._prefetch)
        except BaseException:
            workers.close()
            raise

    def refresh(self) -> None:
        """Let the workers begin the next epoch now. Batches that they made for it earlier are dropped."""
        if self._num_workers:
            self._begun_epoch.clear()
            self._begun_epoch.append(self._begin())

    def clean(self) -> None:
        """Drop the batches that were made for the next epoch, and end the workers that no loop is using."""
        self._begun_epoch.clear()
        self._idle_workers.clear()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_idle_workers": [], "_begun_epoch": []}


def _take(items: list[_Item]) -> _Item | None:
    try:
        return items.pop()
    except IndexError:
        return None


class _Epoch:
    """One pass over a batch sampler, with `prefetch` batches asked for ahead of the one that is awaited."""

    def __init__(self, workers: Processes | Threads, batch_sampler: Iterable[Iterable[object]], prefetch: int) -> None:
        self.workers = workers
        self._batches = iter(batch_sampler)
        self._open = 0
        workers.begin_epoch()
        self._ask(prefetch)

    def _ask(self, count: int) -> None:
        for indices in itertools.islice(self._batches, count):
            self.workers.ask(indices)
            self._open += 1

    def has_next(self) -> bool:
        self._ask(1)
        return self._open > 0

    def next(self, timeout: float) -> object:
        self._open -= 1
        return self.workers.take(timeout)
