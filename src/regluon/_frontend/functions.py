"""The functions of `nd` and `sym` that are friendlier spellings of operators."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from .._core.errors import UnsupportedError
from .methods import ARITHMETIC, Methods
from .namespaces import convenience


def _dense_only(stype: str | None) -> None:
    if stype not in (None, "default"):
        raise UnsupportedError(f"Sparse arrays (stype={stype!r}) are not supported. Use stype='default'.")


@convenience("zeros", "empty")
def zeros(F: Any, shape: Any, ctx: Any = None, dtype: Any = None, stype: str | None = None, **kwargs: Any) -> Any:
    """An array of zeros. A size of 0 is filled in by the operator that first uses the array."""
    _dense_only(stype)
    return F._internal._zeros(shape=shape, ctx=ctx, dtype=dtype, **kwargs)


@convenience("ones")
def ones(F: Any, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An array of ones. A size of 0 is filled in by the operator that first uses the array."""
    return F._internal._ones(shape=shape, ctx=ctx, dtype=dtype, **kwargs)


@convenience("full")
def full(F: Any, shape: Any, val: Any, ctx: Any = None, dtype: Any = None, out: Any = None, **kwargs: Any) -> Any:
    """An array with `val`, a number or an array that broadcasts, everywhere."""
    if isinstance(val, Methods):
        return F.broadcast_add(F.zeros(shape, ctx, dtype), F.cast(val, dtype or "float32"), out=out, **kwargs)
    return F._internal._full(shape=shape, value=val, ctx=ctx, dtype=dtype, out=out, **kwargs)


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
    options = {"repeat": repeat, "infer_range": infer_range, "ctx": ctx, "dtype": dtype}
    return F._internal._arange(start=start, stop=stop, step=step, **options, **kwargs)


@convenience("linspace")
def linspace(
    F: Any, start: Any, stop: Any, num: int, endpoint: bool = True, ctx: Any = None, dtype: Any = None, **kwargs: Any
) -> Any:
    """`num` evenly spaced values from start to stop."""
    return F._internal._linspace(start=start, stop=stop, num=num, endpoint=endpoint, ctx=ctx, dtype=dtype, **kwargs)


@convenience("eye")
def eye(F: Any, N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
    return F._internal._eye(N=N, M=M, k=k, ctx=ctx, dtype=dtype, **kwargs)


def _binary(sign: str, on_numbers: Callable[[Any, Any], Any], *paths: str) -> None:
    forms = ARITHMETIC[sign]

    def function(F: Any, lhs: Any, rhs: Any) -> Any:
        if isinstance(lhs, Methods):
            return lhs._arithmetic(forms, rhs)
        return rhs._arithmetic(forms, lhs, True) if isinstance(rhs, Methods) else on_numbers(lhs, rhs)

    function.__doc__ = f"{forms.broadcast.fn.__doc__} Either may be a number."
    convenience(*paths)(function)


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
