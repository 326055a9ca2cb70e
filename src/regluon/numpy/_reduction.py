"""Functions that reduce axes, or accumulate along one."""

from __future__ import annotations

from typing import Any

from .._core.dtypes import DTypeLike
from .._frontend.argument_types import Integers, Number
from .._ops.numpy.support import axis_of
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ._calls import into, run
from ._operands import one_or_tuple
from ._types import Operand

__all__ = [
    "sum", "prod", "product", "mean", "average", "std", "var", "max", "amax", "min", "amin", "ptp",
    "all", "alltrue", "any", "sometrue", "argmax", "argmin", "cumsum",
]  # fmt: skip


def sum(
    a: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    initial: Number | None = None,
    out: NDArray | None = None,
) -> ndarray:
    """The sum over some axes, or over all. It keeps a's dtype, but booleans are counted."""
    return run("_np_sum", a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, out=out)


def prod(
    a: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The product over some axes, or over all."""
    return run("_np_prod", a, axis=axis, dtype=dtype, keepdims=keepdims, out=out)


def mean(
    a: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The mean over some axes, or over all. That of integers is float32."""
    return run("_npi_mean", a, axis=axis, dtype=dtype, keepdims=keepdims, out=out)


def average(
    a: Operand,
    axis: Integers | None = None,
    weights: Operand | None = None,
    returned: bool = False,
    out: NDArray | None = None,
) -> Any:
    """The weighted mean and, if `returned`, the sum of the weights. They have a's shape, or lie along one axis."""
    inputs = (a,) if weights is None else (a, weights)
    result = one_or_tuple(run("_npi_average", *inputs, axis=axis, returned=returned, weighted=weights is not None))
    return (into(out, result[0]), result[1]) if returned else into(out, result)


def std(
    a: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> ndarray:
    """The standard deviation over some axes, or over all."""
    return run("_npi_std", a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def var(
    a: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> ndarray:
    """The variance over some axes, or over all. The divisor is the number of elements less `ddof`."""
    return run("_npi_var", a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def max(a: Operand, axis: Integers | None = None, keepdims: bool = False, out: NDArray | None = None) -> ndarray:
    """The largest value over some axes, or over all."""
    return run("_np_max", a, axis=axis, keepdims=keepdims, out=out)


def min(a: Operand, axis: Integers | None = None, keepdims: bool = False, out: NDArray | None = None) -> ndarray:
    """The smallest value over some axes, or over all."""
    return run("_np_min", a, axis=axis, keepdims=keepdims, out=out)


def ptp(a: Operand, axis: Integers | None = None, out: NDArray | None = None, keepdims: bool = False) -> ndarray:
    """The largest value less the smallest."""
    return run("_npi_subtract", max(a, axis, keepdims), min(a, axis, keepdims), out=out)


def all(a: Operand, axis: Integers | None = None, keepdims: bool = False, out: NDArray | None = None) -> ndarray:
    """Whether every element is nonzero, over some axes or over all."""
    return run("_np_all", a, axis=axis, keepdims=keepdims, out=out)


def any(a: Operand, axis: Integers | None = None, keepdims: bool = False, out: NDArray | None = None) -> ndarray:
    """Whether some element is nonzero, over some axes or over all."""
    return run("_np_any", a, axis=axis, keepdims=keepdims, out=out)


def alltrue(a: Operand, axis: Integers | None = None, out: NDArray | None = None, keepdims: bool = False) -> ndarray:
    """`all`, with NumPy's order of arguments."""
    return all(a, axis, keepdims, out)


def argmax(a: Operand, axis: int | None = None, out: NDArray | None = None) -> ndarray:
    """Where the first largest value lies along an axis, or in the flattened array, as int64."""
    return run("_npi_argmax", a, axis=axis, out=out)


def argmin(a: Operand, axis: int | None = None, out: NDArray | None = None) -> ndarray:
    """Where the first smallest value lies along an axis, or in the flattened array, as int64."""
    return run("_npi_argmin", a, axis=axis, out=out)


def cumsum(a: Operand, axis: int | None = None, dtype: DTypeLike = None, out: NDArray | None = None) -> ndarray:
    """Running totals along an axis, or over the flattened array."""
    if isinstance(a, NDArray) and axis is not None:  # `nd` shares the operator, and has its own kind of error
        axis = axis_of(axis, a.ndim or 1)
        axis = axis if a.ndim else None
    return run("_np_cumsum", a, axis=axis, dtype=dtype, out=out)


product, amax, amin, sometrue = prod, max, min, any
