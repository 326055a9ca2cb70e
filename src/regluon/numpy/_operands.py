"""Turning the arguments of `mx.np`'s functions into inputs for their operators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.context import Context, widest_float
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.sizes import pinned
from .._frontend.argument_types import Number
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._calls import _compose, is_number, operand, run
from ._types import Operand

if TYPE_CHECKING:
    from typing_extensions import TypeIs


def is_array(value: object) -> TypeIs[NDArray | Symbol]:
    return isinstance(value, (NDArray, Symbol))


def context_of(value: object) -> Context | None:
    return value.context if isinstance(value, NDArray) else None


def scalar_beside(other: object, number: Number, dtype: DTypeLike) -> ndarray:
    """A number as an array without axes on another's device; or as a symbol, if the other is one."""
    if isinstance(other, Symbol):
        return _compose(OPERATORS["_npi_full"], (), {"shape": (), "value": number, "dtype": dtype}, None)
    return run("_npi_full", shape=(), value=number, dtype=dtype, ctx=context_of(other))


def exact_beside(other: object, values: Operand) -> NDArray | Symbol:
    """An input, such as indices, that must not be rounded to float32 on its way from Python."""
    if is_array(values):
        return values
    if is_number(values):
        is_whole = isinstance(values, (int, np.integer))
        return scalar_beside(other, values, "int64" if is_whole else widest_float(context_of(other)))
    return operand(np.asarray(pinned(values)), context_of(other))


def members(function: str, arrays: Iterable[Operand]) -> list[Operand]:
    """The arrays in a sequence, of which there must be one."""
    if not np.iterable(arrays):
        raise ArgumentTypeError(f"{function} takes a sequence of arrays, got {type(arrays).__name__}.")
    if not (found := list(arrays)):
        raise ArgumentError(f"{function} needs at least one array.")
    return found


def as_list(results: ndarray | list[ndarray]) -> list[ndarray]:
    """An operator's outputs, even if there is just one."""
    return results if isinstance(results, list) else [results]


def one_or_tuple(results: ndarray | list[ndarray]) -> Any:
    return tuple(results) if isinstance(results, list) else results


def unstacked(array: Operand, axis: int, count: int) -> tuple[ndarray, ...]:
    return tuple(as_list(run("_npi_split", array, indices=(), axis=axis, sections=count, squeeze_axis=True)))


def refuse_others(function: str, kwargs: Mapping[str, object]) -> None:
    if kwargs:
        raise ArgumentTypeError(f"{function} has no argument {next(iter(kwargs))!r}.")
