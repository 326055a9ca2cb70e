"""What is found only when it is needed: submodules and optional packages, so imports are quick; class attributes."""

from __future__ import annotations

import contextlib
import gc
import importlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .errors import MissingExtraError, UnknownNameError, suggestion


class classproperty:
    """An attribute that is computed from its class whenever it is read."""

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self._compute = func

    def __get__(self, instance: object, owner: type) -> Any:
        return self._compute(owner)


def optional(module: str, user: str, requirement: str) -> ModuleType:
    """Import a package that regluon does not depend on. `user` needs it, and `pip install requirement` brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        quoted = f"'{requirement}'" if "[" in requirement else requirement
        raise MissingExtraError(f"{user} needs a package that is missing ({error}): pip install {quoted}") from None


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


@contextlib.contextmanager
def without_full_collection() -> Iterator[None]:
    """An import makes many objects and no garbage. The collection that they would set off takes 0.1 s."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this pair moves them to the oldest generation, and resets the counts
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
