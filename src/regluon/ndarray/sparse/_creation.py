"""Sparse arrays from their parts, from dense data and from SciPy's matrices."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ..._core import stored as layouts
from ..._core.context import Context, ContextLike, as_context, device_of
from ..._core.dtypes import DTypeLike, as_dtype
from ..._core.errors import ArgumentError, ArgumentTypeError
from ..._core.sizes import pinned
from ..._core.stored import Stored
from ..._frontend.argument_types import ArrayLike, Integers
from ..._ops.attributes import parse_shape
from .. import _creation, _dispatch
from .._array import NDArray
from .._interceptors import not_compilable
from ._arrays import WHY_NOT_COMPILED, BaseSparseNDArray, CSRNDArray, RowSparseNDArray, wrap
from ._forms import stored_as


class SciPyMatrix(Protocol):
    """Any of SciPy's sparse matrices. SciPy is optional, so they are told by this method."""

    def tocsr(self) -> object: ...


def zeros(stype: str, shape: Integers | str, ctx: ContextLike = None, dtype: DTypeLike = None, **kwargs: Any) -> Any:
    """An array of zeros with the storage type "csr", "row_sparse" or "default"."""
    if layouts.check_stype(stype) == "default":
        return NDArray._namespace.zeros(shape, ctx, dtype, **kwargs)
    for name in kwargs.keys() - {"out", "name"}:
        raise ArgumentTypeError(f"sparse.zeros has no argument {name!r}.")
    context = as_context(ctx)
    result = wrap(layouts.nothing(stype, _shape(shape), as_dtype(dtype), device_of(context)), context)
    return result if kwargs.get("out") is None else _dispatch.write(kwargs["out"], result)


def empty(stype: str, shape: Integers | str, ctx: ContextLike = None, dtype: DTypeLike = None) -> NDArray:
    """The same as `zeros`."""
    return zeros(stype, shape, ctx, dtype)


def array(source_array: BaseSparseNDArray | SciPyMatrix, ctx: ContextLike = None, dtype: DTypeLike = None) -> NDArray:
    """A copy of a sparse array or of a SciPy sparse matrix."""
    if not isinstance(source_array, BaseSparseNDArray) and not hasattr(source_array, "tocsr"):
        raise ArgumentError(
            f"sparse.array takes a sparse NDArray or a SciPy sparse matrix, got a {type(source_array).__name__}. "
            "For dense data use csr_matrix() or row_sparse_array()."
        )
    return _creation.array(source_array, ctx, dtype)


def csr_matrix(
    arg1: Any, shape: Integers | str | None = None, ctx: ContextLike = None, dtype: DTypeLike = None
) -> CSRNDArray:
    """A CSR matrix from dense data, a sparse array, `(rows, columns)` for zeros, `(data, indices, indptr)`,
    or `(data, (row, column))`, in which repeated places are added up.

    Without `dtype`, lists become float32 and arrays keep their type. Without `shape`, it is as small as can be.
    """
    not_compilable(WHY_NOT_COMPILED)
    context, shape = as_context(ctx), None if shape is None else _shape(shape)
    if not isinstance(arg1, tuple):
        result = _converted("csr", arg1, context, dtype)
    elif len(arg1) == 3:
        indices, indptr = _integers("indices", arg1[1], context), _integers("indptr", arg1[2], context)
        size = shape or (len(indptr) - 1, _extent(indices))
        result = _assembled(Stored(size, _values(arg1[0], context, dtype), indices, indptr), context)
    elif len(arg1) == 2 and _is_shape(arg1):
        result = zeros("csr", arg1, context, dtype)
    elif len(arg1) == 2 and isinstance(arg1[1], (tuple, list)) and len(arg1[1]) == 2:
        result = _from_coordinates(arg1[0], arg1[1], shape, context, dtype)
    else:
        raise ArgumentError(
            "csr_matrix takes the tuples (rows, columns), (data, indices, indptr) and (data, (row, column)). "
            "Give dense data as a list or an array."
        )
    return _of_shape(result, shape)


def row_sparse_array(
    arg1: Any, shape: Integers | str | None = None, ctx: ContextLike = None, dtype: DTypeLike = None
) -> RowSparseNDArray:
    """A row-sparse array from dense data, a sparse array, a shape for zeros, or `(data, indices)`.

    Without `dtype`, lists become float32 and arrays keep their type. Without `shape`, it is as small as can be.
    """
    not_compilable(WHY_NOT_COMPILED)
    context, shape = as_context(ctx), None if shape is None else _shape(shape)
    if not isinstance(arg1, tuple):
        result = _converted("row_sparse", arg1, context, dtype)
    elif _is_shape(arg1):
        result = zeros("row_sparse", arg1, context, dtype)
    elif len(arg1) == 2:
        values, indices = _values(arg1[0], context, dtype), _integers("indices", arg1[1], context)
        size = shape or (_extent(indices), *values.shape[1:])
        values = values if values.numel() or len(indices) else values.reshape(0, *size[1:])
        result = _assembled(Stored(size, values, indices), context)
    else:
        raise ArgumentError("row_sparse_array takes a shape or (data, indices). Give dense data as a list or an array.")
    return _of_shape(result, shape)


