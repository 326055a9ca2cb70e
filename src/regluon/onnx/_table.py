"""The table of conversions.

A conversion takes an operator's attributes and then its inputs as Terms, and returns a Term for each output.
Its results are cast to the recorded dtypes, and one without axes gets one, as the dispatcher does.
It raises UnsupportedError for what ONNX cannot say.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .._ops.registry import OPERATORS

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Conversion(NamedTuple):
    function: Callable[..., Any]
    live: list[str]  # the attributes that may hold Terms; a size in any other is pinned
    axiswise: bool  # each axis of the result depends only on the same axis of the first input


CONVERSIONS: dict[str, Conversion] = {}


def converts(names: str, live: str = "", axiswise: bool = False) -> Callable[[_Function], _Function]:
    """Register a conversion for the operators that `names` lists, with spaces between them."""

    def register(function: _Function) -> _Function:
        for name in names.split():
            CONVERSIONS[OPERATORS[name].name] = Conversion(function, live.split(), axiswise)
        return function

    return register
