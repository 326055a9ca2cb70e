"""Arrays from Python's and NumPy's data."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.context import as_context, device_of
from .._core.dtypes import BFLOAT16, as_dtype
from .._core.errors import ArgumentTypeError
from .._core.modes import state
from .._core.sizes import pinned
from .._ops.registry import OPERATORS
from . import _dispatch
from ._array import NDArray, from_numpy_copy


def array(source_array: Any, ctx: Any = None, dtype: Any = None) -> NDArray:
    """A new array with the values of a list, a NumPy array or an NDArray.

    Without `dtype` the result is float32, even from NumPy's integers; only an NDArray keeps its own type.
    """
    context = as_context(ctx)
    if isinstance(source_array, NDArray):
        return source_array.astype(dtype or source_array.dtype, copy=False).copyto(context)
    kind = as_dtype(dtype)
    try:
        values = np.asarray(pinned(source_array))
        if values.dtype.kind not in "biufO" and values.dtype != BFLOAT16:
            raise TypeError(f"its elements are of type {values.dtype.name}")
        if source_array is None:
            raise TypeError("it has no elements")
        tensor = from_numpy_copy(values, kind)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentTypeError(
            f"nd.array takes numbers, in nested lists of equal length or in an array. "
            f"Got a {type(source_array).__name__}: {str(error).split('. ')[0]}."
        ) from None
    if state.recorder is not None:
        return _dispatch.invoke_one(OPERATORS["constant"], [], {"value": tensor}, context)
    return NDArray(tensor.to(device_of(context)), context)
