"""Friendlier spellings of the operators that make arrays."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

from .._core.context import Context, ContextLike
from .._core.dtypes import DTypeLike, as_dtype
from .._core.errors import ArgumentTypeError, UsageError
from .._core.stored import check_stype
from .argument_types import Integers, Number
from .methods import Methods
from .namespaces import builds_symbols, convenience


def _placed(ctx: ContextLike | DTypeLike, dtype: DTypeLike) -> dict[str, object]:
    """MXNet's `sym` had no ctx, so code written for symbols gives the dtype in that position."""
    if ctx is not None and dtype is None and type(ctx) is not Context:
        with contextlib.suppress(ArgumentTypeError):
            return {"dtype": as_dtype(ctx)}
    return {"ctx": ctx, "dtype": dtype}


def _ctx_or_name(F: ModuleType, ctx: ContextLike) -> dict[str, object]:
    """In `sym`, arange and linspace have the node's name in that position."""
    return {"name": ctx} if isinstance(ctx, str) and builds_symbols(F) else {"ctx": ctx}


@convenience("zeros", "empty")
def zeros(
    F: ModuleType,
    shape: Integers | None,
    ctx: ContextLike | DTypeLike | None = None,
    dtype: DTypeLike = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Methods:
    """An array of zeros. A size of 0 is filled in by the operator that first uses the array."""
    if stype is not None and check_stype(stype) != "default" and not builds_symbols(F):
        return F.sparse.zeros(stype, shape, ctx, dtype, **kwargs)
    return F._internal._zeros(shape=shape, **_placed(ctx, dtype), **kwargs)


@convenience("ones")
def ones(
    F: ModuleType, shape: Integers, ctx: ContextLike | DTypeLike | None = None, dtype: DTypeLike = None, **kwargs: Any
) -> Methods:
    """An array of ones. A size of 0 is filled in by the operator that first uses the array."""
    return F._internal._ones(shape=shape, **_placed(ctx, dtype), **kwargs)


@convenience("full")
def full(
    F: ModuleType,
    shape: Integers,
    val: Methods | Number,
    ctx: ContextLike | DTypeLike | None = None,
    dtype: DTypeLike = None,
    out: Methods | None = None,
    **kwargs: Any,
) -> Methods:
    """An array with `val`, a number or an array that broadcasts, everywhere."""
    options = _placed(ctx, dtype)
    if isinstance(val, Methods):
        return F.broadcast_add(F.zeros(shape, **options), F.cast(val, options["dtype"] or "float32"), out=out, **kwargs)
    return F._internal._full(shape=shape, value=val, out=out, **options, **kwargs)


@convenience("_internal._set_value")
def set_value(F: ModuleType, src: float, out: Methods | None = None, **kwargs: Any) -> Methods:
    """Fill the array `out` with a number."""
    if out is None:
        raise UsageError("_set_value needs out=, the array to fill. For a new array, use full.")
    return F._internal._full(value=src, out=out, **kwargs)


@convenience("arange")
def arange(
    F: ModuleType,
    start: Number,
    stop: Number | None = None,
    step: Number = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: ContextLike = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Methods:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start)."""
    options = {"repeat": repeat, "infer_range": infer_range, "dtype": dtype, **_ctx_or_name(F, ctx)}
    return F._internal._arange(start=start, stop=stop, step=step, **options, **kwargs)


@convenience("linspace")
def linspace(
    F: ModuleType,
    start: Number,
    stop: Number,
    num: int,
    endpoint: bool = True,
    ctx: ContextLike = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Methods:
    """`num` evenly spaced values from start to stop."""
    options = {"endpoint": endpoint, "dtype": dtype, **_ctx_or_name(F, ctx)}
    return F._internal._linspace(start=start, stop=stop, num=num, **options, **kwargs)


@convenience("eye")
def eye(
    F: ModuleType,
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: ContextLike | DTypeLike | None = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Methods:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
    return F._internal._eye(N=N, M=M, k=k, **_placed(ctx, dtype), **kwargs)
