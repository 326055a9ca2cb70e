"""The table of converters.

A converter takes the node and then its inputs, with None for one that is left out. It returns a Symbol for each output,
whose type and shape ONNX then infers, or a Value if it knows better. It raises UnsupportedError for what MXNet's
operators cannot say. A folder is tried first where all inputs are known: it takes and returns NumPy arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .sizes import Size, counted, fixed, op, product
from .values import Known, Value, Weights

_Function = TypeVar("_Function", bound=Callable[..., Any])

CONVERTERS: dict[str, Callable[..., Any]] = {}
FOLDERS: dict[str, Callable[..., Any]] = {}


@dataclass
class Node:
    kind: str
    opset: int
    attrs: dict[str, Any]
    outputs: list[str]
    used: list[bool]  # for each output
    weights: Weights
    habits: set[str]  # where earlier nodes showed that the file's writer departs from the specification

    def get(self, name: str, default: Any = None) -> Any:
        return self.attrs.get(name, default)

    def constant(self, contents: object, dtype: np.dtype | type | str) -> Known:
        return Known(contents, dtype, self.weights)

    def contents(self, value: Value, what: str) -> np.ndarray:
        """An input that MXNet's operator takes as an attribute."""
        if value.known is not None:
            return value.known
        if not value.constant:
            raise UnsupportedError(f"its {what} must be constant, or follow from shapes")
        return self.weights.contents(value)

    def sizes(self, name: str, value: Value | None, default: Any = None) -> list[Size]:
        """A list that is an input in later opsets, and an attribute in earlier ones."""
        found: list[Size] = self.get(name, default) if value is None else self.contents(value, name).ravel().tolist()
        return found

    def entries(self, name: str, value: Value | None) -> list[Size | Symbol]:
        """The same, with an int64 symbol for each entry that only a run can tell."""
        if value is None or value.constant or value.known is not None:
            return list(self.sizes(name, value))
        if value.parts:
            return [entry for part in value.parts for entry in self.entries(name, part)]
        count = fixed(product(value.shape), f"the length of its {name}")
        return [op("slice_axis", value.cast("int64"), axis=0, begin=at, end=at + 1) for at in range(count)]

    def counts(self, name: str, value: Value | None) -> list[Size]:
        """The same, where no entry can be negative."""
        return [counted(entry) if isinstance(entry, Symbol) else entry for entry in self.entries(name, value)]

    def numbers(self, name: str, value: Value | None, default: Any = None) -> Any:
        """The same, where no size may be open."""
        found = self.sizes(name, value, default)
        return found and [fixed(size, f"its {name}") for size in found]

    def only(self, **allowed: object) -> None:
        """Refuse other values of these attributes."""
        for name, value in allowed.items():
            if self.get(name, value) != value:
                raise UnsupportedError(f"{name}={self.attrs[name]!r} has no counterpart")


def _registering(table: dict[str, Callable[..., Any]], names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        table.update(dict.fromkeys(names.split(), function))
        return function

    return register


def converts(names: str) -> Callable[[_Function], _Function]:
    return _registering(CONVERTERS, names)


def folds(names: str) -> Callable[[_Function], _Function]:
    return _registering(FOLDERS, names)