def _shape(shape: Integers | str) -> tuple[int, ...]:
    return tuple(parse_shape(pinned(shape)))


def _is_shape(items: tuple[object, ...]) -> bool:
    return all(isinstance(item, (int, np.integer)) for item in pinned(items))


def _of_shape(result: Any, shape: tuple[int, ...] | None) -> Any:
    if shape is not None and result.shape != shape:
        raise ArgumentError(f"shape is {shape}, but the data has shape {result.shape}.")
    return result


def _own_dtype(source: object, dtype: DTypeLike) -> DTypeLike:
    return getattr(source, "dtype", None) if dtype is None else dtype


def _values(source: ArrayLike, ctx: Context, dtype: DTypeLike) -> Tensor:
    return _creation.array(source, ctx, _own_dtype(source, dtype))._data


def _integers(name: str, source: ArrayLike, ctx: Context) -> Tensor:
    whole = _creation.array(source, ctx, "int64")._data
    if whole.ndim != 1:
        raise ArgumentError(f"{name} must be a list of integers, got shape {tuple(whole.shape)}.")
    return whole


def _extent(indices: Tensor) -> int:
    if not len(indices):
        raise ArgumentError("Without any indices the shape cannot be worked out. Pass shape=.")
    return int(indices.max()) + 1


def _assembled(stored: Stored, ctx: Context) -> Any:
    """As in MXNet, the parts may be wrong until `check_format` or an operator looks at them."""
    layouts.check_shape(stored.stype, stored.shape)
    if stored.values.ndim != (rank := 1 if stored.stype == "csr" else len(stored.shape)):
        raise ArgumentError(f"data must have {rank} axes for shape {stored.shape}, got {tuple(stored.values.shape)}.")
    return wrap(stored, ctx, trusted=False)


def _from_coordinates(
    data: ArrayLike, places: Sequence[ArrayLike], shape: tuple[int, ...] | None, ctx: Context, dtype: DTypeLike
) -> Any:
    values = _values(data, ctx, np.asarray(data).dtype if dtype is None and isinstance(data, list) else dtype)
    rows, columns = _integers("row", places[0], ctx), _integers("column", places[1], ctx)
    if not values.shape == rows.shape == columns.shape:
        raise ArgumentError(
            f"data, row and column must be equally long, got {len(values)}, {len(rows)} and {len(columns)}."
        )
    shape = shape or (_extent(rows), _extent(columns))
    layouts.check_shape("csr", shape)
    if (outside := (rows < 0) | (rows >= shape[0]) | (columns < 0) | (columns >= shape[1])).any():
        raise ArgumentError(f"({int(rows[outside][0])}, {int(columns[outside][0])}) lies outside the shape {shape}.")
    return wrap(layouts.gathered("csr", shape, torch.add(columns, rows, alpha=shape[1]), values), ctx)


def _converted(stype: str, source: Any, ctx: Context, dtype: DTypeLike) -> Any:
    if hasattr(source, "tocsr"):
        matrix = source.tocsr()
        given: Any = csr_matrix((matrix.data, matrix.indices, matrix.indptr), matrix.shape, ctx, dtype)
        return wrap(layouts.converted(given._stored, stype), ctx)
    if isinstance(source, NDArray):
        return stored_as(source, stype).astype(_own_dtype(source, dtype), copy=False).as_in_context(ctx)
    return wrap(layouts.from_dense(stype, _values(source, ctx, dtype)), ctx)


def honouring(function: Callable[..., Any], attribute: str) -> Callable[..., Any]:
    """An operator's function whose result has the storage that `attribute` asks for, even if no input is sparse."""
    position = list(inspect.signature(function).parameters).index(attribute)

    @functools.wraps(function)
    def offered(*args: Any, **kwargs: Any) -> object:
        result = function(*args, **kwargs)
        stype = args[position] if len(args) > position else kwargs.get(attribute)
        if stype is None or stype == result.stype or any(result is x for x in (kwargs.get("out"), *args)):
            return result
        return stored_as(result, stype)

    return offered
