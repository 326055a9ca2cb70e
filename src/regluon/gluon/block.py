"""The base classes of layers and models."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .._core.errors import UsageError
from ..ndarray import NDArray
from ..symbol import Symbol
from ._block import Block
from ._hybrid_block import HybridBlock
from ._symbol_block import SymbolBlock
from ._types import Operand

__all__ = ["Block", "HybridBlock", "SymbolBlock"]


def _flatten(args: object, inout_str: str = "input") -> tuple[list[Operand | None], Any]:
    """The leaves of nested lists, and the nesting as GluonTS stores it: 0 for an array, -1 for None, n for a group."""
    if isinstance(args, list | tuple):
        parts = [_flatten(item, inout_str) for item in args]
        return [leaf for leaves, _ in parts for leaf in leaves], [nesting for _, nesting in parts]
    if not isinstance(args, NDArray | Symbol | None):
        raise UsageError(f"The {inout_str} must be arrays, symbols or nested lists of them, got {type(args).__name__}.")
    return [args], -1 if args is None else len(args) if isinstance(args, Symbol) and len(args) > 1 else 0


def _regroup(args: Iterable[object], fmt: Any) -> Any:
    """Nest leaves as `_flatten` described."""

    def take(leaves: Iterator[object], nesting: Any) -> object:
        if isinstance(nesting, list | tuple):
            return [take(leaves, item) for item in nesting]
        return list(itertools.islice(leaves, nesting)) if nesting > 0 else next(leaves)

    return take(iter(args), fmt)
