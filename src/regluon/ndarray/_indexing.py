"""Square brackets: turns a Python key into the operators of `_ops.brackets`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._core.context import CPU, Context
from .._core.errors import ArgumentError, MistakeWarning, warn
from .._core.modes import state, using
from .._core.sizes import Symbolic, pinned
from .._ops.brackets import ARRAY, MASK_ADVICE
from .._ops.registry import OPERATORS
from . import _dispatch, _numpy
from ._array import NDArray
from ._creation import array, numpy_array
from ._interceptors import active
from ._tape import outline

_GET, _NUMPY_GET, _PUT, _FILL = (OPERATORS[name] for name in ("getitem", "_np_getitem", "setitem", "setitem_scalar"))
_POSITIONS = OPERATORS["_np_mask_positions"]


class BadIndexError(ArgumentError, IndexError):
    """Something in square brackets is no index. Classic arrays raised a ValueError, and NumPy's an IndexError."""


def _integer(value: object) -> int | Symbolic:
    if type(value) is _numpy.ndarray:  # as the end of a slice
        return operator.index(value)
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise BadIndexError(
            f"Cannot index with a {value.__class__.__name__}. Use integers, slices of integers, None, ..., or arrays."
        )
    return value if type(value) is Symbolic and value.live else int(value)


def _is_boolean(index: NDArray | np.ndarray | Sequence[object]) -> bool:
    if isinstance(index, NDArray):
        return outline(index).dtype is torch.bool
    return index.dtype == bool if isinstance(index, np.ndarray) else len(index) > 0 and type(index[0]) is bool


def _home(ctx: Context) -> Context:
    """Where Python's indices go. For an array on a GPU they stay on the host, which can check them at once."""
    is_exported = active.tracer is not None and active.tracer.keeps_literals
    return CPU if ctx.device_typeid == 2 and not is_exported else ctx


def _encode(key: object, target: NDArray) -> tuple[tuple[object, ...], list[NDArray]]:
    entries: list[object] = []
    arrays = []
    for entry in key if isinstance(key, tuple) else (key,):
        if entry is None or entry is Ellipsis:
            entries.append(entry)
        elif isinstance(entry, slice):
            entries.append(
                tuple(None if end is None else _integer(end) for end in (entry.start, entry.stop, entry.step))
            )
        elif isinstance(entry, (NDArray, np.ndarray, list, tuple, range)):
            entries.append(ARRAY)
            if _is_boolean(entry):
                warn(MASK_ADVICE, MistakeWarning)
            arrays.append(entry if isinstance(entry, NDArray) else array(pinned(entry), _home(target._ctx), "int64"))
        else:
            entries.append(_integer(entry))
    return tuple(entries), arrays


def _numpy_entry(entry: object, ctx: Context) -> Any:
    if isinstance(entry, (bool, np.bool_, np.ndarray, list, tuple, range)):
        values = np.asarray(pinned(entry))
        return numpy_array(values, bool, ctx) if values.dtype == bool else numpy_array(values, "int64", _home(ctx))
    return entry


def _mask_rank(entry: object) -> int | None:
    return entry.ndim if isinstance(entry, NDArray) and outline(entry).dtype is torch.bool else None


def _without_masks(target: NDArray, key: object) -> tuple[NDArray, tuple[object, ...]]:
    """NumPy's key with the positions of each boolean mask in its place, and the array that it then applies to."""
    given = [_numpy_entry(entry, target._ctx) for entry in (key if isinstance(key, tuple) else (key,))]
    ranks = list(map(_mask_rank, given))
    if ranks.count(None) == len(ranks):
        return target, tuple(given)
    spans = [int(x is not None and x is not Ellipsis) if n is None else n for x, n in zip(given, ranks, strict=True)]
    skipped = max(target.ndim - sum(spans), 0)
    entries, axis = [], 0
    for entry, rank, span in zip(given, ranks, spans, strict=True):
        if rank == 0:  # it adds an axis, and keeps all or nothing of that
            target, entry, rank, span = target[(*[slice(None)] * axis, None)], entry[None], 1, 1
        if rank is None:
            entries.append(entry)
        else:
            found = _dispatch.invoke(_POSITIONS, [entry, target.detach()], {"axis": axis, "count": rank})
            entries += found if rank > 1 else [found]
        axis += skipped if entry is Ellipsis else span
    return target, tuple(entries)


def _takes_all(entry: object) -> bool:
    return entry is Ellipsis or (type(entry) is tuple and all(end is None for end in entry))


def get(source: NDArray, key: object) -> NDArray:
    if type(source) is _numpy.ndarray and type(key) is not slice:
        source, key = _without_masks(source, key)
    entries, arrays = _encode(key, source)
    if isinstance(key, slice) and _takes_all(entries[0]) and source.ndim:
        return source
    return _dispatch.invoke_one(
        _NUMPY_GET if state.np_shape or type(source) is _numpy.ndarray else _GET, [source, *arrays], {"key": entries}
    )


def put(target: NDArray, key: object, value: object) -> None:
    if type(target) is _numpy.ndarray:
        target, key = _without_masks(target, key)
    entries, arrays = _encode(key, target)
    if len(entries) == 1 and _takes_all(entries[0]):
        entries = (Ellipsis,)  # `x[:] = value` fills an array without axes too
    if isinstance(value, (int, float, np.number, np.bool_)):
        _dispatch.invoke(_FILL, [target, *arrays], {"key": entries, "scalar": value})
        return
    whole = len(entries) <= 1 and all(map(_takes_all, entries))
    if not isinstance(value, NDArray):
        value = array(value, target._ctx, target.dtype)
        if whole:  # MXNet let plain data replace an array's values even while recording
            with using(recording=False):
                _dispatch.write(target, value, broadcast=True)
            return
    if whole:
        _dispatch.write(target, value, broadcast=True)
    else:
        _dispatch.invoke(_PUT, [target, value, *arrays], {"key": entries})
