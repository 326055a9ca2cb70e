"""Samplers, which give the indices of an epoch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..._core import checks
from ..._core.errors import ArgumentTypeError, UnsupportedError
from ._types import Samples

__all__ = ["Sampler", "SequentialSampler", "RandomSampler", "FilterSampler", "BatchSampler"]


class _NoLengthError(UnsupportedError, TypeError):
    """`list()` and progress bars go on without a length if asking for it raises a TypeError."""


class Sampler:
    """The base of samplers. A subclass defines `__iter__` and, if it can, `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise UnsupportedError(f"{type(self).__name__} must define __iter__.")

    def __len__(self) -> int:
        raise _NoLengthError(f"{type(self).__name__} must define __len__ to have a length.")


class SequentialSampler(Sampler):
    """`length` indices in order, from `start` on."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length = checks.count(self, "length", length, least=0)
        self._start = checks.count(self, "start", start, least=0)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._start, self._start + self._length))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """The indices below `length`, in a new order each epoch. `np.random.seed` fixes the orders."""

    def __init__(self, length: int) -> None:
        self._length = checks.count(self, "length", length, least=0)

    def __iter__(self) -> Iterator[int]:
        return map(int, np.random.permutation(self._length))

    def __len__(self) -> int:
        return self._length


class FilterSampler(Sampler):
    """The indices of the samples that `fn` accepts. It reads the whole dataset once, when it is made."""

    def __init__(self, fn: Callable[[Any], object], dataset: Samples) -> None:
        if not callable(fn):
            raise ArgumentTypeError(f"A filter needs a function of one sample, got {type(fn).__name__}.")
        self._fn, self._dataset = fn, dataset
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class BatchSampler(Sampler):
    """Another sampler's indices, in lists of `batch_size`.

    A short last list is given out ("keep"), dropped ("discard"), or begins the next epoch ("rollover").
    """

    def __init__(self, sampler: Iterable[Any], batch_size: int, last_batch: str = "keep") -> None:
        self._sampler: Any = sampler
        self._batch_size = checks.count(self, "batch_size", batch_size)
        self._last_batch = checks.choice(self, "last_batch", last_batch, ("keep", "discard", "rollover"))
        self._prev: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        indices = itertools.chain(self._prev, self._sampler)
        self._prev = []
        while len(batch := list(itertools.islice(indices, self._batch_size))) == self._batch_size:
            yield batch
        if self._last_batch == "rollover":
            self._prev = batch
        elif self._last_batch == "keep" and batch:
            yield batch

    def __len__(self) -> int:
        full, left = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return full + 1 if left and self._last_batch == "keep" else full
