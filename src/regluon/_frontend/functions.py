"""The functions of `nd` and `sym` that are friendlier spellings of operators."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

from .._core.context import Context
from .._core.dtypes import as_dtype
from .._core.errors import ArgumentTypeError, UsageError
from .._core.stored import check_stype
from .methods import ARITHMETIC, Methods
from .namespaces import convenience


def _placed(ctx: Any, dtype: Any) -> dict[str, Any]:
    """MXNet's `sym` had no ctx, so code written for symbols gives the dtype in that position."""
    if ctx is not None and dtype is None and type(ctx) is not Context:
        with contextlib.suppress(ArgumentTypeError):
            return {"dtype": as_dtype(ctx)}
    return {"ctx": ctx, "dtype": dtype}


def _ctx_or_name(F: Any, ctx: Any) -> dict[str, Any]:
    """In `sym`, arange and linspace have the node's name in that position."""
    return {"name": ctx} if isinstance(ctx, str) and not hasattr(F, "NDArray") else {"ctx": ctx}


@convenience("zeros", "empty")
def zeros(F: Any, shape: Any, ctx: Any = None, dtype: Any = None, stype: str | None = None, **kwargs: Any) -> Any:
    """An array of zeros. A size of 0 is filled in by the operator that first uses the array."""
    if stype is not None and check_stype(stype) != "default" and hasattr(F, "NDArray"):
        return F.sparse.zeros(stype, shape, ctx, dtype, **kwargs)
    return F._internal._zeros(shape=shape, **_placed(ctx, dtype), **kwargs)


@convenience("ones")
def ones(F: Any, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An array of ones. A size of 0 is filled in by the operator that first uses the array."""
    return F._internal._ones(shape=shape, **_placed(ctx, dtype), **kwargs)


@convenience("full")
def full(F: Any, shape: Any, val: Any, ctx: Any = None, dtype: Any = None, out: Any = None, **kwargs: Any) -> Any:
    """An array with `val`, a number or an array that broadcasts, everywhere."""
    options = _placed(ctx, dtype)
    if isinstance(val, Methods):
        return F.broadcast_add(F.zeros(shape, **options), F.cast(val, options["dtype"] or "float32"), out=out, **kwargs)
    return F._internal._full(shape=shape, value=val, out=out, **options, **kwargs)


@convenience("_internal._set_value")
def set_value(F: Any, src: float, out: Any = None, **kwargs: Any) -> Any:
    """Fill the array `out` with a number."""
    if out is None:
        raise UsageError("_set_value needs out=, the array to fill. For a new array, use full.")
    return F._internal._full(value=src, out=out, **kwargs)


@convenience("arange")
def arange(
    F: Any,
    start: Any,
    stop: Any = None,
    step: Any = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Any = None,
    dtype: Any = None,
    **kwargs: Any,
) -> Any:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start)."""
    options = {"repeat": repeat, "infer_range": infer_range, "dtype": dtype, **_ctx_or_name(F, ctx)}
    return F._internal._arange(start=start, stop=stop, step=step, **options, **kwargs)


@convenience("linspace")
def linspace(
    F: Any, start: Any, stop: Any, num: int, endpoint: bool = True, ctx: Any = None, dtype: Any = None, **kwargs: Any
) -> Any:
    """`num` evenly spaced values from start to stop."""
    options = {"endpoint": endpoint, "dtype": dtype, **_ctx_or_name(F, ctx)}
    return F._internal._linspace(start=start, stop=stop, num=num, **options, **kwargs)


@convenience("eye")
def eye(F: Any, N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
    return F._internal._eye(N=N, M=M, k=k, **_placed(ctx, dtype), **kwargs)


def _binary(sign: str, on_numbers: Callable[[Any, Any], Any], *paths: str) -> None:
    forms = ARITHMETIC[sign]

    def function(F: Any, lhs: Any, rhs: Any) -> Any:
        if isinstance(lhs, Methods):
            return lhs._arithmetic(forms, rhs)
        return rhs._arithmetic(forms, lhs, True) if isinstance(rhs, Methods) else on_numbers(lhs, rhs)

    def power(F: Any, base: Any, exp: Any) -> Any:
        return function(F, base, exp)

    def sided(F: Any, lhs: Any = None, rhs: Any = None, *, left: Any = None, right: Any = None) -> Any:
        if (lhs is None) == (left is None) or (rhs is None) == (right is None):  # `sym` spelt them left and right
            raise ArgumentTypeError(f"{sign} takes two operands.")
        return function(F, left if lhs is None else lhs, right if rhs is None else rhs)

    offered: Any = power if sign == "pow" else sided if sign in ("maximum", "minimum", "hypot") else function
    text = str(forms.broadcast.fn.__doc__)
    offered.__doc__ = (
        f"{text.replace('lhs', 'base').replace('rhs', 'exp') if sign == 'pow' else text} Either may be a number."
    )
    convenience(*paths)(offered)


_binary("add", operator.add, "add")
_binary("sub", operator.sub, "subtract")
_binary("mul", operator.mul, "multiply")
_binary("truediv", operator.truediv, "divide", "true_divide")
_binary("mod", operator.mod, "modulo")
_binary("pow", operator.pow, "power", "pow")
_binary("maximum", max, "maximum")
_binary("minimum", min, "minimum")
_binary("hypot", math.hypot, "hypot")
_binary("eq", lambda a, b: int(a == b), "equal")
_binary("ne", lambda a, b: int(a != b), "not_equal")
_binary("gt", lambda a, b: int(a > b), "greater")
_binary("ge", lambda a, b: int(a >= b), "greater_equal")
_binary("lt", lambda a, b: int(a < b), "lesser")
_binary("le", lambda a, b: int(a <= b), "lesser_equal")
_binary("logical_and", lambda a, b: int(bool(a and b)), "logical_and")
_binary("logical_or", lambda a, b: int(bool(a or b)), "logical_or")
_binary("logical_xor", lambda a, b: int(bool(a) != bool(b)), "logical_xor")
