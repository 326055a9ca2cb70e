"""NumPy's own functions on our arrays: they run the function of the same name here, or else on copies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, OutOfRangeError
from .._core.modes import state
from .._core.sizes import pinned
from .._frontend.numpy_methods import functions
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


_ALL_OPERANDS = ("broadcast_arrays", "atleast_1d", "atleast_2d", "atleast_3d", "meshgrid", "where", "array_equal")


def on_host(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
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


def _explained(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except (ValueError, TypeError, IndexError) as error:
        if type(error) not in _ERRORS:  # such as the user's own, from a function that they passed
            raise
        raise _ERRORS[type(error)](f"np.{function.__name__}: {error}").with_traceback(error.__traceback__) from None


def _ours(result: Any, ctx: Any) -> Any:
    if isinstance(result, np.ndarray):
        try:
            return _creation.numpy_array(result, result.dtype, ctx)
        except ArgumentTypeError:
            pass  # a dtype that only NumPy has, such as complex
    return result


def _counterpart(function: Callable[..., Any]) -> Any:
    module = functions()
    for part in (getattr(function, "__module__", None) or "numpy").split(".")[1:2]:
        module = vars(module).get(part) if part in ("linalg", "fft", "random", "ma", "char", "strings") else module
    found = vars(module).get(function.__name__) if module else None
    return None if found is function else found


_signature = functools.cache(inspect.signature)


def _takes(ours: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    try:
        _signature(ours).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return False
    operands = args if ours.__name__ in _ALL_OPERANDS else args[:1]
    return isinstance(kwargs.get("out"), NDArray | None) and all(map(_is_numeric, operands))


def _is_numeric(operand: Any) -> bool:
    """Libraries such as Matplotlib put None or text beside arrays, which only NumPy can hold."""
    if isinstance(operand, (list, tuple)):
        return all(map(_is_numeric, operand))
    if isinstance(operand, np.ndarray):
        return operand.dtype.kind in "biufV"
    return operand is not None and not isinstance(operand, (bytes, dict))


def call_function(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    ours = _counterpart(function)
    return ours(*args, **kwargs) if ours and _takes(ours, args, kwargs) else on_host(function, args, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    if len(kwargs.get("out", ())) == 1:
        kwargs = {**kwargs, "out": kwargs["out"][0]}
    if method == "__call__" and kwargs.keys() <= {"out"}:
        return call_function(ufunc, inputs, kwargs)
    return on_host(getattr(ufunc, method), inputs, kwargs)
