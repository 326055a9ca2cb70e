"""Arrays from Python's and NumPy's data."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .._core.context import Context, ContextLike, as_context, device_of
from .._core.dtypes import BFLOAT16, DTypeLike, as_dtype
from .._core.errors import ArgumentTypeError, warn
from .._core.modes import state
from .._core.sizes import pinned
from .._core.transfers import moved
from .._ops.registry import OPERATORS
from . import _dispatch, _numpy, _tape
from ._array import NDArray, from_numpy_copy
from ._interceptors import active

_NEAREST = {"int16": "int32", "uint16": "int32", "uint32": "int64", "uint64": "int64"}  # for dtypes that MXNet lacks


def array(source_array: object, ctx: ContextLike = None, dtype: DTypeLike = None) -> NDArray:
    """A new array with the values of a list, a NumPy array, an NDArray or a SciPy sparse matrix.

    Without `dtype` the result is float32, even from NumPy's integers. The last two keep their type and their storage.
    """
    context = as_context(ctx)
    if isinstance(source_array, NDArray):
        return source_array.astype(dtype or source_array.dtype, copy=False).copyto(context).as_nd_ndarray()
    if hasattr(source_array, "tocsr"):
        return NDArray._namespace.sparse.csr_matrix(source_array, ctx=context, dtype=dtype)
    return _from_data(source_array, as_dtype(dtype), context, NDArray)


def numpy_array(source: object, dtype: DTypeLike = None, ctx: ContextLike = None) -> Any:
    """What `np.array` does. NumPy's arrays keep their dtype here."""
    if isinstance(source, NDArray):
        return source.astype(dtype or source.dtype, copy=False).copyto(as_context(ctx)).as_np_ndarray()
    if dtype is None and isinstance(source, (np.ndarray, np.generic)):
        dtype = _NEAREST.get(source.dtype.name, source.dtype) if source.dtype.kind in "biufV" else None
    return _from_data(source, as_dtype(dtype), as_context(ctx), _numpy.ndarray)


def _holds_recorded_arrays(data: object) -> bool:
    if isinstance(data, (list, tuple)):
        return any(map(_holds_recorded_arrays, data))
    return isinstance(data, NDArray) and _tape.is_recorded(data)


def _from_data(source_array: object, kind: torch.dtype, context: Context, result: type[NDArray]) -> NDArray:
    try:
        values = np.asarray(pinned(source_array))
        if values.dtype.kind == "c":
            warn("MXNet's arrays are real, so the imaginary parts are dropped. Pass .real or abs() of the data.")
            values = values.real
        if values.dtype.kind == "V" and values.dtype != BFLOAT16:
            raise TypeError(f"its elements are of type {values.dtype.name}")
        if source_array is None:
            raise TypeError("it has no elements")
        tensor = from_numpy_copy(values, kind)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentTypeError(
            f"{'nd' if result is NDArray else 'np'}.array takes numbers, in nested lists of equal length or in an "
            f"array. Got a {type(source_array).__name__}: {str(error).split('. ')[0]}."
        ) from None
    if state.recording and _holds_recorded_arrays(source_array):
        warn("array() copies the values of the arrays in a list, so no gradient reaches them. Use stack or concat.")
    if active.tracer is not None and active.tracer.keeps_literals:
        return _dispatch.invoke(
            OPERATORS["constant" if result is NDArray else "_np_constant"], [], {"value": tensor}, context, None, result
        )
    return result(moved(tensor, device_of(context)), context)
