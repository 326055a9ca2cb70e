"""Elementwise functions, other than those behind the signs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.sizes import pinned
from ..ndarray import NDArray
from ..util import check_ufunc_options
from ._calls import binary, into, is_number, operand, run, unary
from ._operands import refuse_others
from ._ordering import nonzero
from ._types import Operand

__all__ = [
    "abs", "absolute", "fabs", "sign", "negative", "positive", "reciprocal", "square", "sqrt", "cbrt",
    "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan",
    "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "degrees", "rad2deg", "radians", "deg2rad",
    "ceil", "floor", "trunc", "fix", "rint", "around", "round", "round_", "invert", "bitwise_not", "logical_not",
    "isnan", "isinf", "isposinf", "isneginf", "isfinite", "nan_to_num",
    "maximum", "minimum", "hypot", "arctan2", "copysign", "ldexp", "lcm", "clip", "where",
]  # fmt: skip

abs, absolute, fabs = (unary(name, "_npi_absolute") for name in ("abs", "absolute", "fabs"))
sign, negative, reciprocal = map(unary, ("sign", "negative", "reciprocal"))
positive = unary("positive", "_np_copy")
square, sqrt, cbrt = map(unary, ("square", "sqrt", "cbrt"))
exp, expm1, log, log2, log10, log1p = map(unary, ("exp", "expm1", "log", "log2", "log10", "log1p"))
sin, cos, tan, arcsin, arccos, arctan = map(unary, ("sin", "cos", "tan", "arcsin", "arccos", "arctan"))
sinh, cosh, tanh, arcsinh, arccosh, arctanh = map(unary, ("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"))
degrees, rad2deg = (unary(name, "_npi_degrees") for name in ("degrees", "rad2deg"))
radians, deg2rad = (unary(name, "_npi_radians") for name in ("radians", "deg2rad"))
ceil, floor, trunc, fix, rint = map(unary, ("ceil", "floor", "trunc", "fix", "rint"))
invert, bitwise_not = (unary(name, "_npi_bitwise_not") for name in ("invert", "bitwise_not"))
logical_not = unary("logical_not")
isnan, isinf, isposinf, isneginf, isfinite = map(unary, ("isnan", "isinf", "isposinf", "isneginf", "isfinite"))
maximum, minimum, hypot, arctan2 = map(binary, ("maximum", "minimum", "hypot", "arctan2"))
copysign, ldexp, lcm = map(binary, ("copysign", "ldexp", "lcm"))


def around(x: Operand, decimals: int = 0, out: NDArray | None = None, **kwargs: object) -> Any:
    """Round to some decimals, halves to the even neighbour."""
    check_ufunc_options("around", kwargs)
    if is_number(x) and out is None:
        return np.around(pinned(x), pinned(decimals))
    return run("_npi_around", x, decimals=decimals, out=out)


round = round_ = around


def nan_to_num(
    x: Operand,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    **kwargs: object,
) -> Any:
    """Replace NaN, and the infinities by the dtype's extremes or by the numbers given. Without `copy`, in place."""
    refuse_others("nan_to_num", kwargs)
    if is_number(x):
        return np.nan_to_num(pinned(x), nan=nan, posinf=posinf, neginf=neginf)
    out = x if not copy and isinstance(x, NDArray) else None
    return run("_npi_nan_to_num", x, nan=nan, posinf=posinf, neginf=neginf, out=out)


def clip(a: Operand, a_min: Operand | None, a_max: Operand | None, out: NDArray | None = None) -> Any:
    """Limit values to [a_min, a_max]. A bound is a number, an array that broadcasts, or None."""
    if a_min is None and a_max is None:
        raise ArgumentError("clip needs a_min or a_max.")
    low, high = -math.inf if a_min is None else a_min, math.inf if a_max is None else a_max
    if is_number(low) and is_number(high) and not is_number(a):
        return run("_npi_clip", a, a_min=low, a_max=high, out=out)
    raised = a if a_min is None else maximum(a, a_min)
    result = raised if a_max is None else minimum(raised, a_max)
    return result if out is None else into(out, operand(result))


def where(condition: Operand, x: Operand | None = None, y: Operand | None = None) -> Any:
    """x where the condition is nonzero and y elsewhere; all three broadcast. Without them, nonzero(condition)."""
    if x is None or y is None:
        if x is not y:
            raise ArgumentError("where takes both x and y, or neither.")
        return nonzero(condition)
    if is_number(x) and is_number(y):
        if is_number(condition):
            return x if condition else y
        return run("_npi_where_scalar2", condition, x=x, y=y)
    if is_number(x):
        return run("_npi_where_lscalar", condition, y, scalar=x)
    return run("_npi_where_rscalar", condition, x, scalar=y) if is_number(y) else run("_npi_where", condition, x, y)
