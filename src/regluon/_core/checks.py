"""Checks for constructors' arguments. Each returns the value, or names the class and the argument in its error."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from .errors import UsageError, suggestion, warn


def _label(owner: object) -> str:
    return owner if isinstance(owner, str) else type(owner).__name__


def _refusal(owner: object, name: str, expected: str, value: object, advice: str = "") -> UsageError:
    return UsageError(f"{_label(owner)}: {name} must be {expected}, got {value!r}.{advice}")


def _plain(value: Any) -> Any:
    """A number for its text, as settings files give it, and for an array of one element."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return int(value) if value.strip().lstrip("+-").isdigit() else float(value)
    elif not isinstance(value, numbers.Real) and hasattr(type(value), "__array__") and np.size(value) == 1:
        return np.asarray(value).item()
    return value


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, numbers.Real) and value % 1 == 0 and int(value) >= least  # type: ignore[call-overload]


def count(owner: object, name: str, value: object, least: int = 1) -> int:
    """A whole number."""
    if not _is_count(plain := _plain(value), least):
        raise _refusal(owner, name, f"an integer of at least {least}", value)
    return int(plain)


def counts(owner: object, name: str, value: Any, length: int, least: int = 1) -> tuple[int, ...]:
    """A whole number for each of `length` axes. A single number stands for all."""
    is_single = isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0
    values = (_plain(value),) * length if is_single else tuple(map(_plain, value))
    if len(values) != length or not all(_is_count(item, least) for item in values):
        raise _refusal(owner, name, f"an integer of at least {least}, or a tuple of {length}", value)
    return tuple(map(int, values))


def number(owner: object, name: str, value: object, least: float | None = None, most: float | None = None) -> Any:
    """A real number, within the bounds that are given."""
    if not isinstance(plain := _plain(value), numbers.Real):
        raise _refusal(owner, name, "a number", value)
    if (least is not None and not float(plain) >= least) or (most is not None and not float(plain) <= most):
        raise _refusal(owner, name, _bounds(least, most), value)
    return plain


def _bounds(least: float | None, most: float | None) -> str:
    return f"at least {least}" if most is None else f"between {least} and {most}"


def usual(owner: object, name: str, value: object, least: float, most: float = math.inf) -> Any:
    """A real number that MXNet took outside its bounds too. There it gets a warning."""
    plain = number(owner, name, value, -math.inf)
    if not least <= plain <= most:
        bounds = _bounds(least, None if most == math.inf else most)
        warn(f"{_label(owner)}: {name} should be {bounds}, and is {plain}.")
    return plain


def choice_or(owner: object, name: str, value: object, choices: Collection[str], otherwise: str) -> str:
    """One of some words. MXNet took any other to mean `otherwise`."""
    if isinstance(value, str) and value in choices:
        return value
    warn(f"{_label(owner)} knows no {name} {value!r}, and takes it for {otherwise!r}.{suggestion(value, choices)}")
    return otherwise


def choice(owner: object, name: str, value: object, choices: Collection[str]) -> str:
    """One of some words."""
    if not isinstance(value, str) or value not in choices:
        raise _refusal(owner, name, "one of " + ", ".join(map(repr, choices)), value, suggestion(value, choices))
    return value
