"""Automatic names and attributes for symbols and blocks."""

from __future__ import annotations

import threading
from typing import Any, Self

from .errors import ArgumentError
from .lazy import classproperty


class NameManager:
    """Numbers unnamed things by kind: `dense0`, `dense1`. Use it in a `with` block to count afresh."""

    current = classproperty(lambda _: scopes.managers[-1])

    def __init__(self) -> None:
        self._counter: dict[str, int] = {}

    def get(self, name: str | None, hint: str) -> str:
        """`name` if there is one, else the next free name for `hint`."""
        if name:
            return name
        number = self._counter.get(hint, 0)
        self._counter[hint] = number + 1
        return f"{hint}{number}"

    def __enter__(self) -> Self:
        scopes.managers.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        scopes.managers.pop()


class Prefix(NameManager):
    """A NameManager that puts a prefix before every name, given or automatic."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


class AttrScope:
    """Attaches attributes to every symbol made inside a `with` block."""

    current = classproperty(lambda _: scopes.attributes[-1])

    def __init__(self, **kwargs: str) -> None:
        for name, value in kwargs.items():
            if not isinstance(value, str):
                raise ArgumentError(f"AttrScope: {name} must be a string, got {value!r}.")
        self._attr = kwargs

    def get(self, attr: dict[str, Any] | None) -> dict[str, Any]:
        """This scope's attributes, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> Self:
        scopes.attributes.append(AttrScope(**scopes.attributes[-1].get(self._attr)))
        return self

    def __exit__(self, *exception: object) -> None:
        scopes.attributes.pop()


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.managers: list[NameManager] = [NameManager()]
        self.attributes: list[AttrScope] = [AttrScope()]


scopes: _Scopes = _Scopes()


def next_name(name: str | None, hint: str) -> str:
    return scopes.managers[-1].get(name, hint)
