"""Functions that make arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.context import ContextLike
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from .._frontend.argument_types import Integers, Number
from .._frontend.numpy_methods import check_order
from ..ndarray import NDArray
from ..ndarray._creation import numpy_array
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._calls import is_number, named, operand, run
from ._operands import context_of, refuse_others, unstacked
from ._types import Operand

__all__ = [
    "array", "copy", "empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like", "full_like",
    "arange", "linspace", "logspace", "eye", "identity", "indices", "diag_indices_from",
    "hanning", "hamming", "blackman", "genfromtxt",
]  # fmt: skip


def array(object: object, dtype: DTypeLike = None, ctx: ContextLike = None) -> ndarray:
    """A new array. Without `dtype`, it has that of an array that it is made from, and otherwise float32."""
    return numpy_array(object, dtype, ctx)


def copy(a: Operand, out: NDArray | None = None) -> ndarray:
    """A copy, through which gradients flow."""
    return run("_np_copy", a, out=out)


def zeros(shape: Integers, dtype: DTypeLike = None, order: str = "C", ctx: ContextLike = None) -> ndarray:
    """An array of zeros, float32 by default."""
    check_order(order)
    return run("_npi_zeros", shape=shape, dtype=dtype, ctx=ctx)


def empty(shape: Integers, dtype: DTypeLike = np.float32, order: str = "C", ctx: ContextLike = None) -> ndarray:
    """An array that is meant to be filled later."""
    return zeros(shape, dtype, order, ctx)


def ones(shape: Integers, dtype: DTypeLike = np.float32, order: str = "C", ctx: ContextLike = None) -> ndarray:
    """An array of ones."""
    check_order(order)
    return run("_npi_ones", shape=shape, dtype=dtype, ctx=ctx)


def full(
    shape: Integers,
    fill_value: Operand,
    dtype: DTypeLike = None,
    order: str = "C",
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """An array filled with a number, or with an array that broadcasts. A number gives float32 by default."""
    check_order(order)
    if not is_number(fill_value):
        values = operand(fill_value, ctx)
        return run(
            "_npi_broadcast_to", values if dtype is None else values.astype(dtype), shape=shape, ctx=ctx, out=out
        )
    if dtype is None:
        dtype = out.dtype if isinstance(out, NDArray) else bool if isinstance(fill_value, (bool, np.bool_)) else None
    return run("_npi_full", shape=shape, value=fill_value, dtype=dtype, ctx=ctx, out=out)


def full_like(
    a: Operand,
    fill_value: Operand,
    dtype: DTypeLike = None,
    order: str = "C",
    ctx: ContextLike = None,
    out: NDArray | None = None,
) -> ndarray:
    """An array of a's shape and dtype, filled with a number or with an array that broadcasts."""
    check_order(order)
    if is_number(fill_value):
        return run("_npi_full_like", a, fill_value=fill_value, dtype=dtype, ctx=ctx, out=out)
    if isinstance(a := operand(a), Symbol):
        raise ArgumentTypeError("full_like fills a symbol with a number only. Add the values to zeros_like(a).")
    return full(a.shape, fill_value, a.dtype if dtype is None else dtype, order, ctx or context_of(a), out)


def zeros_like(
    a: Operand, dtype: DTypeLike = None, order: str = "C", ctx: ContextLike = None, out: NDArray | None = None
) -> ndarray:
    """Zeros of a's shape and dtype."""
    return full_like(a, 0, dtype, order, ctx, out)


def ones_like(
    a: Operand, dtype: DTypeLike = None, order: str = "C", ctx: ContextLike = None, out: NDArray | None = None
) -> ndarray:
    """Ones of a's shape and dtype."""
    return full_like(a, 1, dtype, order, ctx, out)


