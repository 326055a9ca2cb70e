"""`sym.np` and `sym.npx`: the very functions of `mx.np` and `mx.npx`, told to make symbols even from no inputs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._core.modes import state, using
from ._numpy import _Symbol


class Composing(ModuleType):
    def __init__(self, name: str, source: ModuleType) -> None:
        super().__init__(name, source.__doc__)
        self._source, self._Symbol = source, _Symbol

    def __dir__(self) -> list[str]:
        return dir(self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"{self.__name__} has no {name!r}.")
        found = getattr(self._source, name)
        if isinstance(found, ModuleType):
            found = Composing(f"{self.__name__}.{name}", found)
        elif inspect.isfunction(found):
            found = _composing(found)
        setattr(self, name, found)
        return found


def _composing(function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def compose(*args: object, **kwargs: object) -> object:
        with using(composing=not state.in_block):
            return function(*args, **kwargs)

    return compose
