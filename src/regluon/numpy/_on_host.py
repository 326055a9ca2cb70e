"""Running one of NumPy's own functions on copies of our arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, OutOfRangeError
from .._core.modes import state
from .._core.sizes import pinned
from .._ops.numpy.linalg import LinAlgError
from .._ops.numpy.support import AxisError
from ..ndarray import NDArray, _creation, _structure, _tape

_ERRORS: dict[type, type[MXNetError]] = {
    ValueError: ArgumentError,
    TypeError: ArgumentTypeError,
    IndexError: OutOfRangeError,
    np.exceptions.AxisError: AxisError,
    np.linalg.LinAlgError: LinAlgError,
}


def on_host(function: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]) -> Any:
    """Call a NumPy function on copies of the arrays. Arrays among its results come back as ours."""
    arrays = [leaf for leaf in _structure.flatten((args, kwargs))[0] if isinstance(leaf, NDArray)]
    if state.recording and any(map(_tape.live_step, arrays)):
        raise ArgumentError(
            f"{function.__name__} is computed by NumPy, so no gradient flows through it. "
            "Give it detach()ed arrays, or call it outside autograd.record()."
        )
    copies = {id(array): array._readable() for array in arrays}
    before = {key: values.tobytes() for key, values in copies.items()}
    leaves, layout = _structure.flatten((tuple(args), kwargs))
    args, kwargs = _structure.rebuild(layout, [copies.get(id(leaf), pinned(leaf)) for leaf in leaves])
    results, layout = _structure.flatten(_explained(function, args, kwargs))
    for array in arrays:  # as by out=, or np.fill_diagonal
        if copies[id(array)].tobytes() != before[id(array)]:
            array[...] = copies[id(array)]
    given = {id(leaf): leaf for leaf in leaves} | {id(copies[id(array)]): array for array in arrays}
    ctx = arrays[0].context if arrays else None
    return _structure.rebuild(layout, [given[id(x)] if id(x) in given else _ours(x, ctx) for x in results])


def _explained(function: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except (ValueError, TypeError, IndexError) as error:
        if type(error) not in _ERRORS:  # such as the user's own, from a function that they passed
            raise
        raise _ERRORS[type(error)](f"np.{function.__name__}: {error}").with_traceback(error.__traceback__) from None


def _ours(result: object, ctx: Context | None) -> object:
    if isinstance(result, np.ndarray):
        try:
            return _creation.numpy_array(result, result.dtype, ctx)
        except ArgumentTypeError:
            pass  # a dtype that only NumPy has, such as complex
    return result
