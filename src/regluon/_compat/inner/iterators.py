"""Of `mxnet.io.utils`: the parts of NDArrayIter that its variants import."""

from __future__ import annotations

from typing import Any

from ... import ndarray as nd
from ..._core.errors import UsageError
from ...io._arrays import Named, _named

__all__ = ["_getdata_by_idx", "_has_instance", "_init_data"]


def _init_data(data: Any, allow_empty: bool, default_name: str) -> Named:
    named = _named(data, default_name)
    if not named and not allow_empty:
        raise UsageError(f"{default_name} must have at least one array.")
    return named


def _has_instance(data: Named, dtype: type) -> bool:
    return any(isinstance(array, dtype) for _, array in data)


def _getdata_by_idx(data: Named, idx: Any) -> Named:
    """Those rows of each array. A data set on disk stays as it is."""
    rows = nd.array(idx, dtype="int64")
    return [
        (name, nd.take(array, rows.as_in_context(array.context)) if isinstance(array, nd.NDArray) else array)
        for name, array in data
    ]
