"""MXNet's public helpers for code that interprets indexing keys itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._core.errors import ArgumentError, OutOfRangeError, UsageError
from ._array import NDArray


def get_indexing_dispatch_code(key: tuple[object, ...]) -> int:
    """1 if a key holds an array or a sequence, and 0 if it has only integers, slices and None."""
    if not isinstance(key, tuple):
        raise UsageError(f"key must be a tuple, got {type(key).__name__}.")
    for entry in key:
        if isinstance(entry, (NDArray, np.ndarray, list, tuple, range)):
            return 1
        if entry is not None and not isinstance(entry, (int, np.integer, slice)):
            raise ArgumentError(f"A key holds integers, slices, None and arrays, got {entry!r}.")
    return 0


def get_oshape_of_gather_nd_op(dshape: Sequence[int], ishape: Sequence[int]) -> tuple[int, ...]:
    """The shape that gather_nd gives for data and indices of these shapes."""
    if not len(dshape) or not len(ishape):
        raise UsageError(f"Both shapes must have an axis, got {dshape} and {ishape}.")
    return (*ishape[1:], *dshape[ishape[0] :])


def indexing_key_expand_implicit_axes(key: object, shape: Sequence[int]) -> tuple[tuple[object, ...], int]:
    """A key with a slice for each axis that it leaves out, and without its True and False.

    The second result is 0 if the key held False, 1 if only True, and otherwise -1.
    """
    entries = list(key) if isinstance(key, tuple) else [key]
    truths = [entry for entry in entries if isinstance(entry, bool)]
    entries = [entry for entry in entries if not isinstance(entry, bool)]
    gaps = [position for position, entry in enumerate(entries) if entry is Ellipsis]
    if len(gaps) > 1:
        raise OutOfRangeError("A key can have only one ellipsis (...).")
    indexed = sum(entry is not None and entry is not Ellipsis for entry in entries)
    gap = gaps[0] if gaps else len(entries)
    entries[gap : gap + 1] = [slice(None)] * (len(shape) - indexed)
    return tuple(entries), int(all(truths)) if truths else -1
