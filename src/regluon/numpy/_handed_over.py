"""The functions that MXNet left to NumPy. They run on copies of the arrays, so no gradient flows through them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _finance
from ._calls import named
from ._protocols import on_host

_NAMES = """
    allclose apply_along_axis apply_over_axes argpartition argwhere array_equal array_equiv choose compress corrcoef
    correlate count_nonzero cov digitize divmod extract flatnonzero float_power frexp heaviside histogram2d
    histogram_bin_edges histogramdd i0 interp intersect1d isclose isin ix_ lexsort min_scalar_type modf nanargmax
    nanargmin nancumprod nancumsum nanmax nanmedian nanmin nanpercentile nanprod nanquantile packbits partition
    piecewise poly polyadd polydiv polyfit polyint polymul polysub promote_types real result_type roots searchsorted
    select setdiff1d setxor1d signbit spacing take_along_axis tril_indices_from trim_zeros triu_indices_from union1d
    unpackbits unwrap vander
"""


def handed_over(function: Callable[..., Any], name: str | None = None) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        return on_host(function, args, kwargs)

    call.__wrapped__ = function  # type: ignore[attr-defined]  # lends its signature
    name = name or function.__name__
    return named(call, name, f"NumPy's {name}, computed on the CPU and without a gradient.")


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


FUNCTIONS = {name: handed_over(getattr(np, name), name) for name in _NAMES.split()}
# NumPy has since dropped or renamed these.
FUNCTIONS |= {name: handed_over(getattr(_finance, name)) for name in _finance.__all__}
FUNCTIONS |= {"in1d": handed_over(in1d), "trapz": handed_over(vars(np).get("trapezoid") or vars(np)["trapz"], "trapz")}
