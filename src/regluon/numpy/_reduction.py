"""Functions that reduce axes, or accumulate along one."""

from __future__ import annotations

from typing import Any

from .._ops.numpy.support import axis_of
from ..ndarray import NDArray
from ._calls import into, run
from ._operands import one_or_tuple

__all__ = [
    "sum", "prod", "product", "mean", "average", "std", "var", "max", "amax", "min", "amin", "ptp",
    "all", "alltrue", "any", "sometrue", "argmax", "argmin", "cumsum",
]  # fmt: skip


def sum(
    a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, initial: Any = None, out: Any = None
) -> Any:
    """The sum over some axes, or over all. It keeps a's dtype, but booleans are counted."""
    return run("_np_sum", a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, out=out)


def prod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """The product over some axes, or over all."""
    return run("_np_prod", a, axis=axis, dtype=dtype, keepdims=keepdims, out=out)


def mean(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """The mean over some axes, or over all. That of integers is float32."""
    return run("_npi_mean", a, axis=axis, dtype=dtype, keepdims=keepdims, out=out)


def average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, out: Any = None) -> Any:
    """The weighted mean and, if `returned`, the sum of the weights. They have a's shape, or lie along one axis."""
    inputs = (a,) if weights is None else (a, weights)
    result = one_or_tuple(run("_npi_average", *inputs, axis=axis, returned=returned, weighted=weights is not None))
    return (into(out, result[0]), result[1]) if returned else into(out, result)


def std(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
    """The standard deviation over some axes, or over all."""
    return run("_npi_std", a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def var(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
    """The variance over some axes, or over all. The divisor is the number of elements less `ddof`."""
    return run("_npi_var", a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def max(a: Any, axis: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """The largest value over some axes, or over all."""
    return run("_np_max", a, axis=axis, keepdims=keepdims, out=out)


def min(a: Any, axis: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """The smallest value over some axes, or over all."""
    return run("_np_min", a, axis=axis, keepdims=keepdims, out=out)


def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """The largest value less the smallest."""
    return run("_npi_subtract", max(a, axis, keepdims), min(a, axis, keepdims), out=out)


def all(a: Any, axis: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """Whether every element is nonzero, over some axes or over all."""
    return run("_np_all", a, axis=axis, keepdims=keepdims, out=out)


def any(a: Any, axis: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """Whether some element is nonzero, over some axes or over all."""
    return run("_np_any", a, axis=axis, keepdims=keepdims, out=out)


def alltrue(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """`all`, with NumPy's order of arguments."""
    return all(a, axis, keepdims, out)


def argmax(a: Any, axis: int | None = None, out: Any = None) -> Any:
    """Where the first largest value lies along an axis, or in the flattened array, as int64."""
    return run("_npi_argmax", a, axis=axis, out=out)


def argmin(a: Any, axis: int | None = None, out: Any = None) -> Any:
    """Where the first smallest value lies along an axis, or in the flattened array, as int64."""
    return run("_npi_argmin", a, axis=axis, out=out)


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Running totals along an axis, or over the flattened array."""
    if isinstance(a, NDArray) and axis is not None:  # `nd` shares the operator, and has its own kind of error
        axis = axis_of(axis, a.ndim or 1)
        axis = axis if a.ndim else None
    return run("_np_cumsum", a, axis=axis, dtype=dtype, out=out)


product, amax, amin, sometrue = prod, max, min, any
