"""`mxnet.gluon.data.dataloader`: regluon's own, and the private names that GluonCV and GluonNLP import from it.

Those libraries run `multiprocessing` pools themselves. Nothing here is used by regluon's DataLoader.
"""

from __future__ import annotations

import functools
import itertools
import os
import pickle
from collections.abc import Callable, Iterable
from multiprocessing import TimeoutError as _PoolTimeout
from multiprocessing.pool import AsyncResult, Pool
from multiprocessing.reduction import ForkingPickler
from typing import Any

from .._core.context import Context
from ..gluon.data._batchify import load_batch, map_arrays, pin
from ..gluon.data._pools import WorkerTimeoutError
from ..gluon.data._seeds import Seeds
from ..gluon.data.dataloader import DataLoader, default_batchify_fn, default_mp_batchify_fn

__all__ = ["DataLoader", "DataLoaderV1", "ForkingPickler", "default_batchify_fn", "default_mp_batchify_fn"]

_worker_dataset: Any = None


class DataLoaderV1(DataLoader):
    """The loader of MXNet 1.3 and before. It took the first ten arguments of `DataLoader`, with the same meaning."""


def _as_in_context(data: object, ctx: Context) -> object:
    if ctx.device_type == "cpu_pinned":
        return pin(data, ctx.device_id)
    return map_arrays(data, lambda array: array.as_in_context(ctx))


def _worker_initializer(dataset: object, active_shape: bool = False, active_array: bool = False) -> None:
    global _worker_dataset
    _worker_dataset = dataset


def _worker_fn(samples: Any, batchify_fn: Callable[..., object], dataset: Any = None) -> bytes:
    return pickle.dumps(load_batch(_worker_dataset, batchify_fn, samples), pickle.HIGHEST_PROTOCOL)


def _thread_worker_fn(samples: Any, batchify_fn: Callable[..., object], dataset: Any) -> object:
    return load_batch(dataset, batchify_fn, samples)


def _seeded(parent: int, seeds: Seeds, number: int, function: Callable[..., object], *args: object) -> object:
    if os.getpid() != parent:
        seeds.apply(number)
    return function(*args)


class _MultiWorkerIter:
    """An epoch on a caller's pool. GluonCV replaces `_push_next`, which fixes the names of the attributes."""

    def __init__(
        self,
        worker_pool: Pool,
        batchify_fn: Callable[..., object],
        batch_sampler: Iterable[object],
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., object] = _worker_fn,
        prefetch: int = 0,
        dataset: object = None,
        data_loader: object = None,
        timeout: float = 120,
    ) -> None:
        self._worker_pool, self._data_loader = worker_pool, data_loader  # a loader that is collected ends its pool
        self._batch_sampler: Any = batch_sampler
        self._dataset, self._batchify_fn, self._timeout = dataset, batchify_fn, timeout
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._unseeded, self._seeds = worker_fn, Seeds.draw()
        self._iter, self._sent_idx = iter(batch_sampler), 0
        self._data_buffer: dict[int, AsyncResult[Any]] = {}  # the pool's promises, oldest first
        for _ in range(prefetch):
            self._push_next()

    @property
    def _worker_fn(self) -> Callable[..., object]:
        """The worker's function, with the seeds of the batch that is sent next."""
        return functools.partial(_seeded, os.getpid(), self._seeds, self._sent_idx, self._unseeded)

    def _push_next(self) -> None:
        for indices in itertools.islice(self._iter, 1):
            arguments = indices, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, arguments)
            self._sent_idx += 1

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> _MultiWorkerIter:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        try:
            batch = self._data_buffer.pop(min(self._data_buffer)).get(self._timeout)
        except _PoolTimeout:
            raise WorkerTimeoutError.after(self._timeout) from None
        if self._dataset is None:  # a process has pickled it
            batch = pickle.loads(batch)  # noqa: S301
        return pin(batch, self._pin_device_id) if self._pin_memory else batch

    next = __next__
