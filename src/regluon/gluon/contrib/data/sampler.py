"""A sampler that takes strides."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ...._core import checks
from ...._core.errors import UsageError
from ...data.sampler import Sampler

__all__ = ["IntervalSampler"]


class IntervalSampler(Sampler):
    """Every `interval`-th index below `length`. With `rollover`, then those from 1 on, from 2 on, and so forth."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        self._length = checks.count(self, "length", length)
        self._interval = checks.count(self, "interval", interval)
        self._rollover = rollover
        if interval > length:
            raise UsageError(f"IntervalSampler: interval must be at most length={length}, got {interval}.")

    def __iter__(self) -> Iterator[int]:
        starts = range(self._interval) if self._rollover else [0]
        return itertools.chain.from_iterable(range(start, self._length, self._interval) for start in starts)

    def __len__(self) -> int:
        return self._length if self._rollover else len(range(0, self._length, self._interval))
