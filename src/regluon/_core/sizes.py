"""Numbers that an exported graph computes afresh for every input: sizes, and what follows from them.

A Symbolic acts as the int or float that it stands for. Arithmetic on it is recorded. Wherever Python
takes the plain number, a guard is recorded, and the export holds only for that number. Outside an
export, sizes are plain integers.

It must not subclass int: `range`, indexing and NumPy would read the number without telling us.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, Protocol, SupportsIndex

import numpy as np

PlainNumber = int | float | np.integer | np.floating | np.bool_
_PLAIN = (int, float, np.integer, np.floating, np.bool_)


class Owner(Protocol):
    """The recording that a number belongs to."""

    def is_listening(self) -> bool: ...
    def guard(self, number: Symbolic, equals: PlainNumber) -> None: ...
    def arithmetic(
        self, function: Callable[..., PlainNumber], operands: tuple[object, ...], result: PlainNumber
    ) -> Symbolic: ...


class Symbolic:
    """A number with its value in this call (`hint`) and its place in the graph being recorded."""

    __slots__ = ("hint", "value", "owner")

    def __init__(self, hint: Any, value: Any, owner: Owner) -> None:
        self.hint, self.value, self.owner = hint, value, owner

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(size, int)` true."""
        return type(self.hint)

    @property
    def live(self) -> bool:
        """Whether its recording is still going on. Afterwards it is just a number."""
        return self.owner.is_listening()

    def pinned(self) -> Any:
        """The plain number, which the graph is from now on only valid for."""
        if self.live:
            self.owner.guard(self, self.hint)
        return self.hint

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(pinned(apply(int, self) if type(self.hint) is not int else self))

    def __float__(self) -> float:
        return float(self.pinned())

    def __complex__(self) -> complex:
        return complex(self.pinned())

    def __bool__(self) -> bool:
        return bool(pinned(apply(operator.truth, self)))

    def __hash__(self) -> int:
        return hash(self.pinned())

    def __repr__(self) -> str:
        return repr(self.pinned())

    def __str__(self) -> str:
        return str(self.pinned())

    def __format__(self, spec: str) -> str:
        return format(self.pinned(), spec)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        getattr(self.hint, name)  # a probe for an attribute that numbers lack must not leave a guard
        return getattr(self.pinned(), name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return type(self.hint), (self.pinned(),)

    def __copy__(self) -> Symbolic:
        return self

    def __deepcopy__(self, memo: dict[int, object]) -> Symbolic:
        return self

    def __round__(self, digits: int | None = None) -> Symbolic | PlainNumber:
        return apply(round, self) if digits is None else apply(round, self, digits)

    def __divmod__(self, other: Symbolic | PlainNumber) -> tuple[Symbolic | PlainNumber, Symbolic | PlainNumber]:
        return apply(operator.floordiv, self, other), apply(operator.mod, self, other)

    def __rdivmod__(self, other: Symbolic | PlainNumber) -> tuple[Symbolic | PlainNumber, Symbolic | PlainNumber]:
        return apply(operator.floordiv, other, self), apply(operator.mod, other, self)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> object:
        if method == "__call__" and ufunc.nout == 1 and not options and all(map(_is_number, operands)):
            result = apply(ufunc, *operands)
            return pinned(result) if isinstance(hint(result), np.bool_) else result
        return getattr(ufunc, method)(*map(pinned, operands), **options)


def _is_number(value: object) -> bool:
    return type(value) is Symbolic or isinstance(value, _PLAIN)


def hint(value: Any) -> Any:
    """The plain value in this call, through tuples and lists. It leaves no guard, so never branch on it."""
    kind = type(value)
    if kind is Symbolic:
        return value.hint
    return kind(map(hint, value)) if kind in (tuple, list) else value


def pinned(value: Any) -> Any:
    """The plain value, through tuples and lists, with a guard on each symbolic number."""
    kind = type(value)
    if kind is Symbolic:
        return value.pinned()
    return kind(map(pinned, value)) if kind in (tuple, list) else value


def is_symbolic(value: Any) -> bool:
    """Whether a number, or anything in a tuple or list, belongs to the graph being recorded."""
    kind = type(value)
    return value.live if kind is Symbolic else kind in (tuple, list) and any(map(is_symbolic, value))


def apply(function: Callable[..., Any], *operands: object) -> Any:
    """Call a pure function of numbers. The result is symbolic if an operand is."""
    result = function(*map(hint, operands))
    owner = next((operand.owner for operand in operands if type(operand) is Symbolic and operand.live), None)
    return result if owner is None else owner.arithmetic(function, operands, result)


def _binary(
    function: Callable[[Any, Any], Any], swapped: bool = False, decides: bool = False
) -> Callable[[Symbolic, object], object]:
    def method(self: Symbolic, other: object) -> object:
        if not _is_number(other):
            if not isinstance(other, (np.ndarray, complex, list, tuple, str)):
                return NotImplemented
            return function(other, self.pinned()) if swapped else function(self.pinned(), other)
        result = apply(function, other, self) if swapped else apply(function, self, other)
        return pinned(result) if decides else result

    return method


def _unary(function: Callable[[Any], Any]) -> Callable[[Symbolic], object]:
    return lambda self: apply(function, self)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    setattr(Symbolic, f"__{_name}__", _binary(getattr(operator, f"__{_name}__")))
    setattr(Symbolic, f"__r{_name}__", _binary(getattr(operator, f"__{_name}__"), swapped=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Symbolic, f"__{_name}__", _binary(getattr(operator, _name), decides=True))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(Symbolic, f"__{_name}__", _unary(getattr(operator, _name)))
for _name in ("floor", "ceil", "trunc"):
    setattr(Symbolic, f"__{_name}__", _unary(getattr(math, _name)))
