"""Offers an operator as a function of `npx`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._frontend.namespaces import presented
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _shortcuts, _structure
from ..ndarray._numpy import ndarray
from ..numpy._calls import is_symbolic
from ..symbol import _build


def offered(name: str, operator: str, module: str) -> Callable[..., Any]:
    """The classic function under another name, with results of NumPy mode whatever its inputs are."""
    op = OPERATORS[operator]
    on_arrays = _shortcuts.function_for(op, name, ndarray)

    def function(*args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is ndarray:
            return on_arrays(*args, **kwargs)
        if is_symbolic(*args, *kwargs.values()):
            return _build.compose(op, args, kwargs, name).as_np_ndarray()
        return _structure.map_arrays(lambda array: array.as_np_ndarray(), on_arrays(*args, **kwargs))

    return presented(function, op, name, module, NDArray)
