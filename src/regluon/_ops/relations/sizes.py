"""Sizes and shapes that may be open, and the equations that fill them in."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..._core.errors import ArgumentError

Pattern = tuple[Any, ...]  # a shape with None for each open size


class OpenRank(Exception):
    """Ends a rule that cannot go on without a number of axes. What it has found so far holds."""


class Size:
    __slots__ = ("value",)

    def __init__(self, value: int | None = None) -> None:
        self.value = value

    def set(self, value: int) -> None:
        if self.value is None:
            if type(value) is int and value < 0:
                raise ArgumentError(f"an axis would need the size {value}.")
            self.value = value
        # To compare the symbolic sizes of an export would tie it to them.
        elif type(value) is type(self.value) is int and value != self.value:
            raise ArgumentError(f"an axis of size {self.value} would need the size {value}.")


class Shape:
    __slots__ = ("_sizes",)

    def __init__(self, pattern: Pattern | None = None) -> None:
        self._sizes = None if pattern is None else [Size(size) for size in pattern]

    @property
    def pattern(self) -> Pattern | None:
        return None if self._sizes is None else tuple(size.value for size in self._sizes)

    @property
    def rank(self) -> int | None:
        return None if self._sizes is None else len(self._sizes)

    @property
    def sizes(self) -> list[Size]:
        if self._sizes is None:
            raise OpenRank
        return list(self._sizes)

    def ranked(self, rank: int) -> list[Size]:
        """Its sizes, of which there must be `rank`."""
        if self._sizes is None:
            self._sizes = [Size() for _ in range(rank)]
        elif len(self._sizes) != rank:
            raise ArgumentError(f"an array with {len(self._sizes)} axes would need {rank}.")
        return self.sizes

    def match(self, sizes: Sequence[Size]) -> None:
        """It has these sizes. Each side learns from the other."""
        for own, other in zip(self.ranked(len(sizes)), sizes, strict=True):
            equal(own, other)


def equal(*sizes: Size) -> None:
    value = next((size.value for size in sizes if size.value is not None), None)
    if value is not None:
        for size in sizes:
            size.set(value)


def common_rank(*shapes: Shape) -> int:
    """Give the shapes one number of axes, and return it."""
    rank = next((shape.rank for shape in shapes if shape.rank is not None), None)
    if rank is None:
        raise OpenRank
    for shape in shapes:
        shape.ranked(rank)
    return rank


def alike(*shapes: Shape) -> None:
    common_rank(*shapes)
    for sizes in zip(*(shape.sizes for shape in shapes), strict=True):
        equal(*sizes)


def scaled(result: Size, source: Size, factor: int = 1, offset: int = 0) -> None:
    """result = source * factor + offset."""
    if source.value is not None:
        result.set(source.value * factor + offset)
    elif result.value is not None and factor:
        source.set(_quotient(result.value - offset, factor))


def derived(result: Size, source: Size, formula: Callable[[int], int]) -> None:
    """result = formula(source), where several sources give the same result."""
    if source.value is not None:
        result.set(formula(source.value))


def total(whole: Size, parts: Sequence[Size]) -> None:
    """whole = sum(parts)."""
    found, missing = _known_and_open(parts)
    if not missing:
        whole.set(sum(found))
    elif whole.value is not None and len(missing) == 1:
        missing[0].set(whole.value - sum(found))


def same_count(first: Sequence[Size], second: Sequence[Size]) -> None:
    """prod(first) = prod(second)."""
    for complete, other in ((first, second), (second, first)):
        factors, gaps = _known_and_open(complete)
        found, missing = _known_and_open(other)
        if gaps or not missing or not math.prod(found):
            continue
        rest = _quotient(math.prod(factors), math.prod(found))
        if len(missing) == 1 or rest == 1:
            for size in missing:
                size.set(rest)


def broadcast(result: Size, sources: Sequence[Size]) -> None:
    """Each source is 1 or as large as the result, and not all are smaller."""
    found, missing = _known_and_open(sources)
    for value in found:
        if value != 1:
            result.set(value)
    if any(value != 1 for value in found):
        return
    if not missing:
        result.set(1)
    elif result.value == 1 or len(missing) == 1:
        equal(result, *missing)


def _known_and_open(sizes: Sequence[Size]) -> tuple[list[int], list[Size]]:
    return [size.value for size in sizes if size.value is not None], [size for size in sizes if size.value is None]


def _quotient(count: int, divisor: int) -> int:
    if divisor == 1:
        return count
    if count % divisor:
        raise ArgumentError(f"a size of {count} would have to divide by {divisor}.")
    return count // divisor
