"""Functions on NumPy's arrays that NumPy has since renamed, or given other arguments, as MXNet's users knew them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._calls import named

__all__ = ["corrcoef", "histogram2d", "histogramdd", "in1d", "nanpercentile", "nanquantile", "trapz"]


def corrcoef(
    x: Any, y: Any = None, rowvar: bool = True, bias: Any = None, ddof: Any = None, *, dtype: Any = None
) -> Any:
    return np.corrcoef(x, y, rowvar, dtype=dtype)  # bias and ddof cancel out


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, normed: Any = None, weights: Any = None, density: Any = None
) -> Any:
    return np.histogram2d(x, y, bins, range, weights=weights, density=density or normed)


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, normed: Any = None, weights: Any = None, density: Any = None
) -> Any:
    return np.histogramdd(sample, bins, range, weights=weights, density=density or normed)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _order_statistic(name: str) -> Any:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        interpolation: str | None = None,
    ) -> Any:
        return getattr(np, name)(a, q, axis, out, overwrite_input, interpolation or method, keepdims)

    return named(function, name, None)


nanpercentile, nanquantile = map(_order_statistic, ("nanpercentile", "nanquantile"))


def trapz(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> Any:
    return (vars(np).get("trapezoid") or vars(np)["trapz"])(y, x, dx, axis)