def empty_like(
    prototype: Operand,
    dtype: DTypeLike = None,
    order: str = "C",
    subok: bool = False,
    shape: Integers | None = None,
) -> ndarray:
    """An array that is meant to be filled later, of another's dtype and, by default, its shape."""
    if shape is None:
        return zeros_like(prototype, dtype, order)
    check_order(order)
    return run("_npi_empty_like_fallback", prototype, dtype=dtype, order=order, subok=subok, shape=shape)


def arange(
    start: Number | None, stop: Number | None = None, step: Number = 1, dtype: DTypeLike = None, ctx: ContextLike = None
) -> ndarray:
    """Evenly spaced values in [start, stop), or in [0, start). They are float32 by default, even if whole."""
    if stop is None:
        start, stop = 0, start
    return run("_npi_arange", start=0 if start is None else start, stop=stop, step=step, dtype=dtype, ctx=ctx)


def _check_ends(function: str, start: Number, stop: Number, axis: int) -> None:
    if not is_number(start) or not is_number(stop) or axis not in (0, -1):
        raise UnsupportedError(f"{function} makes one vector, between two numbers. Scale that for arrays of ends.")


def linspace(
    start: float | np.number,
    stop: float | np.number,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    ctx: ContextLike = None,
) -> Any:
    """`num` evenly spaced values from start to stop and, with `retstep`, the distance between them."""
    _check_ends("linspace", start, stop, axis)
    values = run("_npi_linspace", start=start, stop=stop, num=num, endpoint=endpoint, dtype=dtype, ctx=ctx)
    if not retstep:
        return values
    gaps = num - 1 if endpoint else num
    return values, (stop - start) / gaps if gaps > 0 else math.nan


def logspace(
    start: float | np.number,
    stop: float | np.number,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
    ctx: ContextLike = None,
) -> ndarray:
    """`num` values from base ** start to base ** stop, each the same multiple of the one before."""
    _check_ends("logspace", start, stop, axis)
    return run("_npi_logspace", start=start, stop=stop, num=num, endpoint=endpoint, base=base, dtype=dtype, ctx=ctx)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = np.float32, **kwargs: Any) -> ndarray:
    """An N by M matrix with ones on the k-th diagonal. It takes `ctx` too."""
    check_order(kwargs.pop("order", "C"))
    ctx = kwargs.pop("ctx", None)
    refuse_others("eye", kwargs)
    return run("_npi_eye", N=N, M=M, k=k, dtype=dtype, ctx=ctx)


def identity(n: int, dtype: DTypeLike = None, ctx: ContextLike = None) -> ndarray:
    """The identity matrix of side n."""
    return run("_npi_identity", shape=(n, n), dtype=dtype, ctx=ctx)


def indices(dimensions: Sequence[int], dtype: DTypeLike = np.int32, ctx: ContextLike = None) -> ndarray:
    """The coordinates of a grid's points, with a row for each axis."""
    if not isinstance(dimensions, (tuple, list)):
        raise ArgumentError(f"dimensions must be a sequence of sizes, got {type(dimensions).__name__}.")
    return run("_npi_indices", dimensions=dimensions, dtype=dtype, ctx=ctx)


def diag_indices_from(arr: Operand) -> Any:
    """The indices of the main diagonal, a vector for each axis. A symbol gives them as the rows of a matrix."""
    rows = run("_npi_diag_indices_from", arr := operand(arr))
    return rows if isinstance(rows, Symbol) else unstacked(rows, 0, arr.ndim)


def _window(name: str) -> Callable[..., ndarray]:
    def window(M: int, dtype: DTypeLike = np.float32, ctx: ContextLike = None) -> ndarray:
        return run(f"_npi_{name}", M=M, dtype=dtype, ctx=ctx)

    return named(window, name, f"The {name.title()} window of M points.")


hanning, hamming, blackman = map(_window, ("hanning", "hamming", "blackman"))


def genfromtxt(*args: Any, **kwargs: Any) -> ndarray:
    """Read a table of numbers from text. It takes NumPy's arguments, and `ctx`."""
    ctx = kwargs.pop("ctx", None)
    return array(np.genfromtxt(*args, **kwargs), ctx=ctx)
