"""Functions that make arrays."""

from __future__ import annotations

from typing import Any

from .._core.errors import UnsupportedError
from ..ndarray._creation import numpy_array
from ._calls import run

__all__ = ["array", "zeros"]


def check_order(order: str) -> None:
    if order != "C":
        raise UnsupportedError(f"Arrays are stored in C order only, got order={order!r}.")


def array(object: Any, dtype: Any = None, ctx: Any = None) -> Any:
    """A new array. Without `dtype`, it has that of an array that it is made from, and otherwise float32."""
    return numpy_array(object, dtype, ctx)


def zeros(shape: Any, dtype: Any = None, order: str = "C", ctx: Any = None) -> Any:
    """An array of zeros, float32 by default."""
    check_order(order)
    return run("_npi_zeros", shape=shape, dtype=dtype, ctx=ctx)
