"""Runs a function on a module as soon as it has been imported, without importing it.

This runs when Python starts, so it does without `typing` and `importlib.abc`, which are slow to import.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[ModuleType], object]]] = {}


class _Loader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for action in _waiting[module.__name__]:
            action(module)


class _Finder:
    def __init__(self) -> None:
        self._asking: set[str] = set()  # another finder may go through sys.meta_path too, and so come back here

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in _waiting or fullname in self._asking:
            return None
        self._asking.add(fullname)
        try:
            for finder in sys.meta_path:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(fullname, path, target)):
                    spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        finally:
            self._asking.discard(fullname)
        return None


_FINDER = _Finder()


def when_imported(name: str, action: Callable[[ModuleType], object]) -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _waiting.setdefault(name, []).append(action)
    if sys.modules.get(name) is not None:
        action(sys.modules[name])
