"""Square brackets: turns a Python key into the operators of `_ops.brackets`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.modes import state, using
from .._core.sizes import Symbolic, pinned
from .._ops.brackets import ARRAY
from .._ops.registry import OPERATORS
from . import _dispatch, _numpy
from ._array import NDArray
from ._creation import array

_GET, _NUMPY_GET, _PUT, _FILL = (OPERATORS[name] for name in ("getitem", "_np_getitem", "setitem", "setitem_scalar"))


def _integer(value: Any) -> Any:
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise ArgumentError(
            f"Cannot index with a {value.__class__.__name__}. Use integers, slices of integers, None, ..., or arrays."
        )
    return value if type(value) is Symbolic and value.live else int(value)


def _encode(key: Any, target: NDArray) -> tuple[tuple[Any, ...], list[NDArray]]:
    entries: list[Any] = []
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
            arrays.append(entry if isinstance(entry, NDArray) else array(pinned(entry), target._ctx, "int64"))
        else:
            entries.append(_integer(entry))
    return tuple(entries), arrays


def _takes_all(entry: Any) -> bool:
    return entry is Ellipsis or (type(entry) is tuple and all(end is None for end in entry))


def get(source: NDArray, key: Any) -> NDArray:
    entries, arrays = _encode(key, source)
    if isinstance(key, slice) and _takes_all(entries[0]):
        return source
    if state.recorder is not None:
        state.recorder.indexing(source, key)
    return _dispatch.invoke_one(
        _NUMPY_GET if type(source) is _numpy.ndarray else _GET, [source, *arrays], {"key": entries}
    )


def put(target: NDArray, key: Any, value: Any) -> None:
    entries, arrays = _encode(key, target)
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
