"""The keyword arguments of the iterators over files. Each group is a dataclass whose annotations choose the parsers."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable
from typing import Any, SupportsFloat

import numpy as np

from .._core import checks
from .._core.errors import ArgumentTypeError, FileError, UsageError, suggestion, warn
from .._formats import image_lists, records
from .._formats.files import Path

# These only tuned MXNet's own machinery.
_HINTS = ("ctx", "device_id", "verbose", "silent", "shuffle_chunk_size", "prefetch_buffer")


def _whole(value: str | SupportsFloat) -> int:
    if not float(value).is_integer():
        raise ValueError
    return int(float(value))


def _flag(value: object) -> bool:
    return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]


def _items(value: Any) -> list[Any]:
    return re.findall(r"[^\s,()\[\]]+", value) if isinstance(value, str) else list(np.ravel(value))


def _text(value: Path | None) -> str:
    return "" if value is None else os.fsdecode(value)


# MXNet passed every argument on as text, so scripts give "(3, 28, 28)" and "True" too.
_PARSERS: dict[str, tuple[Callable[[Any], object], str]] = {
    "int": (_whole, "an integer"),
    "float": (float, "a number"),
    "bool": (_flag, "True or False"),
    "str": (_text, "a string or a path"),
    "Dtype": (lambda value: np.dtype("float32" if value in (None, "None") else value), "a dtype"),
    "tuple[int, ...]": (lambda value: tuple(map(_whole, _items(value))), "a tuple of integers"),
    "tuple[float, ...]": (lambda value: tuple(map(float, _items(value))), "a tuple of numbers"),
}
Dtype = np.dtype
FLOAT32 = np.dtype("float32")


@dataclasses.dataclass(kw_only=True)
class Options:
    """A group of arguments."""

    def check(self, owner: str) -> None:
        """Refuse values that are out of range or contradict each other."""

    def within(self, owner: str, names: str, least: float, most: float | None = None) -> None:
        for name in names.split():
            for value in np.ravel(getattr(self, name)).tolist():
                checks.number(owner, name, value, least, most)

    def ordered(self, owner: str, *names: str) -> None:
        for name in names:
            low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if low is not None and np.any(np.greater(low, high)):
                raise UsageError(f"{owner}: min_{name} ({low}) is more than max_{name} ({high}).")


@dataclasses.dataclass(kw_only=True)
class Names(Options):
    data_name: str = "data"
    label_name: str = "softmax_label"


@dataclasses.dataclass(kw_only=True)
class Parts(Options):
    num_parts: int = 1
    part_index: int = 0

    def check(self, owner: str) -> None:
        self.within(owner, "num_parts", 1)
        self.within(owner, "part_index", 0, self.num_parts - 1)


def parse(owner: str, given: dict[str, object], *groups: type[Options]) -> list[Any]:
    """An instance of each group. MXNet ignored unknown arguments, and scripts are full of them, so they only warn."""
    known = [field.name for group in groups for field in dataclasses.fields(group)]
    for name in given:
        if name not in known and name not in _HINTS:
            warn(f"{owner} has no argument {name!r}, and ignores it as MXNet did.{suggestion(name, known)}")
    return [_filled(owner, group, given) for group in groups]


def _filled(owner: str, group: type[Options], given: dict[str, object]) -> Options:
    values = {}
    for field in dataclasses.fields(group):
        if field.name not in given:
            if field.default is dataclasses.MISSING:
                raise ArgumentTypeError(f"{owner} needs the argument {field.name}.")
            continue
        value, kind = given[field.name], str(field.type)
        if kind.endswith(" | None") and str(value) == "None":
            continue
        parser, expected = _PARSERS[kind.removesuffix(" | None")]
        try:
            values[field.name] = parser(value)
        except (TypeError, ValueError, KeyError):
            raise UsageError(f"{owner}: {field.name} must be {expected}, got {value!r}.") from None
    options = group(**values)
    options.check(owner)
    return options


def files_in(path: str, ending: str = "") -> list[str]:
    """The files that a path stands for: itself, those in a folder by name, or several with semicolons between."""
    found = []
    for part in [path] if os.path.exists(path) else path.split(";"):
        name = records.name_of(part)
        if not os.path.isdir(name):
            found.append(name)
            continue
        inside = [child.path for child in image_lists.children(name) if child.is_file()]
        if not inside:
            raise FileError(f"Cannot read {name}: it is a folder without files.")
        found += [file for file in inside if file.lower().endswith(ending)] or inside
    return found
