"""Sizes that the file leaves open, and arithmetic on them.

MXNet's operators take no size as an input, but several take another array's shape. So an open size is kept as a
*ruler*: a vector of zeros that is just that long. Rulers are made only for the sizes that no attribute can express.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._core.errors import UnsupportedError
from ..._ops.registry import OPERATORS
from ...symbol import Symbol
from ...symbol._build import compose

_serials = itertools.count()


def op(operator: str, /, *inputs: Symbol, **attrs: object) -> Symbol:
    """A node of one of MXNet's operators."""
    made: Symbol = compose(OPERATORS[operator], inputs, attrs, operator)
    return made


class Inexact(ArithmeticError):
    """Arithmetic whose result has no ruler. It is left to the graph."""


class Factor:
    """A size that is not known to be a product of others."""

    def __init__(self, make_ruler: Callable[[], Symbol]) -> None:
        self.ruler = functools.cache(make_ruler)
        self.name = f"size{next(_serials)}"


@dataclass(frozen=True)
class Open:
    """A positive integer times some factors."""

    times: int
    factors: tuple[Factor, ...]

    @staticmethod
    def measured(make_ruler: Callable[[], Symbol]) -> Open:
        return Open(1, (Factor(make_ruler),))

    @staticmethod
    def of(array: Symbol, axis: int) -> Open:
        return Open.measured(
            lambda: op("zeros_like", op("cast", op("_contrib_arange_like", array, axis=axis), dtype="float32"))
        )

    @property
    def name(self) -> str:
        return "*".join([str(self.times), *(factor.name for factor in self.factors)])

    def __mul__(self, other: Size) -> Size:
        if isinstance(other, Open):
            factors = sorted(self.factors + other.factors, key=lambda factor: factor.name)
            return Open(self.times * other.times, tuple(factors))
        if _whole(other) < 0:
            raise Inexact
        return Open(self.times * int(other), self.factors) if other else 0

    def __add__(self, other: Size) -> Size:
        if isinstance(other, Open) or _whole(other) > 0:
            return Open.measured(lambda: op("concat", ruler(self), ruler(other), dim=0))
        if other < 0:  # the result may be negative, which no ruler is
            raise Inexact
        return self

    __rmul__, __radd__ = __mul__, __add__

    def __sub__(self, other: Size) -> Size:
        if other == self:
            return 0
        if isinstance(other, Open):
            raise Inexact
        return self + -other

    def __floordiv__(self, other: Size) -> Size:
        if (exact := quotient(self, other)) is not None:
            return exact
        if isinstance(other, Open) or other <= 0:
            raise Inexact
        return Open.measured(lambda: op("slice", ruler(self), begin=(other - 1,), end=(None,), step=(other,)))


Size = int | Open
Shape = tuple[Size, ...]


def _whole(number: float) -> int:
    if not float(number).is_integer():
        raise Inexact
    return int(number)


def product(sizes: Sequence[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def quotient(size: Size, divisor: Size) -> Size | None:
    """`size / divisor`, if it is sure to leave no remainder."""
    top, bottom = (x if isinstance(x, Open) else Open(x, ()) for x in (size, divisor))
    factors = collections.Counter(top.factors)
    factors.subtract(bottom.factors)
    if bottom.times <= 0 or top.times % bottom.times or min(factors.values(), default=0) < 0:
        return None
    times, left = top.times // bottom.times, tuple(factors.elements())
    return Open(times, left) if left else times


def fixed(size: Size, what: str) -> int:
    if isinstance(size, Open):
        raise UnsupportedError(f"the file leaves {what} open")
    return size


def ruler(size: Size) -> Symbol:
    if not isinstance(size, Open):
        return op("_zeros", shape=(int(size),))
    result = size.factors[0].ruler()
    for factor in size.factors[1:]:
        result = op("reshape", op("broadcast_add", op("expand_dims", result, axis=1), factor.ruler()), shape=(-1,))
    return result if size.times == 1 else op("tile", result, reps=(size.times,))


def number(size: Size, dtype: str = "float32") -> Symbol:
    """A size as an array of one element."""
    if isinstance(size, Open):
        return op("cast", op("size_array", ruler(size)), dtype=dtype)
    return op("_full", shape=(1,), value=size, dtype=dtype)


def positions(size: Size, dtype: str = "float32") -> Symbol:
    """0, 1, ..., size - 1."""
    if isinstance(size, Open):
        return op("_contrib_arange_like", op("cast", ruler(size), dtype=dtype), axis=0)
    return op("_arange", start=0, stop=size, dtype=dtype)


def along(vector: Symbol, axis: int, rank: int) -> Symbol:
    """A vector that broadcasts along one axis."""
    return op("reshape", vector, shape=[-1 if other == axis else 1 for other in range(rank)])


def filled(shape: Sequence[Size], value: float, dtype: str) -> Symbol:
    result = op(
        "_full", shape=[1 if isinstance(size, Open) else size for size in shape] or [1], value=value, dtype=dtype
    )
    for axis, size in enumerate(shape):
        if isinstance(size, Open):
            result = op("broadcast_like", result, along(ruler(size), axis, len(shape)), lhs_axes=axis, rhs_axes=axis)
    return result


def reshaped(array: Symbol, old: Sequence[Size], new: Sequence[Size]) -> Symbol:
    """Reshape, with MXNet's codes for open sizes where they suffice. One of the new sizes may be -1."""
    kept = [axis < len(old) and size == old[axis] for axis, size in enumerate(new)]
    codes = [0 if same else -1 if isinstance(size, Open) else size for size, same in zip(new, kept, strict=True)]
    if codes.count(-1) <= 1:
        return op("reshape", array, shape=codes or [1])
    if -1 not in new:
        # Only the axes up to the last open one need a model, which is then small.
        last = max(axis for axis, size in enumerate(new) if isinstance(size, Open)) + 1
        rows = op("reshape", array, shape=(-1, *new[last:]))
        model = filled(new[:last], 0, "float32")
        return op("reshape_like", rows, model, lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=last)
    count = op("broadcast_div", op("size_array", array), number(product([x for x in new if x != -1]), "int64"))
    return reshaped(array, old, [counted(count) if size == -1 else size for size in new])


def counted(count: Symbol) -> Open:
    """The size that an int64 array of one element holds. Shape inference cannot follow it, so it is the last resort."""

    def make_ruler() -> Symbol:
        bins = op("cast", op("_npi_bincount", op("_maximum_scalar", count, scalar=0)), dtype="float32")
        return op("_contrib_boolean_mask", bins, bins == 0)  # the bins from 0 to count, without the last

    return Open.measured(make_ruler)
