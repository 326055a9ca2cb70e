"""Sorting, searching, counting and order statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, UnsupportedError
from .._frontend.argument_types import Integers, Number
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from ..symbol import Symbol
from ._arithmetic import multiply
from ._calls import is_number, operand, run
from ._on_host import on_host
from ._operands import exact_beside, one_or_tuple, unstacked
from ._shapes import ndim
from ._types import Operand

__all__ = ["sort", "msort", "argsort", "nonzero", "unique", "bincount", "histogram", "percentile", "quantile"]


def _check_sorting(kind: str | None, order: object) -> None:
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        raise ArgumentError(f"kind must be 'quicksort', 'mergesort', 'heapsort' or 'stable', got {kind!r}.")
    if order is not None:
        raise UnsupportedError("Arrays have no fields to order by. Leave out order.")


def sort(a: Operand, axis: int | None = -1, kind: str | None = None, order: object = None) -> ndarray:
    """A copy in order along an axis; with None, flattened. NaN comes last."""
    _check_sorting(kind, order)
    return run("_npi_sort", a, axis=axis)


def msort(a: Operand) -> ndarray:
    """A copy in order along the first axis."""
    return sort(a, 0)


def argsort(a: Operand, axis: int | None = -1, kind: str | None = None, order: object = None) -> ndarray:
    """The int64 indices that sort an axis, or with None the flattened array. Every kind is stable."""
    _check_sorting(kind, order)
    return run("_npi_argsort", a, axis=axis, dtype="int64")


def nonzero(a: Operand) -> tuple[ndarray, ...]:
    """The int64 indices of the nonzero elements, a vector for each axis."""
    return unstacked(run("_npx_nonzero", a), 1, ndim(a) or 1)


def unique(
    ar: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements or slices in order; then, as asked, their first places, the inverse and the counts."""
    wanted: dict[str, Any] = {
        "return_index": return_index,
        "return_inverse": return_inverse,
        "return_counts": return_counts,
    }
    return one_or_tuple(run("_npi_unique", ar, axis=axis, **wanted))


def bincount(x: Operand, weights: Operand | None = None, minlength: int = 0) -> ndarray:
    """How often each integer from 0 occurs in a vector, or the sum of its weights."""
    inputs = (exact_beside(weights, x), *(() if weights is None else (weights,)))
    return run("_npi_bincount", *inputs, minlength=minlength, has_weights=weights is not None)


def histogram(
    a: Operand,
    bins: str | Operand = 10,
    range: Sequence[Number] | None = None,
    normed: bool | None = None,
    weights: Operand | None = None,
    density: bool | None = None,
) -> tuple[ndarray, ...]:
    """The count in each bin, and the bins' edges. Weights, densities and named rules for the bins are left to NumPy."""
    a, density = operand(a), density or normed
    if weights is not None or density or isinstance(bins, str):
        if isinstance(a, Symbol):
            raise UnsupportedError("The histogram of a symbol takes no weights, density or named rule for the bins.")
        return on_host(np.histogram, (a, bins, range), {"weights": weights, "density": density})
    if is_number(bins):
        return tuple(run("_npi_histogram", a, bin_cnt=bins, range=range))
    return tuple(run("_npi_histogram", a, bins))


def percentile(
    a: Operand,
    q: Operand,
    axis: Integers | None = None,
    out: NDArray | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    """The values that q percent of the elements lie below. The input is kept, even with `overwrite_input`."""
    attrs: dict[str, Any] = {"axis": axis, "interpolation": interpolation, "keepdims": keepdims, "out": out}
    if is_number(q):
        return run("_npi_percentile", a, q_scalar=q, **attrs)
    return run("_npi_percentile", a, exact_beside(a, q), **attrs)


def quantile(
    a: Operand,
    q: Operand,
    axis: Integers | None = None,
    out: NDArray | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    """percentile, with q between 0 and 1."""
    percent = q * 100 if is_number(q) else multiply(exact_beside(a, q), 100)
    return percentile(a, percent, axis, out, overwrite_input, interpolation, keepdims)
