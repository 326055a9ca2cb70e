"""Gives regluon's modules the names that MXNet's had besides their own: those that they imported, and inner ones.

tools/mxnet_modules.py records modules.json from the real MXNet. A name is looked up only when a program asks for it.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import pkgutil
import sys
from types import ModuleType
from typing import TypedDict

from . import inner
from .paths import real_name
from .surroundings.lending import look_further

_PACKAGE = __name__.partition(".")[0]
# Blocks tell `nd` from `sym` by these, as in `hasattr(F, "array")`. A file inside `sym` had them, and `sym` did not.
_NOT_IN_SYM = ("array", "NDArray")


class Record(TypedDict):
    """One module of MXNet's. Each string is a list, with spaces."""

    loaded: bool  # by `import mxnet`
    classes: str
    star: str
    passed: str  # each as `name=module` or `name=module:name`


@functools.cache
def records() -> dict[str, Record]:
    with open(os.path.join(os.path.dirname(__file__), "modules.json"), "rb") as file:
        return json.load(file)


@functools.cache
def served_by() -> dict[str, list[str]]:
    """For each of regluon's modules, those of MXNet's that it serves, its namesake first."""
    served: dict[str, list[str]] = {}
    for name in records():
        served.setdefault(real_name(name), []).append(name)
    for real, names in served.items():
        namesake = "mxnet" + real.removeprefix(_PACKAGE)
        names[:] = sorted(names, key=namesake.__ne__)
    return served


@functools.cache
def _sources(old: str) -> dict[str, str]:
    sources = dict(entry.split("=") for entry in records()[old]["passed"].split())
    namesakes = inner.NAMESAKES.get(old.removeprefix("mxnet."), {})
    return sources | {name: f"{_PACKAGE}.{place}" for name, place in namesakes.items()}


def _find_in(old: str, name: str) -> object:
    if place := _sources(old).get(name):
        home, _, attribute = place.partition(":")
        try:
            if home in records() and attribute and real_name(home) == real_name(old):
                own = vars(sys.modules[real_name(old)])  # `getattr` would only come back here
                return own[attribute] if attribute in own else _find_in(home, attribute)
            return pkgutil.resolve_name(place if attribute else f"{place}:")
        except ImportError:  # an optional package, or a part of MXNet that is left out
            raise AttributeError(name) from None
    if file := inner.FILES.get(old.removeprefix("mxnet.")):
        offers = importlib.import_module(f"{inner.__name__}.{file}")
        if name in offers.__all__:
            return getattr(offers, name)
    raise AttributeError(name)


def _star(module: ModuleType, old: str, declared: list[str]) -> list[str]:
    """What MXNet's module gave, and what regluon adds to it; nothing that regluon's merely imports from elsewhere."""
    own = declared or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and str(getattr(value, "__module__", "")).startswith((_PACKAGE, "mxnet"))
    ]
    return [name for name in dict.fromkeys([*own, *records()[old]["star"].split()]) if hasattr(module, name)]


def equip(module: ModuleType, served: list[str]) -> None:
    declared = list(vars(module).pop("__all__", ()))
    first = served[0]

    def find(name: str) -> object:
        if name == "__all__":
            return _star(module, first, declared)
        if name.startswith("__") or (first == "mxnet.symbol" and name in _NOT_IN_SYM):
            raise AttributeError(name)
        for old in served:
            try:
                return _find_in(old, name)
            except AttributeError:
                continue
        raise AttributeError(name)

    look_further(module, find)
