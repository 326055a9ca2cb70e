"""Submodules that are imported when first named, which keeps `import regluon` quick."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from .errors import UnknownNameError, suggestion


def lazy_modules(
    package: str, children: str, **nicknames: str
) -> tuple[Callable[[str], ModuleType], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `children` are separated by spaces."""
    paths = {child: child for child in children.split()} | nicknames

    def names() -> list[str]:
        return sorted({*vars(sys.modules[package]), *paths})

    def load(name: str) -> ModuleType:
        if name not in paths:
            public = (known for known in names() if not known.startswith("_"))
            raise UnknownNameError(f"{package} has no attribute {name!r}.{suggestion(name, public)}")
        module = importlib.import_module(f"{package}.{paths[name]}")
        setattr(sys.modules[package], name, module)
        return module

    return load, names
