"""The functions that `nd.sparse` and `sym.sparse` have in common."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

# The operators that MXNet listed there. They are the ordinary ones.
_LISTED = """
    ElementWiseSum Embedding FullyConnected LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput abs
    adam_update add_n arccos arccosh arcsin arcsinh arctan arctanh broadcast_add broadcast_div broadcast_minus
    broadcast_mul broadcast_plus broadcast_sub cast_storage cbrt ceil clip concat cos cosh degrees dot elemwise_add
    elemwise_div elemwise_mul elemwise_sub exp expm1 fix floor ftrl_update gamma gammaln log log10 log1p log2 make_loss
    mean negative norm radians relu rint round rsqrt sgd_mom_update sgd_update sigmoid sign sin sinh slice sqrt square
    stop_gradient sum tan tanh trunc where zeros_like
""".split()  # noqa: SIM905


def functions_of(F: ModuleType) -> dict[str, Callable[..., Any]]:
    own = {name: getattr(F._internal, f"_sparse_{name}") for name in ("retain", "adagrad_update")}
    return {name: getattr(F, name) for name in _LISTED} | own
