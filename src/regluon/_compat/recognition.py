"""How libraries recognise MXNet without importing it: by the module of an object's class, and by package metadata."""

from __future__ import annotations

import importlib.metadata
import operator
import os
import pathlib
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType

from .._core.homes import Alias, home_of
from .._core.version import MXNET_VERSION, VERSION
from .modules import records

_PACKAGE = __name__.partition(".")[0]
# The packages whose objects are handed to other libraries.
_RECOGNISED = ("context", "executor", "gluon", "io", "module", "ndarray", "numpy", "symbol")


class _ByRealName:
    """Takes the place of a class or a method in a pickle, and is that again when it is loaded."""

    def __init__(self, kind: type) -> None:
        self._name = f"{home_of(kind)}:{kind.__qualname__}"

    def __reduce__(self) -> tuple[object, ...]:
        return pkgutil.resolve_name, (self._name,)


def _is_renamed(value: object) -> bool:
    return isinstance(value, type) and isinstance(value.__module__, Alias)


def _needs_alias(value: object) -> bool:
    """Whether pickle would name a renamed class for it, as it does to reach a method."""
    if isinstance(value, FunctionType):
        return value.__module__.startswith(f"{_PACKAGE}.") and "." in value.__qualname__
    return _is_renamed(value)


def _keep_old_protocols_loadable(kind: type) -> None:
    """Before protocol 4, pickle writes a module's name without asking it. `torch.save` uses protocol 2."""
    own = vars(kind).get("__reduce_ex__")

    def reduce(self: object, protocol: int) -> str | tuple[object, ...]:
        recipe = own(self, protocol) if own else super(kind, self).__reduce_ex__(protocol)  # type: ignore[arg-type]
        if protocol >= 4 or isinstance(recipe, str):
            return recipe
        call = (recipe[0], *recipe[1])
        if not any(map(_needs_alias, call)):
            return recipe
        return operator.call, tuple(_ByRealName(part) if _needs_alias(part) else part for part in call), *recipe[2:]

    kind.__reduce_ex__ = reduce  # type: ignore[method-assign, assignment]


def rename_classes(old: str, module: ModuleType) -> None:
    """Let the classes that MXNet's module `old` defined say that they are from there."""
    if old.removeprefix("mxnet.").partition(".")[0] not in _RECOGNISED:
        return
    for name in records()[old]["classes"].split():
        kind = vars(module).get(name)
        if not isinstance(kind, type) or issubclass(kind, (BaseException, tuple)):
            continue
        if kind.__qualname__ == name and kind.__module__.startswith(f"{_PACKAGE}."):
            alias = Alias(old)
            alias.real = kind.__module__
            if not any(map(_is_renamed, kind.__mro__)):
                _keep_old_protocols_loadable(kind)
            kind.__module__ = alias


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = (
            f"Metadata-Version: 2.1\nName: mxnet\nVersion: {MXNET_VERSION}\n"
            f"Summary: regluon {VERSION}, which answers to this name in this process. It is not Apache MXNet.\n"
        )
        return {"METADATA": metadata, "top_level.txt": "mxnet\n"}.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> pathlib.Path:
        return pathlib.Path(__file__).parents[2] / path


class MetadataFinder(importlib.metadata.DistributionFinder):
    """Says that `mxnet` is installed, unless one is. Nothing is on the disk, so pip is not misled."""

    def find_spec(self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        return None

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context = importlib.metadata.DistributionFinder.Context()
    ) -> Iterator[importlib.metadata.Distribution]:
        if (context.name or "mxnet").lower() != "mxnet" or context.path is not sys.path:
            return
        if not any(True for _ in importlib.metadata.distributions(name="mxnet", path=list(sys.path))):
            yield _Distribution()


def tell_pkg_resources(module: ModuleType) -> None:
    if "mxnet" not in module.working_set.by_key:
        module.working_set.add(module.Distribution("mxnet", project_name="mxnet", version=MXNET_VERSION), insert=False)
