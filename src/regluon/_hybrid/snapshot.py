"""Remembers entries of Python containers, and tells quickly whether they are still the same."""

from __future__ import annotations

import enum
import operator
import pickle
import types
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from .._core.context import Context
from .._core.errors import Location

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis), enum.Enum)
ATOMS += (np.generic, np.dtype, torch.dtype, Context)  # type: ignore[assignment]
_MISSING = object()


def same(a: Any, b: Any) -> bool:
    """Whether code could tell two values apart."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if type(a) in (list, dict):  # scratch space that a call replaces with a fresh one as it ends
        return not a and not b
    if isinstance(a, (float, np.floating)):
        return repr(a) == repr(b)
    return isinstance(a, (*ATOMS, types.MethodType)) and bool(a == b)


class _Probe:
    """Lets a computed value be watched like an entry of a container."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    def __getitem__(self, key: Any) -> Any:
        return self._read()


class Snapshot:
    """Entries and sizes of containers. Checking them is on every call's path, so it runs in C."""

    def __init__(self) -> None:
        self._holders: list[Any] = []
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._labels: list[str] = []
        self._sized: list[Any] = []
        self._sizes: list[int] = []
        self._size_labels: list[str] = []
        self.lines: dict[str, Location] = {}  # where each label's name is used, preferring a line that stores it

    def entry(self, holder: Any, key: Any, label: str) -> Any:
        self._holders.append(holder)
        self._keys.append(key)
        self._values.append(value := holder[key])
        self._labels.append(label)
        return value

    def probe(self, read: Callable[[], Any], label: str) -> Any:
        return self.entry(_Probe(read), None, label)

    def size(self, holder: Any, label: str) -> None:
        self._sized.append(holder)
        self._sizes.append(len(holder))
        self._size_labels.append(label)

    def holds(self) -> bool:
        if list(map(len, self._sized)) != self._sizes:
            return False
        try:
            now = list(map(operator.getitem, self._holders, self._keys))
        except (LookupError, ValueError):
            return False
        return all(map(operator.is_, now, self._values)) or all(map(same, now, self._values))

    def changes(self) -> Iterator[str]:
        for holder, key, value, label in zip(self._holders, self._keys, self._values, self._labels, strict=True):
            try:
                now = holder[key]
            except (LookupError, ValueError):
                now = _MISSING
            if not same(now, value):
                yield label
        for holder, size, label in zip(self._sized, self._sizes, self._size_labels, strict=True):
            if len(holder) != size:
                yield label

    def refresh(self) -> None:
        """Take the entries' present values as the expected ones."""
        self._values = list(map(operator.getitem, self._holders, self._keys))

    def restore(self) -> None:
        """Put back what has changed, as far as the containers allow."""
        for holder, size in zip(self._sized, self._sizes, strict=True):
            while len(holder) > size and not isinstance(holder, set):
                holder.popitem() if isinstance(holder, dict) else holder.pop()
            if isinstance(holder, (list, deque)):
                holder.extend([None] * (size - len(holder)))
        for holder, key, value in zip(self._holders, self._keys, self._values, strict=True):
            if hasattr(holder, "__setitem__") and value is not _MISSING:
                holder[key] = value


# Things that are watched as if they were containers.


class CellHolder:
    def __init__(self, cell: types.CellType) -> None:
        self._cell = cell

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return _MISSING

    def __setitem__(self, name: str, value: Any) -> None:
        self._cell.cell_contents = value


class PlainHolder:
    def __init__(self, mapping: dict[Any, Any]) -> None:
        self._mapping = mapping

    def __getitem__(self, key: Any) -> Any:
        return dict.get(self._mapping, key, _MISSING)


class SlotsHolder(Mapping[str, Any]):
    def __init__(self, thing: Any, names: list[str]) -> None:
        self._thing, self._names = thing, names

    def __getitem__(self, name: str) -> Any:
        return getattr(self._thing, name, _MISSING)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class GeneratorHolder:
    """The state of a random number generator, of Python's or NumPy's, as an entry that `same` can compare."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator.bit_generator if isinstance(generator, np.random.Generator) else generator

    def __getitem__(self, key: None) -> Any:
        source = self._generator
        if hasattr(source, "getstate"):
            return source.getstate()
        return _Frozen(source.get_state(legacy=False) if hasattr(source, "get_state") else source.state)

    def __setitem__(self, key: None, value: Any) -> None:
        source = self._generator
        if hasattr(source, "setstate"):
            source.setstate(value)
        elif hasattr(source, "set_state"):
            source.set_state(value.state)
        else:
            source.state = value.state


class _Frozen(bytes):
    state: Any

    def __new__(cls, state: Any) -> _Frozen:
        frozen = super().__new__(cls, pickle.dumps(state))
        frozen.state = state
        return frozen
