"""The functions that MXNet left to NumPy. They run on copies of the arrays, so no gradient flows through them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _finance, _retired
from ._calls import named
from ._on_host import on_host

_NAMES = """
    allclose apply_along_axis apply_over_axes argpartition argwhere array_equal array_equiv choose compress
    correlate count_nonzero cov digitize divmod extract flatnonzero float_power frexp heaviside
    histogram_bin_edges i0 interp intersect1d isclose isin ix_ lexsort min_scalar_type modf nanargmax
    nanargmin nancumprod nancumsum nanmax nanmedian nanmin nanprod packbits partition
    piecewise poly polyadd polydiv polyfit polyint polymul polysub promote_types real result_type roots searchsorted
    select setdiff1d setxor1d signbit spacing take_along_axis tril_indices_from trim_zeros triu_indices_from union1d
    unpackbits unwrap vander
"""


def handed_over(function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    def call(*args: object, **kwargs: object) -> Any:
        return on_host(function, args, kwargs)

    call.__wrapped__ = function  # type: ignore[attr-defined]  # lends its signature
    name = name or function.__name__
    return named(call, name, f"NumPy's {name}, computed on the CPU and without a gradient.")


FUNCTIONS = {name: handed_over(getattr(np, name), name) for name in _NAMES.split()}
FUNCTIONS |= {name: handed_over(getattr(module, name)) for module in (_finance, _retired) for name in module.__all__}
