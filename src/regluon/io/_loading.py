"""Batches of records, made ahead of time by a pool of threads."""

from __future__ import annotations

import collections
import os
import random
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np

from .._core.errors import FormatError, UsageError
from .._formats import records
from ._files import Batch, Schedule
from ._options import Parts, files_in

_PIXELS_A_TASK = 1 << 18  # enough to outweigh a task's cost, and few enough to stay in the cache
_IMAGES_A_TASK = 64


class RecordSet:
    """The records of one or more files that belong to one part, by number."""

    def __init__(self, owner: str, path: str, index_path: str, parts: Parts) -> None:
        self.readers = [records.Reader(name) for name in files_in(path, ".rec")]
        if index_path and len(self.readers) > 1:
            raise UsageError(f"{owner}: path_imgidx is the index of one file, and {path} names {len(self.readers)}.")
        if index_path:
            offsets = [np.array(sorted({offset for _, offset in records.read_index(index_path)}), np.int64)]
        else:
            offsets = [reader.offsets() for reader in self.readers]
        self.files = np.repeat(np.arange(len(offsets), dtype=np.int32), list(map(len, offsets)))
        self.offsets = np.concatenate(offsets)
        if not (count := len(self.offsets)):
            raise FormatError(f"{index_path or path} is empty.")
        start, stop = (-(-count * (parts.part_index + end) // parts.num_parts) for end in (0, 1))
        if start == stop:
            raise UsageError(f"{owner}: {path} has {count} records, too few for {parts.num_parts} parts.")
        self.mine = range(start, stop)

    def read(self, number: int) -> bytes:
        return self.readers[self.files.item(number)].read(self.offsets.item(number))[0]

    def place(self, number: int) -> str:
        return f"{self.readers[self.files[number]].name}, record at byte {self.offsets[number]}"


Fill = Callable[[list[int], Batch, random.Random], None]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Loader:
    """Has `fill` called on pieces of each batch. A piece has its own random numbers, whatever thread runs it."""

    def __init__(self, fill: Fill, like: Batch, schedule: Schedule, seed: int, threads: int, ahead: int) -> None:
        self.data_shape = (schedule.batch_size, *like.data.shape[1:])
        self.label_shape = (schedule.batch_size, *like.label.shape[1:])
        self.data_dtype, self.label_dtype = like.data.dtype, like.label.dtype
        self._fill, self._schedule, self._seed = fill, schedule, seed
        self._threads, self._ahead = min(threads, _cores()), ahead
        self._piece = min(max(_PIXELS_A_TASK // (self.data_shape[2] * self.data_shape[3]), 1), _IMAGES_A_TASK)
        self._pid, self._epoch = 0, 0
        self._pending: collections.deque[tuple[Batch, list[Future[None]]]] = collections.deque()
        self._spare: collections.deque[np.ndarray] = collections.deque(maxlen=ahead + 1)

    def epoch(self) -> Self:
        self._drop_pending()
        self._plan, self._pad = self._schedule.epoch()
        self._epoch, self._given = self._epoch + 1, 0
        self._work_ahead()
        return self

    def _drop_pending(self) -> None:
        if self._pid == os.getpid():
            for _, futures in self._pending:
                for future in futures:
                    future.cancel()
        self._pending.clear()

    __del__ = _drop_pending  # no task refers to the loader, and the pool's threads end with it

    def _work_ahead(self) -> None:
        if self._pid != os.getpid():  # threads do not survive a fork
            self._pending.clear()
            self._pid, self._pool = os.getpid(), ThreadPoolExecutor(self._threads, "regluon-images")
        for number in range(self._given + len(self._pending), min(self._given + self._ahead, len(self._plan))):
            rows = self._plan[number].tolist()
            data = self._spare.pop() if self._spare else np.empty(self.data_shape, self.data_dtype)
            label = np.empty(self.label_shape, self.label_dtype)
            ids, futures = np.empty(len(rows), np.uint64), []
            for start in range(0, len(rows), self._piece):
                cut = slice(start, start + self._piece)
                rng = random.Random(((self._seed << 32 | self._epoch) << 48 | number) << 32 | start)
                futures.append(self._pool.submit(self._fill, rows[cut], Batch(data[cut], label[cut], ids[cut], 0), rng))
            self._pending.append((Batch(data, label, ids, self._pad * (number == len(self._plan) - 1)), futures))

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        """A batch that fails raises its error, and the next call goes on with the batch after it."""
        if self._given == len(self._plan):
            raise StopIteration
        self._work_ahead()
        batch, futures = self._pending.popleft()
        self._given += 1
        self._schedule.finished = self._given == len(self._plan)
        self._work_ahead()
        futures[-1].exception()  # the last to start; waiting for it first saves being woken for each
        for future in futures:
            future.result()
        # Fresh memory costs as much as resizing does, so take this back once no array of the user's refers to it.
        lent = batch.data.view()
        weakref.finalize(lent, self._spare.append, batch.data)
        return batch._replace(data=lent)
