"""Checks for constructors' arguments. Each returns the value, or names the class and the argument in its error."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any

from .errors import UsageError, suggestion


def _refusal(owner: object, name: str, expected: str, value: Any, advice: str = "") -> UsageError:
    label = owner if isinstance(owner, str) else type(owner).__name__
    return UsageError(f"{label}: {name} must be {expected}, got {value!r}.{advice}")


def _is_count(value: Any, least: int) -> bool:
    return isinstance(value, numbers.Real) and value % 1 == 0 and int(value) >= least  # type: ignore[call-overload]


def count(owner: object, name: str, value: Any, least: int = 1) -> int:
    """A whole number."""
    if not _is_count(value, least):
        raise _refusal(owner, name, f"an integer of at least {least}", value)
    return int(value)


def counts(owner: object, name: str, value: Any, length: int, least: int = 1) -> tuple[int, ...]:
    """A whole number for each of `length` axes. A single number stands for all."""
    values = tuple(value) if hasattr(value, "__len__") else (value,) * length
    if len(values) != length or not all(_is_count(item, least) for item in values):
        raise _refusal(owner, name, f"an integer of at least {least}, or a tuple of {length}", value)
    return tuple(map(int, values))


def number(owner: object, name: str, value: Any, least: float | None = None, most: float | None = None) -> Any:
    """A real number, within the bounds that are given."""
    if not isinstance(value, numbers.Real):
        raise _refusal(owner, name, "a number", value)
    if (least is not None and not float(value) >= least) or (most is not None and not float(value) <= most):
        raise _refusal(owner, name, f"at least {least}" if most is None else f"between {least} and {most}", value)
    return value


def choice(owner: object, name: str, value: Any, choices: Collection[str]) -> str:
    """One of some words."""
    if not isinstance(value, str) or value not in choices:
        raise _refusal(owner, name, "one of " + ", ".join(map(repr, choices)), value, suggestion(value, choices))
    return value
