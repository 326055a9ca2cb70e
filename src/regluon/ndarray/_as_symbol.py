"""What code written for MXNet's hybridize() asks of a block's values, which were Symbols there."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .._core.errors import ArgumentTypeError
from .._core.modes import state


class _InBlocks:
    """An attribute that arrays have only while a HybridBlock runs, and that a user's own may replace."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, array: object, kind: type | None = None) -> Any:
        if array is None:
            return self
        if not state.in_block:
            raise AttributeError(f"{type(array).__name__!r} object has no attribute {self._name!r}")
        return self._compute(array)


class SymbolQuestions:
    __slots__ = ()

    name = _InBlocks(lambda _: "data")
    list_outputs = _InBlocks(lambda _: lambda: ["data_output"])
    # As (arguments, outputs, auxiliary states). The array knows better than the shapes that the caller supposes.
    infer_shape = infer_shape_partial = _InBlocks(lambda x: lambda *args, **kwargs: ([], [x.shape], []))
    infer_type = infer_type_partial = _InBlocks(lambda x: lambda *args, **kwargs: ([], [x.dtype], []))


def Group(symbols: Iterable[Any], create_fn: object = None) -> Any:
    """The arrays as one flat list, or the only one: what a block returned for a group of Symbols."""
    arrays = [array for item in symbols for array in (item if isinstance(item, (list, tuple)) else [item])]
    if not arrays or not all(isinstance(array, SymbolQuestions) for array in arrays):
        raise ArgumentTypeError("Group takes a list of one or more Symbols or, in a block, of its arrays.")
    return arrays if len(arrays) > 1 else arrays[0]
