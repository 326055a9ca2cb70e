"""Functions on NumPy's arrays that NumPy has since renamed, or given other arguments, as MXNet's users knew them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._calls import named

__all__ = ["corrcoef", "histogram2d", "histogramdd", "in1d", "nanpercentile", "nanquantile", "trapz"]


def corrcoef(
    x: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool | None = None,
    ddof: int | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> np.ndarray:
    return np.corrcoef(x, y, rowvar, dtype=dtype)  # bias and ddof cancel out


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.histogram2d(x, y, bins, range, weights=weights, density=density or normed)


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    return np.histogramdd(sample, bins, range, weights=weights, density=density or normed)


def in1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _order_statistic(name: str) -> Callable[..., np.ndarray | np.number]:
    def function(
        a: ArrayLike,
        q: ArrayLike,
        axis: int | Sequence[int] | None = None,
        out: np.ndarray | None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        interpolation: str | None = None,
    ) -> np.ndarray | np.number:
        return getattr(np, name)(a, q, axis, out, overwrite_input, interpolation or method, keepdims)

    return named(function, name, None)


nanpercentile, nanquantile = map(_order_statistic, ("nanpercentile", "nanquantile"))


def trapz(y: ArrayLike, x: ArrayLike | None = None, dx: float = 1.0, axis: int = -1) -> np.ndarray | np.number:
    return (vars(np).get("trapezoid") or vars(np)["trapz"])(y, x, dx, axis)
