"""NumPy's own functions on our arrays: they run the function of the same name here, or else on copies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .._frontend.numpy_methods import functions
from ..ndarray import NDArray
from ._on_host import on_host

_ALL_OPERANDS = ("broadcast_arrays", "atleast_1d", "atleast_2d", "atleast_3d", "meshgrid", "where", "array_equal")


def _counterpart(function: Callable[..., Any]) -> Callable[..., Any] | None:
    module: ModuleType | None = functions()
    path = (getattr(function, "__module__", None) or "numpy").split(".")
    if len(path) > 1 and path[1] in ("linalg", "fft", "random", "ma", "char", "strings"):
        module = vars(module).get(path[1])
    found = vars(module).get(function.__name__) if module else None
    return None if found is function else found


_signature = functools.cache(inspect.signature)


def _takes(ours: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]) -> bool:
    try:
        _signature(ours).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return False
    operands = args if ours.__name__ in _ALL_OPERANDS else args[:1]
    return isinstance(kwargs.get("out"), NDArray | None) and all(map(_is_numeric, operands))


def _is_numeric(operand: object) -> bool:
    """Libraries such as Matplotlib put None or text beside arrays, which only NumPy can hold."""
    if isinstance(operand, (list, tuple)):
        return all(map(_is_numeric, operand))
    if isinstance(operand, np.ndarray):
        return operand.dtype.kind in "biufV"
    return operand is not None and not isinstance(operand, (bytes, dict))


def call_function(function: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]) -> Any:
    ours = _counterpart(function)
    return ours(*args, **kwargs) if ours and _takes(ours, args, kwargs) else on_host(function, args, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[object], kwargs: dict[str, Any]) -> Any:
    if len(kwargs.get("out", ())) == 1:
        kwargs = {**kwargs, "out": kwargs["out"][0]}
    if method == "__call__" and kwargs.keys() <= {"out"}:
        return call_function(ufunc, inputs, kwargs)
    return on_host(getattr(ufunc, method), inputs, kwargs)
